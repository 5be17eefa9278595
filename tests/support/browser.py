"""Chromium through Playwright, and a page object for the explorer."""

import shutil
from contextlib import contextmanager
from urllib.parse import urlencode

from playwright.sync_api import sync_playwright

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
_CHROMIUM_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
_CHROMIUM_FLAGS += ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]  # Some services ignore the flags above.

# A canvas has no DOM text, so this records the labels of the last frame, in canvas pixels.
RECORD_LABELS_SCRIPT = """{
  const context = CanvasRenderingContext2D.prototype, {fillRect, fillText} = context;
  context.fillRect = function (...args) { this.canvas.labels = []; fillRect.apply(this, args); };
  context.fillText = function (text, ...position) {
    const {x, y} = this.getTransform().transformPoint({x: position[0], y: position[1]});
    const size = this.measureText(text);
    const height = size.actualBoundingBoxAscent + size.actualBoundingBoxDescent;
    this.canvas.labels.push({text, x, y, width: size.width, height, faded: this.globalAlpha < 1});
    fillText.call(this, text, ...position);
  };
}"""
NEXT_FRAME_SCRIPT = "new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)))"


@contextmanager
def launch_chromium():
    """Yield a headless browser. Playwright runs an event loop in this thread until the block ends."""
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=CHROMIUM, args=_CHROMIUM_FLAGS) as browser,
    ):
        yield browser


class Tab:
    """A browser page that records its console errors and request URLs."""

    def __init__(self, context, base_url):
        self.page, self.base_url, self.errors, self.requests = context.new_page(), base_url, [], []
        self.page.add_init_script(RECORD_LABELS_SCRIPT)
        self.page.on("console", lambda message: message.type == "error" and self.errors.append(message.text))
        self.page.on("pageerror", lambda error: self.errors.append(error.stack))
        self.page.on("request", lambda request: self.requests.append(request.url))

    def open(self, view, prefix="", **params):
        self.page.goto(f"{self.base_url}{prefix}/#/{view}?{urlencode(params)}")
        self.wait_until_idle()

    def wait_until_idle(self):
        self.page.evaluate(NEXT_FRAME_SCRIPT)
        self.page.wait_for_selector("main[aria-busy=false]")
        self.page.evaluate(NEXT_FRAME_SCRIPT)

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
        self.wait_until_idle()

    def click(self, selector):
        self.page.locator(selector).first.click()
        self.wait_until_idle()

    def get_texts(self, selector):
        return self.page.locator(selector).all_text_contents()

    def get_values(self, selector=".bars data"):
        return self.page.locator(selector).evaluate_all("(items) => items.map((item) => Number(item.value))")

    def get_field(self, name):
        return self.page.input_value(f"form [name={name}]")

    def get_labels(self):
        self.page.evaluate(NEXT_FRAME_SCRIPT)
        return {label["text"]: label for label in self.page.evaluate("document.querySelector('canvas').labels")}

    def get_label_position(self, word):
        """Return the window coordinates of the label of `word` on the map."""
        label, canvas = self.get_labels()[word], self.page.locator("canvas").bounding_box()
        return canvas["x"] + label["x"], canvas["y"] + label["y"]

    def expect_http_errors(self, *statuses):
        """Check and clear the console errors that Chromium logs for responses with these `statuses`."""
        assert {int(error.partition("status of ")[2][:3]) for error in self.errors} == set(statuses), self.errors
        self.errors.clear()
