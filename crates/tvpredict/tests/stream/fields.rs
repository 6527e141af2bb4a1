//! Generated series, and the check that a decoded frame keeps to its bound. The Vulkan tests use them too.

use ndarray::{Array3, Array4, ArrayView3, Axis};
use spt_core::{AnySample, Sample, VolumeInfo};

/// A number from 0 to 1 that looks random.
pub fn noise(seed: u64, at: &[usize]) -> f64 {
    let mix = |state: u64, &next: &usize| {
        let state =
            (state ^ next as u64).wrapping_add(0x9e37_79b9_7f4a_7c15).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        (state ^ state >> 29).wrapping_mul(0x94d0_49bb_1331_11eb)
    };
    (at.iter().fold(seed, mix) >> 11) as f64 / (1u64 << 53) as f64
}

/// A wave from -1 to 1, made of arithmetic that is the same on every machine.
pub fn wave(phase: f64) -> f64 {
    let turn = phase - 2.0 * (phase / 2.0).floor() - 1.0;
    4.0 * turn * (1.0 - turn.abs())
}

/// Waves that travel.
pub fn smooth(step: usize, [z, y, x]: [usize; 3]) -> f64 {
    let [t, z, y, x] = [step, z, y, x].map(|i| i as f64);
    wave(0.05 * x + 0.03 * y - 0.02 * t) * wave(0.04 * z - 0.03 * y + 0.013 * t + 0.3)
}

/// A frame of a run that time predicts only in part: on one side all is new, and on the other a rough pattern drifts.
/// One corner never changes.
pub fn seldom_saved(step: usize, shape: [usize; 3]) -> Array3<f32> {
    Array3::from_shape_fn(shape, |(z, y, x)| match (z < 32 || y < 64, x < 64) {
        (true, true) => smooth(37 * step, [z, y + 23 * step, x]) + noise(1, &[step, z]),
        (true, false) => 0.02 * noise(2, &[z, y, x]) + 0.1 * smooth(9 * step, [z, y, x]),
        (false, _) => 0.5,
    } as f32)
}

/// A series that goes through all that a predictor dislikes, in spells of a few steps.
#[derive(Clone, Copy, Debug)]
pub struct Weather {
    pub seed: u64,
    pub shape: [usize; 3],
    /// Values are about this far from `offset`.
    pub amplitude: f64,
    pub offset: f64,
}

impl Weather {
    /// The frame of `step`, with NaN where it is missing.
    pub fn values(&self, step: usize) -> Array3<f64> {
        let spell = |aspect: usize, steps: usize| noise(self.seed, &[aspect, step / steps]);
        let time = if spell(0, 5) < 0.15 { step / 5 * 5 } else { step + (spell(1, 11) * 90.0) as usize };
        let gain = if spell(2, 13) < 0.15 { 40.0 * spell(3, 1) } else { 1.0 };
        let roughness = [0.0, 0.0, 0.0, 0.002, 0.05, 1.0][(spell(4, 7) * 6.0) as usize];
        Array3::from_shape_fn(self.shape, |(z, y, x)| {
            let chance = noise(self.seed, &[time, z, y, x]);
            let value = match (spell(5, 6) * 12.0) as usize {
                0 if x + y < 20 => f64::NAN,
                1 if chance < 0.03 => [f64::NAN, f64::INFINITY, f64::NEG_INFINITY][(chance * 100.0) as usize],
                2 if step.is_multiple_of(3) => f64::NAN,
                3 if x > 5 => 0.0,
                4 if (x + time) % 9 < 4 => 1.0,
                _ => smooth(time, [z, y, x]) + roughness * (chance - 0.5),
            };
            self.offset + self.amplitude * gain * value
        })
    }

    /// The frame of `step` as samples. What is not finite in an integer type, or is NaN beside a `fill`, is that.
    pub fn frame<T: Sample>(&self, step: usize, fill: Option<T>) -> Array3<T> {
        let is_missing = |value: f64| value.is_nan() || (value.is_infinite() && !T::TYPE.is_float());
        self.values(step).mapv(|value| fill.filter(|_| is_missing(value)).unwrap_or(T::from_f64(value)))
    }

    pub fn series<T: Sample>(&self, steps: usize, fill: Option<T>) -> Array4<T> {
        let frames: Vec<_> = (0..steps).map(|step| self.frame(step, fill)).collect();
        ndarray::stack(Axis(0), &frames.iter().map(|frame| frame.view()).collect::<Vec<_>>()).unwrap()
    }

    pub fn info<T: Sample>(&self, fill: Option<T>) -> VolumeInfo {
        let mut info = VolumeInfo::new(0, self.shape, T::TYPE);
        info.channels[0].fill = fill.map(AnySample::new);
        info
    }
}

/// With a `bound` of 0, bit for bit. Otherwise within it, and with what is missing or infinite in its place.
#[track_caller]
pub fn assert_within<T: Sample>(
    source: ArrayView3<'_, T>,
    decoded: ArrayView3<'_, T>,
    fill: Option<T>,
    bound: f64,
) {
    assert_eq!(source.dim(), decoded.dim());
    for ((at, &a), &b) in source.indexed_iter().zip(decoded) {
        let holds = match (bound == 0.0, a.is_valid(fill)) {
            (true, _) => a.to_bits() == b.to_bits(),
            (false, true) => b.is_valid(fill) && a.distance(b) <= bound,
            (false, false) => a == b || (a.unmasked(fill).is_nan() && b.unmasked(fill).is_nan()),
        };
        assert!(holds, "{a:?} at {at:?} came back as {b:?}, with a bound of {bound}");
    }
}
