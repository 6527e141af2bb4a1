"""Open volumes, and how another process finds the same one."""

import functools
import os
import uuid
import weakref
from dataclasses import dataclass

from . import _native
from ._description import Description


@dataclass(frozen=True)
class Recipe:
    """All that a pickle holds of an open volume: no voxels, and no credentials."""

    names: tuple[str, ...]
    flags: tuple[str, ...]
    steps: int
    fingerprint: str | None
    """It changes with the voxels, but not when a store is appended to."""
    nonce: str | None
    """For a volume with no fingerprint, so that dask never takes one opening's results for another's."""
    lost_credentials: bool


@dataclass(frozen=True)
class Level:
    native: _native.Volume
    description: Description


class Opened:
    """One opening of a volume, with one cache, which its channels and levels share."""

    def __init__(
        self, locations: tuple[str, ...], flags: tuple[str, ...], recipe: Recipe | None = None
    ) -> None:
        self.names = tuple(map(_native.name_of, locations))
        self.flags = flags
        self._locations = locations
        self._recipe = recipe
        self._levels: dict[int, Level] = {}
        self._finest: _native.Volume | None = None
        self._steps = recipe.steps if recipe else self._native().steps
        if self._native().is_store:
            # It is free for a store, and tells a forked process if the file has since been replaced.
            self.recipe()
        _alive.add(self)

    def _native(self) -> _native.Volume:
        if self._finest is None:
            native = _native.Volume([*self.flags, "--", *self._locations])
            recipe = self._recipe
            if recipe and (native.steps < recipe.steps or native.fingerprint() != recipe.fingerprint):
                raise OSError(f"{self.names[0]}: it has changed since it was opened")
            self._finest = native
        return self._finest

    def level(self, index: int) -> Level:
        if index not in self._levels:
            native = self._native().level(index)
            self._levels[index] = Level(native, Description.parse(native.describe(), self._steps))
        return self._levels[index]

    def recipe(self) -> Recipe:
        if self._recipe is None:
            fingerprint = self._native().fingerprint()
            self._recipe = Recipe(
                names=self.names,
                flags=self.flags,
                steps=self._steps,
                fingerprint=fingerprint,
                nonce=None if fingerprint else uuid.uuid4().hex,
                lost_credentials=self.names != self._locations,
            )
        _by_recipe.setdefault(self._recipe, self)
        return self._recipe

    def within(self, memory: object) -> "Opened":
        """The same volume, opened again with another budget. This one's caches are sized for its own."""
        others = (flag for flag in self.flags if not flag.startswith("--memory="))
        return Opened(self._locations, (*others, f"--memory={memory}"), self.recipe())

    def forget(self) -> None:
        """Lets go of what was opened, to open it again when it is next read."""
        self._finest = None
        self._levels = {}

    def __reduce__(self) -> tuple[object, ...]:
        return _find, (self.recipe(),)


_alive: weakref.WeakSet[Opened] = weakref.WeakSet()
_by_recipe: weakref.WeakValueDictionary[Recipe, Opened] = weakref.WeakValueDictionary()


def _find(recipe: Recipe) -> Opened:
    return _by_recipe.get(recipe) or _reopen(recipe)


# A worker drops its volume between tasks, so the latest few are kept open.
@functools.lru_cache(maxsize=8)
def _reopen(recipe: Recipe) -> Opened:
    try:
        return Opened(recipe.names, recipe.flags, recipe)
    except (OSError, ValueError) as error:
        if recipe.lost_credentials:
            error.add_note("The password, token or query of its URL is never pickled.")
        raise


def _forget_all() -> None:
    for opened in list(_alive):
        opened.forget()


# A child has none of its parent's threads, and a lock that one of them held stays held.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_all)
