//! Prints the bytes that each cut order reads from stores, playing and for stills.
//!
//! Usage: `orders STORE...`.

use spt_benches::{ORDERS, play};
use spt_volume::Tolerance;
use spt_volume::core::{BrickSource, ReadError};
use spt_volume::store::Store;
use std::path::PathBuf;

fn main() -> Result<(), ReadError> {
    println!(
        "| Store | Tolerance | Frames | time-first | space-first | cheapest | Cheapest over the better | ms to find it |"
    );
    println!("|{}", " --- |".repeat(8));
    for path in std::env::args_os().skip(1).map(PathBuf::from) {
        let store = Store::open(&path, 64 << 20)?;
        let (steps, range) =
            (store.info().steps, store.statistics(0)?.range().map_or(0.0, |range| range.width()));
        for (percent, frames) in [1.0, 5.0, 10.0]
            .into_iter()
            .flat_map(|percent| [(percent, 0..steps), (percent, steps / 2..steps / 2 + 1)])
        {
            let [a, b, c] = ORDERS.map(|(order, _)| {
                play(&store, order, Tolerance::total(percent / 100.0 * range), frames.clone(), true)
            });
            let ([time, space], cheapest) = ([a?.bytes / 1e3, b?.bytes / 1e3], c?);
            let (name, ratio) =
                (path.file_stem().unwrap_or_default().display(), cheapest.bytes / 1e3 / time.min(space));
            let (kilobytes, ms) = (cheapest.bytes / 1e3, cheapest.finding * 1e3);
            println!(
                "| {name} | {percent}% | {} | {time:.0} kB | {space:.0} kB | {kilobytes:.0} kB | {ratio:.2} | {ms:.2} |",
                frames.len()
            );
        }
    }
    Ok(())
}
