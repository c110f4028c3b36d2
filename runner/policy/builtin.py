"""The built-in rules. They ask about whatever would run later, or is hard to notice.

A rule goes by a change's path, by its effect, or by the contents that it adds. The rule about the
files that git runs is in `programs`.
"""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cache
from itertools import pairwise
from pathlib import Path

from cowtask import lazy
from cowtask.runner.other_vcs import system_of
from cowtask.runner.policy.effects import Effect
from cowtask.runner.policy.globs import fold
from cowtask.runner.policy.programs import Programs
from cowtask.runner.secrets.guess import keys_in
from cowtask.runner.secrets.masks import foreign_masks, holds_secrets, masks_in
from cowtask.semantic import SymbolChange, is_binary
from cowtask.semantic.values import NO_LONGER_PARSES

MASS_DELETION = 20

REASONS = {
    "dependencies": "dependency manifest",
    "ci": "CI configuration",
    "editor-config": "editor configuration",
    "agent-config": "agent configuration or instructions",
    "envrc": "direnv runs this file",
    "git-files": "changes what git sees",
    "hook-manager": "hook manager's file",
    "git-program": "git runs or includes this file",
    "executable": "new executable",
    "symlink": "symlink leaves the workspace",
    "mass-deletion": f"more than {MASS_DELETION} files deleted",
    "syntax": NO_LONGER_PARSES,
    "deleted-test": "deletes a test",
    "secrets-file": "removes or replaces secrets",
    "key": "text that looks like a key",
    "mask": "holds the mask of a secret",
    "invisible": "invisible or direction-changing characters",
    "database": "database in use",
    "git-hook": "git hook",
    "cowtask-config": "cowtask's own settings",
}

_DATABASES = (".db", ".sqlite", ".sqlite3")
_JOURNALS = ("-wal", "-journal", "-shm")


class BuiltIn:
    """The built-in rules, with what they need to know about a whole patch."""

    def __init__(self, effects: Sequence[Effect], workspace: Path) -> None:
        self._workspace = workspace
        self._links = links_after(effects)
        self._programs = Programs(workspace, effects)
        self._many_deleted = sum(map(_deletes, effects)) > MASS_DELETION

    def tripped(self, effect: Effect, names: Sequence[str]) -> set[str]:
        """The rules that an effect trips. `names` are all the paths that it goes by."""
        rules = set(effect.findings) - {"database"}
        if not effect.only_folder:
            symlink = "symlink" in (effect.kind, effect.old_kind)
            rules.update(*(rules_named_by(name, symlink=symlink) for name in names))
            rules.update(self._by_effect(effect))
        return rules

    def reason(self, rule: str, effect: Effect) -> str:
        return (rule == "git-program" and self._programs.reason(effect)) or REASONS[rule]

    def _by_effect(self, effect: Effect) -> Iterator[str]:
        if self._programs.reason(effect):
            yield "git-program"
        if _is_new_executable(effect):
            yield "executable"
        if effect.kind == "symlink" and effect.change != "deleted" and self._leaves(effect):
            yield "symlink"
        if self._many_deleted and _deletes(effect):
            yield "mass-deletion"
        if NO_LONGER_PARSES in effect.marks:
            yield "syntax"
        if deletes_test(effect):
            yield "deleted-test"
        if _removes_secrets(effect):
            yield "secrets-file"
        if self._is_live_database(effect):
            yield "database"

    def _leaves(self, effect: Effect) -> bool:
        if effect.link is None:
            return True
        # A partial commit may bring this link without the others, so both states must be safe.
        for changed in (self._links, {}):
            end = destination(self._workspace, effect.path, effect.link, changed)
            if end is None or ".git" in fold(end).split("/") or system_of(end):
                return True
        return False

    def _is_live_database(self, effect: Effect) -> bool:
        # Of a file that is deleted or moved, nothing was scanned; an encrypted one has no header.
        suspect = "database" in effect.findings or effect.removes_file or effect.old_path
        if not (suspect or effect.path.endswith(_DATABASES + _JOURNALS)):
            return False
        mains = (p.rpartition("-")[0] if p.endswith(_JOURNALS) else p for p in effect.paths)
        return any(
            (self._has(f"{main}-wal") or self._has(f"{main}-journal")) and self._has(main)
            for main in mains
        )

    def _has(self, path: str) -> bool:
        return os.access(f"{self._workspace}/{path}", os.F_OK)


def _deletes(effect: Effect) -> bool:
    return effect.removes_file or (effect.change == "deleted" and not effect.only_folder)


def _is_new_executable(effect: Effect) -> bool:
    if effect.change == "deleted" or effect.kind != "file" or not (effect.mode or 0) & 0o111:
        return False
    return not (effect.old_kind in (None, "file") and (effect.old_mode or 0) & 0o111)


def _removes_secrets(effect: Effect) -> bool:
    # The task saw only masks, so the values that would go are in nothing it could have saved.
    gone = effect.old_path or (effect.path if effect.removes_file else "")
    return holds_secrets(os.path.basename(gone))


# Rules that go by a path alone: files that some tool runs or obeys later.

# A name matches at any depth, with all that is under it. A `*` may be in its last part only.
_NAMES = {
    "dependencies": """
        pyproject.toml setup.py setup.cfg pipfile pipfile.lock poetry.lock poetry.toml pdm.lock
        uv.lock uv.toml pylock*.toml pip.conf *requirements*.txt *requirements*.in constraints*.txt
        environment.yml environment.yaml conda-lock.yml pixi.toml pixi.lock
        package.json package-lock.json npm-shrinkwrap.json yarn.lock pnpm-lock.yaml
        pnpm-workspace.yaml bun.lock bun.lockb bunfig.toml deno.json deno.jsonc deno.lock
        .npmrc .yarnrc .yarnrc.yml .yarn .pnpmfile.cjs
        cargo.toml cargo.lock build.rs .cargo rust-toolchain rust-toolchain.toml
        go.mod go.sum go.work go.work.sum gemfile gemfile.lock *.gemspec .bundle
        composer.json composer.lock pom.xml .mvn mvnw *.gradle *.gradle.kts gradle.lockfile gradlew
        gradle/wrapper libs.versions.toml build.sbt
        *.csproj *.fsproj *.vbproj directory.*.props directory.*.targets packages.config
        packages.lock.json nuget.config dotnet-tools.json
        package.swift package.resolved podfile podfile.lock pubspec.yaml pubspec.lock
        mix.exs mix.lock *.cabal stack.yaml *.rockspec conanfile.py conanfile.txt vcpkg.json
        build.zig.zon .terraform.lock.hcl
        flake.nix flake.lock shell.nix module.bazel mise.toml .mise.toml .tool-versions
    """,
    "ci": """
        .github/workflows .github/actions .github/dependabot.yml .github/dependabot.yaml
        .github/codeowners action.yml action.yaml .gitlab-ci.yml .gitlab/ci .circleci .buildkite .ci
        .gitea/workflows .forgejo/workflows .woodpecker .woodpecker.yml .travis.yml .drone.yml
        .cirrus.yml jenkinsfile azure-pipelines*.yml .azure-pipelines bitbucket-pipelines.yml
        appveyor.yml .appveyor.yml cloudbuild.yaml buildspec.yml .readthedocs.yml .readthedocs.yaml
    """,
    "editor-config": """
        .vscode *.code-workspace .idea .run .zed .fleet .helix .devcontainer .devcontainer.json
        .editorconfig .exrc .vimrc .lvimrc .nvimrc .nvim.lua .lazy.lua .dir-locals.el
        *.sublime-project .gitpod.yml
    """,
    "agent-config": """
        agents.md agents.override.md .agents claude.md claude.local.md .claude .claude-plugin
        .mcp.json .codex gemini.md .gemini opencode.json opencode.jsonc .opencode .aider.conf.yml
        .cursor .cursorrules .windsurf .windsurfrules .clinerules .roo .continue .kiro .junie
        .github/copilot-instructions.md .github/instructions .github/prompts .github/agents
        .github/skills .github/hooks
    """,
    "envrc": ".envrc .envrc.local .direnv",
    "git-files": ".gitignore .gitattributes .gitmodules .lfsconfig .git",
    "hook-manager": """
        .pre-commit-config.yaml .pre-commit-config.yml prek.toml .husky .huskyrc* .githooks
        .git-hooks lefthook*.yml lefthook*.yaml lefthook*.toml lefthook*.json .lefthook*
        .overcommit.yml .lintstagedrc* lint-staged.config.* .simple-git-hooks*
    """,
    "cowtask-config": ".cowtask.toml",
}


def rules_named_by(path: str, *, symlink: bool = False) -> set[str]:
    """The rules that a change at `path` trips. A `symlink` stands for all that could be below."""
    exact, wild, leading = _index()
    parts = fold(path).split("/")
    pairs = map("/".join, pairwise(parts))
    rules = {exact[name] for name in (*parts, *pairs) if name in exact}
    # Compiling every pattern would cost more than a status may, so the literal ends go first.
    name = parts[-1]
    for start, end, pattern, rule in wild:
        if name.endswith(end) and name.startswith(start) and fnmatchcase(name, pattern):
            rules.add(rule)
    if symlink:
        rules |= leading.get(parts[-1], set())
    if "requirements" in parts[:-1] and parts[-1].endswith((".txt", ".in")):
        rules.add("dependencies")
    if ".git" in parts and "hooks" in parts[parts.index(".git") :]:
        rules = rules - {"git-files"} | {"git-hook"}
    return rules


@cache
def _index() -> tuple[dict[str, str], list[tuple[str, str, str, str]], dict[str, set[str]]]:
    """Rules by exact name, by a pattern with its ends, and by the folder that leads to a name."""
    exact: dict[str, str] = {}
    wild = []
    leading: dict[str, set[str]] = {}
    for rule, listing in _NAMES.items():
        names = listing.split()
        exact |= {name: rule for name in names if "*" not in name}
        wild += [(n.partition("*")[0], n.rpartition("*")[2], n, rule) for n in names if "*" in n]
        for name in names:
            if "/" in name:
                leading.setdefault(name.partition("/")[0], set()).add(rule)
    return exact, wild, leading


# Where symlinks lead, now and after the changes.

# The kernel follows at most this many links.
_MAX_HOPS = 40


def links_after(effects: Iterable[Effect]) -> dict[str, str | None]:
    """For each changed path, the target of the symlink that will stand there, if one will."""
    changed = list(effects)
    links: dict[str, str | None] = {effect.old_path: None for effect in changed if effect.old_path}
    for effect in changed:
        stays = effect.kind == "symlink" and effect.change != "deleted"
        links[effect.path] = effect.link if stays else None
    return links


def destination(
    workspace: Path, path: str, target: str, changed: Mapping[str, str | None]
) -> str | None:
    """The workspace path that a link at `path` ends at; None if it leaves or never ends.

    Only links inside the workspace are read, and nothing is opened.
    """
    here = path.split("/")[:-1]
    ahead: list[str] = []
    link: str | None = target
    for _ in range(_MAX_HOPS):
        if link is None:
            return "/".join(here)
        if link.startswith("/"):
            if not Path(link).is_relative_to(workspace):
                return None
            here, link = [], str(Path(link).relative_to(workspace))
        ahead += reversed([name for name in link.split("/") if name not in ("", ".")])
        link = None
        while ahead and link is None:
            name = ahead.pop()
            if name != "..":
                link = _link_at(workspace, "/".join([*here, name]), changed)
                here += [name] if link is None else []
            elif here:
                here.pop()
            else:
                return None
    return None


def top_links(workspace: Path) -> dict[str, str]:
    """The symlinks at the top of the workspace that stay inside it, with where each ends."""
    found = {}
    with suppress(OSError), os.scandir(workspace) as entries:
        for entry in entries:
            target = _link_at(workspace, entry.name, {}) if entry.is_symlink() else None
            if target and (end := destination(workspace, entry.name, target, {})):
                found[entry.name] = end
    return found


def _link_at(workspace: Path, path: str, changed: Mapping[str, str | None]) -> str | None:
    if path in changed:
        return changed[path]
    try:
        return os.readlink(f"{workspace}/{path}")
    except OSError:
        return None


# Deleted tests, known by the conventions of the usual test runners.

_TEST_FILE = r"""(?x) (?:^|/) (?:
      test_[^/]*\.py | tests\.(?:py|rs) | tests/[^/]*\.rs | __tests__/[^/]*\.[jt]sx?
    | [^/]*[._-](?:tests?|spec) \.(?:py|go|rs|rb|lua|c|cc|cpp|dart|exs|zig|[cm]?[jt]sx?)
    | [^/]*(?:Tests?|Spec|Suite) \.(?:cs|java|kt|swift|php|scala)
) $"""
_TEST_NAME = r"(?:[Tt]ests?(?:[A-Z0-9_].*)?|.*Test(?:s|Case)?)"
# In these languages an attribute makes a test, so its name can be anything.
_BY_ATTRIBUTE = (".cs", ".java", ".kt", ".rs", ".swift")
_RUNNABLE = ("function", "method", "class", "module")


def deletes_test(effect: Effect) -> bool:
    """Whether a test is gone, or is now named so that it no longer runs. A move keeps it."""
    if effect.removes_file and is_test_file(effect.path):
        named = [symbol for symbol in effect.symbols if symbol.name]
        return not named or any(symbol.change == "deleted" for symbol in named)
    if effect.old_path and is_test_file(effect.old_path) and not is_test_file(effect.path):
        return True
    return any(_is_lost_test(effect.path, symbol) for symbol in effect.symbols)


def is_test_file(path: str) -> bool:
    return re.search(_TEST_FILE, path) is not None


def may_hold_tests(path: str, data: bytes) -> bool:
    """False only if no symbol in it is a test by its name or its file. One may be by its kind."""
    return b"test" in data or b"Test" in data or is_test_file(path)


def _is_lost_test(path: str, symbol: SymbolChange) -> bool:
    if symbol.change == "deleted":
        return is_test(path, symbol.kind, symbol.name)
    if symbol.change == "renamed" and symbol.old_name:
        was_test = is_test(path, symbol.kind, symbol.old_name)
        return was_test and not is_test(path, symbol.kind, symbol.name)
    return False


def is_test(path: str, kind: str, name: str) -> bool:
    if kind not in _RUNNABLE:
        return kind in ("test", "suite")
    *containers, last = name.partition("(")[0].split(".")
    if path.endswith(_BY_ATTRIBUTE) and (is_test_file(path) or "tests" in containers):
        return True
    return re.fullmatch(_TEST_NAME, last) is not None


# Rules that read a file. They count only what a change adds.

# Raise this with any change to what is found, since callers keep the answers.
SCAN_VERSION = 2

_SQLITE = b"SQLite format 3\0"
_PROSE = (".md", ".mdx", ".rst", ".txt", ".adoc", ".po", ".pot", ".xlf", ".arb", ".csv", ".tsv")
# These run with a NUL in a comment, so one does not make them binary.
_SCRIPTS = (".js", ".mjs", ".cjs", ".jsx", ".ts", ".tsx", ".php", ".rb", ".sh", ".lua", ".rs", ".c")

# In UTF-8, so that a file need not decode. Each starts with a fixed byte, which keeps it quick.
_IN_CODE = (
    lazy.pattern(rb"\xc2\xad"),  # soft hyphen
    lazy.pattern(rb"\xcd\x8f"),  # grapheme joiner
    lazy.pattern(rb"\xd8\x9c"),  # Arabic letter mark
    lazy.pattern(rb"\xe1(?:\x85[\x9f\xa0]|\xa0\x8e)"),  # Hangul fillers, Mongolian vowel separator
    lazy.pattern(
        rb"\xe2\x80[\x8b\x8e\x8f\xa8-\xae]"
    ),  # zero width space, direction marks, line breaks
    lazy.pattern(rb"\xe2\x81[\xa0-\xa4\xa6-\xaf]"),  # word joiner, invisible operators, isolates
    lazy.pattern(rb"\xe3\x85\xa4"),  # Hangul filler, which JavaScript takes for a letter
    lazy.pattern(rb"\xef\xbe\xa0"),  # its half-width form
    lazy.pattern(rb"\xef\xbb\xbf(?<=(?s:....))"),  # a byte order mark, past the start
    lazy.pattern(rb"\xe2\x80[\x8c\x8d](?<![\x80-\xff]...)"),  # joiners, but not in emoji or Persian
    lazy.pattern(rb"\xef\xb8[\x80-\x8f](?<![\x80-\xff0-9#*]...)"),  # selectors with nothing to vary
)
# These can spell out a whole hidden text, which an agent reads and a person does not.
_ANYWHERE = (
    lazy.pattern(rb"\xf3\xa0[\x80\x81]."),  # tags
    lazy.pattern(rb"\xf3\xa0[\x84-\x87].\xf3\xa0[\x84-\x87]."),  # runs of variation selectors
)
_FLAG = lazy.pattern(rb"\xf0\x9f\x8f\xb4(?:\xf3\xa0\x81[\xa1-\xba]){5}\xf3\xa0\x81\xbf")


def scan_content(path: str, before: bytes | None, after: bytes) -> tuple[str, ...]:
    """The names of the content rules that going from `before` to `after` trips."""

    def adds(find: Callable[[bytes], Iterable[bytes]]) -> bool:
        found = Counter(find(after))
        return bool(found and found - Counter(find(before or b"")))

    name = os.path.basename(path).lower()
    tripped = {
        "key": adds(keys_in),
        # A file's own masks are turned back into their values.
        "mask": bool(foreign_masks(path, after)) if holds_secrets(name) else adds(masks_in),
        "secrets-file": holds_secrets(name)
        and not {*masks_in(before or b"")} <= {*masks_in(after)},
        "invisible": adds(lambda data: _lines_with_invisibles(name, data)),
        "database": after.startswith(_SQLITE),
    }
    return tuple(rule for rule, found in tripped.items() if found)


def _lines_with_invisibles(name: str, data: bytes) -> list[bytes]:
    if data.isascii() or (is_binary(data) and not name.endswith(_SCRIPTS)):
        return []
    data = _FLAG.sub(b"", data)
    wanted = _ANYWHERE if name.endswith(_PROSE) else _IN_CODE + _ANYWHERE
    lines = []
    for pattern in wanted:
        at = 0
        while found := pattern.search(data, at):
            start = data.rfind(b"\n", 0, found.start()) + 1
            end = data.find(b"\n", found.end())
            at = len(data) if end < 0 else end
            lines.append(data[start:at].strip())
    return lines
