//! A user's files, an array, or any other [`Source`].

use super::{Content, StoreDescription};
use crate::Error;
use spt_core::{
    BrickSource, DEFAULT_BRICK_CELLS, Progress, ReadError, Region, Source, SourceBricks, Statistics,
    Tolerance, VolumeInfo, VoxelsMut,
};
use spt_io::{Damage, Retiled, Scratch};
use std::sync::Arc;

#[derive(Clone)]
pub(crate) struct Unbuilt {
    leaves: Arc<SourceBricks<Retiled<Box<dyn Source>>>>,
    /// The leaves, under any levels of detail that the input has of its own.
    pub bricks: Arc<dyn BrickSource>,
    scratch: Scratch,
}

impl Unbuilt {
    pub fn new(source: Box<dyn Source>, scratch: Scratch) -> Result<Self, Error> {
        let quarter = scratch.with_memory(scratch.memory / 4);
        let source = Retiled::new(source, DEFAULT_BRICK_CELLS + 1, quarter.clone());
        let leaves = Arc::new(SourceBricks::new(source, quarter.memory)?);
        Ok(Self { bricks: leaves.clone(), leaves, scratch })
    }
}

/// Clones read the same input, one at a time.
impl Source for Unbuilt {
    fn info(&self) -> &VolumeInfo {
        self.leaves.info()
    }

    fn read(
        &mut self,
        step: usize,
        channel: usize,
        region: Region,
        out: VoxelsMut<'_>,
    ) -> Result<(), ReadError> {
        self.leaves.source().inner().read(step, channel, region, out)
    }

    fn prefetch(&mut self, step: usize, channel: usize, region: Region) {
        self.leaves.source().prefetch(step, channel, region);
    }
}

impl Content for Unbuilt {
    fn info(&self) -> &VolumeInfo {
        self.leaves.info()
    }

    fn bricks(&self) -> Arc<dyn BrickSource> {
        self.bricks.clone()
    }

    fn lend(&self, _: &[Tolerance], work: &mut dyn FnMut(&mut dyn Source)) {
        work(self.leaves.source().inner());
    }

    fn memory(&self) -> u64 {
        self.scratch.memory
    }

    fn statistics(&self, progress: Progress<'_>) -> Result<Vec<Statistics>, Error> {
        Ok(ooc_build::scan(self.leaves.source().inner(), &self.scratch, progress)?)
    }

    #[cfg(all(feature = "tvpredict", feature = "vulkan"))]
    fn renderer(
        &self,
        backend: crate::BackendOptions,
        options: spt_render::RenderOptions,
    ) -> Result<spt_render::Renderer<'static>, Error> {
        // The live encoder reads whole steps, which an input's own levels of detail are there to avoid.
        match std::ptr::addr_eq(Arc::as_ptr(&self.bricks), Arc::as_ptr(&self.leaves)) {
            true => super::stream::live_renderer(self.clone(), backend, options),
            false => Ok(spt_render::Renderer::new(self.bricks(), backend.open()?, options)?),
        }
    }

    fn describe(&self) -> Result<Option<StoreDescription>, Error> {
        Ok(None)
    }

    fn verify(&self, _: Progress<'_>) -> Result<Vec<Damage>, Error> {
        Err(ReadError::Request("only a store has checksums to verify".into()).into())
    }
}
