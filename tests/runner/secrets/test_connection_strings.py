"""The usual drivers' forms, under names that say nothing."""

import pytest

from cowtask.runner.secrets.environment import withhold
from cowtask.runner.secrets.masks import mask, secrets_in, unmask
from cowtask.runner.secrets.redactor import Redactor
from cowtask.sandbox.passwords import passwords_in

WORDS = ["swordfish", "Xk9mQ2vLp7z", "9lives"]
AWKWARD = [*WORDS, "p@ss:w0rd", "ab/cd+ef==", "a#b!c$d", "s%40fe"]
ANY = [*AWKWARD, "two words", "semi;colon&more"]

FORMS = {
    "jdbc:oracle:thin:app/%s@db.invalid:1521/x": AWKWARD,
    "jdbc:oracle:thin:app/%s@//db.invalid:1521/x": AWKWARD,
    "jdbc:oracle:thin:app/%s@db.invalid:1521:SID": AWKWARD,
    "jdbc:oracle:oci:app/%s@main": AWKWARD,
    "jdbc:oracle:thin:app/%s@(DESCRIPTION=(ADDRESS=(HOST=db.invalid)))": AWKWARD,
    'jdbc:oracle:thin:app/"%s"@db.invalid:1521/x': ANY,
    "app/%s@db.invalid:1521/x": AWKWARD,
    "app/%s@db.invalid/x": AWKWARD,
    "app/%s@10.0.0.1/x": AWKWARD,
    "c##app[proxy]/%s@//db/x": AWKWARD,
    "app/%s@tcps://db.invalid:1522/x": WORDS,
    "sys/%s@ORCL as sysdba": WORDS,
    "app:%s@tcp(db.invalid:3306)/x": AWKWARD,
    "app:%s@tcp(db.invalid)/x?parseTime=true&loc=Europe/Rome": AWKWARD,
    "app:%s@unix(/run/mysqld.sock)/x": AWKWARD,
    "app:%s@/x": AWKWARD,
    "app:%s@(db.invalid)/x": AWKWARD,
    "mysql://app:%s@tcp(db.invalid:3306)/x": AWKWARD,
    "app:%s@org-account/db/schema?warehouse=w": AWKWARD,
    "ada@corp.invalid:%s@xy12345.eu-west-1/db": AWKWARD,
    "app:%s@proxy.invalid:3128": AWKWARD,
    "postgres://app:%s@db.invalid/x": AWKWARD,
    "postgresql+psycopg://app@server:%s@server.invalid/x": AWKWARD,
    "redis://:%s@db.invalid:6379/0": AWKWARD,
    "redis://%s@db.invalid": WORDS,
    "mongodb://app:%s@a.invalid:27017,b.invalid:27017/x?replicaSet=r": AWKWARD,
    "amqps://app:%s@[::1]:5671/%%2f": AWKWARD,
    "jdbc:postgresql://db.invalid/x?user=app&password=%s&ssl=true": AWKWARD,
    "jdbc:mysql://db.invalid/x?password=%s": AWKWARD,
    "jdbc:sqlserver://db.invalid:1433;user=app;password=%s;encrypt=true": [*AWKWARD, "a b&c"],
    "jdbc:db2://db.invalid:50000/x:user=app;password=%s;": AWKWARD,
    "jdbc:teradata://db.invalid/USER=app,PASSWORD=%s,TMODE=ANSI": AWKWARD,
    "jdbc:snowflake://a.invalid/?user=app&private_key_file_pwd=%s": AWKWARD,
    "Driver={ODBC Driver 18};Server=db.invalid;Uid=app;Pwd={%s};": [*ANY, "a}}b"],
    "Server=db.invalid;User Id=app;Password='%s';": [*ANY, "it''s"],
    'Data Source=db.invalid;Password="%s"': ANY,
    "Server = db.invalid; User Id = app; Password = %s; Pooling = true": [*AWKWARD, "a b"],
    "Password=%s;Host=db.invalid": [*AWKWARD, "a b"],
    "DATABASE=x;HOSTNAME=db.invalid;UID=app;PWD=%s;": [*AWKWARD, "$ecret1"],
    "host=db.invalid user=app password=%s dbname=x": [*AWKWARD, "a;b&c", r"a\ b"],
    "host = db.invalid password = '%s'": [*ANY, r"it\'s"],
    "DBI:mysql:host=db.invalid;user=app;passwd=%s": AWKWARD,
    "pgsql:host=db.invalid;dbname=x;user=app;password=%s": AWKWARD,
    "db.invalid:6380,password=%s,ssl=True": AWKWARD,
    "tcp://db.invalid:6379?auth=%s": AWKWARD,
    "db.invalid:5432:x:app:%s": [],
    'a.b.PlainLoginModule required username="app" password="%s";': ANY,
    r"a.b.ScramLoginModule required username=\"app\" password=\"%s\";": ANY,
    "DefaultEndpointsProtocol=https;AccountName=a;AccountKey=%s;EndpointSuffix=b": AWKWARD,
    "Endpoint=sb://a.invalid/;SharedAccessKeyName=root;SharedAccessKey=%s": AWKWARD,
    "https://a.invalid/c?sv=2022-11-02&sig=%s": AWKWARD,
    '{"host": "db.invalid", "password": "%s"}': ANY,
    "mysql -h db.invalid -u app -p%s x": AWKWARD,
    "redis-cli -h db.invalid -a '%s' ping": ANY,
    "sqlplus -s app/%s": WORDS,
    "curl -u app:%s https://a.invalid": AWKWARD,
    "jdbc:oracle:thin:john.doe/%s@//db.invalid:1521/x": AWKWARD,
    'jdbc:oracle:thin:"app.user"/%s@db': AWKWARD,
    "app.user/%s@db.invalid:1521/x": AWKWARD,
    "app/%s@db.invalid:ORCL": WORDS,
    "app/%s@deadbeef.invalid/x": WORDS,
    "sys/%s as sysdba": WORDS,
    "app:%s@v2-db.invalid/x": AWKWARD,
    "app:%s@v1.db.invalid/x": AWKWARD,
    "app:%s@1234567.us-east-1/db": AWKWARD,
    "1app:%s@1db/x": AWKWARD,
    "group:%s@tcp(db)/x": AWKWARD,
    "SYSDBA:%s@db.invalid:/var/x.fdb": AWKWARD,
    ":%s@db.invalid:6379": AWKWARD,
    "nats://%s@db.invalid:4222": WORDS,
    "file:x.db?_pragma_key=%s": AWKWARD,
    "file:x.db?cipher=aes&key=%s&mode=ro": AWKWARD,
    "dbi:Pg(Username=>app,Password=>%s):dbname=x": AWKWARD,
    "{host: db.invalid, password: %s}": WORDS,
    "password=%s sslmode=require": AWKWARD,
    "PGPASSWORD=%s psql shop": AWKWARD,
    "clickhouse-client --password %s": AWKWARD,
    "db2 connect to x user app using %s": AWKWARD,
}

HARMLESS = [
    "git@github.com:org/repo.git",
    "git@a.invalid:org/one.git,git@b.invalid:org/two.git",
    "scm:git:git@github.com:org/repo.git",
    "ssh://git@host.invalid:2222/org/repo.git",
    "git+ssh://git@host.invalid:2222/org/repo.git@v1",
    "deploy@host.invalid:/srv/app",
    "one@a.invalid:22,two@b.invalid:22",
    "alpine:3.19@sha256:" + "12ab" * 16,
    "library/alpine@sha256:" + "1234" * 16,
    "localhost:5000/team/app:v1@sha256:" + "ab12" * 16,
    "docker://alpine:3.19@sha256:" + "ab12" * 16,
    "ada@example.org",
    "Ada <ada@example.org>, bob@example.org",
    "mailto:ada@example.org",
    "serviceAccount:ci@shop.iam.gserviceaccount.com",
    "arn:aws:iam::123456789012:user/ada@example.org",
    "/usr/bin:/opt/homebrew/opt/python@3.11/bin:/home/ada@corp.invalid/bin",
    "bin:/opt/node@20/bin",
    "actions/checkout@v4",
    "org/repo@main",
    "org/repo@8f4b7f84864484a7bf31766abe9204da3cbe65b3",
    "org/repo/.github/workflows/ci.yml@refs/heads/main",
    "github.com/org/tool@latest",
    "@scope/package@1.2.3",
    "npm:package@next",
    "img/logo@2x.png",
    "HTTP/web.example.org@EXAMPLE.ORG",
    "http://localhost:4873/@scope/package",
    "jdbc:oracle:thin:@db.invalid:1521/x",
    "jdbc:oracle:thin:/@wallet",
    "app@tcp(db.invalid:3306)/x",
    "app:@tcp(db.invalid:3306)/x",
    "postgres://app@db.invalid:5432/x?passfile=/run/pgpass",
    "Server=db.invalid;Password=;Integrated Security=true",
    "host=db.invalid auth=true",
    "unix:path=/run/user/1000/bus,guid=12ab",
    "local/box:@/tmp/.ICE-unix/1234,unix/box:/tmp/.ICE-unix/1234",
    "0::/user.slice/user@1000.service",
    r"\u@\h:\w\$ ",
    "fe80:1234:ab:cd:ef",
    "mysql -u app -p shop",
    "docker login --password-stdin",
    "org/repo@v1.2.3-rc.1",
    "org/repo@2024-05-01",
    "origin:git@host.invalid:org/repo",
    "bin:/home/ada@corp.invalid:/usr/bin",
    "docker run --name mongo -p 27017:27017 mongo",
    "jdbc:sqlserver://db.invalid:1433;user=app@server",
]


@pytest.mark.parametrize("form", FORMS)
def test_a_password_is_withheld_masked_and_redacted(form):
    assert withhold({"X": form % "swordfish"}, keep=()) == ({}, ("X",))
    for password in FORMS[form]:
        value = form % password
        assert passwords_in(value.encode()) == [password.encode()]
        assert withhold({"X": value}, keep=()) == ({}, ("X",))
        for wary in (False, True):
            assert password not in Redactor(wary=wary)(f"use {value}")
        assert (b"X", password.encode()) in secrets_in(".env", f"X=`{value}`".encode())
        for line in (f"X={value}", f"DB_CONNECTION='{value}'", f"# {value}", f"A=1 # {value}"):
            real = f"{line}\n".encode()
            masked = mask(".env", real)
            assert password.encode() not in masked
            assert unmask(".env", masked + b"PORT=1\n", real) == real + b"PORT=1\n"


@pytest.mark.parametrize("value", HARMLESS)
def test_a_look_alike_stays(value):
    assert withhold({"X": value}, keep=()) == ({"X": value}, ())
    assert passwords_in(f"use {value} now".encode()) == []


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("X", "app:two words@tcp(db.invalid)/x"),
        ("X", "postgres://app:two words@db.invalid/x"),
        ("X", "postgres://app:12/34@db.invalid/x"),
        ("X", "app:$ECRET@tcp(db.invalid)/x"),
        ("X", "app/Xk9mQ2vLp7z@main"),
        ("X", "app:${ecret@tcp(db.invalid)/x"),
        ("X", "jdbc:oracle:thin:app/two words@db.invalid:1521/x"),
        ("X", "DBI:mysql:shop:db.invalid|app|tiger"),
        ("ORACLE_USER", "scott/tiger"),
        ("DB_CONNECTION", "db.invalid:5432:shop:app:tiger"),
    ],
)
def test_what_only_a_whole_value_or_its_name_shows(name, value):
    assert withhold({name: value}, keep=()) == ({}, (name,))
    assert value.encode() not in mask(".env", f"{name}={value}".encode())


def test_a_title_keeps_all_but_the_password():
    redact = Redactor()
    assert redact("go run . 'a:pw@tcp(db)/x'") == "go run . 'a:[secret]@tcp(db)/x'"
    assert redact("sqlplus app/tiger@db:1521/x") == "sqlplus app/[secret]@db:1521/x"
    assert redact("psql postgres://app:$PW@db/x") == "psql postgres://app:$PW@db/x"


def test_a_mask_still_stands_for_what_it_did():
    """Open tasks hold these masks, so each must stand for the same bytes for ever."""
    masked = (
        b"A=cowtask-mask-A-6dad9cfaf3007a45\n"
        b"B=postgres://app:cowtask-mask-B-6dad9cfaca8d4680@db/x\nDB_USER=scott/tiger\n"
    )
    real = b"A=app:one@tcp(db)/x\nB=postgres://app:two@db/x\nDB_USER=scott/tiger\n"
    assert unmask(".env", masked + b"PORT=1\n", real) == real + b"PORT=1\n"


def test_no_password_reaches_the_sandbox_or_the_ledger(project, monkeypatch):
    monkeypatch.setenv("X", "jdbc:oracle:thin:app/hunter2-a@db.invalid:1521/x")
    monkeypatch.setenv("Y", "app:hunter2-b@tcp(db.invalid:3306)/x")
    monkeypatch.setenv("SAME", "hunter2-c")
    monkeypatch.setenv("REMOTE", "git@github.com:org/repo.git")
    real = "Z=app:hunter2-c@tcp(db.invalid:3306)/x\nPORT=1\n"
    project.write({".env": real})
    seen = project.sh("env; cat .env; sed -i s/=1/=2/ .env # hunter2-a hunter2-b hunter2-c")
    assert "hunter2" not in seen + project.cli("steps", "--json").stdout
    assert "REMOTE=git@github.com:org/repo.git" in seen
    project.task().commit()
    assert project.read(".env") == real.replace("=1", "=2")
