//! Where in a volume the things that show are.

use super::background::Band;
use super::profile::Profile;
use crate::camera::Outline;
use crate::grid::Grid;
use glam::{DVec3, DVec4};
use ndarray::{Array3, Axis};
use spt_core::{Overview, Region, ValueRange};
use std::array::from_fn;

/// So few outliers are faults, and are not worth keeping in the picture.
const STRAY_VOXELS: f64 = 16.0;

/// Boxes that hold what shows in any step. Their corners are in x, y, z order, and in fractions of the volume's indices.
#[derive(Default)]
pub(in crate::resolve) struct Content {
    boxes: Vec<[DVec3; 2]>,
}

/// A box of cells, with as much as their values may reach beyond it, in fractions.
fn fractions(cells: Region, overview: &Overview) -> [DVec3; 2] {
    let along = |a: usize, cell: usize, side: f64| {
        cell as f64 / overview.cells.shape()[a] as f64 + side * overview.blur[a]
    };
    [(cells.start, -1.0), (cells.end, 1.0)]
        .map(|(corner, side)| DVec3::from_array(from_fn(|a| along(2 - a, corner[2 - a], side))))
}

/// A cell shows if it has a strong value, or a faint one among others.
#[derive(Clone, Copy)]
struct Thresholds {
    faint: f64,
    strong: f64,
}

impl Thresholds {
    const LEAST: Self = Self { faint: 0.06, strong: 0.3 };

    /// The highest of many noisy values reaches into the window in every cell. These lie beyond what that gives.
    fn above_noise(strengths: impl Iterator<Item = f64>, noise: f64) -> Self {
        let mut sorted: Vec<f64> = strengths.collect();
        sorted.sort_unstable_by(f64::total_cmp);
        let Some(&median) = sorted.get(sorted.len() / 2) else { return Self::LEAST };
        let spread = median - sorted[sorted.len() / 10];
        let raised = Self { faint: median + 2.0 * spread, strong: median + 8.0 * spread };
        // Where most cells have something to show, that is no noise.
        if median <= 0.0 || median > noise || raised.faint > 0.5 {
            return Self::LEAST;
        }
        Self {
            faint: raised.faint.max(Self::LEAST.faint),
            strong: raised.strong.clamp(Self::LEAST.strong, 0.9),
        }
    }
}

impl Content {
    /// Adds what shows of a field in one of its overviews.
    pub fn add_field(&mut self, profile: &Profile, overview: &Overview) {
        let usual = profile.range();
        let has_strays = profile.bulk.outliers > 0.0 && profile.bulk.outliers <= STRAY_VOXELS;
        let strength = |range: ValueRange| {
            let [is_padded_below, is_padded_above] = profile.bulk.is_padded;
            let is_stray =
                (range.max > usual.max && !is_padded_above) || (range.min < usual.min && !is_padded_below);
            profile.strength(range).min(if has_strays && is_stray {
                0.9 * Thresholds::LEAST.strong
            } else {
                1.0
            })
        };
        let Band { middle, .. } = profile.band;
        let noise = ValueRange { min: middle - profile.band.width(), max: middle + profile.band.width() };
        self.add(overview, strength, profile.strength(noise));
    }

    /// Adds where a channel of segments has any.
    pub fn add_segments(&mut self, overview: &Overview) {
        self.add(overview, |range| f64::from(range.magnitude() > 0.0), 0.0);
    }

    /// Adds the cells that show, where a range of values has this `strength`. Noise has at most `noise`.
    pub(super) fn add(&mut self, overview: &Overview, strength: impl Fn(ValueRange) -> f64, noise: f64) {
        let strengths = overview.cells.mapv(|range| if range.is_empty() { 0.0 } else { strength(range) });
        let Thresholds { faint, strong } = Thresholds::above_noise(strengths.iter().copied(), noise);
        let shows = Array3::from_shape_fn(strengths.dim(), |(z, y, x)| {
            let faint_neighbours = || {
                let around = (0..3).flat_map(|a| {
                    [-1, 1].map(|by| {
                        from_fn::<_, 3, _>(|b| [z, y, x][b].wrapping_add_signed(if a == b { by } else { 0 }))
                    })
                });
                around.filter(|&cell| strengths.get(cell).is_some_and(|&other| other >= faint)).count()
            };
            let own = strengths[[z, y, x]];
            own >= strong || (own >= faint && faint_neighbours() >= 4)
        });
        for (z, layer) in shows.outer_iter().enumerate() {
            for (y, row) in layer.outer_iter().enumerate() {
                let ends = row.iter().position(|&cell| cell).zip(row.iter().rposition(|&cell| cell));
                let run = ends.map(|(first, last)| Region::new(z..z + 1, y..y + 1, first..last + 1));
                self.boxes.extend(run.map(|cells| fractions(cells, overview)));
            }
        }
        // A store knows of things that are too small for its coarse levels, or in steps that were not looked at.
        let known = || overview.bounds.iter().filter(|bounds| !bounds.range.is_empty());
        let Thresholds { strong, .. } =
            Thresholds::above_noise(known().map(|bounds| strength(bounds.range)), noise);
        for bounds in known() {
            let is_placed = bounds.is_sampled && shows.slice(bounds.cells.slice()).iter().any(|&cell| cell);
            if strength(bounds.range) >= strong && !is_placed {
                self.boxes.push(fractions(bounds.cells, overview));
            }
        }
    }

    /// Points around it for a camera to frame.
    pub fn outline(&self, grid: &Grid) -> Option<Outline> {
        /// The centre is rounded to this fraction of the volume, so that noise and loss seldom move the camera.
        const SNAP: f64 = 24.0;
        let [low, high] = self.boxes.iter().copied().reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])])?;
        let is_wide = (high - low).cmpge(DVec3::splat(0.65));
        let centre = DVec3::select(is_wide, DVec3::splat(0.5), (low.midpoint(high) * SNAP).round() / SNAP);
        let directions =
            Region::whole([5; 3]).indices().map(|index| DVec3::from_array(index.map(|i| i as f64 - 2.0)));
        let furthest = |direction: DVec3| {
            let is_up = direction.cmpgt(DVec3::ZERO);
            let corners = self.boxes.iter().map(|[low, high]| DVec3::select(is_up, *high, *low));
            corners.max_by(|a, b| a.dot(direction).total_cmp(&b.dot(direction)))
        };
        let points = directions.filter(|direction| direction.abs().max_element() == 2.0).filter_map(furthest);
        Some(Outline {
            centre: world_position(grid, centre),
            points: points.map(|point| world_position(grid, point)).collect(),
        })
    }

    /// The layer of voxels along `axis` that shows most, if the middle one shows next to nothing.
    pub fn better_layer(&self, grid: &Grid, axis: usize) -> Option<usize> {
        const TRIED: usize = 48;
        let area = |place: f64| -> f64 {
            let crossed = self.boxes.iter().filter(|[low, high]| (low[axis]..high[axis]).contains(&place));
            crossed.map(|[low, high]| (high - low).element_product() / (high - low)[axis]).sum()
        };
        let tried: Vec<_> =
            (0..TRIED).map(|i| (i as f64 + 0.5) / TRIED as f64).map(|place| (place, area(place))).collect();
        let most = tried.iter().map(|&(_, area)| area).fold(0.0, f64::max);
        let best: Vec<_> = tried.iter().filter(|&&(_, area)| area >= 0.9 * most).collect();
        (area(0.5) < 0.2 * most).then(|| (best[best.len() / 2].0 * grid.shape[axis] as f64) as usize)
    }
}

/// The place in grid space of a `fraction` of the indices along `axis`.
fn place(grid: &Grid, axis: usize, fraction: f64) -> f64 {
    let last = grid.shape[axis] - 1;
    let index = (fraction * grid.shape[axis] as f64 - 0.5).clamp(0.0, last as f64);
    let below = grid.place(axis, index as usize);
    below + (grid.place(axis, (index as usize + 1).min(last)) - below) * index.fract()
}

fn world_position(grid: &Grid, fractions: DVec3) -> DVec3 {
    grid.to_world.transform_point3(DVec3::from_array(from_fn(|a| place(grid, a, fractions[a]))))
}

impl Profile {
    /// The range of the cells that a plane, which is a world point and a normal, goes through or near.
    pub fn range_on(&self, grid: &Grid, plane: [DVec3; 2]) -> ValueRange {
        let cells = &self.overview.cells;
        let plane: DVec4 = grid.unit_plane(plane).map(f64::from).into();
        // What each layer of cells adds to the distance from the plane, at least and at most.
        let [xs, ys, zs]: [Vec<[f64; 2]>; 3] = from_fn(|a| {
            let count = cells.len_of(Axis(2 - a));
            // A thick cell may have been sampled on the other side of the plane. One voxel reaches nearly to the next.
            let margin = if count < grid.shape[a] { 1.0 } else { 0.49 };
            let reach = |cell: usize| {
                let ends = [cell as f64 - margin, cell as f64 + 1.0 + margin];
                let [a, b] = ends.map(|end| plane[a] * place(grid, a, end / count as f64));
                [a.min(b), a.max(b)]
            };
            (0..count).map(reach).collect()
        });
        let crossed = cells.indexed_iter().filter(|&((z, y, x), _)| {
            let [least, most] = [0, 1].map(|end| plane.w + xs[x][end] + ys[y][end] + zs[z][end]);
            least <= 1e-4 && most >= -1e-4
        });
        crossed.fold(ValueRange::EMPTY, |all, (_, &range)| all.union(range))
    }
}
