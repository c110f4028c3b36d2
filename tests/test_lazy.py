"""The stand-ins of `cowtask.lazy` behave as the standard library's originals do."""

import copy
import dataclasses
import functools
import inspect
import pickle
import re
import typing
from types import SimpleNamespace

import msgspec
import pytest

from cowtask import lazy
from cowtask.runner import Break, ChangedSymbol, MovedFolder
from cowtask.runner.patch import Entry

REAL = SimpleNamespace(NamedTuple=typing.NamedTuple, **vars(dataclasses))
T = typing.TypeVar("T")


def classes(source):
    class Row(source.NamedTuple):
        """A row."""

        index: int
        name: str = "x"

        @property
        def twice(self):
            return 2 * self.index

    class Box(source.NamedTuple, typing.Generic[T]):
        item: T

    @source.dataclass(frozen=True, kw_only=True)
    class Value:
        name: str
        rows: tuple[int, ...] = ()
        more: dict = source.field(default_factory=dict, compare=False)
        seen: int = source.field(default=3, compare=False)

    @source.dataclass(frozen=True, kw_only=True)
    class Child(Value):
        size: int

    @dataclasses.dataclass(frozen=True, kw_only=True)
    class Users(Value):
        note: str = ""

    class Loose(Value):
        def __init__(self, name):
            super().__init__(name=name)
            self.own = 1

    class Plain(Value):
        @functools.cached_property
        def size(self):
            return len(self.name)

    return locals() | {"replace": source.replace}


def outcome(source, code):
    names = {"d": dataclasses, "copy": copy, "inspect": inspect, "json": msgspec.json}
    try:
        return repr(eval(code, classes(source) | names | {"hints": typing.get_type_hints}))
    except Exception as error:
        return type(error)


@pytest.mark.parametrize(
    "code",
    """
    Row(1), Row(name='y', index=2), Row(1).twice, Row(1).index, Row.__doc__, Box[int](1).item
    Row()
    Row(1, 2, 3)
    Row(1, other=2)
    Row._make([1, 2]), Row(1)._replace(name='z'), Row(1)._asdict(), Row(1) == (1, 'x')
    Row._make([1])
    Row(1)._replace(other=1)
    setattr(Row(1), 'name', 1)
    setattr(Row(1), 'other', 1)
    Row._fields, Row._field_defaults, Row.__match_args__, hints(Row), copy.deepcopy(Row(1))
    [(p.name, p.kind, p.default) for p in inspect.signature(Row).parameters.values()]
    json.decode(json.encode(Row(1)), type=Row)
    Value(name='a'), Child(size=1, name='a'), Users(name='a'), vars(Loose('a')), Value.seen
    vars(Child(size=1, seen=2, name='a')), hasattr(Value, 'more'), hasattr(Value, 'name')
    Value()
    Value('a')
    Value(name='a', other=1)
    Child(name='a')
    Value(name='a').more is Value(name='a').more
    Value(name='a') == Value(name='a', seen=1), Value(name='a') != Value(name='b')
    Value(name='a') == Child(name='a', size=1), len({Value(name='a'), Value(name='a')})
    setattr(Value(name='a'), 'name', 1)
    setattr(Value(name='a'), 'other', 1)
    setattr(Loose('a'), 'name', 1)
    delattr(Value(name='a'), 'name')
    replace(Child(name='a', size=1), size=2), d.replace(Value(name='a'), rows=(1,))
    replace(Value(name='a'), other=1)
    d.asdict(Child(name='a', size=1)), d.astuple(Value(name='a')), d.is_dataclass(Value)
    [(f.name, f.type, f.compare, f.kw_only) for f in d.fields(Child)], Value.__match_args__
    [str(inspect.signature(each)) for each in (Value, Child, Users, Loose, Plain, Row)]
    (plain := Plain(name='a')).size, replace(plain, name='b'), Value.__init__.__name__
    copy.copy(Value(name='a')), copy.deepcopy(Child(name='a', size=1))
    json.encode(Child(name='a', size=1))
    json.decode(b'{"name": "a", "rows": [1]}', type=Value)
    """.strip().splitlines(),
    ids=str.strip,
)
def test_it_behaves_as_the_original(code):
    wanted = outcome(REAL, code.strip())
    assert wanted not in (NameError, SyntaxError)
    assert outcome(lazy, code.strip()) == wanted


def test_values_can_be_pickled():
    values = MovedFolder(path="a", origin="b"), Entry("file", 0o644)
    assert pickle.loads(pickle.dumps(values)) == values


def test_a_public_field_knows_its_type():
    assert dataclasses.fields(Break)[0].type is str
    assert inspect.signature(ChangedSymbol).parameters["marks"].annotation == tuple[str, ...]


def test_a_pattern_is_compiled_at_its_first_use():
    broken = lazy.pattern("(")
    with pytest.raises(re.error):
        broken.match("")
    assert lazy.pattern(b"a+", re.IGNORECASE).sub(b"-", b"bAab") == b"b-b"
