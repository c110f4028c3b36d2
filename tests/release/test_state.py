"""State that a release wrote opens whole, and work on it goes on. `saving.py` makes it."""

import os

import pytest
from release import saving
from release.releases import each_pinned, load
from release.visit import Visit

from cowtask.runner import ConflictError, Workspace

pytestmark = pytest.mark.ordinary
each_shadow = pytest.mark.parametrize("shadow", ["overlay", "clone"])

KEY = "PORT=80\nAPI_KEY=not-a-real-key\n"


def cart(total, tax):
    return f"644 def total():\n    return {total}\n\n\ndef tax():\n    return {tax}\n"


def worked_on(files):
    """The workspace, once the saved tasks' work is committed without their ignored files."""
    gone = ("old.txt", "photos/a.txt", "photos/b.txt")
    return {path: files[path] for path in files if path not in gone} | {
        "cart.py": files["cart.py"].replace("return 2", "return 20"),
        "link": "-> cart.py",
        "notes.md": files["notes.md"].replace("644", "600"),
        "empty": "755 /",
        "photos/c.txt": "644 three\n",
        os.fsdecode(b"caf\xe9"): "644 x\n",
    }


GIT_WORK = {"hello.txt": "644 hi\n", "staged.txt": "644 staged\n"}


@pytest.fixture
def visit(pin, top):
    saving.unpack(pin.with_suffix(".tar.gz"), top)
    visit = Visit(top, load(pin))
    yield visit
    workspace = Workspace(visit.root)
    assert workspace.check().problems == ()
    assert workspace.history().verified


@pytest.fixture
def workspace(visit):
    return Workspace(visit.root)


def changes(task):
    return {change.path: change.change for change in task.status().changes}


def assert_git_work_arrived(visit):
    visit.sh("git fsck --strict --no-dangling")
    assert visit.sh("git log --format=%s; git diff --cached --name-only") == (
        "greet\nstart\nstaged.txt\n"
    )
    assert len(set(visit.sh("git rev-parse main side v1").split())) == 1
    assert list(visit.root.rglob("*.lock")) == []


@each_pinned("state/*.json")
def test_it_reads_as_the_release_read_it(visit):
    saving.read_everything(visit)
    visit.assert_as_released()


@each_shadow
@each_pinned("state/plain.json")
def test_an_open_task_is_committed_undone_and_redone(visit, workspace, shadow):
    before, task = visit.files(), workspace.task(shadow)
    after = worked_on(before) | {".env": f"644 {KEY}DEBUG=1\n", "run.log": "644 ran\n"}
    assert after["cart.py"] == cart(10, 20)
    workspace.gc()
    assert task.commit(include_ignored=True).checkpoint == 1
    assert (visit.files(), changes(task)) == (after, {})
    task.undo()
    assert visit.files() == before
    task.redo()
    assert visit.files() == after


@each_shadow
@each_pinned("state/plain.json")
def test_an_open_task_runs_on_with_its_home_and_its_options(visit, workspace, shadow):
    before, listed = visit.files(), changes(workspace.task(shadow))
    script = "cat ~/memory run.log; ls photos; grep -c cowtask-mask- .env; touch more"
    output = visit.sh(f"task run {shadow} -- sh -ec '{script}' 2>&1")
    assert "\nremembered\nran\nc.txt\n1\n" in output
    assert f"{shadow} + bubblewrap" in output and "network none" in output
    assert changes(workspace.task(shadow)) == listed | {"more": "created"}
    assert visit.files() == before


@each_shadow
@each_pinned("state/plain.json")
def test_an_open_task_is_forked_synced_rolled_back_and_restored(visit, workspace, shadow):
    before, task = visit.files(), workspace.task(shadow)
    listed = changes(task)
    fork = task.fork("fork")
    fork.sync()
    with fork.open("cart.py") as file:
        assert f"644 {file.read().decode()}" == cart(10, 20)
    assert changes(fork) == listed
    task.rollback()
    assert changes(task) == {}
    task.redo()
    task.commit()
    assert visit.files() == worked_on(before)


@each_pinned("state/plain.json")
def test_a_bundle_is_imported_and_committed(visit, workspace):
    before = visit.files()
    workspace.import_task(visit.top / "overlay.task", name="imported")
    task = workspace.task("imported")
    assert [turn.title for turn in task.timeline().turns] == ["Work"]
    task.commit()
    assert visit.files() == worked_on(before)
    task.undo()
    assert visit.files() == before


@each_shadow
@each_pinned("state/repository.json")
def test_commits_that_were_made_in_the_copy_arrive(visit, workspace, shadow):
    before, task = visit.files(), workspace.task(shadow)
    task.commit()
    assert visit.files() == worked_on(before) | GIT_WORK
    assert_git_work_arrived(visit)
    task.undo()
    assert visit.files() == before


@each_shadow
@each_pinned("state/repository.json")
def test_git_goes_on_in_the_copy(visit, workspace, shadow):
    visit.sh(f"task run {shadow} -q -- sh -ec 'git fsck; git add -A; git commit -qm more'")
    workspace.task(shadow).commit()
    assert visit.sh("git log --format=%s; git status --short") == "more\ngreet\nstart\n"


@each_shadow
@each_pinned("state/layered.json")
def test_a_task_on_a_delta_with_a_submodule_and_a_live_folder_goes_on(visit, workspace, shadow):
    before, task = visit.files(), workspace.task(shadow)
    script = "cat hello.txt deps/*.js; test ! -e notes.md; git status --short"
    assert visit.sh(f"task run {shadow} -q -- sh -ec '{script}'") == "later\nreal\nown\n"
    task.commit()
    assert visit.files() == before | {"lib/lib.txt": "644 2\n"}
    assert visit.sh("git status --short; git show -s --format=%s") == "bump\n"
    assert visit.sh("git -C lib log --format=%s") == "two\nstart\n"
    task.undo()
    assert visit.files() == before


@each_pinned("state/past.json")
def test_checkpoints_in_each_state_are_undone_and_redone(visit, workspace):
    states = [checkpoint.state for checkpoint in workspace.checkpoints()]
    assert states == ["standing", "partly undone", "undone"]
    task = workspace.task("fix")
    task.redo()
    assert visit.files()["album/b.txt"] == "644 two\n"
    task.redo()
    assert visit.files()["notes.md"].endswith("milk\neggs\n")
    assert changes(task) == {}
    assert visit.files()[".env"] == f"644 {KEY}API_URL=/api\n"
    for checkpoint in (1, 3, 2):
        workspace.undo(checkpoint)
    files = visit.files()
    visit.sh(f"rm -r * .env .gitignore; {saving.SHOP}")
    assert files == visit.files()


@each_shadow
@each_pinned("state/past.json")
def test_a_rolled_back_task_is_restored(visit, workspace, shadow):
    before, task = visit.files(), workspace.task(f"dropped-{shadow}")
    workspace.gc()
    task.redo()
    assert changes(task) == {"cart.py": "deleted", "hello.txt": "modified"}
    task.commit()
    del before["cart.py"]
    assert visit.files() == before | {"hello.txt": "644 bye\n"}


@each_pinned("state/past.json")
def test_steps_and_turns_are_taken_back_and_the_agent_hears_of_it(visit, workspace):
    before, task = visit.files(), workspace.task("agent")
    visit.install_agent()
    assert "step 2" in visit.sh("task run agent -q -- $STAND_IN 'Go on' 'echo d > d'")
    task.redo()
    assert sorted(changes(task)) == ["a", "b", "c", "d"]
    task.undo(turn=1)
    assert sorted(changes(task)) == ["c", "d"]
    task.back(1)
    task.commit()
    assert visit.files() == before | {"a": "644 a\n"}


@each_pinned("state/past.json")
def test_markers_still_hold_a_commit_back(workspace):
    with pytest.raises(ConflictError) as refusal:
        workspace.task("marked").commit()
    assert refusal.value.paths == ("photos/a.txt",)


@each_pinned("state/killed-*.json")
def test_an_interrupted_commit_ends_as_all_or_nothing(pin, visit, workspace):
    assert any(".cowtask-" in path for path in visit.files())
    task = workspace.task()
    if pin.stem != "killed-finishing":
        task.status()
        assert visit.sh("git status --short; git log --format=%s") == "?? first\nstart\n"
        task.commit()
    assert changes(task) == {}
    after = visit.files()
    assert_git_work_arrived(visit)
    task.undo()
    assert after == worked_on(visit.files()) | GIT_WORK
    assert visit.files()["cart.py"] == cart(1, 2)


@each_pinned("state/redone.json")
def test_redone_work_stays_though_the_release_left_it_out_of_the_copy(visit, workspace):
    listed = {name: changes(workspace.task(name)) for name in workspace.task_names()}
    assert listed == {"edited": {"edited.1": "modified"}, "busy": {}, "killed": {}}
    for name in listed:
        workspace.task(name).commit()
    expected = {
        f"{name}.{n}": "644 redone\n2\n3\n4\n5\n6\n7\n8\n9\n" for name in listed for n in "12"
    }
    expected["edited.1"] = expected["edited.1"].replace("9", "own")
    assert visit.files() == expected
    for name in listed:
        assert visit.sh(f"task run {name} -q -- cat {name}.2").startswith("redone\n")
