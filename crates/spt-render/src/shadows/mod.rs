//! Shadows and ambient occlusion, from a coarse grid of light.
//!
//! 1. A coarse cut of each channel is [resampled](resample) on a [`Lattice`] over the clip box.
//! 2. The values become [optical depths](extinction).
//! 3. Transmittance is [swept](sweep) through those from the key light, and from eight directions for the occlusion.
//!
//! A back end then takes one more trilinear sample wherever anything shows.

mod extinction;
mod lattice;
mod resample;
mod sweep;

pub(crate) use lattice::Lattice;

use crate::backend::{LightGrid, View};
use crate::plan::PreparedScene;
use glam::DVec3;
use ndarray::{Array3, Zip};
use spt_core::{BrickSource, ReadError};
use std::sync::Arc;

/// The most bytes that making and keeping the light takes, for each node of its lattice.
const BYTES_A_NODE: u64 = 32;
/// The most that any scene's takes.
pub(crate) const MOST_MEMORY: u64 = BYTES_A_NODE * lattice::MOST_NODES as u64;

/// The shares of the surroundings and of the key light in what falls on a point in the open.
const AMBIENT: f64 = 0.5;
const KEY: f64 = 0.68;
/// A flat surface hides half of its surroundings from itself. So much of them is as good as all.
const WIDE_OPEN: f64 = 0.6;
/// The distance at which an obstacle's part in the occlusion has fallen to 1/e, as a fraction of the box's diagonal.
const OCCLUSION_REACH: f64 = 0.12;

/// The factor on the colour of a point, given its transmittance to the key light and that averaged over its surroundings.
pub(crate) fn brightness(key: f64, open: f64) -> f64 {
    // Above 1, bright colours would run together as white.
    (KEY * key + AMBIENT * (open / WIDE_OPEN).min(1.0)).min(1.0)
}

/// The bytes that the shadows of `scene` take.
pub(crate) fn memory(scene: &PreparedScene) -> u64 {
    match scene.resolved.shadows {
        true => BYTES_A_NODE * Lattice::new(&scene.resolved).len() as u64,
        false => 0,
    }
}

/// What stands in the way of light in one step. It does not depend on where the light is.
struct Obstacles {
    scene: Arc<PreparedScene>,
    step: usize,
    lattice: Lattice,
    /// The optical depth of a cell at each node.
    depths: Array3<f32>,
    /// Each node's transmittance, averaged over its surroundings.
    open: Array3<f32>,
}

impl Obstacles {
    fn new(
        scene: &Arc<PreparedScene>,
        source: &dyn BrickSource,
        step: usize,
    ) -> Result<(Self, u64), ReadError> {
        let lattice = Lattice::new(&scene.resolved);
        let mut sampler = resample::Sampler { scene, source, step, lattice: &lattice, bytes_read: 0 };
        let depths = extinction::optical_depths(&mut sampler)?;
        let bytes_read = sampler.bytes_read;
        let open = sweep::surroundings(&depths, &lattice);
        Ok((Self { scene: scene.clone(), step, lattice, depths, open }, bytes_read))
    }

    fn serve(&self, scene: &PreparedScene, step: usize) -> bool {
        // A corner may be cut out on the camera's side.
        self.step == step
            && Arc::ptr_eq(&self.scene.fixed, &scene.fixed)
            && self.scene.view.rays.notch == scene.view.rays.notch
    }

    fn lit_from(&self, direction: DVec3) -> LightGrid {
        let key = sweep::key_light(&self.depths, &self.lattice, direction);
        let mut samples = Array3::zeros(key.raw_dim());
        Zip::from(&mut samples).and(&key).and(&self.open).for_each(|sample, &key, &open| {
            *sample = (brightness(key.into(), open.into()) / f64::from(LightGrid::UNIT) + 0.5) as u16;
        });
        let Lattice { shape, low, spacing, .. } = self.lattice;
        LightGrid {
            shape,
            scale: spacing.recip().as_vec3().to_array(),
            offset: (-low / spacing).as_vec3().to_array(),
            samples: samples.into_raw_vec_and_offset().0,
        }
    }
}

/// Makes the light of one volume's scenes, and keeps what the next may share.
#[derive(Default)]
pub(crate) struct Shadows {
    obstacles: Option<Obstacles>,
    /// The last light through them, and its direction.
    light: Option<(DVec3, Arc<LightGrid>)>,
}

/// The light of one picture.
#[derive(Clone, Default)]
pub(crate) struct Illumination {
    grid: Option<Arc<LightGrid>>,
    /// What was read to make it.
    pub bytes_read: u64,
}

impl Illumination {
    /// `view` in this light.
    pub fn on<'a>(&self, view: &'a View) -> std::borrow::Cow<'a, View> {
        let mut view = std::borrow::Cow::Borrowed(view);
        if self.grid.is_some() {
            view.to_mut().shadows.clone_from(&self.grid);
        }
        view
    }
}

impl Shadows {
    pub fn illuminate(
        &mut self,
        scene: &Arc<PreparedScene>,
        source: &dyn BrickSource,
        step: usize,
    ) -> Result<Illumination, ReadError> {
        if !scene.resolved.shadows {
            *self = Self::default();
            return Ok(Illumination::default());
        }
        let (obstacles, bytes_read) = match self.obstacles.take().filter(|own| own.serve(scene, step)) {
            Some(kept) => (kept, 0),
            None => {
                self.light = None;
                Obstacles::new(scene, source, step)?
            }
        };
        let direction = scene.resolved.light_direction();
        let kept = self.light.take().filter(|(own, _)| *own == direction).map(|(_, grid)| grid);
        let grid = kept.unwrap_or_else(|| Arc::new(obstacles.lit_from(direction)));
        *self = Self { obstacles: Some(obstacles), light: Some((direction, grid.clone())) };
        Ok(Illumination { grid: Some(grid), bytes_read })
    }
}
