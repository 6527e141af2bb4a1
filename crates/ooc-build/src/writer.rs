//! An `.spt` store as the build driver sees it.

use crate::grouping::{HeldGroup, group_size, held_bytes};
use crate::plan::{self, Plan};
use crate::psnr::Trials;
use crate::recipe::Recipe;
use crate::space::Input;
use crate::tree::{Group, TreeBuilder};
use serde::Serialize;
use spt_core::{Bound, Budget, Progress, ReadError, Source, SourceExt, Tolerance, ValueRange, VolumeInfo};
use spt_io::appending::{Existing, LastInput};
use spt_io::building::{BuildReport, Job, NewSteps, PartWriter, StepWriter, StoreWriter, bounds_for_psnr};
use spt_io::{BuildError, Container, ContainerWriter, Format, Part, Retiled, Scratch};
use spt_store::layout::{FORMAT, Manifest, StepRow};
use spt_store::{Metric, Store};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// How many of a part's steps are adopted at a time, since their rows are held in memory.
const ADOPTED_STEPS: usize = 1024;

/// An `.spt` store that is open for writing.
pub struct SptWriter {
    tree: TreeBuilder,
    scratch: Scratch,
}

impl SptWriter {
    fn plan(&self, source_memory: u64) -> Result<Plan, ReadError> {
        Plan::new(&self.tree.octree, self.info(), &self.scratch, source_memory)
    }
}

impl StoreWriter for SptWriter {
    type Recipe = Recipe;
    const FORMAT: Format = FORMAT;

    fn identity(recipe: &Recipe, info: &VolumeInfo) -> Result<impl Serialize, BuildError> {
        /// The bounds of single channels, and the PSNR, are left out if there are none.
        #[derive(Serialize)]
        struct Identity<'a>(
            &'a VolumeInfo,
            (bool, f64),
            Metric,
            usize,
            #[serde(skip_serializing_if = "Vec::is_empty")] Vec<(Bound, f64)>,
            #[serde(skip_serializing_if = "Option::is_none")] Option<(f64, Option<ValueRange>)>,
        );

        let limits = recipe.limits();
        if recipe.psnr.is_some() && !limits.bounds.is_empty() {
            return Err(BuildError::Options("a store takes a max error or a PSNR, not both".into()));
        }
        // A percentage that is still to be resolved is told from others by what it makes of this range.
        let unit_range = ValueRange { min: 0.0, max: 1.0 };
        let general = recipe.max_error.map_or(0.0, |bound| bound.resolve(recipe.range.or(Some(unit_range))));
        let each = limits.check(info)?.into_iter().zip(limits.resolve(info, &[])?).collect();
        let cells = recipe.octree(info)?.brick_cells();
        let psnr = recipe.psnr.map(|decibels| (decibels, recipe.range));
        Ok(Identity(
            info,
            (limits.need_ranges(), general),
            recipe.metric.unwrap_or_default(),
            cells,
            each,
            psnr,
        ))
    }

    fn budget(recipe: &Recipe, info: &VolumeInfo, memory: u64) -> Result<Budget, BuildError> {
        Ok(plan::budget(&recipe.octree(info)?, info, memory))
    }

    fn needs_first_pass(recipe: &Recipe) -> bool {
        recipe.psnr.is_some() || recipe.limits().need_voxels()
    }

    fn first_pass(
        source: &dyn Source,
        job: &Job<'_, Recipe>,
        progress: Progress<'_>,
    ) -> Result<Vec<f64>, BuildError> {
        let limits = job.recipe.limits();
        let Some(decibels) = job.recipe.psnr else {
            return limits.measure(source, &job.scratch, progress);
        };
        let ranges = limits.ranges(source, &job.scratch, progress)?;
        let octree = job.recipe.octree(source.info())?;
        let mut trials = Trials::new(source, &octree, &job.scratch)?;
        let found = bounds_for_psnr(source.info(), &ranges, decibels, |bounds, peaks| {
            trials.errors(bounds, peaks, progress)
        })?;
        found.ok_or_else(|| BuildError::Options(format!("no bound gives a PSNR of {decibels} dB")))
    }

    fn start(
        container: ContainerWriter,
        info: &VolumeInfo,
        bounds: Option<Vec<f64>>,
        job: &Job<'_, Recipe>,
    ) -> Result<Self, BuildError> {
        let recipe = job.recipe;
        let bounds = bounds.map_or_else(|| recipe.limits().resolve(info, &[]), Ok)?;
        let octree = recipe.octree(info)?;
        let mut manifest = Manifest::new(info, &octree, recipe.metric.unwrap_or_default(), bounds);
        manifest.asked = recipe.limits().check(info)?;
        manifest.psnr = recipe.psnr;
        if let Some(Bound::Percent(percent)) = recipe.max_error {
            manifest.percent = Some(percent);
        }
        Ok(Self { tree: TreeBuilder::new(container, manifest, octree), scratch: job.scratch.clone() })
    }

    fn resume(
        container: ContainerWriter,
        last: &Container,
        job: &Job<'_, Recipe>,
    ) -> Result<Self, BuildError> {
        let (manifest, octree) = Manifest::read(last)?;
        Ok(Self { tree: TreeBuilder::new(container, manifest, octree), scratch: job.scratch.clone() })
    }

    fn fill(
        &mut self,
        source: &dyn Source,
        part: Option<Part>,
        job: &Job<'_, Recipe>,
        progress: Progress<'_>,
    ) -> Result<BuildReport, BuildError> {
        let info = source.info();
        let share = part.map_or(0..info.steps, |part| part.share(info.steps));
        self.tree.manifest.first_step = part.map(|_| share.start);
        let bytes = |steps: usize| steps as u64 * info.step_bytes() * info.channels.len() as u64;
        let missing = NewSteps {
            source,
            steps: share.start + self.info().steps..share.end,
            time_of: &|step| info.time.coordinates.at(step),
            checkpoint_bytes: job.checkpoint_bytes,
            progress: &|done, _| progress(done - bytes(share.start), bytes(share.len())),
        };
        missing.add_to(self)
    }

    fn container(&mut self) -> &mut ContainerWriter {
        &mut self.tree.container
    }

    fn report_of(finished: &Container) -> Result<BuildReport, ReadError> {
        Ok(BuildReport::new(0, Manifest::read(finished)?.0.info.steps))
    }
}

impl StepWriter for SptWriter {
    fn info(&self) -> &VolumeInfo {
        &self.tree.manifest.info
    }

    fn conflict_with(&self, recipe: &Recipe) -> Option<String> {
        let own = &self.tree.manifest;
        let has_other_bound = match recipe.psnr {
            Some(_) => (recipe.psnr != own.psnr).then_some(0),
            None => recipe.limits().conflict(&own.info, &own.bounds, &own.asked, own.percent),
        };
        if let Some(channel) = has_other_bound {
            let whose = if own.bounds.len() > 1 {
                format!(" for {}", own.info.channel_label(channel))
            } else {
                String::new()
            };
            Some(format!("with a max error of {}{whose}", own.bounds[channel]))
        } else if recipe.metric.is_some_and(|metric| metric != own.metric) {
            Some(format!("with the {:?} metric", own.metric).to_lowercase())
        } else if recipe.brick_cells.is_some_and(|cells| cells != own.brick_cells) {
            Some(format!("with bricks of {} cells", own.brick_cells))
        } else {
            None
        }
    }

    fn existing(&mut self, source: &dyn Source) -> Result<Existing, BuildError> {
        let cache_bytes = self.plan(source.working_memory())?.coarse.memory;
        let TreeBuilder { container, manifest, octree, .. } = &mut self.tree;
        let records = container.records()?;
        let has_fingerprints = source.step_fingerprint(0).is_some();
        let rows = if has_fingerprints { manifest.steps.read_from(&records, 0)? } else { Vec::new() };
        let store = Store::from_parts(records, manifest.clone(), octree.clone(), cache_bytes);
        Ok(Existing {
            source: Box::new(store.reader(Tolerance::EXACT)),
            bounds: manifest.bounds.clone(),
            fingerprints: rows.iter().map(|row| row.input.get()).collect(),
            last_input: manifest.last_input.clone(),
            scratch: self.scratch.clone(),
        })
    }

    fn add(&mut self, new: &NewSteps<'_>) -> Result<u64, BuildError> {
        let info = new.source.info();
        let plan = self.plan(new.source.working_memory())?;
        let source = Retiled::new(new.source, plan::footprint_edge(&self.tree.octree), plan.window.clone());

        let done = AtomicU64::new(new.steps.start as u64 * new.step_bytes());
        let progress = new.progress;
        let count_voxels = |voxels: u64| {
            let bytes = voxels * info.sample_type.size() as u64;
            let flow = progress(done.fetch_add(bytes, Relaxed) + bytes, info.steps as u64 * new.step_bytes());
            if flow.is_break() { Err(ReadError::Cancelled) } else { Ok(()) }
        };
        let row_of = |step| StepRow {
            time: (new.time_of)(step).into(),
            input: source.step_fingerprint(step).unwrap_or(0).into(),
        };
        new.in_groups(self, group_size(info), |writer, steps| {
            let rows = steps.clone().map(row_of).collect();
            let held =
                (held_bytes(info) > 0).then(|| HeldGroup::read(&source, info, steps.clone())).transpose()?;
            let source: &dyn Source = if let Some(held) = &held { held } else { &source };
            writer.tree.add(Group::Input(Input { source, steps, count_voxels: &count_voxels }), rows, &plan)
        })?;
        // The next input may have another plan.
        self.tree.free_buffers();
        Ok(self.tree.scratch_bytes() + source.disk_bytes())
    }

    fn last_input(&mut self) -> &mut Option<LastInput> {
        &mut self.tree.manifest.last_input
    }

    fn commit(&mut self) -> Result<(), BuildError> {
        Ok(self.tree.container.commit(&self.tree.manifest.to_bytes())?)
    }
}

impl PartWriter for SptWriter {
    fn adopt(&mut self, container: &Container, part: Part, info: &VolumeInfo) -> Result<(), BuildError> {
        let (manifest, _) = Manifest::read(container)?;
        if manifest.held_steps() != part.share(info.steps) {
            return Err(container.records.corrupt("it holds other steps than its own").into());
        }
        let plan = self.plan(0)?;
        let steps = manifest.info.steps;
        for start in (0..steps).step_by(ADOPTED_STEPS) {
            let rows = manifest.steps.read(&container.records, start..steps.min(start + ADOPTED_STEPS))?;
            self.tree.add(Group::Part(&manifest), rows, &plan)?;
        }
        let whole = &mut self.tree.manifest;
        whole.statistics.iter_mut().zip(&manifest.statistics).for_each(|(all, own)| all.merge(own));
        if steps > 0 {
            whole.last_input = manifest.last_input.map(LastInput::among_others);
        }
        Ok(())
    }

    fn finish_merge(&mut self, _: Progress<'_>) -> Result<BuildReport, BuildError> {
        self.commit()?;
        Ok(BuildReport::new(self.info().steps, 0))
    }
}
