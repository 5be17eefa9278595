"""Times the explorer's maps in Chromium: from opening a link to the first paint, and the frame rate while zooming.

python -m benchmarks.explorer REF [--store DIR] [--runs 3]

Each run has an empty browser cache. The server is new, so the first run of each map includes its lazy initialisation.
"""

import shutil
import statistics
import sys
import time

from playwright.sync_api import sync_playwright

from benchmarks.common import create_parser, describe_hardware, print_header, print_row
from benchmarks.load import make_serve_command, start_server
from firth_store.store import Store

MAPS = [("pca", 2000), ("tsne", 2000), ("pca", 5000), ("tsne", 5000)]
VIEWPORT = {"width": 1440, "height": 900}
CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",  # Some background services ignore the other flags.
]

NEXT_FRAME_SCRIPT = "new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)))"
# Zooms in and out, which lays out every label in every frame. Returns each frame's duration in milliseconds.
MEASURE_FRAMES_SCRIPT = """async () => {
  const canvas = document.querySelector("canvas"), {x, y, width, height} = canvas.getBoundingClientRect();
  const centre = {clientX: x + width / 2, clientY: y + height / 2}, times = [];
  for (let frame = 0; frame <= 120; frame++) {
    canvas.dispatchEvent(new WheelEvent("wheel", {...centre, deltaY: frame < 60 ? -15 : 15}));
    times.push(await new Promise(requestAnimationFrame));
  }
  return times.slice(1).map((time, frame) => time - times[frame]);
}"""


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("ref")
    parser.add_argument("--store")
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    executable = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not executable:
        sys.exit("This benchmark needs chromium on PATH.")

    with (
        start_server(make_serve_command(Store(args.store).root)) as server,
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=executable, args=CHROMIUM_FLAGS) as browser,
    ):
        print(f"{describe_hardware()}; Chromium {browser.version} without a GPU; {args.ref}")
        print_header("map", "words", "first run, s", "median, s", "map request, s", "frames/s while zooming")
        for method, word_count in MAPS:
            seconds, request_seconds, frames = [], [], []
            for _ in range(args.runs):
                with browser.new_context(viewport=VIEWPORT) as context:
                    page, started = context.new_page(), time.perf_counter()
                    with page.expect_response("**/map", timeout=120_000) as response:
                        page.goto(f"{server.url}/#/map?model={args.ref}&most={word_count}&method={method}")
                    page.wait_for_function("() => document.querySelector('canvas')")
                    page.evaluate(NEXT_FRAME_SCRIPT)
                    seconds.append(time.perf_counter() - started)
                    request_seconds.append(response.value.request.timing["responseStart"] / 1000)
                    point_count = len(response.value.json()["points"])
                    frames += page.evaluate(MEASURE_FRAMES_SCRIPT)
            times = seconds[0], statistics.median(seconds), statistics.median(request_seconds)
            frame_rate = 1000 / statistics.fmean(frames)
            print_row(method, f"{point_count:,}", *(f"{value:.2f}" for value in times), f"{frame_rate:.0f}")


if __name__ == "__main__":
    main()
