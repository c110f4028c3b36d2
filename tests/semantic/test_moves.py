from cowtask.semantic import label, link_moves, pair_files

HELPER = b"def helper(x):\n    return x + 1\n"
OTHER = b"def other():\n    pass\n"


def linked(**files):
    labels = link_moves({name: label("a.py", *versions) for name, versions in files.items()})
    return {
        name: [(s.change, s.name, s.old_path, s.new_path) for s in file.symbols]
        for name, file in labels.items()
    }


def text(seed, lines=10):
    return b"".join(b"line %d of file %d\n" % (number, seed) for number in range(lines))


def test_a_symbol_that_moved_to_another_file():
    assert linked(a=(OTHER + HELPER, OTHER), b=(None, HELPER)) == {
        "a": [("moved", "helper", None, "b")],
        "b": [("moved", "helper", "a", None)],
    }


def test_no_move_is_guessed():
    copied_twice = linked(a=(HELPER, None), b=(None, HELPER), c=(None, HELPER))
    rewritten = linked(a=(HELPER, None), b=(None, HELPER.replace(b"x + 1", b"None")))
    assert copied_twice["a"] == rewritten["a"] == [("deleted", "helper", None, None)]


def test_files_that_were_moved_and_edited():
    deleted = {f"old/{n}.txt": text(n) for n in range(2000)}
    created = {f"new/{n}.md": text(n) + b"one more\n" for n in range(1000, 3000)}
    assert pair_files(deleted, created) == {
        f"new/{n}.md": f"old/{n}.txt" for n in range(1000, 2000)
    }


def test_a_shared_licence_is_no_move():
    licence = text(-1, 40)
    deleted = {f"old{n}": licence + text(n, 3) for n in range(10)}
    created = {f"new{n}": licence + text(n, 3) for n in range(10, 20)}
    assert pair_files(deleted, created) == {}


def test_a_shared_header_is_no_move_even_between_two_files():
    header = text(-1, 40).replace(b"line", b"// line")
    assert pair_files({"a.go": header + text(1, 3)}, {"b.go": header + text(2, 3)}) == {}


def test_a_tie_is_broken_by_the_name_or_not_at_all():
    deleted = {"a/x": text(1), "a/y": text(1)}
    assert pair_files(deleted, {"b/y": text(1, 11)}) == {"b/y": "a/y"}
    assert pair_files(deleted, {"b/z": text(1, 11)}) == {}


def test_empty_binary_and_mostly_new_files_are_not_paired():
    deleted = {"empty": b"", "image": b"\0" + text(1), "small": text(2, 3)}
    created = {"empty2": b"\n", "image2": b"\0" + text(1, 11), "large": text(2, 30)}
    assert pair_files(deleted, created) == {}
