"""The editor's folder: an ordinary folder that holds a task's copy, and whose saves go back to it.

| Module | Job |
|---|---|
| `place` | where the folder and its records lie |
| `folder` | changing its files without losing a save, and closing it |
| `source` | what it may hold of a copy that is untrusted |
| `refresh` | bringing the copy's changes into it |
| `saves` | finding the user's changes, and making a step of them |
| `follower` | the process that does both as files change |

`operations/path.py` is its only caller. It may use the one apply, and all below `operations`.
"""
