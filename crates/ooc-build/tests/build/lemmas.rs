//! The SPT paper's lemmas hold of what a store records, with its pruning, masks and rounding.

use crate::cuts::{owners, store_of, views};
use crate::fields::*;
use crate::guarantees::all_nodes;
use ndarray::s;
use proptest::prelude::*;
use spt_core::metrics::brute_force;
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
