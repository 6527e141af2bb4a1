//! A user's files, an array, or any other [`Source`].

use super::Content;
use crate::Error;
use crate::describe::StoreDescription;
use spt_core::{
    Access, BrickSource, Budget, Claim, DEFAULT_BRICK_CELLS, Progress, ReadError, Source, SourceBricks,
    SourceExt, Statistics, Tolerance, VolumeInfo,
};
use spt_formats::Pyramid;
use spt_io::{Damage, Retiled, Scratch};
use std::sync::Arc;

/// The voxels in a slice that is several times as large as a picture.
const LARGE_SLICE: usize = 1 << 23;

pub(crate) struct Unbuilt {
    source: Arc<dyn Source>,
    /// Leaves that are cut from the source, under any levels of detail that it has of its own.
    pub bricks: Arc<dyn BrickSource>,
    /// As [`Content::reads_in_turn`].
    pub reads_in_turn: bool,
    scratch: Scratch,
}

impl Unbuilt {
    /// `pyramid` is what was taken out of the input, and `scratch` is for making bricks.
    pub fn new(source: Arc<dyn Source>, pyramid: Option<Pyramid>, scratch: Scratch) -> Result<Self, Error> {
        let [_, ny, nx] = source.info().shape;
        // Under a pyramid, leaves are wanted only for a close view, which is a small part of such slices.
        let wants_little = pyramid.is_some() && ny * nx > LARGE_SLICE;
        // Whole slices would download chunks that the picture does not show.
        let spares_chunks = wants_little || source.hints().is_remote;
        let reads_whole_slices = !(spares_chunks && matches!(source.access(), Access::Chunks(_)));
        let [slices, boxes, levels] = Budget::new("making bricks", scratch.memory).share([
            Claim::new("slices", reads_whole_slices.into()),
            Claim::new("boxes", 1),
            Claim::new("coarse levels", pyramid.is_some().into()),
        ])?;
        let tiled: Arc<dyn Source> = match reads_whole_slices {
            true => Arc::new(Retiled::new(
                source.clone(),
                DEFAULT_BRICK_CELLS + 1,
                scratch.with_memory(slices.bytes()),
            )),
            false => source.clone(),
        };
        let leaves = Arc::new(SourceBricks::new(tiled, boxes.bytes())?.sampled_as(source.access()));
        let bricks: Arc<dyn BrickSource> = match pyramid {
            Some(pyramid) => Arc::new(pyramid.over(leaves, levels.bytes())),
            None => leaves,
        };
        Ok(Self { source, bricks, reads_in_turn: false, scratch })
    }

    /// Reads every voxel once in so much `memory`, for the statistics of each channel.
    pub fn scan(&self, memory: u64, progress: Progress<'_>) -> Result<Vec<Statistics>, Error> {
        Ok(ooc_build::scan(&self.source, &self.scratch.with_memory(memory), progress)?)
    }
}

impl Content for Unbuilt {
    fn info(&self) -> &VolumeInfo {
        self.source.info()
    }

    fn bricks(&self) -> Arc<dyn BrickSource> {
        self.bricks.clone()
    }

    fn source(&self, _: &[Tolerance]) -> Arc<dyn Source> {
        self.source.clone()
    }

    fn reads_in_turn(&self) -> bool {
        self.reads_in_turn
    }

    fn describe(&self) -> Result<Option<StoreDescription>, Error> {
        Ok(None)
    }

    fn verify(&self, _: Progress<'_>) -> Result<Vec<Damage>, Error> {
        Err(ReadError::Request("only a store has checksums to verify".into()).into())
    }
}
