"""Prints what AMD's Vulkan driver makes of our shaders and commands, with no GPU.

ROOT is a folder into which mesa-drm-shim, mesa-vulkan-drivers, libdrm2 and libdrm-amdgpu1 have been unpacked with
`dpkg-deb -x`, or / if they are installed. Their Mesa must be 25 or later. The shim poses as a Navi 21 card.
"""

import argparse
import json
import os
import re
import subprocess
import tempfile
from pathlib import Path


def environment(root: Path, manifest: Path) -> dict[str, str]:
    libraries = root.resolve() / "usr/lib/x86_64-linux-gnu"
    driver = {"library_path": str(libraries / "libvulkan_radeon.so"), "api_version": "1.3.0"}
    manifest.write_text(json.dumps({"file_format_version": "1.0.0", "ICD": driver}))
    return os.environ | {
        "VK_ICD_FILENAMES": str(manifest),
        "LD_LIBRARY_PATH": str(libraries),
        "LD_PRELOAD": str(libraries / "libamdgpu_noop_drm_shim.so"),
        "AMDGPU_GPU_ID": "navi21",
    }


def blocks_of(listing: str) -> dict[int, list[str]]:
    """The instructions of each basic block of a disassembly that has a label."""
    parts = re.split(r"^BB(\d+):$", listing, flags=re.MULTILINE)
    return {
        int(number): re.findall(r"^\t(\w.*?)\s*;", text, re.MULTILINE)
        for number, text in zip(parts[1::2], parts[2::2])
    }


def inner_loop(listing: str) -> int | None:
    """Vector instructions on the shortest way round the innermost loop that has the hardware interpolate."""
    blocks = blocks_of(listing)
    order = list(blocks)
    sampling = [n for n in order if any(line.startswith("image_sample") for line in blocks[n])]
    if not sampling:
        return None
    jumps = [
        (int(to), n) for n in order for line in blocks[n] for to in re.findall(r"branch\w* BB(\d+)", line)
    ]
    first, last = max(
        ((to, n) for to, n in jumps if to <= sampling[0] <= n), key=lambda loop: (loop[0], loop[1])
    )
    lines = [(n, line) for n in order if first <= n <= last for line in [f"BB{n}", *blocks[n]]]
    count = 0
    skipping_to = None
    for index, (_, line) in enumerate(lines):
        if skipping_to is not None:
            skipping_to = None if line == skipping_to else skipping_to
            continue
        count += line.startswith(("v_", "image_", "buffer_", "global_"))
        if skip := re.match(r"s_cbranch_execz (BB\d+)", line):
            rest = [later for _, later in lines[index + 1 :]]
            skipped = rest[: rest.index(skip[1])] if skip[1] in rest else []
            # The branch for exact weights, which rays through bricks that the hardware interpolates pass by.
            if any(later.startswith("buffer_load") for later in skipped) and not any(
                later.startswith("image_sample") for later in skipped
            ):
                skipping_to = skip[1]
    return count


def print_shaders(program: Path, variables: dict[str, str]) -> None:
    debugging = variables | {"RADV_DEBUG": "nocache,shaders,shaderstats"}
    log = subprocess.run(
        [program, "shaders"], env=debugging, capture_output=True, text=True, check=True
    ).stderr
    print(
        "| Shader | Vector registers | Waves a SIMD | Scratch | Inner loop |\n| --- | --- | --- | --- | --- |"
    )
    for section in log.split("### ")[1:]:
        name = section.partition("\n")[0]
        figures = [re.findall(rf"^{key}: (\d+)", section, re.MULTILINE)[-1] for key in FIGURES]
        loop = inner_loop(section.partition("disasm:")[2]) if name.startswith("plain") else None
        print(f"| {name} | {' | '.join(figures)} | {loop or ''} |")


FIGURES = ["VGPRs", "Subgroups per SIMD", "Scratch size"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path)
    parser.add_argument("--program", type=Path, default=Path("target/release/gpu_host"))
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        variables = environment(arguments.root, Path(folder) / "radv.json")
        print_shaders(arguments.program, variables)
        subprocess.run([arguments.program, "frames"], env=variables, check=True)


if __name__ == "__main__":
    main()
