//! Slice distribution: reading layers of slices in order, and handing each node its samples.

use ndarray::ArrayView3;
use rayon::prelude::*;
use spt_core::{
    Budget, Claim, NodeId, Octree, ReadError, Region, Resampler, Sample, Source, SourceExt, Voxels,
};
use spt_io::building::pipeline;
use spt_io::{Retiled, Scratch};

/// Reads one step and channel of `source` in order, and hands each leaf's voxels to `sink`, in parallel.
///
/// Each voxel is decoded once, while `sink` works on those before. Where a layer of leaves does not fit in the memory
/// of `scratch`, it is read in boxes, or spilled to its folder if the source cannot be read at random. A build
/// distributes every level of its octrees in the same way.
///
/// # Errors
/// If the source or scratch space cannot be read, or `T` is not the source's sample type.
pub fn distribute<T: Sample>(
    source: &dyn Source,
    (step, channel): (usize, usize),
    octree: &Octree,
    scratch: &Scratch,
    sink: impl Fn(NodeId, ArrayView3<'_, T>) + Sync,
) -> Result<(), ReadError> {
    source.info().check_request(step, channel, source.info().region())?;
    let stored = source.info().sample_type_of(channel);
    if stored != T::TYPE {
        return Err(ReadError::Request(format!("the volume holds {stored}, not {}", T::TYPE)));
    }
    let mut batches: [Batch; 2] = Default::default();
    let claims =
        [Claim::new("slices", batches.len() as u32), Claim::new("a batch", 1), Claim::new("the next", 1)];
    let [window, batch, _] = Budget::new("slice distribution", scratch.memory).share(claims)?;
    let edge = octree.brick_cells() + 1;
    let source = Retiled::new(source, edge, scratch.with_memory(window.bytes()));
    let batch_nodes = batch.bytes() as usize / (edge.pow(3) * size_of::<T>());
    Distribution { octree, level: 0, steps: 1, batch_nodes }.run(
        &mut batches,
        |_, region, voxels| source.read_into(step, channel, region, voxels),
        |batch| {
            batch.tasks().par_iter().for_each(|task| {
                sink(
                    task.node,
                    task.voxels.view().slice(octree.voxels(task.node).relative_to(&task.region).slice()),
                );
            });
            Ok(())
        },
        Ok,
    )
}

/// A box of the nodes of one level and step, whose input is read in one go.
#[derive(Clone, Copy)]
pub(crate) struct Portion {
    /// Counted from the first of those that are distributed together.
    pub(crate) step: usize,
    level: u8,
    indices: Region,
}

impl Portion {
    /// The nodes, x fastest.
    pub(crate) fn nodes(self) -> impl Iterator<Item = NodeId> {
        self.indices.indices().map(move |index| NodeId::new(self.level, index))
    }

    /// The box around what `of_node` gives for each node.
    pub(crate) fn bounds(self, of_node: impl Fn(NodeId) -> Region) -> Region {
        let first = NodeId::new(self.level, self.indices.start);
        let last = NodeId::new(self.level, self.indices.end.map(|end| end - 1));
        of_node(first).union(&of_node(last))
    }
}

/// Portions that are worked on together, with their input.
#[derive(Default)]
pub(crate) struct Batch {
    pub(crate) portions: Vec<Portion>,
    /// The box that was read for each.
    regions: Vec<Region>,
    /// Its samples. There may be more buffers than portions.
    buffers: Vec<Voxels>,
}

/// One node of a [`Batch`].
pub(crate) struct Task<'a> {
    pub(crate) step: usize,
    pub(crate) node: NodeId,
    /// The samples of `region`, which holds the node's [input](input_of).
    pub(crate) voxels: &'a Voxels,
    pub(crate) region: Region,
}

impl Batch {
    /// The nodes of each portion in turn.
    pub(crate) fn tasks(&self) -> Vec<Task<'_>> {
        let mut tasks = Vec::new();
        for ((portion, &region), voxels) in self.portions.iter().zip(&self.regions).zip(&self.buffers) {
            tasks.extend(portion.nodes().map(|node| Task { step: portion.step, node, voxels, region }));
        }
        tasks
    }
}

/// The samples that a node is made from: a leaf's voxels, or a parent's footprint on the level beneath.
pub(crate) fn input_of(octree: &Octree, node: NodeId) -> Region {
    if node.level == 0 { octree.voxels(node) } else { Resampler::footprint(octree, node) }
}

/// The distribution of one level of the octrees of some steps.
pub(crate) struct Distribution<'a> {
    pub(crate) octree: &'a Octree,
    pub(crate) level: u8,
    pub(crate) steps: usize,
    /// The most nodes in a batch.
    pub(crate) batch_nodes: usize,
}

impl Distribution<'_> {
    /// Cuts the level into batches: several steps, one step, a layer, or a part of a layer. While one is with `work`,
    /// the input of the next is `read` by step and box, and the result of the last is with `write`.
    pub(crate) fn run<Output: Send, E: From<ReadError> + Send>(
        &self,
        batches: &mut [Batch; 2],
        mut read: impl FnMut(usize, Region, &mut Voxels) -> Result<(), ReadError> + Send,
        mut work: impl FnMut(&Batch) -> Result<Output, E> + Send,
        write: impl FnMut(Output) -> Result<(), E> + Send,
    ) -> Result<(), E> {
        let Self { octree, level, steps, batch_nodes } = *self;
        let all = Region::whole(octree.level_nodes(level));
        let layer_nodes = all.end[1] * all.end[2];
        let portion_nodes = if all.len() <= batch_nodes { batch_nodes } else { batch_nodes.min(layer_nodes) };
        let batch_portions = (batch_nodes / all.len()).max(1);

        let mut portions = (0..steps)
            .flat_map(|step| all.runs(portion_nodes).map(move |indices| Portion { step, level, indices }));
        let next_portions = || Some(portions.by_ref().take(batch_portions).collect::<Vec<_>>());
        let load = |portions: Vec<Portion>, batch: &mut Batch| {
            batch.buffers.resize_with(batch.buffers.len().max(portions.len()), Voxels::default);
            batch.regions.clear();
            for (portion, voxels) in portions.iter().zip(&mut batch.buffers) {
                let region = portion.bounds(|node| input_of(octree, node));
                read(portion.step, region, voxels)?;
                batch.regions.push(region);
            }
            batch.portions = portions;
            Ok(())
        };
        let items = std::iter::from_fn(next_portions).take_while(|portions| !portions.is_empty());
        pipeline(items, batches, load, |batch| work(batch), write)
    }
}
