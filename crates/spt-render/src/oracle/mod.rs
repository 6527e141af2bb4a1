//! A plain `f64` ray caster over a dense array, which says what the back ends should draw.
//!
//! It has no bricks, tables, skipping or early termination, and holds a whole step in memory.

mod field;
pub(crate) mod pick;
mod ray;

use crate::annotation::{Subject, annotate};
use crate::scene::ResolvedScene;
use crate::{RenderError, Scene};
use field::Field;
use ndarray::{Array3, ArrayView3};
use ray::Ray;
use rayon::prelude::*;
use spt_core::{BrickSource, Sample, Source, SourceBricks, SourceExt, with_sample_type};

/// Draws one step of `source`, `size` pixels wide and high, as RGB indexed (row, column, component).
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
    let (resolved, info) = (ResolvedScene::new(scene, &bricks, size)?, bricks.info());
    resolved.require_straight_rays()?;
    let mut arrays = Vec::new();
    for look in &resolved.looks {
        let channel = &info.channels[look.channel];
        arrays.push(with_sample_type!(info.sample_type, T => {
            let stored = source.read_array::<T>(step, look.channel, info.region())?;
            stored.mapv(|sample| channel.physical(sample.unmasked(channel.fill_as())))
        }));
    }
    let fields = resolved.looks.iter().zip(&arrays).map(|(look, array)| Field {
        resolved: &resolved,
        look,
        voxel: move |index| array[index],
    });
    let (fields, [width, height]) = (fields.collect::<Vec<_>>(), size);
    let pixel = |index: usize| {
        let colour = Ray::new(&resolved, [index % width, index / width]).colour(&fields);
        colour.to_array().map(|component| (255.0 * component).round() as u8)
    };
    let pixels: Vec<[u8; 3]> = (0..width * height).into_par_iter().map(pixel).collect();
    let mut image = Array3::from_shape_vec((height, width, 3), pixels.into_flattened()).expect("shape fits");
    annotate(
        image.view_mut(),
        0,
        &Subject { resolved: &resolved, info, octree: bricks.octree(), step, cut: &[] },
    );
    Ok(image)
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
