//! The second layer of a frame, which nothing is predicted from: from its base to the samples themselves, or to
//! within a bound that the base cannot meet.

use super::Order;
use super::frame::split;
use super::reference_frames::ReferenceFrames;
use super::unpacked::check_len;
use crate::PacketError;
use ndarray::{ArrayView3, ArrayViewMut3};
use spt_codec::stages::palette_layer;
use spt_core::{Brick, Region, Sample, ValueRange, copy_box, copy_view, parallel};
use std::array::from_fn;

/// Each tile of this shape is refined alone. It is part of the format.
pub(crate) const TILE: [usize; 3] = [8, 32, 128];

/// The payload that takes the last frame of `reference` to within `bound` of `samples`. It is empty if that is so already.
pub(crate) fn encode<T: Sample>(
    reference: &ReferenceFrames,
    samples: ArrayView3<'_, T>,
    &Order { channel, codings, .. }: &Order<'_>,
    range: ValueRange,
    bound: f64,
) -> Vec<u8> {
    let tiles: Vec<Region> = Region::whole(reference.grid.shape).tiles(TILE).collect();
    let refine = |(encoder, base, source): &mut (spt_codec::Encoder, Brick, Vec<T>), tile: Region| {
        source.resize(tile.len(), T::default());
        copy_box(samples, tile, source);
        if let Some(layer) = channel.is_segments().then(|| palette_layer(source)).flatten() {
            return layer.bytes;
        }
        reference.cut(tile, base);
        encoder
            .using(codings)
            .refine(source, base, channel.fill_as(), range, bound)
            .map_or_else(Vec::new, |layer| layer.bytes)
    };
    let payloads: Vec<Vec<u8>> = parallel::map_with(tiles, refine);
    let len: usize = payloads.iter().map(Vec::len).sum();
    if len == 0 {
        return Vec::new();
    }
    let mut out = Vec::with_capacity(4 * payloads.len() + len);
    out.extend(payloads.iter().flat_map(|payload| (payload.len() as u32).to_le_bytes()));
    payloads.into_iter().for_each(|payload| out.extend(payload));
    out
}

/// Fills `out` with `region` of the last frame of `reference`, refined by a `payload` that is not empty.
pub(crate) fn decode<T: Sample>(
    reference: &ReferenceFrames,
    payload: &[u8],
    fill: Option<T>,
    region: Region,
    out: ArrayViewMut3<'_, T>,
) -> Result<(), PacketError> {
    let shape = reference.grid.shape;
    let counts: [usize; 3] = from_fn(|a| shape[a].div_ceil(TILE[a]));
    let (lens, mut rest) =
        payload.split_at_checked(4 * counts.iter().product::<usize>()).ok_or(PacketError::Truncated)?;
    let payloads = lens.as_chunks().0.iter().map(|&len| rest.split_off(..u32::from_le_bytes(len) as usize));
    let payloads = payloads.collect::<Option<Vec<_>>>().ok_or(PacketError::Truncated)?;
    check_len(rest, 0)?;
    let refine = |(decoder, base): &mut (spt_codec::Decoder, Brick),
                  (part, out): (Region, ArrayViewMut3<'_, T>)| {
        let index: [usize; 3] = from_fn(|a| part.start[a] / TILE[a]);
        let tile = Region {
            start: from_fn(|a| index[a] * TILE[a]),
            end: from_fn(|a| shape[a].min((index[a] + 1) * TILE[a])),
        };
        let payload = payloads[(index[0] * counts[1] + index[1]) * counts[2] + index[2]];
        reference.cut(tile, base);
        let samples = decoder.samples(base, Some(payload).filter(|payload| !payload.is_empty()), fill)?;
        copy_view(samples.slice(part.relative_to(&tile).slice()), out);
        Ok(())
    };
    parallel::map_with(split(region, TILE, out), refine).into_iter().collect()
}
