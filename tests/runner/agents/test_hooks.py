"""Hooks become turns and steps, also when they do not come in pairs."""

import shlex
import sys

from support.agents import listed, stand_in, stand_in_program

NO_CALL = "changes that belong to no call"


def test_prompts_are_turns_and_calls_are_steps(each_level):
    project = each_level.write({"src/a.py": "x = 1\n"})
    with stand_in(project) as agent:
        agent.prompt("change x")
        where = agent.sh("pwd").strip()
        agent.edit(f"{where}/src/a.py", "echo 'x = 2' > src/a.py; echo formatted > b.txt")
        agent.bash("cat b.txt")
        assert project.json("status")["running"]
        assert "+x = 2" in project.cli("diff").stdout
        assert "open" in project.cli("steps").stdout
        failing = agent.begin("Bash", command="make")
        agent.sh("echo half > c.txt")
        agent.hook("PostToolUseFailure", **failing)
        agent.stop("Changed it.")
        agent.turn("only a question")
    timeline = project.task().timeline()
    assert [(turn.turn, turn.title, turn.reply) for turn in timeline.turns] == [
        (1, "change x", "Changed it."),
        (2, "only a question", "Done."),
    ]
    assert timeline.turns[0].resume == "task run default -- claude --resume first"
    assert listed(project) == [
        (1, "Edit: src/a.py", ["b.txt", "src/a.py"]),
        (1, "Bash: make", ["c.txt"]),
    ]
    assert [file.reported for file in timeline.steps[0].files] == [False, True]
    assert "no hook" not in agent.said
    assert project.read("src/a.py") == "x = 1\n"


def test_overlapping_calls_share_one_step(project):
    with stand_in(project) as agent:
        agent.prompt("both")
        first, second = (agent.begin("Bash", command=name) for name in ("one", "two"))
        agent.sh("echo 1 > a; echo 1 > scratch")
        agent.end(first)
        agent.sh("echo 2 >> a; echo 2 > b; rm scratch")
        agent.end(second)
        agent.bash("echo 3 > c")
    assert listed(project) == [
        (1, "Bash: one, Bash: two", ["a", "b"]),
        (1, "Bash: echo 3 > c", ["c"]),
    ]
    assert [(s.step, s.overlapping) for s in project.task().timeline().steps] == [
        (1, True),
        (2, False),
    ]
    assert "overlapping calls share this step" in project.cli("steps").stdout
    project.task().undo(step=1)
    assert project.changes() == {"c": "created"}


def test_a_step_that_was_committed_does_not_grow(project):
    with stand_in(project) as agent:
        agent.prompt("go")
        call = agent.begin("Bash", command="long")
        agent.sh("echo 1 > a")
        project.task().commit(force=True)
        agent.sh("echo 2 > b")
        agent.end(call)
    assert listed(project) == [(1, "Bash: long", ["a"]), (1, "Bash: long", ["b"])]


def test_a_call_that_never_ends_keeps_its_changes(project):
    with stand_in(project) as agent:
        agent.prompt("interrupted")
        agent.begin("Write", file_path="a")
        agent.sh("echo 1 > a")
        agent.prompt("until the exit")
        agent.begin("Bash", command="long")
        agent.sh("echo 2 > b")
    assert listed(project) == [(1, "Write: a", ["a"]), (2, "Bash: long", ["b"])]
    assert all(turn.seconds is not None for turn in project.task().timeline().turns)


def test_passive_and_refused_calls_overlap_with_nothing_for_long(project):
    with stand_in(project) as agent:
        agent.prompt("go")
        agent.begin("Agent", prompt="a subagent")
        agent.begin("Edit", file_path="refused")
        agent.bash("true")
        agent.bash("touch a")
    assert listed(project) == [(1, "Bash: touch a", ["a"])]


def test_changes_of_no_call_are_tied_to_no_turn(project):
    with stand_in(project) as agent:
        agent.prompt("start a server")
        agent.sh("touch between")
        agent.bash("touch own")
        agent.stop()
        agent.sh("touch after")
        agent.turn("next")
        agent.sh("touch last")
    assert listed(project) == [
        (None, NO_CALL, ["between"]),
        (1, "Bash: touch own", ["own"]),
        (None, NO_CALL, ["after"]),
        (None, NO_CALL, ["last"]),
    ]
    assert "not tied to a turn" in project.cli("steps").stdout


def test_a_notification_and_compacting_continue_the_turn(project):
    with stand_in(project) as agent:
        agent.turn("build in the background", "touch a")
        project.task().undo(step=1)
        assert not agent.prompt("<task-notification>it ended</task-notification>")
        agent.hook("SessionStart", source="compact")
        assert project.task().status().activity == "working"
        agent.bash("touch b")
        agent.stop("Built.")
        assert project.task().status().activity == "waiting"
        assert "undid step 1" in agent.prompt("thanks")
    assert [turn.reply for turn in project.task().timeline().turns] == ["Built.", None]
    assert listed(project)[-1] == (1, "Bash: touch b", ["b"])


def test_an_agent_that_a_call_starts_has_no_turns_of_its_own(project):
    with stand_in(project) as agent:
        agent.prompt("ask another")
        call = agent.begin("Bash", command="claude -p inner")
        agent.hook("SessionStart", session_id="inner")
        agent.prompt("inner", session_id="inner")
        agent.sh("touch a")
        agent.stop(session_id="inner")
        assert project.task().status().activity == "working"
        agent.end(call)
    assert listed(project) == [(1, "Bash: claude -p inner", ["a"])]


def test_status_names_an_ignored_file_that_the_agent_edited(project):
    project.write({".gitignore": "out/\n"})
    with stand_in(project) as agent:
        agent.prompt("go")
        agent.edit("out/config.js", "mkdir out; touch out/config.js out/other")
        agent.edit("/tmp/elsewhere", "true")
    assert project.task().status().ignored == ("out/config.js", "out/")


def test_without_hooks_the_run_is_the_turn_and_says_so(project):
    with stand_in(project, "-m", "fix it", greets=False) as agent:
        agent.sh("touch a")
        project.cli("commit", code=5)
    assert "no hook of claude was heard" in agent.said
    assert listed(project) == [(1, "fix it", ["a"])]
    assert project.task().timeline().turns[0].resume == "task run default -- claude --continue"


def test_an_agent_that_is_not_installed_is_not_blamed_for_its_hooks(project):
    assert "no hook" not in project.cli("run", "--", "/nowhere/claude", code=127).stderr


def test_a_session_without_a_prompt_is_still_a_turn_with_a_step(project):
    with stand_in(project, "-m", "just looking"):
        assert project.task().status().activity == "waiting"
    assert listed(project) == [(1, "just looking", [])]


def test_an_agent_that_an_unknown_command_starts_has_hooks_too(each_level):
    program = stand_in_program("wrapper")
    command = ["sh", "-c", f"touch before; {program}; touch after"]
    with stand_in(each_level, "-m", "script", "--read", program, command=command) as agent:
        agent.turn("inner", "touch own")
        assert each_level.task().status().activity == "waiting"
        agent.hook("SessionEnd")
    assert listed(each_level) == [
        (1, "script", ["before"]),
        (2, "Bash: touch own", ["own"]),
        (3, "script", ["after"]),
    ]


def test_an_agent_that_joins_has_hooks_too(project):
    program = stand_in_program("server")
    options = ("--read", stand_in_program())
    with stand_in(project, *options, command=[program], greets=False), stand_in(project) as agent:
        agent.turn("joined", "touch a")
    assert listed(project) == [(1, "Bash: touch a", ["a"])]


def test_a_step_that_cannot_be_recorded_is_loud_and_blocks_nothing(project):
    with stand_in(project) as agent:
        agent.turn("first", "echo 1 > a")
        blobs = project.state / "blobs"
        blobs.rename(blobs.with_name("away"))
        blobs.touch()
        agent.turn("second", "echo 2 > b")
        blobs.unlink()
        blobs.with_name("away").rename(blobs)
        assert project.task().status().activity == "waiting"
    assert "could not record a step" in agent.said
    assert listed(project)[1:] == [(None, NO_CALL, ["b"])]


def test_odd_and_oversized_hooks_do_no_harm(project):
    send = (
        "import os, socket, sys; s = socket.socket(socket.AF_UNIX);"
        " s.connect(os.environ['COWTASK_SOCKET']); s.sendall(sys.stdin.buffer.read());"
        " s.shutdown(1); print(s.recv(9))"
    )
    with stand_in(project) as agent:
        for junk in ("", "nobody\n{}", "claude\n[1]", "claude\n{", "claude\n" + "[" * 50_000):
            script = f"printf %s {shlex.quote(junk)} | {sys.executable} -c {shlex.quote(send)}"
            assert agent.sh(script) == "b''\n"
        agent.hook("PostToolUse", tool_name=7, tool_input=[None], tool_use_id={})
        agent.prompt("\ud800 " + "long " * 100_000, session_id="--yolo; rm -rf x")
        call = agent.begin("Write", file_path="big", content="x" * 9_000_000)
        agent.sh("touch big")
        agent.end(call)
    (turn,) = project.task().timeline().turns
    assert len(turn.title) == 8000
    assert turn.resume is None
    assert listed(project) == [(1, "Write: big", ["big"])]
    assert "could not" not in agent.said


def test_a_hook_exits_0_without_its_supervisor_or_its_script(project):
    with stand_in(project) as agent:
        agent.sh('rm "$COWTASK_SOCKET"')
        assert agent.hook("UserPromptSubmit", prompt="lost") == ""
        (project.state / "tasks/1/hooks/client.py").unlink()
        assert "client.py" in agent.hook("UserPromptSubmit", prompt="lost")
