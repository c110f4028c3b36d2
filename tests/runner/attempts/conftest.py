import pytest

from cowtask.runner import SandboxOptions


class Gate:
    """Holds attempts back until the test opens it."""

    def __init__(self, file):
        self._file = file
        file.touch()
        self.sandbox, self.flags = SandboxOptions(read=[file]), ["--read", str(file)]
        self.wait = f"echo held; until [ -s {file} ]; do sleep 0.1; done"

    def open(self):
        self._file.write_text("open")


@pytest.fixture
def gate(tmp_path, project):
    gate = Gate(tmp_path / "gate")
    yield gate
    gate.open()
    if tries := list(project.workspace.tries()):
        project.workspace.stop_tasks(tries)


@pytest.fixture
def versions(project):
    """Makes a base, and a task for each further set of files. None deletes a file."""

    def make(base, **tasks):
        project.write(base)
        for name, files in tasks.items():
            task = project.task(name)
            with task.step("edit"):
                for path, text in files.items():
                    if text is None:
                        task.delete(path)
                    else:
                        task.write(path, text.encode() if isinstance(text, str) else text)
        return project

    return make
