"""A process that runs one command in a scratch sandbox, as `task` would. A proof starts it."""

import json
import os
import sys
from pathlib import Path

from cowtask.sandbox.confine.proof import Scratch
from cowtask.sandbox.errors import SandboxError
from cowtask.sandbox.spec import Command, Level
from cowtask.sandbox.supervise.sandbox import Sandbox


def main() -> None:
    top, level, readable, network, *argv = json.loads(sys.argv[1])
    scratch = Scratch(Path(top), Level(*level))
    command = Command(
        tuple(argv), "", {"HOME": str(scratch.home), "PATH": os.environ.get("PATH", os.defpath)}
    )
    try:
        with Sandbox.start(scratch.spec(readable, network), command) as sandbox:
            ended = sandbox.run()
    except SandboxError as error:
        sys.exit(error.message)
    sys.exit(ended.error or ended.code)


if __name__ == "__main__":
    main()
