"""Gemini CLI. Its hooks come as an extension in the private home."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import MappingProxyType
from typing import Any

from cowtask.runner.agents import configs, payloads
from cowtask.runner.agents.protocol import (
    HISTORY,
    SERVER_LOGINS,
    Addresses,
    Agent,
    Event,
    Injection,
    KeptBack,
    Kind,
    LeftOut,
    Login,
    Variables,
    Venue,
    Visit,
    google_login,
    outside,
)
from cowtask.runner.secrets.guess import is_secret_name
from cowtask.runner.secrets.masks import variables_in

_KINDS: dict[str, Kind] = {
    "SessionStart": "start",
    "BeforeAgent": "prompt",
    "BeforeTool": "before",
    "AfterTool": "after",
    "Notification": "ask",
    "AfterAgent": "stop",
    "SessionEnd": "end",
}
_PASSIVE = (
    *("read_file", "read_many_files", "list_directory", "glob", "grep_search", "web_fetch"),
    *("google_web_search", "write_todos", "ask_user", "activate_skill", "invoke_agent"),
)
_EXTENSION = ".gemini/extensions/cowtask"
_TRUST, _TRUST_MOVED_BY = ".gemini/trustedFolders.json", "GEMINI_CLI_TRUSTED_FOLDERS_PATH"
_STORED_KEY = ".gemini/gemini-credentials.json"
# It takes only these from a `.env` file while the folder is not trusted.
_ALWAYS_LOADED = (
    "GEMINI_API_KEY",
    "GOOGLE_API_KEY",
    "GOOGLE_CLOUD_PROJECT",
    "GOOGLE_CLOUD_LOCATION",
)
_OWN_VARIABLE = r"GEMINI_(?!CLI_HOME)\w+|GOOGLE_(?:CLOUD|GEMINI|GENAI|VERTEX)_\w+"


class Gemini(Agent):
    name = "gemini"
    packages = ("@google/gemini-cli",)
    hosts = (
        *("generativelanguage.googleapis.com", "cloudcode-pa.googleapis.com"),
        "oauth2.googleapis.com",
    )
    key_variables = ("GEMINI_API_KEY", "GOOGLE_API_KEY")
    project_files = (".env", ".gemini/.env")
    folder = ".gemini"
    settings = (
        *(
            f".gemini/{name}"
            for name in (
                *("settings.json", "keybindings.json", "GEMINI.md", "google_accounts.json"),
                *("agents", "commands", "hooks", "policies", "skills/*", "extensions/*"),
                *("acknowledgments", "mcp-server-enablement.json", "policy_integrity.json"),
                "trusted_hooks.json",
            )
        ),
        ".agents/skills/*",
    )
    configs = (".gemini/settings.json", ".gemini/extensions/*/.gemini-extension-install.json")
    instructions = (".gemini/GEMINI.md",)
    relocated = (
        *(".gemini/extensions/extension-enablement.json", ".gemini/trusted_hooks.json"),
        ".gemini/acknowledgments/*",
    )
    key_files = (_STORED_KEY,)
    moved_by = MappingProxyType({"GEMINI_CLI_HOME": "."})
    path_variables = (
        *("GEMINI_SYSTEM_MD", "GEMINI_CLI_SYSTEM_SETTINGS_PATH"),
        "GEMINI_CLI_SYSTEM_DEFAULTS_PATH",
    )
    login = Login(
        ".gemini/oauth_creds.json", ("access_token", "refresh_token", "id_token", "expiry_date")
    )
    has_hooks = True

    def resume(self, session: str | None) -> tuple[str, ...]:
        return ("--resume", session or "latest")

    def inject(self, venue: Venue) -> Injection:
        hooks = payloads.hook_table(_KINDS, venue.client, payloads.PATIENCE_SECONDS * 1000)
        manifest = {"name": "cowtask", "version": "1.0.0"}
        return Injection(
            home_files={
                f"{_EXTENSION}/gemini-extension.json": json.dumps(manifest),
                f"{_EXTENSION}/hooks/hooks.json": json.dumps({"hooks": hooks}),
            }
        )

    def event(self, payload: Mapping[str, Any]) -> Event | None:
        return payloads.read_event(payload, _KINDS, _PASSIVE)

    def extracts(self, visit: Visit) -> dict[str, Any]:
        """The user's answer for this workspace, and their rules for the folders in it."""
        rules = {visit.workspace: self._trust_in(visit.workspace)} | {
            folder: self._trust_in(folder)
            for _, folder, _ in self._trust_rules()
            if folder.is_relative_to(visit.workspace)
        }
        inside = {
            str(visit.copy / folder.relative_to(visit.workspace)): (
                "TRUST_FOLDER" if trusted else "DO_NOT_TRUST"
            )
            for folder, trusted in rules.items()
            if trusted is not None
        }
        return {_TRUST: inside} if inside or self._trust_rules() else {}

    def variables(self, visit: Visit) -> Variables:
        """It loads one `.env` file, and the environment wins over that."""
        env = {_TRUST_MOVED_BY: str(visit.home / _TRUST)} if _TRUST_MOVED_BY in os.environ else {}
        if (file := self._env_file(visit)) is None:
            return Variables(env)
        trusted, own_file = self._is_trusted(visit), file == self.real(".gemini/.env")
        text = configs.text_of(file)
        for name, value in variables_in(os.fsencode(text), colons=True).items():
            own = re.fullmatch(_OWN_VARIABLE, name) and not is_secret_name(name.encode())
            wanted = name in _ALWAYS_LOADED or (trusted and (own or own_file))
            if wanted and name not in visit.env:
                env[name] = value
        keys = tuple(name for name in self.key_variables if env.get(name))
        unmasked = keys if file.is_relative_to(visit.workspace) else ()
        return Variables(env, unmasked=unmasked, loaded=env)

    def key_addresses(self, visit: Visit) -> Addresses:
        file = self._env_file(visit)
        is_users = file in (self.real(".gemini/.env"), self.real(".env"))
        text = os.fsencode(configs.text_of(file)) if file and is_users else b""
        env = {**variables_in(text, colons=True), **visit.env}
        usual = env.get("GOOGLE_GEMINI_BASE_URL") or self.hosts[0]
        vertex = ["aiplatform.googleapis.com"]
        if region := env.get("GOOGLE_CLOUD_LOCATION"):
            vertex.append(f"{region}-{vertex[0]}")
        if url := env.get("GOOGLE_VERTEX_BASE_URL"):
            vertex = [url]
        return {"GEMINI_API_KEY": [usual], "GOOGLE_API_KEY": [usual, *vertex]}

    def kept_back(self, visit: Visit) -> Iterator[KeptBack]:
        yield self._own(".gemini/tmp", HISTORY)
        yield self._own(".gemini/mcp-oauth-tokens.json", SERVER_LOGINS)

    def left_out(self, visit: Visit) -> Iterator[LeftOut]:
        file = self._env_file(visit)
        if file and file != self.real(".gemini/.env") and not file.is_relative_to(visit.workspace):
            yield from outside(visit, f"the other programs' variables in {file}", file)
        login = self._setting("security", "auth").get("selectedType")
        if login == "vertex-ai" and "GOOGLE_API_KEY" not in visit.env:
            yield from google_login(visit)
        has_key = "GEMINI_API_KEY" in visit.env or self.real(_STORED_KEY).exists()
        if login == "gemini-api-key" and not has_key:
            yield LeftOut("the key in your keyring", "--env GEMINI_API_KEY=KEY")

    def _setting(self, *keys: str) -> dict[str, Any]:
        return configs.table(configs.read(self.real(".gemini/settings.json")), *keys)

    def _trust_rules(self) -> list[tuple[int, Path, bool]]:
        """Each rule's weight, its folder, and whether it trusts that."""
        rules = configs.read(Path(os.environ.get(_TRUST_MOVED_BY) or self.real(_TRUST)))
        return [
            (
                len(path),
                Path(os.path.realpath(os.path.dirname(path) if level == "TRUST_PARENT" else path)),
                level != "DO_NOT_TRUST",
            )
            for path, level in rules.items()
            if level in ("TRUST_FOLDER", "TRUST_PARENT", "DO_NOT_TRUST") and "\0" not in path
        ]

    def _trust_in(self, folder: Path) -> bool | None:
        rules = (rule for rule in self._trust_rules() if folder.is_relative_to(rule[1]))
        return max(rules, key=lambda rule: rule[0], default=(0, folder, None))[2]

    def _is_trusted(self, visit: Visit) -> bool:
        told = visit.env.get("GEMINI_CLI_TRUST_WORKSPACE")
        if told == "false" or visit.env.get("GEMINI_RESTRICTED_MODE") == "true":
            return False
        asks = self._setting("security", "folderTrust").get("enabled", True)
        return told == "true" or not asks or bool(self._trust_in(visit.cwd))

    def _env_file(self, visit: Visit) -> Path | None:
        names = [".gemini/.env"] * self._is_trusted(visit)
        ignores = self._setting("advanced").get("ignoreLocalEnv") or "--ignore-env" in visit.argv
        home = self.real(".")
        for folder in (visit.cwd, *visit.cwd.parents, home):
            for name in names if ignores and folder != home else (*names, ".env"):
                if os.path.exists(folder / name):
                    return folder / name
        return None
