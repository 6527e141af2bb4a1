//! Laws of the trees, boxes and statistics.

mod lemmas;

use ndarray::{Array3, s};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use spt_core::*;

fn octrees() -> impl Strategy<Value = Octree> {
    ([1..30usize, 1..50, 1..90], 1..4u32, [0.2..5.0f64, 0.2..5.0, 0.2..5.0]).prop_map(
        |(shape, bits, spacing)| {
            let mut info = VolumeInfo::new(1, shape, SampleType::U8);
            info.axes
                .iter_mut()
                .zip(spacing)
                .for_each(|(axis, step)| axis.coordinates = Coordinates::Even { origin: 0.0, step });
            Octree::for_volume(&info, 1 << bits).unwrap()
        },
    )
}

fn times_covered(shape: [usize; 3], boxes: impl Iterator<Item = Region>) -> Array3<u8> {
    let mut counts = Array3::zeros(shape);
    boxes.for_each(|region| counts.slice_mut(region.slice()).mapv_inplace(|count| count + 1));
    counts
}

fn statistics_of(values: &[f64]) -> Statistics {
    let mut statistics = Statistics::new(&Channel::default(), SampleType::F64);
    statistics.add(ndarray::ArrayView3::from_shape([1, 1, values.len()], values).unwrap(), None);
    statistics
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..Default::default() })]

    #[test]
    fn each_level_owns_every_voxel_once_and_children_fill_their_parent(octree in octrees()) {
        for level in 0..=octree.root().level {
            let owned = octree.nodes(level).map(|node| octree.owned_voxels(node));
            prop_assert!(times_covered(octree.shape(), owned).iter().all(|&count| count == 1));
            for node in octree.nodes(level).filter(|_| level > 0) {
                prop_assert!(octree.children(node).all(|child| octree.ancestor(child, level) == node));
                prop_assert_eq!(octree.children(node).map(|child| octree.voxels(child)).reduce(|a, b| a.union(&b)), Some(octree.voxels(node)));
            }
        }
    }

    #[test]
    fn ordinals_number_the_nodes_from_the_root(octree in octrees()) {
        prop_assert_eq!(octree.node_at(0), octree.root());
        for (ordinal, node) in (0..octree.node_count()).map(|ordinal| (ordinal, octree.node_at(ordinal))) {
            prop_assert!(octree.contains(node) && octree.ordinal(node) == ordinal);
        }
    }

    #[test]
    fn runs_and_tiles_cover_a_box_once(start in [0..5usize, 0..5, 0..5], limit in 1..400usize, tile in [1..5usize, 1..5, 1..9]) {
        let region = Region { start, end: [6, 9, 11] };
        let expected = times_covered(region.end, [region].into_iter());
        prop_assert_eq!(&times_covered(region.end, region.tiles(tile)), &expected);
        prop_assert!(region.runs(limit).flat_map(Region::indices).eq(region.indices()));
        prop_assert!(region.runs(limit).all(|run| run.len() <= limit));
    }

    #[test]
    fn statistics_merge_in_any_order(values in proptest::collection::vec(any::<f64>(), 2..60), scale in -300..1, cut: usize) {
        let values: Vec<f64> = values.iter().map(|value| if scale < -150 { *value } else { value.sin() * 2f64.powi(scale) }).collect();
        let (whole, (front, back)) = (statistics_of(&values), values.split_at(cut % (values.len() - 1) + 1));
        for [mut first, second] in [[front, back], [back, front]].map(|parts| parts.map(statistics_of)) {
            first.merge(&second);
            prop_assert_eq!(&first, &whole);
        }
        prop_assert!(whole.is_consistent() && whole.histogram().len() <= 1024);
        for bin in whole.histogram() {
            let inside = values.iter().filter(|&&value| bin.values.min <= value && value < bin.values.max).count();
            let on_edge = values.iter().filter(|&&value| value == bin.values.max).count();
            prop_assert!((inside..=inside + on_edge).contains(&(bin.count as usize)));
        }
    }

    #[test]
    fn a_low_pass_keeps_a_slope_and_interpolation_brings_it_back(octree in octrees()) {
        prop_assume!(octree.root().level > 0);
        let slope = |[z, y, x]: [usize; 3]| (3 * z + 2 * y + x) as f32;
        let (mut resampler, [mut fine, mut coarse, mut back]) = (Resampler::default(), <[Brick; 3]>::default());
        for node in octree.nodes(1) {
            let footprint = Resampler::footprint(&octree, node);
            fine.reset(footprint.shape(), ValueMap::IDENTITY).iter_mut().zip(footprint.indices()).for_each(|(v, at)| *v = slope(at));
            resampler.low_pass(&octree, node, &fine, false, &mut coarse);
            resampler.interpolate(&octree, (node, &coarse), false, (0, octree.voxels(node)), &mut back);
            prop_assert!(back.values().iter().copied().eq(octree.voxels(node).indices().map(slope)));
        }
    }
}

#[test]
fn wide_bricks_are_filtered_as_the_formula_says() {
    let octree = Octree::new([3, 130, 130], 32).unwrap();
    let value = |[z, y, x]: [usize; 3]| ((z * 31 + y * 17 + x * x) % 64) as f32;
    let (mut resampler, [mut fine, mut coarse]) = (Resampler::default(), <[Brick; 2]>::default());
    let node = NodeId::new(1, [0, 0, 1]);
    let footprint = Resampler::footprint(&octree, node);
    fine.reset(footprint.shape(), ValueMap::IDENTITY)
        .iter_mut()
        .zip(footprint.indices())
        .for_each(|(v, at)| *v = value(at));
    resampler.low_pass(&octree, node, &fine, false, &mut coarse);
    for ((z, y, x), &found) in coarse.view().slice(s![.., 1.., ..]).indexed_iter() {
        let weight = |i: usize| [0.25, 0.5, 0.25][i];
        let taps = Region::whole([1, 3, 3])
            .indices()
            .map(|[_, j, i]| weight(j) * weight(i) * value([z, 2 * y + 1 + j, 63 + 2 * x + i]));
        assert_eq!(found, taps.sum::<f32>());
    }
}

#[test]
fn a_thin_or_coarse_axis_is_not_halved_until_the_others_catch_up() {
    let mut info = VolumeInfo::new(1, [100, 512, 512], SampleType::U16);
    info.axes
        .iter_mut()
        .zip([4.0, 1.0, 1.0])
        .for_each(|(axis, step)| axis.coordinates = Coordinates::Even { origin: 0.0, step });
    let octree = Octree::for_volume(&info, 32).unwrap();
    assert_eq!(
        [1, 2, 3, 4].map(|level| octree.stride(level)),
        [[1, 2, 2], [1, 4, 4], [2, 8, 8], [4, 16, 16]]
    );
    assert_eq!(Octree::new([17, 256, 256], 32).unwrap().stride(3), [1, 8, 8]);
}

#[test]
fn appending_a_step_only_adds_spans() {
    let spans: Vec<_> = (0..100).flat_map(TimeSpan::ending_at).collect();
    assert!(spans.iter().map(|span| span.ordinal()).eq(0..TimeTree::new(100).span_count()));
    let path = |steps, step| TimeTree::new(steps).path(step).map(TimeSpan::steps).collect::<Vec<_>>();
    assert_eq!(path(6, 1), [0..4, 0..2, 1..2]);
    assert_eq!(path(6, 5), [4..6, 5..6]);
}

#[test]
fn statistics_leave_out_what_is_missing_and_are_physical() {
    let mut channel = Channel::default();
    (channel.scale, channel.offset) = (-0.5, 10.0);
    let mut statistics = Statistics::new(&channel, SampleType::I16);
    statistics.add(ndarray::arr3(&[[[2i16, 4, 4, -99, 8]]]).view(), Some(-99));
    assert_eq!((statistics.range(), statistics.missing()), (Some(ValueRange { min: 6.0, max: 9.0 }), 1));
    assert_eq!(statistics.quantile(0.5), Some(8.0));
}

#[test]
fn a_crop_keeps_its_world_position() {
    let mut info = VolumeInfo::new(5, [4, 5, 6], SampleType::F32);
    (info.axes[0].coordinates, info.axes[0].points_down) =
        (Coordinates::Listed(vec![0.0, 10.0, 30.0, 70.0]), true);
    info.affine[0] = [2.0, 1.0, 0.0, 100.0];
    let part = info.crop(2..4, Region::new(1..3, 2..5, 3..6));
    assert_eq!((part.world_position([1, 0, 1]), part.time.coordinates.at(1)), ([110.0, 2.0, -30.0], 3.0));
    assert_eq!(part.validate(), Ok(()));
}
