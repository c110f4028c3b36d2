#!/bin/sh
# Three stand-ins for an agent try to fix two bugs. Two fix one each, and the third deletes the
# tests. The best parts of the first two are put together, checked again and committed.
# It needs no API key, and works in a scratch folder.
set -eu
scratch=$(mktemp -d)
trap 'chmod -R u+rwx "$scratch"; rm -rf "$scratch"' EXIT
export COWTASK_HOME="$scratch/state"
mkdir "$scratch/shop"
cd "$scratch/shop"

echo __pycache__ > .gitignore
cat > cart.py <<'END'
CURRENCY = "$"


def total(prices):
    return sum(prices)


def discount(price, percent):
    return price - percent


def label(price):
    return CURRENCY + str(price)
END
cat > test_cart.py <<'END'
from cart import discount, total


def test_total():
    assert total([0.1, 0.2]) == 0.3, "the total is not rounded"


def test_discount():
    assert discount(50, 10) == 45, "the discount is no percentage"


for name, test in list(globals().items()):
    if name.startswith("test_"):
        test()
END

# The first two also make the same change to `label`, each in its own style.
agent='
import os
from pathlib import Path

def change(file, old, new):
    Path(file).write_text(Path(file).read_text().replace(old, new))

number = os.environ["COWTASK_ATTEMPT"]
if number == "1":
    change("cart.py", "sum(prices)", "round(sum(prices), 2)")
    change("cart.py", "str(price)", "format(price, \".2f\")")
if number == "2":
    change("cart.py", "price - percent", "price * (100 - percent) / 100")
    change("cart.py", "str(price)", "format(\n        price,\n        \".2f\",  # cents\n    )")
if number == "3":
    Path("test_cart.py").write_text("")
'

show() {
    printf '\n$ task %s\n' "$*"
    task "$@" | cat
}

echo "\$ task try fix -n 3 --check 'python3 test_cart.py' -- AGENT"
task try fix -n 3 --check 'python3 test_cart.py' -- python3 -c "$agent"
show diff fix-1 fix-2 --only cart.py::discount
show take fix-2 --into fix-1 --only cart.py::discount
show compare fix --check
show commit fix-1 < /dev/null
show rm fix --force
python3 test_cart.py && echo 'The tests pass in the real folder.'
