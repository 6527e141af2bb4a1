//! The three cut orders over real stores.

use crate::fields::*;
use ndarray::Array3;
use proptest::prelude::*;
use proptest::sample::select;
use spt_core::*;
use spt_store::{Metric, Store};
use std::ops::Range;

pub const ORDERS: [CutOrder; 3] = [CutOrder::TimeFirst, CutOrder::SpaceFirst, CutOrder::Cheapest];

/// A tolerance, behind a view that may hide one side of the volume and everything below a value.
#[derive(Clone, Copy, Debug)]
pub struct View {
    tolerance: Tolerance,
    first_column: usize,
    lowest_value: f64,
}

pub fn views() -> impl Strategy<Value = View> {
    let limit = || select(vec![0.0, 0.0003, 0.002, 0.02, 0.08, 0.3, 3.0]);
    let tolerances = prop_oneof![
        limit().prop_map(Tolerance::total),
        (limit(), limit()).prop_map(|(s, t)| Tolerance::separate(s, t))
    ];
    (tolerances, select(vec![0, 0, 6]), select(vec![f64::NEG_INFINITY, 0.001, 0.6]))
        .prop_map(|(tolerance, first_column, lowest_value)| View { tolerance, first_column, lowest_value })
}

impl View {
    pub fn test(self, store: &Store) -> impl NodeTest + Copy {
        move |node: NodeId, info: &NodeInfo| {
            let hidden =
                store.octree().voxels(node).end[2] <= self.first_column || info.range.max < self.lowest_value;
            if hidden { Verdict::Hide } else { self.tolerance.verdict(node, info) }
        }
    }
}

pub fn store_of(field: Field, paper: bool) -> Store {
    field.build::<f32>(|options| options.metric = paper.then_some(Metric::Variation))
}

/// For each voxel, the keys of the bricks of `cut` that own it.
pub fn owners(store: &Store, cut: &Cut) -> Array3<Vec<BrickKey>> {
    let mut owners = Array3::<Vec<_>>::default(store.info().shape);
    for brick in &cut.bricks {
        store.octree().owned_voxels(brick.key.node).indices().for_each(|voxel| owners[voxel].push(brick.key));
    }
    owners
}

fn cost(bytes: u64, span: TimeSpan, frames: &Range<usize>) -> f64 {
    bytes as f64 / span.steps().filter(|step| frames.contains(step)).count() as f64
}

/// The cost of every valid cover of `node`, listed one by one.
fn all_costs(
    store: &Store,
    test: &impl NodeTest,
    (step, frames): (usize, &Range<usize>),
    node: NodeId,
) -> Vec<f64> {
    let now = store.node(0, TimeSpan::step(step), node).unwrap();
    let mut costs = Vec::new();
    match test.verdict(node, &now) {
        Verdict::Hide => return vec![0.0],
        Verdict::Reject if node.level == 0 => {
            costs.push((now.bytes + now.refinement.map_or(0, |layer| layer.bytes)) as f64)
        }
        _ => {}
    }
    for span in store.time_tree().path(step) {
        let info = store.node(0, span, node).unwrap();
        costs.extend((test.verdict(node, &info) == Verdict::Accept).then(|| cost(info.bytes, span, frames)));
    }
    let of_children =
        store.octree().children(node).map(|child| all_costs(store, test, (step, frames), child));
    costs.extend(
        of_children
            .reduce(|a, b| a.iter().flat_map(|a| b.iter().map(move |b| a + b)).collect())
            .unwrap_or_default(),
    );
    costs
}

proptest! {
    #![proptest_config(config(80))]

    #[test]
    fn a_cut_covers_each_visible_voxel_exactly_once(field in fields(), view in views(), paper: bool) {
        let (store, source) = (store_of(field, paper), field.samples::<f32>());
        for (order, step) in ORDERS.into_iter().flat_map(|order| (0..field.steps).map(move |step| (order, step))) {
            let cut = CutFinder::new(order, view.test(&store)).playing(0..field.steps).find(&store, 0, step).unwrap();
            for ((z, y, x), keys) in owners(&store, &cut).indexed_iter() {
                let value = f64::from(source[[step, z, y, x]]);
                let visible = x >= view.first_column && (value >= view.lowest_value || view.lowest_value.is_infinite());
                prop_assert!(keys.len() == 1 || (keys.is_empty() && !visible), "{order:?} has {keys:?} at {:?}", [z, y, x]);
            }
            for CutBrick { key, info } in cut.bricks {
                let is_finest = (key.span.level, key.node.level) == (0, 0) && (key.layer == Layer::Refined || info.refinement.is_none());
                prop_assert!(key.span.steps().contains(&step) && (view.tolerance.accepts(&info) || is_finest));
            }
        }
    }

    #[test]
    fn a_resumed_cut_equals_a_fresh_one(field in fields(), view in views(), paper: bool, jumps: [usize; 6]) {
        let store = store_of(field, paper);
        for order in ORDERS {
            let new_finder = || CutFinder::new(order, view.test(&store)).playing(0..field.steps);
            let (mut finder, mut last, mut last_step) = (new_finder(), Cut::default(), None);
            for step in (0..field.steps).chain((0..field.steps).rev()).chain(jumps.map(|jump| jump % field.steps)) {
                let cut = finder.find(&store, 0, step).unwrap();
                prop_assert_eq!(format!("{:?}", cut.bricks), format!("{:?}", new_finder().find(&store, 0, step).unwrap().bricks));
                prop_assert!(cut.bricks[..cut.kept].iter().zip(&last.bricks).all(|(a, b)| a.key == b.key));
                if order == CutOrder::TimeFirst {
                    // The cache is a stack: just the bricks whose spans hold both steps stay, and they are at the front.
                    let shared = |brick: &&CutBrick| last_step.is_some_and(|last| brick.key.span.steps().contains(&last));
                    prop_assert_eq!(cut.bricks.iter().filter(shared).count(), cut.kept);
                }
                (last, last_step) = (cut, Some(step));
            }
        }
    }

    #[test]
    fn the_cheapest_cut_costs_what_an_exhaustive_search_finds(field in fields(), view in views(), paper: bool, still: bool, long: bool) {
        let field = Field { shape: if long { [4, 5, 23] } else { [5, 8, 14] }, brick_cells: 4, ..field };
        let store = store_of(field, paper);
        for step in 0..field.steps {
            let frames = if still { step..step + 1 } else { 0..field.steps };
            let cut = CutFinder::new(CutOrder::Cheapest, view.test(&store)).playing(frames.clone()).find(&store, 0, step).unwrap();
            let found: f64 = cut.bricks.iter().map(|brick| cost(brick.bytes(), brick.key.span, &frames)).sum();
            let best = all_costs(&store, &view.test(&store), (step, &frames), store.octree().root()).into_iter().fold(f64::MAX, f64::min);
            prop_assert_eq!(found, best);
        }
    }
}

#[test]
fn quiet_data_is_served_by_coarse_and_time_nodes() {
    let field = Field { steps: 8, shape: [33; 3], brick_cells: 8, noise: 0.0, speed: 0.004, ..PLAIN };
    let store = field.build::<f32>(|_| {});
    let mut finder = CutFinder::new(CutOrder::Cheapest, Tolerance::total(0.08)).playing(0..8);
    let cut = finder.find(&store, 0, 2).unwrap();
    assert!(cut.bricks.iter().any(|brick| brick.key.span.level > 0 && brick.key.node.level > 0));
    assert!(cut.error() <= 0.08 && cut.bricks.len() < 64);
}
