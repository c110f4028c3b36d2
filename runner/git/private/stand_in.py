"""The shell scripts that take the place of a filter which cannot work in the sandbox.

They keep their files in one folder of the private `.git`:

plain/BLOB          what the work tree has for a blob
stored/FILTER-ID    the blob for the contents whose own id is ID
marked/BLOB         a blob that only marks a change, which no commit may hold
unread/BLOB         a blob that was checked out as it is stored
FILTER.clean        the user's own command, if it is worth a try; likewise FILTER.smudge
FILTER.locked       the user has no key either, so the work tree has the blobs as they are
FILTER.why          why the filter does not work here
borrowed            the path of the user's objects

Git calls `clean` to compare a file as well as to add it, so failing there would end `git status`.
A changed file gets a mark in place of its contents, and a hook refuses the commit.
"""

FOLDER = "stand-in"
MARK = b"\0cowtask: a change that its filter has not seen\0"

FILTER = r"""set -eu
here=${0%/*} action=$1 filter=$2 path=$3
input=$(mktemp "$here/input.XXXXXX")
trap 'rm -f "$input" "$input.out"' EXIT
id_of() { git hash-object --no-filters "$@"; }
say() { printf 'cowtask: %s %s: %s\n' "$path" "$(cat "$here/$filter.why")" "$1" >&2; }

if [ "$action" = show ]; then
    id=$(id_of -- "$path")
    if [ -e "$here/unread/$id" ]; then echo "encrypted: $id"; else cat -- "$path"; fi
    exit
fi

cat > "$input"
if [ -e "$here/$filter.$action" ] &&
    sh "$here/$filter.$action" "$path" < "$input" > "$input.out" 2> /dev/null; then
    cat "$input.out"
    exit
fi
id=$(id_of "$input")

if [ "$action" = smudge ]; then
    if [ -e "$here/plain/$id" ]; then
        cat "$here/plain/$id"
    else
        [ -e "$here/$filter.locked" ] || say "this version of it is shown as git stores it"
        : > "$here/unread/$id"
        cat "$input"
    fi
    exit
fi

# Some filters store the same contents differently at each path.
staged=$(git rev-parse -q --verify ":0:$path" 2> /dev/null || echo none)
if [ ! -e "$here/marked/$staged" ] && [ -e "$here/plain/$staged" ] &&
    [ "$(id_of "$here/plain/$staged")" = "$id" ]; then
    git cat-file blob "$staged"
elif [ -e "$here/stored/$filter-$id" ]; then
    git cat-file blob "$(cat "$here/stored/$filter-$id")"
elif [ "$staged" = "$id" ] || [ -e "$here/unread/$id" ] || {
    [ -e "$here/$filter.locked" ] &&
        GIT_OBJECT_DIRECTORY=$(cat "$here/borrowed") git cat-file -e "$id" 2> /dev/null
}; then
    cat "$input"
else
    say "its change cannot be committed here, but \`task commit\` applies the file"
    printf '\000cowtask: a change that its filter has not seen\000%s\n' "$id" > "$input.out"
    mark=$(id_of "$input.out")
    : > "$here/marked/$mark"
    mv -f "$input" "$here/plain/$mark"
    cat "$input.out"
fi
"""

# Unlike pre-commit, this one is seldom in use, and it sees merges and --no-verify too.
HOOK_NAME = "reference-transaction"
HOOK = r"""#!/bin/sh
marked=${0%/*}/../stand-in/marked
if [ "$1" != prepared ] || [ -z "$(ls "$marked")" ]; then exit 0; fi
paths=$(
    while read -r _ new ref; do
        case $ref in HEAD | refs/heads/*)
            git diff-tree -r -m --root --no-commit-id "$new" 2> /dev/null < /dev/null
        esac
    done | while read -r _ _ _ blob _ path; do
        if [ -e "$marked/$blob" ]; then printf '  %s\n' "$path"; fi
    done | sort -u
)
[ -n "$paths" ] || exit 0
printf '%s\n' >&2 \
    "cowtask: these changes cannot be committed here. Their filter's key or program is outside:" \
    "$paths" \
    "Unstage them and commit the rest, without -a. \`task commit\` applies the files all the same."
exit 1
"""
