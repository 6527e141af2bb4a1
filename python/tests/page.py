"""The viewer's page as a user works it: by the names of its controls, with the real pointer and keys."""

import base64
import io
import shutil
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
from PIL import Image
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=30_000)


@contextmanager
def chromium():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    assert path, "these tests need Chromium on the PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])


@contextmanager
def running(*arguments, **options):
    with subprocess.Popen([sys.executable, "-m", *map(str, arguments)], text=True, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def serving(*arguments):
    """Gives the URL that `spt view --web` prints."""
    with running("spt_volume", "view", "--web", *arguments, stdout=subprocess.PIPE) as process:
        yield process.stdout.readline().strip()


class Viewer:
    def __init__(self, page):
        self.page = page
        self.root = page.get_by_role("application", name="Volume viewer")

    def settle(self):
        expect(self.root).to_have_attribute("aria-busy", "false")

    def control(self, name):
        return self.root.get_by_label(name, exact=True)

    def text(self, text):
        return self.root.get_by_role("paragraph").filter(has_text=text)

    def place(self, name, x=0.5, y=0.5):
        box = self.control(name).bounding_box()
        return box["x"] + x * box["width"], box["y"] + y * box["height"]

    def click(self, name, x=0.5, y=0.5, settle=True):
        self.page.mouse.click(*self.place(name, x, y))
        if settle:
            self.settle()

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
        self.settle()

    def type(self, name, text):
        self.click(name)
        self.page.keyboard.type(text, delay=40)
        self.press("Enter")

    def drag(self, start, end):
        self.page.mouse.move(*start)
        self.page.mouse.down()
        for place in np.linspace(start, end, 4):
            self.page.mouse.move(*place)
            self.page.wait_for_timeout(40)
        self.page.mouse.up()
        self.settle()

    def value(self, name):
        return self.control(name).text_content()

    def picture(self):
        """The pixels of the only view, once they are final."""
        self.settle()
        url = self.root.locator(".spt-picture").evaluate("canvas => canvas.toDataURL()")
        return pixels(io.BytesIO(base64.b64decode(url.partition(",")[2])))

    def download(self, action):
        """Does `action`, saves the two files that come of it in the current folder, and returns their names."""
        downloads = []
        self.page.on("download", keep := lambda download: downloads.append(download))
        with self.page.expect_download(lambda download: download.suggested_filename.endswith(".json")):
            action()
        self.page.remove_listener("download", keep)
        for download in downloads:
            download.save_as(download.suggested_filename)
        return [download.suggested_filename for download in downloads]

    def save(self):
        return self.download(lambda: self.page.keyboard.press("Control+s"))


def pixels(file):
    return np.asarray(Image.open(file).convert("RGB"))
