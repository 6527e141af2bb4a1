//! A view's rays in the form that `rays.wgsl` declares.

use spt_render::backend;

#[derive(Clone, Copy, bytemuck::NoUninit)]
#[repr(C)]
pub(crate) struct Rays {
    eye: [f32; 3],
    is_parallel: u32,
    axes: [[f32; 4]; 3],
    pixel: [f32; 2],
    middle: [f32; 2],
    low: [f32; 3],
    plane_count: u32,
    high: [f32; 3],
    has_sphere: u32,
    planes: [[f32; 4]; 2],
    sphere: [f32; 4],
    depth: [f32; 4],
}

/// A matrix as a shader lays it out.
pub(crate) fn padded(columns: [[f32; 3]; 3]) -> [[f32; 4]; 3] {
    columns.map(|[x, y, z]| [x, y, z, 0.0])
}

impl From<&backend::Rays> for Rays {
    fn from(rays: &backend::Rays) -> Self {
        Self {
            eye: rays.eye,
            is_parallel: rays.is_parallel.into(),
            axes: padded(rays.axes),
            pixel: rays.pixel,
            middle: rays.middle,
            low: rays.corners[0],
            plane_count: rays.planes.len() as u32,
            high: rays.corners[1],
            has_sphere: rays.sphere.is_some().into(),
            planes: std::array::from_fn(|index| rays.planes.get(index).copied().unwrap_or_default()),
            sphere: rays.sphere.unwrap_or_default(),
            depth: rays.depth.unwrap_or_default(),
        }
    }
}
