//! A user's files, an array, or any other [`Source`].

use super::{Content, StoreDescription};
use crate::Error;
use spt_core::{
    Access, BrickSource, DEFAULT_BRICK_CELLS, Progress, ReadError, Source, SourceBricks, SourceExt,
    Statistics, Tolerance, VolumeInfo,
};
use spt_formats::{Input, Pyramid};
use spt_io::{Damage, Retiled, Scratch};
use std::sync::Arc;

/// The voxels in a slice that is several times as large as a picture.
const LARGE_SLICE: usize = 1 << 23;

#[derive(Clone)]
pub(crate) struct Unbuilt {
    source: Arc<dyn Source>,
    leaves: Arc<dyn BrickSource>,
    /// The leaves, under any levels of detail that the input has of its own.
    bricks: Arc<dyn BrickSource>,
    scratch: Scratch,
}

impl Unbuilt {
    /// `pyramid` is what was taken out of `input`.
    pub fn of_input(input: Arc<Input>, pyramid: Option<Pyramid>, scratch: Scratch) -> Result<Self, Error> {
        let [_, ny, nx] = input.info().shape;
        // Under a pyramid, leaves are wanted only for a close view, which is a small part of such slices.
        let reads_whole_slices =
            pyramid.is_none() || ny * nx <= LARGE_SLICE || !matches!(input.access(), Access::Chunks(_));
        let mut unbuilt = Self::new(input, scratch, reads_whole_slices)?;
        if let Some(pyramid) = pyramid {
            unbuilt.bricks = Arc::new(pyramid.over(unbuilt.bricks, unbuilt.scratch.memory / 4));
        }
        Ok(unbuilt)
    }

    pub fn of_source(source: Box<dyn Source>, scratch: Scratch) -> Result<Self, Error> {
        Self::new(source.into(), scratch, true)
    }

    fn new(source: Arc<dyn Source>, scratch: Scratch, reads_whole_slices: bool) -> Result<Self, Error> {
        let quarter = scratch.with_memory(scratch.memory / 4);
        let boxes: Arc<dyn Source> = match reads_whole_slices {
            true => Arc::new(Retiled::new(source.clone(), DEFAULT_BRICK_CELLS + 1, quarter.clone())),
            false => source.clone(),
        };
        let leaves: Arc<dyn BrickSource> =
            Arc::new(SourceBricks::new(boxes, quarter.memory)?.sampled_as(source.access()));
        Ok(Self { source, bricks: leaves.clone(), leaves, scratch })
    }

    pub fn reader(&self) -> Box<dyn Source> {
        Box::new(self.source.clone())
    }
}

impl Content for Unbuilt {
    fn info(&self) -> &VolumeInfo {
        self.leaves.info()
    }

    fn bricks(&self) -> Arc<dyn BrickSource> {
        self.bricks.clone()
    }

    fn lend(&self, _: &[Tolerance], work: &mut dyn FnMut(&dyn Source)) {
        work(&self.source);
    }

    fn memory(&self) -> u64 {
        self.scratch.memory
    }

    fn statistics(&self, progress: Progress<'_>) -> Result<Vec<Statistics>, Error> {
        Ok(ooc_build::scan(&self.source, &self.scratch, progress)?)
    }

    fn describe(&self) -> Result<Option<StoreDescription>, Error> {
        Ok(None)
    }

    fn verify(&self, _: Progress<'_>) -> Result<Vec<Damage>, Error> {
        Err(ReadError::Request("only a store has checksums to verify".into()).into())
    }
}
