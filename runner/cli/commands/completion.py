"""`task completion`.

Click finds the words to offer. We do not use its shell scripts, because they split a selector at
its `::` in bash, and do not quote names that come from the copy.
"""

import re
import shlex
import shutil
from pathlib import Path

from cowtask.runner.cli.commands import command
from cowtask.runner.cli.declaration import argument, option
from cowtask.runner.cli.terminal import say

# Each script calls this command with `--line`. The reply is the line "files", which lets the shell
# complete file names, or the line "words" and then one word on each line.
_SCRIPTS = {
    "bash": r"""
_cowtask() {
    local reply
    mapfile -t reply < <(
        cowtask completion bash --line="${COMP_LINE:0:COMP_POINT}" --word="$2" 2>/dev/null
    )
    COMPREPLY=("${reply[@]:1}")
    if [[ ${reply[0]} == files ]]; then
        compopt -o default
    elif [[ ${COMPREPLY[0]} == */ ]]; then
        compopt -o nospace
    fi
}
complete -F _cowtask PROGRAMS
""",
    "zsh": r"""
#compdef PROGRAMS
_cowtask() {
    local -a reply
    local line="${(j: :)words[1,CURRENT-1]} $QIPREFIX$PREFIX"
    reply=(${(f)"$(cowtask completion zsh --line="$line" 2>/dev/null)"})
    if [[ $reply[1] == files ]]; then
        _files
        return
    fi
    shift reply
    compadd -S '' -- ${(M)reply:#*/}
    compadd -- ${reply:#*/}
    (( $#reply ))
}
if [[ $zsh_eval_context[-1] == loadautofunc ]]; then _cowtask; else compdef _cowtask PROGRAMS; fi
""",
    "fish": r"""
function __cowtask_words
    set -l line (commandline --current-process --cut-at-cursor | string collect)
    set -l reply (cowtask completion fish --line="$line" 2>/dev/null)
    if test "$reply[1]" = files
        __fish_complete_path (commandline --current-token)
    else
        string join \n -- $reply[2..-1]
    end
end
for program in PROGRAMS
    complete --erase --command $program
    complete --command $program --no-files --arguments '(__cowtask_words)'
end
""",
}


@command(
    "completion",
    'eval "$(task completion bash)"    # in ~/.bashrc',
    'eval "$(task completion zsh)"     # in ~/.zshrc, after compinit',
    "task completion fish | source     # in ~/.config/fish/config.fish",
)
@argument("shell", choices=list(_SCRIPTS))
@option("--line", hidden=True)
@option("--word", hidden=True, default="")
def completion(shell: str, line: str | None, word: str) -> None:
    """Print a shell script that completes task names and selectors."""
    if line is None:
        say(_SCRIPTS[shell].strip().replace("PROGRAMS", _programs()))
        return
    words = _offers(line)
    if words and shell == "bash":
        # Bash replaces only `word`: what follows the last colon, equals sign or open quote.
        before, quote = _split(line.removesuffix(word))
        words = [_quoted(each[len(before[-1]) :], quote) for each in words]
    say(*(["files"] if words is None else ["words", *words]))


def _programs() -> str:
    """The programs to complete. `task` is left out if it is another program, such as go-task."""
    found = {Path(path).resolve().parent for path in map(shutil.which, ("task", "cowtask")) if path}
    return "cowtask" if len(found) > 1 else "cowtask task"


def _offers(line: str) -> list[str] | None:
    """The words that could end a line, or None if the shell should complete file names."""
    from click import get_current_context
    from click.shell_completion import ShellComplete

    *words, typed = _split(line)[0]
    if "--" in words:
        return None
    # Click answers `--option=va` with bare values.
    option = typed[: typed.find("=") + 1] if typed.startswith("-") else ""
    root = get_current_context().find_root().command
    items = ShellComplete(root, {}, "task", "").get_completions(words[1:], typed)
    if any(item.type != "plain" for item in items):
        return None
    return [option + item.value for item in items if item.value.isprintable()]


def _split(line: str) -> tuple[list[str], str]:
    """The words of an unfinished line, the last perhaps empty, and the quote that is open."""
    for quote in ("", "'", '"'):
        try:
            *words, last = shlex.split(f"{line}\0{quote}")
        except ValueError:
            continue
        return [*words, last.removesuffix("\0")], quote
    return [""], ""


def _quoted(text: str, quote: str) -> str:
    if quote == "'":
        return text.replace("'", r"'\''")
    if quote == '"':
        return re.sub(r'[\\"$`]', r"\\\g<0>", text).replace("!", '"\\!"')
    return re.sub(r"[^\w./:=+,@%\x80-\U0010ffff-]", r"\\\g<0>", text)
