//! Builds a generated series of any size, which need not fit on the disk unbuilt.
//!
//! Usage: `scale OUT.spt X Y Z STEPS MEBIBYTES [variation]`. Run it under `time -v` for the peak memory.

use spt_benches::{Waves, timed};
use spt_volume::build::BuildOptions;
use spt_volume::store::Metric;
use spt_volume::{Source, no_progress};

/// What the program takes besides the library, as the `spt` command reckons it on two threads.
const OWN_MEBIBYTES: usize = 15;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let numbers: Vec<usize> = arguments.iter().skip(1).map_while(|word| word.parse().ok()).collect();
    let [x, y, z, steps, mebibytes] = numbers[..] else {
        return Err("usage: scale OUT.spt X Y Z STEPS MEBIBYTES [variation]".into());
    };
    let (source, mut options) = (Waves::new(steps, [z, y, x]), BuildOptions::default());
    options.memory = (mebibytes.saturating_sub(OWN_MEBIBYTES) as u64) << 20;
    options.metric = arguments.get(6).filter(|word| *word == "variation").map(|_| Metric::Variation);
    let (report, seconds) =
        timed(|| spt_volume::build::build(&source, arguments[0].as_ref(), &options, &no_progress));
    let (report, input) = (report?, source.info().total_bytes() as f64);
    let (share, scratch) = (report.store_bytes as f64 / input, report.scratch_bytes / 1_000_000);
    println!(
        "{:.2} GB in {seconds:.1} s, {:.0} MB/s; store {share:.3} of the input; scratch {scratch} MB",
        input / 1e9,
        input / seconds / 1e6
    );
    Ok(())
}
