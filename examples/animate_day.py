"""Run a working day on the sample folder, and draw what the terminal showed as an animated SVG.

Usage: python examples/animate_day.py docs/day.svg

The output is real. Only the pauses are made up, to leave time for reading.
"""

import os
import pty
import subprocess
import sys
import tempfile
import termios
from contextlib import suppress
from html import escape
from pathlib import Path

from demo import make_sample
from rich.console import Console
from rich.terminal_theme import MONOKAI
from rich.text import Text

COLUMNS, CELL, LINE, MARGIN = 88, 8.4, 20, 16
SET_UP = r"""
git init -qb main; git config user.name Me; git config user.email me@example.com
git add -A; git commit -qm Start
git init -qb main --bare ../remote.git; git remote add origin ../remote.git
git push -qu origin main
git clone -q ../remote.git ../other; cd ../other
printf '\n\ndef shipping(cart):\n    return 5\n' >> cart.py
git -c user.name=Colleague -c user.email=colleague@example.com commit -qam 'Add shipping'
git push -q
"""
# Each screen has a heading and commands. A command after "!" is run, but not shown.
SCREENS = {
    "Two agents work in the background, each on its own copy": [
        "task run discounts --detach -m 'Add discounts' -- python3 agent.py Add discounts",
        "task run tax --detach -m 'Add tax' -- python3 agent.py Add tax",
        "!task attach discounts && task attach tax",
        "task list",
    ],
    "Review by symbol, and drop what you did not ask for": [
        "task status tax",
        "task rollback tax --only hello.txt",
    ],
    "Land both on a branch that has moved, and push": [
        "git pull -q --rebase",
        "task commit discounts --rebase",
        "task commit tax --squash",
        "git push -q; git log --format='%an: %s'",
    ],
}


def on_a_terminal(command):
    """The lines that a command prints, with their colours."""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(ours, (50, COLUMNS))
    streams = {"stdin": subprocess.DEVNULL, "stdout": theirs, "stderr": theirs}
    output = b""
    with subprocess.Popen(command, shell=True, **streams) as process:
        os.close(theirs)
        # Linux ends a terminal's output with an error.
        with suppress(OSError):
            while data := os.read(ours, 65536):
                output += data
    os.close(ours)
    if process.returncode:
        sys.exit(f"{command} failed:\n{output.decode()}")
    return [Text.from_ansi(line) for line in output.decode().split("\r\n")[:-1]]


def record():
    """Each line as (row, text, second at which it appears, second at which it goes)."""
    lines, now = [], 0
    for heading, commands in SCREENS.items():
        screen = [(Text.assemble((f"# {heading}", "yellow")), now)]
        for command in commands:
            output = on_a_terminal(command.removeprefix("!"))
            if not command.startswith("!"):
                screen.append((Text.assemble(("$ ", "green"), (command, "bold")), now + 1))
                screen += [(line, now + 1.6) for line in output]
                now += 1.6 + 0.2 * len(output)
        now += 3
        lines += [(row, text, start, now) for row, (text, start) in enumerate(screen)]
    return lines


def spans(text):
    for part, style, _ in text.render(Console()):
        colour = MONOKAI.foreground_color
        if style and style.color:
            colour = style.color.get_truecolor(MONOKAI)
        looks = [name for name in ("bold", "dim") if style and getattr(style, name)]
        yield f'<tspan fill="{colour.hex}" class="{" ".join(looks)}">{escape(part)}</tspan>'


def draw(lines):
    length = lines[-1][3]
    width = round(COLUMNS * CELL) + 2 * MARGIN
    height = (1 + max(line[0] for line in lines)) * LINE + 2 * MARGIN
    rules, texts = [], []
    for number, (row, text, start, end) in enumerate(lines):
        rules.append(
            f"@keyframes k{number} {{ 0% {{ opacity: 0 }} {start / length:.2%} {{ opacity: 1 }}"
            f" {end / length:.2%}, 100% {{ opacity: 0 }} }}"
        )
        # Where nothing moves, the last screen stands.
        style = f"animation-name: k{number}; opacity: {int(end == length)}"
        place = f'x="{MARGIN}" y="{MARGIN + 14 + row * LINE}"'
        texts.append(f'<text {place} style="{style}">{"".join(spans(text))}</text>')
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"'
            f' viewBox="0 0 {width} {height}" xml:space="preserve"><style>',
            "text { font: 14px Menlo, Consolas, 'DejaVu Sans Mono', monospace; white-space: pre;"
            f" animation: {length:.1f}s step-end infinite }}",
            ".bold { font-weight: bold } .dim { fill-opacity: 0.65 }",
            "@media (prefers-reduced-motion) { text { animation: none !important } }",
            *rules,
            '</style><rect width="100%" height="100%" rx="8" fill="#1b1d22"/>',
            *texts,
            "</svg>\n",
        ]
    )


def main(picture):
    with tempfile.TemporaryDirectory(prefix="cowtask-day-") as scratch:
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        os.environ.clear()
        os.environ.update(HOME=scratch, PATH=path, LANG="C.UTF-8", TERM="xterm", PAGER="cat")
        make_sample(f"{scratch}/shop")
        os.chdir(f"{scratch}/shop")
        subprocess.run(["sh", "-ec", SET_UP], check=True)
        picture.write_text(draw(record()))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]).absolute())
