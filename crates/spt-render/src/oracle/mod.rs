//! A plain `f64` ray caster over a dense array, which says what the back ends should draw.
//!
//! It has no bricks, tables, skipping or early termination, and holds a whole step in memory.

mod field;
mod light;
mod mixed;
pub(crate) mod pick;
mod ray;

use crate::annotation::{Subject, annotate};
use crate::resolve::ResolvedScene;
use crate::{FloatPicture, RenderError, Scene};
use field::{Field, Voxels};
use ndarray::{Array2, Array3, ArrayView3};
use ray::Ray;
use spt_core::{BrickSource, Sample, Source, SourceBricks, SourceExt, parallel, with_sample_type};

/// Draws one step of `source`, `size` pixels wide and high, as RGB or RGBA indexed (row, column, component).
///
/// # Errors
/// If the scene does not fit the volume, or the step cannot be read.
pub fn render(
    source: &dyn Source,
    scene: &Scene,
    step: usize,
    size: [usize; 2],
) -> Result<Array3<u8>, RenderError> {
    let bricks = SourceBricks::new(source, u64::MAX)?;
    let resolved = &ResolvedScene::new(scene, &bricks, size)?;
    let pixels = pixels(source, resolved, step)?;
    let background = resolved.background.map(|part| part as f32);
    let mut image = if resolved.is_transparent { pixels.straight() } else { pixels.over(background) };
    let subject = Subject { resolved, info: bricks.info(), octree: bricks.octree(), step, cut: &[] };
    annotate(image.view_mut(), 0, &subject);
    Ok(image)
}

/// As [`render`], in the float format.
///
/// # Errors
/// As [`render`].
pub fn render_float(
    source: &dyn Source,
    scene: &Scene,
    step: usize,
    size: [usize; 2],
) -> Result<FloatPicture, RenderError> {
    pixels(source, &ResolvedScene::new(scene, &SourceBricks::new(source, u64::MAX)?, size)?, step)
}

fn pixels(source: &dyn Source, resolved: &ResolvedScene, step: usize) -> Result<FloatPicture, RenderError> {
    Ok(cast_rays(source, &resolved.of_rays()?, step)?.reduced(resolved.samples))
}

/// One step, by the volume's channel. A channel is empty unless it is drawn in that way.
struct Dense {
    values: Vec<Array3<f64>>,
    ids: Vec<Array3<u64>>,
}

impl Dense {
    fn read(source: &dyn Source, resolved: &ResolvedScene, step: usize) -> Result<Self, RenderError> {
        let info = source.info();
        let mut values = vec![Array3::zeros([0; 3]); info.channels.len()];
        let mut ids = vec![Array3::zeros([0; 3]); info.channels.len()];
        for drawn in &resolved.channels {
            let channel = &info.channels[drawn.channel];
            with_sample_type!(info.sample_type_of(drawn.channel), T => {
                let stored = source.read_array::<T>(step, drawn.channel, info.region())?;
                match drawn.segments {
                    Some(_) => ids[drawn.channel] = stored.mapv(|sample| channel.id_of(sample)),
                    None => values[drawn.channel] = stored.mapv(|sample| channel.physical(sample.unmasked(channel.fill_as()))),
                }
            });
        }
        Ok(Self { values, ids })
    }
}

impl Voxels for Dense {
    fn value(&self, channel: usize, index: [usize; 3]) -> f64 {
        self.values[channel][index]
    }

    fn id(&self, channel: usize, index: [usize; 3]) -> u64 {
        self.ids[channel][index]
    }
}

fn cast_rays(
    source: &dyn Source,
    resolved: &ResolvedScene,
    step: usize,
) -> Result<FloatPicture, RenderError> {
    resolved.require_straight_rays()?;
    let voxels = Dense::read(source, resolved, step)?;
    let [width, height] = resolved.size;
    let rows = parallel::map(0..height, |row| {
        let fields = Field::all(resolved, &voxels);
        (0..width).map(|column| Ray::new(resolved, [column, row]).pixel(&fields)).collect::<Vec<_>>()
    });
    Ok(FloatPicture {
        rgba: Array3::from_shape_fn((height, width, 4), |(row, column, c)| rows[row][column].rgba[c] as f32),
        depth: Array2::from_shape_fn((height, width), |(row, column)| rows[row][column].depth as f32),
    })
}

/// The peak signal-to-noise ratio between two pictures, in decibels; infinite if they are equal.
///
/// # Panics
/// If their shapes differ.
pub fn psnr(a: ArrayView3<'_, u8>, b: ArrayView3<'_, u8>) -> f64 {
    assert_eq!(a.dim(), b.dim());
    let squares: f64 = a.iter().zip(b).map(|(&a, &b)| f64::from(a.abs_diff(b)).powi(2)).sum();
    10.0 * (255.0 * 255.0 * a.len() as f64 / squares).log10()
}
