"""XML. An element goes by its tag and its key; Maven's and MSBuild's go by what they declare."""

import re
from collections.abc import Iterator
from pyexpat import ExpatError, ParserCreate, errors

from cowtask import lazy

from ...nodes import Span
from ..findings import Findings, Found, phrase
from .code import DEPTH

_TOKEN = lazy.pattern(
    rb"(?P<comment><!--[\s\S]*?(?:-->|\Z))|<!\[CDATA\[[\s\S]*?(?:\]\]>|\Z)|<\?[\s\S]*?(?:\?>|\Z)"
    rb"""|<(?P<end>/)?(?P<tag>[^\s<>/!?]++)(?P<attributes>(?:[^<>"']|"[^"<]*+"|'[^'<]*+'|(?!))*+)>"""
)
_ATTRIBUTE = lazy.pattern(rb"""(?<!\S)(?:[\w.-]++:)?([\w.-]++)\s*=\s*(?:"([^"]*)"|'([^']*)')""")
_KEYS = (b"id", b"name", b"key", b"include", b"update", b"remove", b"project")
_REFERENCES = lazy.pattern(r"(?:\w*Reference|PackageVersion|PackageDownload)")
_GROUPS = frozenset({"ItemGroup", "PropertyGroup"})
_ARTIFACTS = frozenset({"dependency", "plugin", "exclusion", "extension", "path"})
# The order of what these hold means nothing. In any other element it may.
_UNORDERED = frozenset({"resources", "packages", "appSettings", "connectionStrings", "manifest"})
# A build's tools and a document's DTD can define entities that are unknown here.
_FORGIVEN = frozenset(
    errors.codes[message]
    for message in (errors.XML_ERROR_UNDEFINED_ENTITY, errors.XML_ERROR_AMPLIFICATION_LIMIT_BREACH)
)


class _Element:
    def __init__(self, tag: re.Match[bytes]) -> None:
        self.opening, self.tag = tag, phrase(tag["tag"])
        self.stop = self.inner_stop = tag.end()
        self.children: list[_Element] = []

    def attribute(self, *names: bytes) -> Span | None:
        """The value of the first of these that it has."""
        found = _ATTRIBUTE.finditer(self.opening.string, *self.opening.span("attributes"))
        values = {each[1].lower(): each.span(each.lastindex or 0) for each in found}
        return next((values[name] for name in names if name in values), None)

    def child(self, tag: str) -> Span | None:
        return next((each.content for each in self.children if each.tag == tag), None)

    @property
    def content(self) -> Span:
        return self.opening.end(), self.inner_stop

    def words(self, span: Span | None) -> str:
        return phrase(self.opening.string[slice(*span)]) if span else ""


def read(text: bytes, findings: Findings) -> None:
    findings.parses = _is_well_formed(text)
    for root in _elements(text, findings):
        is_maven = root.tag == "project" and root.child("artifactId") is not None
        findings.symbols += _symbols(root, is_maven, DEPTH)


def _is_well_formed(text: bytes) -> bool:
    """Expat fetches no DTD or entity unless it is given a handler for them."""
    try:
        ParserCreate("UTF-8").Parse(text.decode(errors="replace").replace("\ufffd", "z"), True)
    except ExpatError as error:
        return error.code in _FORGIVEN
    return True


def _elements(text: bytes, findings: Findings) -> list[_Element]:
    """An element that is never closed holds nothing, so that it takes no neighbour along."""
    roots: list[_Element] = []
    stack: list[_Element] = []

    def abandon(depth: int) -> None:
        siblings = stack[depth - 1].children if depth else roots
        for element in stack[depth:]:
            siblings += element.children
            element.children = []
        del stack[depth:]

    for token in _TOKEN.finditer(text):
        if token["comment"]:
            findings.spans["comment"].add(token.span())
        elif token["end"]:
            tag, nearest = phrase(token["tag"]), reversed(range(len(stack))[-DEPTH:])
            if (depth := next((n for n in nearest if stack[n].tag == tag), None)) is not None:
                abandon(depth + 1)
                element = stack.pop()
                element.inner_stop, element.stop = token.span()
        elif token["tag"]:
            (stack[-1].children if stack else roots).append(element := _Element(token))
            if not token["attributes"].endswith(b"/"):
                stack.append(element)
    if stack:
        abandon(1)
    return roots


def _symbols(parent: _Element, is_maven: bool, depth: int) -> Iterator[Found]:
    """The root is the top level. An element amid text, as in a sentence, is a part of that text."""
    text, children = parent.opening.string, parent.children
    stops = [parent.opening.end(), *(child.stop for child in children)]
    if not depth or any(
        _TOKEN.sub(b"", text[stop : child.opening.start()]).strip()
        for stop, child in zip(stops, children, strict=False)
    ):
        return
    for element in children:
        found = _in_maven(element, parent) if is_maven else _in_msbuild(element, parent)
        yield (found := found or _anywhere(element, parent))
        if found.kind != "dependency":
            is_known = is_maven and element.tag != "configuration"
            yield from _symbols(element, is_known, depth - 1)


def _found(element: _Element, kind: str, label: str, name: Span | None = None) -> Found:
    return Found(element.opening.start(), element.stop, kind, label, name or (0, 0))


def _in_maven(element: _Element, parent: _Element) -> Found | None:
    tag, words = element.tag, element.words
    if tag in _ARTIFACTS and (artifact := element.child("artifactId")):
        label = f"{words(element.child('groupId'))}:{words(artifact)}".lstrip(":")
        if tag == "plugin":  # Those of one phase run in the order in which they stand.
            return _found(element, "key", label, artifact)._replace(ordered=True)
        variant = " ".join(filter(None, (words(element.child(t)) for t in ("type", "classifier"))))
        return _found(element, "dependency", label, artifact)._replace(qualifier=variant)
    if tag == "module" and (path := words(element.content)):
        return _found(element, "dependency", path, element.content)
    if parent.tag in (f"{tag}s", f"{tag[:-1]}ies"):
        if not (label := words(name := element.child("id"))):
            return None
        return _found(element, "key", label, name)._replace(ordered=tag != "developer")
    return _found(element, "key", tag)


def _in_msbuild(element: _Element, parent: _Element) -> Found | None:
    tag, condition = element.tag, element.words(element.attribute(b"condition"))
    if tag in _GROUPS:
        label = element.words(element.attribute(b"label"))
        found = _found(element, "block", tag)._replace(scope=tag, ordered=tag != "ItemGroup")
        return found._replace(qualifier=condition or label)
    if parent.tag == "PropertyGroup":
        # A property can use those above it.
        uses = b"$(" in element.opening.string[element.opening.start() : element.stop]
        return _found(element, "key", tag)._replace(qualifier=condition, ordered=uses)
    if parent.tag == "ItemGroup" and _REFERENCES.fullmatch(tag):
        name = element.attribute(b"include", b"update", b"remove")
        if label := element.words(name).partition(",")[0]:
            return _found(element, "dependency", label, name)._replace(qualifier=condition)
    if tag == "Target" and (label := element.words(name := element.attribute(b"name"))):
        return _found(element, "target", label, name)
    return None


def _anywhere(element: _Element, parent: _Element) -> Found:
    key = element.words(name := element.attribute(*_KEYS))
    if key and parent.tag in _UNORDERED:
        return _found(element, "key", f"{element.tag}[{key}]", name)
    label = f"{element.tag}[{key}]" if key else element.tag
    return _found(element, "element", label, name)._replace(ordered=True)
