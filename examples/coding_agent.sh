#!/bin/sh
# Let a coding agent work, show what it did, and commit exactly what was shown.
#
#   coding_agent.sh claude -p "Add discounts" --dangerously-skip-permissions
set -eu
[ $# -ge 1 ] || { echo "usage: $0 COMMAND..." >&2; exit 2; }

task run agent -- "$@"
digest=$(task status agent --json | python3 -c 'import json, sys; print(json.load(sys.stdin)["digest"])')
task status agent

printf 'Commit? Anything but y discards the work. [y/N] '
read -r answer
if [ "$answer" = y ]; then
    task commit agent --approve --reviewed "$digest"
else
    task rollback agent
fi
