//! Builds a series into a store, and plays it into an animation.

use ndarray::Array4;
use spt_volume::render::Annotations;
use spt_volume::{Bound, BuildOptions, Error, RenderOptions, Scene, Volume, no_progress, save_animation};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    // `Volume::open("ocean.nc")?` would do as well.
    let (steps, size, folder) = (12, [320, 240], tempfile::tempdir()?);
    let shell = Volume::from_array(Array4::from_shape_fn((steps, 70, 70, 70), |(t, z, y, x)| {
        let radius = [z, y, x].map(|index| (index as f32 - 34.5).powi(2)).iter().sum::<f32>().sqrt();
        (-(radius - 8.0 - 2.0 * t as f32).powi(2) / 6.0).exp()
    }))?;

    let mut options = BuildOptions::default();
    options.max_error = Some(Bound::Percent(0.5));
    let report = shell.build(folder.path().join("shell.spt"), &options, &no_progress)?;
    println!("{} bytes became {}", shell.info().total_bytes(), report.store_bytes);

    let store = Volume::open(folder.path().join("shell.spt"))?;
    let mut renderer =
        store.renderer(RenderOptions { size, playing: Some(0..steps), ..Default::default() })?;
    let scene = Scene { annotations: Annotations::labels(), ..Scene::default() };
    let frames = (0..steps).map(|step| {
        let frame = renderer.render(&scene.orbited(5.0 * step as f64), step)?;
        println!(
            "step {step}: read {} bytes, with an error of at most {:?}",
            frame.stats.bytes_read, frame.stats.error
        );
        Ok::<_, Error>(frame.image)
    });
    Ok(save_animation(frames, size, 12, std::env::temp_dir().join("spt-shell.apng"))?)
}
