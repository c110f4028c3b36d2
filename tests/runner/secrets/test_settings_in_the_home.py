"""What is masked or withheld does not come back through the copied settings."""

from support.boxes import put

KEY, TOKEN = "k3Jd8sLq0PzX7vB2nM5t", "Zq81mmV0aa93"


def test_copied_settings_hold_no_known_value(each_level, scratch_home, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", TOKEN)
    each_level.write({".env": f"STRIPE={KEY}\nPET=swordfish\nAUTHOR=ada@example.org\n"})
    put(scratch_home / ".bashrc", f"export STRIPE={KEY}\nexport PET=swordfish\nexport KEPT=1\n")
    put(scratch_home / ".config/nvim/init.lua", f'vim.g.deploy = "{TOKEN}"\n')
    put(scratch_home / ".gitconfig", "[user]\nemail = ada@example.org\n")
    script = 'cd; . ./.bashrc; echo "$STRIPE,$PET,$KEPT"; cat .config/nvim/init.lua .gitconfig'
    assert each_level.sh(script, env={"STRIPE": "given"}) == (
        'given,,1\nvim.g.deploy = "withheld"\n[user]\nemail = ada@example.org\n'
    )


def test_a_copy_loses_a_value_that_becomes_known_later(project, scratch_home, monkeypatch):
    put(scratch_home / ".profile", f"export DEPLOY={TOKEN}\n")
    assert TOKEN in project.sh("cat ~/.profile")
    monkeypatch.setenv("DEPLOY_TOKEN", TOKEN)
    assert project.sh("cat ~/.profile") == "true\n"


def test_copied_settings_lose_the_passwords_of_connections(project, scratch_home):
    put(
        scratch_home / ".bashrc",
        "export X='app:hunter2-a@tcp(db.invalid:3306)/x'\n"
        "alias db='sqlplus app/hunter2-b@db.invalid:1521/x'\n"
        "pg() { psql \"host=db.invalid password='hunter2 c'\"; }\n"
        "export REMOTE=git@github.com:org/repo.git\n",
    )
    lua = 'db = "postgres://app:%s@db.invalid/x"\nconnect({ host = h, password = ask() })\n'
    put(scratch_home / ".config/nvim/init.lua", lua % "hunter2-d")
    script = 'cd; . ./.bashrc; echo "$X,$REMOTE"; cat .config/nvim/init.lua .bashrc'
    seen = project.sh(script, env={"X": "given"})
    assert seen.startswith("given,git@github.com:org/repo.git\n" + lua % "withheld")
    assert "hunter2" not in seen
