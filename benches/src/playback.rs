//! Finding and reading the cuts of a run of steps, as the SPT paper's Table 4 counts it.

use spt_volume::core::{BrickSource, CutBrick, CutFinder, CutOrder, ReadError, Tolerance};
use std::collections::HashSet;
use std::ops::Range;

/// The three orders, with their names on the command line.
pub const ORDERS: [(CutOrder, &str); 3] = [
    (CutOrder::TimeFirst, "time-first"),
    (CutOrder::SpaceFirst, "space-first"),
    (CutOrder::Cheapest, "cheapest"),
];

/// Means over the steps that were played.
#[derive(Clone, Copy, Debug, Default)]
pub struct Playback {
    /// Bricks in a cut.
    pub cut: f64,
    /// The share of a cut that was in the one before.
    pub reuse_rate: f64,
    /// The share of a cut that had to be read: neither held nor constant.
    pub load_rate: f64,
    /// Bytes read.
    pub bytes: f64,
    /// Seconds to find the cut.
    pub finding: f64,
    /// Seconds to read and decode its bricks.
    pub loading: f64,
}

/// Plays `steps` of the first channel, keeping the last cut's bricks if `keeps`.
///
/// # Errors
/// If the source cannot be read.
pub fn play(
    source: &dyn BrickSource,
    order: CutOrder,
    tolerance: Tolerance,
    steps: Range<usize>,
    keeps: bool,
) -> Result<Playback, ReadError> {
    let mut finder = CutFinder::new(order, tolerance).playing(steps.clone());
    let (mut mean, mut held, share) = (Playback::default(), HashSet::new(), 1.0 / steps.len() as f64);
    let identity = |brick: &CutBrick| (brick.key.node, brick.key.layer, brick.content());
    for step in steps {
        let (cut, finding) = crate::timed(|| finder.find(source, 0, step));
        let bricks = cut?.bricks;
        let new: Vec<_> = bricks.iter().filter(|brick| !held.contains(&identity(brick))).collect();
        let unread: Vec<_> = new.iter().filter(|brick| brick.bytes() > 0).map(|brick| brick.key).collect();
        let (bytes, loading) = crate::timed(|| source.read_bricks(&unread, &|_, _| {}));
        mean.cut += share * bricks.len() as f64;
        mean.reuse_rate += share * (1.0 - new.len() as f64 / bricks.len() as f64);
        mean.load_rate += share * unread.len() as f64 / bricks.len() as f64;
        mean.bytes += share * bytes? as f64;
        mean.finding += share * finding;
        mean.loading += share * loading;
        held = bricks.iter().filter(|_| keeps).map(identity).collect();
    }
    Ok(mean)
}
