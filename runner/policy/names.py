"""Built-in rules that go by a path alone: files that some tool runs or obeys later."""

from fnmatch import fnmatchcase
from functools import cache
from itertools import pairwise

from cowtask.runner.policy.globs import fold

# At any depth, and with all that is under them. A `*` stands only in a last part.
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
