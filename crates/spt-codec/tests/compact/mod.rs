//! The compact codings: multilevel grids, lists of values, and evenly spaced slices.

use crate::{config, hash};
use ndarray::Array3;
use proptest::prelude::*;
use spt_codec::stages::{MultilevelDecoder, MultilevelEncoder, Precision, distinct_values, even_spacing};
use spt_codec::{BaseRef, Codings, DecodeError, Decoder, Encoder, Leaf};
use spt_core::{Brick, Sample, ValueRange};

/// From 0 to 1.
fn chance(seed: u64, (z, y, x): (usize, usize, usize)) -> f64 {
    (hash(seed ^ hash((z << 20 | y << 10 | x) as u64)) >> 11) as f64 / (1u64 << 53) as f64
}

/// Smooth along y and x, rough along z, and from 0 to 1, in arithmetic that is the same on every machine.
fn layered((z, y, x): (usize, usize, usize)) -> f64 {
    let hill = |at: usize, top: usize| 1.0 / (1.0 + (at.abs_diff(top) as f64 / 9.0).powi(2));
    0.5 * hill(y, 11) * hill(x + z / 4, 20) + 0.5 * chance(1, (z, 0, 0))
}

/// The bytes of `codes`, once they have come back within `tolerance` as the encoder said they would.
fn multilevel(encoder: &mut MultilevelEncoder, codes: &Array3<i16>, tolerance: u16) -> Vec<u8> {
    let limits = [codes.iter().min(), codes.iter().max()].map(|end| *end.unwrap());
    let precision = Precision { tolerance, limits };
    let grid = encoder.input(codes.dim().into());
    for (z, slice) in codes.outer_iter().enumerate() {
        grid.slice_mut(z).copy_from_slice(slice.as_slice().unwrap());
    }
    let mut bytes = Vec::new();
    let promised = encoder.encode(precision, &mut bytes);
    let mut decoder = MultilevelDecoder::default();
    let mut rest = &bytes[..];
    let decoded = decoder.decode(&mut rest, codes.dim().into(), precision).unwrap();
    assert!(rest.is_empty());
    for (z, slice) in codes.outer_iter().enumerate() {
        assert_eq!(decoded.slice(z), promised.slice(z));
        assert!(slice.iter().zip(decoded.slice(z)).all(|(a, b)| a.abs_diff(*b) <= tolerance));
    }
    bytes
}

proptest! {
    #![proptest_config(config(300))]

    #[test]
    fn any_grid_keeps_its_tolerance_and_its_bytes_whatever_the_encoder_held(
        shape in prop_oneof![[1..12usize, 1..24usize, 1..40usize], [1..70usize, 1..3usize, 1..3usize], [1..3usize, 1..3usize, 1..300usize]],
        tolerance in prop::sample::select(vec![0u16, 0, 1, 7, 700]),
        smooth in prop::sample::select(vec![0.0, 50.0, 3e4]),
        noise in prop::sample::select(vec![0.0, 2.0, 40.0, 7e4]),
        noisy_share in prop::sample::select(vec![0.002, 0.2, 1.0]),
    ) {
        let reach = f64::from(i16::MAX) - f64::from(tolerance);
        let codes = Array3::from_shape_fn(shape, |at| {
            let noise = if chance(2, at) < noisy_share { noise * (chance(3, at) - 0.5) } else { 0.0 };
            (smooth * layered(at) + noise).clamp(-reach - 1.0, reach) as i16
        });
        let mut used = MultilevelEncoder::default();
        multilevel(&mut used, &Array3::from_shape_fn([9, 13, 41], |at| (9e3 * chance(4, at)) as i16), 0);
        prop_assert_eq!(multilevel(&mut used, &codes, tolerance), multilevel(&mut MultilevelEncoder::default(), &codes, tolerance));
    }
}

#[test]
fn multilevel_bytes_are_the_same_on_every_cpu() {
    let hashes = [(7, 3.0), (0, 3.0), (0, 900.0)].map(|(tolerance, noise)| {
        let codes =
            Array3::from_shape_fn([17, 33, 33], |at| (4000.0 * layered(at) + noise * chance(5, at)) as i16);
        let bytes = multilevel(&mut MultilevelEncoder::default(), &codes, tolerance);
        bytes.iter().fold(0, |all, &byte| hash(all ^ u64::from(byte)))
    });
    assert_eq!(hashes, [370298278137469029, 6863883979462427162, 14023780446611466828]);
}

const SHAPE: [usize; 3] = [9, 33, 33];

fn leaf<T: Sample>(samples: &Array3<T>, max_error: f64, codings: Codings) -> Leaf {
    let range = ValueRange::of(samples.as_slice().unwrap(), None);
    Encoder::new().using(codings).leaf(samples.view(), None, range, max_error)
}

fn layers(leaf: &Leaf) -> [Vec<u8>; 2] {
    [leaf.base.bytes().into(), leaf.refinement.clone().map_or_else(Vec::new, |layer| layer.bytes)]
}

fn decode<T: Sample>([base, refinement]: &[Vec<u8>; 2]) -> Result<Array3<T>, DecodeError> {
    let mut decoder = Decoder::new();
    let mut brick = Brick::default();
    decoder.base(BaseRef::Coded(base), SHAPE, &mut brick)?;
    Ok(decoder.samples(&brick, Some(&refinement[..]).filter(|bytes| !bytes.is_empty()), None)?.to_owned())
}

/// Checks that the compact codings keep `samples`, in at most this `share` of the quick ones' bytes, and stand damage.
#[track_caller]
fn check<T: Sample>(samples: &Array3<T>, max_error: f64, share: f64) {
    let [quick, compact] =
        [Codings::Quick, Codings::Compact].map(|codings| layers(&leaf(samples, max_error, codings)));
    let is_kept =
        |(a, b): (&T, &T)| a.to_bits() == b.to_bits() || (max_error > 0.0 && a.distance(*b) <= max_error);
    assert!(samples.iter().zip(&decode::<T>(&compact).unwrap()).all(is_kept));
    let sizes = [&quick, &compact].map(|layers| layers.concat().len());
    assert!(sizes[1] as f64 <= share * sizes[0] as f64, "{sizes:?}");

    for layer in (0..2).filter(|&layer| !compact[layer].is_empty()) {
        let changed = |change: &dyn Fn(&mut Vec<u8>)| {
            let mut layers = compact.clone();
            change(&mut layers[layer]);
            decode::<T>(&layers)
        };
        let len = compact[layer].len();
        assert!((1..len).step_by(1 + len / 150).all(|len| changed(&|bytes| bytes.truncate(len)).is_err()));
        assert!(changed(&|bytes| bytes.push(0)).is_err());
        // Whether these are refused or not, none may panic.
        for trial in 0..300 {
            let at = hash(trial) as usize % if trial % 2 == 0 { len } else { len.min(120) };
            _ = changed(&|bytes| bytes[at] = (hash(trial) >> 32) as u8);
        }
    }
}

#[test]
fn thin_rough_layers_are_smaller() {
    check(&Array3::from_shape_fn(SHAPE, |at| layered(at) as f32), 1e-3, 0.7);
}

#[test]
fn a_masked_background_costs_little() {
    let inside = |(z, y, x): (usize, usize, usize)| z + y.abs_diff(16) + x.abs_diff(16) < 18;
    let scan =
        Array3::from_shape_fn(SHAPE, |at| if inside(at) { 9000 + (300.0 * chance(6, at)) as i16 } else { 0 });
    check(&scan, 0.0, 0.7);
}

#[test]
fn rescaled_counts_and_few_floats_cost_what_their_ranks_do() {
    let counts = Array3::from_shape_fn(SHAPE, |at| (90.0 * layered(at) + 4.0 * chance(7, at)).floor());
    check(&counts.mapv(|count| (count * 47.44) as u16), 0.0, 0.45);
    check(&counts.mapv(|count| (count * count * 0.37 - 90.0) as f32), 0.0, 0.2);
}

#[test]
fn floats_that_were_packed_slice_by_slice_cost_little_more_than_that() {
    let packed = |at @ (z, y, _): (usize, usize, usize)| {
        let count = (20_000.0 * layered(at) + 900.0 * chance(8, at)).floor();
        if y == 5 { f64::NAN } else { chance(9, (z, 0, 0)) + count * [1.0 / 32768.0, 3.1e-5][z % 2] }
    };
    check(&Array3::from_shape_fn(SHAPE, |at| packed(at) as f32), 0.0, 0.7);
    check(&Array3::from_shape_fn(SHAPE, packed), 0.0, 0.4);
}

#[test]
fn noise_keeps_the_quick_coding() {
    let noise = Array3::from_shape_fn(SHAPE, |at| (100.0 + 9.0 * (chance(1, at) + chance(2, at))) as u16);
    assert_eq!(leaf(&noise, 0.0, Codings::Compact), leaf(&noise, 0.0, Codings::Quick));
}

#[test]
fn an_even_spacing_is_found_only_where_there_is_one() {
    let values = |value: &dyn Fn(f64) -> f64| {
        distinct_values((0..400).map(|index| value(chance(1, (0, 0, index)))), None)
    };
    let map = even_spacing(&values(&|chance| ((chance * 1300.0).floor() * 47.44).round()), 1.5).unwrap();
    assert!((map.scale - 47.44).abs() < 1e-3, "{map:?}");
    assert_eq!(even_spacing(&[0.0, 170.0, 255.0], 1.5).map(|map| (map.origin, map.scale)), Some((0.0, 85.0)));
    assert_eq!(even_spacing(&values(&|chance| chance), 1e-9), None);
    assert_eq!(even_spacing(&[3.0], 1.5), None);
}
