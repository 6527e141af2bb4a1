//! A user's files, an array, or any other [`Source`].

use super::{Content, StoreDescription};
use crate::Error;
use spt_core::{
    BrickSource, DEFAULT_BRICK_CELLS, Progress, ReadError, Source, SourceBricks, Statistics, Tolerance,
    VolumeInfo,
};
use spt_io::{Damage, Retiled, Scratch};
use std::sync::Arc;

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

    fn describe(&self) -> Result<Option<StoreDescription>, Error> {
        Ok(None)
    }

    fn verify(&self, _: Progress<'_>) -> Result<Vec<Damage>, Error> {
        Err(ReadError::Request("only a store has checksums to verify".into()).into())
    }
}
