"""Which files other than `.env` hold secrets, by their names and contents, and in which form."""

from collections.abc import Callable

from cowtask import lazy
from cowtask.runner.secrets.guess import keys_in
from cowtask.runner.secrets.masks import Form, find_secrets, is_example

VERSION = 1
"""Raise this with any change to what is found, since searches keep their answers."""

OPENING = 16 << 10
"""A key shows in this many bytes at the start of its file."""
LARGEST = 1 << 20
"""A larger file is withheld, where a smaller one would have its values masked."""

# Packages bring keys for their own tests and servers, which are nobody's secret.
_PACKAGES = frozenset(
    ("node_modules", "site-packages", "dist-packages", "vendor", "bower_components", "Pods")
)

_NAMES: dict[str, Form] = {
    **dict.fromkeys((".npmrc", ".yarnrc.yml", ".pypirc", "pip.conf"), "settings"),
    **dict.fromkeys(("key.properties", "keystore.properties"), "settings"),
    **dict.fromkeys((".netrc", "_netrc"), "netrc"),
    **dict.fromkeys(("master.key", ".git-credentials", ".pgpass"), "whole"),
}
_STORES = (".p12", ".pfx", ".jks", ".keystore", ".ppk")
_KEYS = (".pem", ".key", ".p8", ".pk8", ".der", ".asc", ".priv")
_TEXTS = (".json", ".txt")
_ENDINGS = (*_NAMES, *_STORES, *_KEYS, *_TEXTS)
_SUGGESTS = lazy.pattern(r"key|cred|secret|service|account|adminsdk|^sa\b|^id_")

_HEX_KEY = lazy.pattern(rb"\s*[0-9a-fA-F]{32,128}\s*")
_PEM = lazy.pattern(rb"(?m)^(?:\xef\xbb\xbf)?[ \t]*-----BEGIN [A-Z ]{0,20}PRIVATE KEY")
# In DER a private key opens with its version, and a certificate with another sequence.
_DER_KEY = lazy.pattern(rb"(?s)\x30(?:[\x20-\x7f]|\x81.|\x82..)\x02\x01[\x00\x01]")
_LOGIN_JSON = lazy.pattern(
    rb'"(?:private_key"\s*:\s*"-----BEGIN|(?:client_secret|clientSecret)"\s*:\s*"[\w.~+/=-]{20})'
)


def is_package_folder(folder: str) -> bool:
    return not _PACKAGES.isdisjoint(folder.split("/"))


def is_plainly_other(name: str) -> bool:
    """A quick look that rules out most names. For the others, ask the next two functions."""
    name = name.lower()
    return not (name.endswith(_ENDINGS) or ".tf" in name or "." not in name[1:])


def is_likely(name: str) -> bool:
    """Whether a file's name suggests secrets, so that each search must look at it anew."""
    name = name.lower()
    named = _by_name(name) is not None or name.endswith(_KEYS)
    return named or (may_be_key(name) and _SUGGESTS.search(name) is not None)


def may_be_key(name: str) -> bool:
    """Whether people save keys under such a name."""
    return name.lower().endswith(_TEXTS) or "." not in name[1:]


def is_key(opening: bytes) -> bool:
    """Whether a file that opens so is a private key, or the login of a service account."""
    text = opening.lstrip(b"\xef\xbb\xbf \t\r\n")
    if text.startswith(b"{"):
        return _LOGIN_JSON.search(text) is not None
    is_age = b"AGE-SECRET-KEY-1" in text and any(keys_in(text))
    return is_age or (b"PRIVATE KEY" in text and _PEM.search(text) is not None)


def form_of(path: str, read: Callable[[int], bytes]) -> Form | None:
    """None if the file has nothing to hide. `read` gives up to so many of its first bytes."""
    name = path.rpartition("/")[2].lower()
    form = _by_name(name)
    # This one holds only the backend's settings, without which Terraform does not start.
    if f"/{path}".endswith("/.terraform/terraform.tfstate"):
        form = "literals"
    if form == "whole":
        return form if read(1) else None
    if form:
        data = read(LARGEST + 1)
        # UTF-16, as Windows' shell writes it, would show its values between the NULs.
        if len(data) > LARGEST or b"\0" in data:
            return "whole"
        return form if find_secrets(path, data, form) else None
    if not (name.endswith(_KEYS) or may_be_key(name)):
        return None
    opening = read(LARGEST if name.endswith(_KEYS) else OPENING)
    if opening.startswith((b"\xff\xfe", b"\xfe\xff")):
        opening = opening[2:].replace(b"\0", b"")
    raw = name.endswith(_KEYS) and (_HEX_KEY.fullmatch(opening) or _DER_KEY.match(opening))
    return "whole" if raw or is_key(opening) else None


def _by_name(name: str) -> Form | None:
    if name.endswith((".tfvars", ".tfvars.json")):
        return None if is_example(name) else "literals"
    is_state = name.endswith(".tfstate") or (".tfstate." in name and name.endswith(".backup"))
    # Android's tools sign every debug build with this one, whose password is published.
    if is_state or (name.endswith(_STORES) and name != "debug.keystore"):
        return "whole"
    return _NAMES.get(name)
