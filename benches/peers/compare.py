"""Run `spt` beside every peer, and print a table of times and ratios for each kind of work.

WORKLOADS is a folder that `../shared/workloads/make.sh` has filled. The part `huge` also needs
`turb1024.npy` there. VTK needs a display, so on a headless machine run this under `xvfb-run -a`.
"""

import argparse
import itertools
import statistics
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from render import milliseconds

SCALARS = ["colin", "smoke256", "turb256"]
VTK = ["--peers", "vtk-cpu"]
SLOW_OSPRAY = ["--peers", "ospray", "--kinds", "sparse", "--frames", "1", "--rounds", "1"]
HUGE = ["--size", "1920x1080", "--frames", "2", "--play-with", "--tolerance 1% --memory 512M"]

# For each part: its script, its workloads and its flags.
PARTS: dict[str, tuple[str, list[str], list[str]]] = {
    "frames": ("render", SCALARS, []),
    "huge": ("render", ["turb1024"], HUGE),
    "shaded": ("render", SCALARS, ["--mode", "shaded"]),
    "shadows": ("render", ["colin", "turb256"], ["--mode", "shadows", *SLOW_OSPRAY]),
    "mip": ("render", SCALARS, ["--mode", "mip", "--kinds", "dense", *VTK]),
    "colour": ("render", ["vh", "vhw"], ["--mode", "colour", *VTK]),
    "vulkan": ("render", SCALARS, ["--backend", "vulkan", "--peers", "vtk-gl", "--frames", "3"]),
    "build": ("build", ["turb256", "yeast_big", "smoke256"], []),
    "codec": ("codec", ["turb", "vort", "smoke"], []),
    "stream": ("stream", ["turb", "smoke"], []),
    "wavelet": ("wavelet", ["vh", "vhw"], []),
}


def tiny(folder: Path) -> None:
    """Time the whole process on 64 x 64 x 64 voxels with the automatic scene, unbuilt and from a store."""
    z, y, x = np.indices((64, 64, 64), np.float32)
    np.save(folder / "tiny.npy", np.sin(x / 5 + np.cos(z / 7)) * np.cos(y / 6))
    spt = partial(subprocess.run, check=True, capture_output=True, cwd=folder)
    program = Path("target/release/spt").resolve()
    spt([program, "build", "tiny.npy", "-o", "tiny.spt"])
    for name, size in itertools.product(("tiny.npy", "tiny.spt"), ("1024x1024", "512x512", "256x256")):
        draw = partial(spt, [program, "render", name, "--size", size, "-o", "tiny.png"])
        print(f"{name} at {size}: {statistics.median(milliseconds(draw) for _ in range(11)):.0f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", type=Path, metavar="WORKLOADS")
    parser.add_argument("--ospray", required=True, help="a conda prefix with ospray, python and numpy")
    parser.add_argument("--only", nargs="+", choices=[*PARTS, "tiny"], default=[*PARTS, "tiny"])
    given = parser.parse_args()
    for part in given.only:
        print(f"\n## {part}\n", flush=True)
        if part == "tiny":
            with tempfile.TemporaryDirectory() as folder:
                tiny(Path(folder))
            continue
        script, names, flags = PARTS[part]
        files = [given.workloads / f"{name}.npy" for name in names]
        if missing := [str(file) for file in files if not file.exists()]:
            print(f"Not run, for lack of {', '.join(missing)}")
            continue
        ospray = ["--ospray", given.ospray] if script == "render" else []
        path = Path(__file__).with_name(f"compare_{script}.py")
        subprocess.run([sys.executable, path, *files, *flags, *ospray], check=True)


if __name__ == "__main__":
    main()
