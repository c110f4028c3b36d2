"""What a running command sees of changes to the paths that it may read."""

import json

from support.boxes import Box, put
from support.levels import CONFINED, at_levels, column

READ = """
import json, os, socket

def read(path):
    try:
        return open(path).read()
    except FileNotFoundError:
        return "absent"
    except PermissionError:
        return "denied"

for path in {earlier}:
    read(path)
if "COWTASK_SOCKET" in os.environ:
    hook = socket.socket(socket.AF_UNIX)
    hook.connect(os.environ["COWTASK_SOCKET"])
    hook.shutdown(socket.SHUT_WR)
    hook.recv(7)
print(json.dumps([read(path) for path in {paths}]))
"""


@at_levels(CONFINED)
def test_the_manuals_table_is_what_happens(tmp_path, level):
    box = Box(tmp_path, level)
    folder = box.home / "shown"
    edited, replaced, deleted = (put(folder / name, "old") for name in "abc")
    added, awaited, named = folder / "d", folder / "e", put(box.home / "named", "old")
    rows = {
        "write into a file": (edited, "old", "new"),
        "add a file": (added, "absent", "new"),
        "add a file that the command has already looked for": (awaited, "absent", "new"),
        "replace a file that it has read, as most editors save": (replaced, "old", "new"),
        "delete a file that it has read": (deleted, "old", "absent"),
        "replace a file that `--read` itself names": (named, "old", "new"),
    }

    def change(_):
        for path in (edited, added, awaited):
            put(path, "new")
        for path in (replaced, named):
            put(box.home / "saved", "new").rename(path)
        deleted.unlink()
        return b"changed"

    paths = [str(path) for path, _, _ in rows.values()]
    script = READ.format(earlier=[path for path in paths if path != str(added)], paths=paths)
    during = json.loads(box.python(script, listen=change, readable=(folder, named)))
    documented = column(level, "Outside, you")
    assert list(documented) == list(rows)
    for (row, (_, old, new)), found in zip(rows.items(), during, strict=True):
        allowed = {
            "seen": [new],
            "may be missed": [old, new],
            "missed": [old],
            "denied": ["denied"],
        }
        assert found in allowed[documented[row]], row

    afterwards = json.loads(box.python(script, readable=(folder, named)))
    assert afterwards == [new for _, _, new in rows.values()]
