//! The octrees of single steps, built level by level by slice distribution.

use crate::context::Context;
use crate::distribution::{Batch, Distribution, Portion, Task, input_of};
use crate::node_table::NodeTable;
use crate::placement::Run;
use crate::workspace::{Encoded, Workspace, map_in_order};
use crate::{coarse, leaves, segments};
use spt_codec::Base;
use spt_core::{
    Brick, Layer, NodeId, ReadError, Region, Sample, SampleType, Source, SourceExt, Voxels, with_sample_type,
};
use spt_io::{BuildError, ContainerWriter, RecordRef, ScratchVolume};
use spt_store::layout::NodeRow;
use std::collections::HashMap;
use std::mem::{replace, take};
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

/// How far ahead the input is asked for. On a disk that is also being written, reads wait long in the queue.
const PREFETCH_BYTES: u64 = 64 << 20;
/// Each step may be a file, of which only so many stay open.
const PREFETCH_STEPS: usize = 16;

/// Steps of a source that are built together.
pub(crate) struct Input<'a> {
    pub(crate) source: &'a dyn Source,
    pub(crate) steps: Range<usize>,
    /// Hears that so many more voxels are done, and may cancel.
    pub(crate) count_voxels: &'a (dyn Fn(u64) -> Result<(), ReadError> + Sync),
}

/// The largest buffers, which are kept from one group of steps to the next. Fresh memory is slow to touch.
#[derive(Default)]
pub(crate) struct Buffers {
    batches: [Batch; 2],
    /// For each step, the samples of the first coarse level.
    first_coarse: Vec<ScratchVolume>,
    /// For each channel, the slices that have been asked for ahead, counted through all steps.
    prefetched: HashMap<usize, usize>,
    /// The most that coarse levels have taken in scratch files at once.
    pub(crate) peak_disk_bytes: u64,
}

impl Buffers {
    pub(crate) fn free(&mut self) {
        *self = Self { peak_disk_bytes: self.peak_disk_bytes, ..Self::default() };
    }
}

/// What one [`Task`] makes.
#[derive(Default)]
struct Family {
    /// The task's children if they are leaves, and then its own node.
    nodes: Vec<(NodeId, Encoded)>,
    /// The node's samples before quantisation, for the level above.
    low_passed: Brick,
    /// In a channel of segments, its IDs in place of those.
    ids: Voxels,
}

/// What one [`Batch`] makes.
struct EncodedBatch {
    portions: Vec<Portion>,
    /// One for each node of each portion.
    families: Vec<Family>,
}

/// Builds the octrees of `input`, and returns their directories. `previous` is that of the step before them.
pub(crate) fn build(
    context: &Context<'_>,
    input: &Input<'_>,
    previous: Option<RecordRef>,
    container: &mut ContainerWriter,
    workspaces: &mut [Workspace],
    buffers: &mut Buffers,
) -> Result<Vec<RecordRef>, BuildError> {
    let Context { octree, plan, .. } = *context;
    let steps = input.steps.len();
    let root = octree.root().level;
    let tables = NodeTable::several(octree, steps, &plan.tables)?;
    let mut nodes =
        NodeWriter { context, container, tables: &tables, previous, runs: Default::default(), step: 0 };

    // For each step, the samples of the level beneath unless that is the source, and those of this level.
    let mut fine = Vec::new();
    let mut coarse = Vec::new();
    let volume_scratch = plan.coarse.with_memory(plan.coarse.memory / (2 * steps as u64));
    // Leaves are encoded with their parents, unless the root is a leaf.
    for level in root.min(1)..=root {
        let done = replace(&mut fine, take(&mut coarse));
        match level {
            1 => coarse = take(&mut buffers.first_coarse),
            3 => buffers.first_coarse = done,
            _ => drop(done),
        }
        let wanted = if level < root { steps } else { 0 };
        // Those that were kept may be of another channel's type.
        coarse.retain(|volume| volume.sample_type() == context.coarse_type());
        coarse.truncate(wanted);
        for _ in coarse.len()..wanted {
            coarse.push(ScratchVolume::new(
                context.coarse_type(),
                octree.level_shape(level),
                &volume_scratch,
            )?);
        }
        let volumes = fine.iter().chain(&coarse).chain(&buffers.first_coarse);
        buffers.peak_disk_bytes = buffers.peak_disk_bytes.max(volumes.map(ScratchVolume::disk_bytes).sum());
        let level = Level { number: level, input, fine: &fine, coarse: &mut coarse };
        level.build(&mut nodes, workspaces, buffers)?;
    }
    if root == 2 {
        buffers.first_coarse = fine;
    }
    Ok(tables.iter().map(|table| table.write(nodes.container)).collect::<Result<_, _>>()?)
}

/// One level of the octrees of some steps.
struct Level<'a> {
    number: u8,
    input: &'a Input<'a>,
    /// For each step, the samples of the level beneath. It is empty if they are the source's.
    fine: &'a [ScratchVolume],
    /// For each step, room for this level's. It is empty at the root.
    coarse: &'a mut [ScratchVolume],
}

impl Level<'_> {
    fn build(
        self,
        nodes: &mut NodeWriter<'_>,
        workspaces: &mut [Workspace],
        buffers: &mut Buffers,
    ) -> Result<(), BuildError> {
        let Self { number: level, input, fine, coarse } = self;
        // The bricks of the level beneath are read back.
        let context = &Context { records: &nodes.container.records()?, ..*nodes.context };
        let octree = context.octree;
        let tables = nodes.tables;
        let input_type = if fine.is_empty() { context.sample_type } else { context.coarse_type() };
        let prefetched = buffers.prefetched.entry(context.channel_index).or_default();
        // The batch that was written last, whose buffers go back to the threads.
        let spent = Mutex::new(Vec::new());
        let spent = || spent.lock().unwrap_or_else(PoisonError::into_inner);

        let read = |step: usize, region: Region, voxels: &mut Voxels| {
            if let Some(volume) = fine.get(step) {
                voxels.reshape(input_type, region.shape());
                return volume.read(region, voxels.as_mut());
            }
            let step = input.steps.start + step;
            prefetch(input.source, step, context.channel_index, region, prefetched);
            input.source.read_into(step, context.channel_index, region, voxels)
        };
        let encode = |batch: &Batch| {
            let written = take(&mut *spent());
            recycle(written, workspaces);
            let tasks = batch.tasks();
            let families = map_in_order(
                workspaces,
                &tasks,
                &|task, workspace| with_sample_type!(input_type, T => encode::<T>(context, task, &tables[task.step], workspace)),
            )?;
            if level <= 1 {
                (input.count_voxels)(
                    tasks.iter().map(|task| octree.owned_voxels(task.node).len() as u64).sum(),
                )?;
            }
            Ok(EncodedBatch { portions: batch.portions.clone(), families })
        };
        let mut gathered = Voxels::default();
        let write = |batch: EncodedBatch| {
            let (written, kept) =
                rayon::join(|| nodes.add(&batch), || keep_samples(context, &batch, coarse, &mut gathered));
            *spent() = batch.families;
            written.and(kept.map_err(BuildError::from))
        };

        let batch_nodes = context.plan.batch_parents(input_type, octree.level_nodes(level)[2]);
        let distribution = Distribution { octree, level, steps: input.steps.len(), batch_nodes };
        distribution.run(&mut buffers.batches, read, encode, write)?;
        recycle(take(&mut *spent()), workspaces);
        nodes.write_runs()
    }
}

/// Asks for the slices that follow `region` of `step`, into later steps, as far as they are not `prefetched` yet.
fn prefetch(source: &dyn Source, step: usize, channel: usize, region: Region, prefetched: &mut usize) {
    let info = source.info();
    let nz = info.shape[0];
    let slice_bytes = info.step_bytes() / nz as u64 * info.channels.len() as u64;
    let ahead = ((PREFETCH_BYTES / slice_bytes) as usize).min(PREFETCH_STEPS * nz);
    // Slices are counted through all steps.
    let end = (step * nz + region.end[0] + ahead).min(info.steps * nz);
    *prefetched = (step * nz + region.start[0]).max(*prefetched);
    while *prefetched < end {
        let step = *prefetched / nz;
        let slices = *prefetched % nz..nz.min(end - step * nz);
        *prefetched += slices.len();
        source.prefetch(step, channel, info.region().with_range(0, slices));
    }
}

/// Encodes the node of `task`, and with it its children if they are leaves. Other children are in `table` already.
fn encode<T: Sample>(
    context: &Context<'_>,
    task: &Task<'_>,
    table: &NodeTable<'_, NodeRow>,
    workspace: &mut Workspace,
) -> Result<Family, ReadError> {
    let octree = context.octree;
    let voxels = task.voxels.view::<T>();
    let mut leaf = |id| (id, leaves::encode(context, id, voxels, task.region, workspace));
    let mut nodes = Vec::new();
    let children = match task.node.level {
        0 => return Ok(Family { nodes: vec![leaf(task.node)], ..Family::default() }),
        1 => {
            nodes.extend(octree.children(task.node).map(leaf));
            nodes.iter().map(|(id, leaf)| (*id, leaf.node)).collect()
        }
        _ => table.children(task.node)?,
    };
    let fine = voxels.slice(input_of(octree, task.node).relative_to(&task.region).slice());
    if context.channel.is_segments() {
        let (parent, ids) = segments::encode_coarse(context, task.node, &children, fine, workspace);
        nodes.push((task.node, parent));
        return Ok(Family { nodes, ids, ..Family::default() });
    }
    let (parent, low_passed) = coarse::encode(context, task.node, &children, fine, workspace)?;
    nodes.push((task.node, parent));
    Ok(Family { nodes, low_passed, ..Family::default() })
}

/// Hands the buffers of what has been `written` back to the threads, in place of those that they did not use.
fn recycle(written: Vec<Family>, workspaces: &mut [Workspace]) {
    if written.is_empty() {
        return;
    }
    for workspace in workspaces.iter_mut() {
        workspace.encoder.drop_spare();
        workspace.spare.clear();
    }
    for (index, Family { nodes, low_passed, .. }) in written.into_iter().enumerate() {
        let Workspace { encoder, spare, .. } = &mut workspaces[index % workspaces.len()];
        spare.push(low_passed);
        for (_, Encoded { base, refinement, .. }) in nodes {
            if let Some(Base::Coded(bytes)) = base {
                encoder.recycle(Layer::Base, bytes);
            }
            refinement.into_iter().for_each(|layer| encoder.recycle(Layer::Refined, layer.bytes));
        }
    }
}

/// Writes encoded nodes in order, and enters them in their tables.
struct NodeWriter<'a> {
    context: &'a Context<'a>,
    container: &'a mut ContainerWriter,
    /// One for each step.
    tables: &'a [NodeTable<'a, NodeRow>],
    /// The octree of the step before these.
    previous: Option<RecordRef>,
    /// The leaves and the coarse nodes that wait to be written.
    runs: [Run; 2],
    /// The step that they are of.
    step: usize,
}

impl NodeWriter<'_> {
    fn add(&mut self, batch: &EncodedBatch) -> Result<(), BuildError> {
        let steps = batch.portions.iter().flat_map(|portion| portion.nodes().map(|_| portion.step));
        for (step, family) in steps.zip(&batch.families) {
            if step != self.step {
                self.write_runs()?;
                self.step = step;
            }
            for &(id, ref encoded) in &family.nodes {
                let earlier = match step.checked_sub(1) {
                    Some(step) => Some(self.tables[step].get(id)?),
                    None => self.previous.map(|directory| self.context.stored(directory, id)).transpose()?,
                };
                let run = &mut self.runs[usize::from(id.level > 0)];
                run.add(self.container, &self.tables[step], id, encoded, earlier)?;
            }
        }
        Ok(())
    }

    fn write_runs(&mut self) -> Result<(), BuildError> {
        Ok(self.runs.iter_mut().try_for_each(|run| run.write(self.container, &self.tables[self.step]))?)
    }
}

/// Stores the low-passed samples of `batch` in the `volumes` of their steps, a portion at a time through `gathered`.
fn keep_samples(
    context: &Context<'_>,
    batch: &EncodedBatch,
    volumes: &mut [ScratchVolume],
    gathered: &mut Voxels,
) -> Result<(), ReadError> {
    let mut families = batch.families.iter();
    for portion in &batch.portions {
        let Some(volume) = volumes.get_mut(portion.step) else { break };
        let region = portion.bounds(|node| context.octree.owned_samples(node));
        gathered.reshape(context.coarse_type(), region.shape());
        for (node, family) in portion.nodes().zip(families.by_ref()) {
            let part = context.octree.owned_samples(node).relative_to(&region);
            match gathered.sample_type() {
                own if context.channel.is_segments() => with_sample_type!(own, T => {
                    let corner = family.ids.view::<T>().slice_move(Region::whole(part.shape()).slice());
                    gathered.as_mut().into_view::<T>().slice_move(part.slice()).assign(&corner);
                }),
                SampleType::F32 => copy_corner::<f32>(&family.low_passed, part, gathered),
                _ => copy_corner::<f64>(&family.low_passed, part, gathered),
            }
        }
        volume.write(region, gathered)?;
    }
    Ok(())
}

/// Copies the corner of `brick` that has the shape of `part` to that part of `all`.
fn copy_corner<T: Sample>(brick: &Brick, part: Region, all: &mut Voxels) {
    let map = brick.map;
    let [_, rows, columns] = brick.shape();
    let mut to = all.as_mut().into_view::<T>().slice_move(part.slice());
    for (mut slice, values) in to.outer_iter_mut().zip(brick.values().chunks_exact(rows * columns)) {
        for (row, values) in slice.outer_iter_mut().zip(values.chunks_exact(columns)) {
            let pairs = row.into_slice().expect("contiguous rows").iter_mut().zip(values);
            pairs.for_each(|(to, &value)| *to = T::from_f64(map.apply(value)));
        }
    }
}
