"""Gradle's scripts, in Groovy or Kotlin: blocks, tasks, properties, plugins and dependencies."""

from cowtask import lazy

from ...nodes import Span
from ..findings import Findings
from .code import C_COMMENT, DEPTH, QUOTED, Code, Statement

# Code in a string may hold strings of its own.
_TEMPLATE = rb"\$\{(?:%s|[^{}]|\{[^{}]*+\}|(?!))*+\}" % QUOTED
_LEXER = lazy.pattern(
    rb"(?P<comment>\A#!.*|%s)|(?P<string>" % C_COMMENT
    + rb"""'{3}[\s\S]*?'{3}|"{3}[\s\S]*?"{3,}|\$/[\s\S]*?/\$|`[^`\n]*+`"""
    + rb"""|"(?:%s|[^"\\\n]|\\\r?[\s\S]|(?!))*+"|'(?:[^'\\\n]|\\\r?[\s\S]|(?!))*+'""" % _TEMPLATE
    # A slash begins a Groovy pattern only where no value stands before it.
    + rb"|(?:(?<=[~(,=:\[])|(?<=[~(,=:] )|(?<=case )|(?<=return ))/(?:\\/|[^/\n]|(?!))++/)"
)
_NAME = rb"[\w\x80-\xff]++"
_TASK = lazy.pattern(
    rb"task[ \t]+(%s)|"
    rb'(?:task|tasks\.(?:register|create|named|getByName))(?:<[\w.]+>)?[ (]*"(_+)"|'
    rb"val (%s)(?:: *[\w.<>]+)? by tasks\.|tasks\.(?!withType|all|configure)(%s)\Z" % ((_NAME,) * 3)
)
_FUNCTION = lazy.pattern(
    rb"(?:(?:private|public|static|final)\s+|(?!))*+"
    rb"(?!new |else |return |task )[\w.]++(?:<[^(\n]*>)?"
    rb"(?:\[\])?[ \t]+(%s)\s*\(([^)]*)\)\Z" % _NAME
)
_CLASS = lazy.pattern(rb"(?:@\w+\s+|[a-z]+ )*?(?:class|interface|enum) +(%s)" % _NAME)
_BLOCK = lazy.pattern(
    rb"""(?!(?:if|for|while|switch|when|try|do|init)\b)(?:[\w.]++|"_+")(?:<[\w.]+>)?"""
    rb"(?:\s*\([^()]*\)(?:\.\w+)?)?\Z"
)
# What these hold is a program, or a list that is searched in order.
_CLOSED = lazy.pattern(
    r"(?:.*\.)?(?:repositories|do[A-Z]\w*|(?:for)?[eE]ach\w*|(?:after|before)\w+|all|let|run|also)"
)
_ELEMENT = lazy.pattern(
    rb'(?:create|register|named|getByName|maybeCreate)(?:<[\w.]+>)?\("(_+)"\)\Z'
)
_PROPERTY = lazy.pattern(rb"([\w.]++)[ \t]*=(?![=~])")
_VARIABLE = lazy.pattern(rb"(?:def|va[lr]) ")
_IMPORT = lazy.pattern(rb"(?:import|include)\b")
_PLUGIN = lazy.pattern(rb'(?:(?:id|kotlin|alias)\b[ (]*)?(?:"(_+)"|([\w.]+))')
_CONFIGURATION = lazy.pattern(
    rb'(?!(?:if|for|def|va[lr])\b)(\w++|"_+")(?:[ \t]*\(\s*|[ \t]+(?![={]))'
)
_WRAPPER = lazy.pattern(rb"(?:platform|enforcedPlatform|testFixtures)\(\s*")
_NOTATION = lazy.pattern(rb'"(_+)"|([\w.]++(?:\([^()]*\))?)')
_GROUP_AND_NAME = lazy.pattern(rb'group\s*[:=]\s*"(_+)"\s*,\s*name\s*[:=]\s*"(_+)"')


def read(text: bytes, findings: Findings) -> None:
    """In Kotlin, the grammar has judged the syntax and found the functions and classes."""
    code = Code(text, findings, _LEXER)
    findings.parses = code.pair_brackets() and findings.parses
    _read_block(code, (0, len(text)), "", {found.stop for found in findings.symbols}, DEPTH)
    code.note_late(rb"(?:plugins|pluginManagement)\Z", rb"buildscript\b|import\b|@", by_line=True)


def _read_block(code: Code, body: Span, outer: str, known: set[int], depth: int) -> None:
    for statement in code.statements(body, by_line=True):
        start, stop, head, inner = statement
        span, at = (start, stop), (code.bare, start, head)
        if stop in known:
            continue
        if outer == "plugins" and (plugin := _PLUGIN.match(*at)):
            code.add(span, "dependency", plugin.span(plugin.lastindex or 0))
        elif outer in ("dependencies", "constraints") and _dependency(code, statement):
            pass
        elif task := _TASK.match(*at):
            name = task.span(task.lastindex or 0)
            code.add(span, "target", name, qualifier=code.words((start, head)))
        elif key := _PROPERTY.match(*at):
            code.add(span, "key", key.span(1))
        elif inner and (found := _CLASS.match(*at)):
            code.add(span, "class", found.span(1))
        elif inner and (found := _FUNCTION.match(*at)):
            parameters = code.words(found.span(2))
            code.add(span, "function", found.span(1), signature=(start, head), qualifier=parameters)
        elif inner and _BLOCK.match(*at):
            element = _ELEMENT.match(*at)
            name = element.span(1) if element else (start, head)
            label = code.words(name)
            is_closed = _CLOSED.fullmatch(label) is not None
            code.add(span, "block", name, scope=label, ordered=is_closed and bool(outer))
            if depth and not is_closed:
                _read_block(code, inner, label.rpartition(".")[2], known, depth - 1)
        elif _IMPORT.match(*at):
            code.findings.spans["import"].add(span)
        elif _VARIABLE.match(*at) and not outer:
            code.findings.spans["definition"].add(span)


def _dependency(code: Code, statement: Statement) -> bool:
    """Names it without its version, so that an upgrade is a change of the same dependency."""
    start, stop, head, _ = statement
    if not (configuration := _CONFIGURATION.match(code.bare, start, head)):
        return False
    position = (_WRAPPER.match(code.bare, configuration.end(), head) or configuration).end()
    if named := _GROUP_AND_NAME.match(code.bare, position, head):
        name, label = named.span(2), f"{code.words(named.span(1))}:{code.words(named.span(2))}"
    elif notation := _NOTATION.match(code.bare, position, head):
        name = notation.span(notation.lastindex or 0)
        label = code.words(name)
        if notation[1]:
            label = ":".join(label.split(":")[:2])
            name = name[0], min(name[0] + len(label.encode()), name[1])
        else:
            label = label.replace('"', "").replace("'", "")
    else:
        return False
    code.add((start, stop), "dependency", name, label, qualifier=code.words(configuration.span(1)))
    return True
