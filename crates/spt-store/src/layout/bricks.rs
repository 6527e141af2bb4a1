//! From a node to its decoded brick.

use crate::layout::{Node, Payload};
use ndarray::ArrayView3;
use spt_codec::{BaseRef, Decoder};
use spt_core::{Brick, ReadError, Sample};
use spt_io::{Codec, Records};

/// Reads and decodes bricks. It holds only buffers, so keep one for each thread.
#[derive(Default)]
pub struct BrickReader {
    decoder: Decoder,
    bytes: Vec<u8>,
}

/// More than any layer of a brick of `shape` takes.
fn size_limit(shape: [usize; 3]) -> usize {
    10 * shape.iter().product::<usize>() + 4096
}

impl BrickReader {
    /// Decodes a `base` of `shape` into `brick`, in stored units.
    ///
    /// # Errors
    /// If it is absent, unreadable or corrupt.
    pub fn base(
        &mut self,
        records: &Records,
        base: Payload,
        shape: [usize; 3],
        brick: &mut Brick,
    ) -> Result<(), ReadError> {
        let base = match base {
            Payload::Absent => return Err(ReadError::Request("that time node has no brick".into())),
            Payload::Constant(value) => BaseRef::Constant(value),
            Payload::Coded(record) => {
                records.read_stored(record, Codec::BRICK_BASE, size_limit(shape), &mut self.bytes)?;
                BaseRef::Coded(&self.bytes)
            }
        };
        self.decoder.base(base, shape, brick).map_err(|error| records.corrupt(error))
    }

    /// Rounds a decoded `base` to samples, and applies the refinement of `refine`, if any.
    ///
    /// # Errors
    /// If the refinement is unreadable or corrupt.
    pub fn samples<T: Sample>(
        &mut self,
        records: &Records,
        base: &Brick,
        refine: Option<&Node>,
        fill: Option<T>,
    ) -> Result<ArrayView3<'_, T>, ReadError> {
        self.slices(records, base, refine, fill, 0..base.shape()[0])
    }

    /// As [`BrickReader::samples`], for some `slices` alone.
    pub(crate) fn slices<T: Sample>(
        &mut self,
        records: &Records,
        base: &Brick,
        refine: Option<&Node>,
        fill: Option<T>,
        slices: std::ops::Range<usize>,
    ) -> Result<ArrayView3<'_, T>, ReadError> {
        let refinement = refine.and_then(|node| node.refinement);
        if let Some((record, _)) = refinement {
            records.read_stored(
                record,
                Codec::BRICK_REFINEMENT,
                size_limit(base.shape()),
                &mut self.bytes,
            )?;
        }
        self.decoder
            .slices(base, refinement.map(|_| &self.bytes[..]), fill, slices)
            .map_err(|error| records.corrupt(error))
    }
}
