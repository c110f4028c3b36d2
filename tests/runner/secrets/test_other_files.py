"""Files of secrets other than `.env`: which are found, what stays usable, and what commits do."""

import json
import os

import pytest

from cowtask.runner import SettingsError
from cowtask.runner.secrets import forms, masks

BODY = "hunter2" + "Qk9x" * 14
PEM = f"-----BEGIN PRIVATE KEY-----\n{BODY}\n-----END PRIVATE KEY-----\n"
CERTIFICATE = "-----BEGIN CERTIFICATE-----\nMIIBszCCAVmgAwIBAgIU\n-----END CERTIFICATE-----\n"

# Each text, and the lines of it that must stay as they are.
MASKED = {
    ".npmrc": (
        "@shop:registry=https://npm.shop.test/\n//npm.shop.test/:_authToken=hunter2-a\n"
        '//old.test/:_password="hunter2 b"\n; _auth=hunter2-c\nalways-auth=true\n'
        "//ci.test/:_authToken=${CI_TOKEN}\nauth-type=legacy\nsave-prefix=~\n"
        "proxy=http://ada:hunter2-d@proxy.test:3128\n",
        ["@shop:registry=https://npm.shop.test/", "${CI_TOKEN}", "=legacy", "=true", "=~"],
    ),
    "lib/.pypirc": (
        "[distutils]\nindex-servers =\n    pypi\n\n[pypi]\nusername = __token__\n"
        "password = hunter2#a\n[own]\nrepository: https://up.shop.test/\npassword:$HUNTER2\n",
        ["[pypi]", "    pypi", "username = __token__", "repository: https://up.shop.test/"],
    ),
    ".netrc": (
        "machine git.shop.test login ada password hunter2-a\n"
        'machine b.test\n\tpassword\n"hunter2 b"\n'
        "#password hunter2-c\ndefault login hunter2Xq81LmZ0pW47vTr5 password x-oauth-basic\n",
        ["machine git.shop.test login ada password "],
    ),
    "infra/prod.auto.tfvars": (
        'region = "eu-west-1"\ndb_password = "hunter2\\"a" # was password=hunter2-b\nreplicas = 3\n'
        'passwords = {\n  host = "hunter2"\n}\napi_keys = [\n  "hunter2-c",\n]\n'
        f"tls = <<-EOT\n{PEM}  EOT\nenabled = true\n",
        ['region = "eu-west-1"', "replicas = 3", "api_keys = [", "  EOT", "enabled = true"],
    ),
    "a.tfvars.json": ('{"region": "eu-west-1", "secret": "hunter2-a"}\n', ['"eu-west-1"']),
}
WITHHELD = {
    "config/master.key": "hunter2a4f0c1b9e8d7",
    "config/credentials/production.key": "0123456789abcdef0123456789abcdef",
    "certs/server.pem": CERTIFICATE + PEM,
    "deploy": PEM.replace("PRIVATE", "OPENSSH PRIVATE"),
    "shop-4f3a2b1c9d8e.json": json.dumps({"type": "service_account", "private_key": PEM}),
    "infra/terraform.tfstate": '{"version": 4, "outputs": {"a": "hunter2"}}',
    "infra/terraform.tfstate.backup": '{"version": 4, "outputs": {"a": "hunter2"}}',
    "release.jks": "\0hunter2",
}
PLAIN = {
    "certs/ca.pem": CERTIFICATE,
    "web/.npmrc": "engine-strict=true\n",
    "package.json": '{"name": "shop", "private": true}',
    "example.tfvars": 'password = "fill-in"\n',
    "node_modules/server/test.key": PEM.replace("hunter2", "public1"),
}
EVERYTHING = {path: text for path, (text, _) in MASKED.items()} | WITHHELD | PLAIN

SAVED = {
    "clean": str.encode,
    "windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "no last newline": lambda text: text.rstrip("\n").encode(),
}


def form_of(path, data):
    return forms.form_of(path, lambda most: data[:most])


def cat(project, *paths):
    return project.sh("cat " + " ".join(paths))


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("path", MASKED)
def test_only_the_secrets_are_masked_and_an_edit_gets_them_back(path, saved):
    text, kept = MASKED[path]
    real = SAVED[saved](text)
    form = form_of(path, real)
    masked = masks.mask(path, real, form)
    assert b"hunter2" not in masked.lower()
    assert [line for line in kept if line.encode() not in masked] == []
    assert masks.mask(path, masked, form) == masked
    assert masks.unmask(path, masked + b"\n\n", real, form) == real + b"\n\n"


@pytest.mark.parametrize("saved", SAVED)
def test_what_is_withheld_and_what_is_plain(saved):
    found = {path: form_of(path, SAVED[saved](text)) for path, text in (WITHHELD | PLAIN).items()}
    del found["node_modules/server/test.key"], found["config/credentials/production.key"]
    assert found == {path: "whole" if path in WITHHELD else None for path in found}


def test_a_file_saved_as_utf_16_is_withheld():
    for path in (".npmrc", "key.json"):
        text = MASKED[".npmrc"][0] if path == ".npmrc" else WITHHELD["shop-4f3a2b1c9d8e.json"]
        assert form_of(path, text.encode("utf-16")) == "whole"


def test_the_command_sees_none_and_a_commit_keeps_all(each_shadow):
    project = each_shadow.write(EVERYTHING)
    seen = project.sh("find . -type f -exec cat {} +; echo 1 > new.txt")
    assert "hunter2" not in seen.lower() and "0123456789abcdef" not in seen
    assert [path for path, text in PLAIN.items() if text not in seen] == []
    status = json.loads(project.cli("status", "--json").stdout)
    assert (status["masked"], status["withheld"]) == (sorted(MASKED), sorted(WITHHELD))
    assert [change["path"] for change in status["changes"]] == ["new.txt"]
    assert "config/master.key" in project.cli("status", "--all").stdout
    project.cli("commit", "--approve", "--include-ignored")
    assert {path: project.read(path) for path in EVERYTHING} == EVERYTHING


def test_a_withheld_file_is_neither_replaced_nor_deleted(project):
    project.write(WITHHELD)
    project.sh("echo new > config/master.key; rm -r infra; echo x >> deploy; chmod 400 release.jks")
    project.cli("commit", "--approve", code=3)
    assert {path: project.read(path) for path in WITHHELD} == WITHHELD
    assert os.stat(project.root / "release.jks").st_mode & 0o777 == 0o400
    assert "withheld from the task" in project.cli("status").stdout


def test_an_edit_is_merged_with_a_rotated_token(project):
    text = MASKED[".npmrc"][0]
    project.write({".npmrc": text}).sh("echo fund=false >> .npmrc")
    project.write({".npmrc": text.replace("hunter2-a", "hunter2-new")})
    project.cli("commit", "--approve")
    assert project.read(".npmrc") == text.replace("hunter2-a", "hunter2-new") + "fund=false\n"
    project.cli("undo")
    assert "hunter2" not in cat(project, ".npmrc") + project.cli("diff").stdout


def test_a_moved_folder_takes_its_secrets_along_and_they_stay_hidden(project):
    files = {path: text for path, text in EVERYTHING.items() if path.startswith("infra/")}
    files["infra/terraform.tfstate.backup"] += "\n"
    project.write(files | {"infra/main.tf": "locals {}\n"}).sh("mv infra deploy")
    project.cli("commit", "--approve")
    moved = {path.replace("infra", "deploy"): text for path, text in files.items()}
    assert {path: project.read(path) for path in moved} == moved
    shown = project.cli("diff", "--checkpoint", "1").stdout
    project.cli("undo")
    assert {path: project.read(path) for path in files} == files
    project.cli("redo")
    assert "hunter2" not in shown + cat(project, *moved)


def test_a_move_to_another_name_is_denied(project):
    project.write({"config/master.key": "hunter2-a"}).sh("mv config/master.key notes.md")
    project.cli("commit", "--approve", code=3)
    assert project.read("config/master.key") == "hunter2-a"
    assert not (project.root / "notes.md").exists()


def test_tracked_files_are_plain_and_one_added_later_is_masked(project):
    project.write({"tests/fixture.key": PEM, ".gitignore": "*.json\n"})
    project.git("init", "-q")
    project.git("add", "-A")
    assert project.sh("cat tests/fixture.key; echo 1 > a.txt") == PEM
    project.write({"gcp.json": WITHHELD["shop-4f3a2b1c9d8e.json"]})
    project.cli("sync")
    assert cat(project, "gcp.json").encode() == masks.stand_in("gcp.json")
    assert project.task().status().withheld == ("gcp.json",)


def test_a_key_in_a_live_folder_and_behind_a_link(project):
    many = {f"build/{number}.o": "" for number in range(500)}
    project.write(many | {".gitignore": "build\n", "build/id_rsa": PEM})
    project.write({"private/npm": MASKED[".npmrc"][0]})
    os.symlink("private/npm", project.root / ".npmrc")
    seen = cat(project, "build/id_rsa", ".npmrc")
    assert "hunter2" not in seen and "always-auth=true" in seen


def test_the_users_globs_add_files_and_make_exceptions(project):
    project.write({"vault/a.yml": "hunter2", "b.secret": "hunter2", "dev.key": PEM, "c": "c"})
    project.configure('secret_files = ["vault/"]')
    project.write({".cowtask.toml": 'secret_files = ["*.secret"]'})
    assert "hunter2" not in cat(project, "vault/a.yml", "b.secret", "dev.key")
    project.configure('secret_files = ["vault/", "!dev.key"]')
    assert cat(project, "dev.key") == PEM
    project.write({".cowtask.toml": 'secret_files = ["!vault/"]'})
    with pytest.raises(SettingsError, match="exception"):
        project.task().status()
