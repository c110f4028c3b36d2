"""Policy asks about each file that the user's real git runs or includes."""

import pytest

from cowtask.runner.policy import Effect, judge
from cowtask.runner.settings import Settings

HOOK = ".git/hooks/pre-commit"
# What the user has set up, and the paths that must then ask.
SETUPS = [
    ("git config core.hooksPath tools/hooks", "tools/hooks/pre-push Tools/Hooks/lib/x"),
    ("git config --global core.hooksPath $PWD/tools/../h/", "h/pre-push"),
    ("git config core.hooksPath .", "pre-commit"),
    ("git config include.path ../.gitconfig", ".gitconfig"),
    (
        "git config includeIf.onbranch:other.path ../one;"
        "git config -f one include.path two; git config -f two core.pager bin/page",
        "one two bin/page",
    ),
    ("ln -s $PWD/dot ~/.gitconfig", "dot"),
    (f"ln -s ../../scripts/x {HOOK}", "scripts/x"),
    (f"mkdir real; ln -s real via; ln -s end real/next; ln -s ../../via/next {HOOK}", "real/end"),
    (f"ln -s $PWD/x ~/outside; ln -s ~/outside {HOOK}", "x"),
    ("rm -r .git/hooks; ln -s ../shared .git/hooks", "shared/post-merge"),
    (
        f"""echo 'cat README.md; exec "$(git rev-parse --show-toplevel)/check"' > {HOOK};"""
        """echo '. "$(dirname "$0")/lib/common"; make lint' > check""",
        "check lib/common Makefile",
    ),
    ("git config filter.x.clean 'python3 -u tools/clean %f'", "tools/clean"),
    ("git config filter.x.process 'python -m tools.serve'", "tools/serve.py"),
    ("touch rules; git config filter.x.smudge 'sed -f rules'", "rules"),
    ("git config diff.x.textconv './show --all'; git config diff.external d/x", "show d/x"),
    ("""git config merge.x.driver 'sh -c "cd tools && ./merge %A"'""", "tools/merge"),
    ("git config alias.x '!f() { FAST=1 bash deploy \"$@\"; }; f'", "deploy"),
    ("git config alias.x 'rebase --exec ./test main'", "test"),
    ("git config core.fsmonitor bin/watch; git config pager.log bin/page", "bin/watch bin/page"),
    ("touch ssh.conf; git config core.sshCommand 'ssh -F ssh.conf'", "ssh.conf"),
    ("git config credential.https://example.org.helper '!bin/login'", "bin/login"),
    ("git config credential.helper team; git config gpg.program sign", "on/git-credential-team"),
    ("git config sequence.editor mine", "on/mine"),
    ("git config core.attributesFile attributes", "attributes"),
    (
        "git config extensions.worktreeConfig yes; git config --worktree core.editor bin/e",
        "bin/e",
    ),
    (
        "mkdir .hg; echo '%include ../shared.rc' > .hg/hgrc;"
        "printf '[hooks]\\ncommit = bin/check\\nupdate = python:h.py:run\\n' > shared.rc",
        "shared.rc bin/check h.py",
    ),
    ("git init -q inner; git -C inner config core.hooksPath h", "inner/h/pre-push"),
    ("git init -q --bare up; git remote add up ./up", "up/hooks/update up/config"),
    ("git init -q --separate-git-dir meta", "meta/config meta/hooks/pre-push"),
    (
        "git clone -q . ../origin; git -c protocol.file.allow=always submodule -q add ../origin m;"
        "git -C m config core.hooksPath ../tools; git -C m config filter.x.clean ./c",
        "tools/pre-push m/c",
    ),
]
PLAIN = ["README.md", "src/app.py", "tools.txt"]


def verdicts(project, effects):
    judged = judge(effects, Settings(), project.root)
    return {effect.path: each.verdict for effect, each in zip(effects, judged, strict=True)}


@pytest.fixture
def shop(project, monkeypatch):
    project.write(dict.fromkeys(PLAIN, "")).init_git()
    monkeypatch.setenv("PATH", str(project.root / "on"), prepend=":")
    project.git("config", "alias.readme", "log -- README.md")
    return project


@pytest.mark.parametrize(("setup", "asking"), SETUPS)
def test_what_git_runs_asks_and_nothing_else(shop, setup, asking):
    shop.shell(setup)
    effects = [Effect(path, "modified") for path in (*asking.split(), *PLAIN)]
    wanted = dict.fromkeys(asking.split(), "ask") | dict.fromkeys(PLAIN, "pass")
    assert verdicts(shop, effects) == wanted


HUSKY = {
    ".husky/_/pre-commit": '#!/usr/bin/env sh\n. "$(dirname "$0")/h"\n',
    ".husky/pre-commit": "sh scripts/x\n",
}
HUSKY_END = '[ ! -f "$s" ] && exit 0\nexport PATH="tools/bin:$PATH"\nsh -e "$s" "$@"\n'
# Each makes git run `scripts/x`: the text of the hook, and the other files that it needs.
WAYS = [
    ('D="$(git rev-parse --show-toplevel)/scripts"\n"$D/x"', {}),
    ('D=scripts; N=x; sh "${D}/$N"', {}),
    ('sh "${WHERE:-scripts}/x"', {}),
    ('cd "$(dirname "$0")/../.." && D=$(cd scripts && pwd) && sh $D/x', {}),
    ('CMD="sh scripts/x --fast"; $CMD', {}),
    ('for f in scripts/*; do [ -x "$f" ] && "$f"; done', {}),
    ('for n in w x; do sh "scripts/$n"; done', {}),
    ('sh "scripts/$(git config user.nothing || printf %s "$(expr x : \'\\(.\\)\')")"', {}),
    ('all() {\n for f in "$1"/[a-z]*; do . "$f"; done\n}\nall scripts', {}),
    ('steps=(\n scripts/x\n)\nfor s in "${steps[@]}"; do sh "$s"; done', {}),
    ("run-parts --exit-on-error scripts", {}),
    ("find scripts -type f -exec {} \\;", {}),
    ('find scripts -type f | while read -r f; do "$f"; done', {}),
    ("ls scripts/* | xargs -n1 sh", {}),
    ('for f in $(ls scripts); do "scripts/$f"; done', {}),
    ('PATH="$PWD/scripts:$PATH"; x', {}),
    ('. ./settings; sh "$CHECKS/x"', {"settings": "CHECKS=scripts\n"}),
    ("sh all scripts", {"all": 'sh "$1/x"\n'}),
    ("make -s lint", {"Makefile": "D = scripts\nlint: a\na:\n\t@sh $(D)/x\nb:\n\tsh src/app.py\n"}),
    ("python3 h.py", {"h.py": 'import os\nos.system("scripts/x --all")\n'}),
    (None, {".husky/_/h": 'n=$(basename "$0")\ns=$(dirname "$(dirname "$0")")/$n\n' + HUSKY_END}),
    (None, {".husky/_/h": 'h="${0##*/}"\ns="${0%/*/*}/$h"\n' + HUSKY_END}),
]


@pytest.mark.parametrize(("hook", "files"), WAYS)
def test_a_script_asks_however_a_hook_reaches_it(shop, hook, files):
    if hook is None:
        shop.write(HUSKY).git("config", "core.hooksPath", ".husky/_")
    shop.write({HOOK: f"#!/bin/bash\n{hook}\n", "scripts/x": "#!/bin/sh\n>ran\n", **files})
    shop.shell("find . -type f -exec chmod +x {} +; git commit -qm x --allow-empty || true")
    assert (shop.root / "ran").exists()
    wanted = {"scripts/x": "ask"} | dict.fromkeys(PLAIN, "pass")
    assert verdicts(shop, [Effect(path, "modified") for path in wanted]) == wanted


@pytest.mark.parametrize(
    ("hook", "name", "text"),
    [
        ("npm run -s a", "package.json", '{"scripts": {"a": "sh scripts/x", "b": "src/app.py"}}'),
        ("npx lint-staged", ".lintstagedrc", '{\n  "*.py": ["ruff", "sh scripts/x"]\n}'),
        ("exec python -mpre_commit", ".pre-commit-config.yaml", "- id: a\n  entry: scripts/x\n"),
        ("lefthook run pre-commit", "lefthook.yml", "a:\n  run: |\n    sh scripts/x\n"),
        ('for f in scripts/*; do "$f"; done', "scripts/other", ""),
    ],
)
def test_a_script_that_a_tool_would_run_asks_before_it_exists(shop, hook, name, text):
    shop.write({HOOK: hook, name: text})
    wanted = {"scripts/x": "ask"} | dict.fromkeys(PLAIN, "pass")
    assert verdicts(shop, [Effect(path, "created") for path in wanted]) == wanted


def test_what_a_hook_only_reads_passes(shop):
    hook = """
        for f in src/*.py *.md $(git diff --name-only); do
            case "$f" in *.txt|src/*) grep -q TODO "$f";; *) "$LINTER" "$f";; esac
        done
        find . -name '*.py' -exec ruff check {} +; find src -type f | xargs wc -l
        "$(git rev-parse --show-toplevel)/$TOOL"; X="$X $X"; eval "$X"; . "$0"
    """
    shop.write({HOOK: hook})
    wanted = dict.fromkeys(PLAIN, "pass")
    assert verdicts(shop, [Effect(path, "modified") for path in wanted]) == wanted


def test_a_link_or_a_move_on_the_way_asks(shop):
    shop.git("config", "core.hooksPath", "tools/hooks")
    effects = [
        Effect("tools", "created", kind="symlink", link="src"),
        Effect("old", "moved", "tools/hooks/pre-push"),
    ]
    assert set(verdicts(shop, effects).values()) == {"ask"}


def test_it_is_held_as_a_file_in_a_commit_and_when_ignored(shop):
    shop.write({".git/info/exclude": "local.inc\n", "scripts/x.sh": "true\n"})
    shop.shell(f"git config include.path ../local.inc; ln -s ../../scripts/x.sh {HOOK}")
    shop.sh(
        "git checkout -qb side; echo date >> scripts/x.sh; git add scripts; git commit -qm x;"
        "git checkout -q main; mkdir scripts; echo date > scripts/x.sh; echo '[a]' > local.inc"
    )
    committed = shop.task().commit(include_ignored=True)
    assert {change.path: change.reasons for change in committed.held} == {
        "local.inc": ("git includes this file in its config",),
        "scripts/x.sh": (
            "git runs this file (hook pre-commit)",
            "takes away your uncommitted work, which is then only in git branch side",
        ),
    }
    (side,) = (line for line in committed.git if line.name == "side")
    assert side.result == "held"
    assert "scripts/x.sh: git runs this file (hook pre-commit)" in side.reasons
