"""What a side added stays in the container that it gave it."""

import pytest

from cowtask.semantic import merge, workers


def versions(text, ours, theirs):
    """Ours puts its text at `«`, and theirs at `»`. A pair is a text and its replacement."""

    def version(*changes):
        result = text
        for mark, change in changes:
            result = result.replace(*change) if isinstance(change, tuple) else result
            result = result.replace(mark, change) if isinstance(change, str) else result
        return result.replace("«", "").replace("»", "").encode()

    one, other = ("«", ours), ("»", theirs)
    return version(), version(one), version(other), version(one, other)


def both_ways(path, base, ours, theirs):
    return merge(path, base, ours, theirs), merge(path, base, theirs, ours)


@pytest.mark.parametrize(
    ("path", "text", "ours", "theirs", "expected"),
    [
        (
            "a.toml",
            '[deps]\nserde = "1"\n\n«# logging\n»',
            '[dev-deps]\ninsta = "1"\n\n',
            'log = "1"\n',
            '[deps]\nserde = "1"\n\n# logging\nlog = "1"\n\n[dev-deps]\ninsta = "1"\n',
        ),
        (
            "a.yaml",
            "deps:\n  serde: 1\n\n«# logging\n»",
            "dev:\n  insta: 1\n\n",
            "  log: 1\n",
            "deps:\n  serde: 1\n\n# logging\n  log: 1\n\ndev:\n  insta: 1\n",
        ),
        (
            "a.ini",
            "[a]\nx = 1\n«y = 1\nw = 1\n»",
            "[b]\n",
            "z = 1\n",
            "[a]\nx = 1\nz = 1\n[b]\ny = 1\nw = 1\n",
        ),
    ],
)
def test_a_key_is_merged_into_its_own_table(path, text, ours, theirs, expected):
    for result in both_ways(path, *versions(text, ours, theirs)[:3]):
        assert (result.content, result.by_symbol) == (expected.encode(), True)


MOVES = [
    ("a.toml", "[a]\nx = 1\n\n[b]\ny = 1\nw = 1\n»", ("[b]\n", ""), "z = 1\n"),
    ("a.toml", "[a]\nx = 1\n[b]\ny = 1\n\n#\n\n»", ("[b]\ny", "[c]\nw"), "z = 1\n"),
    ("a.toml", "[[p]]\nx = 1\n«y = 1\nw = 1\n»", "[[p]]\nx = 2\n", "z = 1\n"),
    ("a.toml", "[[p]]\nx = 1\n«[q]\ny = 1\n»", "[[p]]\nx = 2\n", "[p.sub]\nz = 1\n"),
    ("a.toml", "a = [\n1,\n«2,\n»]\n", "]\nb = [\n", "3,\n"),
    ("a.toml", "x = 1\n«y = 1\nw = 1\n", "[b]\n", ("w = 1", "w = 2")),
    ("a.yaml", "a:\n- 1\n«- 2\n»", "b:\n", "- 3\n"),
    ("a.yaml", "- name: a\n«  with:\n    x: 1\n»", "- name: b\n", "    y: 1\n"),
    ("a.yaml", "a: 1\n«b: 1\nd: 1\n»", "---\n", "c: 1\n"),
    ("a.json", '[{\n"a": 1,\n«"b": 1,\n»"c": 1\n}]\n', '"z": 1\n}, {\n', '"d": 1,\n'),
    ("a.md", "# Log\n\n## Next\n\n«### Added\n\n- a\n»", "## 1.0\n\n", "- b\n"),
    ("a.md", "- a\n«  - x\n»", "- b\n", "  - y\n"),
    ("a.md", "A\n=\n\nx\n\nB\n=\n\ny\n»", ("B\n=\n", ""), "z\n"),
    ("a.rst", "Next\n----\n\n«- a\n»", "1.0\n---\n\n", "- b\n"),
    ("a.py", "def f():\n    a()\n«    b()\n»", "def g():\n", "    c()\n"),
    ("a.py", "if x:\n    a()\n«    b()\n»", "else:\n", "    c()\n"),
    ("a.py", "x = 1\n«a()\n»b()\nc()\n", ("a()\n»b()\n", '"""\na()\n»b()\n"""\n'), "d()\n"),
    ("a.py", "»@test\n«def f(): pass\n", "def g(): pass\n@test\n", "@skip\n"),
    ("a.rs", "»#[test]\n«fn f() {}\n", "fn g() {}\n#[test]\n", "#[ignore]\n"),
    (
        "a.c",
        "int x;\n«int a;\n»int b;\n",
        ("int a;\n»int b;\n", "#if X\nint a;\n»int b;\n#endif\n"),
        "f();\n",
    ),
    ("a.cpp", "class A {\npublic:\n«  int a;\n»};\n", "private:\n", "  int b;\n"),
    ("a.go", "package a\nfunc f() {\nswitch {\ncase a:\n«x()\n»}\n}\n", "case b:\n", "y()\n"),
    (
        "A.java",
        "class A { void f() { switch (x) {\ncase 1:\n«a();\n»} } }\n",
        "case 2:\n",
        "b();\n",
    ),
    ("a.sh", "if a; then\nb\n«c\n»fi\n", "else\n", "d\n"),
    ("a.lua", "function f()\na()\n«b()\n»end\n", "end\nfunction g()\n", "c()\n"),
    ("a.sql", "INSERT INTO a VALUES\n«(1),\n»(2);\n", "(0);\nINSERT INTO b VALUES\n", "(3),\n"),
    ("a.html", "<ul>\n«<li>a</li>\n»</ul>\n", "<li>c</li>\n</ul>\n<ul class=x>\n", "<li>b</li>\n"),
    ("Makefile", "a:\n\tx\n«\ty\n»", "b:\n", "\tz\n"),
    ("a.xml", "<a>\n  <x/>\n«  <y/>\n»  <w/>\n</a>\n", "</a>\n<a id='2'>\n", "  <z/>\n"),
    ("a.js", "let (;\nfunction f() {\n  a()\n«  b()\n»}\n", "}\nfunction g() {\n", "  c()\n"),
    ("a.php", "<?php\nnamespace A;\n\n«// l\n»", "namespace B;\n", "f();\n"),
    ("a.sql", "-- +goose Up\nSELECT 1;\n«\n-- l\n»", "-- +goose Down\n", "SELECT 2;\n"),
    ("a.sql", "USE a;\n«SELECT 1;\n»", "USE b;\n", "SELECT 2;\n"),
    ("Dockerfile", "FROM a AS build\n«RUN x\n»", "FROM b\n", "COPY key /\n"),
    ("sshd_config", "Port 22\n«X11Forwarding no\n»", "Match User a\n", "PermitRootLogin no\n"),
    ("work.conf", "Port 1\nHost a\n«User x\n»", "Host b\n", "Port 2\n"),
    ("CODEOWNERS", "[A]\n«* @a\n»", "^[B] @b\n", "z/\n"),
    ("Makefile", "ifdef A\n«x = 1\n»endif\n", "else\n", "y = 1\n"),
    ("Makefile", "a:\n\tx\n«ifdef A\n\ty\nendif\n»", "b:\n", "\tz\n"),
    ("a.rb", "«a\n»", "__END__\n", "b\n"),
    ("a.zsh", "if a; then\nb\n«c\n»fi\n", "else\n", "d\n"),
    ("a.vue", "<script>\n«let a\n»</script>\n", "</script>\n<script setup>\n", "let z\n"),
    ("a.yml.j2", "a: 1\n«b: 1\nd: 1\n»", "---\n", "c: 1\n"),
    ("a.yaml", "a:\n  x: 1\n«{{- if .A }}\n  y: 1\n{{- end }}\n»", "b:\n", "  z: 1\n"),
    ("a.erb", "<% if a %>\n«x\n»<% end %>\n", "<% else %>\n", "y\n"),
    ("a.svelte", "{#if a}\n«x\n»{/if}\n", "{:else}\n", "y\n"),
    ("CHANGELOG", "## Next\n«- a\n»", "## 1.0\n", "- b\n"),
    ("guide.txt", "Use\n====\n\n«a\n»", "Avoid\n=====\n\n", "b\n"),
    ("hosts.db", "node a\nport 1\n«\n# l\n»", "\nnode b\nport 2\n", "user x\n"),
    *(
        (path, "x\n«a\n»b\nc\n", ("a\n»b\n", f"{start}\na\n»b\n{end}\n"), "d\n")
        for path, start, end in [
            ("a.xml", "<!--", "-->"),
            ("a.md", "<!--", "-->"),
            ("a.md", "<details>", "</details>"),
            ("a.php", "<!--", "-->"),
            ("a.sql", "/*", "*/"),
            ("a.sql", "DO $$", "$$;"),
            ("a.sql", "BEGIN;", "COMMIT;"),
            ("a.sh", "while a; do", "done"),
            ("a.zsh", "while a; do", "done"),
            ("a.sh", ": '", "'"),
            ("a.scss", "/*", "*/"),
            ("a.pl", "=pod", "=cut"),
            ("Dockerfile", "RUN <<EOF", "EOF"),
            ("Makefile", "define A", "endef"),
            ("a.adoc", "////", "////"),
            ("a.org", "#+BEGIN_SRC", "#+END_SRC"),
            ("a.ex", '"""', '"""'),
        ]
    ),
]


@pytest.mark.parametrize(("path", "text", "ours", "theirs"), MOVES)
def test_a_clean_line_merge_that_moves_a_line_is_not_taken(path, text, ours, theirs):
    *sides, wrong = versions(text, ours, theirs)
    for result in both_ways(path, *sides):
        assert result.content != wrong
        if result.content is None:
            assert result.conflicts[0].startswith("the merged file would move `")
            assert b"<<<<<<< ours" in result.marked


@pytest.mark.parametrize(
    ("path", "text", "ours", "theirs"),
    [
        ("a.toml", "[a]\nx = 1\n»", ("[a]", "[b]"), "y = 1\n"),
        ("a.toml", "[a]\nx = 1\n«\n»[c]\n", "[b]\n", "# About c.\n"),
        ("a.toml", '«[[p]]\nv = 1\nname = "b"\n»', '[[p]]\nv = 1\nname = "a"\n\n', "x = 1\n"),
        ("a.toml", 'a = """\n«x\n"""\n»', "[b]\n", "c = 1\n"),
        ("a.yaml", "a:\n  b:\n    x: 1\n»", ("a:", "c:"), "    y: 1\n"),
        ("a.yaml", "- run: |\n    a\n»", ("- run", "- name: n\n  run"), "    b\n"),
        ("a.yaml", "«a:\n  x: 1\n»", "z: 1\n---\n", "  y: 1\n"),
        ("a.yaml", "«a:\n  x: 1\n»", "---\n", "  y: 1\n"),
        ("a.md", "# A\n\nold\n", ("# A", "# B"), ("old", "new")),
        ("a.md", "«## A\n\nx\n»", "# Title\n\n", "y\n"),
        ("a.md", "# A\n\nx\n\n«y\n\nSome of teh text.\n", "# B\n\n", ("teh", "the")),
        ("a.md", "# A\n\n```\n«x\n```\n»", "# A comment\n", "y\n"),
        ("a.py", "def f(a):\n    x()\n»", ("f(a)", "g(\n    a,\n    b,\n)"), "    y()\n"),
        ("a.py", "«def f():\n    x()\n»", "@cache\n", "    y()\n"),
        ("a.py", "# One.\n# Two.\n«def f(): pass\n", "def g(): pass\n", ("One", "1")),
        ("a.js", "function f() {\n  x()\n»}\n", ("function", "export function"), "  y()\n"),
        ("a.js", "if (a) {\n  x()\n«} else if (c) {\n  z()\n»}\n", "} else if (b) {\n", "  y()\n"),
        ("a.c", "void f() {\n  x();\n»}\n", (" {", "\n{"), "  y();\n"),
        ("a.css", "«a {\n  top: 0;\n»}\n", "b,\n", "  left: 0;\n"),
        ("a.html", "<div>\n«a\n»</div>\n", "<br>\n", "b\n"),
        ("a.html", "<div>\na\n»</div>\n", ("<div>", '<div id="x">'), "b\n"),
        ("a.txt", "one\n«two\n»", "and a half\n", "three\n"),
        ("Dockerfile", "FROM a:1\nRUN x\n»", ("a:1", "a:2"), "RUN y\n"),
        ("Dockerfile", "FROM a\n«RUN x\n»", "RUN <<EOF\nFROM b\nEOF\n", "RUN y\n"),
        ("Dockerfile", "FROM a\n«RUN x\n»FROM c\n", "RUN w\n", "FROM b\n"),
        ("Dockerfile", "FROM a\nRUN x\n«\n»FROM c\n", "FROM b\n", "# About c.\n"),
        ("robots.txt", "User-agent: a\n«Allow: /\n»", "User-agent: b\n", "Allow: /b\n"),
        ("Makefile", "a:\n\tx\n«\n»", "b:\n\ty\n", "ifdef A\nz = 1\nendif\n"),
        ("Makefile", "a:\n«\tx\n»\nb:\n", "\tw\n", "\ty\n"),
        ("Makefile", "«x = 1\n»", "ifdef A\nz = 1\nendif\n", "y = 1\n"),
        ("a.yaml", "a:\n«  x: 1\n»", "{{- if .A }}\n  y: 1\n{{- end }}\n", "  z: 1\n"),
        ("a.md", "«x\n»\nand `</b>`\n", "Use `<b>`\n", "y\n"),
        ("a.adoc", "== A\n«x\n»", "[source]\n----\n== B\n----\n", "y\n"),
        ("a.scss", "«/*\n * a\n» */\n", "/*\n * b\n */\nb { }\n", " * c\n"),
        ("a.txt", "The one\nis here.\n\n«and\n»", "The other\nwas not.\n\n", "so on\n"),
        (".gitignore", "# Built\na\n«b\n»", "\n# Logs\nc\n", "d\n"),
    ],
)
def test_a_line_that_stays_is_merged_by_lines(path, text, ours, theirs):
    *sides, both = versions(text, ours, theirs)
    for result in both_ways(path, *sides):
        assert (result.content, result.conflicts, result.by_symbol) == (both, (), False)


def test_the_conflict_names_the_line_and_both_containers():
    *sides, _ = versions("a:\n- 1\n«- 2\n»", "b:\n", "- 3\n")
    assert merge("a.yaml", *sides).conflicts == (
        "the merged file would move `- 3` out of `a:` into `b:`",
    )


def test_a_merge_by_symbol_is_checked_inside_each_symbol():
    text = "def f():\n    if x:\n        a()\n«        b()\n»"
    base, ours, theirs, _ = versions(text, "    else:\n", "        c()\n")
    result = merge("a.py", base, b"import a\n" + ours, b"import b\n" + theirs)
    assert result.content is None
    assert "would move `c()` out of `if x:` into `else:`" in result.conflicts[-1]


def test_a_file_without_an_outline_is_checked_by_its_layout(monkeypatch):
    monkeypatch.setattr(workers, "MAX_BYTES", 10)
    for path, text, ours, theirs in MOVES[0], MOVES[14]:
        assert merge(path, *versions(text, ours, theirs)[:3]).content is None


def test_a_large_lock_file_is_checked():
    others = "".join(f'[[package]]\nname = "p{n}"\nsum = "{"0" * 2000}"\n\n' for n in range(600))
    text = others + '[[package]]\nname = "a"\n«x = 1\ny = 1\n»'
    *sides, wrong = versions(text, '[[package]]\nname = "b"\n', "z = 1\n")
    assert merge("Cargo.lock", *sides).content != wrong
