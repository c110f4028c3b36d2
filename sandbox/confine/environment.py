"""The variables that a command needs changed to work in a sandbox."""

import os
import shlex
from collections.abc import Mapping

from cowtask.lazy import NamedTuple
from cowtask.sandbox.confine import proxies
from cowtask.sandbox.confine.certificates import CERTIFICATE_VARIABLES
from cowtask.sandbox.confine.host import CACHE_VARIABLES
from cowtask.sandbox.paths import within
from cowtask.sandbox.spec import KEPT

# They name sockets, sessions and folders of the host that are out of reach.
_UNREACHABLE = (
    *("COWTASK_SOCKET", "DBUS_SESSION_BUS_ADDRESS", "DBUS_SYSTEM_BUS_ADDRESS", "DISPLAY"),
    *("DOCKER_HOST", "GPG_AGENT_INFO", "GPG_TTY", "KITTY_LISTEN_ON", "NVIM", "OLDPWD"),
    *("SSH_AGENT_PID", "SSH_AUTH_SOCK", "SSH_TTY", "STY", "SWAYSOCK", "TEMP", "TMP", "TMUX"),
    *("TMUX_PANE", "VSCODE_GIT_IPC_HANDLE", "VSCODE_IPC_HOOK_CLI", "WAYLAND_DISPLAY"),
    *("XAUTHORITY", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME"),
    *("ZDOTDIR", "ZELLIJ"),
)
_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY")
_JAVA_OPTIONS = (
    *("JAVA_TOOL_OPTIONS", "_JAVA_OPTIONS", "JDK_JAVA_OPTIONS", "JAVA_OPTS", "GRADLE_OPTS"),
    *("MAVEN_OPTS", "MAVEN_ARGS", "SBT_OPTS"),
)
_PATH_LISTS = ("PATH", "PYTHONPATH", "VIRTUAL_ENV", "CONDA_PREFIX", *CERTIFICATE_VARIABLES)


class Surroundings(NamedTuple):
    """Where things are, as a command in the sandbox sees them."""

    workspace: str
    copy: str
    home: str
    temporary: str
    run: str
    own_network: bool
    mounted: bool
    """Whether it has mounts of its own: the caches are then in place, and /dev/pts is new."""
    hook: str | None = None
    proxy_port: int = 0
    ssh_settings: str | None = None
    """Their file, if ssh does not find it by itself."""
    moved: Mapping[str, str] | None = None
    """For a settings file that a variable names, the path of its copy in the home."""

    def environment(self, given: Mapping[str, str], cwd: str) -> dict[str, str]:
        env = {name: value for name, value in given.items() if name not in _UNREACHABLE}
        env.update(
            HOME=self.home,
            PWD=os.path.normpath(os.path.join(self.copy, cwd)),
            TMPDIR=self.temporary,
            # tmux resolves links, and its socket's path must stay short.
            TMUX_TMPDIR=self.temporary if self.mounted else self.run,
            XDG_RUNTIME_DIR=self.run,
        )
        # The cache and the copy are different mounts, and uv would warn about each link.
        env.setdefault("UV_LINK_MODE", "copy")
        if self.hook:
            env["COWTASK_SOCKET"] = self.hook
        for name, value in env.items():
            if self.moved and value in self.moved:
                env[name] = f"{self.home}/{self.moved[value]}"
        if self.own_network:
            self._set_proxy(env)
            for name in env:
                if name.startswith(KEPT) and proxies.is_variable(own := name.removeprefix(KEPT)):
                    env[name] = env.get(own, "")
        if not self.mounted:
            env = {name: value for name, value in env.items() if name not in CACHE_VARIABLES}
        for name in env.keys() & _PATH_LISTS:
            env[name] = os.pathsep.join(map(self._in_copy, env[name].split(os.pathsep)))
        return env

    def _set_proxy(self, env: dict[str, str]) -> None:
        for name, value in list(env.items()):
            if proxies.is_variable(name):
                del env[name]
            elif name.startswith("GIT_CONFIG_KEY_") and value.lower().endswith(".proxy"):
                env[name] += "-outside"  # Git stops if one of its numbered settings is missing.
        if not self.proxy_port:
            return
        values = dict.fromkeys(_PROXIES, f"http://127.0.0.1:{self.proxy_port}")
        values["NO_PROXY"] = "localhost,127.0.0.1,::1"
        for name, value in values.items():
            env[name] = env[name.lower()] = value
        # Cargo's settings come with its cache, uncopied. This variable outranks them.
        env["CARGO_HTTP_PROXY"] = env["HTTP_PROXY"]
        # Node's own fetch ignores the variables unless it is told.
        env.setdefault("NODE_USE_ENV_PROXY", "1")
        self._tell_java(env)
        if self.ssh_settings and ("GIT_SSH" not in env or "GIT_SSH_COMMAND" in env):
            ssh = env.get("GIT_SSH_COMMAND") or "ssh"
            env["GIT_SSH_COMMAND"] = f"{ssh} -F {shlex.quote(self.ssh_settings)}"

    def _tell_java(self, env: dict[str, str]) -> None:
        """A JVM takes its proxy and its folders from properties, not from the usual variables."""
        for name in env.keys() & _JAVA_OPTIONS:
            env[name] = proxies.without_java_proxy(env[name])
        options = [
            *(f"-D{scheme}.proxyHost=127.0.0.1" for scheme in ("http", "https")),
            *(f"-D{scheme}.proxyPort={self.proxy_port}" for scheme in ("http", "https")),
            "-Dhttp.nonProxyHosts=localhost|127.0.0.1|[::1]",
            # From 3.9 on, Maven passes over those unless it is told. Maven 4 renamed the switch.
            "-Daether.connector.http.useSystemProperties=true",
            "-Daether.transport.apache.useSystemProperties=true",
            f"-Duser.home={shlex.quote(self.home)}",
            *([] if self.mounted else [f"-Djava.io.tmpdir={shlex.quote(self.temporary)}"]),
            env.get("JAVA_TOOL_OPTIONS", ""),
        ]
        env["JAVA_TOOL_OPTIONS"] = " ".join(options).strip()

    def _in_copy(self, path: str) -> str:
        if self.copy == self.workspace or not os.path.isabs(path):
            return path
        real = os.path.realpath(path)
        return self.copy + real[len(self.workspace) :] if within(real, self.workspace) else path
