"""A scripted stand-in for a coding agent. It edits the sample folder that it is started in."""

from pathlib import Path

cart = Path("cart.py")
source = cart.read_text().replace("sum(self.prices)", "round(sum(self.prices), 2)")
cart.write_text(f"""{source}

def apply_discount(total, percent):
    return total * (100 - percent) / 100
""")

with open("notes.md", "a") as notes:
    notes.write("\n## Later\n\nGift cards.\n")

Path("hello.txt").unlink()
Path("new.txt").write_text("Discounts are in.\n")
Path("photos").rename("2026")

Path("node_modules").mkdir()
Path("node_modules/left-pad.js").write_text("// installed, and ignored by .gitignore\n")
print("Rounded the total, added discounts and filed the photos.")
