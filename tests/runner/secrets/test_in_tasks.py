"""Secrets as a user meets them: through real sandboxes and the real command."""

REAL = "API_KEY=hunter2-a\nDEBUG=true\nDB_PASSWORD='hunter2 b'\n"
COMMIT = ("commit", "--include-ignored", "--only", ".env")


def with_env(project, text=REAL):
    return project.write({".env": text, ".gitignore": ".env\n", "app.py": "x = 1\n"})


def test_an_awkward_file_shows_no_secret_and_keeps_its_bytes(each_level):
    real = (
        "\ufeffexport A_TOKEN=hunter2-a\r\n"
        "URL=postgres://shop:hunter2-b@localhost/shop\r\n"
        'B_KEY="hunter2-c\r\nhunter2-d"\r\n'
        "does not parse hunter2-e\r\n"
        "PORT=80\r\n"
    )
    project = with_env(each_level, real).write({"api/prod.env": REAL, ".env.example": "A_KEY=fill"})
    seen = project.sh("cat .env api/prod.env .env.example")
    assert "hunter2" not in seen
    assert "PORT=80" in seen
    assert "A_KEY=fill" in seen
    assert project.changes() == {}
    project.sh("sed -i s/PORT=80/PORT=81/ .env")
    project.cli(*COMMIT)
    assert project.read(".env") == real.replace("PORT=80", "PORT=81")


def test_a_reordered_file_commits_with_a_secret_rotated_meanwhile(project):
    with_env(project).sh("tac .env > /tmp/new; echo PORT=80 >> /tmp/new; cp /tmp/new .env")
    project.write({".env": REAL.replace("hunter2-a", "rotated-1")})
    project.cli(*COMMIT)
    assert project.read(".env") == (
        "DB_PASSWORD='hunter2 b'\nDEBUG=true\nAPI_KEY=rotated-1\nPORT=80\n"
    )
    project.cli("undo")
    assert project.read(".env") == REAL.replace("hunter2-a", "rotated-1")


def test_a_token_that_is_also_exported_is_seen_in_neither_place(project, monkeypatch):
    for name, value in {"HANDLE": "hunter2-a", "A_TOKEN": "hunter2-z", "B_TOKEN": "given"}.items():
        monkeypatch.setenv(name, value)
    seen = with_env(project).cli("run", "--env", "B_TOKEN", "--", "sh", "-c", "env; cat .env")
    assert "hunter2" not in seen.stdout + seen.stderr
    assert "B_TOKEN=given" in seen.stdout


def test_no_output_shows_a_real_value(project):
    project.write({".env": REAL}).sh("sed -i s/true/false/ .env")
    shown = []

    def look(*commands):
        for command in commands:
            for form in ([], ["--json"]):
                result = project.cli(*command.split(), *form)
                shown.append(result.stdout + result.stderr)

    look("status --all", "diff", "steps", "diff --step 1")
    shown.append(project.cli("show", "--file", ".env").stdout)
    project.cli("commit")
    assert project.read(".env") == REAL.replace("true", "false")
    look("diff --checkpoint 1", "history")
    project.cli("undo")
    project.sh("echo PORT=80 >> .env")
    project.write({".env": "NEW_KEY=hunter2-n\n" + REAL})
    look("sync", "diff")
    shown.append(project.sh("cat .env"))
    assert "NEW_KEY=" in shown[-1]
    assert [text for text in shown if "hunter2" in text] == []
    assert sum("DEBUG=false" in text for text in shown) >= 7


def test_a_damaged_mask_blocks_that_file_only(project):
    project.write({".env": REAL}).sh("sed -i '1s/.$//' .env; echo new > new.txt")
    result = project.cli("commit", "--approve", code=3)
    assert "damaged" in result.stdout + result.stderr
    assert (project.read(".env"), project.read("new.txt")) == (REAL, "new\n")


def test_a_mask_in_another_file_asks_and_is_never_replaced(project):
    with_env(project).sh("cp .env notes.txt")
    project.cli("commit", code=3)
    project.cli("commit", "--approve")
    assert "cowtask-mask-API_KEY" in project.read("notes.txt")


def test_a_tracked_file_is_not_masked_and_status_says_so(project):
    project.write({".env": REAL}).init_git()
    assert project.sh("cat .env") == REAL
    assert "not masked" in project.cli("status").stdout
