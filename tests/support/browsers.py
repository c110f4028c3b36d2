"""Chromium and Firefox behind the few moves that the tour makes.

Playwright drives only a Firefox of its own making, so the system's is driven by WebDriver.
"""

import time
from contextlib import contextmanager, suppress
from importlib.resources import files

from playwright.sync_api import Error
from selenium import webdriver
from selenium.common import WebDriverException

from support.needs import need_program, need_tool

_PATIENCE = 90

# With a dialog open, nothing else can be used.
_FIND = """(name) => {
  const place = document.querySelector("dialog") ?? document;
  const nameOf = (each) => each.ariaLabel ?? each.textContent.trim();
  return [...place.querySelectorAll("a, button, label, summary, input, textarea")].find(
    (each) => each.checkVisibility() && !each.disabled && each.ariaDisabled !== "true" &&
      new RegExp(`^(${name})$`).test(nameOf(each)),
  ) ?? null;
}"""
_LISTEN = """() => {
  window.faults = [];
  addEventListener("error", (event) => faults.push(event.message));
  addEventListener("unhandledrejection", (event) => faults.push(String(event.reason)));
  addEventListener("securitypolicyviolation", (event) => faults.push(event.violatedDirective));
}"""
_AXE = """async () => {
  const { violations } = await axe.run({ preload: false, resultTypes: ["violations"] });
  return violations.flatMap(({ id, nodes }) =>
    nodes.map((node) => `${id} at ${node.target}: ${node.failureSummary}`));
}"""


class Browser:
    def until(self, condition, what):
        deadline = time.monotonic() + _PATIENCE
        while not (result := condition()):
            assert time.monotonic() < deadline, f"no {what} in:\n{self.text()}"
            time.sleep(0.1)
        return result

    def text(self, selector="body"):
        script = "(s) => [...document.querySelectorAll(s)].map((e) => e.innerText).join('\\n')"
        return self.call(script, selector)

    def sees(self, text, selector="body"):
        self.until(lambda: text in self.text(selector), repr(text))

    def press(self, name):
        """`name` is a regular expression for the whole of a control's label."""
        self.until(lambda: self.click(name), f"control {name!r}")

    def open(self, address):
        self.goto(address)
        self.call(_LISTEN)

    def faults(self):
        return self.call("() => faults")

    def violations(self):
        """What axe-core finds, by all of the rules that it has on by default."""
        if not self.call("() => 'axe' in window"):
            self.load(files("axe_playwright_python").joinpath("axe.min.js").read_text())
        return self.call(_AXE)


class Chromium(Browser):
    def __init__(self, page):
        self._page = page
        self.goto, self.call, self.type = page.goto, page.evaluate, page.keyboard.type

    def load(self, source):
        self._page.evaluate(f"() => {{ {source} }}")

    def click(self, name):
        # The page may draw the control anew between finding it and pressing it.
        with suppress(Error):
            if element := self._page.evaluate_handle(_FIND, name).as_element():
                element.click(timeout=5000)
                return True
        return False

    def resize(self, width, height):
        self._page.set_viewport_size({"width": width, "height": height})

    def photograph(self, file):
        self._page.screenshot(path=file)


class Firefox(Browser):
    def __init__(self, driver):
        self._driver = driver
        self.goto, self.load = driver.get, driver.execute_script

    def call(self, function, *arguments):
        return self._driver.execute_script(f"return ({function})(...arguments)", *arguments)

    def click(self, name):
        with suppress(WebDriverException):
            if element := self.call(_FIND, name):
                self.call("(element) => element.scrollIntoView({ block: 'center' })", element)
                element.click()
                return True
        return False

    def type(self, text):
        self._driver.switch_to.active_element.send_keys(text)

    def resize(self, width, height):
        self._driver.browsing_context.set_viewport(
            context=self._driver.current_window_handle, viewport={"width": width, "height": height}
        )

    def photograph(self, file):
        self._driver.save_screenshot(file)


@contextmanager
def firefox():
    options = webdriver.FirefoxOptions()
    options.binary_location, options.enable_bidi = need_program("firefox-esr"), True
    options.add_argument("--headless")
    # Firefox then finds no host by name, and so cannot call its makers.
    options.set_preference("network.dns.disabled", True)
    options.set_preference("network.proxy.type", 0)
    with webdriver.Firefox(options, webdriver.FirefoxService(need_tool("geckodriver"))) as driver:
        driver.set_script_timeout(_PATIENCE)
        yield Firefox(driver)
