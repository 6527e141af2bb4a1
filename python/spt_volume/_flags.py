"""Keyword arguments as the words of a command line, which the command's own parser then reads.

No shell is involved. Each value is joined to its flag by `=`, so no text can become another flag.
"""

import difflib
import functools
import os
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias, TypeGuard

import numpy as np

from . import _native

Path: TypeAlias = str | os.PathLike[str]
Paths: TypeAlias = Path | Iterable[Path]

_flags_of = functools.cache(_native.flags)


def words(command: str, keywords: Mapping[str, Any]) -> list[str]:
    """The flags of `command` that `keywords` stand for. A keyword that is None is left out."""
    known = _flags_of(command)
    result = []
    for keyword, value in keywords.items():
        # `with` is one of Python's own words, so it is `with_`.
        flag = known.get(keyword.removesuffix("_").replace("_", "-"))
        if flag is None:
            guesses = difflib.get_close_matches(keyword, [name.replace("-", "_") for name in known], 1)
            advice = "".join(f"; did you mean {guess!r}?" for guess in guesses)
            raise TypeError(f"{command}() got an unexpected keyword argument {keyword!r}{advice}")
        if value is not None:
            result += _words_of(flag, value)
    return result


def _words_of(flag: _native.Flag, value: Any) -> list[str]:
    name = f"--{flag.name}"
    if isinstance(value, bool | np.bool_):
        if flag.form == "yes|no":
            return [f"{name}={'yes' if value else 'no'}"]
        return [name] if value else []
    if isinstance(value, Mapping):
        pairs = [f"{key}={_text(item)}" for key, item in value.items()]
        return [f"{name}={text}" for text in (pairs if flag.repeats else [",".join(pairs)])]
    if flag.name == "with":
        return [f"{name}={path}" for path in locations(value)]
    if flag.form.startswith("LO:HI") and _is_list(value):
        return [f"{name}={_text(pair, ':')}" for pair in (value if _is_list(value[0]) else [value])]
    if flag.repeats and _is_list(value):
        return [f"{name}={_text(item)}" for item in value]
    return [f"{name}={_text(value, {'WxH': 'x', 'K/N': '/'}.get(flag.form, ','))}"]


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple | np.ndarray) and getattr(value, "ndim", 1) > 0 and len(value) > 0


def _text(value: Any, separator: str = ",") -> str:
    if isinstance(value, slice | range):
        parts = [value.start, value.stop] + ([] if value.step in (None, 1) else [value.step])
        return ":".join("" if part is None else str(part) for part in parts)
    if _is_list(value):
        return separator.join(_text(item) for item in value)
    return os.fspath(value) if isinstance(value, os.PathLike) else str(value)


def is_paths(source: object) -> TypeGuard[Paths]:
    """Whether `source` names files, and is no array."""
    is_array = hasattr(source, "shape") or isinstance(source, Mapping)
    return isinstance(source, Iterable | os.PathLike) and not is_array


def locations(paths: Paths) -> tuple[str, ...]:
    """Paths and URLs that mean the same after a change of folder, or on another node."""
    return tuple(
        location(path) for path in ([paths] if isinstance(paths, str | bytes | os.PathLike) else paths)
    )


def location(path: Path) -> str:
    if not isinstance(path, str | bytes | os.PathLike):
        raise TypeError(
            f"a {type(path).__name__} is no path; `build` and `render` take one array, not a list"
        )
    text = os.fsdecode(path)
    if "://" in text:
        return text
    if text.startswith("@"):
        return "@" + location(text[1:])
    # `abspath` would take `link/..` for nothing, where the system follows the link.
    return os.path.join(os.getcwd(), os.path.expanduser(text))
