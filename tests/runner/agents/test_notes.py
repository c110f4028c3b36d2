"""What the agent hears with a prompt."""

from support.agents import stand_in

NOTE = "the user edited nothing. Please use:\nif x:\n    a()\n\tb()"


def test_the_words_of_the_user_keep_their_lines_and_file_names_do_not(project):
    with stand_in(project) as agent:
        agent.turn("write", "echo a > 'a\nb'")
        project.task().tell(NOTE)
        assert agent.turn("again") == f"cowtask: {NOTE}"

        project.task().tell("one\r\ntwo\x1b.")
        project.task().rollback()
        about_files, words = agent.turn("once more").split("\n\n")
    assert words == "cowtask: one\ntwo ."
    assert about_files.isprintable() and "discarded" in about_files
    assert about_files.endswith("Read those files again before you rely on them.")


def test_a_sync_is_a_note_about_files(project):
    with stand_in(project) as agent:
        agent.turn("write", "echo a > a")
    project.write({"b": "b"})
    project.task().sync()
    with stand_in(project) as agent:
        assert "edits to b were brought in. Read those files again" in agent.turn("again")


def test_a_note_from_the_terminal_names_its_line(project):
    project.write({"src/a:b.py": "one\n", "gone": "x\n"}).sh("echo two >> src/a:b.py; rm gone")
    project.cli("note", "default", "Not two", "--at", "a:b.py:2", cwd=project.root / "src")
    project.cli("note", "-", "--at", "gone:1", input="Keep\nthis\n")
    assert project.json("note", "Only tried", "--dry-run")["dry_run"]
    with stand_in(project) as agent:
        assert agent.turn("again").split("\n\n") == [
            "cowtask: the user asked for changes in src/a:b.py, line 2: Not two",
            "cowtask: the user asked for changes in gone, removed line 1: Keep\nthis",
        ]
        assert agent.sh('cat "$COWTASK_NOTES"') == ""


def test_a_wrong_note_is_refused(project):
    project.write({"a": "one\n", "src/": ""}).sh("true")
    for words, problem in (
        (["default"], "is missing"),
        (["default", "two", "words"], "in quotes"),
        ([" "], "is empty"),
        (["x" * 7001], "7,000"),
        (["x", "--at", "a:2"], "has 1 line"),
        (["x", "--at", "a:0"], "counts from 1"),
        (["x", "--at", "b"], "has no file b"),
        (["x", "--at", "src:1"], "not a file"),
        (["x", "--at", "../a"], "outside the workspace"),
    ):
        assert problem in project.cli("note", *words, code=2).stderr
    assert project.task().queued_notes() == ()


def test_a_command_without_hooks_gets_each_note_until_it_has_read_it(each_level):
    project, read = each_level, 'cat "$COWTASK_NOTES"'
    assert project.sh(read) == ""
    project.task().note("Be brief")
    project.sh("touch a")
    assert project.sh(read) == "the user asked for changes: Be brief\n"
    assert project.sh(read) == ""
    assert project.task().queued_notes() == ()


def test_a_note_reaches_the_file_of_a_running_command(project):
    with stand_in(project) as agent:
        project.task().tell("One")
        assert agent.sh('cat "$COWTASK_NOTES"') == "One\n"
