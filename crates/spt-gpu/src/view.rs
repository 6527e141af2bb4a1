//! A view's rays, and how colours become opaque, as `optics.wgsl` reads them.

use crate::shader::{shared_constants, wgsl};
use crate::shared::{Columns, shared_struct};
use spt_render::Measure;
use spt_render::backend::View;

shared_struct! {
    /// What every marcher knows of a [`View`], which says what each part means.
    struct ViewTerms {
        eye: [f32; 3],
        is_parallel: u32,
        axes: Columns<3>,
        pixel: [f32; 2],
        middle: [f32; 2],
        /// The corners of the clip box.
        low: [f32; 3],
        plane_count: u32,
        high: [f32; 3],
        has_sphere: u32,
        planes: [[f32; 4]; 2],
        sphere: [f32; 4],
        depth_terms: [f32; 4],
        slice: [f32; 4],
        background: [f32; 3],
        step: f32,
        key: [f32; 3],
        by_brightness: u32,
        ramp: [f32; 2],
        surface_depth: f32,
        is_nearest: u32,
        light_direction: [f32; 3],
        padding: u32,
        halfway: [f32; 3],
        more_padding: u32,
    }
}

impl From<&View> for ViewTerms {
    fn from(view: &View) -> Self {
        let rays = &view.rays;
        Self {
            eye: rays.eye,
            is_parallel: rays.is_parallel.into(),
            axes: rays.axes.into(),
            pixel: rays.pixel,
            middle: rays.middle,
            low: rays.corners[0],
            plane_count: rays.planes.len() as u32,
            high: rays.corners[1],
            has_sphere: rays.sphere.is_some().into(),
            planes: std::array::from_fn(|index| rays.planes.get(index).copied().unwrap_or_default()),
            sphere: rays.sphere.unwrap_or_default(),
            depth_terms: rays.depth.unwrap_or_default(),
            slice: view.plane,
            background: view.background,
            step: view.step as f32,
            key: view.colour.map(|colour| colour.key).unwrap_or_default(),
            by_brightness: view.colour.is_some_and(|colour| colour.measure == Measure::Brightness).into(),
            ramp: view.colour.map(|colour| colour.ramp).unwrap_or_default(),
            surface_depth: view.colour.and_then(|colour| colour.surface_depth).unwrap_or_default(),
            is_nearest: view.is_nearest.into(),
            light_direction: view.lighting.map(|lighting| lighting.direction).unwrap_or_default(),
            padding: 0,
            halfway: view.lighting.map(|lighting| lighting.halfway).unwrap_or_default(),
            more_padding: 0,
        }
    }
}

/// The WGSL that every marcher starts with. It expects a uniform `frame` with a field `view`.
pub(crate) fn source() -> String {
    [&shared_constants(), &ViewTerms::wgsl(), wgsl!("rays"), wgsl!("optics")].concat()
}
