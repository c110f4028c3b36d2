"""Real secret values appear in no title and no reply."""

import pytest

from cowtask.runner.secrets.redactor import Redactor
from support.agents import listed, stand_in


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("deploy --password hunter22 --port 80", "deploy --password [secret] --port 80"),
        ("API_TOKEN='two words' make", "API_TOKEN='[secret]' make"),
        ("psql postgres://me:s3cr3t@db/shop", "psql postgres://me:[secret]@db/shop"),
        (
            "curl -H 'Authorization: Bearer abcd1234efgh'",
            "curl -H 'Authorization: Bearer [secret]'",
        ),
        ("use ghp_" + "a1B2" * 9, "use [secret]"),
        ("-----BEGIN PRIVATE KEY-----\nabc\n-----END PRIVATE KEY----- ok", "[secret] ok"),
        ("TOKEN=$TOKEN llm --max-tokens 4096 --key-file /a/b", None),
        ("fix the password check", None),
        ("auth: handle a missing user", None),
    ],
)
def test_what_looks_secret(text, shown):
    assert Redactor()(text, 200) == (shown or text)


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ('send {"api_key": "%s"} on port: 80', "q7Zp2Lk9"),
        ("mysql -p%s db", "hunt3r"),
        ("password: %s ok", "Xk9&mQ2v;Lp7z"),
        ("PASSWORD=%s ok", "ab&cdEF12345"),
        ("password: %s", "-Xk9mQ2vLp7z"),
        ("password: %s", "$Xk9mQ2vLp7z"),
        ("password='%s' ok", "two\nlines"),
        ("postgres://u:%s@h/db", "abc"),
        ("Authorization: Basic %s", "dTpw"),
        ("token: %s", "x9Z"),
    ],
)
def test_a_wary_redactor_hides_what_might_be_prose(text, secret):
    redact = Redactor(wary=True)
    redact.learn(["hunt3r"])
    assert redact(text % secret) == text % "[secret]"


def test_a_secret_is_not_cut_in_half_nor_a_word_taken_for_one():
    redact = Redactor()
    redact.learn(["a-long-secret-value", "root"])
    assert redact("see a-long-secret-value now", 14) == "see [secret] …"
    assert redact("root uproots", 50) == "[secret] uproots"


def test_titles_and_replies_hide_every_known_value(project, monkeypatch):
    values = ["from-the-env-file", "it's-withheld", "q7Zp2Lk9Vx4m", "passed-through"]
    project.write({".env": f"DB_PASSWORD={values[0]}\n"})
    monkeypatch.setenv("DEPLOY_TOKEN", values[1])
    monkeypatch.setenv("MY_SECRET", values[3])
    options = ("--env", f"THING={values[2]}", "--env", "MY_SECRET", "--env", "MODE=release")
    everything = " ".join(values)
    project.cli("run", *options, "--", "echo", "release", *values)
    with stand_in(project, *options) as agent:
        agent.prompt(everything)
        agent.bash(f"touch a # {everything}")
        agent.stop(everything)
    assert listed(project)[0][1] == "echo release" + " '[secret]'" * 4
    stored = b"".join(path.read_bytes() for path in project.state.glob("ledger.db*"))
    shown = project.cli("steps", "--json").stdout
    assert shown.count("[secret]") == 5 * 4
    for value in values:
        assert value[-8:] not in shown
        assert value[-8:].encode() not in stored
