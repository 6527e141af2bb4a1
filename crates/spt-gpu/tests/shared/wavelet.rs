//! The device decodes the same voxels from a wavelet tree as the host does.

#[allow(dead_code, reason = "these tests use a part")]
#[path = "../../../wavetree/tests/tree/volumes.rs"]
mod volumes;

use proptest::prelude::*;
use spt_core::Region;
use spt_gpu::wavelet::WaveletCaster;
use volumes::*;
use wavetree::{Coding, Recipe, WaveTree};

/// Looks up about `count` voxels of each level, in runs along x and far apart.
fn assert_same_voxels(tree: &WaveTree, count: usize, memory: Option<u64>) {
    let (mut caster, _) = WaveletCaster::new(tree.clone(), &crate::gpu(memory));
    for (level, grid) in tree.levels().iter().enumerate() {
        let (all, whole) = (decoded(tree, level), Region::whole(grid.shape));
        let ([_, ny, nx], len) = (grid.shape, whole.len());
        let numbers =
            (0..count.min(len)).map(|i| if len <= count { i } else { (i / 5 * 2_654_435_761 + i % 5) % len });
        let indices: Vec<_> = numbers.map(|i| [i / nx / ny, i / nx % ny, i % nx]).collect();
        let found = caster.voxels(level, &indices).unwrap();
        assert_eq!(found.len(), indices.len());
        for (index, colour) in indices.into_iter().zip(found) {
            assert_eq!(colour, colour_at(tree, &all, index), "{index:?} of level {level}");
        }
    }
    assert!(caster.voxels(0, &[tree.info().shape]).is_err());
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 12,
        rng_seed: proptest::test_runner::RngSeed::Fixed(5),
        failure_persistence: None,
        max_shrink_iters: 0,
        ..ProptestConfig::default()
    })]

    #[test]
    #[ignore = "needs a GPU or a software driver"]
    fn any_tree_has_the_same_voxels_on_the_device(specimen in Specimen::any(), recipe in any_recipe()) {
        assert_same_voxels(&specimen.tree(recipe), 10_000, None);
    }
}

#[test]
#[ignore = "needs a GPU or a software driver"]
fn every_fan_out_has_the_same_voxels_in_an_odd_and_sparse_volume() {
    for fanout in Coding::FANOUTS {
        let specimen = Specimen {
            shape: [39, 77, 55],
            radius: 20,
            channels: 3 + usize::from(fanout % 2),
            ..Specimen::DENSE
        };
        assert_same_voxels(&specimen.tree(paper(fanout, 3 + fanout)), 10_000, None);
    }
}

#[test]
#[ignore = "needs a GPU or a software driver"]
fn the_widest_fields_are_read_whole() {
    let specimen = Specimen { shape: [20, 33, 17], channels: 4, is_wide: true, noise: 255, radius: 42 };
    for recipe in [Recipe::default(), psnr(95.0), paper(2, 16)] {
        assert_same_voxels(&specimen.tree(recipe), 12_000, None);
    }
}

#[test]
#[ignore = "needs a GPU or a software driver"]
fn a_tree_that_is_larger_than_the_pool_has_the_same_voxels() {
    let tree = Specimen { shape: [70, 150, 200], ..Specimen::DENSE }.tree(psnr(38.0));
    assert!(tree.size().unwrap() > 2 << 20);
    // Half is the back end's, and 4 MiB are set aside for the allocator.
    assert_same_voxels(&tree, 10_000, Some(11_500_000));
}
