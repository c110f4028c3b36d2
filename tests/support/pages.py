"""What the page's tests do in the browser again and again."""


def press(place, name):
    place.get_by_role("button", name=name, exact=True).first.click()
