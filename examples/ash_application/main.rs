//! Draws a volume in an application's own Vulkan frames, half sunk into a wall that the application drew.

mod host;

use ash::vk::Format;
use ndarray::{Array3, Array4, s};
use spt_volume::render::live::Request;
use spt_volume::render::{Camera, Matrices};
use spt_volume::{Scene, Volume, save_png};
use spt_vulkan::{Embedded, EmbeddedOptions, Layer, Light};

const SIZE: [usize; 2] = [320, 320];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let ring = Array4::from_shape_fn((1, 64, 64, 64), |(_, z, y, x)| {
        let [z, y, x] = [z, y, x].map(|index| index as f32 - 31.5);
        (8.0 - (x.hypot(y.hypot(z) * 0.9) - 20.0).hypot(y - z)).max(0.0)
    });
    let volume = Volume::from_array(ring)?;

    let mut host = host::Host::new(false)?;
    let options = EmbeddedOptions { size: SIZE, ..Default::default() };
    // SAFETY: the host outlives it, and waits for each frame.
    let mut embedded = unsafe { Embedded::new(host.device(), volume.bricks(), options) }?;
    let (colour, depth) = (host.image(Format::R8G8B8A8_SRGB, SIZE)?, host.image(Format::D32_SFLOAT, SIZE)?);
    let layer = Layer { colour, light: Light::Linear, depth: Some(depth) };

    // The camera stands at z = 150 and looks down z. With reversed Z and no far plane, depth is 1 / distance.
    let view =
        [[1.0, 0.0, 0.0, 0.0], [0.0, 1.0, 0.0, 0.0], [0.0, 0.0, 1.0, 0.0], [-31.5, -31.5, -150.0, 1.0]];
    let projection =
        [[3.5, 0.0, 0.0, 0.0], [0.0, -3.5, 0.0, 0.0], [0.0, 0.0, 0.0, -1.0], [0.0, 0.0, 1.0, 0.0]];
    let camera =
        Camera { matrices: Some(Matrices { view, projection, reversed_z: true }), ..Camera::default() };
    let (request, wall) = (Request::new(Scene { camera, ..Scene::default() }, 0, SIZE), 1.0 / 125.0);

    // No frame waits for the volume: each shows what has arrived.
    for frame in 1.. {
        // SAFETY: the host has the images in their layouts, and submits the buffer.
        let record = |commands| unsafe { embedded.record(commands, &request, &layer) };
        let (status, pixels) = host.frame(&layer, wall, SIZE, record)?;
        if status?.is_some_and(|status| status.is_finished) {
            let (rgba, path) = (
                Array3::from_shape_vec((SIZE[1], SIZE[0], 4), pixels)?,
                std::env::temp_dir().join("spt-layer.png"),
            );
            save_png(rgba.slice(s![.., .., ..3]), &path)?;
            println!("frame {frame} was finished, and is in {}", path.display());
            break;
        }
    }
    drop(embedded);
    host.close();
    Ok(())
}
