//! A page table that is ready to be marched, and the picture of it.

use super::enlarge::enlarged;
use super::request::Status;
use crate::annotation::{Subject, annotate};
use crate::backend::{PageTable, Pass, Picture, View};
use crate::resolve::ResolvedScene;
use crate::{Backend, RenderError};
use ndarray::Array3;
use spt_core::{BrickSource, NodeId};
use std::sync::Arc;

/// A page table, with what it was planned for.
pub(super) struct Planned {
    /// The number of the request.
    pub serial: u64,
    pub resolved: ResolvedScene,
    pub view: View,
    pub table: Arc<PageTable>,
    pub status: Status,
    /// The bricks whose outlines are to be drawn.
    pub outlined: Vec<NodeId>,
}

/// The latest plan, seen with the latest camera.
#[derive(Clone, Copy)]
pub struct Drawing<'a> {
    /// For [`Backend::march`], in one pass.
    pub view: &'a View,
    /// For [`Backend::march`].
    pub table: &'a PageTable,
    /// What it shows.
    pub status: Status,
    pub(super) planned: &'a Planned,
    pub(super) source: &'a dyn BrickSource,
}

impl Drawing<'_> {
    /// The picture, with the scene's annotations, as RGB indexed (row, column, component).
    ///
    /// # Errors
    /// If `backend`, which must be the planner's, fails.
    pub fn march(&self, backend: &mut dyn Backend) -> Result<Array3<u8>, RenderError> {
        self.march_roughly(backend, 1.0)
    }

    /// As [`Drawing::march`], with rays that are `spacing` pixels apart, for speed while the camera moves.
    ///
    /// # Errors
    /// As [`Drawing::march`].
    pub fn march_roughly(&self, backend: &mut dyn Backend, spacing: f32) -> Result<Array3<u8>, RenderError> {
        backend.march(&rough(self.view, spacing), self.table, Pass::ONLY)?;
        let subject = Subject {
            resolved: &self.planned.resolved,
            info: self.source.info(),
            octree: self.source.octree(),
            step: self.status.step,
            cut: &self.planned.outlined,
        };
        Ok(finished(backend.take_picture()?, self.view, &subject))
    }
}

/// `view` with rays that are `spacing` pixels apart.
pub(super) fn rough(view: &View, spacing: f32) -> View {
    view.resized(view.size.map(|pixels| ((pixels as f32 / spacing).round() as usize).clamp(1, pixels)))
}

/// A `picture` that may be rough, at the size of `view` and with its annotations.
pub(super) fn finished(picture: Picture, view: &View, subject: &Subject<'_>) -> Array3<u8> {
    let (mut image, _) = picture.into_parts(view.background);
    if [image.dim().1, image.dim().0] != view.size {
        image = enlarged(image.view(), view.size);
    }
    annotate(image.view_mut(), 0, subject);
    image
}
