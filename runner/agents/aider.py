"""aider. It has no hooks, so a run is one turn, with a step whenever writing goes quiet.

It loads `.env` files over its environment, so a mask would replace its key. The file that
`--env-file` names is loaded last. Ours sets aider's own variables again, from others that hold
their real values.
"""

import os
import re
import zlib
from collections.abc import Iterator, Mapping
from itertools import pairwise
from pathlib import Path

from cowtask.runner.agents import configs
from cowtask.runner.agents.protocol import (
    PROVIDERS,
    USUAL_HOSTS,
    USUAL_KEYS,
    Addresses,
    Agent,
    ApiKey,
    LeftOut,
    Variables,
    Visit,
    base_urls,
    outside,
)
from cowtask.runner.secrets.guess import is_harmless, is_secret_name
from cowtask.runner.secrets.masks import variables_in
from cowtask.sandbox.confine import proxies
from cowtask.sandbox.network import trust
from cowtask.sandbox.spec import KEPT

_CONFIG, _OWN_KEYS = ".aider.conf.yml", ".aider/oauth-keys.env"
_PROVIDER_SETTING = r"\w+_API_(?:BASE|VERSION|TYPE)|OPENAI_\w+|ANTHROPIC_\w+|VERTEXAI_\w+"


class Aider(Agent):
    name = "aider"
    packages = ("aider-chat",)
    hosts = USUAL_HOSTS
    key_variables = (
        *(*USUAL_KEYS, "AZURE_API_KEY", "COHERE_API_KEY", "OLLAMA_API_KEY", "LM_STUDIO_API_KEY"),
        *("AIDER_API_KEY", "AIDER_OPENAI_API_KEY", "AIDER_ANTHROPIC_API_KEY"),
    )
    lists_of_keys = ("AIDER_API_KEY",)
    keys_in_urls = ("GEMINI_API_KEY",)
    project_files = (".env", _CONFIG)
    folder = ".aider"
    settings = (
        *(_CONFIG, ".aider.model.settings.yml", ".aider.model.metadata.json"),
        *(".aider/analytics.json", ".aider/installs.json"),
    )

    def resume(self, session: str | None) -> tuple[str, ...]:
        return ("--restore-chat-history",)

    def variables(self, visit: Visit) -> Variables:
        flagged = _flagged_file(visit)
        named = flagged or _configured_file(visit)
        usual = (self.real(_OWN_KEYS), self.real(".env"), visit.workspace / ".env")
        loaded: dict[str, str] = {}
        again: dict[str, str] = {}
        unmasked: dict[str, bool] = {}
        for file in (*usual, visit.cwd / ".env", named or usual[-1]):
            in_project = file.is_relative_to(visit.workspace)
            is_aiders = file in (usual[0], named) and not in_project
            text = os.fsencode(configs.text_of(file))
            for name, written in variables_in(text, colons=False).items():
                # A project must not be able to ask for a variable that is withheld.
                known = {**(visit.env if in_project else os.environ), **loaded}
                value = _expanded(written, known)
                harmless = is_harmless(name.encode(), os.fsencode(value))
                if not (is_aiders or self._is_own(name)):
                    if in_project:
                        loaded[name] = value
                    if in_project and not harmless and name in visit.env:
                        again[name] = visit.env[name]
                    elif file == named and harmless:
                        again[name] = value
                    elif in_project and (proxies.is_variable(name) or name in trust.VARIABLES):
                        # The sandbox may need its own value, which it then gives the holder.
                        again[name] = value if harmless else ""
                    continue
                loaded[name] = value
                unmasked[name] = in_project and not harmless
                if (
                    name in again
                    or file == named
                    or not (in_project and harmless and value == written)
                ):
                    again[name] = value
        if not again:
            return Variables()
        lines = "".join(f"{name}=${{{KEPT}{name}}}\n" for name in sorted(again))
        ours = f"{zlib.crc32(lines.encode()):08x}.env"
        env = {KEPT + name: value for name, value in again.items()}
        env["AIDER_ENV_FILE"] = path = str(visit.folder / ours)
        last = ("--env-file", path) if flagged else ()
        return Variables(env, {ours: lines}, last, tuple(filter(unmasked.get, unmasked)), again)

    def key_addresses(self, visit: Visit) -> Addresses:
        env = dict(visit.env)
        named = _flagged_file(visit) or _configured_file(visit)
        for file in (self.real(_OWN_KEYS), self.real(".env"), named):
            if file and not file.is_relative_to(visit.workspace):
                env |= variables_in(os.fsencode(configs.text_of(file)), colons=False)
        hosts = {**PROVIDERS, "COHERE_API_KEY": "api.cohere.ai"}
        found = {
            name: [*filter(None, [hosts.get(name)]), *base_urls(env, name)]
            for name in self.key_variables
        }
        config = configs.text_of(self.real(_CONFIG))
        found["COHERE_API_KEY"].append("api.cohere.com")
        found["OPENAI_API_KEY"] += (
            *re.findall(r"""(?m)^openai-api-base: *['"]?([^\s'"]+)""", config),
            *_flagged(visit, "--openai-api-base"),
            *base_urls(env, "AIDER_OPENAI_API_KEY"),
        )
        for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY"):
            found[f"AIDER_{name}"] = found[name]
        return found

    def stored_keys(self, visit: Visit, addresses: Addresses) -> Iterator[ApiKey]:
        config = configs.text_of(self.real(_CONFIG))
        listed = re.search(r"(?m)^api-key:(.*(?:\n[ \t]*-.*)*)", config)
        pairs = f"{listed[1] if listed else ''} {visit.env.get('AIDER_API_KEY', '')}"
        for provider, key in (
            *re.findall(r"""(?m)^(\w+)-api-key: *['"]?([^\s'"]+)""", config),
            *re.findall(r"""(\w+)=([^\s'",\]]+)""", pairs),
        ):
            name = f"{provider.upper()}_API_KEY"
            yield ApiKey(name, key, addresses.get(name, ()))

    def left_out(self, visit: Visit) -> Iterator[LeftOut]:
        file = self.real(".env")
        if not all(
            map(self._is_own, variables_in(os.fsencode(configs.text_of(file)), colons=False))
        ):
            yield from outside(visit, "the other programs' variables in ~/.env", file)
        listed = re.search(r"(?m)^read:(.*(?:\n[ \t]*-.*)*)", configs.text_of(self.real(_CONFIG)))
        for word in re.findall(r"""(?<![\w.])~?/[^\s,\]'"]+""", listed[1] if listed else ""):
            path = Path(os.path.expanduser(word))
            if not path.is_relative_to(visit.workspace):
                yield from outside(visit, f"{path.name}, which its settings name", path)

    def _is_own(self, name: str) -> bool:
        if name in self.key_variables or name.startswith("AIDER_"):
            return True
        return bool(re.fullmatch(_PROVIDER_SETTING, name)) and not is_secret_name(name.encode())


def _flagged(visit: Visit, option: str) -> list[str]:
    words = [part for word in visit.argv for part in re.split(rf"(?<=^{option})=", word)]
    return [value for flag, value in pairwise(words) if flag == option]


def _flagged_file(visit: Visit) -> Path | None:
    named = _flagged(visit, "--env-file")
    return _at(visit, named[-1]) if named else None


def _configured_file(visit: Visit) -> Path | None:
    if named := visit.env.get("AIDER_ENV_FILE"):
        return _at(visit, named)
    for folder in (visit.cwd, visit.workspace, Path.home()):
        text = configs.text_of(folder / _CONFIG)
        if found := re.search(r"""(?m)^env-file: *['"]?([^\s'"#\0]+)""", text):
            file = _at(visit, found[1])
            # A project must not be able to ask for a file outside it.
            allowed = folder == Path.home() or file.is_relative_to(visit.workspace)
            return file if allowed else None
    return None


def _at(visit: Visit, path: str) -> Path:
    return Path(os.path.normpath(visit.cwd / path))


def _expanded(value: str, known: Mapping[str, str]) -> str:
    reference = r"\$\{([^}:]*)(?::-([^}]*))?\}"
    return re.sub(reference, lambda found: known.get(found[1], found[2] or ""), value)
