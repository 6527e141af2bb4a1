//! Adding steps to a store: the one path under building, resuming and appending.

use crate::coarse::Coarsening;
use crate::grouping::{HeldGroup, group_size, held_bytes};
use crate::node_table::NodeTable;
use crate::plan::Plan;
use crate::space::{self, Tick};
use crate::variation::VariationScan;
use crate::workspace::Workspace;
use crate::{Bound, BuildError, BuildOptions, time};
use spt_core::{
    Channel, NodeId, Octree, Progress, ReadError, SampleType, Source, SourceExt, TimeSpan, Tolerance,
    VolumeInfo,
};
use spt_io::appending::{LastInput, stamp};
use spt_io::{ContainerWriter, RecordRef, Records, Retiled, Scratch};
use spt_store::layout::{Manifest, Node, Pages, SpanRow, StepRow, VariationRow};
use spt_store::{Metric, Store};
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// How many of a part's steps are adopted at a time, since their rows are held in memory.
const ADOPTED_STEPS: usize = 1024;

/// What a build or an append did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct BuildReport {
    /// Steps of the input that were added.
    pub added: usize,
    /// Steps of the input that the store already held.
    pub already_held: usize,
    /// The size of the store.
    pub store_bytes: u64,
    /// The most that was in scratch files at once.
    pub scratch_bytes: u64,
}

/// What stays the same while the octrees of one channel are built.
pub(crate) struct Context<'a> {
    pub(crate) octree: &'a Octree,
    pub(crate) plan: &'a Plan,
    pub(crate) metric: Metric,
    pub(crate) sample_type: SampleType,
    pub(crate) channel: &'a Channel,
    pub(crate) channel_index: usize,
    /// The build's bound in stored units.
    pub(crate) max_error: f64,
    /// Everything that was written before this context was made.
    pub(crate) records: &'a Records,
    pages: &'a Pages,
    scratch_bytes: &'a AtomicU64,
}

impl Context<'_> {
    /// The type of low-passed samples.
    pub(crate) fn coarse_type(&self) -> SampleType {
        self.sample_type.as_float()
    }

    pub(crate) fn coarsening<'a>(&'a self, records: &'a Records) -> Coarsening<'a> {
        Coarsening {
            octree: self.octree,
            records,
            max_error: self.max_error,
            is_integer: !self.sample_type.is_float(),
        }
    }

    /// A node of a finished octree.
    pub(crate) fn stored(&self, directory: RecordRef, node: NodeId) -> Result<Node, ReadError> {
        self.pages.node(self.records, directory, self.octree.ordinal(node))
    }

    pub(crate) fn note_scratch(&self, bytes: u64) {
        self.scratch_bytes.fetch_max(bytes, Relaxed);
    }
}

/// Steps that are added together.
enum Group<'a> {
    /// These steps of an input, with what is told of the voxels as they are read.
    Input(&'a dyn Source, Range<usize>, Tick<'a>),
    /// Those of a part, which has built the spans that lie inside it.
    Part(&'a Manifest),
}

pub(crate) struct Builder {
    writer: ContainerWriter,
    /// The steps so far, committed or not.
    pub(crate) manifest: Manifest,
    octree: Octree,
    scratch: Scratch,
    checkpoint_bytes: u64,
    workspaces: Vec<Workspace>,
    buffers: space::Buffers,
    /// For each channel, under that metric.
    variations: Vec<VariationScan>,
    scratch_bytes: AtomicU64,
}

impl Builder {
    /// Starts a store of no steps, with each channel's bound in physical units.
    pub(crate) fn create(
        writer: ContainerWriter,
        (info, bounds): (&VolumeInfo, Vec<f64>),
        options: &BuildOptions,
        scratch: Scratch,
    ) -> Result<Self, BuildError> {
        info.validate().map_err(BuildError::Options)?;
        let octree =
            Octree::for_volume(info, options.brick_cells_or_default()).map_err(BuildError::Options)?;
        let mut manifest = Manifest::new(info, &octree, options.metric.unwrap_or_default(), bounds);
        if let Some(Bound::Percent(percent)) = options.max_error {
            manifest.percent = Some(percent);
        }
        Ok(Self::new(writer, (manifest, octree), options, scratch))
    }

    /// Continues the store that `writer` has.
    pub(crate) fn new(
        writer: ContainerWriter,
        (manifest, octree): (Manifest, Octree),
        options: &BuildOptions,
        scratch: Scratch,
    ) -> Self {
        let (checkpoint_bytes, scratch_bytes) = (options.checkpoint_bytes, AtomicU64::new(0));
        Self {
            writer,
            manifest,
            octree,
            scratch,
            checkpoint_bytes,
            workspaces: Vec::new(),
            buffers: space::Buffers::default(),
            variations: Vec::new(),
            scratch_bytes,
        }
    }

    /// The size of the store, with any parts.
    pub(crate) fn total_size(&mut self) -> Result<u64, BuildError> {
        Ok(self.writer.records()?.total_size()?)
    }

    pub(crate) fn commit(&mut self) -> Result<(), BuildError> {
        Ok(self.writer.commit(&self.manifest.to_bytes())?)
    }

    /// The steps so far, to be read in about `memory` bytes.
    pub(crate) fn store(&mut self, memory: u64) -> Result<Store, BuildError> {
        Ok(Store::from_parts(self.writer.records()?, self.manifest.clone(), self.octree.clone(), memory))
    }

    /// The time stamp and origin of every step so far.
    pub(crate) fn step_rows(&mut self) -> Result<Vec<StepRow>, BuildError> {
        Ok(self.manifest.steps.read_from(&self.writer.records()?, 0)?)
    }

    /// Adds the `wanted` steps of `source`, stamped by `time_of`, and commits them. Progress is in bytes.
    pub(crate) fn add(
        &mut self,
        source: &dyn Source,
        wanted: Range<usize>,
        time_of: &dyn Fn(usize) -> f64,
        progress: Progress<'_>,
    ) -> Result<BuildReport, BuildError> {
        let info = source.info().clone();
        if self.manifest.info.steps + wanted.len() > VolumeInfo::MAX_STEPS {
            return Err(BuildError::Options(format!(
                "a store holds at most {} steps",
                VolumeInfo::MAX_STEPS
            )));
        }
        let source_memory = source.working_memory() + held_bytes(&info);
        let plan = Plan::new(&self.octree, info.sample_type, &self.scratch, source_memory)?;
        let pages = Pages::new(self.octree.node_count(), plan.pages);
        self.workspaces.resize_with(plan.workers, Workspace::default);

        let mut source = Retiled::new(source, 2 * self.octree.brick_cells() + 3, plan.window.clone());

        let step_bytes = info.step_bytes() * info.channels.len() as u64;
        let done = AtomicU64::new(wanted.start as u64 * step_bytes);
        let tick = |voxels: u64| {
            let bytes = voxels * info.sample_type.size() as u64;
            let flow = progress(done.fetch_add(bytes, Relaxed) + bytes, info.total_bytes());
            if flow.is_break() { Err(ReadError::Cancelled) } else { Ok(()) }
        };
        // Commits come between groups.
        let group = group_size(&info).min(self.checkpoint_bytes.div_ceil(step_bytes).max(1) as usize);
        let mut committed = wanted.start;
        for steps in wanted.clone().step_by(group).map(|start| start..wanted.end.min(start + group)) {
            let row = |step| StepRow {
                time: time_of(step).into(),
                input: source.step_fingerprint(step).unwrap_or(0).into(),
            };
            let rows = steps.clone().map(row).collect();
            let mut held = (held_bytes(&info) > 0)
                .then(|| HeldGroup::read(&source, &info, steps.clone()))
                .transpose()?;
            let input: &dyn Source = if let Some(held) = &mut held { held } else { &mut source };
            let added = self.add_group(Group::Input(input, steps.clone(), &tick), rows, (&plan, &pages));
            if added.is_ok() {
                let earlier = self.manifest.last_input.take();
                let had_steps = self.manifest.info.steps > steps.len();
                self.manifest.last_input =
                    LastInput::after(earlier.as_ref(), had_steps, &source, steps.clone());
            }
            let cancelled = matches!(added, Err(BuildError::Read(ReadError::Cancelled)));
            let due = steps.end == wanted.end
                || (steps.end - committed) as u64 * step_bytes >= self.checkpoint_bytes;
            if (added.is_ok() && due) || (cancelled && steps.start > committed) {
                self.commit()?;
                committed = steps.end;
            }
            added?;
        }
        // The next input may have another plan.
        self.buffers = space::Buffers::default();
        let scratch_bytes = self.scratch_bytes.load(Relaxed)
            + source.disk_bytes()
            + self.variations.iter().map(VariationScan::peak_disk_bytes).sum::<u64>();
        Ok(BuildReport {
            added: wanted.len(),
            already_held: info.steps - wanted.len(),
            store_bytes: self.writer.size(),
            scratch_bytes,
        })
    }

    /// Adds the steps of a part, whose records the writer can read, and the spans that they complete with others'.
    pub(crate) fn adopt(&mut self, part: &Manifest) -> Result<(), BuildError> {
        let plan = Plan::new(&self.octree, part.info.sample_type, &self.scratch, 0)?;
        let pages = Pages::new(self.octree.node_count(), plan.pages);
        self.workspaces.resize_with(plan.workers, Workspace::default);
        let rows = part.steps.read_from(&self.writer.records()?, 0)?;
        for rows in rows.chunks(ADOPTED_STEPS) {
            self.add_group(Group::Part(part), rows.into(), (&plan, &pages))?;
            self.manifest.last_input = part.last_input.clone().map(LastInput::among_others);
        }
        self.manifest.statistics.iter_mut().zip(&part.statistics).for_each(|(all, own)| all.merge(own));
        Ok(())
    }

    /// Adds some steps, with every span that they complete. The manifest changes only if all goes well.
    fn add_group(
        &mut self,
        mut group: Group<'_>,
        rows: Vec<StepRow>,
        (plan, pages): (&Plan, &Pages),
    ) -> Result<(), BuildError> {
        let old = &self.manifest;
        let (first, first_row) =
            (old.held_steps().start, old.row_of(TimeSpan::step(old.held_steps().end), 0));
        let added = old.held_steps().end..old.held_steps().end + rows.len();
        let mut spans = vec![SpanRow::default(); old.row_of(TimeSpan::step(added.end), 0) - first_row];
        let mut statistics = old.statistics.clone();
        if let Group::Part(part) = group {
            let records = self.writer.records()?;
            let first_in_part = part.row_of(TimeSpan::step(added.start), 0);
            for (row, span) in (first_in_part..).zip(&mut spans) {
                *span = pages.span(&records, &part.spans, row)?;
            }
        }
        for (index, channel) in old.info.channels.iter().enumerate() {
            self.workspaces.iter_mut().for_each(|workspace| workspace.tally = None);
            for level in 0..=added.end.ilog2() as u8 {
                let complete: Vec<_> = (added.start >> level..added.end >> level)
                    .map(|index| TimeSpan { level, index })
                    .filter(|&span| {
                        span.steps().start >= first
                            && !spans[old.row_of(span, index) - first_row].nodes.exists()
                    })
                    .collect();
                if complete.is_empty() {
                    continue;
                }
                let (records, sample_type) = (&self.writer.records()?, old.info.sample_type);
                let directory = |span: TimeSpan| match old.row_of(span, index) {
                    row if row >= first_row => Ok(spans[row - first_row].nodes),
                    row => pages.span(records, &old.spans, row).map(|row| row.nodes),
                };
                let context = Context {
                    octree: &self.octree,
                    plan,
                    metric: old.metric,
                    sample_type,
                    channel,
                    channel_index: index,
                    max_error: old.bounds[index] / channel.scale.abs(),
                    records,
                    pages,
                    scratch_bytes: &self.scratch_bytes,
                };
                let tools = (&mut self.writer, &mut self.workspaces[..]);
                let directories = if let (0, Group::Input(source, steps, tick)) = (level, &mut group) {
                    let before = (added.start > first)
                        .then(|| directory(TimeSpan::step(added.start - 1)))
                        .transpose()?;
                    space::build(&context, tools, (*source, steps.clone()), before, &mut self.buffers, *tick)?
                } else {
                    let halves = complete
                        .iter()
                        .filter_map(|span| span.halves())
                        .map(|[a, b]| Ok([directory(a)?, directory(b)?]));
                    time::build(&context, tools, &halves.collect::<Result<Vec<_>, ReadError>>()?)?
                };
                let records = self.writer.records()?;
                for (span, directory) in complete.into_iter().zip(directories) {
                    spans[old.row_of(span, index) - first_row] = pages.span_row(&records, directory)?;
                }
            }
            self.workspaces
                .iter_mut()
                .filter_map(|workspace| workspace.tally.take())
                .for_each(|part| statistics[index].merge(&part.finish()));
        }

        // Only what changes is copied, since listed time stamps grow with the steps.
        let mut step_table = old.steps.clone();
        let mut span_table = old.spans.clone();
        step_table.extend(&mut self.writer, rows.clone())?;
        // A span's variation needs the moments of all its steps, so a part leaves it to the merge.
        if old.metric == Metric::Variation && old.first_step.is_none() {
            let mut draft = self.manifest.without_times();
            draft.info.steps += rows.len();
            draft.steps = step_table.clone();
            draft.statistics = statistics.clone();
            draft.spans.extend(&mut self.writer, spans.clone())?;
            self.add_variation(draft, added, plan, &mut spans)?;
        }
        span_table.extend(&mut self.writer, spans)?;
        rows.iter().for_each(|row| stamp(&mut self.manifest.info, row.time.get()));
        self.manifest.steps = step_table;
        self.manifest.spans = span_table;
        self.manifest.statistics = statistics;
        Ok(())
    }

    /// Gives `spans`, the new rows, their variation. It is that of the stored voxels, so the input is decoded only
    /// once, and an append finds what one build would have.
    fn add_variation(
        &mut self,
        draft: Manifest,
        added: Range<usize>,
        plan: &Plan,
        spans: &mut [SpanRow],
    ) -> Result<(), BuildError> {
        let (channels, first_row) = (draft.info.channels.len(), draft.row_of(TimeSpan::step(added.start), 0));
        let store =
            Store::from_parts(self.writer.records()?, draft, self.octree.clone(), plan.coarse.memory / 2);
        let voxels = store.reader(Tolerance::EXACT);
        self.buffers = space::Buffers::default();
        // Taken, so that a failure does not leave them out of step with the manifest.
        let mut scans = std::mem::take(&mut self.variations);
        let kept = plan.coarse.with_memory(plan.pages / channels as u64);
        scans.extend(
            (scans.len()..channels)
                .map(|channel| VariationScan::new(self.octree.clone(), channel, kept.clone())),
        );
        // The batches are done with, but the allocator does not give all of their memory back.
        let working = plan.coarse.with_memory(plan.batches / 2);
        for (channel, scan) in scans.iter_mut().enumerate() {
            while scan.steps() < added.start {
                scan.next_step(&voxels, &working, |_, _, _| Ok(()))?;
            }
            for step in added.clone() {
                let mut tables =
                    NodeTable::several(&self.octree, TimeSpan::ending_at(step).count(), &plan.tables)?;
                scan.next_step(&voxels, &working, |span, node, variation| {
                    let row = VariationRow {
                        spatial: variation.spatial.into(),
                        temporal: variation.temporal.into(),
                    };
                    tables[usize::from(span.level)].set(node, row)
                })?;
                for (span, table) in TimeSpan::ending_at(step).zip::<Vec<NodeTable<'_, VariationRow>>>(tables)
                {
                    spans[self.manifest.row_of(span, channel) - first_row].variation =
                        table.write(&mut self.writer)?;
                }
            }
        }
        self.variations = scans;
        Ok(())
    }
}
