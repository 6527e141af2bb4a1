"""Drives `spt view --web` in Chromium over a slow link, and prints how it feels.

The link is a proxy on loopback with a rate and a round trip. The browser, the proxy and the server share this machine.
"""

import argparse
import asyncio
import base64
import contextlib
import io
import math
import shutil
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
from PIL import Image
from playwright.async_api import Page, async_playwright, expect

# It notes when the user last let go of something, when whole pictures are drawn, and when a control changes.
WATCHER = """
window.pictures = [];
window.changes = [];
for (const type of ["pointerup", "keydown"]) addEventListener(type, () => window.acted = performance.now(), true);
const draw = CanvasRenderingContext2D.prototype.drawImage;
CanvasRenderingContext2D.prototype.drawImage = function (image, x, y, width, height) {
    draw.call(this, image, x, y, width, height);
    if (this.canvas.className === "spt-picture" && height === this.canvas.height) pictures.push(performance.now());
};
window.watch = (element) => {
    changes = [];
    const state = () => element.ariaPressed + element.ariaChecked + element.textContent;
    const before = state();
    new MutationObserver((_, observer) => {
        if (state() === before) return;
        changes.push(performance.now());
        observer.disconnect();
    }).observe(element, { attributes: true, childList: true });
};
"""


@dataclass
class Link:
    port: int
    bytes_a_second: float
    delay: float
    """One way, in seconds."""
    carried: int = 0

    async def carry(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        on_the_way: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue()

        async def deliver() -> None:
            while True:
                arrival, data = await on_the_way.get()
                await asyncio.sleep(arrival - time.monotonic())
                if not data:
                    return writer.close()
                writer.write(data)

        delivering = asyncio.create_task(deliver())
        free_at = 0.0
        with contextlib.suppress(ConnectionError):
            while data := await reader.read(16384):
                self.carried += len(data)
                free_at = max(free_at, time.monotonic()) + len(data) / self.bytes_a_second
                on_the_way.put_nowait((free_at + self.delay, data))
        on_the_way.put_nowait((free_at + self.delay, b""))
        await delivering

    async def connect(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        server_reader, server_writer = await asyncio.open_connection("127.0.0.1", self.port)
        with contextlib.suppress(asyncio.CancelledError):
            await asyncio.gather(self.carry(reader, server_writer), self.carry(server_reader, writer))


async def settle(page: Page) -> None:
    await expect(page.get_by_role("application")).to_have_attribute("aria-busy", "false", timeout=300_000)


async def middle(page: Page, name: str) -> tuple[float, float]:
    box = await page.get_by_label(name, exact=True).last.bounding_box()
    assert box is not None
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


async def drag(page: Page, link: Link, seconds: float) -> None:
    box = await page.locator(".spt-picture").bounding_box()
    assert box is not None
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    await page.mouse.move(x, y)
    await page.mouse.down()
    carried = link.carried
    started = time.monotonic()
    first = await page.evaluate("performance.now()")
    while (elapsed := time.monotonic() - started) < seconds:
        await asyncio.gather(
            page.mouse.move(x + 200 * math.sin(elapsed), y + 60 * math.sin(2 * elapsed)),
            asyncio.sleep(1 / 60),
        )
    times, last = await page.evaluate("[pictures, performance.now()]")
    megabits = 8e-6 * (link.carried - carried) / seconds
    await page.mouse.up()
    released = time.monotonic()
    rate = 1000 * sum(first < shown <= last for shown in times) / (last - first)
    print(
        f"dragging {box['width']:.0f}x{box['height']:.0f}: {rate:.1f} frames a second, {megabits:.1f} Mbit/s"
    )
    await settle(page)
    print(f"finished and lossless {time.monotonic() - released:.1f} s after the drag")


async def click(page: Page, name: str) -> tuple[float, float | None]:
    """The milliseconds until the control shows the click, and until there is a new picture if there is one."""
    await page.get_by_label(name, exact=True).evaluate("element => watch(element)")
    await page.mouse.click(*await middle(page, name))
    await asyncio.sleep(0.6)
    await page.wait_for_function("() => changes.length > 0", polling=100)
    acted, changed, pictures = await page.evaluate("[acted, changes[0], pictures]")
    return changed - acted, next((shown - acted for shown in pictures if shown > changed - 1), None)


async def controls(page: Page) -> None:
    # Each click but the first comes while the last one's picture is still being drawn or sent.
    names = ["Maximum", "Volume", "Shading", "Shading", "Orthographic", "Orthographic", "Ruler", "Ruler"]
    names += ["XY", "3D", "All four", "All four"]
    answers = []
    for name in names:
        answer, picture = await click(page, name)
        answers.append(answer)
        print(
            f"  {name}: answers in {answer:.0f} ms"
            + ("" if picture is None else f", a picture in {picture:.0f} ms")
        )
    print(f"controls answer in {statistics.median(answers):.0f} ms, and at worst {max(answers):.0f} ms")


async def compare(page: Page, command: list[str], folder: Path) -> None:
    await settle(page)
    url = await page.locator(".spt-picture").evaluate("canvas => canvas.toDataURL()")
    shown = Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))).convert("RGB")
    async with page.expect_download(
        lambda file: file.suggested_filename.endswith(".json"), timeout=300_000
    ) as saving:
        await page.keyboard.press("Control+s")
    await (await saving.value).save_as(folder / "scene.json")
    render = await asyncio.create_subprocess_exec(
        *command, "--scene", folder / "scene.json", "-o", folder / "render.png"
    )
    assert await render.wait() == 0
    is_equal = np.array_equal(np.asarray(shown), np.asarray(Image.open(folder / "render.png")))
    print("the finished picture", "equals" if is_equal else "DIFFERS FROM", "that of spt render")


async def measure(url: str, arguments: argparse.Namespace, folder: Path) -> None:
    address = urlsplit(url)
    assert address.port is not None
    link = Link(address.port, arguments.mbits * 1e6 / 8, arguments.round_trip / 2000)
    proxy = await asyncio.start_server(link.connect, "127.0.0.1", 0)
    async with async_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-quic"]
        browser = await playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        width, height = map(int, arguments.size.split("x"))
        page = await browser.new_page(viewport={"width": width, "height": height})
        await page.add_init_script(WATCHER)
        await page.goto(f"http://127.0.0.1:{proxy.sockets[0].getsockname()[1]}{address.path}")
        await settle(page)
        await drag(page, link, arguments.seconds)
        await compare(page, [arguments.spt, "render", arguments.volume, "--backend=cpu"], folder)
        await controls(page)
        await browser.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("volume")
    parser.add_argument("--spt", default="target/release/spt")
    parser.add_argument("--mbits", type=float, default=20)
    parser.add_argument("--round-trip", type=float, default=100, help="in milliseconds")
    parser.add_argument("--size", default="1280x800", help="of the page")
    parser.add_argument("--seconds", type=float, default=8, help="of dragging")
    arguments = parser.parse_args()
    command = [arguments.spt, "view", arguments.volume, "--web", "--backend=cpu"]
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server,
        tempfile.TemporaryDirectory() as folder,
    ):
        try:
            assert server.stdout is not None
            asyncio.run(measure(server.stdout.readline().strip(), arguments, Path(folder)))
        finally:
            server.terminate()


if __name__ == "__main__":
    main()
