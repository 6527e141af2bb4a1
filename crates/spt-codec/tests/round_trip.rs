//! What goes into the codec comes out, exactly or within the bound.

mod compact;

use ndarray::Array3;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use spt_codec::{BaseRef, DecodeError, Decoder, Encoder, Leaf, Packer, Unpacker};
use spt_core::{Brick, Sample, SampleType, ValueRange, with_sample_type};

fn config(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() }
}

fn hash(value: u64) -> u64 {
    let mixed = value.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (mixed ^ (mixed >> 29)).wrapping_mul(0xbf58_476d_1ce4_e5b9).rotate_left(31)
}

#[derive(Clone, Copy, Debug)]
struct Field {
    shape: [usize; 3],
    centre: f64,
    amplitude: f64,
    noise: f64,
    /// One sample in this many is a special value or has arbitrary bits.
    odd_one_in: u64,
    seed: u64,
}

impl Field {
    fn samples<T: Sample>(self) -> Array3<T> {
        Array3::from_shape_fn(self.shape, |(z, y, x)| {
            let random = hash(self.seed ^ hash((z << 20 | y << 10 | x) as u64));
            if random.is_multiple_of(self.odd_one_in) {
                let special = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, -0.0, 1e-42, 7.0];
                let pick = special.get((random >> 40) as usize % 7);
                return pick.map_or(T::from_bits(hash(random)), |&value| T::from_f64(value));
            }
            let wave = (x as f64 * 0.2 + y as f64 * 0.13).sin() * (z as f64 * 0.17).cos();
            T::from_f64(
                self.centre + self.amplitude * (wave + self.noise * (random >> 11) as f64 / 2f64.powi(53)),
            )
        })
    }
}

fn fields() -> impl Strategy<Value = Field> {
    let pick = |values: &[f64]| proptest::sample::select(values.to_vec());
    let centres = pick(&[0.0, 0.0, 100.0, -3.0, 1e6, 1e12, 9e18, 1e-30]);
    let amplitudes = pick(&[0.0, 1e-310, 1e-41, 0.01, 1.0, 20.0, 3e4, 2e9, 1e38, 1e308]);
    let odd = proptest::sample::select(vec![1, 3, 200, u64::MAX, u64::MAX]);
    ([1..20usize, 1..20, 1..68], centres, amplitudes, pick(&[0.0, 0.001, 0.7]), odd, any::<u64>()).prop_map(
        |(shape, centre, amplitude, noise, odd_one_in, seed)| Field {
            shape,
            centre,
            amplitude,
            noise,
            odd_one_in,
            seed,
        },
    )
}

fn encode<T: Sample>(samples: &Array3<T>, fill: Option<T>, max_error: f64) -> Leaf {
    Encoder::new().leaf(samples.view(), fill, ValueRange::of(samples.as_slice().unwrap(), fill), max_error)
}

fn check<T: Sample>(field: Field, has_fill: bool, max_error: f64) {
    let (samples, fill) = (field.samples::<T>(), has_fill.then(|| T::from_f64(7.0)));
    let leaf = encode(&samples, fill, max_error);
    let (mut decoder, mut base) = (Decoder::new(), Brick::default());
    decoder.base(leaf.base.as_ref(), field.shape, &mut base).unwrap();
    let decoded =
        decoder.samples(&base, leaf.refinement.as_ref().map(|layer| &layer.bytes[..]), fill).unwrap();
    let refinement = leaf.refinement.as_ref().map(|layer| &layer.bytes[..]);
    let payloads = spt_codec::LeafRef { shape: field.shape, base: leaf.base.as_ref(), refinement };
    let depth = field.shape[0];
    let middle = depth / 2;
    for slices in
        [0..1, middle..middle + 1, middle.saturating_sub(1)..middle + 1, depth / 3..depth, depth - 1..depth]
    {
        // A new decoder has nothing left over that could stand in for what it skips.
        let mut partial = Decoder::new();
        let found = partial.slices(payloads, fill, slices.clone(), &mut Brick::default()).unwrap();
        let expected = decoded.slice_axis(ndarray::Axis(0), slices.into());
        let bits = |sample: &T| sample.to_bits();
        assert!(found.iter().map(bits).eq(expected.iter().map(bits)));
    }
    for ((&source, &decoded), &value) in samples.iter().zip(&decoded).zip(base.values()) {
        let (number, coarse) = (source.unmasked(fill), base.map.apply(value));
        if max_error == 0.0 {
            assert_eq!(source.to_bits(), decoded.to_bits());
        }
        if number.is_finite() {
            assert!(
                decoded.is_valid(fill) && source.distance(decoded) <= max_error,
                "{source:?} became {decoded:?}"
            );
            assert!((number - coarse).abs() <= leaf.base_error, "{number} has the base {coarse}: {leaf:?}");
        } else {
            assert_eq!(
                [decoded.unmasked(fill).to_string(), coarse.to_string()],
                [0; 2].map(|_| number.to_string())
            );
        }
    }
}

proptest! {
    #![proptest_config(config(1500))]

    #[test]
    fn leaves_are_lossless_bit_for_bit(field in fields(), kind in 0..11usize, has_fill: bool) {
        with_sample_type!(SampleType::ALL[kind], T => check::<T>(field, has_fill, 0.0));
    }

    #[test]
    fn a_bound_holds_for_every_sample(field in fields(), kind in 0..11usize, has_fill: bool, digits in -1.0..14.0f64) {
        let max_error = (field.amplitude.clamp(1e-300, 1e300)) * 10f64.powf(-digits);
        with_sample_type!(SampleType::ALL[kind], T => check::<T>(field, has_fill, max_error));
    }

    #[test]
    fn residuals_of_any_width_round_trip(values: Vec<i32>, shift in 0..32) {
        let residuals: Vec<i32> = values.iter().map(|value| value >> shift).collect();
        let (mut bytes, mut back) = (Vec::new(), vec![1; residuals.len()]);
        Packer::default().pack(&residuals, &mut bytes);
        let mut rest = &bytes[..];
        Unpacker::default().unpack(&mut rest, &mut back).unwrap();
        prop_assert_eq!((back, rest.len()), (residuals, 0));
    }
}

const SMOOTH: Field =
    Field { shape: [9, 17, 33], centre: 0.0, amplitude: 1.0, noise: 0.0, odd_one_in: 500, seed: 3 };

fn decode(base: &[u8], refinement: &[u8]) -> Result<(), DecodeError> {
    let (mut decoder, mut brick) = (Decoder::new(), Brick::default());
    decoder.base(BaseRef::Coded(base), SMOOTH.shape, &mut brick)?;
    decoder.samples::<f32>(&brick, Some(refinement), None).map(drop)
}

#[test]
fn every_truncation_and_any_trailing_byte_is_refused() {
    let leaf = encode(&SMOOTH.samples::<f32>(), None, 0.0);
    let (base, refinement) = (leaf.base.bytes(), leaf.refinement.as_ref().unwrap().bytes.clone());
    assert_eq!(decode(base, &refinement), Ok(()));
    assert!((0..base.len()).all(|len| decode(&base[..len], &refinement).is_err()));
    assert!((0..refinement.len()).step_by(37).all(|len| decode(base, &refinement[..len]).is_err()));
    assert!(decode(&[base, &[0]].concat(), &refinement).is_err());
    assert!(decode(base, &[&refinement[..], &[0]].concat()).is_err());
}

#[test]
fn damaged_payloads_decode_or_fail_without_a_panic() {
    let leaf = encode(&SMOOTH.samples::<f32>(), None, 0.0);
    let refused = (0..2000).filter(|&trial| {
        let mut layers = [leaf.base.bytes().to_vec(), leaf.refinement.as_ref().unwrap().bytes.clone()];
        let layer = &mut layers[trial as usize % 2];
        let at = hash(trial) as usize % layer.len().min(300);
        layer[at] = (hash(trial) >> 32) as u8;
        decode(&layers[0], &layers[1]).is_err()
    });
    assert!(refused.count() > 200);
}

#[test]
fn a_constant_brick_has_no_payload() {
    for value in [0.0, -2.5, f32::NAN, f32::INFINITY, 1e-40] {
        let leaf = encode(&Array3::from_elem([33; 3], value), None, 0.0);
        assert_eq!((leaf.base.bytes().len(), leaf.base_error, leaf.refinement), (0, 0.0, None), "{value}");
    }
}

#[test]
fn counts_saved_as_floats_cost_what_integers_do() {
    let counts =
        Field { amplitude: 50.0, centre: 100.0, noise: 0.3, odd_one_in: u64::MAX, ..SMOOTH }.samples::<u16>();
    assert_eq!(encode(&counts.mapv(f32::from), None, 0.0), encode(&counts, None, 0.0));
}

#[test]
fn a_maximum_that_rounds_to_negative_zero_is_still_lossless() {
    let mut samples = Field { noise: 0.7, centre: -2.0, odd_one_in: u64::MAX, ..SMOOTH }.samples::<f64>();
    samples.iter_mut().step_by(97).for_each(|sample| *sample = -1e-300);
    let (leaf, mut decoder, mut base) = (encode(&samples, None, 0.0), Decoder::new(), Brick::default());
    decoder.base(leaf.base.as_ref(), SMOOTH.shape, &mut base).unwrap();
    assert_eq!(decoder.samples::<f64>(&base, Some(&leaf.refinement.unwrap().bytes), None).unwrap(), samples);
}

/// The kind of refinement that `samples` get, and the bits a sample of both layers, once they have come back whole.
fn lossless_cost<T: Sample>(samples: &Array3<T>) -> (u8, f64) {
    let (leaf, mut decoder, mut base) = (encode(samples, None, 0.0), Decoder::new(), Brick::default());
    let refinement = leaf.refinement.unwrap().bytes;
    decoder.base(leaf.base.as_ref(), samples.dim().into(), &mut base).unwrap();
    let decoded = decoder.samples::<T>(&base, Some(&refinement), None).unwrap();
    assert_eq!(decoded.mapv(T::to_bits), samples.mapv(T::to_bits));
    (refinement[0], 8.0 * (leaf.base.bytes().len() + refinement.len()) as f64 / samples.len() as f64)
}

#[test]
fn a_refinement_costs_only_the_bits_that_the_base_leaves_open() {
    let noisy = Field { shape: [33; 3], noise: 0.01, odd_one_in: u64::MAX, ..SMOOTH };
    let masked = noisy.samples::<f32>().mapv(|value| if value > 0.0 { value + 1.0 } else { f32::NAN });
    let costs = [
        lossless_cost(&noisy.samples::<f32>()),
        lossless_cost(&noisy.samples::<f64>()),
        lossless_cost(&masked),
    ];
    for ((kind, bits), most) in costs.into_iter().zip([23.0, 52.0, 12.0]) {
        assert!(kind == 3 && bits < most, "{costs:?}");
    }
}

#[test]
fn zeros_cost_little_beside_floats_of_every_size() {
    let wave = Field { shape: [33; 3], noise: 0.001, odd_one_in: u64::MAX, ..SMOOTH }.samples::<f64>();
    for sign in [1.0, -1.0] {
        let plume = wave.mapv(|value| if value > 0.3 { sign * (210.0 * (value - 1.0)).exp2() } else { 0.0 });
        let share = plume.iter().filter(|&&value| value != 0.0).count() as f64 / plume.len() as f64;
        let costs = [lossless_cost(&plume.mapv(|value| value as f32)), lossless_cost(&plume)];
        for ((kind, bits), width) in costs.into_iter().zip([32.0, 64.0]) {
            assert!(kind == 4 && bits < share * width, "{costs:?} for {share}");
        }
    }
}

#[test]
fn the_order_of_the_axes_hardly_matters() {
    let field = Array3::from_shape_fn([33; 3], |(z, y, x)| {
        (z as f32 * 0.7 + y as f32 * 0.2).sin() * (x as f32 * 0.05).cos()
    });
    let sizes = [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]].map(|axes| {
        let turned = field.view().permuted_axes(axes).as_standard_layout().into_owned();
        encode(&turned, None, 0.01).base.bytes().len()
    });
    assert!(*sizes.iter().max().unwrap() < sizes.iter().min().unwrap() * 3 / 2, "{sizes:?}");
}
