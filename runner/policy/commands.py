"""Which files a shell command may run. It is read word by word, and never run."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

# A variable or a substitution that starts a path nearly always stands for a folder nearby.
_UNKNOWN = "\0"
_SUBSTITUTION = r"\$\([^()]*\)|`[^`]*`|\$\{[^}]*\}|\$\w+"
_WORD = r"""(?:[^\s'"\\;&|()<>{}]|\\.|'[^']*'|"(?:[^"\\]|\\.)*")++|[;&|(){}\n]"""
_SCRIPT = r".*\.(?:(?:ba|z|k)?sh|py|pl|rb|[cm]?[jt]s|php|lua|awk|sed|jq|jar|ps1|tcl|vim|el)"
# The next word that is no option is a program too.
_RUNS_NEXT = (
    r"\.|source|exec|env|command|time|nice|nohup|sudo|xargs|if|then|else|elif|do|while|until|!"
    r"|(?:ba|da|z|k|fi)?sh|python[\d.]*|perl|ruby|node|deno|bun|php|lua|pwsh|npx|run|foreach"
    r"|--exec|--extcmd"
)
_DEEPEST = 3


def files_named(command: str, top: Path, script: Path | None = None) -> Iterator[Path]:
    """The paths that a command may run from the folder `top`, whether or not they exist.

    A setting's command is short, so every file that it names counts. The text of a `script`
    names much that it only reads, so there a word counts if it looks like a program.
    """
    folders = [top, script.parent] if script else [top]
    text = re.sub(r"(?m)(?:^|\s)#.*", "", command.replace("\\\n", " "))
    text = re.sub(r"\$HOME\b|\$\{HOME\}", lambda _: os.path.expanduser("~"), text)
    text = re.sub(r"\$(?:GIT_PREFIX\b|\{GIT_PREFIX[^}]*\})/?", "./", text)
    texts: list[str] = []
    for _ in range(_DEEPEST):
        texts += (inner.strip("$()`") for inner in re.findall(r"\$\([^()]*\)|`[^`]*`", text))
        text = re.sub(_SUBSTITUTION, _UNKNOWN, text)
    for word, previous, runs in _words("\n".join((text, *texts)), _DEEPEST):
        name = os.path.expanduser(word.rpartition(_UNKNOWN)[2])
        name = f".{name}" if _UNKNOWN in word and name.startswith("/") else name
        if not name:
            continue
        if previous in ("cd", "pushd", "-C"):
            folders.append(top / name)
            continue
        if runs and "/" not in name:
            yield from _on_path(name, top)
        for folder in folders:
            if previous == "-m":
                module = folder / name.replace(".", "/")
                yield from (Path(f"{module}.py"), module / "__main__.py")
            elif runs and name in ("make", "just"):
                yield from (folder / f"{start}file" for start in (name, name.title()))
            elif _counts(name, folder / name, previous, runs=runs, any_file=script is None):
                yield folder / name


def _counts(name: str, path: Path, previous: str, *, runs: bool, any_file: bool) -> bool:
    if os.path.isdir(path):
        return False
    if any_file and name.startswith("./"):
        return True
    if re.fullmatch(_SCRIPT, name) or (runs and ("/" in name or previous)):
        return True
    return not runs and os.access(path, os.F_OK if any_file else os.X_OK)


def _words(text: str, depth: int) -> Iterator[tuple[str, str, bool]]:
    """Each word, the one before it in its command, and whether it stands where a program does."""
    previous, runs = "", True
    for token in re.findall(_WORD, text):
        if token in ";&|(){}\n":
            previous, runs = "", True
            continue
        word = re.sub(r"""\\(.)|'([^']*)'|"((?:[^"\\]|\\.)*)\"""", r"\1\2\3", token)
        assigned = re.match(r"-*[\w.-]+=!?", word)
        word = word[assigned.end() :] if assigned else word
        # As in `sh -c '...'`, a word may be a command itself.
        if depth and re.search(r"[\s;|&]", word) and (assigned or previous.startswith("-")):
            yield from _words(word, depth - 1)
        if assigned or not word.startswith("-"):
            yield word, previous, runs and not assigned
        if not assigned:
            follows = re.fullmatch(_RUNS_NEXT, word if word == "." else os.path.basename(word))
            previous, runs = word, bool(follows) or (runs and word.startswith("-"))


def _on_path(name: str, top: Path) -> Iterator[Path]:
    """The program of that name, and each earlier place where a new file would be found first."""
    for folder in os.get_exec_path():
        yield (path := top / folder / name)
        if os.access(path, os.X_OK):
            return
