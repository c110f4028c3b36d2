"""Which of the user's git settings the copy gets.

They are chosen from a list, because a token can sit under any key.
"""

import re

from cowtask.runner.git.formats.config import Setting
from cowtask.runner.git.locate import GitDirs, local_settings, user_settings

# The copy's files keep their size and mtime, but not their inode and ctime. Nothing may linger in
# the background, and the sandbox has no key to sign with.
FORCED = {
    "core.bare": "false",
    "core.checkstat": "minimal",
    "core.trustctime": "false",
    "gc.auto": "0",
    "maintenance.auto": "false",
    "commit.gpgsign": "false",
    "tag.gpgsign": "false",
}

# The sandbox has a home of its own, so these would be missing there.
_PERSONAL = (
    r"(?:user|author|committer)\.(?:name|email)|init\.defaultbranch|pull\.(?:rebase|ff)"
    r"|core\.(?:autocrlf|eol|safecrlf|whitespace|quotepath)|merge\.(?:conflictstyle|ff)"
)
_LOCAL = (
    rf"{_PERSONAL}|core\.(?:repositoryformatversion|filemode|logallrefupdates|ignorecase|symlinks"
    r"|precomposeunicode|sparsecheckout|sparsecheckoutcone|hookspath|abbrev|commentchar)"
    r"|extensions\.(?!worktreeconfig|relativeworktrees).*"
    r"|remote\..+\.(?:url|pushurl|fetch|push|tagopt|promisor|partialclonefilter)"
    r"|(?:branch|submodule|filter|diff|merge|rebase|status|apply|i18n|index|blame|log)\..*"
    r"|push\.(?:default|autosetupremote)"
)


def carried_settings(dirs: GitDirs) -> list[Setting]:
    local = [setting for setting in local_settings(dirs) if re.fullmatch(_LOCAL, setting[0])]
    personal = {key: value for key, value in user_settings(dirs) if re.fullmatch(_PERSONAL, key)}
    overridden = dict(local)
    settings = [setting for setting in personal.items() if setting[0] not in overridden] + local
    return [
        (without_credentials(key), without_credentials(value))
        for key, value in [*settings, *FORCED.items()]
    ]


def without_credentials(text: str) -> str:
    """Strip passwords and tokens from URLs. Over HTTP the user name is often the token."""
    if "://" not in text:
        return text
    text = re.sub(r"(?i)(ssh://[^/:@\s]*):[^/\s]*@", r"\1@", text)
    text = re.sub(r"(?i)(?<!ssh)://[^/\s]*@", "://", text)
    return re.sub(r"(://[^?\s]*)\?\S*", r"\1", text)


def fits_base(dirs: GitDirs, key: str, old: list[str], new: list[str]) -> bool:
    """Whether setting `key` would replace nothing but what the task saw."""
    values = [without_credentials(value) for name, value in local_settings(dirs) if name == key]
    return values in ([], old, [without_credentials(value) for value in new])
