//! Wavelet trees of a generated rock.
//!
//! ```text
//! wavelet dense OUT.wvt XxYxZ MEMORY_MIB     builds RGBA that is textured throughout, at 45 dB
//! wavelet sparse OUT.wvt XxYxZ MEMORY_MIB    the same, but for a dozen balls in black space
//! wavelet slices FOLDER XxYxZ                writes RGB as PNG files
//! wavelet reads TREE.wvt                     times lookups and cursors along rays, and region reads
//! ```

mod rock;

use rayon::prelude::*;
use rock::Rock;
use spt_volume::{Region, Source, no_progress};
use std::error::Error;
use std::path::Path;
use std::time::Instant;
use wavetree::{BuildOptions, Recipe, WaveTree};

type Outcome = Result<(), Box<dyn Error + Send + Sync>>;

fn main() -> Outcome {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["dense", path, size, memory] => build(Rock::new(shape(size)?, 4), path, memory.parse()?),
        ["sparse", path, size, memory] => {
            build(Rock::new(shape(size)?, 4).in_balls(12, 300), path, memory.parse()?)
        }
        ["slices", folder, size] => slices(&Rock::new(shape(size)?, 3), folder.as_ref()),
        ["reads", path] => reads(&WaveTree::open(path, 4 << 30)?),
        _ => Err("see the top of benches/src/bin/wavelet/main.rs".into()),
    }
}

fn shape(size: &str) -> Result<[usize; 3], &'static str> {
    let sides: Vec<usize> = size.rsplit('x').flat_map(str::parse).collect();
    sides.try_into().map_err(|_| "a size is XxYxZ")
}

fn build(rock: Rock, path: &str, memory: u64) -> Outcome {
    let mut options = BuildOptions::from(Recipe { psnr: Some(45.0), ..Recipe::default() });
    (options.memory, options.replace) = (memory << 20, true);
    let (started, voxels) = (Instant::now(), rock.info().region().len() as f64);
    let report = wavetree::build(&rock, path.as_ref(), &options, &no_progress)?;
    let (seconds, bits) = (started.elapsed().as_secs_f64(), 8.0 * report.bytes as f64 / voxels);
    println!(
        "{seconds:.1} s, {:.1} M voxels/s, {} bytes, {bits:.4} bits a voxel, {:.2} dB",
        voxels / seconds / 1e6,
        report.bytes,
        report.psnr
    );
    Ok(())
}

fn slices(rock: &Rock, folder: &Path) -> Outcome {
    let [nz, ny, nx] = rock.info().shape;
    std::fs::create_dir_all(folder)?;
    (0..nz).into_par_iter().try_for_each(|z| {
        let mut pixels = ndarray::Array3::zeros((ny, nx, 3));
        let rows = pixels.as_slice_mut().expect("standard layout").chunks_exact_mut(3 * nx);
        rows.enumerate().for_each(|(y, row)| rock.row([z, y, 0], row));
        Ok(spt_volume::save_png(pixels.view(), folder.join(format!("{z:04}.png")))?)
    })
}

/// The voxels nearest to points one voxel apart, along rays between places spread over `region`.
fn along_rays(region: Region) -> Vec<[usize; 3]> {
    let place = |number: usize| {
        let part = |a: usize| (number as f64 * [0.819_172_513, 0.671_043_606, 0.549_700_477][a]).fract();
        std::array::from_fn::<f64, 3, _>(|a| region.start[a] as f64 + part(a) * region.shape()[a] as f64)
    };
    let ray = |number: usize| {
        let (from, to) = (place(number), place(number * number + 7));
        let length = (0..3).map(|a| (to[a] - from[a]).powi(2)).sum::<f64>().sqrt();
        (0..length as usize).map(move |step| {
            std::array::from_fn(|a| (from[a] + (to[a] - from[a]) * step as f64 / length) as usize)
        })
    };
    (0..).flat_map(ray).take(1 << 20).collect()
}

/// The least seconds that `work` takes in three runs, and what it gives.
fn timed<R>(mut work: impl FnMut() -> R) -> (f64, R) {
    let run = |_| {
        let (started, result) = (Instant::now(), work());
        (started.elapsed().as_secs_f64(), result)
    };
    (0..3).map(run).min_by(|a, b| a.0.total_cmp(&b.0)).expect("there are runs")
}

fn reads(tree: &WaveTree) -> Outcome {
    let region = tree.info().region().intersection(&Region::whole([256, 512, 512]));
    let (indices, mut cursor) = (along_rays(region), tree.cursor());
    let (from_root, looked_up) =
        timed(|| indices.iter().map(|&index| tree.voxel(index)).collect::<Result<Vec<_>, _>>());
    let (by_cursor, walked) =
        timed(|| indices.iter().map(|&index| cursor.voxel(0, index)).collect::<Result<Vec<_>, _>>());
    assert!(looked_up? == walked?);
    let (whole, read) =
        timed(|| region.tiles([32, 128, 128]).try_for_each(|part| tree.read_region::<u8>(0, part).map(drop)));
    let [root, near] = [from_root, by_cursor].map(|seconds| 1e9 * seconds / indices.len() as f64);
    println!(
        "lookup {root:.0} ns, cursor {near:.0} ns, {:.1}x; regions {:.0} M voxels/s",
        root / near,
        region.len() as f64 / whole / 1e6
    );
    Ok(read?)
}
