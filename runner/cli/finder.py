"""A shorter way to the compiled code of cowtask's own modules, and the standard library's.

A run loads well over a hundred, and Python's general search for each takes as long as running it.
Whatever is unusual, such as compiled code that is missing or stale, is left to that search.
"""

import marshal
import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import MAGIC_NUMBER
from types import CodeType, ModuleType

_STANDARD = [os.path.dirname(os.__file__)]


class _Loader(SourceFileLoader):
    code: CodeType | None = None

    def exec_module(self, module: ModuleType) -> None:
        code, self.code = self.code, None
        if code:
            exec(code, vars(module))
        else:
            super().exec_module(module)


class _Finder:
    def find_spec(self, name: str, path: Sequence[str] | None, *_: object) -> ModuleSpec | None:
        top = name.partition(".")[0]
        # Those with an underscore are mostly written in C.
        if top != "cowtask" and (top not in sys.stdlib_module_names or top[0] == "_"):
            return None
        if not (isinstance(path := _STANDARD if path is None else path, list) and path):
            return None
        last = name.rpartition(".")[2]
        return _spec(name, path[0], last) or _spec(name, f"{path[0]}/{last}", "__init__")


def _spec(name: str, folder: str, stem: str) -> ModuleSpec | None:
    source = f"{folder}/{stem}.py"
    compiled = f"{folder}/__pycache__/{stem}.{sys.implementation.cache_tag}.pyc"
    try:
        found = os.stat(source)
        with open(compiled, "rb", buffering=0) as file:
            data = file.read()
    except OSError:
        return None
    # As PEP 552 has it: no flags, and the source's time and size.
    fields = (0, int(found.st_mtime) & 0xFFFFFFFF, found.st_size)
    header = MAGIC_NUMBER + b"".join([field.to_bytes(4, "little") for field in fields])
    if not data.startswith(header):
        return None
    loader = _Loader(name, source)
    loader.code = marshal.loads(data[len(header) :])
    spec = ModuleSpec(name, loader, origin=source)
    spec.has_location, spec.cached = True, compiled
    spec.submodule_search_locations = [folder] if stem == "__init__" else None
    return spec


def install() -> None:
    if not sys.flags.optimize:  # Such code is kept under other names.
        sys.meta_path.insert(sys.meta_path.index(PathFinder), _Finder())
