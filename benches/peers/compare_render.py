"""Run `spt render` beside VTK and OSPRay, and print frame times, ratios and PSNR.

Still frames orbit the middle step. Unshaded series are also played: `spt` orbits through the steps
after it from a cold lossless store, while the peers load each step from a cold .npy file. `spt` has
its default accuracy. The sides take turns for some rounds, each frame counts with its best time,
and the median of those is printed. Ratios are against the fastest peer.
VTK needs a display, so on a headless machine run this under `xvfb-run -a`.
"""

import argparse
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import render
from PIL import Image

# The milliseconds of each frame, for "still" and "playing".
Times = dict[str, list[float]]


def psnr(a: render.Picture, b: render.Picture) -> float:
    mean_square = float(np.mean((a.astype(float) - b) ** 2))
    return 10 * math.log10(255**2 / mean_square) if mean_square else math.inf


def run(*command: object, **environment: str) -> str:
    words = [str(word) for word in command]
    done = subprocess.run(words, env=os.environ | environment, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(f"{' '.join(words)} failed:\n{done.stderr}")
    return done.stdout


class Comparison:
    """The runs of one command line, which share a temporary folder."""

    def __init__(self, arguments: argparse.Namespace, folder: Path) -> None:
        self.arguments, self.folder = arguments, folder

    def peer(self, name: str, npy: Path, kind: str, plays: bool) -> tuple[Times, render.Picture]:
        """Return a peer's times, and its first picture."""
        given, picture = self.arguments, self.folder / "peer.npy"
        python, environment = sys.executable, {}
        if name == "ospray":
            python = given.ospray / "bin/python"
            environment["OSPRAY_LIB"] = str(given.ospray / "lib/libospray.so")
        options = ["--mode", given.mode, "--size", given.size, "--frames", given.frames, "--picture", picture]
        output = run(python, render.__file__, npy, name, kind, *options, *["--play"] * plays, **environment)
        return json.loads(output.splitlines()[-1]), np.load(picture)

    def ours(self, store: Path, *options: object) -> tuple[list[float], render.Picture]:
        """Return the times of `spt`'s frames, and its first picture."""
        given, stats = self.arguments, self.folder / "stats.jsonl"
        flags = ["--backend", given.backend, "--scene", self.folder / "scene.json", "--size", given.size]
        run(given.spt, "render", store, *flags, "--stats", stats, "-o", self.folder / "%04d.png", *options)
        pictures = sorted(self.folder.glob("*.png"))
        first = np.array(Image.open(pictures[0]).convert("RGB"))
        for picture in pictures:
            picture.unlink()
        return [json.loads(line)["ms"] for line in stats.read_text().splitlines()], first

    def compare(self, npy: Path, store: Path, kind: str) -> None:
        """Print the rows of one data set and transfer function."""
        given = self.arguments
        voxels, middle, steps = render.middle_step(npy, given.mode)
        scene = render.Scene.of(voxels, kind, given.mode, render.picture_size(given.size))
        (self.folder / "scene.json").write_text(scene.to_json())
        del voxels, scene
        flags = given.play_with.split()
        plays = middle + 1 < steps and given.mode in ("plain", "mip")
        rounds: dict[str, list[Times]] = {name: [] for name in ["spt", *given.peers]}
        truths = {}
        for _ in range(given.rounds):
            for name in given.peers:
                times, truths[name] = self.peer(name, npy, kind, plays)
                rounds[name].append(times)
            rounds["spt"].append(self.our_round(store, middle, steps if plays else 0))

        _, picture = self.ours(store, "--time", middle, *flags)
        _, exact = self.ours(store, "--time", middle, "--exact")
        for motion in rounds["spt"][0]:
            ours, *theirs = (median_of_best([times[motion] for times in own]) for own in rounds.values())
            cells = [f"{ms:.1f}" for ms in (ours, *theirs)]
            cells.append(f"{min(theirs) / ours:.1f}x")
            cells += [f"{psnr(picture, truth):.1f}" for truth in (exact, *truths.values())]
            print_row([f"`{npy.stem}` {kind}, {given.mode}, {motion}", *cells])

    def our_round(self, store: Path, middle: int, end: int) -> Times:
        """Time an orbit of the `middle` step, and one through the steps from there to `end`."""
        frames, flags = self.arguments.frames, self.arguments.play_with.split()
        times = {}
        if not flags:
            # The first frame loads the step. Like a peer's first, it is a warm-up.
            orbit, _ = self.ours(store, "--time", middle, "--orbit", frames, "--length", frames + 1)
            times["still"] = orbit[1:]
        if middle + 1 < end:
            render.forget(store)
            played = f"{middle + 1}:{min(middle + 1 + frames, end)}"
            times["playing"], _ = self.ours(store, "--time", played, "--orbit", frames, *flags)
        return times


def median_of_best(rounds: list[list[float]]) -> float:
    best: list[float] = [min(tries) for tries in zip(*rounds, strict=True)]
    return statistics.median(best)


def print_row(cells: list[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("npy", type=Path, nargs="+", help="workloads, as `render.py` takes them")
    parser.add_argument("--spt", default="target/release/spt", help="the program to time")
    parser.add_argument("--backend", choices=["cpu", "vulkan"], default="cpu")
    parser.add_argument("--peers", nargs="+", choices=render.PEERS, default=["vtk-cpu", "ospray"])
    parser.add_argument("--ospray", type=Path, help="a conda prefix with ospray, python and numpy")
    parser.add_argument("--kinds", nargs="+", choices=render.KINDS, default=render.KINDS)
    parser.add_argument("--mode", choices=render.MODES, default="plain")
    parser.add_argument("--size", default="1024x1024")
    parser.add_argument(
        "--play-with", default="", metavar="FLAGS", help="only play, with these flags of `spt`"
    )
    parser.add_argument("--frames", type=int, default=5)
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument(
        "--stores", type=Path, help="keep stores here, and use them again (default: build them afresh)"
    )
    arguments = parser.parse_args()
    if "ospray" in arguments.peers and not arguments.ospray:
        parser.error("give --ospray PREFIX, or leave OSPRay out of --peers")

    names = arguments.peers
    heading = ["Scene", "spt ms", *(f"{n} ms" for n in names), "Ratio"]
    heading += [f"dB to {name}" for name in ["--exact", *names]]
    print_row(heading)
    print_row(["---"] * len(heading))
    # Beside the workloads, since the usual place may be in memory, where nothing is cold.
    with tempfile.TemporaryDirectory(dir=arguments.stores or arguments.npy[0].parent) as folder:
        comparison = Comparison(arguments, Path(folder))
        for npy in arguments.npy:
            source, store = npy, (arguments.stores or Path(folder)) / f"{npy.stem}.spt"
            if arguments.mode == "colour":
                source, store = Path(folder) / "rgba.npy", Path(folder) / f"{npy.stem}.wvt"
                np.save(source, render.middle_step(npy, arguments.mode)[0])
            if not store.exists():
                run(arguments.spt, "build", source, "-o", store)
            for kind in arguments.kinds:
                comparison.compare(npy, store, kind)


if __name__ == "__main__":
    main()
