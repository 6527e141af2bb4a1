//! Layers in an application's own textures.

use crate::default_device;
use crate::suite::features::matrices;
use crate::suite::fixtures::*;
use ndarray::Array3;
use spt_core::SourceBricks;
use spt_render::live::Request;
use spt_render::{Accuracy, Camera, Clip, Mode, Plane, RenderError, Scene};
use spt_wgpu::{Embedded, EmbeddedOptions, Layer, Light};
use std::sync::Arc;
use wgpu::{TextureFormat, TextureUsages};

/// Larger than the picture, and a row is a multiple of 256 bytes.
const SIDE: u32 = 128;
const GREY: wgpu::Color = wgpu::Color { r: 0.4, g: 0.4, b: 0.4, a: 1.0 };

fn field() -> Volume<f32> {
    volume([60, 45, 37], waves)
}

fn texture(device: &wgpu::Device, format: TextureFormat, usage: TextureUsages) -> wgpu::Texture {
    device.create_texture(&wgpu::TextureDescriptor {
        label: None,
        size: wgpu::Extent3d { width: SIDE, height: SIDE, depth_or_array_layers: 1 },
        mip_level_count: 1,
        sample_count: 1,
        dimension: wgpu::TextureDimension::D2,
        format,
        usage: usage | TextureUsages::RENDER_ATTACHMENT,
        view_formats: &[],
    })
}

fn draw_wall(encoder: &mut wgpu::CommandEncoder, depth: &wgpu::Texture, wall: f32) {
    let attachment = wgpu::RenderPassDepthStencilAttachment {
        view: &depth.create_view(&Default::default()),
        depth_ops: Some(wgpu::Operations { load: wgpu::LoadOp::Clear(wall), store: wgpu::StoreOp::Store }),
        stencil_ops: None,
    };
    encoder.begin_render_pass(&wgpu::RenderPassDescriptor {
        depth_stencil_attachment: Some(attachment),
        ..Default::default()
    });
}

/// The finished layer over grey, in front of a wall of one depth.
fn layer_of(
    scene: &Scene,
    depth_format: TextureFormat,
    depth_usage: TextureUsages,
    wall: f32,
) -> Result<Array3<u8>, RenderError> {
    let (device, queue) = default_device();
    let source = Arc::new(SourceBricks::new(field(), 1 << 20).unwrap());
    let mut embedded =
        Embedded::new(&device, &queue, source, EmbeddedOptions { size: SIZE, ..Default::default() })?;
    let colour = texture(&device, TextureFormat::Bgra8Unorm, TextureUsages::COPY_SRC);
    let depth = texture(&device, depth_format, depth_usage);
    let layer = Layer { colour: &colour, clear: Some(GREY), light: Light::Srgb, depth: Some(&depth) };
    let mut request = Request::new(scene.clone(), 0, SIZE);
    request.accuracy = Accuracy::Exact;
    let mut is_finished = false;
    while !is_finished {
        let mut encoder = device.create_command_encoder(&Default::default());
        draw_wall(&mut encoder, &depth, wall);
        is_finished =
            embedded.record(&mut encoder, &request, &layer)?.is_some_and(|status| status.is_finished);
        queue.submit([encoder.finish()]);
        device.poll(wgpu::PollType::wait_indefinitely()).unwrap();
    }

    let usage = wgpu::BufferUsages::COPY_DST | wgpu::BufferUsages::MAP_READ;
    let size = u64::from(4 * SIDE * SIDE);
    let buffer = &device.create_buffer(&wgpu::BufferDescriptor {
        label: None,
        size,
        usage,
        mapped_at_creation: false,
    });
    let layout = wgpu::TexelCopyBufferLayout { bytes_per_row: Some(4 * SIDE), ..Default::default() };
    let mut encoder = device.create_command_encoder(&Default::default());
    encoder.copy_texture_to_buffer(
        colour.as_image_copy(),
        wgpu::TexelCopyBufferInfo { buffer, layout },
        colour.size(),
    );
    queue.submit([encoder.finish()]);
    buffer.map_async(wgpu::MapMode::Read, .., |outcome| outcome.unwrap());
    device.poll(wgpu::PollType::wait_indefinitely()).unwrap();
    let bytes = buffer.get_mapped_range(..).unwrap();
    Ok(Array3::from_shape_fn((SIZE[1], SIZE[0], 3), |(y, x, c)| bytes[4 * (y * SIDE as usize + x) + 2 - c]))
}

#[test]
#[ignore = "needs a GPU or a software driver"]
fn the_volume_is_blended_over_the_texture_and_stops_at_its_depths() {
    let plane =
        |y| Some(Plane { point: Some([0.0, y, 0.0]), normal: Some([0.0, 1.0, 0.0]), ..Plane::default() });
    let cases = [
        (TextureFormat::Depth32Float, true, Mode::Composite, 20.0),
        (TextureFormat::Depth24Plus, false, Mode::Iso, 20.3),
        (TextureFormat::Depth16Unorm, false, Mode::Slice, 30.0),
    ];
    for (format, reversed_z, mode, wall) in cases {
        let camera = matrices(false, reversed_z);
        let scene = Scene {
            camera: Camera { matrices: Some(camera), ..Camera::default() },
            slice: plane(25.0),
            ..sparse(mode)
        };
        let z = -2.0 * (wall + 100.0);
        let m = camera.projection;
        let depth = ((m[2][2] * z + m[3][2]) / (m[2][3] * z + m[3][3])) as f32;
        let found = layer_of(&scene, format, TextureUsages::TEXTURE_BINDING, depth).unwrap();
        let cut = Scene {
            clip: Clip { plane: plane(wall), ..Clip::default() },
            background: Some([0.4; 3]),
            ..scene
        };
        assert_close(found.view(), truth(&field(), &cut).view(), 45.0, &cut);
        let refusal = layer_of(&cut, format, TextureUsages::empty(), depth).unwrap_err();
        assert!(refusal.to_string().contains("lacks its usage"), "{refusal}");
    }
}
