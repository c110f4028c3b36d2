"""Finding the passwords in connection strings, and in the command lines of database clients.

The runner asks about variables, comments and titles; the sandbox asks about the settings that it
copies. Each pattern is compiled only when its sign is in the text, and has bounded repeats.
"""

import re
from collections.abc import Iterator

Span = tuple[int, int]

_START = rb"""(?<![^\s"'`=,;(\[{<])"""
# A password runs to the last `@`, since it may hold one. It holds a quote only if it must.
_UP_TO_AT = rb"""(?P<password>(?:(?!://)[^\s"']){1,500}|(?:(?!://)\S){1,500})@"""
_HOST = rb"(?=(?P<host>[\w(/\[][^\s\"'`]{0,200}))"

# postgres://user:password@host. Azure's user names have an `@` of their own.
_URL = rb"(?P<scheme>[\w+]{0,30})://(?P<user>[^\s:/]{0,200}):" + _UP_TO_AT + b"(?=(?P<host>.{0,9}))"
_URL_WITH_SPACES = rb"\A[\w+:]{1,30}://[^\s:/]{0,200}:(?!\d+\b)(?P<password>[^@]{1,500})@[\w\[]"
# In these URLs a login without a colon is a password or a token.
_TOKEN_URL = rb"\b(?:rediss?|valkeys?|nats|tls)://(?P<password>[^\s:/@]{1,500})@"
# user:password@tcp(host)/db, user:password@account/db
_COLON = _START + rb"(?P<user>(?:[0-9]{0,9}[A-Za-z_][\w.@%+-]{0,100})?):(?!//)" + _UP_TO_AT + _HOST
_GO = rb"""[\w.-]:(?P<password>[^\n]{1,200})@(?:tcp[46]?|unix|cloudsql[\w-]{0,20})\("""
# user/password@host:1521/service, alone or after jdbc:oracle:thin:
_SLASH = (
    rb"(?:(?P<driver>(?i:oracle:(?:thin:|oci8?:|kprb:|//)))|" + _START + b")"
    rb"""(?P<user>[A-Za-z][\w$#.\[\]-]{0,100}|\\?"[\w$#.@ -]{1,100}\\?")/"""
    rb"""(?:\\?"(?P<quoted>[^"\n]{1,200}?)\\?"@|""" + _UP_TO_AT + b")" + _HOST
)
_AFTER_DRIVER = rb"(?i:oracle:(?:thin|oci8?):)[^\s/@]{1,100}/(?P<password>[^@]{1,200})@"
_AS_ROLE = (
    _START + rb"""[A-Za-z][\w$#.]{0,100}/(?P<password>[^\s@]{1,200}) (?i:as sys[a-z]{2,6})\b"""
)

_ADDRESS = (
    rb"(?i)//|\w*\(|(?:tcps?|ldaps?)://|\[[0-9a-f:]+\]|[\w.-]+:[0-9]{2,5}(?![\w.])"
    rb"|(?:localhost|[0-9]{1,3}(?:\.[0-9]{1,3}){3})(?![\w.])"
)
_DIGEST = rb"sha(?:256|384|512)[:-]"
# What follows the `@` of a package, an image, an action or a systemd unit.
_NO_HOST = (
    rb"v?[0-9]+\.[0-9x]+(?![a-z])|[0-9]{4}-[0-9]{2}\b|[1-4]x\.[a-z]{3,4}(?![\w./])"
    rb"|(?:v?[0-9]{1,6}(?:-(?:alpha|beta|rc)[0-9.]*)?|[0-9a-f]{7,64}(?!/))(?![\w-]|\.\w)"
    rb"|(?:refs|releases?|feat|feature|fix)/|[\w.-]+\.(?:service|socket|timer)\b"
)
_BRANCH = (
    rb"(?:main|master|trunk|develop|HEAD|latest|next|stable|beta|alpha|canary|nightly|lts)"
    rb"(?![\w.-])"
)
_GENERATED = rb"(?=.*[a-z])(?=.*[A-Z])(?=.*[0-9])[^/]*\Z"
_PORT_AND_KEYS = rb"[0-9]{2,5}(?:[/,][^=]{0,200})?[;?:,][\w .]{1,40}=[^=]"
_WEB = rb"https?|ssh|git|docker|oci|oras"
_NO_USERS = frozenset(
    b"mailto sip sips xmpp acct smtp arn urn jdbc npm jsr pkg github gitlab serviceaccount group "
    b"from to cc bcc email author reply-to contact".split()
)
_KERBEROS = rb"(?:_HOST|admin|localhost|[\w-]+(?:\.[\w-]+)+)@[A-Z0-9-]+(?:\.[A-Z0-9-]+)+(?![\w/:])"

_KEY = (
    rb"(?i)(?:password|passwd|passphrase|passcode|secret|token"
    rb"|(?:account|access|api|private|shared|pragma|encryption|crypto|cipher|hex)[_ -]?key"
    rb"|(?<=[?&])_?key|sshpass|(?<![a-z])(?:pwd|pass|psw|sig|auth))"
    rb"""(?:[ \t]{0,9}=(?![=>])|=>(?=\w)|(?<=[{,] password): (?=\w+[,}])"""
    rb"""|\\?["'][ \t]{0,9}(?::|=>)(?=[ \t]{0,9}\\?["']))"""
)
_KEY_SIGNS = (b"pass", b"pwd", b"psw", b"secret", b"token", b"key", b"sig", b"auth")
_OTHER_KEY = (
    rb"(?i)://|jdbc:|dbi:|file:|sqlite|LoginModule|:[0-9]{2,5},|[{,] ?(?:host|user): "
    rb"|\b(?:psql|pg_\w+|mysql\w*|redis-cli|sqlcmd|sshpass) "
    rb"|(?<![a-z])(?:host(?:name|addr)?|server|source|dsn|ssl(?:mode)?|security(?: info)?|encrypt"
    rb"|driver|provider|database|dbname|port|uid|user(?:[ _]?(?:id|name))?|account(?:name)?"
    rb"""|endpoint|(?:access)?keyname)\\?["']?[ \t]{0,9}(?:=|(?<=["']):)"""
)
_ENCLOSED = (
    rb"""[ \t]{0,9}(?:\{(?!\{)((?:[^}\n]|\}\}){0,500})\}|\\"([^\n]{0,500}?)\\"|"""
    rb""""(?![\s;]*$)((?:[^"\\\n]|\\.|""){0,500})"|'(?![\s;]*$)((?:[^'\\\n]|\\.|''){0,500})')"""
)
_CHARACTER = rb"""(?:[^\s"'%b]|["'](?=\w))"""
_IN_QUERY = rb"(%b{1,500})" % (_CHARACTER % b"&")
_TO_SEMICOLON = rb"[ \t]{0,9}(%b{1,500}+(?: %b{1,500}+){0,9})" % ((_CHARACTER % b";",) * 2)
_TO_SPACE = rb"((?:\\ |(?![;,][\w .]{1,30}=)%b){1,500})" % (_CHARACTER % b"")

_ARGUMENT = rb"""(?:"([^"\n]{1,200})"|'([^'\n]{1,200})'|([^\s"';|&-][^\s"';|&]{0,200}))"""
_OPTIONS = rb"(?: [^\n;|&]{0,300}?)? "
_NO_PORTS = rb"(?! ?[0-9.]+:[0-9])"
_CLIENTS = (
    (rb"mysql|mariadb", rb"\w{0,9}" + _OPTIONS + b"-p" + _NO_PORTS),
    (rb"redis-cli|valkey-cli", _OPTIONS + b"-a "),
    (rb"sqlcmd|bcp", _OPTIONS + b"-P ?"),
    (rb"mongo", rb"(?:sh|dump|restore|export|import)?" + _OPTIONS + b"-p" + _NO_PORTS + b" ?"),
    (rb"--pass", rb"(?:word|wd)[ =]"),
    (rb"sshpass", b" -p ?"),
    (rb"curl", _OPTIONS + rb"""(?:-u ?|--user[ =])["']?[^\s:"']{0,100}:"""),
    (rb"sqlplus|sqlldr|expdp|impdp", rb" (?:-\w+ ){0,5}(?:userid=)?\w{1,100}/(?![^\s;|&]*@)"),
    (rb"connect to|CONNECT TO", rb" \w{1,30} (?i:user \S{1,60} using) "),
)
_PGPASS = rb"\A(?![0-9a-f:]+\Z)[\w.*-]+:[0-9]{4,5}:[\w*-]+:[A-Za-z_][\w.@-]*:(?P<password>.+)"

_STANDS_IN = (
    rb"(?i:true|false|yes|no|none|null)|\$\{(?:.*\}.*|\w+:?[-?=].*)|\$\(.*|\{\{.*|<[\w -]+>"
    rb"|%s|\*+|\?"
)
_VARIABLE = rb"\$[A-Z_][A-Z0-9_]*"


def password_spans(text: bytes, *, whole: bool = False) -> list[Span]:
    """Where the passwords stand, in order and apart.

    A `whole` text is one variable's value: no shell will expand it, and a space does not end it.
    """
    found = [*_after_keys(text), *_in_commands(text)]
    if b"@" in text:
        found += _in_logins(text)
    if b" as sys" in text.lower():
        found += (login.span("password") for login in re.finditer(_AS_ROLE, text))
    if whole and not found:
        found += _in_value(text)
    spans: list[Span] = []
    for start, end in sorted(found):
        password = text[start:end]
        if re.fullmatch(_STANDS_IN, password) or (not whole and re.fullmatch(_VARIABLE, password)):
            continue
        if spans and start <= spans[-1][1]:
            spans[-1] = (spans[-1][0], max(end, spans[-1][1]))
        elif password:
            spans.append((start, end))
    return spans


def passwords_in(text: bytes, *, whole: bool = False) -> list[bytes]:
    return [text[start:end] for start, end in password_spans(text, whole=whole)]


def without_passwords(code: bytes) -> bytes:
    """A script or settings with a word for each password. Its quotes stay, so that it parses."""
    parts, at = [], 0
    for start, end in password_spans(code):
        password = code[start:end]
        before = code[code.rfind(b"\n", 0, start) + 1 : start]
        quoted = before.count(b'"') % 2 or before.count(b"'") % 2
        # Code such as `connect(host=h, password=ask())` gives none away, and must still run.
        if quoted or not re.search(rb"[,({] ?[\w.]+ ?= ?\Z| = \Z", before[-60:]):
            password = re.sub(rb"""(?:[^"'`\\]|\\.)+""", b"withheld", password)
        parts += [code[at:start], password]
        at = end
    return b"".join((*parts, code[at:]))


def _in_value(text: bytes) -> Iterator[Span]:
    if b"@" in text:
        patterns = [_URL_WITH_SPACES, _GO, _AFTER_DRIVER]
    else:
        patterns = [_PGPASS] if text.count(b":") >= 4 else []
    if text[:4].lower() == b"dbi:":
        patterns.append(rb"\|[\w.-]*\|(?P<password>.+)")
    for pattern in patterns:
        if found := re.search(pattern, text):
            yield found.span("password")


def _in_logins(text: bytes) -> Iterator[Span]:
    if b"://" in text:
        yield from (url.span("password") for url in re.finditer(_URL, text) if _is_login(url))
        yield from (url.span("password") for url in re.finditer(_TOKEN_URL, text))
    for login in re.finditer(_COLON, text) if b":" in text else ():
        on_drive = len(login["user"]) == 1 and login["password"].startswith((b"/", b"\\"))
        if not login["user"] and not re.match(_ADDRESS, login["host"]):
            continue
        is_label = login["user"].lower() in _NO_USERS and not re.match(rb"\w+\(", login["host"])
        if not is_label and not on_drive and _names_host(login):
            yield login.span("password")
    for login in re.finditer(_SLASH, text) if b"/" in text else ():
        if login["quoted"]:
            yield login.span("quoted")
        elif login["driver"] or _is_oracle_login(login):
            yield login.span("password")


def _is_login(url: re.Match[bytes]) -> bool:
    """In `https://host:8080/@scope` and `docker://image:tag@sha256:…` the colon starts no login."""
    if re.match(_DIGEST, url["host"]):
        return False
    if re.match(_PORT_AND_KEYS, url["password"]):
        return False
    has_port = re.match(rb"[0-9]{1,5}[/?]", url["password"])
    is_host = b"@" in url["user"] or re.fullmatch(_WEB, url["scheme"].rpartition(b"+")[2])
    return not (has_port and is_host)


def _names_host(login: re.Match[bytes]) -> bool:
    host = login["host"]
    if re.match(_DIGEST, host):
        return False
    # In `one@host:22,two@host:22` the first address only looks like a login.
    if b"@" in login["user"] and re.match(rb"[0-9]{1,5}[,;/]", login["password"]):
        return False
    if re.match(_ADDRESS, host):
        return True
    if re.match(_BRANCH, host):
        # `org/repo@main` reads like a login, so only a password that looks generated counts.
        return bool(re.match(_GENERATED, login["password"]))
    if re.match(rb"[\w.-]+:[A-Za-z_~/]", host):
        # A database's name or file may follow the colon, but so may a remote's or a listed path.
        is_remote = host.endswith(b".git") or re.search(rb"\b(?:git|hg)\Z", login["password"])
        if is_remote or re.match(rb"[/~]|.*=.", login["password"].rstrip(b"=")):
            return False
    return not re.match(_NO_HOST, host)


def _is_oracle_login(login: re.Match[bytes]) -> bool:
    password, host = login["password"], login["host"]
    is_path = host.startswith(b"/") and not host.startswith(b"//")
    if is_path or not _names_host(login) or re.match(_KERBEROS, password + b"@" + host):
        return False
    # With more slashes it is a path, unless an address follows.
    return b"/" not in password or bool(
        re.match(_ADDRESS, host) or re.match(rb"[\w-]+(?:\.[\w-]+)+/\w", host)
    )


def _after_keys(text: bytes) -> Iterator[Span]:
    """`Password=` and its like, where other keys near it show a connection string."""
    lower = text.lower()
    if not any(sign in text for sign in (b"=", b'":', b"':", b"word: ")) or not any(
        sign in lower for sign in _KEY_SIGNS
    ):
        return
    for key in re.finditer(_KEY, text):
        before = text[max(0, key.start() - 300) : key.start()]
        after = text[key.end() : key.end() + 800]
        line = before.rpartition(b"\n")[2] + b" " + after.partition(b"\n")[0]
        if not re.search(_OTHER_KEY, line):
            continue
        value = re.match(_ENCLOSED, after) or re.match(_bare_value(before, key[0], after), after)
        if value and value.lastindex:
            start, end = value.span(value.lastindex)
            yield key.end() + start, key.end() + end


def _bare_value(before: bytes, key: bytes, after: bytes) -> bytes:
    """The pattern of a value without quotes. It ends at whatever separates the keys."""
    if key.endswith((b">", b": ")):
        return rb"([^\s,)}]{1,500})"
    before = re.sub(rb"[\w.-]*\Z", b"", before[-60:])
    if before.endswith((b"?", b"&")):
        return _IN_QUERY
    # A shell has a space after its semicolon, and names in capitals.
    listed = before.endswith(b";") or (before.endswith(b"; ") and not key.isupper())
    if listed or re.match(rb"[^;=\n]{1,200};[\w ]{1,30}=", after):
        return _TO_SEMICOLON
    return (rb"[ \t]{0,9}" if key.endswith((b" =", b"\t=")) else b"") + _TO_SPACE


def _in_commands(text: bytes) -> Iterator[Span]:
    for names, option in _CLIENTS if b" " in text else ():
        if any(name in text for name in names.split(b"|")):
            for found in re.finditer(rb"(?<!\w)(?:%b)%b%b" % (names, option, _ARGUMENT), text):
                yield found.span(found.lastindex or 0)
