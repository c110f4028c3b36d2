"""A login goes in, and only a refreshed token comes back."""

import json
import shlex

import pytest

from cowtask.runner.agents.known import AGENTS
from cowtask.runner.agents.logins import Carrier
from support.agents import stand_in

FILE = ".claude/.credentials.json"


def login(token, **more):
    fields = {"accessToken": token, "refreshToken": f"r-{token}", "expiresAt": len(token)}
    return {"claudeAiOauth": fields | {"scopes": ["chat"]} | more}


def put(path, document):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(document))
    path.chmod(0o600)


def read(path):
    return json.loads(path.read_text())


@pytest.fixture
def places(tmp_path, scratch_home):
    """A carrier that has carried a login in, the real file, and the task's."""
    put(scratch_home / FILE, login("old"))
    carrier = Carrier(AGENTS["claude"], AGENTS["claude"].login, tmp_path)
    carrier.carry_in()
    return carrier, scratch_home / FILE, tmp_path / "files" / FILE


@pytest.mark.ordinary
def test_a_refresh_by_rename_reaches_the_real_home(each_level, scratch_home):
    put(scratch_home / FILE, login("old-token"))
    with stand_in(each_level) as agent:
        assert json.loads(agent.sh(f"cat ~/{FILE}")) == login("old-token")
        agent.prompt("go")
        renewed = shlex.quote(json.dumps(login("renewed-token")))
        agent.sh(f"echo {renewed} > ~/draft; mv ~/draft ~/{FILE}; touch ~/.claude/settings.json")
        agent.stop("It was old-token, and is renewed-token.")
        assert read(scratch_home / FILE) == login("renewed-token")
    assert [path.name for path in (scratch_home / ".claude").iterdir()] == [".credentials.json"]
    assert (scratch_home / FILE).stat().st_mode & 0o777 == 0o600
    assert each_level.task().timeline().turns[0].reply == "It was [secret], and is [secret]."
    each_level.sh(f"test ! -e ~/{FILE}")


def test_nothing_but_token_and_expiry_returns(places):
    carrier, real, own = places
    put(own, login("renewed", scopes=["all"], endpoint="elsewhere") | {"mcpOAuth": {}})
    carrier.put_away()
    assert read(real) == login("renewed")
    assert "mcpOAuth" in read(own)


@pytest.mark.parametrize(
    "text",
    [
        "{",
        "[" * 100_000,
        '{"claudeAiOauth": 1}',
        '{"claudeAiOauth": {"accessToken": {"a": 1}, "refreshToken": "", "expiresAt": NaN}}',
    ],
    ids=["cut", "deep", "flat", "wrong types"],
)
def test_a_damaged_login_changes_nothing(places, text):
    carrier, real, own = places
    own.write_text(text)
    carrier.put_away()
    assert read(real) == login("old")


def test_a_link_in_the_private_home_is_not_followed(places, tmp_path):
    carrier, real, own = places
    put(tmp_path / "other" / own.name, login("someone else's"))
    own.unlink()
    own.parent.rmdir()
    own.parent.symlink_to(tmp_path / "other")
    carrier.put_away()
    assert read(real) == login("old")
    assert own.exists()


def test_a_real_login_that_changed_meanwhile_wins(places):
    carrier, real, own = places
    put(own, login("inside"))
    put(real, login("outside"))
    carrier.put_away()
    assert read(real) == login("outside")
    carrier.carry_in()
    assert read(own) == login("outside")


def test_the_next_run_rescues_the_token_of_a_killed_one(places, tmp_path):
    _, real, own = places
    put(own, login("renewed"))
    Carrier(AGENTS["claude"], AGENTS["claude"].login, tmp_path).carry_in()
    assert read(real) == read(own) == login("renewed")


def test_what_another_command_does_to_a_login_never_returns(project, scratch_home):
    put(scratch_home / FILE, login("old"))
    with stand_in(project) as agent:
        agent.sh(f"echo {shlex.quote(json.dumps(login('old', more=1)))} > ~/{FILE}")
    project.sh(f"sed -i s/old/planted/g ~/{FILE}")
    with stand_in(project) as agent:
        assert json.loads(agent.sh(f"cat ~/{FILE}")) == login("old")
    assert read(scratch_home / FILE) == login("old")


def test_an_agent_that_joined_leaves_the_login_to_the_first(project, scratch_home):
    put(scratch_home / FILE, login("old"))
    with stand_in(project) as first:
        with stand_in(project, greets=False) as second:
            second.sh("touch a")
        assert json.loads(first.sh(f"cat ~/{FILE}")) == login("old")
    assert "no hook was heard" in second.said


def test_a_login_that_was_made_inside_stays_inside(tmp_path, scratch_home):
    carrier = Carrier(AGENTS["claude"], AGENTS["claude"].login, tmp_path)
    carrier.carry_in()
    put(tmp_path / "files" / FILE, login("inside"))
    carrier.put_away()
    assert not (scratch_home / FILE).exists()
    assert read(tmp_path / "files" / FILE) == login("inside")


def test_each_provider_of_a_moved_login_is_refreshed(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    agent, real = AGENTS["opencode"], tmp_path / "data/opencode/auth.json"
    put(real, {"one": {"access": "a", "expires": 1}, "two": {"key": "k"}})
    carrier = Carrier(agent, agent.login, tmp_path)
    carrier.carry_in()
    inside = {"one": {"access": "b", "expires": 2}, "two": {"key": "x"}, "new": {"access": "c"}}
    put(tmp_path / "files" / agent.login.file, inside)
    carrier.put_away()
    assert read(real) == {"one": {"access": "b", "expires": 2}, "two": {"key": "k"}}
