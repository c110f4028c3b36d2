"""Limits, and what happens when a parser fails."""

import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from cowtask.semantic import (
    NoMatchError,
    failures,
    hunks,
    label,
    label_many,
    merge,
    outline,
    select,
    workers,
)


@pytest.fixture(autouse=True)
def no_known_failures(monkeypatch):
    monkeypatch.setattr(failures, "known", {})


def python(code, **options):
    command = [sys.executable, "-c", code]
    return subprocess.run(command, capture_output=True, text=True, check=True, **options).stdout


def function(number):
    return b"def f%d():\n    pass\n" % number


def test_cached_labels_load_no_parser_and_no_git_library():
    loaded = python(
        "import sys, cowtask.semantic as s\n"
        "s.link_moves({'a': s.Labels.loads(s.Labels().dumps())})\n"
        "print(*sys.modules)"
    )
    assert not {"tree_sitter", "pygit2", "subprocess", "dataclasses"} & set(loaded.split())


def test_the_worker_imports_nothing_from_the_current_folder(tmp_path):
    for module in ("tree_sitter", "tree_sitter_python", "sitecustomize"):
        (tmp_path / f"{module}.py").write_text("raise SystemExit")
    code = (
        "import cowtask.semantic as s; print(s.outline('a.py', b'class A: pass').symbols[0].name)"
    )
    assert python(code, cwd=tmp_path) == "A\n"


def test_a_worker_ends_when_its_parent_is_gone():
    worker = workers.Worker()
    worker._requests.close()
    assert worker._process.wait() == 0
    worker.stop()


def test_a_file_that_is_too_large_is_still_counted_selected_and_merged(monkeypatch):
    monkeypatch.setattr(workers, "MAX_BYTES", 10)
    base = b"large = 1\n\nb = 1\n"
    ours, theirs = base.replace(b"large", b"huge"), base.replace(b"b =", b"c =")
    labels = label("a.py", base, ours)
    assert (labels.symbols, labels.added, labels.settled) == ((), 1, True)
    assert labels.reason.startswith("too large")
    assert select("a.py", base, ours, ["#1"]) == ours
    assert merge("a.py", base, ours, theirs).content == b"huge = 1\n\nc = 1\n"


def test_a_timeout_is_paid_for_once(monkeypatch):
    monkeypatch.setattr(workers, "BASE_SECONDS", 0.001)
    monkeypatch.setattr(workers, "SECONDS_PER_MEGABYTE", 0)
    old, new = (b"".join(map(function, range(count))) for count in (20_000, 20_001))
    labels = label("a.py", old, new)
    assert (labels.reason, labels.settled, labels.added) == ("parsing timed out", True, 2)

    monkeypatch.setattr(workers.Worker, "_take", lambda: pytest.fail("it was parsed again"))
    assert label("b.py", new, old).reason == "parsing timed out"
    assert len(hunks("a.py", old, new)) == 1
    assert select("a.py", old, new, ["#1"]) == new
    assert merge("a.py", old, b"import a\n" + old, new).content == b"import a\n" + new
    for selector in ("f20000", ""):
        with pytest.raises(NoMatchError, match="parsing timed out"):
            select("a.py", old, new, [selector])


@pytest.mark.parametrize(
    ("path", "piece"), [("a.js", b"f(1);"), ("a.sh", b"a b;"), ("a.ini", b"a=1\n")]
)
def test_a_parser_stops_at_the_memory_limit(path, piece):
    code = f"""
import resource, cowtask.semantic as s, cowtask.semantic.workers as w
w.MAX_MEMORY = 100 << 20
labels = s.label({path!r}, None, {piece!r} * 1_000_000)
print(labels.reason, labels.settled, s.label("a.py", None, b"class A: pass").symbols[0].name)
assert resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss < 100 << 10
"""
    assert python(code) == "parsing needs too much memory (over 100 MB) True A\n"


def test_a_crash_costs_one_file_its_outline():
    outline("a.py", b"started = 1\n")
    worker = workers._idle[-1]._process
    # Stopped, it takes the next file and cannot answer before the signal does its work.
    worker.send_signal(signal.SIGSTOP)

    def files():
        yield "a.py", None, function(1)
        worker.send_signal(signal.SIGSEGV)
        worker.send_signal(signal.SIGCONT)
        yield "b.py", None, function(2)

    crashed, fine = label_many(files())
    assert (crashed.reason, crashed.added) == ("the parser crashed", 2)
    assert [symbol.name for symbol in fine.symbols] == ["f2"]


def test_files_in_parcels_get_the_labels_that_each_gets_alone(monkeypatch):
    files = [(f"{n}.py", function(n), function(n) + function(100)) for n in range(40)]
    files[7:7] = [("a.js", None, b"function f() {}"), ("b.py", b"\0", b""), ("c.py", b"x", None)]
    alone = [label(*file) for file in files]
    monkeypatch.setattr("cowtask.semantic.labels._BYTES_PER_WORKER", 100)
    monkeypatch.setattr("cowtask.semantic.labels._PARCEL_BYTES", 300)
    assert label_many(files) == alone


def test_a_file_that_is_known_to_fail_goes_in_no_parcel(monkeypatch):
    files = [(f"{n}.py", None, function(n)) for n in range(20)]
    failures.note("python", [function(11)], "parsing timed out")
    monkeypatch.setattr("cowtask.semantic.labels._BYTES_PER_WORKER", 1)
    found = label_many(files)
    assert [n for n, labels in enumerate(found) if not labels.symbols] == [11]
    assert found[11].reason == "parsing timed out"


def test_the_files_of_a_parcel_that_fails_go_again_alone(monkeypatch):
    files, sizes = [(f"{n}.py", None, function(n)) for n in range(20)], []

    def failing(job, language, pairs, real=workers.Worker.start_each):
        sizes.append(len(pairs))
        return real("no_such_job", language, pairs)

    monkeypatch.setattr("cowtask.semantic.labels._BYTES_PER_WORKER", 1)
    monkeypatch.setattr(workers.Worker, "start_each", failing)
    assert [labels.symbols[-1].name for labels in label_many(files)] == [f"f{n}" for n in range(20)]
    assert sizes == [19] and not failures.known


def test_an_exception_in_a_worker_is_named():
    from cowtask.semantic.languages import language_of

    worker = workers.Worker.start("no_such_job", language_of("a.py", b""), b"never = 'seen'\n")
    with pytest.raises(workers.OutlineError, match="the parser failed: AttributeError"):
        worker.finish()


def test_deep_nesting_gives_labels_or_a_reason():
    for path, data in (
        ("a.yaml", b"".join(b" " * depth + b"k:\n" for depth in range(300))),
        ("a.py", b"".join(b" " * depth + b"if x:\n" for depth in range(600))),
        ("a.json", b'{"k":' * 3000 + b"1" + b"}" * 3000),
    ):
        labels = label(path, None, data)
        assert labels.symbols or labels.reason


def test_a_batch_keeps_its_order_across_workers():
    padding = b"x = '" + b"." * 20_000 + b"'\n"
    found = label_many(("a.py", padding, padding + function(n)) for n in range(40))
    assert [[s.name for s in labels.symbols] for labels in found] == [[f"f{n}"] for n in range(40)]


def test_threads_do_not_share_a_worker():
    with ThreadPoolExecutor(3) as pool:
        found = pool.map(lambda n: label("a.py", None, function(n)).symbols[0].name, range(60))
        assert list(found) == [f"f{n}" for n in range(60)]
