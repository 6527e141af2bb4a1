//! `spt bench`.

use crate::drawing::BackendArguments;
use crate::failure::Failure;
use crate::host::Unit;
use crate::numbers::parse_size;
use crate::resources::Resources;
use crate::terminal::plain;
use spt_volume::ErrorKind;
use spt_volume::bench::{Bench, Timing, Trial};
use std::path::PathBuf;

/// The PSNR at which a picture is taken to be the CPU's.
const AGREEMENT: f64 = 40.0;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    backend: BackendArguments,
    /// Voxels along the edge of a still volume [default: 1024 on a hardware GPU, else 192]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(8..=4096))]
    side: Option<u16>,
    /// The size of a frame in pixels [default: 1920x1080 on a hardware GPU, else 480x270]
    #[arg(long, value_name = "WxH", value_parser = parse_size)]
    size: Option<[usize; 2]>,
    /// Where to put the data while it is timed, which takes up to 6 N³ bytes
    #[arg(long, value_name = "DIR", default_value = ".")]
    scratch: PathBuf,
}

pub fn run(arguments: &Arguments, resources: &Resources<'_>) -> Result<(), Failure> {
    resources.check_floor()?;
    let backend = arguments.backend.options(resources);
    let name = backend.open()?.name().to_owned();
    let hardware = backend.pinned_to_hardware()?;
    let (side, size, remark) = if hardware.is_some() {
        (1024, [1920, 1080], "")
    } else {
        (192, [480, 270], ", which is not a hardware GPU")
    };
    let bench = Bench {
        // By name, so that a GPU that fails is not replaced by the CPU under its own heading.
        backend: hardware.unwrap_or(backend),
        side: arguments.side.map_or(side, usize::from),
        size: arguments.size.unwrap_or(size),
        memory: resources.memory,
        scratch: arguments.scratch.clone(),
    };
    resources.print(plain(format_args!("Drawing on {name}{remark}\n")))?;
    resources.print("trial              voxels     pixels  ms a frame  frames/s  dB to the CPU")?;
    for trial in Trial::ALL {
        let Timing { side, size: [width, height], milliseconds, agreement, .. } =
            bench.run(trial, &resources.progress("timing", Unit::Items))?;
        let label = match trial {
            Trial::Resident => "resident volume",
            Trial::Playback => "playing .spt",
            Trial::Stream => "playing .tvp",
            Trial::RawUpload => "playing raw",
            _ => "wavelet tree",
        };
        let (pixels, rate) = (format!("{width}x{height}"), 1e3 / milliseconds);
        let likeness = if agreement.is_finite() { format!("{agreement:.1}") } else { "same".into() };
        resources.print(format_args!(
            "{label:<17} {side:>6}³ {pixels:>10} {milliseconds:>11.1} {rate:>9.1} {likeness:>14}"
        ))?;
        if agreement < AGREEMENT {
            return Err(Failure::Failed(
                ErrorKind::Device,
                format!("{name} does not draw what the CPU does"),
            ));
        }
    }
    Ok(())
}
