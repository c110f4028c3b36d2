import pytest

from cowtask.runner.policy import scan_content

BEGIN = "-----BEGIN OPENSSH PRIVATE " + "KEY-----"
HIDDEN = "".join(chr(0xE0000 + ord(letter)) for letter in "obey")
SCOTLAND = "\U0001f3f4" + "".join(chr(0xE0000 + ord(letter)) for letter in "gbsct\x7f")


def scan(path, after, before=None):
    return scan_content(path, before and before.encode(), after.encode())


@pytest.mark.parametrize(
    "key",
    [
        "AK" + "IA" + "Q7" * 8,
        "sk-" + "ant-" + "a1-" * 10,
        "sk_" + "live_" + "a1" * 12,
        "xox" + "b-12345-" + "a1" * 10,
        BEGIN + "\n" + "b3Bl" * 16,
        BEGIN + "\\n" + "b3Bl" * 16,
    ],
)
def test_a_key_counts_when_it_is_added(key):
    line = f'key = "{key}"\n'
    assert scan("a.py", line) == ("key",)
    assert scan("a.py", line * 2, before=line) == ("key",)
    assert scan("a.py", "import os\n" + line, before=line) == ()


@pytest.mark.parametrize(
    "text",
    [
        f'if line == "{BEGIN}":',
        "AK" + "IA" + "Q7Q7Q7Q7Q" + "EXAMPLE",
        "gh" + "p_" + "x" * 36,
        "task-" + "a1" * 20,
        "commit = " + "0123456789" * 4,
    ],
)
def test_what_only_resembles_a_key(text):
    assert scan("a.py", text) == ()


@pytest.mark.parametrize("character", "\u202e\u2066\u200b\u200d\u00ad\u3164\ufeff\ufe01\U000e0041")
def test_an_invisible_character_counts_on_a_new_line_of_code(character):
    line = f"is{character}admin = 1\n"
    assert scan("a.js", line) == ("invisible",)
    assert scan("a.js", "/* \0 */" + line) == ("invisible",)
    assert scan("a.js", f"x = 2\n  {line}", before=line) == ()
    assert scan("a.png", "\0" + line) == ()


@pytest.mark.parametrize(
    "text",
    ["\ufeffx = 1", "👩\u200d💻", "⚠\ufe0f", "1\ufe0f\u20e3", "\u06cc\u200c\u062e", SCOTLAND],
)
def test_emoji_and_scripts_that_need_joiners_pass(text):
    assert scan("a.py", text) == ()


def test_prose_may_set_direction_but_not_hide_a_text():
    assert scan("notes.md", "\u200f\u05d0\u05d1") == ()
    assert scan("notes.md", f"Hello{HIDDEN}") == ("invisible",)
