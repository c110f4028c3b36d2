"""A scripted stand-in for a coding agent. It edits the sample folder that it is started in.

It knows the two prompts of docs/tutorial.md. Without a prompt it makes one change of each kind.
"""

import subprocess
import sys
from pathlib import Path

CART = Path("cart.py")
DISCOUNT = """

def apply_discount(total, percent):
    return total * (100 - percent) / 100
"""
TEST = """from cart import apply_discount


def test_discount():
    assert apply_discount(200, 10) == 180
"""
TAX = """

def tax_on(total):
    return total * 0.2


def price_with_tax(cart):
    return cart.total() + tax_on(cart.total())
"""


def append(path, text):
    with open(path, "a") as file:
        file.write(text)


def round_the_total():
    CART.write_text(CART.read_text().replace("sum(self.prices)", "round(sum(self.prices), 2)"))


def add_discounts():
    append(CART, DISCOUNT)
    subprocess.run(["git", "commit", "-qam", "Add discounts"], check=True)
    Path("test_cart.py").write_text(TEST)
    subprocess.run(["git", "add", "test_cart.py"], check=True)
    subprocess.run(["git", "commit", "-qm", "Test discounts"], check=True)
    print("Added discounts and a test, in two commits.")


def add_tax():
    round_the_total()
    append(CART, TAX)
    Path("hello.txt").unlink()
    print("Added tax. I also rounded the total and tidied up.")


def change_everything():
    round_the_total()
    append(CART, DISCOUNT)
    append("notes.md", "\n## Later\n\nGift cards.\n")
    Path("hello.txt").unlink()
    Path("new.txt").write_text("Discounts are in.\n")
    Path("photos").rename("2026")
    Path("node_modules").mkdir()
    Path("node_modules/left-pad.js").write_text("// installed, and ignored by .gitignore\n")
    print("Rounded the total, added discounts and filed the photos.")


PROMPTS = {"": change_everything, "Add discounts": add_discounts, "Add tax": add_tax}
prompt = " ".join(sys.argv[1:])
if prompt not in PROMPTS:
    sys.exit('This stand-in knows only "Add discounts" and "Add tax".')
PROMPTS[prompt]()
