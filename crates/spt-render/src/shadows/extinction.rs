//! How much light each cell of the lattice stops.
//!
//! A cell counts with all the values between its own and its neighbours', so that a shell thinner than it is not missed.

use super::Lattice;
use super::resample::Sampler;
use crate::backend::{ChannelView, LAST_ENTRY, TABLE_LEN, Technique};
use crate::resolve::ResolvedScene;
use glam::DVec3;
use ndarray::{Array3, Zip};
use rayon::prelude::*;
use spt_core::ReadError;

/// The optical depth of a cell that is solid. With more, the edges of shadows would be jagged.
const SOLID: f32 = 4.0;

/// The optical depth across one cell, at each node.
pub(super) fn optical_depths(sampler: &mut Sampler<'_>) -> Result<Array3<f32>, ReadError> {
    let Sampler { scene, lattice, .. } = *sampler;
    let view = &scene.view;
    let steps = lattice.edge / view.step;
    let mut depths = Array3::zeros(lattice.dim());
    if let Some(colour) = &view.colour {
        let components: Vec<_> =
            view.channels.iter().map(|own| sampler.values(own)).collect::<Result<_, _>>()?;
        let alphas = Array3::from_shape_fn(lattice.dim(), |node| {
            LAST_ENTRY
                * colour.alpha(std::array::from_fn(|c| components.get(c).map_or(LAST_ENTRY, |own| own[node])))
        });
        let table = Cumulative::new(&view.channels[0], steps);
        add(&mut depths, &alphas, |around| table.mean(around));
    }
    for channel in view.channels.iter().filter(|_| view.colour.is_none()) {
        match channel.technique {
            Technique::Composite => {
                let mut entries = sampler.values(channel)?;
                if let Some(map) = &channel.table.entry_map {
                    entries.mapv_inplace(|value| if value.is_nan() { value } else { map.apply(value) });
                }
                let table = Cumulative::new(channel, steps);
                add(&mut depths, &entries, |around| table.mean(around));
            }
            Technique::Surface => add(&mut depths, &sampler.values(channel)?, |around| {
                let nearness =
                    channel.levels.iter().map(|&level| around.nearness_to(level)).fold(0.0, f32::max);
                SOLID * if channel.is_inside(around.value) { 1.0 } else { nearness }
            }),
            Technique::SolidSegments | Technique::TranslucentSegments => {
                let full = depth_of(channel.table.entries[1][3], steps) as f32;
                add(&mut depths, &sampler.values(channel)?, |around| full * around.value / LAST_ENTRY);
            }
            // Slices and projections are measurements, and have no shadows.
            _ => {}
        }
    }
    clip(&mut depths, lattice, &scene.resolved);
    Ok(depths)
}

/// The optical depth of so many `steps` that each have this `opacity`.
fn depth_of(opacity: f32, steps: f64) -> f64 {
    (-(-f64::from(opacity)).ln_1p() * steps).min(SOLID.into())
}

/// The value at a node, and the least and greatest of it and its six neighbours.
#[derive(Clone, Copy)]
struct Neighbourhood {
    value: f32,
    least: f32,
    most: f32,
}

impl Neighbourhood {
    /// 1 on the surface at `level`, and 0 from a cell away.
    fn nearness_to(self, level: f32) -> f32 {
        let reach = if level > self.value { self.most - self.value } else { self.value - self.least };
        if reach > 0.0 { (1.0 - (level - self.value).abs() / reach).max(0.0) } else { 0.0 }
    }
}

/// Adds the `depth` of each node that has one of `values`.
fn add(depths: &mut Array3<f32>, values: &Array3<f32>, depth: impl Fn(Neighbourhood) -> f32 + Sync) {
    let (layers, rows, columns) = values.dim();
    let values = values.as_slice().expect("standard layout");
    let row =
        |z: usize, y: usize| &values[(z.min(layers - 1) * rows + y.min(rows - 1)) * columns..][..columns];
    let depths = depths.as_slice_mut().expect("standard layout");
    depths.par_chunks_mut(columns).enumerate().for_each(|(index, depths)| {
        let (z, y) = (index / rows, index % rows);
        let own = row(z, y);
        let beside = [row(z.saturating_sub(1), y), row(z + 1, y), row(z, y.saturating_sub(1)), row(z, y + 1)];
        for (x, &value) in own.iter().enumerate().filter(|(_, value)| !value.is_nan()) {
            let mut around = Neighbourhood { value, least: value, most: value };
            let along = [own[x.saturating_sub(1)], own[(x + 1).min(columns - 1)]];
            // No comparison holds for a missing neighbour.
            for other in beside.iter().map(|row| row[x]).chain(along) {
                around.least = if other < around.least { other } else { around.least };
                around.most = if other > around.most { other } else { around.most };
            }
            depths[x] += depth(around);
        }
    });
}

/// A cell's optical depth by entry of a table, as running sums.
struct Cumulative(Vec<f64>);

impl Cumulative {
    /// A cell is so many `steps` long.
    fn new(channel: &ChannelView, steps: f64) -> Self {
        let sums = channel.table.entries.iter().scan(0.0, |sum, entry| {
            *sum += depth_of(entry[3], steps);
            Some(*sum)
        });
        Self([0.0].into_iter().chain(sums).collect())
    }

    /// The integral up to a `place` in the table. The first and last entries go on for ever.
    fn up_to(&self, place: f64) -> f64 {
        let entry = ((place + 0.5) as usize).min(TABLE_LEN - 1);
        self.0[entry] + (place + 0.5 - entry as f64) * (self.0[entry + 1] - self.0[entry])
    }

    /// The mean over the values halfway to the neighbours'.
    fn mean(&self, around: Neighbourhood) -> f32 {
        let [low, high] =
            [around.least, around.most].map(|end| f64::from((end + around.value) / 2.0).clamp(-1e6, 1e6));
        let high = high.max(low + 0.01);
        ((self.up_to(high) - self.up_to(low)) / (high - low)).max(0.0) as f32
    }
}

/// Empties the cells that are cut away. A cut face fades in over the cell behind it.
fn clip(depths: &mut Array3<f32>, lattice: &Lattice, resolved: &ResolvedScene) {
    let ResolvedScene { grid, kept, .. } = resolved;
    let notch = resolved.notch();
    if kept.plane.is_none() && kept.sphere.is_none() && notch.is_none() {
        return;
    }
    let edges = grid.edges();
    Zip::indexed(depths).for_each(|(z, y, x), depth| {
        if *depth == 0.0 {
            return;
        }
        let place = DVec3::new(lattice.place(0, x), lattice.place(1, y), lattice.place(2, z));
        let point = grid.to_world.transform_point3(place);
        let distances = [
            kept.plane.map(|[on_plane, inwards]| inwards.dot(point - on_plane)),
            kept.sphere.map(|(centre, radius)| radius - centre.distance(point)),
            notch.map(|[apex, signs]| ((apex - place) * signs * edges).max_element()),
        ];
        *depth *=
            (distances.into_iter().flatten().fold(lattice.edge, f64::min) / lattice.edge).max(0.0) as f32;
    });
}
