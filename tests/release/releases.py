"""The releases that are pinned."""

import json
from pathlib import Path

import pytest

PINS = Path(__file__).with_name("pins")


def load(file):
    return json.loads(file.read_bytes())


def each_pinned(pattern):
    """Run a test once for each release's files that match, which it takes as `pin`."""
    files = sorted(PINS.glob(f"*/{pattern}"))
    assert files, f"no release has {pattern}"
    names = [f"{file.relative_to(PINS).parts[0]}-{file.stem}" for file in files]
    return pytest.mark.parametrize("pin", files, ids=names)
