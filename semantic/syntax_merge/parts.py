"""The stretches of a text that become nodes, and how to find them where no one grammar does."""

import re
from collections.abc import Iterator

import tree_sitter as ts

from cowtask import lazy
from cowtask.lazy import NamedTuple

from .tree import RefusedError

_NAME = rb"[\w:.\x80-\xff-]+"
_ATTRIBUTE = lazy.pattern(rb"(%b)\s*(=)\s*(\"[^\"]*\"|'[^']*')" % _NAME)
_XML = lazy.pattern(
    rb"(?P<comment><!--.*?-->)|(?P<verbatim><!\[CDATA\[.*?\]\]>|<[?!][^>]*>)"
    rb"|(?P<end_tag></%b\s*>)|(?P<start_tag><(?P<name>%b)(?:\s+%b|(?!))*+\s*(?P<close>/?>))"
    rb"|(?P<text>[^<\s](?:[^<]*[^<\s])?)" % (_NAME, _NAME, _ATTRIBUTE.pattern),
    re.DOTALL,
)
_SECTION = lazy.pattern(
    rb"\A---\n(?P<front>.*?)^---$|^<script\b[^>]*>(?P<script>.*?)</script>"
    rb"|^<style(?: scoped)?>(?P<style>.*?)</style>|(?P<template>^<template>.*?^</template>)",
    re.DOTALL | re.MULTILINE,
)
_LINE = lazy.pattern(rb"\S(?:.*\S)?")
_INI = lazy.pattern(rb"(?P<head>%b)(?P<value>(?:(?<==)(?:[ \t]*\n[ \t]+\S.*)+)?)" % _LINE.pattern)
_SECTIONS = {"front": "a.ts", "script": "a.ts", "style": "a.css", "template": "a.html"}


class Part(NamedTuple):
    """A child as the grammar has it, as text that the grammar hides, or as a group of either."""

    kind: str
    start: int
    stop: int
    node: ts.Node | None = None
    role: str | None = None
    parts: "list[Part] | None" = None
    is_word: bool = False
    """For a token that no grammar found: whether it is more than punctuation."""
    read_as: str = ""
    """For a section in another language: the name of a file in that."""

    @property
    def is_named(self) -> bool:
        return self.node.is_named if self.node else self.is_word or self.parts is not None

    @property
    def is_comment(self) -> bool:
        return self.is_named and self.kind.endswith("comment")


def group(kind: str, parts: list[Part]) -> Part:
    start, stop = (parts[0].start, parts[-1].stop) if parts else (0, 0)
    return Part(kind, start, stop, parts=parts)


def between_commas(parts: list[Part]) -> Iterator[Part]:
    """The arguments of a Rust macro are bare tokens to the grammar."""
    run: list[Part] = []
    for part in parts:
        if part.kind == "," or (part.is_comment and not run):
            yield from [group("tokens", run), part] if run else [part]
            run = []
        else:
            run.append(part)
    if run:
        yield group("tokens", run)


def of_component(data: bytes) -> Iterator[Part]:
    """The sections of a Vue, Svelte or Astro file. One that does not parse is merged by lines."""
    at = 0
    for found in _SECTION.finditer(data):
        kind = found.lastgroup or ""
        start, stop = found.span(kind)
        yield Part("markup", at, found.start(), is_word=True, read_as="a.html")
        yield Part("opening", found.start(), start)
        yield Part(kind, start, stop, is_word=True, read_as=_SECTIONS[kind])
        yield Part("closing", stop, at := found.end())
    yield Part("markup", at, len(data), is_word=True, read_as="a.html")


def of_ini(data: bytes) -> Iterator[Part]:
    """Each line is a token. Those of a value that begins below its key are a list."""
    for found in _INI.finditer(data):
        head = Part("line", *found.span("head"), is_word=True)
        lines = _LINE.finditer(data, *found.span("value"))
        value = [
            Part("comment" if line[0][:1] in b"#;" else "line", *line.span(), is_word=True)
            for line in lines
        ]
        yield group("pair", [head, group("lines", value)]) if value else head


def of_xml(data: bytes) -> list[Part]:
    opened: list[list[Part]] = [[]]
    at = 0
    for found in _XML.finditer(data):
        if data[at : found.start()].strip():
            raise RefusedError("does not parse")
        at, kind = found.end(), found.lastgroup or ""
        part = _tag(found) if kind == "start_tag" else Part(kind, *found.span(), is_word=True)
        if found["close"] == b">":
            opened.append([])
        opened[-1].append(part._replace(is_word=False) if kind == "end_tag" else part)
        if found["close"] == b"/>":
            opened[-1][-1] = group("element", [part])
        elif kind == "end_tag" and len(opened) > 1:
            element = group("element", opened.pop())
            opened[-1].append(element)
    if len(opened) > 1 or data[at:].strip():
        raise RefusedError("does not parse")
    return opened[0]


def _tag(found: re.Match[bytes]) -> Part:
    start, stop = found.span("name")
    parts = [Part("<", start - 1, start), Part("tag_name", start, stop, role="name", is_word=True)]
    for each in _ATTRIBUTE.finditer(found.string, stop, found.end()):
        kinds = enumerate(("attribute_name", "=", "attribute_value"), 1)
        tokens = [Part(kind, *each.span(n), is_word=n != 2) for n, kind in kinds]
        parts.append(group("attribute", tokens))
    closer = Part(found["close"].decode(), *found.span("close"))
    return group("start_tag", [*parts, closer])._replace(role="tag")
