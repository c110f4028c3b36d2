"""The files of certificate authorities that the user's variables and settings name."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from cowtask.sandbox.confine.proxies import settings_file
from cowtask.sandbox.lookup import children, trace
from cowtask.sandbox.paths import nearest, within

CERTIFICATE_VARIABLES = """
    AWS_CA_BUNDLE CARGO_HTTP_CAINFO CODEX_CA_CERTIFICATE CURL_CA_BUNDLE DENO_CERT GIT_SSL_CAINFO
    GIT_SSL_CAPATH GRPC_DEFAULT_SSL_ROOTS_FILE_PATH HTTPLIB2_CA_CERTS NIX_SSL_CERT_FILE
    NODE_EXTRA_CA_CERTS NPM_CONFIG_CAFILE PIP_CERT REQUESTS_CA_BUNDLE SSL_CERT_DIR SSL_CERT_FILE
    npm_config_cafile
""".split()  # noqa: SIM905
_NAME_CERTIFICATES = (
    *(".npmrc", ".cargo/config.toml", ".config/pip/pip.conf", ".pip/pip.conf"),
    "Library/Application Support/pip/pip.conf",
)
_SETTINGS_VARIABLES = ("PIP_CONFIG_FILE", "NPM_CONFIG_USERCONFIG", "npm_config_userconfig")
_SYSTEM_SETTINGS = ("/etc/pip.conf", "/etc/xdg/pip/pip.conf", "/etc/npmrc")


def certificate_settings(env: Mapping[str, str], home: str, workspace: str) -> Iterator[str]:
    """The texts of the user's settings for pip, npm and Cargo. None is in the workspace."""
    usual = (settings_file(name, home, env) for name in _NAME_CERTIFICATES)
    for path in (*usual, *(env.get(name, "") for name in _SETTINGS_VARIABLES), *_SYSTEM_SETTINGS):
        if os.path.isabs(path) and os.path.isfile(path):
            real, links = trace(path)
            if not any(within(each, workspace) for each in (real, *links)):
                with suppress(OSError), open(real, errors="surrogateescape") as file:
                    yield file.read()


def certificate_files(settings: str) -> list[str]:
    """The paths that a text of such settings gives for authorities."""
    line = r"""(?m)^[ \t]*(?:cafile|cert|(?:http\.)?cainfo) *[=:] *["']?([^"'\r\n\0]*)"""
    return [path.rstrip() for path in re.findall(line, settings)]


def named_certificates(
    env: Mapping[str, str], home: str, workspace: str, system: Sequence[str]
) -> Iterator[str]:
    """The files of authorities that variables, or the user's settings, name.

    Folders within `system` are left out, since a sandbox sees those anyway.
    """
    named = [path for name in CERTIFICATE_VARIABLES for path in env.get(name, "").split(":")]
    for text in certificate_settings(env, home, workspace):
        named += (path for path in certificate_files(text) if path.startswith(("~", "/")))
    for path in dict.fromkeys(filter(None, named)):
        path = path.rstrip()
        path = os.path.abspath(home + path[1:] if path.startswith("~/") else path)
        files = [path]
        if os.path.isdir(path) and not nearest(os.path.realpath(path), system):
            # OpenSSL looks only for hashed names, and keys may lie beside those.
            files = [each for each in children(path) if re.search(r"/[0-9a-f]{8}\.r?\d+$", each)]
        yield from filter(os.path.isfile, files)
