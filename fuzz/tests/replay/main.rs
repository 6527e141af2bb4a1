//! The seeds reach the end of each target, and what fuzzing has found stays mended.

mod seeds;

use spt_fuzz::Outcome;
use std::path::Path;

#[global_allocator]
static ALLOCATOR: peak_alloc::PeakAlloc = peak_alloc::PeakAlloc;

type Target = (&'static str, fn(&[u8]) -> Outcome, fn() -> Vec<Vec<u8>>);

const TARGETS: [Target; 8] = [
    ("store", spt_fuzz::store, seeds::store),
    ("stream", spt_fuzz::stream, seeds::stream),
    ("tree", spt_fuzz::tree, seeds::tree),
    ("packet", spt_fuzz::packet, seeds::packet),
    ("brick", spt_fuzz::brick, seeds::brick),
    ("grid", spt_fuzz::grid, seeds::grid),
    ("header", spt_fuzz::header, seeds::header),
    ("scene", spt_fuzz::scene, seeds::scene),
];

#[test]
fn seeds_pass_and_findings_neither_panic_nor_take_much_memory() {
    spt_fuzz::start();
    let folder = Path::new(env!("CARGO_MANIFEST_DIR"));
    for (name, target, seeds) in TARGETS {
        for (number, seed) in seeds().iter().enumerate() {
            target(seed).unwrap_or_else(|error| panic!("seed {number} of {name}: {error}"));
            if std::env::var_os("WRITE_CORPUS").is_some() {
                let corpus = folder.join("corpus").join(name);
                std::fs::create_dir_all(&corpus)
                    .and_then(|()| std::fs::write(corpus.join(format!("seed-{number}")), seed))
                    .unwrap();
            }
        }
        for finding in folder.join("findings").join(name).read_dir().into_iter().flatten() {
            let path = finding.unwrap().path();
            ALLOCATOR.reset_peak_usage();
            println!(
                "{}: {:?}",
                path.display(),
                target(&std::fs::read(&path).unwrap()).map_err(|error| error.to_string())
            );
            assert!(ALLOCATOR.peak_usage() < 256 << 20, "{}", path.display());
        }
    }
}
