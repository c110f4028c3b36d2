"""Which files a shell command or a script may run. It is read word by word, and never run.

The reader takes every branch, so a variable stands for all the values that it is given anywhere.
Where a path cannot be worked out in full, the answer is a pattern that covers it.
"""

import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import islice, product
from pathlib import Path

# Control characters mark these in a word, since a real folder's name may hold a `*`.
ANY_NAME, ANY_PATH, _UNKNOWN, _EXPANSION = "\1", "\2", "\3", "\4"

_NOT_FIXED = f"./{ANY_NAME}{ANY_PATH}{_UNKNOWN}"

_SYNTAX = frozenset("#$`'\"\\;&|()<>{}\n")
_INNERMOST = (
    r"\$\((?:[^()]|(?<!\$)\([^()]*\)|(?!))*+\)|`[^`]*`|\$\{[^{}]*\}|\$(?:[A-Za-z_]\w*|[\d@*?#!])"
)
_TOKEN = r"""(?:[^\s'"\\;&|()<>{}]|\{\}|\\.|'[^']*'|"(?:[^"\\]|\\.)*"|(?!))++|[;&|(){}\n]"""
_SCRIPT = r".*\.(?:(?:ba|z|k)?sh|py|pl|rb|[cm]?[jt]s|php|lua|awk|sed|jq|jar|ps1|tcl|vim|el)"
# After one of these, the next word that is no option is a program too.
_RUNS_NEXT = (
    r"\.|source|exec|env|command|time|nice|nohup|sudo|xargs|if|then|else|elif|do|while|until|!"
    r"|(?:ba|da|z|k|fi)?sh|python[\d.]*|perl|ruby|node|deno|bun|php|lua|pwsh|npx|run|foreach"
    r"|eval|timeout|\d+[smh]?|--exec|--extcmd|-exec|-execdir"
)
_RECIPE_FILES = {"make": ("GNUmakefile", "makefile", "Makefile"), "just": ("justfile", "Justfile")}
_PACKAGE_MANAGERS = ("npm", "pnpm", "yarn", "bun")
# Each hook manager, the files that hold its commands, and what stands before a command there.
_HOOK_MANAGERS = (
    (r"pre_commit|pre-commit(?= run| hook-impl)|prek", ".pre-commit-config.y*ml", r"\bentry:"),
    ("lefthook", "*lefthook*.y*ml", r"\brun:"),
    ("lint-staged", ".lintstagedrc*", r"\*.*?:"),
    ("lint-staged", "lint-staged.config.*", r"\*.*?:"),
    ("lint-staged", "package.json", r'"[^"\n]*\*[^"\n]*":'),
)
_DEEPEST = 8
_MOST_VALUES = 32
_MOST_EXPANDED = 2000
"""After one hook's variables have given this many values, the rest count as unknown."""
_MOST_SCRIPTS = 200
_LONGEST_SCRIPT = 1 << 17


class Search:
    """Follows commands through the scripts that they call, within limits on the work."""

    def __init__(self, workspace: str) -> None:
        self.workspace = workspace
        self.values_left = _MOST_EXPANDED
        self._readings: dict[str, set[str]] = {}

    def command(self, command: str, top: Path) -> set[Path]:
        """The paths and patterns that a setting's command may run, whether or not they exist."""
        self.values_left = _MOST_EXPANDED
        shell = _Shell(self, top, set(), None)
        shell.read(re.sub("[\0-\4]", "", command))
        return shell.found

    def script(self, script: Path, top: Path) -> set[Path]:
        """The same for a hook. `top` is the folder in which git starts it."""
        self.values_left = _MOST_EXPANDED
        shell = _Shell(self, top, set(), script)
        shell.call(script, [], sourced=False)
        return shell.found

    def is_new(self, file: Path, way: object, most: int = _MOST_VALUES) -> bool:
        """Whether to read a file in this way. It is read in at most `most` different ways."""
        name = os.path.normpath(file)
        if name not in self._readings and len(self._readings) >= _MOST_SCRIPTS:
            return False
        ways = self._readings.setdefault(name, set())
        if str(way) in ways or len(ways) >= most:
            return False
        ways.add(str(way))
        return True


class _Shell:
    """One shell process: its variables, the folders that it may be in, and what it runs."""

    def __init__(self, search: Search, top: Path, found: set[Path], script: Path | None) -> None:
        self._search, self._top, self.found, self._script = search, top, found, script
        self._folders = [top]
        self._variables: dict[str, list[str]] = {"GIT_PREFIX": ["./"], "PWD": [str(top)]}
        self._functions: set[str] = set()
        self._expansions: list[str] = []
        self._words_read: set[str] = set()
        self._known_homes: dict[Path, list[Path]] = {}
        self._named: set[object] = set()
        self._depth = 0

    def call(self, script: Path, arguments: list[list[str]], *, sourced: bool) -> None:
        """Read a script. A sourced one shares this shell's variables, and so its `$0`."""
        if not os.path.isfile(script):
            return
        caller = self._variables.get("0") if sourced else arguments
        most = _MOST_VALUES if sourced or not arguments else 4
        if not self._search.is_new(script, (self._top, caller), most):
            return
        text, shell = _text(script), self
        if not sourced:
            shell = _Shell(self._search, self._top, self.found, script)
            inherited = {name: v for name, v in self._variables.items() if name.isidentifier()}
            shell._variables = inherited | {"0": [str(script)]}
            shell._folders, shell._depth = [*self._folders], self._depth + 1
            shell._pass(arguments)
        outer, shell._script = shell._script, script
        is_shell = re.match(r"#!.*sh\b", text) if text[:2] == "#!" else script.suffix in ("", ".sh")
        if is_shell or sourced:
            shell.read(text)
            # A function's body stands before the calls that give it its arguments.
            if shell._functions and re.search(r"\$\{?[1-9@*]", text):
                shell.read(text)
        else:
            # In another language, only a string that names a program counts.
            for name in set(re.findall(r"""["'`]([\w./-]+)[\s"'`]""", text)):
                if "/" in name or re.fullmatch(_SCRIPT, name):
                    shell._name(name, "", [], runs=False)
        shell._script = outer

    def read(self, text: str) -> list[str]:
        """Take in some commands. Returns what the last one may print."""
        printed, words = [_UNKNOWN], list[str]()
        tokens = self._tokens(text)
        self._depth += 1
        for token in (*tokens, ";") if self._depth <= 2 * _DEEPEST else ():
            if len(token) > 1 or token not in ";&|(){}\n":
                words.append(_unquoted(token))
            elif words:
                printed, words = self._command(words, printed), []
        self._depth -= 1
        return printed

    def _tokens(self, text: str) -> list[str]:
        # Most settings are plain words, and every status would compile the patterns for them.
        if (plain := _plain_tokens(text)) is None:
            text = re.sub(r"(?m)(?:^|\s)#.*", "", text.replace("\\\n", " "))
            defined = r"(?m)^\s*(?:function +)?([\w-]+) *(?:\(\)|\{$)"
            self._functions.update(re.findall(defined, text))
        for manager, files, key in _HOOK_MANAGERS:
            if re.search(manager, text):
                self._read_managed(files, key)
        if plain is not None:
            return plain
        for _ in range(_DEEPEST):
            text = re.sub(_INNERMOST, self._set_aside, text)
        # An array is read as a loop over its items, which gives the variable the same values.
        text = re.sub(
            r"(?:(?:local|declare) (?:-\w+ )?)?\b(\w{1,80})\+?=\(([^()]*)\)",
            lambda m: f"for {m[1]} in {' '.join(m[2].split())}",
            text,
        )
        return re.findall(_TOKEN, text)

    def _homes(self, script: Path) -> list[Path]:
        """A script finds its neighbours by the link that it was called through, or by itself."""
        if script not in self._known_homes:
            self._known_homes[script] = [script.parent, Path(os.path.realpath(script)).parent]
        return self._known_homes[script]

    def _read_word(self, code: str) -> None:
        if code not in self._words_read and len(self._words_read) < _MOST_SCRIPTS:
            self._words_read.add(code)
            self.read(code)

    def _set_aside(self, expansion: re.Match[str]) -> str:
        """Put a number in an expansion's place, so that its quotes and spaces split no word."""
        self._expansions.append(expansion[0])
        return f"{_EXPANSION}{len(self._expansions) - 1}{_EXPANSION}"

    def _command(self, words: list[str], piped: list[str]) -> list[str]:
        """Take in one command. `piped` is what the command before it may have printed."""
        values = [piped if word == "{}" else self._values(word) for word in words]
        previous, runs, printed = "", True, [_UNKNOWN]
        for at, word in enumerate(words):
            names, rest = values[at], values[at + 1 :]
            if runs and word == "for" and rest:
                self._assign(words[at + 1], [value for each in rest[2:] for value in each])
            elif runs and word == "read":
                self._assign(words[-1], piped)
            elif runs and word in self._functions:
                self._pass(rest)
            elif runs and (output := self._tool(os.path.basename(word), rest)):
                printed = output
                # `find` puts each path that it finds in the place of `{}`.
                values = [output if w == "{}" else v for w, v in zip(words, values, strict=True)]
            if assigned := re.match(r"-*[\w.-]+=!?", word):
                names = [name[assigned.end() :] for name in names]
                self._assign(assigned[0].rstrip("=!"), names)
            # A pattern that starts a command is a label of `case`.
            is_label = not previous and _EXPANSION not in word and re.search(r"[*?\[]", word)
            # As in `sh -c '...'`, a word may be a command itself.
            if _EXPANSION in word:
                is_code = (runs and not assigned) or previous in ("-c", "-ec")
            else:
                is_code = bool(assigned) or previous.startswith("-") or previous == "eval"
            for name in names:
                if is_code and re.search(r"[\s;|&]", name) and not os.path.lexists(name):
                    self._read_word(name)
                if (assigned or not word.startswith("-")) and not is_label:
                    self._name(name, previous, rest, runs=runs and not assigned)
            if not assigned:
                follows = any(
                    re.fullmatch(_RUNS_NEXT, n if n == "." else os.path.basename(n)) for n in names
                )
                follows = follows and (runs or not word[:1].isdigit())
                previous, runs = word, follows or (runs and word.startswith("-"))
        if runs and "xargs" in words:
            for name in piped:
                self._name(name, previous, [], runs=True)
        return printed

    def _tool(self, tool: str, arguments: list[list[str]]) -> list[str]:
        """Follow the usual tools that run files. Returns what those that work out paths print."""
        given = [value for values in arguments for value in values]
        operands = [value for value in given if not value.startswith("-")]
        if tool == "run-parts":
            for folder in operands:
                self._name(f"{folder}/{ANY_NAME}", tool, [], runs=True)
        elif tool in _RECIPE_FILES:
            self._read_recipes(tool, operands)
        elif tool in _PACKAGE_MANAGERS:
            self._read_package_scripts(operands)
        elif tool == "dirname":
            return [
                os.path.dirname(path) or (path if _UNKNOWN in path else ".") for path in operands
            ]
        elif tool == "basename":
            return [os.path.basename(path) for path in operands]
        elif tool in ("realpath", "readlink"):
            return [*operands, *(os.path.realpath(path) for path in operands if path[:1] == "/")]
        elif tool in ("echo", "printf"):
            return operands
        elif tool == "pwd":
            return [str(self._folders[-1])]
        elif tool == "git" and "--show-toplevel" in given:
            return [str(self._top)]
        elif tool == "ls":
            return [each for path in operands for each in (path, f"{path}/{ANY_NAME}", ANY_NAME)]
        elif tool == "find" and arguments:
            name = given[given.index("-name") + 1] if "-name" in given[:-1] else ANY_NAME
            return [f"{folder}/{ANY_PATH}{name}" for folder in arguments[0]]
        return []

    def _name(self, name: str, previous: str, arguments: list[list[str]], *, runs: bool) -> None:
        """Take in one value of a word. `runs` says that it stands where a program does."""
        if _UNKNOWN in name and not name.strip(_NOT_FIXED):
            return
        # An unknown start of a path nearly always stands for a folder nearby.
        if name.startswith(_UNKNOWN):
            name = name.lstrip(_UNKNOWN)
            name = f".{name}" if name.startswith("/") else name
        name = os.path.expanduser(name.replace(_UNKNOWN, ANY_NAME))
        # A pattern counts only as a program. With spaces or quotes in it, it is text or code.
        is_text = re.search(r"""[\s,;"'\\]""", name.removeprefix(str(self._top)))
        if not name or (is_pattern(name) and (is_text or not runs)):
            return
        if previous in ("cd", "pushd", "-C"):
            self._folders = [
                *(f for f in self._folders[:_MOST_VALUES] if f != self._top / name),
                self._top / name,
            ]
            return
        # Most words of a script come up again and again, and each look costs system calls.
        how = (
            (previous, str(arguments) if "/" in name or previous else "")
            if runs
            else previous == "-m"
        )
        key = (name, how, self._script, len(self._folders), len(self._variable("PATH")))
        if key in self._named:
            return
        self._named.add(key)
        folders = self._folders
        if self._script:
            folders = [*folders, *self._homes(self._script)]
        if runs and "/" not in name and not is_pattern(name):
            for path in self._on_path(name):
                self._run(path, previous, arguments)
        for path in {folder / name for folder in folders}:
            if previous == "-m":
                module = path.parent / path.name.replace(".", "/")
                self.found |= {Path(f"{module}.py"), module / "__main__.py"}
            elif runs if is_pattern(str(path)) else self._counts(name, path, previous, runs=runs):
                self._run(path, previous, arguments)

    def _counts(self, name: str, path: Path, previous: str, *, runs: bool) -> bool:
        """Every file that a setting names counts. A script names much that it only reads."""
        if os.path.isdir(path):
            return False
        if self._script is None and name.startswith("./"):
            return True
        if re.fullmatch(_SCRIPT, name) or (runs and ("/" in name or previous)):
            return True
        return not runs and os.access(path, os.X_OK if self._script else os.F_OK)

    def _run(self, path: Path, previous: str, arguments: list[list[str]]) -> None:
        files = [path]
        if is_pattern(str(path)):
            # A pattern with nothing fixed in it would make policy ask about every file.
            if not os.path.relpath(path, self._top).strip(_NOT_FIXED):
                return
            import glob

            wild = glob.escape(str(path)).replace(ANY_NAME, "*").replace(ANY_PATH, "")
            files += map(Path, islice(glob.iglob(wild), _MOST_SCRIPTS))
        self.found.update(files)
        for file in filter(self._is_near, files):
            self.call(file, arguments, sourced=previous in (".", "source"))

    def _is_near(self, file: Path) -> bool:
        """Whether to read a script: the system's own are long, and call nothing of the project."""
        if not os.path.isfile(file):
            return False
        if os.path.realpath(file).startswith(f"{self._search.workspace}/"):
            return True
        if self._script:
            return file.is_relative_to(self._script.parent)
        return str(file.parent) not in os.get_exec_path() or file.is_relative_to(Path.home())

    def _on_path(self, name: str) -> Iterator[Path]:
        """The program of that name, and each earlier place where a new file would come first."""
        for listed in self._variable("PATH"):
            for folder in listed.split(":"):
                if _UNKNOWN not in folder:
                    yield (path := self._top / folder / name)
                    if os.access(path, os.X_OK):
                        break

    def _values(self, word: str, *, wild: bool = True) -> list[str]:
        """All that a word may expand to."""
        parts = word.split(_EXPANSION)
        choices = [
            self._expanded(self._expansions[int(part)])
            if at % 2
            else [re.sub(r"[*?]|\[[^]/]+\]", ANY_NAME, part) if wild else part]
            for at, part in enumerate(parts)
        ]
        return _some(map("".join, product(*choices))) if choices[1:] else choices[0]

    def _expanded(self, expansion: str) -> list[str]:
        if expansion.startswith(("$(", "`")):
            folders = self._folders  # A `cd` in there ends with it.
            printed = self.read(expansion[2 if expansion[0] == "$" else 1 : -1])
            self._folders = folders
            return printed
        parsed = re.fullmatch(
            r"(?s)\$\{?(\w+|[@*])(?:\[.*?\])?(:?[-=]|%%?|##?)?(.*?)\}?", expansion
        )
        if not parsed:
            return [_UNKNOWN]
        name, operator, operand = parsed.groups("")
        values = self._variable(name) if self._search.values_left > 0 else [_UNKNOWN]
        self._search.values_left -= len(values)
        if operator.endswith(("-", "=")):
            values = _some((*values, *self._values(_unquoted(operand))))
            if operator.endswith("="):
                self._assign(name, values)
            return values
        if operator:
            patterns = self._values(_unquoted(operand), wild=False)
            return _some(_trimmed(value, operator, each) for value in values for each in patterns)
        return [_UNKNOWN] if operand else values

    def _variable(self, name: str) -> list[str]:
        if name == "BASH_SOURCE" and self._script:
            return [str(self._script)]
        known = os.environ.get(name) if name in ("HOME", "PATH") else None
        return self._variables.get(name) or [known or _UNKNOWN]

    def _assign(self, name: str, values: list[str]) -> None:
        self._variables[name] = _some((*values, *self._variables.get(name, ())))

    def _pass(self, arguments: list[list[str]]) -> None:
        for number, values in enumerate(arguments, 1):
            for name in (str(number), "@", "*"):
                self._assign(name, values)

    def _read_recipes(self, tool: str, targets: list[str]) -> None:
        """The recipes of these targets, or of the first, and of those that they depend on."""
        for file in (folder / name for folder in self._folders for name in _RECIPE_FILES[tool]):
            self.found.add(file)
            if not (text := _text(file)) or not self._search.is_new(file, targets):
                continue
            text = re.sub(r"\$\((\w+)\)|\{\{ *(\w+) *\}\}", r"${\1\2}", text.replace("\\\n", " "))
            rules = re.findall(r"(?m)^@?(\w[^:=\n]*):(?!=)(.*)((?:\n[ \t].*|\n(?=\n))*)", text)
            code = [
                f"{name}={value}" for name, value in re.findall(r"(?m)^(\w+) *[:?]?= *(\S+)", text)
            ]
            wanted = [*targets] or [names.split()[0] for names, _, _ in rules[:1]]
            for target in wanted:
                for names, needs, recipe in rules:
                    if target in names.split():
                        wanted += [need for need in needs.split() if need not in wanted]
                        code.append(re.sub(r"(?m)^[ \t]+[@+-]*", "", recipe).replace("$$", "$"))
            self._read_from(file, "\n".join(code))

    def _read_package_scripts(self, names: list[str]) -> None:
        for file in (folder / "package.json" for folder in self._folders):
            with suppress(ValueError, TypeError, KeyError, AttributeError, RecursionError):
                scripts = json.loads(_text(file))["scripts"]
                for name in (f"{when}{name}" for name in names for when in ("pre", "", "post")):
                    if name in scripts and self._search.is_new(file, name):
                        self._read_from(file, re.sub("[\0-\4]", "", scripts[name]))

    def _read_managed(self, files: str, key: str) -> None:
        """The commands in a hook manager's settings. One may go on in lines of deeper indent."""
        for file in self._top.glob(files):
            if self._search.is_new(file, key):
                entry = rf"(?m)^([ \t-]*+).*?{key}(.*(?:\n\1 +.*)*)"
                for _, command in re.findall(entry, _text(file)):
                    self._read_from(file, re.sub(r"""["'\[\],]""", "\n", command))

    def _read_from(self, file: Path, commands: str) -> None:
        outer, self._script = self._script, file
        self.read(commands)
        self._script = outer


def is_pattern(path: str) -> bool:
    return ANY_NAME in path or ANY_PATH in path


def as_regex(pattern: str) -> str:
    escaped = re.sub(f"{ANY_NAME}+", "[^/]*", re.escape(pattern))
    return escaped.replace(ANY_PATH, "(?:.*/)?")


def _some(values: Iterable[str]) -> list[str]:
    """The first few, without repeats. A very long value is dropped, since it is no path."""
    kept = (value for value in islice(values, 4 * _MOST_VALUES) if len(value) < 1024)
    return list(dict.fromkeys(kept))[:_MOST_VALUES] or [_UNKNOWN]


def _plain_tokens(text: str) -> list[str] | None:
    """None unless each command is only words, or one word in double quotes."""
    tokens: list[str] = []
    for command in text.replace(";", "\n").split("\n"):
        is_quoted = len(command) > 2 and command[0] == command[-1] == '"'
        inner = command[1:-1] if is_quoted else command
        if not _SYNTAX.isdisjoint(inner):
            return None
        tokens += (*([inner] if is_quoted else inner.split()), ";")
    return tokens


def _unquoted(word: str) -> str:
    if _SYNTAX.isdisjoint(word):
        return word
    return re.sub(r"""\\([^\4])|'([^']*)'|"((?:[^"\\]|\\.)*)\"""", r"\1\2\3", word)


def _trimmed(value: str, operator: str, pattern: str) -> str:
    """What `${value%pattern}` gives, or the same with `%%`, `#` or `##`."""
    cuts = range(len(value) + 1)
    for cut in reversed(cuts) if operator in ("%", "##") else cuts:
        kept, dropped = (
            (value[:cut], value[cut:]) if "%" in operator else (value[cut:], value[:cut])
        )
        if fnmatchcase(dropped, pattern):
            return kept
    return value


def _text(file: Path) -> str:
    """The start of a text file; empty for anything else."""
    with suppress(OSError):
        if os.path.isfile(file):
            with file.open("rb") as opened:
                data = opened.read(_LONGEST_SCRIPT)
            return "" if b"\0" in data[:200] else re.sub("[\0-\4]", "", os.fsdecode(data))
    return ""
