//! Means and spreads that merge without the cancellation of a sum of squares.

use crate::accumulation::Accumulate;
use std::ops::Range;

/// One voxel over a span of steps, as it is kept in scratch files.
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(super) struct Moments {
    mean: f64,
    deviation: f32,
    /// Steps at which the voxel is finite.
    count: u32,
}

impl Moments {
    pub(super) fn of(value: f64) -> Self {
        if value.is_finite() { Self { mean: value, deviation: 0.0, count: 1 } } else { Self::default() }
    }

    #[inline(always)]
    fn sums(self) -> Sums {
        let count = f64::from(self.count);
        let deviation = f64::from(self.deviation);
        Sums { count, mean: self.mean, squares: deviation * deviation * count, deviations: deviation }
    }

    /// The same voxel over both spans.
    #[inline(always)]
    pub(super) fn merge(self, other: Self) -> Self {
        let Sums { count, mean, squares, .. } = self.sums().merge(other.sums());
        Self { mean, deviation: (squares / count.max(1.0)).sqrt() as f32, count: self.count + other.count }
    }
}

/// Many voxels over a span of steps.
#[derive(Clone, Copy, Default)]
pub(super) struct Sums {
    count: f64,
    mean: f64,
    /// Of every value's distance from the mean.
    pub(super) squares: f64,
    /// Of each voxel's standard deviation over time.
    pub(super) deviations: f64,
}

impl Sums {
    fn of(voxels: &[Moments]) -> Self {
        // Measured from one of the values, so that a large mean costs no digits.
        let origin = voxels.iter().find(|voxel| voxel.count > 0).map_or(0.0, |voxel| voxel.mean);
        let mut count = 0.0;
        let mut sum = 0.0;
        let mut squares = 0.0;
        let mut deviations = 0.0;
        for voxel in voxels.iter().map(|voxel| voxel.sums()) {
            let weighted = voxel.count * (voxel.mean - origin);
            count += voxel.count;
            sum += weighted;
            deviations += voxel.deviations;
            squares += voxel.squares + weighted * (voxel.mean - origin);
        }
        let shift = sum / f64::max(count, 1.0);
        Self { count, mean: origin + shift, squares: (squares - shift * sum).abs(), deviations }
    }

    /// The pairwise update of Chan, Golub and LeVeque.
    #[inline(always)]
    fn merge(self, other: Self) -> Self {
        let count = self.count + other.count;
        let gap = other.mean - self.mean;
        let share = other.count / count.max(1.0);
        Self {
            count,
            mean: self.mean + gap * share,
            squares: self.squares + other.squares + gap * (self.count * share) * gap,
            deviations: self.deviations + other.deviations,
        }
    }
}

/// Accumulates [`Sums`] in planes far smaller than a slice.
///
/// No node parts the voxels between two brick faces, so along y and x they share one cell; each face has its own.
#[derive(Clone, Copy)]
pub(super) struct Cells {
    pub(super) brick_cells: usize,
    /// Voxels along y and x.
    pub(super) slice: [usize; 2],
}

impl Cells {
    fn cell(self, voxel: usize) -> usize {
        voxel / self.brick_cells + voxel.div_ceil(self.brick_cells)
    }

    fn width(self) -> usize {
        self.cell(self.slice[1] - 1) + 1
    }

    /// The sums of one row of voxels, by cell.
    pub(super) fn row(self, voxels: &[Moments]) -> Vec<Sums> {
        let cells = voxels.chunks(self.brick_cells).flat_map(|run| [&run[..1], &run[1..]]);
        cells.take(self.width()).map(Sums::of).collect()
    }

    /// Squashes the sums of row `y` into `plane`.
    pub(super) fn add_row(self, plane: &mut [Sums], y: usize, row: &[Sums]) {
        merge_all(&mut plane[self.cell(y) * self.width()..], row);
    }
}

fn merge_all(into: &mut [Sums], from: &[Sums]) {
    into.iter_mut().zip(from).for_each(|(a, &b)| *a = a.merge(b));
}

impl Accumulate for Cells {
    type Slice<'a> = Vec<Sums>;
    type Plane = Vec<Sums>;
    type Total = Sums;

    fn empty(&self) -> Vec<Sums> {
        vec![Sums::default(); (self.cell(self.slice[0] - 1) + 1) * self.width()]
    }

    fn add(&self, plane: &mut Vec<Sums>, slice: &Vec<Sums>) {
        merge_all(plane, slice);
    }

    fn merge(&self, plane: &mut Vec<Sums>, other: &Vec<Sums>) {
        merge_all(plane, other);
    }

    fn total(&self, plane: &Vec<Sums>, rows: Range<usize>, columns: Range<usize>) -> Sums {
        let [rows, columns] =
            [rows, columns].map(|voxels| self.cell(voxels.start)..self.cell(voxels.end - 1) + 1);
        let cells = rows.flat_map(|row| &plane[row * self.width()..][columns.clone()]);
        cells.fold(Sums::default(), |total, &cell| total.merge(cell))
    }
}
