"""A workspace with a task in each state, for the tour of the page and for its picture."""

import sys
from contextlib import contextmanager

from support.agents import wait_until
from support.mirrors import serving
from support.needs import need_program

CART = '''\
"""The shopping cart."""

CURRENCY = "$"


def total(prices):
    """What the customer pays, before shipping."""
    return sum(prices)


def discount(price, percent):
    return price - percent


def label(price):
    return CURRENCY + str(price)
'''
SHIPPING = """\
FREE_FROM = 50


def zone(country):
    return "home" if country == "US" else "abroad"


def postage(total, country):
    if total >= FREE_FROM:
        return 0
    return 5 if zone(country) == "home" else 15
"""
FILES = {
    ".gitignore": "__pycache__/\n",
    "README.md": "# Shop\n\nA smal shop.\n",
    "cart.py": CART,
    "shipping.py": SHIPPING,
    "legacy.py": "RATE = 1\n",
    "package.json": '{\n  "name": "shop"\n}\n',
    "test_cart.py": "from cart import *\n\n"
    'assert total([0.1, 0.2]) == 0.3, "the total is not rounded"\n'
    'assert discount(50, 10) == 45, "the discount is no percentage"\n',
}
_CODES = """
printf 'CODES = {"SPRING": 10}\\n\\n\\n' > codes.py
printf 'def percent_off(code):\\n    return CODES.get(code, 0)\\n' >> codes.py
printf '\\n## Codes\\n\\nSPRING takes off a tenth.\\n' >> README.md
git add -A; git commit -qm 'Add discount codes'
sed -i 's/"shop"/"shop",\\n  "scripts": {"test": "python3 test_cart.py"}/' package.json
"""
_ATTEMPT = """
test $COWTASK_ATTEMPT = 2 || sed -i 's/sum(prices)/round(sum(prices), 2)/' cart.py
sed -i 's/str(price)/format(price, ".2f")/' cart.py
case $COWTASK_ATTEMPT in
  2) sed -i 's|price - percent|price * (100 - percent) / 100|' cart.py;;
  3) sed -i 's|price - percent|price - price * percent / 100|' cart.py
     printf '\\n## Prices\\n\\nTotals are rounded to cents.\\n' >> README.md;;
esac
"""
_SERVER = r"""
printf '\033[1;35mshop\033[m \033[2mv1.4\033[m  \033[7;32m READY \033[m\n\n'
for colour in 31 32 33 34 36 90 '38;5;208' '30;40' '97;44' '38;2;9;9;9'; do
  printf '\033[%smGET\033[m /cart <b>200</b>\n' "$colour"
done
exec %(python)s -m http.server 8000 --bind 127.0.0.1
"""


@contextmanager
def busy_shop(project, folder):
    """The runs in the background end with the block. Gives the host that one of them asks for."""
    need_program("curl")
    project.write(FILES).init_git()
    project.configure("ask_timeout = 900")

    def run(name, title, script, *options, code=0):
        project.cli("run", name, "-m", title, *options, "--", "sh", "-ec", script, code=code)

    run("typo", "Fix a typo in the README", "sed -i s/smal/small/ README.md")
    project.cli("commit", "typo")
    project.git("commit", "-qam", "Fix a typo")
    run("codes", "Add discount codes", _CODES)
    run(
        "postage",
        "Lower the postage",
        "sed -i 's/= 50/= 40/; s/else 15/else 12/' shipping.py; rm legacy.py",
    )
    run("lint", "Turn on the linter", "echo 'line-length = 100' > ruff.toml; exit 2", code=2)
    check = ("--check", "python3 test_cart.py")
    project.cli(
        "try", "prices", "-m", "Make the cart's tests pass", *check, "--", "sh", "-ec", _ATTEMPT
    )
    project.write(
        {
            "shipping.py": SHIPPING.replace("= 50", "= 60").replace("return 5", "return 6"),
            "legacy.py": "RATE = 2\n",
        }
    )
    with serving(folder) as port:
        host = f"rates.localhost:{port}"
        try:
            server = _SERVER.replace("%(python)s", sys.executable)
            run("preview", "Serve the shop", server, "--detach", "--publish", "8000")
            fetch = (
                f"curl -s --noproxy '' -o /dev/null -w '%{{http_code}}' http://{host}/ > rates.txt"
            )
            run("rates", "Fetch today's exchange rates", fetch, "--detach", "--net", "ask")
            wait_until(project.task("rates").questions)
            yield host
        finally:
            project.workspace.stop_tasks(project.workspace.task_names())
