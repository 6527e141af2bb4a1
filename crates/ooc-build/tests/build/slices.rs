//! Slice accumulation and slice distribution on their own.

use crate::fields::*;
use ndarray::{Array2, ArrayView2, Axis, s};
use ooc_build::{Accumulate, SliceAccumulator, distribute};
use proptest::prelude::*;
use spt_core::*;
use spt_io::Scratch;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;

/// A plain sum, in which a slice that is counted twice or not at all shows.
struct Sum([usize; 2]);

impl Accumulate for Sum {
    type Slice<'a> = ArrayView2<'a, i64>;
    type Plane = Array2<i64>;
    type Total = i64;

    fn empty(&self) -> Array2<i64> {
        Array2::zeros(self.0)
    }

    fn add(&self, plane: &mut Array2<i64>, slice: &ArrayView2<'_, i64>) {
        *plane += slice;
    }

    fn merge(&self, plane: &mut Array2<i64>, other: &Array2<i64>) {
        *plane += other;
    }

    fn total(&self, plane: &Array2<i64>, rows: Range<usize>, columns: Range<usize>) -> i64 {
        plane.slice(s![rows, columns]).sum()
    }
}

proptest! {
    #![proptest_config(config(100))]

    #[test]
    fn accumulation_counts_each_voxel_of_each_node_once(field in fields(), pick: usize) {
        let field = Field { amplitude: 1e6, noise: 0.5, mask: Mask::None, ..field };
        let voxels = field.samples::<i64>().index_axis_move(Axis(0), 0);
        let octree = Octree::for_volume(field.source::<i64>().info(), field.brick_cells).unwrap();
        for top in [octree.root(), octree.node_at(pick % octree.node_count())] {
            let (part, mut totals) = (voxels.slice(octree.voxels(top).slice()), Vec::new());
            let mut accumulator = SliceAccumulator::new(&octree, top, Sum([part.dim().1, part.dim().2]));
            part.outer_iter().for_each(|slice| accumulator.push(&slice, |node, total| totals.push((node, total))));
            totals.sort();
            let beneath = (0..=top.level).flat_map(|level| octree.nodes(level)).filter(|&node| octree.ancestor(node, top.level) == top);
            let expected: Vec<_> = beneath.map(|node| (node, voxels.slice(octree.voxels(node).slice()).sum())).collect();
            prop_assert_eq!(totals, expected);
        }
    }

    #[test]
    fn distribution_gives_each_leaf_its_voxels_in_any_memory(field in fields(), memory in 0..40_000u64, in_order: bool) {
        let (voxels, octree) = (field.samples::<i16>(), Octree::new(field.shape, field.brick_cells).unwrap());
        let source = Recorded { access: if in_order { Access::InOrder } else { Access::Random }, ..Recorded::new(field.source::<i16>()) };
        let (scratch, leaves) = (Scratch { memory, folder: std::env::temp_dir() }, Mutex::new(BTreeMap::new()));
        distribute::<i16>(&source, (0, 0), &octree, &scratch, |leaf, brick| drop(leaves.lock().unwrap().insert(leaf, brick.to_owned()))).unwrap();
        let expected = octree.nodes(0).map(|leaf| (leaf, voxels.index_axis(Axis(0), 0).slice(octree.voxels(leaf).slice()).to_owned()));
        prop_assert_eq!(leaves.into_inner().unwrap(), expected.collect());
    }
}
