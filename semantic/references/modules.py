"""Which files an import names, from their paths alone.

No manifest is read. A **space** is where a file's definitions are found: the module in Python,
JavaScript and Rust, written as its path without a suffix; the folder in Go; and one tree of
packages for all files in Java, and one in C#.
"""

import posixpath
import sys
from collections.abc import Iterator
from functools import cache

from ..languages import language_of
from .facts import FAMILIES

PACKAGED = frozenset({"go", "java", "csharp"})
"""The families in which many files share a space."""
SUFFIXES = {
    "python": (".py", ".pyi"),
    "ecmascript": (".ts", ".tsx", ".js", ".jsx", ".mjs", ".cjs", ".mts", ".cts", ".d.ts"),
    "rust": (".rs",),
}
# These files stand for their folder.
INDEXES = {"python": ("__init__",), "ecmascript": ("index",), "rust": ("mod", "lib", "main")}
_SOURCE_FOLDERS = ("", "src/", "lib/")
_RUST_TARGETS = ("tests", "examples", "benches", "bin")
_GO_LIBRARY = """
    archive compress container crypto database debug encoding go hash html image io log math mime
    net os path regexp runtime sync testing text time unicode
"""


@cache
def family_of(path: str) -> str:
    """Empty if the file can have no references. A script with no suffix is taken for Python."""
    language = language_of(path)
    if language is None:
        return "" if "." in posixpath.basename(path) else "python"
    return FAMILIES.get(language.name, "")


def knows(path: str) -> bool:
    """Whether a file of this name can have references."""
    return language_of(path) is not None and bool(family_of(path))


def space_of(path: str, package: str = "") -> str:
    family, folder = family_of(path), posixpath.dirname(path)
    if family == "go":
        return f"{folder} test" if package.endswith("_test") else folder
    if family in PACKAGED:
        # Java classes without a package see only their own folder.
        return folder + "/" if family == "java" and not package else ""
    return _module(family, posixpath.splitext(path)[0].removesuffix(".d"))


def _module(family: str, stem: str) -> str:
    folder, name = posixpath.split(stem)
    return folder if name in INDEXES.get(family, ()) else stem


def ancestors(path: str) -> Iterator[str]:
    """The folders above a path, the nearest first."""
    while path.strip("/"):
        yield (path := posixpath.dirname(path))


def candidates(path: str, module: str) -> Iterator[str]:
    """The spaces that an import in this file may mean, the likeliest first."""
    family, folder = family_of(path), posixpath.dirname(path)
    if family == "python":
        relative = module.lstrip(".").replace(".", "/")
        if dots := len(module) - len(module.lstrip(".")):
            yield _normal(folder, "../" * (dots - 1), relative)
        elif relative.partition("/")[0] in sys.stdlib_module_names:
            yield relative
        else:
            yield from (each for each in _rooted(path, relative) if each != space_of(path))
    elif family == "ecmascript":
        stem, suffix = posixpath.splitext(module)
        stem = stem if suffix in SUFFIXES[family] else module
        if module.startswith("."):
            yield _module(family, _normal(folder, stem))
        elif module.startswith(("@/", "~/", "#/")):
            yield from _rooted(path, _module(family, stem[2:]))
        elif "/" in module and not module.startswith("@"):  # Relative to a `baseUrl`.
            yield from _rooted(path, _module(family, stem))
    elif family == "rust":
        yield _normal(space_of(path), module.replace(".", "/"))
        if is_rust_target(path):
            yield _normal(folder, module.replace(".", "/"))
    elif family == "go":
        words = module.split("/")
        if words[0] not in _GO_LIBRARY.split():
            for start in range(1, len(words)):
                yield from (_normal(root, *words[start:]) for root in ancestors(path))


def _rooted(path: str, relative: str) -> Iterator[str]:
    roots = (root and f"{root}/" for root in ancestors(path))
    return (f"{root}{each}{relative}" for root in roots for each in _SOURCE_FOLDERS)


def _normal(*parts: str) -> str:
    path = posixpath.normpath(posixpath.join(*parts))
    return "" if path == "." else path


def is_rust_target(path: str) -> bool:
    """Whether the file is the root of a test or a program, which uses its package's library."""
    folder, name = posixpath.split(path)
    return name == "main.rs" or posixpath.basename(folder) in _RUST_TARGETS


def rust_roots(path: str) -> list[str]:
    """The spaces that `crate` may mean."""
    folders = list(ancestors(path))
    if is_rust_target(path):
        return [space_of(path), folders[0]]
    return [each for each in folders if posixpath.basename(each) == "src"][:1] or folders


def rust_libraries(path: str, crate: str) -> Iterator[str]:
    """The spaces that another crate's name may mean."""
    if crate in ("std", "core", "alloc") or not crate.islower():
        return
    names = dict.fromkeys((crate, crate.replace("_", "-"), crate.rpartition("_")[2]))
    for root in ancestors(path):
        yield from (_normal(root, at, name, "src") for at in ("", "crates") for name in names)
    if is_rust_target(path):
        yield from (_normal(root, "src") for root in ancestors(path))
