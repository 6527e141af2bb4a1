//! The SPT paper's three lemmas, and where two of them fail as printed.

use ndarray::{Array3, Array4, ArrayView4, s};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use spt_core::metrics::{brute_force, printed_spatial_error, printed_temporal_error};
use spt_core::*;
use std::collections::HashMap;

/// A number from 0 to 1 that looks random.
fn noise(seed: u64, place: [usize; 4]) -> f64 {
    let mix = |state: u64, index: &usize| {
        let stirred = (state ^ *index as u64).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        (stirred ^ (stirred >> 31)).wrapping_mul(0xbf58_476d_1ce4_e5b9).rotate_left(27)
    };
    (place.iter().fold(seed, mix) >> 11) as f64 / 2f64.powi(53)
}

/// A signed wave that drifts faster towards one side.
#[derive(Clone, Copy, Debug)]
struct Wave {
    steps: usize,
    shape: [usize; 3],
    brick_cells: usize,
    speed: f64,
    /// Values below this are flattened into a background.
    floor: f64,
    /// The share of the voxels that are missing.
    missing: f64,
    seed: u64,
}

fn waves() -> impl Strategy<Value = Wave> {
    let grid = (1..=9usize, [1..14usize, 1..20, 1..28], select(vec![2, 4, 8]));
    let values = (select(vec![0.0, 0.01, 0.1]), select(vec![-1.0, 0.0]), select(vec![0.0, 0.0, 0.3]));
    (grid, values, any::<u64>()).prop_map(|((steps, shape, brick_cells), (speed, floor, missing), seed)| {
        Wave { steps, shape, brick_cells, speed, floor, missing, seed }
    })
}

impl Wave {
    fn voxels(self) -> Array4<f64> {
        let [nz, ny, nx] = self.shape;
        Array4::from_shape_fn((self.steps, nz, ny, nx), |(t, z, y, x)| {
            let phase = 6.0 * noise(self.seed, [0; 4]) + self.speed * (t * x) as f64 / 10.0;
            let value = (0.16 * x as f64 + 0.11 * y as f64 + phase).sin() * (0.09 * z as f64).cos();
            if noise(self.seed, [t, z, y, x]) < self.missing { f64::NAN } else { value.max(self.floor) }
        })
    }
}

/// The nodes of a volume, measured by brute force. It has no bricks, which a cut does not read.
struct Measured {
    info: VolumeInfo,
    octree: Octree,
    nodes: HashMap<(TimeSpan, NodeId), NodeInfo>,
}

impl Measured {
    fn new(wave: Wave) -> Self {
        let voxels = wave.voxels();
        let octree = Octree::new(wave.shape, wave.brick_cells).unwrap();
        let mut nodes = HashMap::new();
        for span in (0..wave.steps).flat_map(TimeSpan::ending_at) {
            let steps = voxels.slice(s![span.steps(), .., .., ..]);
            for node in (0..octree.node_count()).map(|ordinal| octree.node_at(ordinal)) {
                let mut info = NodeInfo::exact(ValueRange::ALL, 1, 0);
                info.variation = Some(brute_force(&octree, node, steps, None));
                nodes.insert((span, node), info);
            }
        }
        Self { info: VolumeInfo::new(wave.steps, wave.shape, SampleType::F64), octree, nodes }
    }

    fn assert_grows_towards_the_root(&self, metric: fn(Variation) -> f64) {
        let error = |span, node| metric(self.nodes[&(span, node)].variation.unwrap());
        for &(span, node) in self.nodes.keys() {
            let own = error(span, node);
            for child in self.octree.children(node).map(|child| error(span, child)) {
                assert!(
                    own >= child && child >= 0.0,
                    "{node:?} over {span:?} has {own}, and a child {child}"
                );
            }
        }
    }

    /// For each voxel, the level of the span of the brick of `cut` that owns it.
    fn span_levels(&self, cut: &Cut) -> Array3<Option<u8>> {
        let mut levels = Array3::default(self.info.shape);
        for CutBrick { key, .. } in &cut.bricks {
            levels.slice_mut(self.octree.owned_voxels(key.node).slice()).fill(Some(key.span.level));
        }
        levels
    }
}

impl BrickSource for Measured {
    fn info(&self) -> &VolumeInfo {
        &self.info
    }

    fn octree(&self) -> &Octree {
        &self.octree
    }

    fn time_tree(&self) -> TimeTree {
        TimeTree::new(self.info.steps)
    }

    fn node(&self, _: usize, span: TimeSpan, node: NodeId) -> Result<NodeInfo, ReadError> {
        Ok(self.nodes[&(span, node)])
    }

    fn statistics(&self, _: usize) -> Result<Statistics, ReadError> {
        unreachable!("a cut needs no statistics")
    }

    fn read_bricks(&self, _: &[BrickKey], _: BrickSink<'_>) -> Result<u64, ReadError> {
        unreachable!("a cut reads no bricks")
    }
}

fn tolerances() -> impl Strategy<Value = Tolerance> {
    let limit = || select(vec![0.0, 0.00003, 0.0003, 0.002, 0.02, 0.3]);
    (limit(), limit()).prop_map(|(spatial, temporal)| Tolerance::separate(spatial, temporal))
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
    #![proptest_config(ProptestConfig { cases: 80, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

    #[test]
    fn lemma_1_time_first_spans_at_least_as_long_as_space_first(wave in waves(), tolerance in tolerances()) {
        let tree = Measured::new(wave);
        for step in 0..wave.steps {
            let levels = |order| tree.span_levels(&CutFinder::new(order, tolerance).find(&tree, 0, step).unwrap());
            for (spt, tsp) in levels(CutOrder::TimeFirst).iter().zip(&levels(CutOrder::SpaceFirst)) {
                prop_assert!(spt.unwrap() >= tsp.unwrap(), "{spt:?} against {tsp:?}");
            }
        }
    }

    #[test]
    fn lemma_2_repaired_holds_for_any_data_and_shape(wave in waves()) {
        Measured::new(wave).assert_grows_towards_the_root(|variation| variation.spatial);
    }

    #[test]
    fn lemma_3_repaired_holds_for_any_data_and_shape(wave in waves()) {
        Measured::new(wave).assert_grows_towards_the_root(|variation| variation.temporal);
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
