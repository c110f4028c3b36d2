import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from cowtask.runner.secrets.masks import (
    USUAL_NAMES,
    DamagedMaskError,
    contains_mask,
    holds_secrets,
    make_mask,
    mask,
    masks_in,
    secrets_in,
    unmask,
)

# Each stands for a secret below. No masked file may hold it.
S = b"hunter2x"
RANDOM = b"q7Zk" + b"29fLw0Xb" + b"81MnRt5V"
BEGIN, END = (b"-----%b PRIVATE " % word + b"KEY-----" for word in (b"BEGIN", b"END"))

SECRET = [
    b"PASSWORD=%b",
    b"export API_KEY=%b",
    b"declare -x API_KEY=%b",
    b"  token = %b  # rotate monthly",
    b'PASSWORD="%b # still the value"',
    b"PASSWORD='a\"%b'",
    b"PASSWORD=`%b`",
    b'PASSWORD="a\\" %b"',
    b"PASSWORD=#%b",
    b'PASSWORD="a"%b',
    b'PASSWORD="a #%b',
    b'PASSWORD="never closed\nOTHER="%b"',
    b"PASSWORD=first\\\n%b",
    b"PASSWORD=${OTHER:-%b}",
    b"PASSWORD=/%b",
    b"UNHEARD_OF=%b",
    b"export PORT=80 PASSWORD=%b",
    b"DATABASE_URL=postgres://shop:%b@localhost/shop",
    b"DATABASE_URL=postgres://shop:p@ss/%b#@localhost/shop",
    b"REDIS_URL=redis://:%b@localhost",
    b"REMOTE=https://%b@example.com/repo.git",
    b"API_URL=https://example.com/v1?token=%b",
    b"SLACK_WEBHOOK_URL=https://example.com/%b",
    b"DB=Server=db;User=sa;Password=%b",
    b'KEY="' + BEGIN + b"\n%b\nPORT=1\n" + END + b'"',
    b"KEY=" + BEGIN + b"\n%b=\n" + END,
    b'KEY=\'{\n  "a": "%b"\n}\'',
    b"Ab%b=",
    b"%b==",
    b"this does not parse %b",
    b"PASSWORD: %b",
    b"export STRIPE:\t'%b' # live",
    b'PASSWORD: "first\n%b"',
    b"PORT: 80 # the password is %b",
    b"DATABASE_URL: postgres://shop:%b@localhost/shop",
    b"admin:%b",
    b"# OLD_PASSWORD=%b",
    b"# the admin password is %b",
    b"PORT=80 # see https://me:%b@example.com",
    b"# was %b before\nA_KEY=" + S,
    b"\xef\xbb\xbfPASSWORD=%b\r\n",
    b"PORT=80\rPASSWORD=\xff%b\r",
]

HARMLESS = [
    b"",
    b"# Copy this file and fill in your own keys.",
    b"# PORT=3000",
    b"DEBUG=true",
    b"AUTH_ENABLED=False",
    b"API_KEY=",
    b'API_KEY=""',
    b"API_KEY= # ask the team",
    b"PORT=8080 # the web server",
    b"\xef\xbb\xbfPORT=8080\r\n",
    b"PORT: 8080",
    b'APP_NAME: "My Shop" # as shown\r\n',
    b"NODE_ENV=development",
    b"DB_HOST=db.internal",
    b"BIND=127.0.0.1:8000",
    b'APP_NAME="My Shop"',
    b"AWS_REGION=eu-west-1",
    b"UPLOADS=./data/uploads",
    b"CACHE=/var/cache/shop",
    b"STORE=data/shop.db",
    b"TLS_KEY_FILE=/etc/ssl/x9f3k2j1.pem",
    b"TOKEN_TTL=3600",
    b"MAX_UPLOAD=10485760",
    b"TOKEN_URL=https://login.example.com/oauth/token",
    b"DATABASE_URL=postgres://localhost:5432/shop?sslmode=require",
    b"DATABASE_URL=sqlite:///shop.db",
    b"DB_PASSWORD=${POSTGRES_PASSWORD}",
    b"export PATH=$PWD/bin:$PATH",
]


@pytest.mark.parametrize("template", SECRET)
def test_a_secret_is_hidden_and_comes_back_after_an_edit(template):
    real = template % S
    masked = mask(".env", real)
    assert S not in masked
    assert contains_mask(masked)
    assert unmask(".env", masked + b"\nPORT=1\n", real) == real + b"\nPORT=1\n"


@pytest.mark.parametrize("line", HARMLESS)
def test_harmless_lines_stay_usable(line):
    assert mask(".env", line) == line


@pytest.mark.parametrize(
    "template",
    [b"APP_NAME=%b", b"CACHE=/%b", b"RPC=https://node.example.com/%b", b"# %b", b"HOST=%b.io"],
)
def test_a_generated_key_is_hidden_whatever_it_is_called(template):
    assert RANDOM not in mask(".env", template % RANDOM)


def test_a_url_keeps_its_shape():
    masked = mask(".env", b"DATABASE_URL=postgres://shop:%b@localhost:5432/shop" % S)
    (only,) = masks_in(masked)
    assert masked == b"DATABASE_URL=postgres://shop:%b@localhost:5432/shop" % only


def test_a_line_with_a_colon_keeps_its_name():
    real = b"PORT: 8080\nAPI_KEY: '%b' # live\n%b: 1\n" % (S, RANDOM)
    masked = mask(".env", real)
    assert masked == b"PORT: 8080\nAPI_KEY: '%b' # live\n%b\n" % tuple(masks_in(masked))
    edited = masked.replace(b"8080", b"9090").replace(b"API_KEY: ", b"SHOP_KEY=")
    assert unmask(".env", edited, real) == real.replace(b"8080", b"9090").replace(
        b"API_KEY: ", b"SHOP_KEY="
    )


def test_the_masks_of_whole_lines_that_open_tasks_hold_still_come_back():
    lines = [b"PORT: 8080 # web", b"A_KEY: first-" + S, b"not parsed", b"A_KEY=second-" + S]
    held = [make_mask(".env", b"line", f"line {number} False") for number in (1, 2, 3)]
    held.append(b"A_KEY=" + make_mask(".env", b"A_KEY", "A_KEY 1 False"))
    real = b"\n".join(lines)
    assert unmask(".env", b"\n".join(held), real) == real
    assert unmask(".env", b"\n".join(held[::-1]), real) == b"\n".join(lines[::-1])


def test_a_utf16_file_shows_nothing():
    masked = mask(".env", "PORT=1\r\nPASSWORD=hunter2x\r\n".encode("utf-16"))
    assert S not in masked.replace(b"\0", b"")


def test_an_envrc_keeps_its_commands():
    script = b"use nix\nlayout python3\nif has uv; then\n  PATH_add bin\nfi\n"
    masked = mask("api/.envrc", script + b"if true; then export A=%b; fi\nlogin %b\n" % (S, S))
    assert masked.startswith(script)
    assert S not in masked


def test_masks_differ_by_file_key_and_repeat_but_not_by_value():
    real = b"A_KEY=one\nB_KEY=one\nA_KEY=one\n# A_KEY=one\n"
    assert len({*masks_in(mask(".env", real)), *masks_in(mask("api/.env", real))}) == 8
    assert mask(".env", real) == mask(".env", real.replace(b"one", b"another"))


def test_reordered_lines_get_the_current_values():
    first, second = mask(".env", b"A_KEY=old\nB_KEY='b b'\n").splitlines(keepends=True)
    result = unmask(".env", second + b"PORT=80\n" + first, b"A_KEY=rotated\nB_KEY='b b'\n")
    assert result == b"B_KEY='b b'\nPORT=80\nA_KEY=rotated\n"


def test_a_key_can_be_renamed_commented_out_or_given_a_new_value():
    real = b"A_KEY=a1\nB_KEY=b1\nC_KEY=c1\n"
    a, b, _ = masks_in(mask(".env", real))
    edited = b"NEW_KEY=%b\n# B_KEY=%b\nC_KEY=mine\n" % (a, b)
    assert unmask(".env", edited, real) == b"NEW_KEY=a1\n# B_KEY=b1\nC_KEY=mine\n"


def test_a_value_that_needs_its_quotes_keeps_them():
    real = b"A_KEY='two $words'\n"
    for quote in (b"", b'"'):
        assert unmask(".env", mask(".env", real).replace(b"'", quote), real) == real


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text[:-1],
        lambda text: text[:20],
        lambda text: text[3:],
        lambda text: text + b"0",
        lambda text: text.upper(),
        lambda text: text.replace(b"A_KEY", b"B_KEY"),
        lambda text: text[:-8] + b" " + text[-8:],
    ],
)
def test_a_damaged_mask_is_refused_by_line(damage):
    real = b"PORT=1\nA_KEY=%b\n" % S
    masked = mask(".env", real)
    (whole,) = masks_in(masked)
    with pytest.raises(DamagedMaskError, match=r"line 2 of \.env .*damaged") as caught:
        unmask(".env", masked.replace(whole, damage(whole)), real)
    assert caught.value.paths == (".env",)


def test_a_mask_of_another_file_or_of_a_removed_key_is_refused():
    real = b"A_KEY=%b\n" % S
    with pytest.raises(DamagedMaskError, match="another file"):
        unmask(".env", mask("prod.env", real), real)
    with pytest.raises(DamagedMaskError, match="no longer has"):
        unmask(".env", mask(".env", real), b"PORT=1\n")


@pytest.mark.parametrize("place", [b"APP_NAME=%b", b"CACHE=/tmp/%b", b"# note %b"])
def test_a_secret_cannot_be_moved_to_where_the_next_task_would_see_it(place):
    real = b"PASSWORD=swordfish\n"
    with pytest.raises(DamagedMaskError, match="no longer be masked"):
        unmask(".env", place % masks_in(mask(".env", real))[0], real)


def test_a_value_of_several_lines_cannot_be_commented_out():
    real = b'A_KEY="one\ntwo"\n'
    with pytest.raises(DamagedMaskError, match="several lines"):
        unmask(".env", b"# " + mask(".env", real), real)


def test_secrets_are_those_that_a_loader_would_export():
    real = b'PORT=80\nA_KEY="a\\nb"\nURL=redis://:%b@localhost\n' % S
    assert secrets_in(".env", real) == {(b"A_KEY", b"a\\nb"), (b"A_KEY", b"a\nb"), (b"URL", S)}


@pytest.mark.parametrize("name", [*USUAL_NAMES, "prod.env", ".ENV", ".env.bak", "latest.env"])
def test_names_that_hold_secrets(name):
    assert holds_secrets(name)


@pytest.mark.parametrize(
    "name",
    [".env.example", ".env.local.sample", "example.env", ".env.dist", "env.py", ".environment"],
)
def test_names_that_do_not(name):
    assert not holds_secrets(name)


PIECES = [
    *(bytes([byte]) for byte in b"=#\"'`\\ \t\n\n\n\r\0\xff@:/$"),
    *(b"A_KEY=", b"PORT=", b"NAME=", b"export ", b"use ", b"80", b"true", b"word", b"Ab"),
    *(b"redis://u:", b"@host", b"\xef\xbb\xbf", b"\r\n", S, RANDOM, BEGIN, END),
]
fragments = st.lists(st.sampled_from(PIECES), max_size=25).map(b"".join)
paths = st.sampled_from([".env", "a/.envrc"])
OWN_MASK = mask(".env", b"A_KEY=a1")


@given(paths, st.lists(fragments | st.binary() | st.just(OWN_MASK), max_size=3).map(b"".join))
@settings(deadline=None, max_examples=300)
def test_masking_any_bytes_is_reversible_and_idempotent(path, real):
    masked = mask(path, real)
    assert unmask(path, masked, real) == real
    assert mask(path, masked) == masked


@given(paths, fragments)
@example(".env", b'A_KEY="a\nb"')
@settings(deadline=None, max_examples=300)
def test_untouched_lines_keep_their_bytes_beside_an_added_one(path, real):
    real = b"\n" + real
    assert unmask(path, b"ADDED=1" + mask(path, real), real) == b"ADDED=1" + real


@given(st.lists(st.sampled_from([t % S for t in SECRET] + HARMLESS), max_size=6))
@settings(deadline=None, max_examples=300)
def test_no_neighbour_uncovers_a_secret(lines):
    assert S not in mask(".env", b"\n".join(lines))
