//! The samples of a grid in pieces, each read from the piece that owns it.

use super::Field;
use super::pieces::{Pieces, samples_along};
use crate::array::{Array, Block, Layout, RecentlyOpened, Selection};
use crate::bytes::Session;
use crate::fault::{Result, invalid};
use rayon::prelude::*;
use spt_core::{Region, SampleType};
use std::array::from_fn;
use std::sync::Arc;

/// How many pieces of one array are open at a time. Values and two masks stay below the usual limit on files.
const OPEN_PIECES: usize = 64;

/// A box of the whole grid that a piece can supply.
#[derive(Clone, Copy)]
struct Coverage {
    piece: usize,
    region: Region,
    is_owned: bool,
}

/// Cuts `region` into boxes, each from the first of `claims` that has it. Fails with a sample that none has.
///
/// `part` goes with the region, and `split` cuts it along with that: along an axis, after some samples.
fn assign<P>(
    region: Region,
    part: P,
    claims: &[Coverage],
    split: &impl Fn(P, usize, usize) -> (P, P),
    tiles: &mut Vec<(Coverage, P)>,
) -> Result<(), [usize; 3]> {
    let overlaps = |claim: &&Coverage| {
        (0..3).all(|a| claim.region.start[a].max(region.start[a]) < claim.region.end[a].min(region.end[a]))
    };
    let mut rivals: Vec<Coverage> = claims.iter().filter(overlaps).copied().collect();
    if let Some(whole) = rivals.iter().position(|claim| claim.region.contains(&region)) {
        rivals.truncate(whole + 1);
    }
    let first = *rivals.first().ok_or(region.start)?;
    // What the pieces own seldom leaves a gap, so the edges of their ghosts are cut at only if it does.
    let owned = rivals.iter().take_while(|claim| claim.is_owned == first.is_owned);
    // Cuts along z come first, since they leave each piece's samples in one run. The middle one keeps this shallow.
    let cut_along = |a: usize| {
        let edges = owned.clone().flat_map(|claim| [claim.region.start[a], claim.region.end[a]]);
        let inside = edges.filter(|&edge| region.start[a] < edge && edge < region.end[a]);
        Some((a, inside.min_by_key(|&edge| edge.abs_diff(region.start[a].midpoint(region.end[a])))?))
    };
    let Some((a, cut)) = (0..3).find_map(cut_along) else {
        tiles.push((Coverage { region, ..first }, part));
        return Ok(());
    };
    let (low, high) = split(part, a, cut - region.start[a]);
    assign(region.with_range(a, region.start[a]..cut), low, &rivals, split, tiles)?;
    assign(region.with_range(a, cut..region.end[a]), high, &rivals, split, tiles)
}

/// One array of all the pieces, as (z, y, x) and any components.
pub(super) struct Mosaic {
    pieces: Arc<Pieces>,
    name: String,
    on_cells: bool,
    sample_type: SampleType,
    /// The dimensions after those of space.
    components: Vec<usize>,
    /// What each piece owns, and then all that it has.
    claims: Vec<Coverage>,
    recent: RecentlyOpened<dyn Array>,
    layout: Layout,
    task_memory: u64,
}

impl Mosaic {
    pub fn new(
        pieces: Arc<Pieces>,
        name: String,
        on_cells: bool,
        sample_type: SampleType,
        shape: &[usize],
    ) -> Result<Self> {
        let each = || pieces.boxes.iter().map(|(_, points)| points).enumerate();
        let owned = each().map(|(piece, points)| Coverage {
            piece,
            region: pieces.core(points, pieces.ghost_level, on_cells),
            is_owned: true,
        });
        let held = each().map(|(piece, points)| Coverage {
            piece,
            region: pieces.inner(points, 0, 0, on_cells),
            is_owned: false,
        });
        let claims: Vec<Coverage> = owned.chain(held).collect();
        assign(Region::whole(pieces.samples(on_cells)), (), &claims, &|(), _, _| ((), ()), &mut Vec::new())
            .map_err(|[z, y, x]| invalid!("none of its pieces has `{name}` at x {x}, y {y}, z {z}"))?;
        let mut mosaic = Self {
            pieces,
            name,
            on_cells,
            sample_type,
            components: shape[3..].to_vec(),
            claims,
            recent: RecentlyOpened::new(OPEN_PIECES),
            layout: Layout::Random,
            task_memory: 0,
        };
        let first = mosaic.piece(0)?;
        mosaic.layout = first.layout();
        // Each open piece may keep a block that it has decoded.
        let kept = (mosaic.pieces.boxes.len().min(OPEN_PIECES) as u64) << 15;
        mosaic.task_memory = first.task_memory().saturating_add(kept);
        Ok(mosaic)
    }

    fn piece(&self, index: usize) -> Result<Arc<dyn Array>> {
        self.recent.get(index, || {
            let (number, points) = self.pieces.boxes[index];
            let grid = (self.pieces.open)(number)?;
            let is_it = |field: &&Field| {
                field.name == self.name
                    && field.on_cells == self.on_cells
                    && field.sample_type == Ok(self.sample_type)
            };
            let lacking = || invalid!("its piece {number} has no `{}` of {}", self.name, self.sample_type);
            let shape =
                [&points.len.map(|len| samples_along(len, self.on_cells))[..], &self.components].concat();
            Ok(grid.fields.iter().find(is_it).ok_or_else(lacking)?.open(&shape)?.1.into())
        })
    }
}

impl Array for Mosaic {
    fn read<'out>(&self, selection: &Selection<'_>, out: Block<'out>) -> Result<()> {
        let axis_of = |d: usize| selection.dimensions.iter().position(|&along| along == Some(d));
        let start: [usize; 3] = from_fn(|d| selection.corner[d]);
        let wanted =
            Region { start, end: from_fn(|d| start[d] + axis_of(d).map_or(1, |a| selection.shape[a])) };
        let split = |block: Block<'out>, d: usize, len: usize| {
            block.split_at(axis_of(d).expect("a single sample is never cut"), len)
        };
        let mut work = Vec::new();
        assign(wanted, out, &self.claims, &split, &mut work)
            .expect("the pieces were found to cover the grid");
        let tasks = selection.resources.tasks;
        let run = work.len().div_ceil(tasks);
        let tasks_each = (tasks / work.len()).max(1);
        let session = Session::current();
        work.into_par_iter()
            .with_min_len(if tasks >= rayon::current_num_threads() { 1 } else { run })
            .try_for_each(|(Coverage { piece, region, .. }, block)| {
                let mut part = Selection { shape: block.shape(), ..selection.clone() };
                part.resources.tasks = tasks_each;
                for d in 0..3 {
                    part.corner[d] = (region.start[d] as i64 - self.pieces.boxes[piece].1.start[d]) as usize;
                }
                session.enter(|| {
                    let array = self.piece(piece)?;
                    part.resources.admit(array.task_memory())?;
                    array.read(&part, block)
                })
            })
    }

    fn layout(&self) -> Layout {
        self.layout.clone()
    }

    fn task_memory(&self) -> u64 {
        self.task_memory
    }
}
