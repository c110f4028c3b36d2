"""Finding a program on a PATH."""

import shutil

import pytest

from cowtask.sandbox.lookup import which


@pytest.mark.parametrize("path", [None, "", ":", "a:b:c", "d:c", "c/:b", "missing", "a::c"])
@pytest.mark.parametrize("name", ["tool", "./tool", "b/tool", "c/tool", "sh", "other", ""])
def test_it_answers_as_the_standard_library_does(tmp_path, monkeypatch, name, path):
    monkeypatch.chdir(tmp_path)
    for folder in ("a/tool", "b", "c", "d"):
        (tmp_path / folder).mkdir(parents=True)
    for file, mode in (("tool", 0o755), ("b/tool", 0o644), ("c/tool", 0o755)):
        (tmp_path / file).touch(mode)
    (tmp_path / "d/tool").symlink_to("nowhere")
    assert which(name, path) == shutil.which(name, path=path)
