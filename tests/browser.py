"""Opens pxtop's pages in Chromium, and watches what they log and ask for."""

import json
import os
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.action_chains import ActionChains
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update", "--window-size=1300,900"]
# Each frame's name and tooltip, and its width as a percentage of the graph's.
READ_FRAMES = """
    const whole = arguments[0].querySelector('.frame rect').getBoundingClientRect().width;
    return Array.from(arguments[0].querySelectorAll(arguments[1]), frame => [
        frame.querySelector('title').textContent,
        100 * frame.querySelector('rect').getBoundingClientRect().width / whole]);
"""
FIND_FRAME = """
    return Array.from(arguments[0].querySelectorAll('.frame')).find(
        frame => frame.querySelector('title').textContent.startsWith(arguments[1] + ' (')
    ).querySelector('rect');
"""


class Browser:
    def __init__(self, *flags):
        programs = [shutil.which(name) for name in ("chromium", "chromedriver")]
        if not all(programs):
            pytest.fail("chromium and chromium-driver are needed: run ./bootstrap check")
        options = webdriver.ChromeOptions()
        options.binary_location = programs[0]
        # Chromium does not start as root with its sandbox.
        for flag in [*FLAGS, *flags] + ["--no-sandbox"] * (os.geteuid() == 0):
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
        self.driver = webdriver.Chrome(service=Service(programs[1]), options=options)
        self.driver.get("about:blank")
        self.requests()
        self.opened = set()

    def open(self, path):
        self.opened.add(path.as_uri())
        self.driver.get(path.as_uri())

    def allow_scripts(self, is_allowed):
        self.driver.execute_cdp_cmd("Emulation.setScriptExecutionDisabled",
                                    {"value": not is_allowed})

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def evaluate(self, expression, *arguments):
        return self.driver.execute_script(f"return {expression}", *arguments)

    def each(self, selector, expression="each.textContent"):
        return self.evaluate(
            f"Array.from(document.querySelectorAll(arguments[0]), each => {expression})", selector)

    def console(self):
        """What has been logged since the last call. Errors and refusals by a policy are."""
        return [entry["message"] for entry in self.driver.get_log("browser")]

    def requests(self):
        """The addresses that have been asked for since the last call."""
        events = [json.loads(entry["message"])["message"]
                  for entry in self.driver.get_log("performance")]
        return {event["params"]["request"]["url"] for event in events
                if event["method"] == "Network.requestWillBeSent"}


class FlameGraph:
    def __init__(self, browser, selector=".flame"):
        self.driver, self.element = browser.driver, browser.find(selector)

    def part(self, selector):
        return self.element.find_element(By.CSS_SELECTOR, selector)

    def tooltips(self, selector=".frame"):
        return dict(self.driver.execute_script(READ_FRAMES, self.element, selector))

    def widths(self, selector=".frame"):
        """By name, summed over the frames that have it."""
        sums = {}
        for tooltip, percent in self.driver.execute_script(READ_FRAMES, self.element, selector):
            name = tooltip.rpartition(" (")[0]
            sums[name] = sums.get(name, 0) + percent
        return sums

    def click(self, name):
        frame = self.driver.execute_script(FIND_FRAME, self.element, name)
        self.driver.execute_script("arguments[0].scrollIntoView({block: 'center'})", frame)
        frame.click()

    def search(self, text):
        """Returns what it says of the matches."""
        # The driver cannot give the focus to an element of an SVG file, but a click can.
        self.part("input").click()
        keys = ActionChains(self.driver).key_down(Keys.CONTROL).send_keys("a").key_up(Keys.CONTROL)
        keys.send_keys(text).perform()
        return self.part("output").text
