#!/bin/sh
# Makes .venv, installs the project with its development tools, and hands over to the justfile.
set -eu
cd "$(dirname "$0")"

# The system's own Python may be too old, as on Ubuntu 22.04.
find_python() {
    for python in python3 python3.14 python3.13 python3.12 python3.11; do
        if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            echo "$python"
            return
        fi
    done
    uv python find --system '>=3.11' 2>/dev/null && return
    echo 'Python 3.11 or later is needed: run `uv python install`, or name one in PYTHON' >&2
    return 1
}

if ! cmp -s pyproject.toml .venv/installed.toml; then
    echo "Installing cowtask and its development tools into .venv" >&2
    python=${PYTHON:-$(find_python)}
    "$python" -m venv .venv
    .venv/bin/python -m pip install --quiet --editable '.[dev]'
    cp pyproject.toml .venv/installed.toml
fi
PATH="$PWD/.venv/bin:$PATH" exec .venv/bin/just "$@"
