"""Seeded edits to generated files. Other parsers than cowtask's say where each item stands.

A file is a list of rows: headers `h1`, items `k2` and blank lines, each at some depth. A renamed
header gains an `r`.
"""

import ast
import configparser
import itertools
import json
import random
import re
import tomllib
from html.parser import HTMLParser

import pytest
import yaml
from markdown_it import MarkdownIt

from cowtask.semantic import merge
from cowtask.semantic.lines import merge_lines

SEEDS = 40
NAME = re.compile(r"[hk]\d+")


def writer(header, item, closer=None, indent="  ", sign="#"):
    def write(rows):
        lines, depth = [], 0
        for level, name in [*rows, (0, None)]:
            while name != "" and depth > level:
                depth -= 1
                lines += [indent * depth + closer] if closer else []
            if name:
                form = header if name[0] == "h" else item
                text = form.replace("@", name).replace("§", sign * (level + 1))
                lines += [indent * level + line for line in text.split("\n")]
                depth = level + (name[0] == "h")
            elif name == "":
                lines.append("")
        return "\n".join(lines) + "\n"

    return write


def framed(before, write, after):
    return lambda rows: before + write(rows) + after


def with_commas(write):
    return lambda rows: re.sub(r",(?=\s*[\]}])", "", write(rows))


def in_data(value, path=()):
    if isinstance(value, dict):
        path += (value["name"],) if "name" in value else ()
        for key, inner in value.items():
            if key != "name":
                yield from in_data(key if key[0] == "k" else inner, path + (key,) * (key[0] == "h"))
    elif isinstance(value, list):
        for inner in value:
            yield from in_data(inner, path)
    elif value:
        yield value, path


def in_ini(text):
    parser = configparser.ConfigParser()
    parser.read_string(text)
    return in_data({name: dict(parser[name]) for name in parser.sections()})


def in_python(node, path=()):
    for child in getattr(node, "body", ()):
        name = getattr(child, "name", None) or NAME.search(ast.unparse(child))[0]
        yield from in_python(child, (*path, name)) if name[0] == "h" else [(name, path)]


def in_markdown(text):
    headings = {}
    for opener, inline in itertools.pairwise(MarkdownIt().parse(text)):
        if opener.type == "heading_open":
            headings = {tag: name for tag, name in headings.items() if tag < opener.tag}
            headings[opener.tag] = inline.content
        elif inline.type == "inline":
            yield inline.content, tuple(headings.values())


def in_html(text):
    path, found = [], []
    parser = HTMLParser()
    parser.handle_starttag = lambda _, attributes: path.append(attributes[0][1])
    parser.handle_endtag = lambda _: path.pop()
    parser.handle_data = lambda data: found.extend((name, tuple(path)) for name in data.split())
    parser.feed(text)
    return found


def in_braces(text):
    path = []
    for token in re.findall(r"[hk]\d+|\}|\bend\b", text):
        if token[0] == "h":
            path.append(token)
        elif token[0] == "k":
            yield token, tuple(path)
        else:
            path.pop()


def under_headings(text):
    """A heading's rank is the length of what stands before its name."""
    headings = {}
    for found in filter(None, map(NAME.search, text.splitlines())):
        if found[0][0] == "h":
            headings = {rank: name for rank, name in headings.items() if rank < found.start()}
            headings[found.start()] = found[0]
        else:
            yield found[0], tuple(headings.values())


def flat(path, heading, item, before="", deepest=1, sign="#"):
    write = writer(heading, item, indent="", sign=sign)
    return path, deepest, framed(before, write, ""), under_headings


def blocks(path, start, item, end):
    def oracle(text):
        return in_braces(re.sub(r"[{}]|\bend\b", "", text.replace(end, "¶")).replace("¶", "}"))

    return path, 3, writer(start, item, end, indent=""), oracle


def by(load):
    return lambda text: in_data(load(text))


# The path, how deep headers may nest, the writer and the oracle.
FORMATS = {
    "toml": ("a.toml", 1, writer("[@]", "@ = 1", indent=""), by(tomllib.loads)),
    "toml entries": (
        "a.toml",
        1,
        writer('[[package]]\nversion = 0\nname = "@"', "@ = 1", indent=""),
        by(tomllib.loads),
    ),
    "yaml": ("a.yaml", 3, writer("@:", "@: 1"), by(yaml.safe_load)),
    "yaml lists": ("a.yaml", 3, writer("- name: @\n  steps:", "- @"), by(yaml.safe_load)),
    "ini": ("a.ini", 1, writer("[@]", "@ = 1", indent=""), in_ini),
    "unknown with sections": ("a.service", 1, writer("[@]", "@=1", indent=""), in_ini),
    "markdown": ("a.md", 3, writer("§ @", "- @", indent=""), in_markdown),
    "python": ("a.py", 3, writer("def @():", "@()"), lambda text: in_python(ast.parse(text))),
    "python blocks": ("a.py", 3, writer("if @:", "@()"), lambda text: in_python(ast.parse(text))),
    "json": (
        "a.json",
        3,
        with_commas(framed("{\n", writer('"@": {', '"@": 1,', "},"), "}\n")),
        by(json.loads),
    ),
    "json lists": (
        "a.json",
        3,
        with_commas(framed("[\n", writer('{\n"name": "@", "all": [', '"@",', "]},"), "]\n")),
        by(json.loads),
    ),
    "javascript": ("a.js", 3, writer("function @() {", "@();", "}"), in_braces),
    "flat javascript": ("a.js", 3, writer("if (@) {", "@();", "}", indent=""), in_braces),
    "java": ("A.java", 3, writer("class @\n{", "int @;", "}"), in_braces),
    "rust": ("a.rs", 3, writer("mod @ {", "use @;", "}"), in_braces),
    "ruby": ("a.rb", 3, writer("module @", "@()", "end"), in_braces),
    "css": ("a.css", 1, writer(".@ {", "--@: 1;", "}"), in_braces),
    "unknown with braces": ("a.tf", 3, writer("@ {", "@ = 1", "}"), in_braces),
    "html": ("a.html", 3, writer('<div class="@">', "@", "</div>", indent=""), in_html),
    "xml": ("a.csproj", 3, writer('<Group Label="@">', "@", "</Group>", indent=""), in_html),
    "yaml template": ("a.yml.j2", 3, writer("- name: @\n  steps:", "- @"), by(yaml.safe_load)),
    "toml template": flat("a.toml.tmpl", "[{{ .Name }}.@]", "@ = 1"),
    "php": flat("a.php", "namespace @;", "function @() {}", "<?php\n"),
    "perl": flat("A.pm", "package @;", "sub @ {}"),
    "migration": flat("a.sql", "--changeset me:@", "DROP TABLE @;"),
    "dockerfile": flat("web/Dockerfile.dev", "FROM @", "RUN @"),
    "ssh": flat(".ssh/config", "Host @", "SendEnv @"),
    "codeowners": flat("CODEOWNERS", "[@][2]", "@/"),
    "robots": flat("robots.txt", "User-agent: @", "Disallow: /@"),
    "changelog": flat("CHANGELOG", "1.0-@ (today)", "* @"),
    "latex": flat("a.tex", r"\section{@}", "@"),
    "asciidoc": flat("a.adoc", "§ @", "@", deepest=3, sign="="),
    "org": flat("a.org", "§ @", "@", deepest=3, sign="*"),
    "make": blocks("Makefile", "ifdef @", "@ = 1", "endif"),
    "cmake": blocks("CMakeLists.txt", "foreach(@)", "set(@)", "endforeach()"),
    "preprocessor": blocks("a.glsl", "#ifdef @", "#define @", "#endif"),
    "c# conditionals": blocks("a.cs", "#if @", "class @;", "#endif"),
    "swift conditionals": blocks("a.swift", "#if @", "@()", "#endif"),
    "environments": blocks("a.tex", r"\begin{list}[@]", r"\item @", r"\end{list}"),
    "jinja": blocks("a.html", "{% if @ %}", "@", "{% endif %}"),
    "helm": blocks("a.yaml", "{{- if .@ }}", "@: 1", "{{- end }}"),
}


def generated(chance, names, depth, deepest):
    for _ in range(chance.randint(2, 3)):
        if depth < deepest and (depth == 0 or chance.random() < 0.3):
            yield depth, f"h{next(names)}"
            yield depth + 1, f"k{next(names)}"
            yield from generated(chance, names, depth + 1, deepest)
        else:
            yield depth, f"k{next(names)}"
        if chance.random() < 0.4:
            yield depth, ""


def edited(chance, names, base):
    """One change to a header at most, and some new items."""
    rows = list(base)
    items = [at for at, (_, name) in enumerate(rows) if name[:1] == "k"]
    headers = [at for at, (_, name) in enumerate(rows) if name[:1] == "h"]
    action = chance.choice(["none", "insert", "insert", "delete", "rename"])
    if action == "insert":
        at = chance.choice(items)
        depth = rows[at][0]
        rows[at + 1 : at + 1] = [(depth - 1, f"h{next(names)}"), (depth, f"k{next(names)}")]
    elif action == "rename":
        at = chance.choice(headers)
        rows[at] = rows[at][0], rows[at][1] + "r"
    elif action == "delete":
        # What it held falls to the header before it, which must be as deep.
        later = [at for at in headers[1:] if max(rows[at - 2 : at])[0] > rows[at][0]]
        later = [at for at in later if rows[at - 1][0] > rows[at][0] or not rows[at - 1][1]]
        del rows[chance.choice(later or headers[-1:])]
    for _ in range(chance.randint(1, 2)):
        at = chance.choice([at for at, (_, name) in enumerate(rows) if name[:1] == "k"])
        rows.insert(at + 1, (rows[at][0], f"k{next(names)}"))
    return rows


def places(oracle, text):
    """None if the oracle rejects the text."""
    try:
        return {name: [NAME.search(h)[0] for h in path] for name, path in oracle(text.decode())}
    except (SyntaxError, ValueError, IndexError, yaml.YAMLError, configparser.Error):
        return None


def strays(base, ours, theirs, merged):
    """The items that are not where the side that added or moved them put them."""
    return [
        name
        for side in (ours, theirs)
        for name, path in side.items()
        if base.get(name) != path and merged.get(name) != path
    ]


def is_renamed_and_moved(versions, base, merged):
    """One side renamed a header that the other put elsewhere, so a conflict is right too."""
    renamed = {name[:-1] for rows in versions for _, name in rows if name.endswith("r")}
    return any(renamed & {*path} and base.get(name, path) != path for name, path in merged.items())


@pytest.mark.parametrize("name", FORMATS)
def test_what_a_side_added_stays_in_its_container(name):
    path, deepest, write, oracle = FORMATS[name]
    dangerous = 0
    for seed in range(SEEDS):
        chance, names = random.Random(seed), itertools.count()
        base = list(generated(chance, names, 0, deepest))
        rows = [base, edited(chance, names, base), edited(chance, names, base)]
        ending = chance.choice(["\n", "\n", "\r\n"])
        texts = [write(each).replace("\n", ending).encode() for each in rows]
        before = [places(oracle, text) for text in texts]
        if None in before:
            continue
        result, by_lines = merge(path, *texts), merge_lines(*texts).content
        if result.content is not None:
            assert not strays(*before, places(oracle, result.content)), seed
        if by_lines is not None and (after := places(oracle, by_lines)) is not None:
            if strays(*before, after):
                dangerous += 1
            elif not is_renamed_and_moved(rows, before[0], after):
                assert result.content == by_lines, (seed, result.conflicts)
    assert dangerous
