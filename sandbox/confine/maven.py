"""Maven's `settings.xml`: the repositories that it names, and a copy without logins and proxies."""

import re
from collections.abc import Iterator, Mapping

from cowtask.lazy import NamedTuple

# Only what is listed here is copied, since a password may stand under any name elsewhere.
_KEPT = {
    "settings": ("mirrors", "profiles", "activeProfiles", "pluginGroups", "offline"),
    "mirror": ("id", "name", "url", "mirrorOf", "layout", "mirrorOfLayouts", "blocked"),
    "profile": ("id", "activation", "repositories", "pluginRepositories"),
}
_DEEPEST = 20


class Element(NamedTuple):
    name: str
    children: list["Element"]
    pieces: list[str]

    @property
    def text(self) -> str:
        return "".join(self.pieces).strip()

    def each(self, name: str) -> Iterator["Element"]:
        """All of that name beneath it."""
        for child in self.children:
            yield from [child] if child.name == name else child.each(name)


def read(data: bytes, env: Mapping[str, str]) -> Element | None:
    """None if it is not XML. A URL's properties and variables are filled in."""
    # ElementTree would take a Maven user several milliseconds to load, at every run.
    import pyexpat

    path = [Element("", [], [])]

    def start(name: str, _: object) -> None:
        if len(path) > _DEEPEST:
            raise ValueError("nested too deeply")
        path[-1].children.append(element := Element(name.rpartition(":")[2], [], []))
        path.append(element)

    parser = pyexpat.ParserCreate()
    parser.StartElementHandler, parser.EndElementHandler = start, lambda _: path.pop()
    parser.CharacterDataHandler = lambda text: path[-1].pieces.append(text)
    try:
        parser.Parse(data.lstrip(), True)
    except (pyexpat.ExpatError, ValueError, LookupError):
        return None
    settings = path[0].children[0]
    known = {each.name: each.text for all_ in settings.each("properties") for each in all_.children}
    known |= {f"env.{name}": value for name, value in env.items()}
    for url in settings.each("url"):
        url.pieces[:] = [re.sub(r"\$\{([^}]*)\}", lambda m: known.get(m[1], m[0]), url.text)]
    return settings


def urls(settings: Element) -> Iterator[str]:
    for kind in ("mirror", "repository", "pluginRepository"):
        for place in settings.each(kind):
            if not any(flag.text.lower() == "true" for flag in place.each("blocked")):
                yield from (url.text for url in place.each("url"))


def without_logins(data: bytes) -> bytes | None:
    """Variables stay as they are written, so that one that is withheld is not given away."""
    settings = read(data, {})
    return "\n".join([*_lines(settings, ""), ""]).encode() if settings else None


def _lines(element: Element, indent: str) -> Iterator[str]:
    name = element.name
    if not element.children:
        text = element.text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
        yield f"{indent}<{name}>{text}</{name}>"
        return
    yield f"{indent}<{name}>"
    for child in element.children:
        if child.name in _KEPT.get(name, (child.name,)):
            yield from _lines(child, f"{indent}  ")
    yield f"{indent}</{name}>"
