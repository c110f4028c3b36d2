"""Scenes that use every command, flag, route and public function.

A release's answers to them are saved, so a scene never changes once it is pinned. What a later
release adds gets a new scene.
"""

import io
import os
import socket
from contextlib import contextmanager

import anyio
import fsspec
from release.visit import GIT_DATES, Page

from cowtask import runner, semantic

SHOP = r"""
printf 'def total():\n    return 1\n\n\ndef tax():\n    return 2\n' > cart.py
printf '# Notes\n\n## Now\n\nmilk\n' > notes.md
mkdir photos; echo one > photos/a.txt; echo two > photos/b.txt
echo hello > hello.txt; echo old > old.txt
printf '.env\n*.log\n' > .gitignore
printf 'PORT=80\nAPI_KEY=not-a-real-key\n' > .env
"""
REPOSITORY = """
git init -q -b main --template=; git config user.name Ada; git config user.email ada@example.org
git add -A; git commit -qm start
"""
EDITS = (
    "sed -i s/1/10/ cart.py; sed -i s/2/20/ cart.py; echo eggs >> notes.md; mv photos album;"
    " rm old.txt; ln -s cart.py link; echo {} > package.json; echo x > run.log"
)
STALE = "0" * 64


def reviewing(visit):
    ask = visit.ask
    visit.sh(SHOP)
    ask("task --version")
    ask("cowtask -h")
    ask("task list --json")
    ask(f"task run fix -m Edit -- sh -c '{EDITS}; mkfifo pipe; echo said; exit 7'", prints=True)
    ask("task status --json")
    ask("task status fix --all")
    ask("task status --selectors", prints=True)
    ask("task status --step 1 --json")
    ask("task status --turn 1 --include-ignored --json")
    ask("task diff", prints=True)
    ask("task diff --json --include-ignored")
    ask("task diff --only cart.py::tax --only notes.md --step 1 --json")
    ask("task diff --turn 1 --only album", prints=True)
    ask("task steps --all --json")
    ask("task -C photos show --file ../cart.py", prints=True)
    ask("task show --file cart.py --step 0", prints=True)
    ask("task list --json")
    ask("task doctor --json", shape=True)
    ask("task completion bash")
    visit.note_files()


def deciding(visit):
    ask = visit.ask
    visit.sh(SHOP + f"task run -q -- sh -c '{EDITS}'")
    ask("task commit --dry-run --json")
    ask(f"task commit --reviewed {STALE} --json")
    (visit.top / "digest").write_text(runner.Workspace(visit.root).task().status().digest)
    ask('task commit --reviewed "$(cat ../digest)" --only cart.py::total --json')
    ask("task commit --json")
    ask("task commit --approve --include-ignored --force --json")
    visit.note_files()
    ask("task diff --checkpoint 1 --json")
    ask("task undo --dry-run --json")
    ask("task undo --checkpoint 2 --only notes.md --force --json")
    ask("task undo --json")
    visit.note_files()
    ask("task redo --dry-run --json")
    ask("task redo --checkpoint 2 --only notes.md --force --json")
    ask("task history default --json")
    ask("task check --json")
    ask("task gc --dry-run --json")
    ask("task rm default --force --dry-run --json")
    ask("task rm default --force --json")
    ask("task undo --checkpoint 1 --json")
    visit.note_files()


def steering(visit):
    ask = visit.ask
    visit.install_agent()
    visit.sh(SHOP)
    ask("task run -- $STAND_IN 'Add two' 'echo a > a' 'echo b > b'")
    ask("task run -- $STAND_IN 'Add a third' 'echo c > c'")
    ask("EDITOR='sed -i s/hello/hi/' task edit --file hello.txt --force")
    ask("task steps --json")
    ask("task undo --step 1 --json")
    ask("task redo --step 1 --json")
    ask("task undo --turn 2 --json")
    ask("task redo --turn 2 --json")
    ask("task fork --as other --step 2 --dry-run --json")
    ask("task fork --as other --step 2 --force --json")
    ask("task status --json")
    ask("COWTASK_TASK=other task diff", prints=True)
    ask("task rollback default --only a --dry-run --json")
    ask("task rollback other --force --json")
    ask("task redo other --json")
    ask("task diff other", prints=True)
    ask("task back other --step 0 --dry-run --json")
    ask("task back other --step 0 --force --json")
    visit.sh("echo mine > hello.txt; echo new > new.txt")
    ask("task status default --json")
    ask("task commit default --json")
    ask("task sync default --dry-run --json")
    ask("task sync default --markers --force --json")
    ask("task show default --file hello.txt", prints=True)
    visit.note_files()


def sharing(visit):
    ask = visit.ask
    visit.sh(SHOP + f"task run fix -q -m Edit -- sh -c '{EDITS}'")
    ask("task export --to ../fix.task --dry-run --json")
    ask("task export fix --to ../fix.task --force --json")
    ask("task import ../fix.task --json")
    ask("task import ../fix.task --as again --max-size 1 --dry-run --json")
    visit.sh("echo tea >> notes.md")
    ask("task import ../fix.task --as again --json")
    ask("task import ../fix.task --as again --markers --json")
    ask("task import hello.txt --as third --json")
    ask("task status again --json")


@contextmanager
def _reserved_port():
    """A server can listen on it, but the kernel gives it to nobody else."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


def running(visit):
    ask = visit.ask
    visit.sh(SHOP + "echo outside > ../outside.txt")
    options = (
        "-m Look --shadow clone --isolation bubblewrap --net listed --allow-host localhost:8001"
        " --publish $(cat ../port):8000 --read ../outside.txt --env A=b --timeout 600"
    )
    script = "echo $A $COWTASK_INSIDE; cat ../outside.txt .env"
    with _reserved_port() as port:
        (visit.top / "port").write_text(str(port))
        ask(f"task run one {options} --quiet -- sh -c '{script}'", prints=True)
        ask(f"echo '{script}' | task shell two {options} -q", prints=True)
    ask("task run three --no-sandbox -q -- touch made")
    ask("echo exit 9 | task shell three --no-sandbox --quiet")
    ask("task run four --timeout 0.1 -- sleep 600")
    ask("task run four -- no-such-program")
    ask("task run four -- ./hello.txt")
    ask("task run four --net nowhere -- true")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        (visit.top / "port").write_text(str(taken.getsockname()[1]))
        ask("task run four --publish $(cat ../port):8000 -- true")
    ask("task list --json")
    with visit.running("task run three -q -- sh -c 'echo up; exec sleep 600'"):
        ask("task commit three --json")
        ask("task rm three --force --json")
    visit.note_files()


def failing(visit):
    ask = visit.ask
    visit.sh(SHOP)
    ask("task status --json")
    ask("task no-such-command --json")
    ask("task status --no-such-flag --json")
    visit.sh("""printf 'checks = ["echo no; false"]\\n' > .cowtask.toml""")
    visit.sh("task run -q -- sh -c 'echo x > x; echo > .cowtask.toml'")
    ask("task commit --only nothing --json")
    ask("task show --file nothing")
    ask("task rm default --json")
    ask("task undo --checkpoint 9 --json")
    ask("task commit --json")
    ask("task commit --approve --json")
    visit.sh('for blob in "$COWTASK_HOME"/workspaces/*/blobs/*; do rm "$blob"; done')
    ask("task check --json")
    visit.sh('echo > "$(echo "$COWTASK_HOME"/keys/*.head)"')
    ask("task history --json")
    visit.sh("echo wrong = 1 > .cowtask.toml")
    ask("task run -- true")
    ask("task status --json")
    visit.note_files()


def with_git(visit):
    ask = visit.ask
    visit.sh(SHOP + REPOSITORY)
    work = "echo hi > hello.txt; git commit -qam greet; git tag v1; git branch side"
    visit.sh(f"task run fix -q -- sh -c '{work}'")
    visit.sh("task run late -q -- sh -c 'echo x > x; git add x; git commit -qm add'")
    ask("task status fix --json")
    ask("task commit fix --no-git --json")
    ask("task commit fix --git --json")
    ask("task commit late --json")
    visit.look("git log --all --format='%s%d'; git status --short")
    visit.note_files()


@contextmanager
def _page(visit, task):
    with (
        _reserved_port() as port,
        visit.running(f"task ui {task} --port {port} --no-open") as address,
    ):
        listens = address.startswith(f"http://127.0.0.1:{port}/")
        visit.note(f"task ui {task} --port N --no-open", listens)
        yield Page(visit, address)


def the_page(visit):
    visit.sh(SHOP + r"printf 'GIF89a\0' > ../a.gif")
    visit.sh(f"task run fix -q -m Edit --read ../a.gif -- sh -c '{EDITS}; cp ../a.gif .'")
    with _page(visit, "fix") as page:
        post = page.post

        def digest():
            return runner.Workspace(visit.root).task("fix").status().digest

        visit.note("GET /", page.request("GET", "")[:2])
        visit.note("POST from elsewhere", page.request("POST", "api/tasks", "{}", False)[0])
        post("prefer", expanded=True, theme="dark")
        post("prefer")
        post("start")
        post("revision", shape=True)
        post("tasks")
        post("tell", task="fix", note="Be brief.")
        keys = {each["path"]: each["key"] for each in post("task", task="fix")["changes"]}
        post("mark", task="fix", key=keys["cart.py"], on=True)
        post("file", task="fix", key=keys["cart.py"])
        post("file", task="fix", key=keys["notes.md"], whole=True)
        post("file", task="fix", key=keys["a.gif"])
        visit.note("GET a picture", page.request("GET", f"pictures/fix/{keys['a.gif']}/after"))
        post("step-file", task="fix", step=1, path="notes.md")
        post("fork", task="fix", name="other", step=1)
        post("undo", task="other", step=1, only=["notes.md"], dry_run=False)
        post("redo", task="other", step=1, only=["notes.md"], dry_run=False)
        post("undo", task="fix", turn=1)
        post("redo", task="fix", turn=1)
        post("back", task="other", step=0, dry_run=True)
        post("back", task="other", step=0)
        post("rollback", task="fix", reviewed=digest(), only=["a.gif"], dry_run=False)
        post("commit", task="fix", reviewed=STALE)
        post("commit", task="fix", reviewed=digest(), only=["link"], approve=True, dry_run=True)
        post("commit", task="fix", reviewed=digest())
        post("checkpoint-file", checkpoint=1, path="notes.md")
        post("undo-checkpoint", checkpoint=1, dry_run=True)
        post("undo-checkpoint", checkpoint=1)
        post("redo-checkpoint", checkpoint=1, dry_run=True)
        post("redo-checkpoint", checkpoint=1)
        post("history")
        visit.sh("echo [] > package.json")
        (clash,) = post("task", task="fix")["changes"]
        post("file", task="fix", key=clash["key"])
        post("sync", task="fix")
        post("sync", task="fix", markers=True, dry_run=True)
        post("rollback", task="fix", reviewed=digest())
        post("undo", task="fix")
        post("redo", task="fix")
        post("task")
        post("task", task="none")
    visit.note_files()


class _Listener(runner.Observer):
    def __init__(self):
        self.ended = False

    def notice(self, message):
        pass

    def progress(self, activity, done, total):
        self.ended |= done == total


def the_api(visit):
    call, listener = visit.call, _Listener()
    visit.sh(SHOP + REPOSITORY)
    workspace = runner.Workspace(visit.root / "photos", observer=listener)
    assert workspace.root == visit.root
    assert str(workspace.state_home) == os.environ["COWTASK_HOME"]
    workspace = runner.Workspace(folder=str(visit.root), observer=listener)
    call("no task", workspace.task, "fix")
    task = workspace.task(name="fix", create=True)
    options = runner.SandboxOptions(
        shadow="overlay", isolation="auto", net="none", allow_hosts=[], publish=[], read=[]
    )
    call(
        "run",
        task.run,
        ["sh", "-c", f"{GIT_DATES}{EDITS}; echo $A > hello.txt; git commit -qm hi hello.txt"],
        title="Edit",
        sandbox=options,
        env={"A": "b"},
        timeout=600,
        stdio=(0, 1, 2),
        on_start=lambda start: visit.note("on_start", start),
    )
    call("run_async", anyio.run, task.run_async, ["false"])
    with task.step("By hand"):
        task.write("made/a", b"a\n", mode=0o600, exclusive=True)
        task.write("made/b", io.BytesIO(b"b\n"))
        task.mkdir("made/empty")
        task.move("made/b", to="made/c")
        task.delete("album", recursive=True)
        call("busy", task.commit)
    call("write again", task.write, "made/a", b"", exclusive=True)
    with task.edit("made/a") as draft:
        draft.write_text("edited\n")
    with task.open("cart.py", step=0) as file:
        visit.note("open", file.read())
    call("stat", task.stat, "link")
    call("stat of nothing", task.stat, "nothing")
    call("listdir", lambda: [(each.path, each.kind) for each in task.listdir("made")])
    task.tell("Be brief.")
    call("queued_notes", lambda: ["Be brief." in note for note in task.queued_notes()])
    status = call("status", task.status)
    change = next(each for each in status.changes if each.path == "cart.py")
    for side in ("before", "after", "workspace"):
        call(f"contents {side}", task.contents, change, side)
    call("diff", task.diff, only="cart.py")
    call("timeline", task.timeline)
    call("export", lambda: task.export(visit.top / "a.task", storage_options={}).task)
    call("import", lambda: workspace.import_task(visit.top / "a.task", name="twin").task)
    other = task.fork("other", step=1)
    call("back", other.back, 0)
    call("sync", other.sync)
    call("remove", other.remove, force=True)
    call("stale", task.rollback, reviewed=STALE)
    call("commit", task.commit, approve=True, reviewed=status.digest)
    visit.note_files()
    call("checkpoint's diff", workspace.diff, 1, only=["notes.md"])
    call("undo", task.undo, checkpoint=1, only=["notes.md"])
    call("redo", task.redo)
    call("workspace's undo", workspace.undo)
    call("workspace's redo", workspace.redo, 1, dry_run=True)
    call("rollback", workspace.task("twin").rollback)
    for name in ("task_names", "overview", "checkpoints", "history", "check", "gc"):
        call(name, getattr(workspace, name))
    visit.note("revision", {"shape": workspace.revision()})
    visit.note("diagnose", {"shape": runner.diagnose(visit.root)})
    visit.note("progress was heard", listener.ended)
    visit.note_files()


def the_filesystem(visit):
    call = visit.call
    visit.sh(SHOP + "ln -s hello.txt link; echo no > ../outside; ln -s ../outside out")
    where = {"workspace": str(visit.root)}
    with fsspec.open("cowtask://fix/new.txt", "w", **where) as file:
        file.write("new\n")
    files = fsspec.filesystem("cowtask", force=True, **where)
    files.pipe_file("fix/hello.txt", b"hi\n")
    with files.open("fix/hello.txt", "ab") as file:
        file.write(b"there\n")
    files.makedirs("fix/a/b")
    files.copy("fix/photos", "fix/a/photos", recursive=True)
    files.mv("fix/old.txt", "fix/a/older.txt")
    files.put_file(str(visit.root / "notes.md"), "fix/a/notes.md")
    files.rm("fix/photos", recursive=True)
    files.rmdir("fix/a/b")
    files.get_file("fix/link", str(visit.top / "got"))
    visit.look("cat ../got")
    call("tasks", files.ls, "")
    call("ls", files.ls, "fix/a/photos")
    call("find", files.find, "fix")
    call("info", files.info, "fix/link")
    call("modified", lambda: files.modified("fix/new.txt").tzinfo is not None)
    call("missing", files.cat_file, "fix/nothing")
    call("out", files.cat_file, "fix/out")
    call("exclusive", files.open, "fix/new.txt", "xb")
    base = fsspec.filesystem("cowtask", step=0, **where)
    call("base", base.cat_file, "fix/hello.txt")
    call("read-only", base.pipe_file, "fix/hello.txt", b"")
    visit.ask("task diff", prints=True)
    visit.note_files()


def symbols(visit):
    call = visit.call
    base = b"def total():\n    return 1\n\n\ndef tax():\n    return 2\n"
    ours, theirs = base.replace(b"1", b"10"), base.replace(b"2", b"20")
    both = ours.replace(b"2", b"20")
    call("outline", semantic.outline, "cart.py", base)
    call("label", semantic.label, "cart.py", base, both)
    files = [("a.py", base, base[:25]), ("b.py", b"x = 1\n", b"x = 1\n" + base[25:])]
    labels = call("label_many", semantic.label_many, files)
    call("link_moves", semantic.link_moves, dict(zip(("a.py", "b.py"), labels, strict=True)))
    call("hunks", semantic.hunks, "cart.py", base, ours)
    call("select", semantic.select, "cart.py", base, both, ["tax"])
    try:
        semantic.select("cart.py", base, both, ["nothing"])
    except semantic.SelectionError as error:
        visit.note("no match", isinstance(error, semantic.NoMatchError))
    call("merge", semantic.merge, "cart.py", base, ours, theirs)
    call("conflict", semantic.merge, "cart.py", base, ours, base.replace(b"1", b"11"))
    call("pair_files", semantic.pair_files, {"a.py": base}, {"b.py": ours})
    call("is_binary", lambda: [semantic.is_binary(data) for data in (b"a", b"\0")])


SCENES = {
    scene.__name__: scene
    for scene in (
        *(reviewing, deciding, steering, sharing, running, failing, with_git),
        *(the_page, the_api, the_filesystem, symbols),
    )
}
