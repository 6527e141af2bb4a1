//! Files of version 1, which every later release must read as this one does.

use crate::volumes::*;
use std::path::{Path, PathBuf};
use wavetree::{Recipe, WaveTree};

const RGB: Specimen = Specimen { shape: [9, 10, 57], channels: 3, is_wide: false, noise: 6, radius: 7 };
const RGBA: Specimen = Specimen { channels: 4, is_wide: true, shape: [3, 9, 57], ..RGB };

/// Each file's name, what it was made from, and a hash of the voxels of all its levels.
fn files() -> [(PathBuf, Specimen, Recipe, u64); 4] {
    let path = |name: &str| Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored").join(name);
    [
        (path("exact.wvt"), RGB, Recipe::default(), 6517335111046322529),
        (path("lossy.wvt"), RGB, psnr(42.0), 4383310968520844473),
        (
            path("lossy-rgba16.wvt"),
            RGBA,
            Recipe { max_error: Some(900), ..Recipe::default() },
            14265990709048039029,
        ),
        (path("paper.wvt"), RGB, paper(3, 5), 12734741893811338231),
    ]
}

#[test]
fn stored_files_have_the_same_voxels_as_ever() {
    for (path, specimen, recipe, hash) in files() {
        if !path.exists() && std::env::var_os("WRITE_STORED_FILES").is_some() {
            std::fs::write(&path, file(&specimen.source(), &recipe.into())).unwrap();
        }
        let tree = WaveTree::open(&path, 1 << 20).unwrap();
        let samples = (0..tree.levels().len()).flat_map(|level| decoded(&tree, level));
        let found = xxhash_rust::xxh3::xxh3_64(&samples.flat_map(u16::to_le_bytes).collect::<Vec<_>>());
        assert_eq!((*tree.recipe(), found), (recipe, hash), "{}", path.display());
        let worst =
            decoded(&tree, 0).iter().zip(specimen.voxels()).map(|(a, b)| a.abs_diff(b)).max().unwrap();
        assert_eq!(f64::from(worst), tree.info().channels[0].max_error);
    }
}
