#!/bin/sh
# Makes .venv, installs the project with its development tools, and hands over to the justfile.
set -eu
cd "$(dirname "$0")"
if ! cmp -s pyproject.toml .venv/installed.toml; then
    echo "Installing cowtask and its development tools into .venv" >&2
    "${PYTHON:-python3}" -m venv .venv
    .venv/bin/python -m pip install --quiet --editable '.[dev]'
    cp pyproject.toml .venv/installed.toml
fi
PATH="$PWD/.venv/bin:$PATH" exec .venv/bin/just "$@"
