"""A bundle is untrusted. These are written by hand, as the manual describes the format."""

import gzip
import hashlib
import json

import pytest

from cowtask.runner import ConflictError, TaskError


def entry(data=b"x", kind="file", mode="644", size=None):
    return f"{kind}:{mode}:{hashlib.sha256(data).hexdigest()}:{size or len(data)}"


def packed(changes=None, contents=b"x", text=None, **fields):
    manifest = {"task": "t", "turns": [], "steps": [], "first_step": 1, "left_behind": []}
    manifest |= {"changes": {"a": [None, entry()]} if changes is None else changes} | fields
    text = text or json.dumps(manifest).encode()
    return b"cowtask bundle 1\n" + gzip.compress(text + b"\n" + contents, 1)


def step(**fields):
    usual = {"number": 1, "turn": None, "kind": "work", "title": "", "time": 0, "changes": {}}
    return usual | {"overlapping": False, "trimmed": False} | fields


def created(path="a", **fields):
    return packed({path: [None, entry(**fields)]}, fields.get("data", b"x"))


PATHS = ["../a", "/a", "a//b", "", ".git/hooks/x", "a/.GIT", ".g\u200cit/x", "a\0", "n" * 256]
UNFIT = {
    "empty": (lambda: b"", "not a cowtask bundle"),
    "newer": (lambda: b"cowtask bundle 3\nanything", "version 3"),
    "cut short": (lambda: packed()[:-5], "cut short"),
    "flipped bit": (lambda: packed()[:-8] + bytes(8), "damaged"),
    "trailing bytes": (lambda: packed() + b"more", "more than its manifest"),
    "wrong contents": (lambda: packed(contents=b"y"), "do not match"),
    "wrong size": (lambda: created(size=2), "less than its manifest"),
    "two sizes": (
        lambda: packed({"a": [None, entry()], "b": [None, entry(size=2)]}, b"xxx"),
        "do not match",
    ),
    "digest as a path": (lambda: packed({"a": [None, "file:644:../x:1"]}), "not allowed"),
    "setuid": (lambda: created(mode="4755"), "not allowed"),
    "unreadable": (lambda: created(mode="000"), "not allowed"),
    "device": (lambda: created(kind="special"), "not allowed"),
    "link to nothing": (lambda: created(kind="symlink", mode="777", data=b"\0"), "no valid target"),
    "declared bomb": (lambda: created(size=1 << 40), "over the limit"),
    "hidden bomb": (lambda: packed(contents=b"x" + bytes(1 << 24)), "more than its manifest"),
    "one blob many times": (
        lambda: packed({f"f{n}": [None, entry(size=1 << 20)] for n in range(2000)}),
        "over the limit",
    ),
    "manifest bomb": (lambda: packed(text=b" " * (65 << 20)), "manifest is over"),
    "endless header": (
        lambda: b"cowtask bundle 1\n\x1f\x8b\x08\x08\0\0\0\0\0\0" + b"n" * (2 << 20),
        "damaged",
    ),
    "many values": (lambda: packed(text=b"[" + b"[]," * 2_000_000), "more than 250,000"),
    "many folders": (
        lambda: packed({f"{n}/{'d/' * 250}f": [None, entry()] for n in range(1100)}),
        "more than 250,000",
    ),
    "deep JSON": (lambda: packed(text=b"[" * 100_000), "not JSON"),
    "wrong type": (lambda: packed(turns={}), r"malformed: .* at `\$.turns`"),
    "missing field": (lambda: packed(turns=[{}]), r"missing required field `number`"),
    "changes as a list": (lambda: packed([]), r"malformed: .* at `\$.changes`"),
    "half a change": (lambda: packed({"a": [None]}), "change to 'a' is malformed"),
    "bytes as a change": (lambda: packed({"a": "\udcff"}), "change to 'a' is malformed"),
    "bytes as a number": (lambda: packed(first_step="\udcff"), r"at `\$.first_step`"),
    "bytes as a field": (lambda: packed(**{"\udcff": 1}), "name is not UTF-8"),
    "true as a number": (lambda: packed(steps=[step(number=True)]), r"steps\[0\].number"),
    "bad name": (lambda: packed(task="../t"), "cannot name a task"),
    "checkpoint as a step": (lambda: packed(steps=[step(kind="checkpoint")]), "unknown kind"),
    "no time": (lambda: packed(steps=[step(time=float("nan"))]), r"at `\$.steps\[0\].time`"),
    "no such turn": (lambda: packed(steps=[step(turn=4)]), "turn that is not in the bundle"),
    "path in a step": (
        lambda: packed(steps=[step(changes={"../a": [entry(), None, None, False]})]),
        "not allowed",
    ),
} | {f"path {path[:14]!a}": (lambda path=path: created(path), "not allowed") for path in PATHS}


def test_a_bundle_written_by_hand_imports(laptop, bundle):
    turn = {"number": 1, "title": "", "agent": "unheard-of", "started": 0, "ended": 1}
    bundle.write_bytes(packed(turns=[turn]))
    laptop.workspace.import_task(bundle)
    assert laptop.in_copy("a", "t") == "x"
    assert laptop.task("t").timeline().turns[0].resume is None


@pytest.mark.parametrize("case", UNFIT)
def test_an_unfit_bundle_is_refused_and_leaves_nothing(laptop, bundle, case):
    make, why = UNFIT[case]
    bundle.write_bytes(make())
    with pytest.raises(TaskError, match=why):
        laptop.workspace.import_task(bundle)
    assert laptop.workspace.task_names() == []
    assert [*laptop.state.glob("tasks/*"), *laptop.state.glob("blobs/*")] == []


@pytest.mark.parametrize("link_is", ["in the bundle", "in the workspace"])
def test_nothing_is_written_through_a_symlink(laptop, bundle, tmp_path, link_is):
    target = bytes(tmp_path)
    changes, blobs = {"door/planted": [None, entry()]}, [b"x"]
    if link_is == "in the bundle":
        changes["door"] = [None, entry(target, "symlink", "777")]
        blobs = sorted([b"x", target], key=lambda blob: hashlib.sha256(blob).hexdigest())
    else:
        (laptop.root / "door").symlink_to(tmp_path)
    bundle.write_bytes(packed(changes, b"".join(blobs)))
    with pytest.raises(ConflictError, match="door is not a folder"):
        laptop.workspace.import_task(bundle)
    assert not (tmp_path / "planted").exists()
    assert list(laptop.state.glob("tasks/*")) == []
