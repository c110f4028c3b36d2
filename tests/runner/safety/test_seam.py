"""No write goes around `sandbox/disk.py`, so the fault tests can fail every one."""

import ast
import inspect
import re
from pathlib import Path

import pytest

from cowtask.sandbox import disk
from support import faults

TOP = Path(__file__).parents[3]

_FUNCTIONS = re.compile(
    r"os\.(renames?|replace|unlink|remove|removedirs|rmdir|mkdir|makedirs|mknod|mkfifo|(sym)?link"
    r"|[fl]?ch(mod|own|flags)|utime|f?truncate|(set|remove)xattr|p?writev?|sendfile|splice"
    r"|copy_file_range|posix_fallocate|f?sync|fdatasync)"
    r"|shutil\.(copy|copy2|copyfile|copymode|copystat|copytree|move|rmtree|chown|\w+_archive)"
    r"|tempfile\.(mk\w+|\w*Temporary\w+)"
    r"|cowtask\.sandbox\.system\.(native|linux|macos)\."
    r"(flush\w*|rename|clone|reflink|copy|(set|remove)_attribute)"
    r"|pygit2\.(init|clone)_repository|dulwich\.(porcelain|repo|object_store|file)\..*"
)
_PATH_METHODS = re.compile(
    r"write_(text|bytes)|mkdir|rmdir|unlink|touch|rename|l?chmod|(sym|hard)link_to|extractall"
)
_LIBGIT2_METHODS = re.compile(
    r"write(_tree)?|create_(blob\w*|commit|tag|reference|branch)|(set|delete)_multivar|merge_trees"
)
_SEAM = ("sandbox/disk.py", "sandbox/system/linux.py", "sandbox/system/macos.py")
# These write to terminals and pipes, and open no file for writing.
_ONLY_PIPES = ("sandbox/supervise/", "semantic/")
_WRITING_FLAGS = re.compile(r"O_(WRONLY|RDWR|CREAT|TRUNC|APPEND|TMPFILE)")


def _imported(tree):
    """The full name of each name that a module imports."""
    names = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names |= {alias.asname or alias.name: alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            names |= {a.asname or a.name: f"{node.module}.{a.name}" for a in node.names}
    return names


def _opens_to_write(call, name):
    if name.rpartition(".")[2] not in ("open", "fdopen", "FileIO", "ZipFile"):
        return False
    # Neither the null device, a pipe, nor a file of cowtask's own filesystem is on a disk.
    # A duplicate is of a descriptor that the seam opened.
    if name == "self.open" or re.search(r"\((os\.devnull,|pipe,|os\.dup\()", ast.unparse(call)):
        return False
    arguments = (*call.args, *(each.value for each in call.keywords if each.arg == "mode"))
    modes = (each.value for each in arguments if isinstance(each, ast.Constant))
    return any(re.fullmatch(r"[rbt]*[wax+][bt+]*", str(mode)) for mode in modes)


def writes_in(source):
    """The line and the text of each expression that changes a filesystem."""
    tree = ast.parse(source)
    imported = _imported(tree)
    uses_libgit2 = any(name.startswith("pygit2") for name in imported.values())

    def full_name(node):
        first, dot, rest = ast.unparse(node).partition(".")
        return imported.get(first, first) + dot + rest

    def is_write(node):
        if isinstance(node, ast.Name | ast.Attribute):
            return _FUNCTIONS.fullmatch(full_name(node))
        if not isinstance(node, ast.Call) or (name := full_name(node.func)).startswith("cowtask."):
            return False
        if name == "os.open":
            return _WRITING_FLAGS.search(text := ast.unparse(node)) and "os.devnull" not in text
        method = getattr(node.func, "attr", "")
        # `Task.mkdir` is cowtask's own, and writes through the journal.
        is_path = not name.startswith("os.") and name != "task.mkdir"
        return (
            _opens_to_write(node, name)
            or (is_path and _PATH_METHODS.fullmatch(method))
            # A string's `replace` takes two arguments, and a path's takes one.
            or (method == "replace" and len(node.args) == 1 and not node.keywords)
            or (uses_libgit2 and _LIBGIT2_METHODS.fullmatch(method))
        )

    return sorted((node.lineno, ast.unparse(node)) for node in ast.walk(tree) if is_write(node))


def test_no_write_goes_around_the_seam():
    found = []
    for package in ("lazy", "runner", "sandbox", "semantic"):
        for file in sorted((TOP / package).rglob("*.py")):
            path = file.relative_to(TOP).as_posix()
            # What runs inside the sandbox can import nothing of cowtask.
            if path not in _SEAM and not path.startswith("sandbox/inside/"):
                found += (
                    f"{path}:{line}: {text}"
                    for line, text in writes_in(file.read_text())
                    if not (text == "os.write" and path.startswith(_ONLY_PIPES))
                )
    assert not found, "use sandbox/disk.py for these:\n" + "\n".join(found)


@pytest.mark.parametrize(
    "source",
    [
        *("os.rename(a, b)", "from os import unlink as drop; drop(a)", "each(os.link)"),
        *("shutil.rmtree(a)", "tempfile.mkdtemp()", "os.open(a, os.O_WRONLY | os.O_CREAT)"),
        *("open(a, 'ab')", "a.open(mode='r+')", "(a / b).write_text(c)", "a.replace(b)"),
        "from cowtask.sandbox.system import native; native.flush(a)",
        "import pygit2; builder.write(a)",
    ],
)
def test_a_write_is_found(source):
    assert len(writes_in(source)) == 1


def test_the_fault_tests_know_every_call_of_the_seam():
    sources = {
        name: "from cowtask.sandbox.system import native\n" + inspect.getsource(function)
        for name, function in inspect.getmembers(disk, inspect.isfunction)
        if function.__module__ == disk.__name__ and not name.startswith("_")
    }
    direct = {name for name, text in sources.items() if writes_in(text)}
    # `open_lock` opens only a file that exists, and nothing is written to it. A `reflink` that
    # fails only says so.
    assert direct - {"open_lock", "reflink"} == set(faults.CALLS) - {"delegate"}
