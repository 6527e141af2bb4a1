//! A `.wvt` file as the build driver sees it.

use super::builder::WvtWriter;
use super::plan;
use crate::colour::Pixel;
use crate::layout::Layout;
use crate::manifest::Manifest;
use crate::page::Loss;
use crate::{Background, Coding, FORMAT, Recipe};
use serde::Serialize;
use spt_core::{Budget, ChannelKind, Progress, ReadError, Source, Statistics, VolumeInfo};
use spt_io::building::{BuildReport, Job, PartWriter, StoreWriter};
use spt_io::{BuildError, Container, ContainerWriter, Format, Part};

/// The manifest of a tree of this volume that has no layers yet.
fn empty_manifest(recipe: Recipe, info: &VolumeInfo) -> Result<Manifest, String> {
    let Recipe { coding, psnr, max_error, background } = recipe;
    info.validate()?;
    coding.check()?;
    let peak = Pixel::of(info)?.peak();
    if coding != Coding::Adaptive && (psnr.is_some() || max_error.is_some()) {
        return Err("the paper mode has a fixed number of bits, so it takes no PSNR or max error".into());
    }
    if let Some(psnr) = psnr.filter(|psnr| !(psnr.is_finite() && *psnr > 0.0)) {
        return Err(format!("a PSNR of {psnr} is not a number of decibels above 0"));
    }
    if let Some(Background { colour, .. }) = background.filter(|it| it.colour.iter().any(|&c| c > peak)) {
        return Err(format!("a background of {colour:?} is outside this volume's values, 0 to {peak}"));
    }
    let mut info = info.clone();
    info.channel_kind = ChannelKind::Colour;
    let manifest = Manifest {
        recipe,
        reductions: Layout::reductions(&info, coding)?,
        layers: Vec::new(),
        top: Vec::new(),
        statistics: info.channels.iter().map(|channel| Statistics::new(channel, info.sample_type)).collect(),
        loss: Loss::default(),
        info,
    };
    manifest.skeleton()?;
    Ok(manifest)
}

fn report(slices: usize, manifest: &Manifest, pixel: Pixel) -> BuildReport {
    let mut report = BuildReport::new(slices, 0);
    report.psnr = Some(manifest.psnr(pixel));
    report
}

impl StoreWriter for WvtWriter {
    type Recipe = Recipe;
    const FORMAT: Format = FORMAT;

    fn identity(recipe: &Recipe, info: &VolumeInfo) -> Result<impl Serialize, BuildError> {
        Ok((empty_manifest(*recipe, info).map_err(BuildError::Options)?.info, recipe))
    }

    fn budget(recipe: &Recipe, info: &VolumeInfo, memory: u64) -> Result<Budget, BuildError> {
        let skeleton = empty_manifest(*recipe, info).and_then(|manifest| manifest.skeleton());
        let (layout, format) = skeleton.map_err(BuildError::Options)?;
        Ok(plan::budget(&layout, format, memory))
    }

    fn start(
        container: ContainerWriter,
        info: &VolumeInfo,
        _: Option<Vec<f64>>,
        job: &Job<'_, Recipe>,
    ) -> Result<Self, BuildError> {
        Self::new(container, empty_manifest(*job.recipe, info).map_err(BuildError::Options)?, &job.scratch)
    }

    fn resume(
        container: ContainerWriter,
        last: &Container,
        job: &Job<'_, Recipe>,
    ) -> Result<Self, BuildError> {
        Self::new(container, Manifest::read(last)?.0, &job.scratch)
    }

    fn fill(
        &mut self,
        source: &dyn Source,
        part: Option<Part>,
        job: &Job<'_, Recipe>,
        progress: Progress<'_>,
    ) -> Result<BuildReport, BuildError> {
        let all = self.layout.levels[0].nodes[0];
        let layers = part.map_or(0..all, |part| part.share_under(self.format.coding.fanout(), all));
        let slices = self.add(source, layers, job.checkpoint_bytes, progress)?;
        if part.is_none() {
            self.add_head()?;
        }
        self.commit()?;
        Ok(report(slices, &self.manifest, self.format.pixel))
    }

    fn container(&mut self) -> &mut ContainerWriter {
        &mut self.container
    }

    fn report_of(finished: &Container) -> Result<BuildReport, ReadError> {
        let (manifest, _, format) = Manifest::read(finished)?;
        Ok(report(0, &manifest, format.pixel))
    }
}

impl PartWriter for WvtWriter {
    fn adopt(&mut self, container: &Container, part: Part, _: &VolumeInfo) -> Result<(), BuildError> {
        let (manifest, layout, format) = Manifest::read(container)?;
        let finest = manifest.layers.iter().filter(|layer| layer.level == 0).map(|layer| layer.z);
        if !finest.eq(part.share_under(format.coding.fanout(), layout.levels[0].nodes[0])) {
            return Err(container.records.corrupt("it holds other slices than its own").into());
        }
        self.manifest.adopt(manifest);
        Ok(())
    }

    fn finish_merge(&mut self, progress: Progress<'_>) -> Result<BuildReport, BuildError> {
        self.add_straddling(progress)?;
        self.add_head()?;
        self.commit()?;
        Ok(report(0, &self.manifest, self.format.pixel))
    }
}
