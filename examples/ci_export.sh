#!/bin/sh
# A CI job: run an agent on the checkout, and store its task for someone to review.
#
#   ci_export.sh s3://reviews/build-17.task claude -p "Fix the failing test"
#
# Then, in any other checkout: task import s3://reviews/build-17.task
set -u
[ $# -ge 2 ] || { echo "usage: $0 URL COMMAND..." >&2; exit 2; }
url=$1
shift

task run ci --timeout 1800 -- "$@"
code=$?
# The work of an agent that failed or timed out is still worth a look.
task export ci --to "$url" || exit
exit "$code"
