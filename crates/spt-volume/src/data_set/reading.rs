//! What the wrappers share for reading their sources in bounded memory.

use spt_core::{Access, Hints, Region, Source, SourceExt};
use spt_io::{Retiled, Scratch};
use std::sync::Arc;

/// `region` in pieces that each `fit`, in layers of rising z, or in single voxels if nothing fits.
///
/// It is cut along z, y and x in turn until it is as thin as `preferred` there, and only then further.
pub(super) fn split(
    region: Region,
    preferred: [usize; 3],
    fits: &dyn Fn(Region) -> bool,
) -> impl Iterator<Item = Region> {
    let mut waiting = vec![region];
    std::iter::from_fn(move || {
        loop {
            let piece = waiting.pop()?;
            let shape = piece.shape();
            let longer_than = |least: [usize; 3]| (0..3).find(|&axis| shape[axis] > least[axis]);
            let Some(axis) = longer_than(preferred).or_else(|| longer_than([1; 3])).filter(|_| !fits(piece))
            else {
                return Some(piece);
            };
            let middle = piece.start[axis] + shape[axis] / 2;
            waiting.push(piece.with_range(axis, middle..piece.end[axis]));
            waiting.push(piece.with_range(axis, piece.start[axis]..middle));
        }
    })
}

/// The hints of all `sources` together. Only their plain fields mean anything.
pub(super) fn joined_access<'a>(sources: impl Iterator<Item = &'a dyn Source>) -> Hints<'a> {
    sources.fold(Hints::default(), |all, source| all.join(0, source.hints()))
}

/// A source, and perhaps a window of its slices for reads that would decode the same voxels again.
pub(super) struct Windowed {
    direct: Arc<dyn Source>,
    window: Option<Retiled<Arc<dyn Source>>>,
}

impl Windowed {
    /// With `scratch`, it has a window for boxes of so many `slices`.
    pub fn new(source: Arc<dyn Source>, slices: usize, scratch: Option<Scratch>) -> Self {
        Self { window: scratch.map(|scratch| Retiled::new(source.clone(), slices, scratch)), direct: source }
    }

    /// What to read from. The window takes whole slices, which pays only if the caller `goes_through_all` of them, or
    /// if they have to be decoded in any case.
    pub fn source(&self, goes_through_all: bool) -> &dyn Source {
        match &self.window {
            Some(window) if goes_through_all || self.direct.access() == Access::InOrder => window,
            _ => &self.direct,
        }
    }
}
