//! A plain `f64` ray caster over a dense array, which says what the back ends should draw.
//!
//! It has no bricks, tables, skipping or early termination, and holds a whole step in memory.

use crate::backend::{Lighting, MIDWAY, SLICE_MARGIN};
use crate::scene::{ColourKey, Look, Setup};
use crate::transfer::stacked;
use crate::{Mode, RenderError, Scene};
use glam::{DVec3, DVec4, Vec3};
use ndarray::{Array3, ArrayView3};
use rayon::prelude::*;
use spt_core::{Sample, Source, SourceBricks, SourceExt, with_sample_type};
use std::array::from_fn;

/// Draws one step of `source`, `size` pixels wide and high, as RGB indexed (row, column, component).
///
/// # Errors
/// If the scene does not fit the volume, or the step cannot be read.
pub fn render(
    source: &mut dyn Source,
    scene: &Scene,
    step: usize,
    size: [usize; 2],
) -> Result<Array3<u8>, RenderError> {
    let setup = Setup::new(scene, &SourceBricks::new(&mut *source, u64::MAX)?, size)?;
    let info = source.info().clone();
    let mut fields = Vec::new();
    for look in &setup.looks {
        let channel = &info.channels[look.channel];
        let voxels = with_sample_type!(info.sample_type, T => {
            let stored = source.read_array::<T>(step, look.channel, info.region())?;
            stored.mapv(|sample| channel.physical(sample.unmasked(channel.fill_as())).clamp(-1e307, 1e307))
        });
        fields.push(Field { setup: &setup, look, voxels });
    }
    let [width, height] = size;
    let pixel = |index: usize| {
        let colour = Ray::new(&setup, index % width, index / width).colour(&fields);
        colour.to_array().map(|component| (255.0 * component).round() as u8)
    };
    let pixels: Vec<[u8; 3]> = (0..width * height).into_par_iter().map(pixel).collect();
    Ok(Array3::from_shape_vec((height, width, 3), pixels.into_flattened()).expect("shape fits"))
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

struct Field<'a> {
    setup: &'a Setup,
    look: &'a Look,
    voxels: Array3<f64>,
}

impl Field<'_> {
    /// The physical value at a point of grid space, unless it is missing.
    fn at(&self, point: DVec3) -> Option<f64> {
        let grid = &self.setup.grid;
        let cells: [(usize, f64); 3] = from_fn(|a| {
            let last = grid.shape[a] - 1;
            let below = match grid.places[a].is_empty() {
                true => point[a] as usize,
                false => grid.places[a].partition_point(|&place| place <= point[a]).saturating_sub(1),
            };
            let cell = below.min(last.saturating_sub(1));
            let (low, high) = (grid.place(a, cell), grid.place(a, cell + 1));
            (cell, if last == 0 { 0.0 } else { ((point[a] - low) / (high - low)).clamp(0.0, 1.0) })
        });
        let voxel = |up: [bool; 3]| self.voxels[[2, 1, 0].map(|a| cells[a].0 + usize::from(up[a]))];
        if voxel(cells.map(|(_, fraction)| fraction >= MIDWAY.into())).is_nan() {
            return None;
        }
        let (mut sum, mut total) = (0.0, 0.0);
        for up in (0..8).map(|corner| from_fn(|a| corner >> a & 1 == 1)) {
            let weight: f64 = (0..3).map(|a| if up[a] { cells[a].1 } else { 1.0 - cells[a].1 }).product();
            if weight > 0.0 && !voxel(up).is_nan() {
                (sum, total) = (sum + weight * voxel(up), total + weight);
            }
        }
        Some(sum / total)
    }

    /// The gradient in windows for a unit of grid space, at a `point` whose value is `centre`.
    fn gradient(&self, point: DVec3, centre: f64) -> DVec3 {
        let [low, high] = self.setup.grid.bounds();
        let (point, (start, radius)) = (point.clamp(low, high), self.look.transfer.window());
        // The gradient inside an infinite region is 0.
        let in_windows = |value: f64| ((value - start) / 2.0 / radius).clamp(-1e11, 1e11);
        DVec3::from_array(from_fn(|a| {
            let [(from, first), (to, second)] = [-1.0, 1.0].map(|side| {
                let beside = (point + DVec3::AXES[a] * side).clamp(low, high);
                self.at(beside).map_or((point[a], centre), |value| (beside[a], value))
            });
            let change = in_windows(second) - in_windows(first);
            if to > from { change / (to - from) } else { 0.0 }
        }))
    }
}

struct Ray<'a> {
    setup: &'a Setup,
    /// In grid space.
    eye: DVec3,
    /// One step.
    stride: DVec3,
    /// The steps to where it enters and leaves the volume.
    inside: [f64; 2],
}

impl<'a> Ray<'a> {
    fn new(setup: &'a Setup, column: usize, row: usize) -> Self {
        let Setup { grid, pose, size, .. } = setup;
        let offset = |place: usize, len: usize| (place as f64 + 0.5 - len as f64 / 2.0) * pose.pixel(*size);
        let direction =
            pose.axes() * DVec3::new(offset(column, size[0]), offset(row, size[1]), 1.0).normalize();
        let eye = grid.from_world.transform_point3(pose.eye);
        let stride = grid.from_world.transform_vector3(direction * setup.step);
        let [a, b] = grid.bounds().map(|corner| (corner - eye) / stride);
        Self { setup, eye, stride, inside: [a.min(b).max_element().max(0.0), a.max(b).min_element()] }
    }

    /// Each sample's position, and the part of its step that is inside the volume.
    fn samples(&self) -> impl Iterator<Item = (DVec3, f64)> {
        let [enter, leave] = self.inside;
        let starts = (0..).map(move |k| enter + f64::from(k)).take_while(move |&start| start < leave);
        starts.map(move |start| (self.eye + self.stride * (start + 0.5), (leave - start).min(1.0)))
    }

    fn colour(&self, fields: &[Field<'_>]) -> DVec3 {
        let background = DVec3::from(self.setup.background);
        let colours = |value: &dyn Fn(&Field<'_>) -> Option<f64>| {
            let colour = |field: &Field<'_>| Some(field.look.transfer.at(value(field)?).truncate());
            fields.iter().filter_map(colour).reduce(|a, b| a + b)
        };
        let colour = match self.setup.mode {
            Mode::Composite => Some(self.composite(fields, background)),
            Mode::Mip => {
                colours(&|field| self.samples().filter_map(|(point, _)| field.at(point)).reduce(f64::max))
            }
            Mode::Iso => self.surface(fields),
            Mode::Slice => self.on_plane().and_then(|point| colours(&|field| field.at(point))),
        };
        colour.unwrap_or(background)
    }

    fn composite(&self, fields: &[Field<'_>], background: DVec3) -> DVec3 {
        let (mut light, mut clear) = (DVec3::ZERO, 1.0);
        for (point, part) in self.samples() {
            let sample = match &self.setup.colour {
                Some(colour) => self.coloured(fields, colour, point).unwrap_or_default(),
                None => self.mixed(fields, point),
            };
            light += sample.truncate() * (sample.w * part * clear);
            clear *= 1.0 - sample.w * part;
        }
        light + background * clear
    }

    fn step_opacity(&self, opacity: f64) -> f64 {
        stacked(opacity, self.setup.step / self.setup.opacity_length)
    }

    /// The colour and opacity of one step through fields, each of which colours it in proportion to its opacity.
    fn mixed(&self, fields: &[Field<'_>], point: DVec3) -> DVec4 {
        let (mut light, mut total, mut clear) = (DVec3::ZERO, 0.0, 1.0);
        for field in fields {
            let Some(value) = field.at(point) else { continue };
            let rgba = field.look.transfer.at(value);
            let opacity = self.step_opacity(rgba.w);
            if opacity > 0.0 {
                light += self.lit(rgba.truncate(), || field.gradient(point, value)) * opacity;
                (total, clear) = (total + opacity, clear * (1.0 - opacity));
            }
        }
        if total > 0.0 { (light / total).extend(1.0 - clear) } else { DVec4::ZERO }
    }

    /// The colour and opacity of one step through a colour volume.
    fn coloured(&self, fields: &[Field<'_>], colour: &ColourKey, point: DVec3) -> Option<DVec4> {
        let ([low, high], [gain, bias]) = (colour.window, colour.ramp());
        let mut values = DVec4::splat(high);
        for (index, field) in fields.iter().enumerate() {
            values[index] = field.at(point)?;
        }
        let rgba = ((values - low) / (high - low)).clamp(DVec4::ZERO, DVec4::ONE);
        let difference = (rgba.truncate() - DVec3::from(colour.key)).abs().max_element();
        let opacity = self.step_opacity(colour.opacity * rgba.w * (gain * difference + bias).clamp(0.0, 1.0));
        let gradient = || (0..3).map(|c| fields[c].gradient(point, values[c])).sum();
        Some(self.lit(rgba.truncate(), gradient).extend(opacity))
    }

    /// The colour of the first crossing of an iso value between two samples.
    fn surface(&self, fields: &[Field<'_>]) -> Option<DVec3> {
        self.samples().zip(self.samples().skip(1)).find_map(|((near, _), (far, _))| {
            let crossings = fields.iter().flat_map(|field| {
                let ends = field.at(near).zip(field.at(far));
                field.look.levels.iter().filter_map(move |&level| {
                    let (a, b) = ends.filter(|&(a, b)| (a >= level) != (b >= level))?;
                    Some(((level - a) / (b - a), field, level))
                })
            });
            let (fraction, field, level) = crossings.min_by(|a, b| a.0.total_cmp(&b.0))?;
            Some(self.lit(field.look.transfer.at(level).truncate(), || {
                field.gradient(near.lerp(far, fraction), level)
            }))
        })
    }

    fn on_plane(&self) -> Option<DVec3> {
        let Setup { grid, pose, plane: [point, normal], .. } = self.setup;
        let steps =
            (*point - pose.eye).dot(*normal) / grid.to_world.transform_vector3(self.stride).dot(*normal);
        let (hit, [low, high]) = (self.eye + self.stride * steps, grid.bounds());
        (steps > 0.0 && hit.abs_diff_eq(hit.clamp(low, high), SLICE_MARGIN.into())).then_some(hit)
    }

    fn lit(&self, rgb: DVec3, gradient: impl FnOnce() -> DVec3) -> DVec3 {
        let Setup { grid, pose, shading: true, .. } = self.setup else { return rgb };
        let in_world = grid.from_world.matrix3.transpose() * gradient() * Lighting::reach(self.setup);
        let facing =
            |direction| (pose.axes() * Vec3::from(direction).as_dvec3()).dot(in_world.normalize_or_zero());
        let diffuse =
            f64::from(Lighting::AMBIENT) + f64::from(Lighting::DIFFUSE) * facing(Lighting::LIGHT).abs();
        let lit = rgb * diffuse + f64::from(Lighting::SPECULAR) * facing(Lighting::HALFWAY).powi(32);
        rgb.lerp(lit, in_world.length_squared() / (in_world.length_squared() + 1.0))
    }
}
