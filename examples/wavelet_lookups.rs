//! Builds a wavelet tree, reads voxels from it while it is compressed, and draws it along rays of our own.

use ndarray::Array5;
use spt_volume::core::ArraySource;
use spt_volume::render::RayPath;
use spt_volume::wavelet::{self, Recipe, WaveTree};
use spt_volume::{RenderOptions, Scene, Volume, no_progress, save_png};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    // A lattice of coloured rods in black space, indexed (t, z, y, x, channel).
    let rods = Array5::from_shape_fn((1, 64, 96, 192, 3), |(_, z, y, x, c)| {
        let is_rod = x < 96 && [z, y, x].iter().filter(|&i| i % 24 < 4).count() >= 2;
        if is_rod { 120 + [z, y, x][c] as u8 } else { 0 }
    });
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("rods.wvt");
    let recipe = Recipe { psnr: Some(45.0), ..Recipe::default() };
    let report = wavelet::build(&mut ArraySource::channels(rods)?, &path, &recipe.into(), &no_progress)?;
    println!("{} bytes at {:.1} dB", report.bytes, report.psnr);

    let tree = WaveTree::open(&path, 64 << 20)?;
    println!("one voxel: {:?}", tree.voxel([1, 2, 50])?);

    // Along a row: uniform nodes are crossed in one stride, and a cursor reads the rest.
    let mut cursor = tree.cursor();
    for segment in tree.segments([1.0, 10.0, -0.5], [0.0, 0.0, 1.0], |range| range.uniform().is_some()) {
        let span = segment?.span;
        let mut lit = 0;
        for x in span.voxels.range(2).filter(|_| !span.is_skipped) {
            lit += usize::from(cursor.voxel(0, [1, 10, x])?[0] > 60);
        }
        println!("x {:?}: {lit} voxels of a rod; skipped: {}", span.voxels.range(2), span.is_skipped);
    }

    // After each step a ray turns a little, up or down as x changes.
    let wavy =
        RayPath::closure(|[x, _, _], [dx, dy, dz], step| [dx, dy, dz + 0.02 * step * (x / 10.0).sin()]);
    let mut renderer =
        Volume::open(&path)?.renderer(RenderOptions { size: [320, 240], ..Default::default() })?;
    let frame = renderer.render(&Scene { path: Some(wavy), ..Scene::default() }, 0)?;
    Ok(save_png(frame.image.view(), std::env::temp_dir().join("spt-wavy-rods.png"))?)
}
