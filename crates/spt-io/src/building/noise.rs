//! Measuring the noise of an instrument from its images.

use ndarray::ArrayView2;
use spt_core::{Progress, ReadError, Region, Sample, Source, SourceExt, Voxels, with_sample_type};

/// So many squares of slices are read from each channel, spread over all steps and places.
const SQUARES: usize = 64;
const SQUARE_EDGE: usize = 96;
/// Each tile of a square gives one estimate.
const TILE_EDGE: usize = 16;
/// The median size of a normal variable, in standard deviations.
const MEDIAN_SIZE: f64 = 0.674_489_75;

/// The standard deviation of the noise in one `channel` of `source`, in physical units, from a sample of its slices.
///
/// A second difference along both y and x leaves little but noise (Immerkær 1996), and medians set edges aside. Tiles of
/// one value, such as padding, do not count. Where noise grows with the signal, this is that of a typical voxel. It is
/// 0 for data that is flat between its edges, as labels are, and for slices that are under three voxels wide.
///
/// # Errors
/// If the source cannot be read, or `progress` breaks.
pub fn measure_noise(source: &dyn Source, channel: usize, progress: Progress<'_>) -> Result<f64, ReadError> {
    let info = source.info();
    let own = &info.channels[channel];
    let [nz, ny, nx] = info.shape;
    let shape = [1, ny.min(SQUARE_EDGE), nx.min(SQUARE_EDGE)];
    let mut voxels = Voxels::default();
    let mut estimates = Vec::new();
    // In the order of the slices, which suits a source that cannot be read at random.
    for square in (0..SQUARES).filter(|_| info.steps > 0) {
        let slice = (2 * square + 1) * (info.steps * nz) / (2 * SQUARES);
        // Multiples of these irrational numbers fill a square evenly.
        let start = |len: usize, stride: f64| ((square as f64 * stride).fract() * len as f64) as usize;
        let start =
            [slice % nz, start(ny - shape[1] + 1, 0.754_877_666), start(nx - shape[2] + 1, 0.569_840_291)];
        let region = Region { start, end: std::array::from_fn(|axis| start[axis] + shape[axis]) };
        source.read_into(slice / nz, channel, region, &mut voxels)?;
        let values = with_sample_type!(voxels.sample_type(), T => {
            voxels.view::<T>().mapv(|sample| sample.unmasked(own.fill_as()))
        });
        let values = values.index_axis_move(ndarray::Axis(0), 0);
        estimates.extend(
            values
                .exact_chunks((shape[1].min(TILE_EDGE), shape[2].min(TILE_EDGE)))
                .into_iter()
                .filter_map(noise_of),
        );
        if progress(square as u64 + 1, SQUARES as u64).is_break() {
            return Err(ReadError::Cancelled);
        }
    }
    Ok(median(estimates).unwrap_or(0.0) * own.scale.abs())
}

/// The noise of one tile, unless it is constant or has no valid window.
fn noise_of(tile: ArrayView2<'_, f64>) -> Option<f64> {
    /// The root of the sum of the squares of the weights.
    const GAIN: f64 = 6.0;
    let first = tile.iter().find(|value| value.is_finite())?;
    tile.iter().find(|value| value.is_finite() && *value != first)?;
    let bend = |[a, b, c]: [f64; 3]| (a - b) + (c - b);
    let windows = tile.windows((3, 3)).into_iter();
    let bends = windows.map(|window| bend([0, 1, 2].map(|y| bend([0, 1, 2].map(|x| window[(y, x)])))));
    Some(median(bends.filter(|bend| bend.is_finite()).map(f64::abs).collect())? / (GAIN * MEDIAN_SIZE))
}

fn median(mut numbers: Vec<f64>) -> Option<f64> {
    let middle = numbers.len().checked_sub(1)? / 2;
    Some(*numbers.select_nth_unstable_by(middle, f64::total_cmp).1)
}

#[cfg(test)]
mod tests {
    use super::*;
    use ndarray::Array3;
    use spt_core::{ArraySource, no_progress};

    /// Nearly normal, with a deviation of 1.
    fn normal(index: usize) -> f64 {
        let uniform = |draw: usize| {
            twox_hash::XxHash3_64::oneshot(&(12 * index + draw).to_le_bytes()) as f64 / u64::MAX as f64
        };
        (0..12).map(uniform).sum::<f64>() - 6.0
    }

    fn measured(value: impl Fn([usize; 3], f64) -> f64) -> f64 {
        let volume = Array3::from_shape_fn((6, 80, 130), |(z, y, x)| {
            value([z, y, x], normal((z * 80 + y) * 130 + x)) as f32
        });
        measure_noise(&ArraySource::volume(volume.view()).unwrap(), 0, &no_progress).unwrap()
    }

    #[test]
    fn noise_is_told_from_slopes_edges_padding_and_missing_voxels() {
        let scene =
            |[z, y, x]: [usize; 3]| (900 * (x / 23 % 2) + 40 * y + z) as f64 + (x as f64 / 9.0).sin() * 300.0;
        for outside in [None, Some(-3024.0), Some(f64::NAN)] {
            let found =
                measured(|at, noise| outside.filter(|_| at[1] >= 32).unwrap_or(scene(at) + 5.0 * noise));
            assert!((4.6..5.4).contains(&found), "{found} beside {outside:?}");
        }
        assert!(measured(|at, _| scene(at)) < 0.01);
        assert_eq!(measured(|[_, y, x], _| ((x + y) / 20 * 85) as f64), 0.0);
        assert_eq!(measured(|_, _| f64::NAN), 0.0);
    }
}
