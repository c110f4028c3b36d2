"""Runs inside a sandbox in place of Claude Code, and calls the hooks that were injected for it.

Each line of input is a JSON object: a shell script to run, or the payload of a hook.
Each gets one line of output: the exit code and what was printed.
"""

import json
import os
import subprocess
import sys


def perform(order):
    if "sh" in order:
        return subprocess.run(["sh", "-ec", order["sh"]], capture_output=True, input=b"")
    plugin = os.environ["CLAUDE_CODE_PLUGIN_DIRS"].split(":")[-1]
    with open(f"{plugin}/hooks/hooks.json") as file:
        (group,) = json.load(file)["hooks"][order["hook_event_name"]]
    payload = json.dumps({"session_id": "first", "cwd": os.getcwd()} | order).encode()
    command = group["hooks"][0]["command"]
    return subprocess.run(command, shell=True, capture_output=True, input=payload)


print("ready", flush=True)
for line in sys.stdin:
    done = perform(json.loads(line))
    print(json.dumps([done.returncode, (done.stdout + done.stderr).decode()]), flush=True)
