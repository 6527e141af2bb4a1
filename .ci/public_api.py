#!/usr/bin/env python3
"""Checks the public API of each library against its snapshot in .ci/api, or rewrites those with --write.

The API is what rustdoc shows, one declaration a line. It also checks that each name on the first page of
spt-volume has an example.
"""

import argparse
import difflib
import html
import json
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SNAPSHOTS = ROOT / ".ci" / "api"
FRONT_DOOR = "spt_volume"
# What follows these on an item's page comes from other crates, or is derived from the rest.
NOT_OWN = re.compile(r'<h2 id="(?:synthetic-implementations|blanket-implementations|implementors)"')


def cargo(*arguments: str) -> str:
    environment = {**os.environ, "RUSTDOCFLAGS": "-D warnings"}
    command = ["cargo", *arguments]
    return subprocess.run(
        command, cwd=ROOT, env=environment, check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def text_of(markup: str) -> str:
    """A declaration on one line, however rustdoc wrapped it."""
    markup = re.sub(r'<summary.*?</summary>|<a href="#" class="tooltip".*?</a>', "", markup, flags=re.DOTALL)
    text = " ".join(html.unescape(re.sub(r"<[^>]+>", "", re.sub(r"</?div[^>]*>", " ", markup))).split())
    return text.replace("( ", "(").replace(", )", ")")


def declarations(page: str) -> Iterator[str]:
    """The item's own declaration, its inherent methods, and the traits that it implements."""
    page = NOT_OWN.split(page)[0]
    yield from map(text_of, re.findall(r'<pre class="rust item-decl">(.*?)</pre>', page, re.DOTALL))
    inherent, _, traits = page.partition('<h2 id="trait-implementations"')
    inherent = inherent.partition('<h2 id="implementations"')[2].partition('<h2 id="deref-methods')[0]
    yield from map(text_of, re.findall(r'<h4 class="code-header">(.*?)</h4>', inherent, re.DOTALL))
    for header in map(text_of, re.findall(r'<h3 class="code-header">(.*?)</h3>', traits, re.DOTALL)):
        if "StructuralPartialEq" not in header:
            yield header


def items(folder: Path) -> dict[str, Path]:
    """The page of each public item of a crate, by its path."""
    links = re.findall(r'<li><a href="([^"#]+\.html)">([^<]+)</a></li>', (folder / "all.html").read_text())
    return {name: folder / link for link, name in sorted(links, key=lambda found: found[1])}


def snapshot(folder: Path) -> str:
    index = (folder / "index.html").read_text()
    lines = sorted(map(text_of, re.findall(r"<code>(pub use .*?)</code>", index, re.DOTALL)))
    for name, path in items(folder).items():
        page = path.read_text()
        # What is re-exported from another crate is in that one's snapshot.
        source = re.search(r'<a class="src" href="[./]*src/(\w+)/', page)
        if source and source[1] == folder.name:
            lines += [f"{name}: {line}" for line in sorted(set(declarations(page)))]
        else:
            lines.append(f"{name}: re-exported")
    return "".join(f"{line}\n" for line in lines)


def names_without_examples(folder: Path) -> list[str]:
    def has_example(page: str) -> bool:
        return (
            "rust-example-rendered" in page.partition('class="toggle top-doc"')[2].partition("</details>")[0]
        )

    return [
        name for name, path in items(folder).items() if "::" not in name and not has_example(path.read_text())
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", action="store_true", help="accept the API as it is now")
    writes = parser.parse_args().write

    metadata = json.loads(cargo("metadata", "--no-deps", "--format-version", "1"))
    packages = [package["name"] for package in metadata["packages"] if package["publish"] is None]
    cargo("doc", "--locked", "--lib", "--no-deps")
    docs = Path(metadata["target_directory"]) / "doc"

    faults = [f"{FRONT_DOOR}::{name} has no example" for name in names_without_examples(docs / FRONT_DOOR)]
    SNAPSHOTS.mkdir(exist_ok=True)
    for package in packages:
        path = SNAPSHOTS / f"{package}.txt"
        now = snapshot(docs / package.replace("-", "_"))
        before = path.read_text() if path.exists() else ""
        if writes:
            path.write_text(now)
        elif now != before:
            print(*difflib.unified_diff(before.splitlines(), now.splitlines(), n=0, lineterm=""), sep="\n")
            faults.append(f"the API of {package} has changed: note it in the changelog, and run with --write")
    for fault in faults:
        print(f"error: {fault}", file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
