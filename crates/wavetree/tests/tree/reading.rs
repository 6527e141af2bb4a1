//! Every way of reading gives the same voxels.

use crate::seeded;
use crate::volumes::*;
use ndarray::{Array4, Axis, s};
use proptest::prelude::*;
use spt_core::{
    ArraySource, BrickKey, BrickSource, Coordinates, Layer, Region, SourceExt, TimeSpan, no_progress,
};
use std::array::from_fn;
use wavetree::{Coding, ColourRange, Recipe, WaveTree};

const STEP: TimeSpan = TimeSpan { level: 0, index: 0 };

/// A path that mostly goes to a neighbour, and sometimes jumps.
fn wander(shape: [usize; 3], mut seed: u64) -> impl Iterator<Item = [usize; 3]> {
    let mut random = move || {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (seed >> 33) as usize
    };
    std::iter::successors(Some([0; 3]), move |at: &[usize; 3]| {
        let reach = if random() % 16 == 0 { 1000 } else { 3 };
        Some(from_fn(|a| (at[a] + shape[a] + random() % reach - 1) % shape[a]))
    })
}

fn holds(range: ColourRange, colour: [u16; 4]) -> bool {
    (0..4).all(|c| (range.min[c]..=range.max[c]).contains(&colour[c]))
}

fn check_reads(tree: &WaveTree, seed: u64) -> Result<(), TestCaseError> {
    let (mut cursor, side) = (tree.cursor(), tree.recipe().coding.page_side());
    for (level, grid) in tree.levels().iter().enumerate() {
        let all = decoded(tree, level);
        for index in wander(grid.shape, seed).take(1500) {
            let colour = colour_at(tree, &all, index);
            prop_assert_eq!(cursor.voxel(level, index)?, colour, "{:?} of level {}", index, level);
            prop_assert!(level > 0 || tree.voxel(index)? == colour);
            for (above, coarse) in tree.levels().iter().enumerate().skip(level) {
                let node =
                    tree.node(above, from_fn(|a| index[a] * grid.scale[a] / coarse.scale[a] / side))?;
                prop_assert!(holds(node.range(), colour));
            }
        }
        let [a, b] = [40, 90].map(|steps| wander(grid.shape, seed).nth(steps).unwrap());
        let part = Region { start: from_fn(|k| a[k].min(b[k])), end: from_fn(|k| a[k].max(b[k]) + 1) };
        prop_assert!(
            try_read(tree, level, part)? == all.slice(s![part.range(0), part.range(1), part.range(2), ..])
        );
    }
    prop_assert!(tree.verify(&no_progress)?.is_empty());
    Ok(())
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn lookups_cursors_and_regions_agree(specimen in Specimen::any(), recipe in any_recipe(), seed: u64) {
        check_reads(&specimen.tree(recipe), seed)?;
    }

    #[test]
    fn bricks_are_the_voxels_or_within_their_stated_bounds(specimen in Specimen::any(), recipe in any_recipe()) {
        let tree = specimen.tree(recipe);
        let (octree, voxels, source) = (tree.octree(), decoded(&tree, 0), specimen.voxels());
        let nodes = (0..=octree.root().level).flat_map(|level| octree.nodes(level));
        let keys = nodes.flat_map(|node| [2, 0].map(|channel| BrickKey { channel, span: STEP, node, layer: Layer::Base }));
        let describe = |key: &BrickKey| BrickSource::node(&tree, key.channel, STEP, key.node).unwrap();
        let keys: Vec<_> = keys.filter(|key| describe(key).error().is_finite()).collect();
        let seen = std::sync::atomic::AtomicUsize::new(0);
        tree.read_bricks(&keys, &|i, brick| {
            let (BrickKey { channel, node, .. }, info) = (keys[i], describe(&keys[i]));
            let samples = octree.samples(node);
            assert_eq!(brick.shape(), samples.shape());
            for (index, &value) in samples.indices().zip(brick.values()) {
                let ([z, y, x], value) = (from_fn(|a| octree.voxel_of(node.level, a, index[a])), f64::from(value));
                assert!(node.level > 0 || value == f64::from(voxels[[z, y, x, channel]]));
                assert!(info.range.min - 0.01 <= value && value <= info.range.max + 0.01);
                assert!((value - f64::from(source[[z, y, x, channel]])).abs() <= info.error() + 0.01);
            }
            seen.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
        })?;
        prop_assert_eq!(seen.into_inner(), keys.len());
    }

    #[test]
    fn segments_cover_a_ray_once_and_skip_only_what_is_uniform(
        fanout in 1u8..=6,
        rays in proptest::collection::vec(([-40i32..140, -40..140, -40..140], [0i32..70, 0..70, 0..100], 0usize..6), 40),
    ) {
        let specimen = Specimen { shape: [70, 70, 100], radius: 5, ..Specimen::DENSE };
        let tree = specimen.tree(if fanout == 1 { Recipe::default() } else { paper(fanout, 4) });
        for (from, mut through, flat) in rays {
            // Some rays lie in a plane, and with halves many meet the edges of nodes.
            through.iter_mut().zip(from).skip(flat).take(1).for_each(|(through, from)| *through = from);
            let (origin, direction) = (from.map(|v| f64::from(v) - 0.5), from_fn(|a| f64::from(through[a] - from[a])));
            let segments: Vec<_> = tree.segments(origin, direction, |range| range.uniform().is_some()).collect::<Result<_, _>>()?;
            prop_assert!(segments.array_windows().all(|[a, b]| a.along.end == b.along.start && a.span != b.span));
            for along in (0..300).map(|k| (f64::from(k) + 0.371_093) / 100.0).filter(|_| direction != [0.0; 3]) {
                let point: [f64; 3] = from_fn(|a| (origin[a] + along * direction[a] + 0.5).floor());
                let is_inside = (0..3).all(|a| (0.0..specimen.shape[a] as f64).contains(&point[a]));
                let found = segments.iter().find(|segment| segment.along.contains(&along));
                prop_assert_eq!(found.is_some(), is_inside);
                if let Some(wavetree::Segment { span, .. }) = found {
                    let index = point.map(|v| v as usize);
                    prop_assert!((0..3).all(|a| span.voxels.range(a).contains(&index[a])));
                    prop_assert!(!span.is_skipped || tree.voxel(index)? == span.range.min);
                }
            }
        }
    }
}

#[test]
fn reads_agree_for_every_fan_out_in_odd_and_sparse_volumes() {
    for fanout in Coding::FANOUTS {
        for (shape, radius) in [([37, 5, 73], 42), ([50, 77, 99], 9), ([1, 1, 1], 42), ([2, 3, 1300], 18)] {
            check_reads(&Specimen { shape, radius, ..Specimen::DENSE }.tree(paper(fanout, 5)), fanout.into())
                .unwrap();
        }
    }
}

#[test]
fn a_ramp_is_in_the_same_place_on_every_level() {
    let ramp = Array4::from_shape_fn((3, 70, 300, 3), |(_, y, x, c)| [100 * x, 200 * y, 7][c] as u16);
    for recipe in [Recipe::default(), paper(3, 16)] {
        let tree = open(file(&Watched::new(ramp.clone(), true), &recipe.into()));
        let mut sampler = tree.sampler();
        for level in 0..tree.levels().len() {
            let [x, y, _, alpha] = sampler.trilinear(level, [0.7, 30.25, 120.5]).unwrap();
            assert!(
                (x - 12050.0).abs() < 2.0 && (y - 6050.0).abs() < 2.0 && (alpha - 65535.0).abs() < 0.1,
                "{level}: {x} {y}"
            );
        }
        assert_eq!(sampler.nearest(0, [-5.0, 30.4, 1e9]).unwrap(), [29900.0, 6000.0, 7.0, 65535.0]);
        let node = tree.octree().nodes(3).next().unwrap();
        let key = BrickKey { channel: 0, span: STEP, node, layer: Layer::Base };
        if recipe.coding == Coding::Adaptive {
            tree.read_bricks(&[key], &|_, brick| assert_eq!(brick.view()[[1, 4, 10]], 8000.0)).unwrap();
        }
    }
}

#[test]
fn thick_slices_are_not_averaged_until_the_pixels_are_as_large() {
    let voxels = Specimen { shape: [40, 4, 600], ..Specimen::DENSE }.voxels().insert_axis(Axis(0));
    let spaced = |info: &mut spt_core::VolumeInfo| {
        for (axis, step) in info.axes.iter_mut().zip([8.0, 1.0, 1.0]) {
            axis.coordinates = Coordinates::Even { origin: 0.0, step };
        }
    };
    let tree = open(file(
        &ArraySource::channels(voxels).unwrap().describe(spaced).unwrap(),
        &Recipe::default().into(),
    ));
    let scales: Vec<_> = tree.levels().iter().map(|level| level.scale).collect();
    assert_eq!(scales, [[1, 1, 1], [1, 1, 2], [1, 1, 4], [1, 1, 8], [2, 1, 16], [2, 1, 32]]);
}

#[test]
fn a_reader_gives_each_channel_in_little_memory_too() {
    let (specimen, region) =
        (Specimen { shape: [40, 70, 90], ..Specimen::DENSE }, Region::new(3..40, 1..69, 7..90));
    let (bytes, voxels) =
        (std::sync::Arc::new(file(&specimen.source(), &Recipe::default().into())), specimen.voxels());
    for memory in [0, 64 << 20] {
        let reader = WaveTree::from_bytes(bytes.clone(), memory).unwrap().reader();
        for channel in 0..3 {
            let read = reader.read_array::<u8>(0, channel, region).unwrap().mapv(u16::from);
            assert!(read == voxels.index_axis(Axis(3), channel).slice(region.slice()));
        }
    }
}

#[test]
fn what_a_tree_does_not_have_is_refused() {
    let tree = Specimen::DENSE.tree(Recipe::default());
    let mut cursor = tree.cursor();
    cursor.voxel(0, [39, 44, 69]).unwrap();
    let refusals = [
        tree.voxel([40, 0, 0]).err(),
        tree.voxel([0, usize::MAX, 0]).err(),
        cursor.voxel(0, [39, 44, 70]).err(),
        cursor.voxel(9, [0; 3]).err(),
        cursor.span(9, [0; 3], |_| true).err(),
        tree.sampler().trilinear(9, [0.0; 3]).err(),
        tree.node(0, [2, 0, 0]).err(),
        tree.read_region::<u8>(1, tree.info().region()).err(),
        tree.read_region::<u16>(0, tree.info().region()).err(),
    ];
    assert!(
        refusals.iter().all(|refusal| matches!(refusal, Some(spt_core::ReadError::Request(_)))),
        "{refusals:?}"
    );
    assert_eq!(tree.segments([f64::NAN, 0.0, 0.0], [1.0; 3], |_| false).count(), 0);
}
