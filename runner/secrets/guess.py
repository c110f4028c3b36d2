"""Which names, values and comments may be secret.

A value counts as secret unless it is plainly harmless. Some keys are known by their shape alone.
"""

import re
from collections.abc import Iterator

from cowtask import lazy
from cowtask.sandbox.passwords import passwords_in

# A literal prefix lets a search skip ahead, and bounded repeats keep it linear.
_SHAPES = (
    (b"-----BEGIN ", rb"[A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,6}-----[^-]{0,20}?[\w+/:, -]{20,80}"),
    (b"AKIA", rb"[A-Z2-7]{16}\b"),
    (b"ASIA", rb"[A-Z2-7]{16}\b"),
    (b"AIza", rb"[\w-]{35}"),
    (b"AGE-SECRET-KEY-1", rb"[A-Z0-9]{58}"),
    (b"GOCSPX-", rb"[\w-]{28}"),
    (b"SG.", rb"[\w-]{22}\.[\w-]{43}"),
    (b"dop_v1_", rb"[0-9a-f]{64}"),
    (b"gh", rb"[pousr]_[A-Za-z0-9]{36}"),
    (b"github_pat_", rb"\w{40,100}"),
    (b"glpat-", rb"[\w-]{20}"),
    (b"hf_", rb"[A-Za-z]{34}\b"),
    (b"hooks.slack.com/services/", rb"T\w{8,12}/B\w{8,12}/\w{24}"),
    (b"npm_", rb"[A-Za-z0-9]{36}\b"),
    (b"pypi-AgE", rb"[\w-]{50}"),
    (b"rk_live_", rb"[A-Za-z0-9]{20,100}"),
    (b"sk_live_", rb"[A-Za-z0-9]{20,100}"),
    (b"sk-", rb"(?:(?:ant|proj|svcacct|or)-[\w-]{20,200}|[A-Za-z0-9]{32,100})"),
    (b"xox", rb"[abeprs]-[0-9]{1,14}-[A-Za-z0-9-]{10,100}"),
)


def keys_in(data: bytes) -> Iterator[bytes]:
    """Each private key, or token of a well-known service, in `data`."""
    for prefix, rest in _SHAPES:
        if prefix not in data:
            continue
        literal = re.escape(prefix)
        for key in re.findall(literal + rb"(?<![A-Za-z0-9+]" + literal + b")" + rest, data):
            if b"EXAMPLE" not in key and b"xxxxxxxx" not in key.lower():
                yield key


_BOOLEANS = frozenset(b"true false yes no on off 0 1 null none".split())
_USUAL_WORDS = frozenset(
    b"development dev production prod staging test testing local localhost "
    b"trace debug info warn warning error auto utf-8 utf8 utc".split()
)

_SECRET_NAME = lazy.pattern(
    rb"secret|passw(?:or)?d|passphrase|credential|mnemonic|webhook|authorization"
    rb"|(?:token|(?:api|access|private|master|signing|license|ssh)key|(?:db|ssh)pass) "
    rb"| (?:keys?|pass|passcode|pwd?|pat|pin|salt|pepper|auth|cookie|jwt|bearer|t?otp|creds) "
)
_PLACE_NAME = lazy.pattern(rb"(?:file|path|dir|directory|folder|home|root|credentials) $")
_AMOUNT_NAME = lazy.pattern(
    rb" (?:port|ttl|timeout|expiry|expires|expiration|lifetime|age|length|size|rounds|limit"
    rb"|max|min|count|seconds|minutes|hours|days|ms) "
)
_LABEL_NAME = lazy.pattern(
    rb"(?:env|environment|host|hostname|hosts|domain|name|title|user|username|level|mode|region"
    rb"|zone|driver|adapter|backend|provider|connection|channel|database| db|schema|bucket|model"
    rb"|version|lang|language|locale| tz|format|type|algorithm|scheme|protocol|prefix|profile) $"
)
_ADDRESS_NAME = lazy.pattern(rb" (?:url|uri|endpoint|domain|issuer) $")
_LOGIN_NAME = lazy.pattern(rb" (?:user|userid|user id|login|logon|conn|connect|connection|dsn) $")
_ORACLE_LOGIN = lazy.pattern(
    rb"[A-Za-z][\w$#]*/(?![\w-]+\.(?:db|sqlite3?|json|toml|ya?ml)$)([^\s/@]+)"
)
_NAME_WORDS = lazy.pattern(rb"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")

_PIECES = lazy.pattern(rb"[A-Za-z0-9]+")
_PLAIN_PIECE = lazy.pattern(
    rb"\w{1,4}|[0-9]{1,5}|[A-Z]{1,12}|[A-Za-z][a-z]{1,17}(?:[A-Z][a-z]{2,12}){0,3}[0-9]{0,4}"
)
_REFERENCE = lazy.pattern(rb"\$[A-Z_]+(?![\w$])|\$\{\w+\}")
_SETTING_REFERENCE = lazy.pattern(rb"\$\{\w+(?:\?|:?-)?\}")
_NUMBER = lazy.pattern(
    rb"-?[0-9]{1,6}(?:\.[0-9]{1,6}){0,3}(?::[0-9]{1,5})?(?:ms|[smhd]|[KMG]i?B?)?"
)
_PATH = lazy.pattern(rb"(?:~|\.\.?|[A-Z]:)?[/\\][\w./\\: +~\x80-\xff-]*")
_RELATIVE_PATH = lazy.pattern(
    rb"[a-z.][a-z0-9_.-]*/[\w./-]*|[a-z_-]+\.(?:db|sqlite3?|log|json|toml|ya?ml)"
)
_LABEL = lazy.pattern(rb"[\w .,:/*\x80-\xff-]{1,80}")
_URL = lazy.pattern(rb"[a-z][a-z0-9+:]{0,30}://[\w.,:/~\[\]-]*(?:\?(?P<query>[\w=&.-]*))?")
_LOGIN = lazy.pattern(rb"://(?P<user>[^\s:/@]{0,200}):(?P<password>\S{1,500})@")
_LONG_WORD = lazy.pattern(rb"[A-Za-z0-9+]{12,}")
_SETTING = lazy.pattern(rb"(?<![\w-])([\w-]++)[\"']?[ \t]*+(?:[=:]|is )[ \t]*+\S")


def is_secret_name(name: bytes) -> bool:
    """Whether a variable's name says that it holds a secret."""
    return bool(_SECRET_NAME.search(_spaced(name)))


def is_harmless(name: bytes, value: bytes) -> bool:
    """Whether the command may see the value of a variable in a `.env` file."""
    # What a reference leads to is judged where it is set.
    text = _REFERENCE.sub(b"", value)
    if not text or value.lower() in _BOOLEANS:
        return True
    if passwords_of(name, text):
        return False
    words = _spaced(name)
    if _AMOUNT_NAME.search(words) and text.isdigit() and len(text) <= 12:
        return True
    if _PLACE_NAME.search(words) and _PATH.fullmatch(text):
        return True
    if not is_plain(text):
        return False
    if is_secret_name(name):
        return _is_about_secret(words, text)
    if _LABEL_NAME.search(words) or _PLACE_NAME.search(words):
        return bool(_LABEL.fullmatch(text)) or _is_open_url(text)
    shaped = any(shape.fullmatch(text) for shape in (_NUMBER, _PATH, _RELATIVE_PATH))
    return shaped or text.lower() in _USUAL_WORDS or _is_open_url(text)


def is_harmless_setting(name: bytes, value: bytes) -> bool:
    """Whether the command may see a value of a tool's own file, such as `.npmrc` or `.netrc`."""
    if not value or _SETTING_REFERENCE.fullmatch(value):
        return True
    if name == b"account" or (is_secret_name(name) and name != b"auth-type"):
        return value in (b"true", b"false")
    return name == b"machine" or not may_hold_secret(value)


def secret_part(value: bytes) -> tuple[int, int]:
    """The span to hide: only the password of a URL that is otherwise harmless, else all.

    Open tasks hold masks for these spans. With another span, a commit would put back a wrong value.
    """
    if login := _LOGIN.search(value):
        rest = value[: login.start("user")] + value[login.end() :]
        if _is_open_url(rest) and is_plain(rest) and is_plain(login["user"]):
            return login.span("password")
    return 0, len(value)


def passwords_of(name: bytes, value: bytes) -> list[bytes]:
    """The passwords in a variable that is a connection string, also as its driver decodes them."""
    found = passwords_in(value, whole=True)
    # Only the name tells Oracle's `user/password` from a path.
    if not found and b"/" in value and _LOGIN_NAME.search(_spaced(name)):
        found = [login[1]] if (login := _ORACLE_LOGIN.fullmatch(value)) else []
    if any(b"%" in password for password in found):
        from urllib.parse import unquote_to_bytes

        found += [unquote_to_bytes(password) for password in found]
    return found


def may_hold_secret(text: bytes) -> bool:
    """Whether free text, such as a comment, has a key, a login or a password in it."""
    return (
        bool(_LOGIN.search(text) or passwords_in(text))
        or any(keys_in(text))
        or not all(is_plain(word) for word in _LONG_WORD.findall(text))
        or any(is_secret_name(name) for name in _SETTING.findall(text))
    )


def is_plain(text: bytes) -> bool:
    """Whether text is made of words and small numbers, as no generated key is."""
    return all(_PLAIN_PIECE.fullmatch(piece) for piece in _PIECES.findall(text))


def _is_about_secret(words: bytes, text: bytes) -> bool:
    """Whether a name like TOKEN_URL or KEY_FILE holds what it says, and not the secret itself."""
    if _AMOUNT_NAME.search(words):
        return bool(_NUMBER.fullmatch(text))
    if _PLACE_NAME.search(words):
        return bool(_RELATIVE_PATH.fullmatch(text))
    return bool(_ADDRESS_NAME.search(words)) and b"webhook" not in words and _is_open_url(text)


def _is_open_url(text: bytes) -> bool:
    url = _URL.fullmatch(text)
    return url is not None and not is_secret_name(url["query"] or b"")


def _spaced(name: bytes) -> bytes:
    return b" %b " % b" ".join(_NAME_WORDS.findall(name)).lower()
