//! A field of any size that is cheap to make.

use rayon::prelude::*;
use spt_core::{Hints, ReadError, Region, SampleType, Source, VolumeInfo, VoxelsMut, vectorized};

const WAVES: usize = 16;

/// Travelling waves from 200 down to 6 voxels long, with the spectrum of turbulence.
///
/// It is dense and signed, and every voxel changes at every step.
pub struct Waves {
    info: VolumeInfo,
    /// For each wave: its amplitude, and its radians a step along t, z, y and x.
    waves: [(f64, [f64; 4]); WAVES],
}

impl Waves {
    /// `steps` steps of `shape` (z, y, x).
    pub fn new(steps: usize, shape: [usize; 3]) -> Self {
        let waves = std::array::from_fn(|i| {
            let share = i as f64 / (WAVES - 1) as f64;
            let number = std::f64::consts::TAU / 200.0 * (200.0f64 / 6.0).powf(share);
            // Directions on a golden spiral, in an order that has nothing to do with the length.
            let z = 2.0 * (i as f64 * 0.754_877_7 + 0.2).fract() - 1.0;
            let turn = 2.399_963 * i as f64;
            let [y, x] = [turn.sin(), turn.cos()].map(|part| part * (1.0 - z * z).sqrt());
            (
                0.05 * number.powf(-2.0 / 3.0),
                [0.3 * number.powf(2.0 / 3.0), z * number, y * number, x * number],
            )
        });
        Self { info: VolumeInfo::new(steps, shape, SampleType::F32), waves }
    }
}

impl Source for Waves {
    fn info(&self) -> &VolumeInfo {
        &self.info
    }

    fn hints(&self) -> Hints<'_> {
        Hints::default()
    }

    fn read(&self, step: usize, _: usize, region: Region, out: VoxelsMut<'_>) -> Result<(), ReadError> {
        let along = |rate: f64, part: fn(f64) -> f64| {
            region.range(2).map(|x| part(rate * x as f64) as f32).collect::<Vec<_>>()
        };
        let tables = self.waves.map(|(_, [.., rate])| (along(rate, f64::sin), along(rate, f64::cos)));
        let [_, rows, columns] = region.shape();
        let samples = out.into_view::<f32>().into_slice().expect("standard layout");
        samples.par_chunks_mut(columns).enumerate().for_each(|(index, row)| {
            let at = [step, region.start[0] + index / rows, region.start[1] + index % rows];
            row.fill(0.0);
            for ((amplitude, rates), (sines, cosines)) in self.waves.iter().zip(&tables) {
                let phase: f64 = (0..3).map(|axis| rates[axis] * at[axis] as f64).sum();
                let (sine, cosine) = ((phase % std::f64::consts::TAU) as f32).sin_cos();
                let a = *amplitude as f32 * cosine;
                let b = *amplitude as f32 * sine;
                let terms = row.iter_mut().zip(sines.iter().zip(cosines));
                vectorized(
                    #[inline(always)]
                    move || terms.for_each(|(value, (sine, cosine))| *value += a * sine + b * cosine),
                );
            }
        });
        Ok(())
    }
}
