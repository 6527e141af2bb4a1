//! The SPT paper's three lemmas, and where two of them fail as printed.

use crate::cuts::{owners, store_of, views};
use crate::fields::*;
use crate::guarantees::all_nodes;
use ndarray::{Array4, ArrayView4, s};
use ooc_build::variation::{brute_force, printed_spatial_error, printed_temporal_error};
use proptest::prelude::*;
use spt_core::*;

fn assert_grows_towards_the_root(field: Field, metric: fn(Variation) -> f64) {
    let store = store_of(field, true);
    for (span, node, parent) in all_nodes(&store) {
        for child in store.octree().children(node) {
            let [parent, child] =
                [parent, store.node(0, span, child).unwrap()].map(|info| metric(info.variation.unwrap()));
            assert!(
                parent >= child && child >= 0.0,
                "{node:?} over {span:?} has {parent}, and a child {child}"
            );
        }
    }
}

/// The eight equal children of a cube of even size.
fn octants(parent: &Array4<f64>) -> impl Iterator<Item = ArrayView4<'_, f64>> {
    let half = parent.dim().1 / 2;
    parent.exact_chunks((parent.dim().0, half, half, half)).into_iter()
}

/// Positive values in a cube, of which each octant varies by its own amount, and some not at all.
fn positive_cube(steps: usize, half: usize, seed: u64) -> Array4<f64> {
    Array4::from_shape_fn((steps, 2 * half, 2 * half, 2 * half), |(t, z, y, x)| {
        let spread = (noise(seed, [9, z / half, y / half, x / half]) - 0.7).max(0.0);
        (20.0 * spread * noise(seed, [t, z, y, x])).exp()
    })
}

proptest! {
    #![proptest_config(config(80))]

    #[test]
    fn lemma_1_time_first_spans_at_least_as_long_as_space_first(field in fields(), view in views(), paper: bool) {
        let store = store_of(field, paper);
        for step in 0..field.steps {
            let cut = |order| CutFinder::new(order, view.test(&store)).find(&store, 0, step).unwrap();
            let [spt, tsp] = [CutOrder::TimeFirst, CutOrder::SpaceFirst].map(|order| owners(&store, &cut(order)));
            for (spt, tsp) in spt.iter().zip(&tsp).flat_map(|(spt, tsp)| spt.first().zip(tsp.first())) {
                prop_assert!(spt.span.level >= tsp.span.level, "{spt:?} against {tsp:?}");
            }
        }
    }

    #[test]
    fn lemma_2_repaired_holds_for_any_data_and_shape(field in fields()) {
        assert_grows_towards_the_root(field, |variation| variation.spatial);
    }

    #[test]
    fn lemma_3_repaired_holds_for_any_data_and_shape(field in fields()) {
        assert_grows_towards_the_root(field, |variation| variation.temporal);
    }

    #[test]
    fn lemma_2_as_printed_holds_when_children_share_a_positive_mean(steps in 1..4usize, half in 1..4usize, seed: u64, depth in 0..3u8) {
        let mut parent = positive_cube(steps, half, seed);
        for mut child in parent.exact_chunks_mut((steps, half, half, half)) {
            child *= 5.0 / child.mean().unwrap();
        }
        let own = printed_spatial_error(parent.view(), depth);
        prop_assert!(octants(&parent).all(|child| printed_spatial_error(child, depth + 1) <= own + 1e-15));
    }

    #[test]
    fn lemma_3_as_printed_holds_for_equal_children_and_positive_data(steps in 1..5usize, half in 1..4usize, seed: u64, depth in 0..3u8) {
        let parent = positive_cube(steps, half, seed);
        let own = printed_temporal_error(parent.view(), depth);
        prop_assert!(octants(&parent).all(|child| printed_temporal_error(child, depth + 1) <= own + 1e-15));
    }

    #[test]
    fn slice_accumulation_equals_brute_force(field in fields(), centre in proptest::sample::select(vec![0.0, 1e9])) {
        let field = Field { centre, ..field };
        let (store, source) = (field.build::<f64>(|options| options.metric = Some(spt_store::Metric::Variation)), field.samples::<f64>());
        for (span, node, info) in all_nodes(&store) {
            let (found, truth) = (info.variation.unwrap(), brute_force(store.octree(), node, source.slice(s![span.steps(), .., .., ..]), None));
            for (found, truth) in [(found.spatial, truth.spatial), (found.temporal, truth.temporal)] {
                prop_assert!((found - truth).abs() <= 1e-6 * truth + 1e-14 * (1.0 + centre), "{found} against {truth}");
            }
        }
    }
}

/// The repaired metrics of the root of `voxels` in bricks of `cells`, and of its first child.
fn repaired(voxels: &Array4<f64>, cells: usize) -> [Variation; 2] {
    let octree = Octree::new([voxels.dim().1; 3], cells).unwrap();
    [octree.root(), NodeId::new(0, [0; 3])].map(|node| brute_force(&octree, node, voxels.view(), None))
}

#[test]
fn lemma_2_as_printed_fails_when_the_means_differ() {
    let mut parent = Array4::<f64>::ones((1, 8, 8, 8));
    parent.slice_mut(s![.., ..4, ..4, ..4]).fill(0.0);
    parent[[0; 4]] = 1.0;
    let errors = [
        printed_spatial_error(parent.view(), 0),
        printed_spatial_error(parent.slice(s![.., ..4, ..4, ..4]), 1),
    ];
    assert_eq!(errors.map(|error| format!("{error:.3}")), ["0.375", "0.992"]);
    let [parent, child] = repaired(&parent, 4);
    assert!(parent.spatial > child.spatial);
}

#[test]
fn lemma_3_as_printed_fails_for_unequal_children() {
    let mut parent = Array4::<f64>::ones((2, 5, 5, 5));
    parent.slice_mut(s![1, ..2, ..2, ..2]).fill(3.0);
    let errors = [
        printed_temporal_error(parent.view(), 0),
        printed_temporal_error(parent.slice(s![.., ..2, ..2, ..2]), 1),
    ];
    assert_eq!(errors.map(|error| format!("{error:.4}")), ["0.0320", "0.0625"]);
    let [parent, child] = repaired(&parent, 2);
    assert!(parent.temporal > child.temporal);
}

#[test]
fn the_printed_metrics_are_nan_in_empty_space_and_negative_on_negative_data() {
    let negative = -positive_cube(3, 2, 5) - Array4::from_shape_fn((3, 4, 4, 4), |(t, ..)| t as f64);
    for metric in [printed_spatial_error::<f64>, printed_temporal_error] {
        assert!(metric(Array4::zeros((2, 2, 2, 2)).view(), 0).is_nan() && metric(negative.view(), 0) < 0.0);
    }
}
