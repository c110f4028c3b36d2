"""Every code sample in README.md and docs/*.md.

Each page gets a fresh sample workspace, the one that examples/demo.py makes, and its fenced blocks
are taken in order. The word after the fence says how:

python    Is run there. A page's blocks share their variables.
console   Each `$ ` line is run there by sh, and must succeed, or exit as a trailing `# exit N`
          says. If output is shown below it, that must be all of its output and errors, apart from
          digests, times and sizes. `…` stands for any text, and alone on a line for any lines.
toml      Must load as the user's settings.
sh        For what needs a real agent or an install. Its `task` commands must parse.
json      Must parse.
text      Is no sample. Any other word, or none, fails.
"""

import json
import re
import shlex
import subprocess

import click
import pytest

from cowtask.runner.cli.parser import cli
from cowtask.runner.settings import load_settings
from support.sample import TOP, sample_project

PAGES = [TOP / "README.md", *sorted(TOP.glob("docs/*.md"))]
_BLOCK = re.compile(r"(?ms)^( *)```(\w*)\n(.*?)^\1```$")
_VARYING = re.compile(
    r"\b[0-9a-f]{12,64}\b|\b\d{4}-\d\d-\d\d\b|\b\d\d:\d\d(?::\d\d)?\b"
    r"|\b\d[\d.,]* (?:ms|s|min|B|[KMG]iB)\b"
)


def matches(shown, output):
    def steady(text):
        lines = (" ".join(_VARYING.sub("#", line).split()) for line in text.strip().splitlines())
        return [f"{line}\n" for line in lines]

    pattern = "".join(
        r"(?:.*\n)*?" if line == "…\n" else ".*".join(map(re.escape, line.split("…")))
        for line in steady(shown)
    )
    return re.fullmatch(pattern, "".join(steady(output))) is not None


def run_console(text, folder):
    before, *commands = re.split(r"(?m)^\$ ", text)
    assert not before.strip(), "a console block starts with a command"
    for command in commands:
        line, shown = re.fullmatch(r"(?s)(.*?(?<!\\))\n(.*)", command).groups()
        code = re.search(r"# exit (\d+)$", line)
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        done = subprocess.run(line, shell=True, cwd=folder, input="", encoding="utf-8", **pipes)
        assert done.returncode == int(code[1] if code else 0), f"$ {line}\n{done.stdout}"
        assert not shown.strip() or matches(shown, done.stdout), f"$ {line}\n{done.stdout}"


def parse_commands(text):
    for line in text.replace("\\\n", " ").splitlines():
        lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
        lexer.whitespace_split = True
        command = []
        for word in [*lexer, ";"]:
            if word.strip("();<>|&"):
                command += [] if not command and re.match(r"\w+=", word) else [word]
                continue
            if command[:1] in (["task"], ["cowtask"]):
                parse(command[3:] if command[1:2] == ["-C"] else command[1:])
            command = []


def parse(words):
    command = cli if words[0].startswith("-") else cli.get_command(None, words[0])
    assert command, f"there is no command {words[0]}"
    try:
        command.make_context(words[0], words if command is cli else words[1:])
    except click.exceptions.Exit as ended:  # After --help or --version.
        assert ended.exit_code == 0


def load_as_settings(text, project, home):
    project.configure(text)
    load_settings(project.root)
    (home / ".config/cowtask/config.toml").unlink()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_samples_of_a_page(page, tmp_path, monkeypatch, scratch_home):
    project, variables = sample_project(tmp_path / "shop", monkeypatch), {"__name__": "__main__"}
    monkeypatch.chdir(project.root)
    ways = {
        "python": lambda text: exec(compile(text, f"a sample of {page.name}", "exec"), variables),
        "console": lambda text: run_console(text, project.root),
        "toml": lambda text: load_as_settings(text, project, scratch_home),
        "sh": parse_commands,
        "json": json.loads,
        "text": str,
    }
    source = page.read_text()
    blocks = _BLOCK.findall(source)
    assert 2 * len(blocks) == len(re.findall(r"(?m)^ *```", source)), "a fence is malformed"
    for indent, language, text in blocks:
        assert language in ways, f"say what this block is:\n{text}"
        ways[language](re.sub(rf"(?m)^{indent}", "", text))


def test_a_wrong_sample_would_be_noticed(tmp_path):
    assert matches("done in 1 s · 0123456789ab\n…\nb…", "done in 2.5 s · ba9876543210\n1\n2\nbye")
    assert not matches("2 changes", "3 changes") and not matches("a", "a\nb")
    with pytest.raises(AssertionError):
        run_console("$ true  # exit 4\n", tmp_path)
    with pytest.raises(click.UsageError):
        parse_commands("cd shop && task commit --aprove | cat")
