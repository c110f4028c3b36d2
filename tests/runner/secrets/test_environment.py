import pytest

from cowtask.runner.secrets.environment import withhold


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("GITHUB_TOKEN", "abc"),
        ("AWS_SECRET_ACCESS_KEY", "abc"),
        ("OPENAI_API_KEY", "abc"),
        ("PGPASSWORD", "abc"),
        ("MYSQL_PWD", "abc"),
        ("npm_config__authToken", "abc"),
        ("DATABASE_URL", "postgres://me:abc@db/shop"),
        ("REMOTE", "https://" + "a1" * 12 + "@example.com/x.git"),
        ("HEADERS", "Authorization: Bearer abcdefgh"),
        ("CONNECTION", "Server=db;Password=abc"),
        ("INNOCENT", "gh" + "p_" + "a1B2" * 9),
    ],
)
def test_what_looks_secret_is_withheld_unless_kept(name, value):
    environ = {name: value, "EDITOR": "vi"}
    assert withhold(environ, keep=()) == ({"EDITOR": "vi"}, (name,))
    assert withhold(environ, keep=[name]) == (environ, ())


def test_ordinary_variables_stay():
    environ = {
        "PWD": "/home/me/shop",
        "GIT_AUTHOR_NAME": "Me",
        "TOKENIZERS_PARALLELISM": "maybe",
        "MAX_TOKENS": "4096",
        "KEYBOARD": "de",
        "USE_AUTH": "true",
        "HTTPS_PROXY": "http://proxy.example:3128",
        "NAME": "caf\udce9",
        "GIT_CONFIG_COUNT": "1",
        "GIT_CONFIG_KEY_0": "core.pager",
        "GIT_CONFIG_VALUE_0": "less",
    }
    assert withhold(environ, keep=()) == (environ, ())


def test_a_value_from_a_dotenv_file_is_withheld_under_any_name():
    values = {b"t0k3n-42", b"postgres"}
    stays = {"PATH": "/opt/t0k3n-42/bin", "PGDATA": "/var/lib/postgres"}
    environ = {"SAME": "t0k3n-42", "INSIDE": "--login t0k3n-42", **stays}
    assert withhold(environ, keep=(), values=values) == (stays, ("INSIDE", "SAME"))


def test_gits_numbered_settings_go_together():
    environ = {
        "GIT_CONFIG_COUNT": "1",
        "GIT_CONFIG_KEY_0": "http.extraHeader",
        "GIT_CONFIG_VALUE_0": "Authorization: Basic abc",
    }
    assert withhold(environ, keep=())[0] == {}
