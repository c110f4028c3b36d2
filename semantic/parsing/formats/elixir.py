"""Makes one symbol of the clauses of an Elixir function, since they are tried in their order."""

from cowtask import lazy

from ..findings import Findings, Found

_SPACE = lazy.pattern(rb"\s*")


def read(text: bytes, findings: Findings) -> None:
    skipped = dict(findings.spans["comment"] | findings.spans["attached"])
    joined: list[Found] = []
    for found in sorted(findings.symbols, key=lambda found: found.start):
        last = joined[-1] if joined else None
        if (
            last
            and found.kind in ("function", "macro")
            and (last.kind, last.label, last.qualifier)
            == (found.kind, found.label, found.qualifier)
            and _next_code(text, last.stop, skipped) == found.start
        ):
            joined[-1] = last._replace(stop=found.stop)
        else:
            joined.append(found)
    findings.symbols = joined


def _next_code(text: bytes, position: int, skipped: dict[int, int]) -> int:
    while (space := _SPACE.match(text, position)) and space.end() in skipped:
        position = skipped[space.end()]
    return space.end() if space else position
