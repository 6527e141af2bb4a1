//! Label IDs as a list of those that occur, and each sample's place in it. They repeat, and have no slopes to predict.

use crate::bytes::{DecodeError, finish, put_number, take, take_number};
use crate::entropy::EntropyDecoder;
use crate::{Base, Encoder, Leaf, RefinementLayer};
use ndarray::ArrayView3;
use spt_core::{Sample, ValueRange};
use std::collections::BTreeMap;

/// The first byte of such a refinement.
pub(crate) const PALETTE: u8 = 5;
/// Unlike residuals, places repeat from row to row, so this level looks for matches.
const ZSTD_LEVEL: i32 = 3;

/// The bytes of a place in a list of `count` IDs.
fn place_bytes(count: usize) -> usize {
    (count.max(2) - 1).ilog2() as usize / 8 + 1
}

/// A refinement that gives exactly these `samples` whatever its base, unless over half of them are distinct.
pub fn palette_layer<T: Sample>(samples: &[T]) -> Option<RefinementLayer> {
    let mut known = BTreeMap::new();
    let mut list: Vec<u8> = Vec::new();
    let mut places = Vec::with_capacity(samples.len());
    for run in samples.chunk_by(|a, b| a.to_bits() == b.to_bits()) {
        let next = known.len() as u32;
        let place = *known.entry(run[0].to_bits()).or_insert(next);
        if place == next {
            list.extend(&run[0].to_bits().to_le_bytes()[..size_of::<T>()]);
        }
        places.resize(places.len() + run.len(), place);
    }
    if 2 * known.len() > samples.len() {
        return None;
    }
    let plane = |byte: usize| places.iter().map(move |place| place.to_le_bytes()[byte]);
    let planes: Vec<u8> = (0..place_bytes(known.len())).flat_map(plane).collect();
    let frame = zstd::bulk::compress(&planes, ZSTD_LEVEL).expect("a valid level");
    let stored = if frame.len() < planes.len() { frame } else { planes };

    let mut bytes = vec![PALETTE];
    put_number(&mut bytes, known.len() as u32);
    bytes.extend(list);
    put_number(&mut bytes, stored.len() as u32);
    bytes.extend(stored);
    Some(RefinementLayer { bytes, error: 0.0 })
}

/// Undoes [`palette_layer`], given what follows its first byte.
pub(crate) fn apply<T: Sample>(mut input: &[u8], samples: &mut [T]) -> Result<(), DecodeError> {
    let count = take_number(&mut input)? as usize;
    let list = take(&mut input, count.saturating_mul(size_of::<T>()))?;
    let id =
        |bytes: &[u8]| T::from_bits(bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)));
    let list: Vec<T> = list.chunks_exact(size_of::<T>()).map(id).collect();
    let len = samples.len();
    let width = place_bytes(count);
    let mut planes = vec![0; width * len];
    EntropyDecoder::default().take(&mut input, &mut planes)?;
    for (index, sample) in samples.iter_mut().enumerate() {
        let place =
            (0..width).fold(0, |place, byte| place | usize::from(planes[byte * len + index]) << (8 * byte));
        *sample = *list.get(place).ok_or(DecodeError::Malformed("an ID that is not in its list"))?;
    }
    finish(input)
}

impl Encoder {
    /// As [`Encoder::leaf`] with no error, for label IDs. The base may be of no use without the refinement.
    pub fn ids<T: Sample>(&mut self, samples: ArrayView3<'_, T>, fill: Option<T>, range: ValueRange) -> Leaf {
        let standard = samples.as_standard_layout();
        let all = standard.as_slice().expect("standard layout");
        let varies = all.iter().any(|sample| sample.to_bits() != all[0].to_bits());
        match varies.then(|| palette_layer(all)).flatten() {
            Some(layer) => {
                Leaf { base: Base::Constant(0.0), base_error: f64::INFINITY, refinement: Some(layer) }
            }
            None => self.leaf(samples, fill, range, 0.0),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_number_of_ids_comes_back_and_every_truncation_is_refused() {
        for count in [1u64, 2, 256, 257, 70_000] {
            let ids: Vec<u64> = (0..2 * count).map(|i| (i / 2).wrapping_mul(0x9e37_79b9_7f4a_7c15)).collect();
            let payload = &palette_layer(&ids).unwrap().bytes[1..];
            let mut decoded = vec![0; ids.len()];
            apply(payload, &mut decoded).unwrap();
            assert!(decoded == ids, "{count}");
            for len in (0..payload.len()).step_by(1 + payload.len() / 300) {
                assert!(apply(&payload[..len], &mut decoded).is_err(), "{len} bytes of {count}");
            }
        }
        assert!(palette_layer(&[1u8, 2, 3, 3]).is_none());
    }
}
