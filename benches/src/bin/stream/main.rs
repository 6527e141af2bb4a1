//! Measures predictive streams of a float32 `.npy` series that fits in memory.
//!
//! | Command | Prints |
//! | --- | --- |
//! | `stream codec INPUT PERCENT` | A JSON line of sizes, and of seconds on one thread |
//! | `stream network INPUT PERCENT` | Steps a second through a limit of 100 Mbit/s on loopback, raw and encoded |
//! | `stream quality INPUT FOLDER` | The paper's experiment on ε, which it also plots in the folder |
//! | `stream times INPUT` | The paper's Table 1 |

mod codec;
mod experiments;
mod network;

use ndarray::Array4;
use spt_core::ValueRange;

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

const MEMORY: u64 = 4 << 30;

/// The series at `path`, and the width of its range.
fn load(path: &str) -> Outcome<(Array4<f32>, f64)> {
    let series: Array4<f32> = ndarray_npy::read_npy(path)?;
    let range = ValueRange::of(series.as_slice().ok_or("not contiguous")?, None).width();
    Ok((series, range))
}

fn main() -> Outcome {
    let (arguments, folder): (Vec<_>, _) = (std::env::args().skip(1).collect(), tempfile::tempdir()?);
    let usage =
        "usage: stream codec|network INPUT PERCENT, stream quality INPUT FOLDER, or stream times INPUT";
    let [task, input, rest @ ..] = &arguments[..] else { return Err(usage.into()) };
    if task == "codec" {
        rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global()?;
    }
    let (series, range) = load(input)?;
    match (task.as_str(), rest) {
        ("codec", [percent]) => codec::run(&series, range * percent.parse::<f64>()? / 100.0, folder.path()),
        ("network", [percent]) => {
            network::run(&series, range * percent.parse::<f64>()? / 100.0, folder.path())
        }
        ("quality", [folder]) => experiments::quality(&series, range, folder.as_ref()),
        ("times", []) => experiments::step_times(&series, range),
        _ => Err(usage.into()),
    }
}
