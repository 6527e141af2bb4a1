//! The prediction in space: the order in which a block's rows are corrected, and from which others.
//!
//! What the prediction in time misses is smooth too, so a row's correction is interpolated along z or y from those
//! that are already known. Lanes never mix, which suits SIMD registers and GPUs alike. It is part of the format.

use super::grid::{Block, EDGE, Grid};
use spt_codec::stages::interpolation_weights;

/// How a block's corrections are predicted. The numbers are part of the format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Spatial {
    /// Not at all, which is best for noise.
    Flat = 1,
    /// The odd rows and slices, linearly from the even ones.
    Shallow = 2,
    /// All but one row, by cubic interpolation from coarse to fine.
    Deep = 3,
}

/// The prediction of one row's correction: `c[from[1]] + ((Σ weights[i] × c[from[i]] + 8) >> 4)`, in 16 bits.
#[derive(Clone, Copy, Debug, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Link {
    /// Sixteenths, which add up to 0.
    pub weights: [i16; 4],
    /// Rows of the block, as `z * EDGE + y`, that earlier passes have corrected.
    pub from: [u8; 4],
    /// The row that is corrected.
    pub row: u16,
    /// The links of one pass do not depend on each other. Those of pass 0 predict 0.
    pub pass: u16,
}

/// The links of each kind of block of a grid, in the order of their residuals.
#[derive(Debug)]
pub(crate) struct Schedules([[Vec<Link>; 3]; 4]);

impl Schedules {
    pub fn new(grid: Grid) -> Self {
        Self(std::array::from_fn(|kind| {
            let edge =
                |a: usize, bit: usize| if kind & bit == 0 { EDGE } else { (grid.shape[a] - 1) % EDGE + 1 };
            [0, 1, 4].map(|levels| links([edge(0, 2), edge(1, 1)], levels))
        }))
    }

    #[inline(always)]
    pub fn of(&self, block: Block, spatial: Spatial) -> &[Link] {
        &self.0[2 * usize::from(block.depth < EDGE) + usize::from(block.height < EDGE)][spatial as usize - 1]
    }

    /// For blocks that are whole, low, thin, and both, and for each [`Spatial`]: `EDGE²` links, padded with zeros.
    pub fn table(&self) -> Vec<Link> {
        let padded = |links: &Vec<Link>| {
            (0..EDGE * EDGE).map(|i| links.get(i).copied().unwrap_or_default()).collect::<Vec<_>>()
        };
        self.0.iter().flatten().flat_map(padded).collect()
    }
}

/// The links of a block of `size` rows along z and y.
fn links(size: [usize; 2], levels: u32) -> Vec<Link> {
    let rows = |start: [usize; 2], stride: [usize; 2]| {
        let along = move |a: usize| (start[a]..size[a]).step_by(stride[a]);
        along(0).flat_map(move |z| along(1).map(move |y| [z, y]))
    };
    let index = |[z, y]: [usize; 2]| z * EDGE + y;
    let root = |at| Link { row: index(at) as u16, ..Link::default() };
    let mut links: Vec<Link> = rows([0; 2], [1 << levels; 2]).map(root).collect();
    let passes = (0..levels).rev().map(|level| 1usize << level).flat_map(|reach| {
        [(1, reach, rows([0, reach], [2 * reach; 2])), (0, reach, rows([reach, 0], [2 * reach, reach]))]
    });
    for (pass, (axis, reach, rows)) in (1..).zip(passes) {
        links.extend(rows.map(|at| {
            let near = [-3, -1, 1, 3].map(|offset: isize| {
                let mut other = at;
                other[axis] = at[axis].checked_add_signed(offset * reach as isize)?;
                (other[axis] < size[axis] && (levels > 1 || offset.abs() == 1)).then(|| index(other) as u8)
            });
            let weights = interpolation_weights(near[0].is_some(), near[2].is_some(), near[3].is_some());
            let weights = std::array::from_fn(|i| weights[i] as i16 - if i == 1 { 16 } else { 0 });
            let from = near.map(|row| row.or(near[1]).expect("a row before"));
            Link { weights, from, row: index(at) as u16, pass }
        }));
    }
    links
}
