"""Running one of the command's verbs in this process."""

from collections.abc import Mapping
from typing import Any, TypeAlias

from . import _arrays, _flags, _native, _progress
from ._volume import Volume

Source: TypeAlias = _flags.Paths | Volume | _arrays.Sliceable | Mapping[Any, Any]
"""Files, an open volume, an array of any kind, or an xarray data set."""

_TOLERANCES = ("tolerance", "spatial_tolerance", "temporal_tolerance")


def run(
    command: str,
    source: Source | _arrays.Arrays,
    flags: Mapping[str, Any],
    progress: _progress.Progress,
    scene: str | None = None,
    viewer: _native.Viewer | None = None,
) -> _native.Outcome:
    given: _native.Volume | _arrays.Arrays | None = None
    if isinstance(source, Volume):
        opened = source._opened if flags.get("memory") is None else source._opened.within(flags["memory"])
        given = opened.level(source._level).native
        names = source._opened.names[:1]
        flags = _for_volume(command, source, flags)
    elif _flags.is_paths(source):
        names = _flags.locations(source)
    else:
        given = source if isinstance(source, _arrays.Arrays) else _arrays.describe(source)
        names = ("array",)
        if flags.get("append"):
            # Unlike a file, an array that ends in zeros is not half written.
            flags = {"finished": True, **flags}
    words = [command, *_flags.words(command, flags), "--", *names]
    outcome = _native.run(words, given, scene, _progress.watcher(progress), viewer)
    for message in outcome.messages:
        _progress.log.info("%s", _progress.printable(message))
    for note in outcome.notes:
        _progress.log.warning("%s", _progress.printable(note))
    return outcome


def _for_volume(command: str, volume: Volume, flags: Mapping[str, Any]) -> Mapping[str, Any]:
    """`flags`, with those that the volume was opened with where they say nothing else."""
    given = {name: value for name, value in flags.items() if value is not None and value is not False}
    inherited = ["memory", "threads"]
    if command in ("render", "view") and not given.keys() & {*_TOLERANCES, "exact", "draft"}:
        inherited += _TOLERANCES
    result = dict(flags)
    for word in volume._opened.flags:
        name, _, value = word.removeprefix("--").partition("=")
        keyword = name.replace("-", "_")
        if keyword in inherited and keyword not in given:
            result[keyword] = value
    if volume._channel is not None:
        if "channels" in given:
            raise ValueError("`channels` is for a whole volume, and this is one of its channels")
        result["channels"] = volume._channel
    return result
