//! The flat levels that a model's own are moved to, if the user names none.

use spt_core::{ReadError, Source, SourceExt, ValueRange, Voxels};

/// There are at most so many flat levels for each of the model's.
const MOST_LEVELS_A_LEVEL: usize = 4;
/// A model with few levels may still have so many, since they also have to follow its terrain.
const ALWAYS_ALLOWED: usize = 48;
const READ_VOXELS: usize = 1 << 18;

/// The heights that one of the model's levels takes.
#[derive(Clone, Copy)]
struct Level {
    range: ValueRange,
    sum: f64,
    count: u64,
}

/// What lies between two of the model's levels.
struct Layer {
    range: ValueRange,
    /// On average.
    thickness: f64,
}

/// The levels that have any height in the first, the middle or the last step.
fn survey(heights: &dyn Source) -> Result<Vec<Level>, ReadError> {
    let info = heights.info();
    let mut levels = vec![Level { range: ValueRange::EMPTY, sum: 0.0, count: 0 }; info.shape[0]];
    let mut steps = vec![0, info.steps / 2, info.steps.saturating_sub(1)];
    steps.dedup();
    let mut voxels = Voxels::default();
    for step in steps {
        for run in info.region().runs(READ_VOXELS) {
            heights.read_into(step, 0, run, &mut voxels)?;
            for (level, slice) in levels[run.range(0)].iter_mut().zip(voxels.view::<f64>().outer_iter()) {
                for &height in slice.iter().filter(|height| height.is_finite()) {
                    level.range = level.range.union(ValueRange { min: height, max: height });
                    level.sum += height;
                    level.count += 1;
                }
            }
        }
    }
    levels.retain(|level| level.count > 0);
    Ok(levels)
}

/// The greatest of 1, 2, 2.5 and 5 times a power of ten that is at most `spacing`.
fn round_down(spacing: f64) -> f64 {
    let decade = 10f64.powi(spacing.log10().floor() as i32);
    [5.0, 2.5, 2.0].into_iter().map(|digit| digit * decade).find(|&round| round <= spacing).unwrap_or(decade)
}

/// Round heights from one end of `whole` to the other, as close as the thinnest layer that reaches them but no closer
/// than about `least`. There are none if they would be more than `most`.
fn spaced(layers: &[Layer], whole: ValueRange, least: f64, most: usize) -> Option<Vec<f64>> {
    let mut levels = vec![whole.min];
    while levels.len() < most {
        let last = levels[levels.len() - 1];
        let reaching = layers.iter().filter(|layer| (layer.range.min..=layer.range.max).contains(&last));
        let spacing =
            round_down(reaching.map(|layer| layer.thickness).fold(whole.width(), f64::min).max(least));
        // No layer is thinner than a quarter of the spacing.
        let next = (last / spacing + 0.25).ceil() * spacing;
        if next + spacing / 4.0 > whole.max {
            levels.push(whole.max);
            return Some(levels);
        }
        levels.push(next);
    }
    None
}

/// Ascending levels that span the `f64` `heights`, and are closest where the model's are. There are none if the
/// heights do not change from level to level.
pub(super) fn choose(heights: &dyn Source) -> Result<Option<Vec<f64>>, ReadError> {
    let own = survey(heights)?;
    let mean = |level: &Level| level.sum / level.count as f64;
    let layer = |pair: &[Level]| Layer {
        range: pair[0].range.union(pair[1].range),
        thickness: (mean(&pair[1]) - mean(&pair[0])).abs(),
    };
    let layers: Vec<Layer> = own.windows(2).map(layer).filter(|layer| layer.thickness.is_normal()).collect();
    let Some(whole) = layers.iter().map(|layer| layer.range).reduce(ValueRange::union) else {
        return Ok(None);
    };
    if own.iter().all(|level| level.range.width() == 0.0) {
        // They are flat already.
        let mut levels: Vec<f64> = own.iter().map(|level| level.range.min).collect();
        levels.sort_by(f64::total_cmp);
        levels.dedup();
        return Ok(Some(levels));
    }
    let most = (MOST_LEVELS_A_LEVEL * own.len()).max(ALWAYS_ALLOWED);
    let floors = std::iter::successors(Some(whole.width() / 1e6), |least| Some(least * 1.25));
    Ok(floors.take(100).find_map(|least| spaced(&layers, whole, least, most)))
}
