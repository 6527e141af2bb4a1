//! Adding steps to the time tree: the one path under building, resuming, appending and merging.

use crate::context::Context;
use crate::node_table::NodeTable;
use crate::plan::Plan;
use crate::variation::VariationScan;
use crate::workspace::Workspace;
use crate::{space, time};
use spt_codec::Codings;
use spt_core::{Budget, Claim, Octree, ReadError, TimeSpan, Tolerance};
use spt_io::appending::stamp;
use spt_io::{BuildError, ContainerWriter, Format, RecordRef, Records};
use spt_store::layout::{Manifest, SpanRow, StepRow, VariationRow};
use spt_store::{Metric, Store};
use std::ops::Range;

/// Steps that are added together.
pub(crate) enum Group<'a> {
    /// Some of an input.
    Input(space::Input<'a>),
    /// Some of a part, which has built the spans that lie inside it.
    Part(&'a Manifest),
}

/// The rows that a group adds to the span table, while they are made.
struct NewSpans {
    /// The group's steps, as the whole store numbers them.
    steps: Range<usize>,
    /// The number that the first row will have.
    first_row: usize,
    rows: Vec<SpanRow>,
}

impl NewSpans {
    fn new(manifest: &Manifest, step_count: usize) -> Self {
        let first_step = manifest.held_steps().end;
        let steps = first_step..first_step + step_count;
        let [first_row, end_row] =
            [steps.start, steps.end].map(|step| manifest.row_of(TimeSpan::step(step), 0));
        Self { steps, first_row, rows: vec![SpanRow::default(); end_row - first_row] }
    }

    fn row(&mut self, manifest: &Manifest, span: TimeSpan, channel: usize) -> &mut SpanRow {
        &mut self.rows[manifest.row_of(span, channel) - self.first_row]
    }

    /// The spans of `level` that end within the steps, start within the store or part, and have no octree yet.
    fn missing(&mut self, manifest: &Manifest, level: u8, channel: usize) -> Vec<TimeSpan> {
        (self.steps.start >> level..self.steps.end >> level)
            .map(|index| TimeSpan { level, index })
            .filter(|span| span.steps().start >= manifest.held_steps().start)
            .filter(|&span| !self.row(manifest, span, channel).nodes.exists())
            .collect()
    }

    /// The directory of the octree of a new or an earlier span.
    fn directory(
        &self,
        manifest: &Manifest,
        span: TimeSpan,
        context: &Context<'_>,
    ) -> Result<RecordRef, ReadError> {
        let row = manifest.row_of(span, context.channel_index);
        match row.checked_sub(self.first_row) {
            Some(new) => Ok(self.rows[new].nodes),
            None => Ok(context.plan.pages.span(context.records, &manifest.spans, row)?.nodes),
        }
    }

    /// Takes the rows that `part` has for the same steps.
    fn copy_from(&mut self, part: &Manifest, records: &Records, plan: &Plan) -> Result<(), ReadError> {
        let first_in_part = part.row_of(TimeSpan::step(self.steps.start), 0);
        for (number, row) in (first_in_part..).zip(&mut self.rows) {
            *row = plan.pages.span(records, &part.spans, number)?;
        }
        Ok(())
    }
}

pub(crate) struct TreeBuilder {
    pub(crate) container: ContainerWriter,
    /// The steps so far, committed or not.
    pub(crate) manifest: Manifest,
    pub(crate) octree: Octree,
    workspaces: Vec<Workspace>,
    buffers: space::Buffers,
    /// For each channel, under that metric.
    variations: Vec<VariationScan>,
}

impl TreeBuilder {
    pub(crate) fn new(container: ContainerWriter, manifest: Manifest, octree: Octree) -> Self {
        Self {
            container,
            manifest,
            octree,
            workspaces: Vec::new(),
            buffers: space::Buffers::default(),
            variations: Vec::new(),
        }
    }

    /// Lets go of the large buffers that are kept from one group to the next.
    pub(crate) fn free_buffers(&mut self) {
        self.buffers.free();
    }

    /// The most that has been in scratch files at once.
    pub(crate) fn scratch_bytes(&self) -> u64 {
        self.buffers.peak_disk_bytes + self.variations.iter().map(VariationScan::peak_disk_bytes).sum::<u64>()
    }

    /// Adds the steps that have these `rows`, with every span that they complete. The manifest changes only if all
    /// goes well.
    pub(crate) fn add(
        &mut self,
        group: Group<'_>,
        rows: Vec<StepRow>,
        plan: &Plan,
    ) -> Result<(), BuildError> {
        self.workspaces.resize_with(plan.workers, Workspace::default);
        let mut spans = NewSpans::new(&self.manifest, rows.len());
        if let Group::Part(part) = group {
            spans.copy_from(part, &self.container.records()?, plan)?;
        }
        let mut statistics = self.manifest.statistics.clone();
        for (channel, statistics) in statistics.iter_mut().enumerate() {
            self.workspaces.iter_mut().for_each(|workspace| workspace.tally = None);
            for level in 0..=spans.steps.end.ilog2() as u8 {
                self.add_octrees(&group, &mut spans, level, channel, plan)?;
            }
            for tally in self.workspaces.iter_mut().filter_map(|workspace| workspace.tally.take()) {
                statistics.merge(&tally.finish());
            }
        }

        // Only what changes is copied, since listed time stamps grow with the steps.
        let mut step_table = self.manifest.steps.clone();
        let mut span_table = self.manifest.spans.clone();
        step_table.extend(&mut self.container, rows.clone())?;
        // A span's variation needs the moments of all its steps, so a part leaves it to the merge.
        if self.manifest.metric == Metric::Variation && self.manifest.first_step.is_none() {
            let mut extended = self.manifest.without_times();
            extended.info.steps += rows.len();
            extended.spans.extend(&mut self.container, spans.rows.clone())?;
            self.add_variation(extended, &mut spans, plan)?;
        }
        span_table.extend(&mut self.container, spans.rows)?;

        rows.iter().for_each(|row| stamp(&mut self.manifest.info, row.time.get()));
        self.manifest.steps = step_table;
        self.manifest.spans = span_table;
        self.manifest.statistics = statistics;
        Ok(())
    }

    /// Builds the octrees that `spans` lacks on one `level` of the time tree: of single steps from the input, and of
    /// longer spans from their halves.
    fn add_octrees(
        &mut self,
        group: &Group<'_>,
        spans: &mut NewSpans,
        level: u8,
        channel_index: usize,
        plan: &Plan,
    ) -> Result<(), BuildError> {
        let Self { container, manifest, octree, workspaces, buffers, .. } = self;
        let missing = spans.missing(manifest, level, channel_index);
        if missing.is_empty() {
            return Ok(());
        }
        let channel = &manifest.info.channels[channel_index];
        // An append keeps to what the store's header tells its readers.
        let codings =
            if container.format().has(Format::COMPACT_CODINGS) { Codings::Compact } else { Codings::Quick };
        let context = &Context {
            octree,
            plan,
            metric: manifest.metric,
            sample_type: manifest.info.sample_type_of(channel_index),
            channel,
            channel_index,
            max_error: manifest.bounds[channel_index] / channel.scale.abs(),
            codings,
            records: &container.records()?,
        };
        let directory = |span| spans.directory(manifest, span, context);
        let directories = match group {
            Group::Input(input) if level == 0 => {
                let has_previous = !manifest.held_steps().is_empty();
                let previous = has_previous.then(|| directory(TimeSpan::step(spans.steps.start - 1)));
                space::build(context, input, previous.transpose()?, container, workspaces, buffers)?
            }
            _ => {
                let halves = missing.iter().filter_map(|span| span.halves());
                let halves = halves.map(|[early, late]| Ok([directory(early)?, directory(late)?]));
                time::build(context, &halves.collect::<Result<Vec<_>, ReadError>>()?, container, workspaces)?
            }
        };
        let records = container.records()?;
        for (span, directory) in missing.into_iter().zip(directories) {
            *spans.row(manifest, span, channel_index) = plan.pages.span_row(&records, directory)?;
        }
        Ok(())
    }

    /// Gives `spans` their variation, from the store as it is once `extended` by them. It is that of the stored voxels,
    /// so the input is decoded only once, and an append finds what one build would have.
    fn add_variation(
        &mut self,
        extended: Manifest,
        spans: &mut NewSpans,
        plan: &Plan,
    ) -> Result<(), BuildError> {
        // The batches and the coarse levels are done with, but the allocator gives back only about half.
        self.buffers.free();
        let freed = Budget::new("the variation", (plan.coarse.memory + plan.batch_bytes) / 2);
        let [cache, rows] = freed.share([Claim::new("the store", 3), Claim::new("rows of voxels", 8)])?;
        let working = plan.coarse.with_memory(rows.bytes());
        let channels = extended.info.channels.len();
        let moments = plan.coarse.with_memory(plan.page_bytes / channels as u64);
        let store =
            Store::from_parts(self.container.records()?, extended, self.octree.clone(), cache.bytes());
        let voxels = store.reader(Tolerance::EXACT);

        // Taken, so that a failure does not leave them out of step with the manifest.
        let mut scans = std::mem::take(&mut self.variations);
        for channel in scans.len()..channels {
            scans.push(VariationScan::new(self.octree.clone(), channel, moments.clone()));
        }
        for (channel, scan) in scans.iter_mut().enumerate() {
            while scan.steps() < spans.steps.start {
                scan.next_step(&voxels, &working, |_, _, _| Ok(()))?;
            }
            for step in spans.steps.clone() {
                let levels = TimeSpan::ending_at(step).count();
                let tables = NodeTable::<VariationRow>::several(&self.octree, levels, &plan.tables)?;
                scan.next_step(&voxels, &working, |span, node, variation| {
                    let row = VariationRow {
                        spatial: variation.spatial.into(),
                        temporal: variation.temporal.into(),
                    };
                    tables[usize::from(span.level)].set(node, row)
                })?;
                for (span, table) in TimeSpan::ending_at(step).zip(tables) {
                    spans.row(&self.manifest, span, channel).variation = table.write(&mut self.container)?;
                }
            }
        }
        self.variations = scans;
        Ok(())
    }
}
