//! `spt demo`.

use crate::failure::Failure;
use crate::host::Unit;
use crate::resources::Resources;
use crate::terminal::plain;
use indicatif::HumanBytes;
use spt_volume::build::BuildOptions;
use spt_volume::demo::Plume;
use spt_volume::{Bound, Error, MovieOptions, Protected, RenderOutput, Source, Time, Volume};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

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

/// The camera would go once round in so many frames.
const ORBIT_FRAMES: usize = 600;

pub fn run(arguments: &Arguments, resources: &Resources<'_>) -> Result<(), Failure> {
    let folder = &arguments.output;
    let width = usize::from(arguments.width);
    let steps = usize::from(arguments.steps);
    std::fs::create_dir_all(folder).map_err(|error| Error::write(folder, error))?;
    let [store, scene_file, still, animation] =
        ["smoke.spt", "scene.json", "smoke.png", "smoke.apng"].map(|name| folder.join(name));
    for picture in [&still, &animation] {
        RenderOutput::Picture.check(picture, &Protected::default(), arguments.force)?;
    }

    let plume = Plume::new(width, steps);
    let scene = plume.scene();
    let simulated = HumanBytes(plume.info().total_bytes());
    let mut options = BuildOptions::default();
    options.max_error = Some(Bound::Absolute(0.002));
    options.memory = resources.memory;
    options.replace = arguments.force;
    let progress = resources.progress("simulating and building", Unit::Bytes);
    let report = spt_volume::build::build(&plume, &store, &options, &progress)?;
    drop(plume);

    // A user may have edited the scene of an earlier run.
    if !scene_file.exists() {
        scene.save(&scene_file)?;
    }
    let host = resources.host.clone();
    let mut movie = MovieOptions {
        scene,
        size: Some([5 * width, 6 * width].map(|side| side.min(1536))),
        time: Some(Time::Playing(0..steps)),
        orbit: NonZeroUsize::new(ORBIT_FRAMES),
        replace: arguments.force,
        notes: Arc::new(move |note| host.note(note)),
        ..MovieOptions::default()
    };
    let smoke = Volume::open_within(&store, resources.memory)?;
    let progress = resources.progress("rendering", Unit::Items);
    // A percent sign in the folder's name must not be taken for a frame's number.
    let pattern = animation.to_str().map_or(animation.clone(), |name| name.replace('%', "%%").into());
    let drawn = smoke.render_to(pattern, &movie, &progress)?;
    let shown = steps * 2 / 3;
    movie.frames = Some(shown..shown + 1);
    movie.notes = Arc::new(|_| {});
    spt_volume::save_png(smoke.render(&movie)?.image.view(), &still)?;

    let [store, scene_file, still, animation] =
        [store, scene_file, still, animation].map(|path| path.display().to_string());
    resources.print(plain(format_args!(
        "Built {simulated} of smoke into {} with a max error of 0.2%, and drew it on {}.\n\n  \
         {animation}  the animation; open it in a web browser\n  \
         {still}   one frame\n  \
         {store}   the store, for `spt info`, `spt render` and `spt export`\n  \
         {scene_file}  the scene, to edit and pass to `spt render --scene`",
        HumanBytes(report.store_bytes),
        drawn.backend,
    )))
}
