"""Where clients look for the authorities that they trust, outside a sandbox and in it."""

import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

BUNDLE, EXTRA, JAVA_STORE = "bundle.pem", "extra.pem", "java.p12"

# Each of these replaces a client's own list, so the bundle has the usual roots too.
_ALWAYS_SET = """
    AWS_CA_BUNDLE CARGO_HTTP_CAINFO CURL_CA_BUNDLE DENO_CERT GIT_SSL_CAINFO HTTPLIB2_CA_CERTS
    NIX_SSL_CERT_FILE PIP_CERT REQUESTS_CA_BUNDLE SSL_CERT_FILE npm_config_cafile
""".split()  # noqa: SIM905
# Node keeps its own list, and reads this file whenever it starts.
_NODES = "NODE_EXTRA_CA_CERTS"
VARIABLES = (*_ALWAYS_SET, _NODES, "NPM_CONFIG_CAFILE", "CODEX_CA_CERTIFICATE")
_SYSTEM_BUNDLES = (
    *("/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt"),
    *("/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"),
)
_LARGEST_FILE = 16 << 20
_CERTIFICATE = r"-----BEGIN CERTIFICATE-----[A-Za-z0-9+/=\s]+-----END CERTIFICATE-----"
_JAVA_OPTIONS, _JAVA_PROPERTY = "JAVA_TOOL_OPTIONS", "-Djavax.net.ssl.trustStore"
CHANGED = (*VARIABLES, _JAVA_OPTIONS)
"""The variables that `trusting` may set."""


def certificates_in(text: str) -> list[str]:
    """Each once. A private key that shares their file is left behind."""
    return list(dict.fromkeys(re.findall(_CERTIFICATE, text)))


def system_roots() -> str:
    return roots_in([path for path in _SYSTEM_BUNDLES if os.path.isfile(path)][:1])


def roots_in(files: Iterable[str], texts: Iterable[bytes] = ()) -> str:
    # npm's `ca` holds a certificate on one line.
    found = [text.decode("latin-1").replace("\\n", "\n") for text in texts]
    for path in dict.fromkeys(map(os.path.realpath, files)):
        if os.path.isfile(path):
            with suppress(OSError), open(path, encoding="latin-1") as file:
                found.append(file.read(_LARGEST_FILE))
    return "".join(f"{each}\n" for each in certificates_in("\n".join(found)))


def java_roots(env: Mapping[str, str]) -> str | None:
    """The store that the command's JVM would use."""
    named = re.findall(rf"""{_JAVA_PROPERTY}=["']?(/[^\s"']+)""", env.get(_JAVA_OPTIONS, ""))
    homes = [env.get("JAVA_HOME")]
    import shutil

    if java := shutil.which("java", path=env.get("PATH")):
        homes.append(str(Path(java).resolve().parent.parent))
    stores = (
        f"{home}/{folder}/security/{name}"
        for home in filter(None, homes)
        for folder in ("lib", "jre/lib")
        for name in ("jssecacerts", "cacerts")
    )
    return next(filter(os.path.isfile, (*named[-1:], *stores)), None)


def trusting(env: Mapping[str, str], folder: Path) -> dict[str, str]:
    """`env` for a command that is to trust the files in `folder`."""
    names = [name for name in VARIABLES if name in _ALWAYS_SET or name in env]
    java = f'"{_JAVA_PROPERTY}={folder / JAVA_STORE}" {_JAVA_PROPERTY}Type=PKCS12'
    # The new store has no password, and the last value of a property counts.
    if f"{_JAVA_PROPERTY}Password" in env.get(_JAVA_OPTIONS, ""):
        java += f" {_JAVA_PROPERTY}Password="
    java = f"{env.get(_JAVA_OPTIONS, '')} {java}".lstrip()
    files = dict.fromkeys(names, str(folder / BUNDLE)) | {_NODES: str(folder / EXTRA)}
    return {**env, **files, _JAVA_OPTIONS: java}
