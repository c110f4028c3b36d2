#!/bin/sh
# Ten tasks start from one commit and land one by one, while a colleague pushes and you pull
# and edit. The history ends as one line. You run no git command but pull and push.
# It works in a scratch folder, with a repository of its own.
set -eu
scratch=$(mktemp -d)
trap 'chmod -R u+rwx "$scratch"; rm -rf "$scratch"' EXIT
export COWTASK_HOME="$scratch/state"
cd "$scratch"

git init -q --bare -b main remote.git
for person in colleague you; do
    git clone -q remote.git $person 2>/dev/null
    git -C $person config user.name $person
    git -C $person config user.email $person@example.com
    if [ $person = colleague ]; then
        printf 'def total(prices):\n    return sum(prices)\n' > colleague/cart.py
        echo '# Notes' > colleague/notes.md
        git -C colleague add .
        git -C colleague commit -qm 'Start the shop'
        git -C colleague push -q origin HEAD:main
    fi
done
cd you

# Each stand-in for an agent adds a function to the end of the same file, where git would stop.
# The odd ones commit it and then a test. The even ones never use git.
agent='
    printf "\n\ndef rule_$1(price):\n    return price - $1\n" >> cart.py
    [ $(($1 % 2)) = 1 ] || exit 0
    git commit -qam "Add rule $1"
    printf "def test_rule_$1():\n    pass\n" > test_rule_$1.py
    git add -A
    git commit -qm "Test rule $1"
'
for number in $(seq 10); do
    task run rule-$number --quiet -m "Add rule $number" -- sh -ec "$agent" agent $number
done

colleague_pushes() (
    cd ../colleague
    git pull -q --rebase
    printf '\n\ndef fee_%s():\n    return %s\n' "$1" "$1" >> cart.py
    git commit -qam "Add fee $1"
    git push -q
)

for number in $(seq 10); do
    colleague_pushes $number
    git pull -q --rebase --autostash
    echo "Thought $number" >> notes.md
    if [ $((number % 2)) = 1 ]; then way=--rebase; else way=--squash; fi
    task commit rule-$number $way < /dev/null
    git push -q
done

echo
git --no-pager log --graph --format='%an: %s' origin/main
git status --short
