"""The table of languages, and which of them a file is in."""

import re

from cowtask.lazy import NamedTuple

from .nodes import BOM

LARGE_FILE = 1 << 20
_LONG_YAML = 32_000  # lines; the grammar counts them in 16 bits


class Language(NamedTuple):
    name: str
    files: str
    """Suffixes (with their dot) and whole file names, in lower case."""
    grammar: str = ""
    """`MODULE[.FUNCTION]` after `tree_sitter_`. With neither this nor a reader, `parsing/plain.py`
    reads the file."""
    queries: str = ""
    """Files in `queries/`, if not the one named after the language."""
    programs: str = ""
    """Interpreters, as a `#!` line names them."""
    joiner: str = "."
    overloads: bool = False
    """Whether namesakes with other parameters are legal."""
    framed: bool = False
    """Whether a symbol is meaningless without the top level around it."""
    contextual: bool = False
    """Whether its query tests text outside a symbol, so that an edit can affect any symbol."""
    reader: str = ""
    """A module of `parsing/formats/`, which runs after the query if there is a grammar too."""
    large: bool = False
    """Whether some version of the file at hand is too large for the usual treatment."""


_TYPESCRIPT = "typescript ecmascript"
_JSONC = ".jsonc .code-workspace tsconfig.json jsconfig.json devcontainer.json .eslintrc.json"
_XML = """.xml .pom .csproj .fsproj .vbproj .vcxproj .proj .props .targets .nuspec .slnx .resx .xaml
    .xsd .xsl .xslt .wsdl .plist app.config web.config nuget.config packages.config"""
_OF = " › "

LANGUAGES = (
    Language("python", ".py .pyi .pyw", "python", programs="python pypy uv"),
    Language(
        "javascript", ".js .jsx .mjs .cjs", "javascript", "javascript ecmascript", "node nodejs"
    ),
    Language(
        "typescript",
        ".ts .mts .cts",
        "typescript.language_typescript",
        _TYPESCRIPT,
        "deno bun tsx ts-node",
    ),
    Language("tsx", ".tsx", "typescript.language_tsx", _TYPESCRIPT),
    Language("rust", ".rs", "rust"),
    Language("go", ".go", "go", framed=True),
    Language("csharp", ".cs .csx", "c_sharp", overloads=True, framed=True),
    Language("java", ".java", "java", overloads=True, framed=True),
    Language("kotlin", ".kt .kts", "kotlin", overloads=True),
    Language("swift", ".swift", "swift", programs="swift", overloads=True),
    Language("c", ".c", "c"),
    # A header may be in either language, and the C++ grammar reads both.
    Language("cpp", ".cc .cpp .cxx .h .hh .hpp .hxx", "cpp", "cpp c", overloads=True),
    Language("ruby", ".rb .rake .gemspec rakefile gemfile", "ruby", programs="ruby"),
    Language("php", ".php", "php.language_php", programs="php", framed=True),
    Language("bash", ".sh .bash .bashrc .bash_profile", "bash", programs="sh bash dash ksh"),
    Language("lua", ".lua", "lua", programs="lua luajit"),
    Language("sql", ".sql", "sql"),
    Language("css", ".css", "css", joiner=" › "),
    Language("html", ".html .htm", "html", joiner=" › ", framed=True),
    Language("markdown", ".md .markdown", "markdown", joiner=" › "),
    Language(
        "json", ".json .webmanifest composer.lock pipfile.lock flake.lock", "json", framed=True
    ),
    Language("jsonc", _JSONC, "json", "json", framed=True),
    Language("notebook", ".ipynb", "json", framed=True, contextual=True),
    Language("toml", ".toml cargo.lock poetry.lock uv.lock pdm.lock pipfile", "toml"),
    Language("yaml", ".yaml .yml", "yaml"),
    Language("yaml-stream", "", "yaml", "yaml-stream yaml"),
    Language("ini", ".ini .cfg .editorconfig .gitconfig .gitmodules .flake8 .pylintrc"),
    Language("env", ".env"),
    Language("xml", _XML, reader="markup", joiner=_OF, overloads=True, framed=True),
    Language("gomod", "go.mod go.work", reader="gomod", joiner=_OF, overloads=True),
    Language("requirements", "", reader="requirements", overloads=True),
    Language("gradle", ".gradle", reader="gradle", joiner=_OF, overloads=True),
    Language("gradle-kotlin", "", "kotlin", "kotlin", reader="gradle", joiner=_OF, overloads=True),
    Language("dockerfile", ".dockerfile .containerfile", reader="dockerfile"),
    Language("make", "makefile gnumakefile .mk .mak", reader="make", overloads=True),
    Language("cmake", "cmakelists.txt .cmake", reader="cmake", overloads=True),
    Language("protobuf", ".proto", reader="protobuf", framed=True),
    Language("graphql", ".graphql .graphqls .gql", reader="graphql"),
    Language("scss", ".scss", reader="scss", joiner=_OF),
    Language("vue", ".vue", reader="components", framed=True),
    Language("svelte", ".svelte", reader="components", framed=True),
    Language("astro", ".astro", reader="components", framed=True),
    Language("hcl", ".tf .tfvars .tofu .hcl .nomad", "hcl"),
    Language("dart", ".dart", "dart", programs="dart", contextual=True),
    Language("scala", ".scala .sc .sbt", "scala", programs="scala", overloads=True),
    Language("elixir", ".ex .exs", "elixir", programs="elixir", reader="elixir", overloads=True),
    Language("zig", ".zig", "zig"),
    Language("nix", ".nix", "nix"),
)

_BY_NAME = {language.name: language for language in LANGUAGES}
_BY_FILE = {file: language for language in LANGUAGES for file in language.files.split()}
_BY_PROGRAM = {name: language for language in LANGUAGES for name in language.programs.split()}
# For the files that no suffix tells, and for Gradle's among those of Kotlin.
_BY_ENDING = {
    "dockerfile": r"/(?:[^/]*[-_])?(?:docker|container)file(?:[._-][^/]*)?(?<!ignore)",
    "make": r"/makefile\.[^/]*(?<!\.pl)",
    "gradle-kotlin": r"\.gradle\.kts",
    "requirements": r"/(?:[^/]*[-_.])?(?:requirements|constraints)"
    r"(?:[-_.][^/]*|/[^/]+)?\.(?:txt|in)",
}


def language_of(path: str, *versions: bytes) -> Language | None:
    """One language for all versions of a file, so that their outlines can be compared."""
    folder, _, file = path.lower().rpartition("/")
    language = _BY_FILE.get(file) or _BY_FILE.get(file[file.rfind(".") :])
    if language is None and file.startswith(".env."):
        language = _BY_NAME["env"]
    if language is None and "." not in file[1:]:
        language = next(filter(None, map(_by_interpreter, versions)), None)
    if language is None or file.endswith(".kts"):
        language = _by_ending(f"/{folder}/{file}") or language
    if language is None:
        return None
    if language.name == "json" and (folder.endswith(".vscode") or file.startswith("tsconfig.")):
        language = _BY_NAME["jsonc"]
    if language.name == "yaml" and any(map(_has_several_documents, versions)):
        language = _BY_NAME["yaml-stream"]
    is_yaml = language.grammar == "yaml"
    if any(len(v) > LARGE_FILE or (is_yaml and v.count(b"\n") > _LONG_YAML) for v in versions):
        language = language._replace(large=True)
    return language


def _by_ending(path: str) -> Language | None:
    if not any(word in path for word in ("file", ".kts", "requirements", "constraints")):
        return None  # This spares most commands the compiling of the patterns.
    names = (name for name, ending in _BY_ENDING.items() if re.search(f"(?:{ending})$", path))
    return _BY_NAME.get(next(names, ""))


def _by_interpreter(data: bytes) -> Language | None:
    line = data[:200].removeprefix(BOM).partition(b"\n")[0].decode(errors="replace")
    if not line.startswith("#!"):
        return None
    programs = (word.rpartition("/")[2].rstrip("0123456789.") for word in line[2:].split())
    return next(filter(None, map(_BY_PROGRAM.get, programs)), None)


def _has_several_documents(data: bytes) -> bool:
    content = re.search(rb"(?m)^[ \t]*(?!---)[^#%\s]", data.removeprefix(BOM))
    return content is not None and b"\n---" in data[content.end() :]
