"""The commands and the public Python names of the installed cowtask, as plain values.

Starting the program changes the interpreter's settings, so this is done in a process of its own.
"""

import dataclasses
import inspect
import json
import subprocess
import sys
import types
import typing
from collections import ChainMap
from contextlib import suppress
from importlib import import_module
from importlib.metadata import distribution
from unittest import mock

import click
import fsspec

PACKAGES = ("cowtask.runner", "cowtask.semantic")


def describe():
    return json.loads(subprocess.check_output([sys.executable, "-P", __file__]))


def _describe():
    public = {
        name: getattr(package, name)
        for package in map(import_module, PACKAGES)
        for name in package.__all__
    }
    names = {
        f"{package}.{name}": _public(public[name], public)
        for package in PACKAGES
        for name in import_module(package).__all__
    }
    filesystem = fsspec.get_filesystem_class("cowtask")
    names["cowtask://"] = _class(filesystem, public)
    return {"commands": _commands(), "names": names}


def _commands():
    """Start the installed program, and keep the group that it hands to click."""
    with (
        mock.patch.object(click.Command, "main", autospec=True, side_effect=SystemExit) as main,
        mock.patch.object(sys, "argv", ["task", "--help"]),
        suppress(SystemExit),
    ):
        distribution("cowtask").entry_points["task"].load()()
    group = main.call_args.args[0]
    context = click.Context(group, **group.context_settings)
    commands = {name: group.get_command(context, name) for name in group.list_commands(context)}
    return {name: _command(each, context) for name, each in {"": group, **commands}.items()}


def _command(command, context):
    options, arguments = {}, []
    for each in command.get_params(click.Context(command, context)):
        facts = each.to_info_dict()
        kind = facts["type"]
        described = {
            "takes": "nothing" if facts.get("is_flag") else kind["name"].removesuffix(" range"),
            "required": each.required,
            "repeats": each.multiple or each.nargs == -1,
            "default": facts["default"] or None,
            **{key: kind[key] for key in ("min", "max", "choices") if kind.get(key) is not None},
        }
        if isinstance(each, click.Argument):
            arguments.append(described)
        elif not each.hidden:
            options |= dict.fromkeys(each.opts + each.secondary_opts, described)
    return {"options": options, "arguments": arguments}


def _public(value, public):
    if inspect.isclass(value):
        return _class(value, public)
    if callable(value):
        return _function(value)
    if isinstance(value, int):
        return {"kind": "number"}
    return {"kind": "collection", "holds": sorted(value)}


def _class(cls, public):
    ours = [base for base in cls.__mro__ if base.__module__.startswith("cowtask.")]
    bases = {base.__name__ for base in cls.__mro__[1:] if base not in ours}
    bases |= {name for name, value in public.items() if value in ours[1:]}
    fields = _fields(cls, public)
    members = {}
    for name in sorted({name for base in ours for name in vars(base)} - fields.keys()):
        value = getattr(cls, name)
        if name.startswith("_"):
            continue
        if inspect.isroutine(value):
            members[name] = _function(value)
        elif isinstance(value, str | int):
            members[name] = {"kind": "constant", "value": value}
        else:
            members[name] = {"kind": "attribute"}
    described = {"kind": "class", "bases": sorted(bases), "fields": fields, "members": members}
    if dataclasses.is_dataclass(cls):
        described["frozen"] = cls.__dataclass_params__.frozen
    # A task comes from its workspace. Its constructor takes private values.
    if cls is not public["Task"]:
        described["parameters"] = _parameters(cls)
    return described


def _fields(cls, public):
    if dataclasses.is_dataclass(cls):
        names = [field.name for field in dataclasses.fields(cls)]
    else:
        names = getattr(cls, "_fields", ())
    if not names:
        return {}
    # A name that is imported only for type checkers cannot be looked up in its module.
    known = ChainMap(vars(sys.modules[cls.__module__]), public, _Unknown())
    hints = typing.get_type_hints(cls, localns=known)
    return {name: sorted(_types(hints[name], public)) for name in names if name[0] != "_"}


class _Unknown(dict):
    def __missing__(self, name):
        return getattr(sys.modules["builtins"], name, typing.Any)


def _types(hint, public):
    """What a field may hold, with unions spelled out."""
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin is typing.Literal:
        return {type(value).__name__ for value in arguments}
    inner = {name for each in arguments if each is not ... for name in _types(each, public)}
    if origin in (typing.Union, types.UnionType):
        return inner
    if origin:
        return {f"{origin.__name__} of {name}" for name in inner}
    if hint.__module__.startswith("cowtask.") and hint.__name__ not in public:
        return {"a private class"}
    return {hint.__name__}


def _function(function):
    kind = "coroutine" if inspect.iscoroutinefunction(function) else "function"
    return {"kind": kind, "parameters": _parameters(function)}


def _parameters(function):
    try:
        signature = inspect.signature(function)
    except ValueError:  # An error class with the constructor of `Exception`.
        return {}
    described = {}
    for place, each in enumerate(p for p in signature.parameters.values() if p.name != "self"):
        if each.kind is each.VAR_KEYWORD and (keywords := _unpacked(function, each.annotation)):
            described |= {name: {"default": "unstated"} for name in keywords}
        elif each.kind in (each.VAR_KEYWORD, each.VAR_POSITIONAL):
            described["**" if each.kind is each.VAR_KEYWORD else "*"] = {"default": "unstated"}
        else:
            facts = described[each.name] = {}
            if each.kind is not each.KEYWORD_ONLY:
                facts["place"] = place
            if each.kind is each.POSITIONAL_ONLY:
                facts["unnamed"] = True
            if each.default is not each.empty:
                facts["default"] = repr(each.default)
    return described


def _unpacked(function, annotation):
    """The keywords of `**arguments: Unpack[SomeTypedDict]`."""
    if "Unpack[" not in str(annotation):
        return []
    if isinstance(annotation, str):
        names = dict(inspect.unwrap(function).__globals__)
        with suppress(ImportError):  # The first release had them beside the methods.
            names |= vars(import_module("cowtask.runner.api.arguments"))
        annotation = eval(annotation, names)
    return list(typing.get_args(annotation)[0].__annotations__)


def command_breaks(released, now):
    """How a command no longer takes what it took."""
    options, arguments = now["options"], dict(enumerate(now["arguments"], 1))
    for before, after in (
        (released["options"], options),
        (dict(enumerate(released["arguments"], 1)), arguments),
    ):
        for name, was in before.items():
            if name not in after:
                yield f"{name} is gone"
            elif not _takes_as_much(was, after[name]):
                yield f"{name} was {was}, and is {after[name]}"
        for name in after.keys() - before.keys():
            if after[name]["required"]:
                yield f"{name} is new and required"


def _takes_as_much(was, now):
    endless = float("inf")
    return (
        (was["takes"], was["default"]) == (now["takes"], now["default"])
        and was["required"] >= now["required"]
        and was["repeats"] <= now["repeats"]
        and was.get("min", -endless) >= now.get("min", -endless)
        and was.get("max", endless) <= now.get("max", endless)
        and set(was.get("choices", ())) <= set(now.get("choices", ()))
    )


def name_breaks(released, now):
    """How a program that uses a public name as it was released could fail now."""
    for key in ("kind", "value", "frozen"):
        if key in released and released[key] != now.get(key):
            yield f"its {key} was {released[key]!r}, and is {now.get(key)!r}"
    for key in ("bases", "holds"):
        if lost := set(released.get(key, ())) - set(now.get(key, ())):
            yield f"{key}: {sorted(lost)} is gone"
    for name, was in released.get("fields", {}).items():
        if name not in now.get("fields", ()):
            yield f"the field {name} is gone"
        elif not set(now["fields"][name]) <= set(was):
            yield f"the field {name} held {was}, and holds {now['fields'][name]}"
    if "parameters" in released:
        yield from _parameter_breaks(released["parameters"], now.get("parameters", {}))
    for name, was in released.get("members", {}).items():
        if name not in now.get("members", ()):
            yield f"{name} is gone"
        else:
            yield from (f"{name}: {why}" for why in name_breaks(was, now["members"][name]))


def _parameter_breaks(released, now):
    for name, was in released.items():
        if name not in now:
            yield f"the parameter {name} is gone"
            continue
        if "place" in was and was["place"] != now[name].get("place"):
            yield f"the parameter {name} has left its place"
        if now[name].get("unnamed") and not was.get("unnamed"):
            yield f"the parameter {name} can no longer be named"
        defaults = was.get("default"), now[name].get("default")
        kept = defaults[0] == defaults[1] or (defaults[1] and "unstated" in defaults)
        if defaults[0] and not kept:
            yield f"the default of {name} was {defaults[0]}, and is {defaults[1]}"
    for name in now.keys() - released.keys():
        if "default" not in now[name]:
            yield f"the parameter {name} is new and required"


if __name__ == "__main__":
    print(json.dumps(_describe()))
