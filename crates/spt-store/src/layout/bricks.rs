//! From a node to its decoded brick.

use crate::layout::{Node, Payload};
use ndarray::ArrayView3;
use spt_codec::{BaseRef, Decoder, LeafRef};
use spt_core::{Brick, Layer, ReadError, Sample};
use spt_io::{Codec, Records};
use std::ops::Range;

/// Reads and decodes bricks. It holds only buffers, so keep one for each thread.
#[derive(Default)]
pub struct BrickReader {
    decoder: Decoder,
    base: Vec<u8>,
    refinement: Vec<u8>,
}

/// More than any layer of a brick of `shape` takes.
fn size_limit(shape: [usize; 3]) -> usize {
    10 * shape.iter().product::<usize>() + 4096
}

fn read_base<'a>(
    records: &Records,
    base: Payload,
    shape: [usize; 3],
    buffer: &'a mut Vec<u8>,
) -> Result<BaseRef<'a>, ReadError> {
    match base {
        Payload::Absent => Err(ReadError::Request("that time node has no brick".into())),
        Payload::Constant(value) => Ok(BaseRef::Constant(value)),
        Payload::Coded(record) => {
            records.read_stored(record, Codec::BRICK_BASE, size_limit(shape), buffer)?;
            Ok(BaseRef::Coded(buffer))
        }
    }
}

fn read_refinement<'a>(
    records: &Records,
    node: Option<&Node>,
    shape: [usize; 3],
    buffer: &'a mut Vec<u8>,
) -> Result<Option<&'a [u8]>, ReadError> {
    let Some((record, _)) = node.and_then(|node| node.refinement) else { return Ok(None) };
    records.read_stored(record, Codec::BRICK_REFINEMENT, size_limit(shape), buffer)?;
    Ok(Some(buffer))
}

/// Some slices of a leaf.
pub(crate) struct LeafSlices<'a> {
    pub node: &'a Node,
    pub shape: [usize; 3],
    pub layer: Layer,
    pub slices: Range<usize>,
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
        let base = read_base(records, base, shape, &mut self.base)?;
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
        let refinement = read_refinement(records, refine, base.shape(), &mut self.refinement)?;
        self.decoder.samples(base, refinement, fill).map_err(|error| records.corrupt(error))
    }

    /// Decodes only as much of a leaf as the wanted slices need. `scratch` is room for its base.
    pub(crate) fn slices<T: Sample>(
        &mut self,
        records: &Records,
        LeafSlices { node, shape, layer, slices }: LeafSlices<'_>,
        fill: Option<T>,
        scratch: &mut Brick,
    ) -> Result<ArrayView3<'_, T>, ReadError> {
        let refine = (layer == Layer::Refined).then_some(node);
        let leaf = LeafRef {
            shape,
            base: read_base(records, node.base, shape, &mut self.base)?,
            refinement: read_refinement(records, refine, shape, &mut self.refinement)?,
        };
        self.decoder.slices(leaf, fill, slices, scratch).map_err(|error| records.corrupt(error))
    }
}
