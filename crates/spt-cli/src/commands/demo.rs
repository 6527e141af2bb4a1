//! `spt demo`.

use crate::failure::Failure;
use crate::resources::Resources;
use crate::terminal::{self, Bar};
use indicatif::HumanBytes;
use spt_volume::build::BuildOptions;
use spt_volume::demo::Plume;
use spt_volume::{
    Bound, Error, InputOptions, Protected, RenderOptions, RenderOutput, Source, Volume, save_animation,
    save_png,
};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Arguments {
    /// The folder to write to
    #[arg(short, long, value_name = "DIR", default_value = "spt-demo")]
    output: PathBuf,
    /// Voxels across the simulation
    #[arg(long, value_name = "N", default_value_t = 112, value_parser = clap::value_parser!(u16).range(8..=1024))]
    width: u16,
    /// Steps to simulate
    #[arg(long, value_name = "N", default_value_t = 96, value_parser = clap::value_parser!(u16).range(1..))]
    steps: u16,
    /// Replace files of the same names that the demo did not make
    #[arg(long)]
    force: bool,
}

pub fn run(
    Arguments { output: folder, width, steps, force }: &Arguments,
    resources: &Resources<'_>,
) -> Result<(), Failure> {
    let (width, steps) = (usize::from(*width), usize::from(*steps));
    std::fs::create_dir_all(folder).map_err(|error| Error::write(folder, error))?;
    let [store, scene_file, still, animation] =
        ["smoke.spt", "scene.json", "smoke.png", "smoke.apng"].map(|name| folder.join(name));

    for picture in [&still, &animation] {
        RenderOutput::Picture.check(picture, &Protected::default(), *force)?;
    }

    let plume = Plume::new(width, steps);
    let (scene, simulated) = (plume.scene(), HumanBytes(plume.info().total_bytes()));
    let mut options = BuildOptions::default();
    (options.max_error, options.memory, options.replace) =
        (Some(Bound::Absolute(0.002)), resources.memory, *force);
    let report = spt_volume::build::build(
        &plume,
        &store,
        &options,
        &Bar::of_bytes("simulating and building").progress(),
    )?;
    drop(plume);

    let reading = InputOptions { memory: resources.memory / 8, ..Default::default() };
    let size = [5 * width, 6 * width].map(|side| side.min(1536));
    let drawing = RenderOptions {
        size,
        memory: resources.memory * 3 / 4,
        playing: Some(0..steps),
        ..Default::default()
    };
    let mut renderer = Volume::open_with(std::slice::from_ref(&store), &reading)?
        .renderer(drawing)?
        .with_notices(|notice| terminal::note(notice));
    // A user may have edited the scene of an earlier run.
    if !scene_file.exists() {
        scene.save(&scene_file)?;
    }
    let bar = Bar::of_items("rendering");
    let frames = (0..steps).map(|step| {
        crate::interruption::check()?;
        bar.set(step as u64, steps as u64);
        let image = renderer.render(&scene.orbited(0.6 * step as f64), step)?.image;
        if step == steps * 2 / 3 {
            save_png(image.view(), &still)?;
        }
        Ok::<_, Error>(image)
    });
    save_animation(frames, size, 24, &animation)?;
    drop(bar);

    let [store, scene_file, still, animation] =
        [store, scene_file, still, animation].map(|path| path.display().to_string());
    terminal::print(terminal::plain(format_args!(
        "Built {simulated} of smoke into {} with a max error of 0.2%, and drew it on {}.\n\n  \
         {animation}  the animation; open it in a web browser\n  \
         {still}   one frame\n  \
         {store}   the store, for `spt info`, `spt render` and `spt export`\n  \
         {scene_file}  the scene, to edit and pass to `spt render --scene`",
        HumanBytes(report.store_bytes),
        renderer.backend_name(),
    )))
}
