//! Drawing a tree on the CPU straight from its compressed pages, and judging when that pays.

use spt_core::{BrickSource, DEFAULT_BRICK_CELLS, ReadError, Region};
use spt_render::FrameStats;
use spt_render::backend::Picture;
use spt_render::casting::Optics;
use std::array::from_fn;
use std::sync::atomic::{AtomicU16, Ordering};
use std::sync::{Mutex, PoisonError};
use wavetree::{ColourRange, Sampler, WaveTree};

/// Rays along each side of the grid that tries a picture out.
const PROBES: usize = 12;
/// About the bytes that one channel of a brick takes in the pool, and in the plan of a frame.
const POOL_BYTES: f64 = 73_000.0;
const PLAN_BYTES: f64 = 2000.0;
/// About how many samples of the compressed pages take as long as loading one channel of a brick, and how many steps
/// through transparent nodes take as long as one sample.
const SAMPLES_PER_BRICK: f64 = 600.0;
const STEPS_PER_SAMPLE: f64 = 10.0;

pub(super) fn draw(tree: &WaveTree, optics: &Optics<'_>) -> Result<(Picture, FrameStats), ReadError> {
    let read_before = tree.bytes_read();
    let widest = AtomicU16::new(0);
    let picture = optics.draw(optics.view.size, &|| {
        let mut walker = Walker::new(tree, optics, &widest);
        Box::new(move |point, ahead| walker.sample(point, ahead))
    })?;
    let mut stats = FrameStats::default();
    stats.passes = 1;
    stats.bytes_read = tree.bytes_read() - read_before;
    stats.error = Some(tree.max_error() + f64::from(widest.into_inner()));
    Ok((picture, stats))
}

/// The bricks of all levels and channels.
fn all_bricks(tree: &WaveTree) -> f64 {
    (tree.octree().node_count() * tree.info().channels.len()) as f64
}

/// Whether the bricks of a picture fit a `pool` of so many bytes on a GPU, and their plan the host's `memory`.
#[cfg(feature = "gpu")]
pub(super) fn bricks_fit(
    tree: &WaveTree,
    optics: &Optics<'_>,
    pool: u64,
    memory: u64,
) -> Result<bool, ReadError> {
    let fit = |bricks: f64| bricks * POOL_BYTES < pool as f64 && bricks * PLAN_BYTES < memory as f64 / 2.0;
    Ok(fit(all_bricks(tree)) || (optics.view.colour.is_some() && fit(bricks_in_view(tree, optics)?)))
}

/// About how many bricks the planner would load for a picture.
fn bricks_in_view(tree: &WaveTree, optics: &Optics<'_>) -> Result<f64, ReadError> {
    let rays = &optics.view.rays;
    let [a, b, c] = rays.axes.map(|axis| axis.map(f64::from));
    let determinant: f64 =
        (0..3).map(|i| a[i] * (b[(i + 1) % 3] * c[(i + 2) % 3] - b[(i + 2) % 3] * c[(i + 1) % 3])).sum();
    // The voxels in one step of one pixel, one step ahead.
    let swept = determinant.abs() * f64::from(rays.pixel[0] * rays.pixel[1]);
    let voxels = estimate(tree, optics, &|walker, point, ahead| {
        let spread = if rays.is_parallel { 1.0 } else { f64::from(ahead).powi(2) };
        let scale = walker.level_at(point, ahead)?.map(|level| tree.levels()[level].scale);
        Ok((None, scale.map_or(0.0, |scale| swept * spread / scale.iter().product::<usize>() as f64)))
    })?;
    // The planner judges a brick by its nearest corner, and takes whole those that the view cuts.
    Ok(2.0 * tree.info().channels.len() as f64 * voxels / DEFAULT_BRICK_CELLS.pow(3) as f64)
}

/// Whether the planner would do well with a picture. It loads all the bricks in view, hidden or not, but rays
/// cross them far faster, and the next frame has them too if they fit in `memory`.
pub(super) fn suits_bricks(tree: &WaveTree, optics: &Optics<'_>, memory: f64) -> Result<bool, ReadError> {
    if all_bricks(tree) * POOL_BYTES < memory {
        return Ok(true);
    }
    let bricks = bricks_in_view(tree, optics)?;
    if bricks * POOL_BYTES < memory || bricks * PLAN_BYTES > memory / 2.0 {
        return Ok(bricks * POOL_BYTES < memory);
    }
    let samples = estimate(tree, optics, &|walker, point, ahead| {
        let colour = walker.sample(point, ahead)?;
        Ok((colour, if colour.is_some() { 1.0 } else { 1.0 / STEPS_PER_SAMPLE }))
    })?;
    Ok(bricks * SAMPLES_PER_BRICK < samples)
}

/// Gives the colour of a sample, and what it adds to an estimate.
type Probe<'a> =
    dyn Fn(&mut Walker<'_>, [f32; 3], f32) -> Result<(Option<[f32; 4]>, f64), ReadError> + Sync + 'a;

/// The sum of `probe` over the samples of all the picture's rays, from a few of them.
fn estimate(tree: &WaveTree, optics: &Optics<'_>, probe: &Probe<'_>) -> Result<f64, ReadError> {
    let widest = AtomicU16::new(0);
    // So few rays are one thread's work, so the order of the sum is fixed.
    let sum = &Mutex::new(0.0);
    optics.draw([PROBES; 2], &|| {
        let mut walker = Walker::new(tree, optics, &widest);
        Box::new(move |point, ahead| {
            let (colour, amount) = probe(&mut walker, point, ahead)?;
            *sum.lock().unwrap_or_else(PoisonError::into_inner) += amount;
            Ok(colour)
        })
    })?;
    let [width, height] = optics.view.size;
    Ok(*sum.lock().unwrap_or_else(PoisonError::into_inner) * (width * height) as f64 / PROBES.pow(2) as f64)
}

/// What one ray remembers from sample to sample. Points are in grid space, and distances ahead in steps.
struct Walker<'a> {
    tree: &'a WaveTree,
    optics: &'a Optics<'a>,
    /// For each level but the finest, the distance from which it is fine enough.
    unresolved_from: Vec<f32>,
    sampler: Sampler<'a>,
    last: LastSpan,
    /// The widest range of the coarse nodes that any ray has sampled.
    widest: &'a AtomicU16,
}

/// The node of the index that a ray was last in.
#[derive(Default)]
struct LastSpan {
    level: usize,
    /// The finest voxels beneath it.
    voxels: Region,
    is_transparent: bool,
}

impl<'a> Walker<'a> {
    fn new(tree: &'a WaveTree, optics: &'a Optics<'a>, widest: &'a AtomicU16) -> Self {
        let from = |level: &wavetree::Level| optics.unresolved_from(from_fn(|a| level.scale[2 - a]));
        let unresolved_from = tree.levels()[1..].iter().map(from).collect();
        Self { tree, optics, unresolved_from, sampler: tree.sampler(), last: LastSpan::default(), widest }
    }

    /// The level for a sample, unless the index shows it to be transparent.
    fn level_at(&mut self, point: [f32; 3], ahead: f32) -> Result<Option<usize>, ReadError> {
        let level = self.unresolved_from.iter().take_while(|&&from| from <= ahead).count();
        let shape = self.tree.info().shape;
        let scale = self.tree.levels()[level].scale;
        // The finest voxels beneath the first and the last that the sample blends.
        let [first, last] = [-0.5, 0.5].map(|side| {
            let place = |a: usize| f64::from(point[2 - a]) + 0.5 + side * scale[a] as f64;
            from_fn(|a| (place(a) as u32 as usize).min(shape[a] - 1))
        });
        let holds = |voxels: &Region, index: [usize; 3]| (0..3).all(|a| voxels.range(a).contains(&index[a]));
        if self.last.level != level || !holds(&self.last.voxels, first) {
            let is_clear =
                |range: ColourRange| self.optics.is_clear(range.min.map(f32::from), range.max.map(f32::from));
            let span = self.sampler.cursor().span(level, first, is_clear)?;
            self.last = LastSpan { level, voxels: span.voxels, is_transparent: span.is_skipped };
            let width = (0..4).map(|c| span.range.max[c].saturating_sub(span.range.min[c])).fold(0, u16::max);
            // Looking first spares the threads from writing to one cache line.
            if level > 0 && width > self.widest.load(Ordering::Relaxed) {
                self.widest.fetch_max(width, Ordering::Relaxed);
            }
        }
        Ok((!self.last.is_transparent || !holds(&self.last.voxels, last)).then_some(level))
    }

    /// The colour of a sample, unless the index shows it to be transparent.
    fn sample(&mut self, point: [f32; 3], ahead: f32) -> Result<Option<[f32; 4]>, ReadError> {
        let Some(level) = self.level_at(point, ahead)? else { return Ok(None) };
        let [x, y, z] = point.map(f64::from);
        match self.optics.view.is_nearest {
            true => self.sampler.nearest(level, [z, y, x]).map(Some),
            false => self.sampler.trilinear(level, [z, y, x]).map(Some),
        }
    }
}
