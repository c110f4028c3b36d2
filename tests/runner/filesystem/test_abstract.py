"""fsspec's own suites."""

import fsspec
import pytest
from fsspec.tests import abstract


class Fixtures(abstract.AbstractFixtures):
    """The two large scenarios are laid out in the workspace, where a file costs no flush."""

    @pytest.fixture
    def fs(self, request, project, local_fs, local_join):
        if "fs_glob_edge_cases_files" in request.fixturenames:
            self._glob_edge_cases_files(local_fs, local_join, str(project.root))
        elif "fs_bulk_operations_scenario_0" in request.fixturenames:
            self._bulk_operations_scenario_0(local_fs, local_join, str(project.root))
        # An overlay would be mounted for each write. The tests beside these use one.
        project.configure('shadow = "clone"')
        project.task("suite").mkdir(".")
        # While one reader has the ledger open, the others close it without a checkpoint.
        with project.workspace._workspace.open():
            yield fsspec.filesystem("cowtask", workspace=project.root)

    @pytest.fixture
    def fs_path(self):
        return "suite"

    @pytest.fixture
    def fs_target(self):
        return "suite/target"

    @pytest.fixture
    def fs_glob_edge_cases_files(self, fs):
        return "suite/source"

    @pytest.fixture
    def fs_bulk_operations_scenario_0(self, fs):
        return "suite/source"


@pytest.mark.slow
class TestCopy(abstract.AbstractCopyTests, Fixtures):
    pass


@pytest.mark.slow
class TestGet(abstract.AbstractGetTests, Fixtures):
    pass


@pytest.mark.slow
class TestPut(abstract.AbstractPutTests, Fixtures):
    pass


class TestOpen(abstract.AbstractOpenTests, Fixtures):
    pass


class TestPipe(abstract.AbstractPipeTests, Fixtures):
    pass
