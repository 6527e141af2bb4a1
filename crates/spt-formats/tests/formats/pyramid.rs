//! An OME-Zarr's own levels as the coarse nodes of its octree.

use crate::support::*;
use spt_core::{BrickKey, BrickSource, Layer, NodeId, SourceBricks, TimeSpan};
use std::sync::Arc;

fn field([z, y, x]: [usize; 3]) -> f64 {
    (3 * z + 5 * y + 7 * x) as f64
}

#[test]
fn coarse_bricks_come_from_the_pyramid_and_lie_on_their_voxels() {
    let folder = Folder::new();
    let array =
        ndarray::Array5::from_shape_fn((1, 40, 72, 300, 1), |(_, z, y, x, _)| field([z, y, x]) as f32);
    let mut input = open(folder.export("a.zarr", source(array)));
    let pyramid = input.take_pyramid().unwrap();
    let bricks = pyramid.over(Arc::new(SourceBricks::new(input, 1 << 20).unwrap()), 16 << 20);
    // With the finest level gone, whatever is read comes from the others.
    std::fs::remove_dir_all(folder.join("a.zarr/0/c")).unwrap();

    let (octree, span) = (bricks.octree(), TimeSpan { level: 0, index: 0 });
    let nodes: Vec<NodeId> = (1..=octree.root().level).flat_map(|level| octree.nodes(level)).collect();
    for &node in &nodes {
        let info = bricks.node(0, span, node).unwrap();
        assert_eq!((info.spatial, info.quantisation, info.temporal), (f64::INFINITY, 0.0, 0.0));
    }
    let keys: Vec<_> =
        nodes.iter().map(|&node| BrickKey { channel: 0, span, node, layer: Layer::Base }).collect();
    let check = |i: usize, brick: &spt_core::Brick| {
        let (level, samples) = (nodes[i].level, octree.samples(nodes[i]));
        assert_eq!(brick.shape(), samples.shape());
        for (index, &value) in samples.indices().zip(brick.values()) {
            let voxel: [usize; 3] = std::array::from_fn(|a| octree.voxel_of(level, a, index[a]));
            // Means lie inside their blocks, so at the faces of the volume the outermost one stands in.
            let inside = (0..3).all(|a| (2..octree.shape()[a] - 2).contains(&voxel[a]));
            let error = (brick.map.apply(value) - field(voxel)).abs();
            assert!(
                error <= if inside { 1e-3 } else { 1.5 * field([1; 3]) },
                "{voxel:?} on level {level} is off by {error}"
            );
        }
    };
    assert!(bricks.read_bricks(&keys, &check).unwrap() > 0);
}

#[test]
fn a_level_can_be_chosen_as_the_variable() {
    let folder = Folder::new();
    let path = folder.export("a.zarr", source(counting::<u8>([1, 1, 4, 300, 1])));
    let mut coarsest = open_with(&path, |o| o.variable = Some("2".into())).unwrap();
    assert_eq!((spt_core::Source::info(&coarsest).shape, coarsest.variables().len()), ([1, 4, 75], 3));
    assert!(coarsest.take_pyramid().is_none());
}
