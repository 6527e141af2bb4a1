//! The octrees of single steps, built level by level.
//!
//! Each level is cut into batches. While one is encoded, the last is written and the next is read.

use crate::builder::Context;
use crate::coarse::Coarsening;
use crate::distribution::{Portion, portions};
use crate::node_table::NodeTable;
use crate::placement::Run;
use crate::workspace::{Encoded, Workspace, map_in_order};
use crate::{BuildError, leaves};
use ndarray::ArrayView3;
use spt_codec::Base;
use spt_core::{
    Brick, Layer, NodeId, Octree, ReadError, Region, Resampler, Sample, SampleType, Source, SourceExt,
    Voxels, with_sample_type,
};
use spt_io::{ContainerWriter, RecordRef, ScratchVolume};
use spt_store::layout::{Node, NodeRow};
use std::collections::HashMap;
use std::ops::Range;

/// How far ahead the input is asked for. On a disk that is also being written, reads wait long in the queue.
const PREFETCH_BYTES: u64 = 64 << 20;
/// Each step may be a file, of which only so many stay open.
const PREFETCH_STEPS: usize = 16;

/// Hears that so many more voxels are done, and may cancel.
pub(crate) type Tick<'a> = &'a (dyn Fn(u64) -> Result<(), ReadError> + Sync);

/// Portions, each of one of the steps that are built together, which are counted from 0.
type Batch = Vec<(usize, Portion)>;

/// One node to encode, and with it its children if they are leaves.
struct Task {
    /// Which portion of the batch it is in.
    portion: usize,
    node: NodeId,
    /// Its children, if they are done already.
    children: Vec<(NodeId, Node)>,
}

#[derive(Default)]
struct Loaded {
    batch: Batch,
    inputs: Vec<Voxels>,
    tasks: Vec<Task>,
}

/// The largest buffers, which are kept from one group of steps to the next. Fresh memory is slow to touch.
#[derive(Default)]
pub(crate) struct Buffers {
    loaded: [Loaded; 2],
    /// For each step, the samples of the first coarse level.
    first_coarse: Vec<ScratchVolume>,
    /// For each channel, the slices that have been asked for ahead, counted through all steps.
    prefetched: HashMap<usize, usize>,
}

struct Finished {
    nodes: Vec<(NodeId, Encoded)>,
    smooth: Brick,
}

/// Hands the buffers of what has been `written` back to the threads, in place of those that they did not use.
fn recycle(written: Vec<Finished>, workspaces: &mut [Workspace]) {
    for workspace in workspaces.iter_mut() {
        workspace.encoder.drop_spare();
        workspace.spare.clear();
    }
    for (index, Finished { nodes, smooth }) in written.into_iter().enumerate() {
        let Workspace { encoder, spare, .. } = &mut workspaces[index % workspaces.len()];
        spare.push(smooth);
        for (_, Encoded { base, refinement, .. }) in nodes {
            if let Some(Base::Coded(bytes)) = base {
                encoder.recycle(Layer::Base, bytes);
            }
            refinement.into_iter().for_each(|layer| encoder.recycle(Layer::Refined, layer.bytes));
        }
    }
}

/// The side of the pipeline that reads and writes.
struct Io<'a> {
    context: &'a Context<'a>,
    writer: &'a mut ContainerWriter,
    source: &'a dyn Source,
    steps: Range<usize>,
    prefetched: &'a mut usize,
    /// The octree of the step before these.
    before: Option<RecordRef>,
    tables: Vec<NodeTable<'a, NodeRow>>,
    /// For each step, the samples of the level beneath unless that is the source, and those of this level.
    fine: Vec<ScratchVolume>,
    coarse: Vec<ScratchVolume>,
    /// The samples of one portion of this level, on their way there.
    gathered: Voxels,
    /// The leaves and the coarse nodes that wait to be written, and the step that they are of.
    runs: [Run; 2],
    run_step: usize,
}

/// Builds the octrees of `steps` of `source`, and returns their directories.
pub(crate) fn build(
    context: &Context<'_>,
    (writer, workspaces): (&mut ContainerWriter, &mut [Workspace]),
    (source, steps): (&dyn Source, Range<usize>),
    before: Option<RecordRef>,
    buffers: &mut Buffers,
    tick: Tick<'_>,
) -> Result<Vec<RecordRef>, BuildError> {
    let Context { octree, plan, .. } = *context;
    let (count, root) = (steps.len(), octree.root().level);
    let tables = NodeTable::several(octree, count, &plan.tables)?;
    let gathered = Voxels::zeros(context.coarse_type(), [0; 3]);
    let mut io = Io {
        prefetched: buffers.prefetched.entry(context.channel_index).or_default(),
        gathered,
        runs: Default::default(),
        run_step: 0,
        context,
        writer,
        source,
        steps,
        before,
        tables,
        fine: Vec::new(),
        coarse: Vec::new(),
    };
    for level in root.min(1)..=root {
        let scratch = plan.coarse.with_memory(plan.coarse.memory / 2 / count as u64);
        let done = std::mem::replace(&mut io.fine, std::mem::take(&mut io.coarse));
        match level {
            1 => io.coarse = std::mem::take(&mut buffers.first_coarse),
            3 => buffers.first_coarse = done,
            _ => drop(done),
        }
        let wanted = if level < root { count } else { 0 };
        io.coarse.truncate(wanted);
        for _ in io.coarse.len()..wanted {
            io.coarse.push(ScratchVolume::new(context.coarse_type(), octree.level_shape(level), &scratch)?);
        }
        let volumes = io.fine.iter().chain(&io.coarse).chain(&buffers.first_coarse);
        context.note_scratch(volumes.map(ScratchVolume::disk_bytes).sum());
        build_level(&mut io, workspaces, &mut buffers.loaded, level, tick)?;
    }
    if root == 2 {
        buffers.first_coarse = io.fine;
    }
    Ok(io.tables.iter().map(|table| table.write(io.writer)).collect::<Result<_, _>>()?)
}

fn build_level(
    io: &mut Io<'_>,
    workspaces: &mut [Workspace],
    [current, next]: &mut [Loaded; 2],
    level: u8,
    tick: Tick<'_>,
) -> Result<(), BuildError> {
    let (context, records) = (io.context, io.writer.records()?);
    let (octree, coarsening) = (context.octree, context.coarsening(&records));
    let limit = context.plan.batch_parents(io.input_type(), octree.level_nodes(level)[2]);
    let mut all = (0..io.steps.len())
        .flat_map(|step| portions(octree, level, limit).map(move |portion| (step, portion)));
    let steps_in_batch = (limit / octree.ordinals(level).len()).max(1);
    let mut next_batch = || all.by_ref().take(steps_in_batch).collect();

    let mut unwritten = (Batch::new(), Vec::new());
    io.load(next_batch(), current)?;
    while !current.batch.is_empty() {
        let batch = next_batch();
        let (finished, moved) = rayon::join(
            || {
                map_in_order(workspaces, &current.tasks, |task, workspace| {
                    encode(context, &coarsening, current, task, workspace)
                })
            },
            || io.store(&mut unwritten).and_then(|()| Ok(io.load(batch, next)?)),
        );
        moved?;
        recycle(unwritten.1, workspaces);
        if level <= 1 {
            tick(current.tasks.iter().map(|task| octree.owned_voxels(task.node).len() as u64).sum())?;
        }
        unwritten = (std::mem::take(&mut current.batch), finished?);
        std::mem::swap(current, next);
    }
    io.store(&mut unwritten)?;
    io.write_runs()?;
    recycle(unwritten.1, workspaces);
    Ok(())
}

/// The samples that encoding `node` takes.
fn input_of(octree: &Octree, node: NodeId) -> Region {
    if node.level == 0 { octree.voxels(node) } else { Resampler::footprint(octree, node) }
}

fn encode(
    context: &Context<'_>,
    coarsening: &Coarsening<'_>,
    loaded: &Loaded,
    task: &Task,
    workspace: &mut Workspace,
) -> Result<Finished, ReadError> {
    let (octree, all) = (context.octree, &loaded.inputs[task.portion]);
    let region = loaded.batch[task.portion].1.bounds(|node| input_of(octree, node));
    with_sample_type!(all.sample_type(), T => encode_samples::<T>(context, coarsening, task, (all.view(), region), workspace))
}

fn encode_samples<T: Sample>(
    context: &Context<'_>,
    coarsening: &Coarsening<'_>,
    task: &Task,
    (voxels, region): (ArrayView3<'_, T>, Region),
    workspace: &mut Workspace,
) -> Result<Finished, ReadError> {
    let (octree, mut nodes, mut children, mut fill) =
        (context.octree, Vec::new(), task.children.clone(), None);
    let mut leaf = |id| {
        (id, leaves::encode(octree, id, (voxels, region), (context.channel, context.max_error), workspace))
    };
    if task.node.level == 0 {
        return Ok(Finished { nodes: vec![leaf(task.node)], smooth: Brick::default() });
    }
    if task.node.level == 1 {
        nodes.extend(octree.children(task.node).map(leaf));
        children = nodes.iter().map(|(id, leaf)| (*id, leaf.node)).collect();
        fill = context.channel.fill_as();
    }
    let fine = voxels.slice(input_of(octree, task.node).relative_to(&region).slice());
    let (parent, smooth) = coarsening.encode((task.node, &children), (fine, fill), workspace)?;
    nodes.push((task.node, parent));
    Ok(Finished { nodes, smooth })
}

impl Io<'_> {
    fn input_type(&self) -> SampleType {
        if self.fine.is_empty() { self.context.sample_type } else { self.context.coarse_type() }
    }

    fn load(&mut self, batch: Batch, loaded: &mut Loaded) -> Result<(), ReadError> {
        let (octree, sample_type) = (self.context.octree, self.input_type());
        loaded.inputs.resize(loaded.inputs.len().max(batch.len()), Voxels::zeros(sample_type, [0; 3]));
        loaded.tasks.clear();
        for (index, (&(step, portion), input)) in batch.iter().zip(&mut loaded.inputs).enumerate() {
            let region = portion.bounds(|node| input_of(octree, node));
            match self.fine.get(step) {
                Some(volume) => {
                    input.reshape(sample_type, region.shape());
                    volume.read(region, input.as_mut())?;
                }
                None => {
                    self.prefetch_after(self.steps.start + step, region);
                    self.source.read_into(
                        self.steps.start + step,
                        self.context.channel_index,
                        region,
                        input,
                    )?;
                }
            }
            for node in portion.nodes() {
                let children = if node.level > 1 { self.tables[step].children(node)? } else { Vec::new() };
                loaded.tasks.push(Task { portion: index, node, children });
            }
        }
        loaded.batch = batch;
        Ok(())
    }

    /// Asks for the slices that follow `region` of `step`, into later steps, unless that has been done.
    fn prefetch_after(&mut self, step: usize, region: Region) {
        let (info, channel) = (self.source.info(), self.context.channel_index);
        let (whole, nz) = (info.region(), info.shape[0]);
        let slice_bytes = info.step_bytes() / nz as u64 * info.channels.len() as u64;
        let ahead = ((PREFETCH_BYTES / slice_bytes) as usize).min(PREFETCH_STEPS * nz);
        // Slices are counted through all steps.
        let end = (step * nz + region.end[0] + ahead).min(info.steps * nz);
        *self.prefetched = (step * nz + region.start[0]).max(*self.prefetched);
        while *self.prefetched < end {
            let step = *self.prefetched / nz;
            let slices = *self.prefetched % nz..nz.min(end - step * nz);
            *self.prefetched += slices.len();
            self.source.prefetch(step, channel, whole.with_range(0, slices));
        }
    }

    fn store(&mut self, (batch, finished): &mut (Batch, Vec<Finished>)) -> Result<(), BuildError> {
        let (octree, mut finished) = (self.context.octree, finished.iter_mut());
        for &mut (step, portion) in batch {
            let region = portion.bounds(|node| octree.owned_samples(node));
            if !self.coarse.is_empty() {
                self.gathered.reshape(self.gathered.sample_type(), region.shape());
            }
            for (node, Finished { nodes, smooth }) in portion.nodes().zip(finished.by_ref()) {
                self.store_nodes(step, nodes)?;
                if !self.coarse.is_empty() {
                    gather(smooth, octree.owned_samples(node).relative_to(&region), &mut self.gathered);
                }
            }
            if let Some(volume) = self.coarse.get_mut(step) {
                volume.write(region, &self.gathered)?;
            }
        }
        Ok(())
    }

    fn store_nodes(&mut self, step: usize, nodes: &[(NodeId, Encoded)]) -> Result<(), BuildError> {
        if step != self.run_step {
            self.write_runs()?;
            self.run_step = step;
        }
        for &(id, ref encoded) in nodes {
            let earlier = match step.checked_sub(1) {
                Some(step) => Some(self.tables[step].get(id)?),
                None => self.before.map(|directory| self.context.stored(directory, id)).transpose()?,
            };
            let run = &mut self.runs[usize::from(id.level > 0)];
            run.add((self.writer, &mut self.tables[step]), (id, encoded), earlier)?;
        }
        Ok(())
    }

    fn write_runs(&mut self) -> Result<(), BuildError> {
        Ok(self
            .runs
            .iter_mut()
            .try_for_each(|run| run.write(self.writer, &mut self.tables[self.run_step]))?)
    }
}

/// Copies the corner of `brick` that has the shape of `part` to that part of `all`.
fn gather(brick: &Brick, part: Region, all: &mut Voxels) {
    fn copy<T: Sample>(brick: &Brick, part: Region, all: &mut Voxels) {
        let (map, [_, rows, columns]) = (brick.map, brick.shape());
        let mut to = all.as_mut().into_view::<T>().slice_move(part.slice());
        for (mut slice, values) in to.outer_iter_mut().zip(brick.values().chunks_exact(rows * columns)) {
            for (row, values) in slice.outer_iter_mut().zip(values.chunks_exact(columns)) {
                let pairs = row.into_slice().expect("contiguous rows").iter_mut().zip(values);
                pairs.for_each(|(to, &value)| *to = T::from_f64(map.apply(value)));
            }
        }
    }
    if all.sample_type() == SampleType::F32 {
        copy::<f32>(brick, part, all)
    } else {
        copy::<f64>(brick, part, all)
    }
}
