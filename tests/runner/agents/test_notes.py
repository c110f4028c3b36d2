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
