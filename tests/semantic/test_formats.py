"""Selecting and merging in build files, schemas, components and the languages beside them."""

from pathlib import Path

import pytest

from cowtask.semantic import label, merge, outline, select

FIXTURES = Path(__file__).parent / "fixtures"
MAVEN = """\
    <dependency>
      <groupId>g</groupId>
      <artifactId>@</artifactId>
    </dependency>
"""
# The line before which a symbol is added, its text, and its name. `@` stands for `aa` or `bb`.
ADDITIONS = [
    ("go.mod", "\tgolang.org/x", "\tgo.dev/@ v1.0.0\n", "require › go.dev/@"),
    ("requirements.txt", "six", "@==1\n", "@"),
    ("build.gradle", "    api project", "    api 'g:@:1'\n", "dependencies › g:@"),
    ("build.gradle", "def twice", "task @ {\n}\n", "@"),
    ("build.gradle.kts", "    testImpl", '    api("g:@:1")\n', "dependencies › g:@"),
    ("pom.xml", "  </dependencies>", MAVEN, "dependencies › g:@"),
    ("pom.xml", "  </properties>", "    <@>1</@>\n", "properties › @"),
    ("Shop.csproj", "    <PackageRef", '    <PackageReference Include="@" />\n', "ItemGroup › @"),
    ("Dockerfile", "\n# Builds", "ARG @=1\n", "@"),
    ("Makefile", "%.o:", "@:\n\techo @\n\n", "@"),
    ("CMakeLists.txt", "# Warns", "function(@)\n  message(@)\nendfunction()\n\n", "@"),
    ("shop.proto", "  rpc Total", "  rpc @(Cart) returns (Sum);\n", "Shop.@"),
    ("shop.graphql", "  type:", "  @: Int\n", "Cart.@"),
    ("shop.scss", "  &:hover", "  .@ {\n    top: 0;\n  }\n", ".cart-#{$name} › .@"),
    ("Cart.vue", "// The sum", "function @() {\n  return 1;\n}\n\n", "@"),
    ("Cart.vue", "</style>", ".@ { top: 0; }\n", "style › .@"),
    ("Cart.svelte", "</script>", "  function @() {}\n", "@"),
    ("Cart.astro", "---\n<p>", "function @() {}\n", "@"),
    ("shop.tf", "locals", 'resource "a" "@" {\n  x = 1\n}\n\n', "a.@"),
    ("cart.dart", "  void clear", "  int @() {\n    return 1;\n  }\n", "Cart.@"),
    ("Cart.scala", "  def empty", "  def @ = 1\n", "Cart.@"),
    ("cart.ex", "  defp empty", "  def @(a) do\n    a\n  end\n", "Shop.Cart.@"),
    ("cart.zig", "    size:", "    @: u8,\n", "Cart.@"),
    ("shop.nix", "    enable", "    @ = 1;\n", "services.nginx.@"),
]


def with_text(name, place, *texts):
    data = (FIXTURES / name).read_text("utf-8")
    assert place in data
    return data.replace(place, "".join(texts) + place, 1).encode()


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
@pytest.mark.parametrize(("name", "place", "text", "symbol"), ADDITIONS)
def test_additions_at_one_place_are_named_selected_and_merged(name, place, text, symbol, line_end):
    first, second = (text.replace("@", word) for word in ("aa", "bb"))
    base, ours, theirs, both = (
        with_text(name, place, *texts).replace(b"\n", line_end)
        for texts in ((), (first,), (second,), (first, second))
    )
    names = [symbol.replace("@", word) for word in ("aa", "bb")]
    assert [(s.name, s.change) for s in label(name, base, both).symbols] == [
        (each, "created") for each in names
    ]
    assert select(name, base, both, names[1:]) == theirs
    assert select(name, base, both, names[1:], invert=True) == ours
    assert merge(name, base, ours, theirs).content == both


@pytest.mark.parametrize(
    ("name", "place", "ours", "theirs"),
    [
        ("Dockerfile", "FROM python:3", "FROM a AS aa\n\n", "FROM b AS bb\n\n"),
        ("Dockerfile", "COPY", "RUN a\n", "RUN b\n"),
        ("Makefile", "define", "FLAGS += -a\n", "FLAGS += -b\n"),
        ("Makefile", "# Builds", "aa:\n\ta\n\n", "bb:\n\tb\n\n"),
        ("CMakeLists.txt", "add_test", "add_subdirectory(a)\n", "add_subdirectory(b)\n"),
        (
            "Shop.csproj",
            "    <Compile",
            '    <Compile Include="a" />\n',
            '    <Compile Include="b" />\n',
        ),
        ("requirements.txt", "# The web", "--index-url a\n", "--index-url b\n"),
        ("requirements.txt", "six", "a_b==1\n", "A-B==2\n"),
        ("go.mod", "\tgolang.org/x", "\ta.dev/a v1.0.0\n", "\ta.dev/a v1.1.0\n"),
        ("build.gradle", "    api project", "    api 'g:a:1'\n", "    api 'g:a:2'\n"),
        ("shop.proto", "  oneof", "  int32 aa = 3;\n", "  int32 bb = 3;\n"),
        ("shop.proto", "  oneof", "  reserved 3 to 5;\n", "  int32 bb = 4;\n"),
        ("shop.tf", "  ingress", '  provisioner "a" {}\n', '  provisioner "b" {}\n'),
        ("cart.ex", "  def add(cart),", "  def add(1), do: 1\n", "  def add(2), do: 2\n"),
    ],
)
def test_additions_conflict_where_their_order_matters_or_they_clash(name, place, ours, theirs):
    versions = (with_text(name, place, text) for text in ("", ours, theirs))
    assert merge(name, *versions).content is None


@pytest.mark.parametrize(
    ("name", "base", "opening", "other"),
    [
        ("a.scss", b"a {}\n", b'@use "b";\n', b"b {}\n"),
        ("build.gradle", b"a {\n}\n", b"plugins {\n    id 'java'\n}\n", b"b {\n}\n"),
    ],
)
def test_what_must_open_a_file_does_so_after_a_merge(name, base, opening, other):
    assert merge(name, base, other + base, opening + base).content == opening + other + base


@pytest.mark.parametrize(
    ("name", "old", "new", "symbol"),
    [
        ("go.mod", b"v1.4.0", b"v1.5.0", "require › github.com/shopspring/decimal"),
        ("build.gradle", b"33.0", b"34.0", "dependencies › com.google.guava:guava"),
        ("Shop.csproj", b"4.0.0", b"4.1.0", "ItemGroup › Serilog"),
        ("Dockerfile", b"3.12-slim", b"3.13-slim", "python"),
        ("requirements.txt", b"1.16", b"1.17", "six"),
    ],
)
def test_an_upgrade_modifies_its_symbol(name, old, new, symbol):
    data = (FIXTURES / name).read_bytes()
    found = label(name, data, data.replace(old, new)).symbols
    assert [(each.name, each.change) for each in found] == [(symbol, "modified")]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.nix", "{\n  a,\n  b ? 1, # Last.\n}:\na\n"),
        (
            "a.zig",
            "const A = struct {};\nconst B = struct { async: bool };\n"
            'const c = asm ("" ::: .{ .memory = true });\n',
        ),
        ("a.gradle", "a = b =~ /\\(/\nc = '''\n{\n'''\nd = 4 / (2 / 1)\n"),
        ("a.gradle", 'a = "${b.find { it == "(" }}"\n'),
        ("a.scss", 'a { b: url(//c/d); e: "#{f("}")}"; }\n.g\\{ {}\n'),
        ("a.cmake", "a([[)]] \\( b[)\n#[=[\n(\n]=]\n"),
        ("a.xml", '<!DOCTYPE a SYSTEM "a.dtd">\n<a>&nbsp;<![CDATA[<b>]]></a>\n'),
        ("a.xml", '<?xml version="1.0" encoding="Shift_JIS"?>\n<a>\udc82\udca0</a>\n'),
        ("a.vue", '<script lang="coffee">\na = -> 1\n</script>\n'),
        ("a.astro", '<script type="application/ld+json">{"a": 1, "b": 2}</script>\n'),
    ],
)
def test_valid_files_parse(name, text):
    assert outline(name, text.encode(errors="surrogateescape")).parses is True


@pytest.mark.parametrize(
    ("name", "gone"),
    [
        ("pom.xml", b"</properties>"),
        ("go.mod", b")"),
        ("build.gradle", b"}"),
        ("CMakeLists.txt", b")"),
        ("shop.proto", b"}"),
        ("shop.graphql", b"}"),
        ("shop.scss", b"}"),
        ("Cart.vue", b"</script>"),
        ("Cart.svelte", b"]"),
        ("shop.tf", b"}"),
    ],
)
def test_a_broken_file_is_marked(name, gone):
    data = (FIXTURES / name).read_bytes()
    assert label(name, data, data.replace(gone, b"", 1)).marks == ("no longer parses",)


@pytest.mark.parametrize(
    ("name", "old", "new", "marks"),
    [
        ("shop.proto", "A cart", "The cart", ("comments only",)),
        ("pom.xml", "  <artifactId>shop", "<artifactId>shop", ("formatting only",)),
        ("pom.xml", ">shop<", ">sh op<", ()),
        ("Makefile", "\tcc a", "        cc a", ()),
        ("Dockerfile", "dockerfile:1", "dockerfile:2", ()),
        ("Dockerfile", "from shop", "  from shop", ()),
        ("go.mod", " // indirect", "", ()),
        ("shop.scss", "&:hover", "& :hover", ()),
        ("Cart.vue", "return 0", "return\n0", ()),
        ("cart.ex", '"The sum."', '"The  sum."', ()),
        ("shop.tf", '"eu"', '" eu"', ()),
        ("shop.nix", '"shop"', '" shop"', ()),
    ],
)
def test_only_idle_changes_are_marked_so(name, old, new, marks):
    data = (FIXTURES / name).read_text("utf-8")
    assert old in data
    assert label(name, data.encode(), data.replace(old, new).encode()).marks == marks


def test_prose_has_no_requirements():
    assert outline("requirements.txt", b"The shop must add up.\nIt (the cart) too.\n").symbols == ()
