#!/bin/sh
# Makes .venv, installs the project with its development tools, and hands over to the justfile.
set -eu
cd "$(dirname "$0")"

# The system's own Python may be too old, as on Ubuntu 22.04, or lack venv, as on a bare Debian.
find_python() {
    suits='import ensurepip, sys; sys.exit(sys.version_info < (3, 11))'
    for python in python3 python3.14 python3.13 python3.12 python3.11; do
        if "$python" -c "$suits" 2>/dev/null; then
            echo "$python"
            return
        fi
    done
    uv python find --system '>=3.11' 2>/dev/null
}

get_python() {
    find_python && return
    sh tests/apt-install.sh python3-venv >&2 && find_python && return
    echo 'Python 3.11 or later is needed, with its venv module. Install python3-venv,' >&2
    echo 'run `uv python install`, or name a Python in PYTHON.' >&2
    return 1
}

if ! cmp -s pyproject.toml .venv/installed.toml; then
    echo "Installing cowtask and its development tools into .venv" >&2
    python=${PYTHON:-$(get_python)}
    "$python" -m venv .venv
    .venv/bin/python -m pip install --quiet --editable '.[dev]'
    cp pyproject.toml .venv/installed.toml
fi
PATH="$PWD/.venv/bin:$PATH" exec .venv/bin/just "$@"
