//! Layers in an application's own command buffers, under the validation layer.

#[path = "../../../../examples/ash_application/host.rs"]
mod host;

use crate::suite::features::matrices;
use crate::suite::fixtures::*;
use ash::vk::Format;
use host::Host;
use ndarray::{Array3, s};
use spt_core::SourceBricks;
use spt_render::live::Request;
use spt_render::{Accuracy, Camera, Clip, Matrices, Mode, Plane, Scene};
use spt_vulkan::{Embedded, EmbeddedOptions, Layer, Light};
use std::sync::Arc;

fn field() -> Volume<f32> {
    volume([60, 45, 37], waves)
}

fn seen_by(matrices: Matrices, mode: Mode) -> Scene {
    let slice =
        Some(Plane { point: Some([0.0, 25.0, 0.0]), normal: Some([0.0, 1.0, 0.0]), ..Plane::default() });
    Scene { camera: Camera { matrices: Some(matrices), ..Camera::default() }, slice, ..sparse(mode) }
}

/// The bytes of the finished layer, in front of a wall of one depth.
fn layer_of(
    host: &mut Host,
    scene: &Scene,
    (format, light): (Format, Light),
    wall: Option<(Format, f32)>,
) -> Vec<u8> {
    let source = Arc::new(SourceBricks::new(field(), 1 << 20).unwrap());
    let options = EmbeddedOptions { size: SIZE, gpu_memory: Some(64 << 20), ..Default::default() };
    // SAFETY: the host outlives it, and waits for each of its frames.
    let mut embedded = unsafe { Embedded::new(host.device(), source, options) }.unwrap();
    let layer = Layer {
        colour: host.image(format, SIZE).unwrap(),
        light,
        depth: wall.map(|(format, _)| host.image(format, SIZE).unwrap()),
    };
    let mut request = Request::new(scene.clone(), 0, SIZE);
    request.accuracy = Accuracy::Exact;
    loop {
        // SAFETY: the host puts the images in their layouts, and submits the buffer.
        let (status, bytes) = host
            .frame(&layer, wall.map_or(0.0, |wall| wall.1), SIZE, |commands| unsafe {
                embedded.record(commands, &request, &layer)
            })
            .unwrap();
        if status.unwrap().is_some_and(|status| status.is_finished) {
            return bytes;
        }
    }
}

/// An RGBA layer of bytes over a grey background.
fn over_grey(layer: Vec<u8>) -> Array3<u8> {
    let layer = Array3::from_shape_vec((SIZE[1], SIZE[0], 4), layer).unwrap();
    Array3::from_shape_fn((SIZE[1], SIZE[0], 3), |(y, x, c)| {
        (f32::from(layer[[y, x, c]]) + 0.4 * f32::from(255 - layer[[y, x, 3]])).round() as u8
    })
}

const PLAIN: (Format, Light) = (Format::R8G8B8A8_UNORM, Light::Srgb);

/// Vulkan promises only one of these two formats, and SwiftShader lacks the first.
fn depth_24_or_32(host: &Host) -> Format {
    let handles = host.device();
    let format = Format::X8_D24_UNORM_PACK32;
    // SAFETY: the physical device is the instance's.
    let support =
        unsafe { handles.instance.get_physical_device_format_properties(handles.physical_device, format) };
    match support.optimal_tiling_features.contains(ash::vk::FormatFeatureFlags::DEPTH_STENCIL_ATTACHMENT) {
        true => format,
        false => Format::D32_SFLOAT,
    }
}

#[test]
#[ignore = "needs a Vulkan driver and the validation layer"]
fn rays_stop_at_the_depth_buffer() {
    let mut host = Host::new(true).unwrap();
    let formats = [Format::D32_SFLOAT, Format::D16_UNORM, depth_24_or_32(&host), Format::D32_SFLOAT_S8_UINT];
    for ((is_parallel, reversed_z), format) in
        [(false, false), (false, true), (true, false), (true, true)].into_iter().zip(formats)
    {
        let (camera, plane) = (matrices(is_parallel, reversed_z), |y| Plane {
            point: Some([0.0, y, 0.0]),
            normal: Some([0.0, 1.0, 0.0]),
            ..Plane::default()
        });
        for (mode, wall) in [(Mode::Composite, 20.0), (Mode::Iso, 20.3), (Mode::Slice, 30.0)] {
            let (scene, z, m) = (seen_by(camera, mode), -2.0 * (wall + 100.0), camera.projection);
            let depth = (m[2][2] * z + m[3][2]) / (m[2][3] * z + m[3][3]);
            let found = over_grey(layer_of(&mut host, &scene, PLAIN, Some((format, depth as f32))));
            let cut = Scene {
                clip: Clip { plane: Some(plane(wall)), ..Clip::default() },
                background: Some([0.4; 3]),
                ..scene
            };
            assert_close(found.view(), truth(&field(), &cut).view(), 45.0, &cut);
        }
    }
    let hidden = layer_of(
        &mut host,
        &seen_by(matrices(false, true), Mode::Slice),
        PLAIN,
        Some((Format::D32_SFLOAT, 1.0)),
    );
    assert!(hidden.iter().all(|&byte| byte == 0));
    assert_eq!(host.close(), Vec::<String>::new());
}

#[test]
#[ignore = "needs a Vulkan driver and the validation layer"]
fn every_format_holds_the_same_premultiplied_light() {
    let (mut host, scene) = (Host::new(true).unwrap(), seen_by(matrices(false, false), Mode::Composite));
    let mut layer = |format, light| layer_of(&mut host, &scene, (format, light), None);
    let halves = |bytes: Vec<u8>| {
        bytes
            .as_chunks()
            .0
            .iter()
            .map(|&half| spt_core::f16::from_le_bytes(half).to_f32())
            .collect::<Vec<_>>()
    };
    let [encoded, linear] =
        [Light::Srgb, Light::Linear].map(|light| halves(layer(Format::R16G16B16A16_SFLOAT, light)));
    let decode =
        |value: f32| if value > 0.04045 { ((value + 0.055) / 1.055).powf(2.4) } else { value / 12.92 };
    let (plain, swapped) = (layer(PLAIN.0, PLAIN.1), layer(Format::B8G8R8A8_SRGB, Light::Linear));
    for (index, value) in encoded.iter().enumerate() {
        let (alpha, byte) =
            (encoded[index | 3], |bytes: &[u8], index: usize| f32::from(bytes[index]) / 255.0);
        assert!((byte(&plain, index) - value).abs() < 0.003);
        if index % 4 < 3 && alpha > 0.0 {
            assert!((decode(value / alpha) * alpha - linear[index]).abs() < 0.003);
            assert!((decode(byte(&swapped, (index & !3) + 2 - index % 4)) - linear[index]).abs() < 0.006);
        }
    }
    let projection = seen_by(matrices(false, false), Mode::Mip);
    let light =
        Array3::from_shape_vec((SIZE[1], SIZE[0], 4), layer_of(&mut host, &projection, PLAIN, None)).unwrap();
    assert_close(light.slice(s![.., .., ..3]), truth(&field(), &projection).view(), 45.0, &projection);
    assert_close(
        over_grey(plain).view(),
        truth(&field(), &Scene { background: Some([0.4; 3]), ..scene.clone() }).view(),
        45.0,
        &scene,
    );
    assert_eq!(host.close(), Vec::<String>::new());
}
