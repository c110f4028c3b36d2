"""A line of a run's screen as pieces of text, each with the page's names for its styles.

Each colour becomes the nearest of the page's own. So text can be read in both themes, and a
program cannot hide any by giving it the colour of its background.
"""

import colorsys

from cowtask import lazy

_STYLE = lazy.pattern(r"\x1b\[([\d;]*)m")
_NAMES = {1: "bold", 2: "faint", 3: "italic", 4: "underlined", 7: "inverse", 9: "struck"}
_HUES = ("red", "yellow", "green", "cyan", "blue", "magenta")
_PALETTE = ("grey", "red", "green", "yellow", "blue", "magenta", "cyan", "plain")


def pieces(line: str) -> list[tuple[str, str]]:
    """Each sequence in a line of `RunScreen.styled` gives the whole style of what follows it."""
    parts = ["0", *_STYLE.split(line)]
    pairs = zip(parts[::2], parts[1::2], strict=True)
    return [(text, _classes(codes)) for codes, text in pairs if text]


def _classes(sequence: str) -> str:
    names, codes = [], (int(code or 0) for code in sequence.split(";"))
    for code in codes:
        side = "ink" if code // 10 in (3, 9) else "paper"
        if code in (38, 48):
            is_rgb = next(codes) == 2
            colour = _nearest(*(next(codes) for _ in "rgb")) if is_rgb else _indexed(next(codes))
            names.append(f"{side}-{colour}")
        elif code >= 30:
            names.append(f"{side}-{_PALETTE[code % 10 % 8]}")
        elif code in _NAMES:
            names.append(_NAMES[code])
    return " ".join(names)


def _indexed(number: int) -> str:
    """xterm has its 16 colours, then a cube of 6 × 6 × 6, and then greys."""
    if number < 16:
        return _PALETTE[number % 8]
    if number >= 232:
        return _nearest(*[10 * (number - 232) + 8] * 3)
    levels = ((number - 16) // step % 6 for step in (36, 6, 1))
    return _nearest(*(level and 55 + 40 * level for level in levels))


def _nearest(*rgb: int) -> str:
    hue, saturation, value = colorsys.rgb_to_hsv(*(min(each, 255) / 255 for each in rgb))
    if saturation < 0.2:
        return "plain" if value > 0.75 else "grey"
    return _HUES[round(hue * 6) % 6]
