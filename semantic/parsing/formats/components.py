"""Vue, Svelte and Astro. The script's symbols are the file's; `template` and `style` join them."""

import re
from collections.abc import Iterator

from cowtask import lazy

from ...languages import language_of
from ...nodes import Span
from ..findings import Findings, Found, phrase
from ..readers import by_grammar
from ..trees import syntax_tree
from . import scss
from .code import Code

_ATTRIBUTES = rb"""(?:[^<>"'{]|"[^"]*+"|'[^']*+'|\{(?:[^{}]|\{[^{}]*+\}|(?!))*+\}|(?!))*+"""
_TAG = lazy.pattern(
    rb"<!--[\s\S]*?-->|<(?P<end>/)?(?P<tag>script|style|template|svelte:head|head|i18n|route)"
    rb"(?=[\s/>])(?P<attributes>%s)>" % _ATTRIBUTES
)
_FRONT_MATTER = lazy.pattern(rb"\s*+---(?P<code>[\s\S]*?\n)[ \t]*---")
_DIALECT = lazy.pattern(rb"""\b(?:lang|type)=["']?(?:(?:text|application)/)?([\w+]+)""")
_SCRIPTS = {
    **dict.fromkeys((b"js", b"jsx", b"javascript", b"module"), "a.js"),
    **dict.fromkeys((b"ts", b"typescript"), "a.ts"),
    b"tsx": "a.tsx",
}
_STYLES = (b"css", b"scss", b"less", b"postcss")
_COMMENTS = lazy.pattern(rb"(?P<comment><!--[\s\S]*?-->)|(?P<string>(?!))")


def read(text: bytes, findings: Findings) -> None:
    front = _FRONT_MATTER.match(text)
    position = front.end() if front else 0
    if front:
        _read_script("a.ts", text, front.span("code"), findings)
    for opening, (inner_stop, stop) in _parts(text, position, findings):
        _read_markup(text, (position, opening.start()), findings)
        tag, inner, position = opening["tag"], (opening.end(), inner_stop), stop
        dialect = found[1] if (found := _DIALECT.search(opening["attributes"])) else None
        # Astro's own script is its front matter. Those in tags run in the browser, as TypeScript.
        if tag != b"script" or front:
            findings.symbols.append(Found(opening.start(), stop, "element", phrase(tag)))
        if tag == b"script" and (path := _SCRIPTS.get(dialect or (b"ts" if front else b"js"))):
            _read_script(path, text, inner, findings)
        elif tag == b"style" and (dialect or b"css") in _STYLES:
            scss.read(_alone(text, inner), findings)
    _read_markup(text, (position, len(text)), findings)


def _parts(
    text: bytes, position: int, findings: Findings
) -> Iterator[tuple[re.Match[bytes], Span]]:
    """The opening and closing tag of each script, style and custom block outside the markup."""
    depth, last_stop = 0, position
    while tag := _TAG.search(text, position):
        position = tag.end()
        if not tag["tag"] or tag["attributes"].endswith(b"/"):
            continue
        if tag["tag"] in (b"template", b"svelte:head", b"head"):
            depth = max(depth + (-1 if tag["end"] else 1), 0)
        elif not tag["end"]:
            before = text[last_stop : tag.start()]
            is_outside = before.endswith((b"\n", b"</template>")) or not before.strip()
            closing = re.compile(rb"</%s\s*>" % tag["tag"]).search(text, position)
            if closing is None:
                findings.parses = findings.parses and bool(depth or not is_outside)
                return
            position = closing.end()
            if is_outside and not depth:
                yield tag, closing.span()
                last_stop = position


def _alone(text: bytes, span: Span) -> bytes:
    """A part of the text, in its place."""
    return b" " * span[0] + text[slice(*span)]


def _read_markup(text: bytes, span: Span, findings: Findings) -> None:
    """Comments count only around it: inside, one may stand in a string or an expression."""
    comments = Findings(parses=True)
    code = Code(_alone(text, span), comments, _COMMENTS)
    start, stop = len(code.bare) - len(code.bare.lstrip()), len(code.bare.rstrip())
    findings.spans["comment"] |= {c for c in comments.spans["comment"] if not start < c[0] < stop}
    if start < stop:
        findings.symbols.append(Found(start, stop, "element", "template", ordered=True))


def _read_script(path: str, text: bytes, span: Span, findings: Findings) -> None:
    language, script = language_of(path), _alone(text, span)
    assert language is not None
    language = language._replace(queries=f"{language.queries} component")
    found = by_grammar(language, script, syntax_tree(language, script))
    findings.parses = findings.parses and found.parses
    findings.symbols += found.symbols
    findings.bindings += found.bindings
    for name, spans in found.spans.items():
        findings.spans[name] |= spans
