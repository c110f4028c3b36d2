#!/bin/sh
# Let a coding agent work, show what it did, and commit exactly what was shown.
#
#   coding_agent.sh claude -p "Add discounts" --dangerously-skip-permissions
set -eu

task run agent -- "$@"
digest=$(task status agent --json | python3 -c 'import json, sys; print(json.load(sys.stdin)["digest"])')
task status agent

printf 'Commit? [y/N] '
read -r answer
if [ "$answer" = y ]; then
    task commit agent --approve --reviewed "$digest"
else
    task rollback agent
fi
