//! A `.tvp` file as the build driver sees it.

use super::layout::{FORMAT, LONGEST, Manifest, Row, Target, write_payload};
use super::reading::Commit;
use super::recipe::{FileOptions, Recipe};
use crate::description::Description;
use crate::feed::Address;
use crate::packet::Layers;
use crate::{Decoder, Encoder, EncoderOptions, Method, Stream, search_psnr};
use serde::Serialize;
use spt_core::{
    Bound, Budget, Layer, Progress, ReadError, Source, SourceExt, Statistics, ValueRange, VolumeInfo, Voxels,
};
use spt_io::appending::{Existing, LastInput};
use spt_io::building::{self, BuildReport, Job, NewSteps, StepWriter, StoreWriter, pipeline};
use spt_io::{BuildError, Container, ContainerWriter, Format, Part, Scratch};
use std::ops::Range;
use std::path::Path;

/// Rows wait for a commit, unless steps are so small that there would be more than this.
const MOST_PENDING_ROWS: usize = 2048;

/// The only writer of a `.tvp` file, to which it adds steps while others read. See [`building::Appender`].
pub type Writer = building::Appender<TvpWriter>;

/// Encodes `source` into a file at `output`. It resumes and fails as [`building::build`] says.
pub fn build(
    source: &dyn Source,
    output: &Path,
    options: &FileOptions,
    progress: Progress<'_>,
) -> Result<BuildReport, BuildError> {
    building::build::<TvpWriter>(source, output, options, progress)
}

/// A `.tvp` file that is open for writing.
pub struct TvpWriter {
    file: File,
    encoder: Encoder,
    /// The buffers of the pipeline: two if there is memory to read and write beside the encoder, and else one.
    frames: Vec<Frame>,
    scratch: Scratch,
}

/// The half of a writer that takes packets.
struct File {
    container: ContainerWriter,
    manifest: Manifest,
    /// The rows that are not in the manifest's table yet.
    pending: Vec<Row>,
}

/// One channel of one step of the input.
#[derive(Default)]
struct Frame {
    step: usize,
    channel: usize,
    voxels: Voxels,
}

/// A [`Frame`] once it is encoded.
struct Encoded {
    step: usize,
    layers: Layers,
    statistics: Statistics,
}

impl TvpWriter {
    fn new(container: ContainerWriter, manifest: Manifest, encoder: Encoder, job: &Job<'_, Recipe>) -> Self {
        let file = File { container, manifest, pending: Vec::new() };
        Self { file, encoder, frames: Vec::new(), scratch: job.scratch.clone() }
    }

    /// The memory that is left beside the encoder and `source`.
    fn spare_memory(&self, source: &dyn Source) -> Result<u64, ReadError> {
        Encoder::budget(self.info(), self.scratch.memory)?.need("the input", source.working_memory()).rest()
    }

    /// Encodes and writes `steps`. The manifest takes each only once it is whole.
    fn add_group(&mut self, new: &NewSteps<'_>, steps: Range<usize>) -> Result<(), BuildError> {
        self.restore_mirror()?;
        let Self { file, encoder, frames, .. } = self;
        let NewSteps { source, time_of, progress, .. } = *new;
        let info = source.info();
        let channels = info.channels.len();
        let bounds_error = encoder.bounds_error();
        let step_bytes = new.step_bytes();
        let report = |done: usize| match progress(done as u64 * step_bytes, info.steps as u64 * step_bytes)
            .is_break()
        {
            true => Err(BuildError::from(ReadError::Cancelled)),
            false => Ok(()),
        };

        let read = |(step, channel): (usize, usize), frame: &mut Frame| {
            // A cancelled build reads no more, and keeps every step that it has read.
            if channel == 0 && step > steps.start {
                report(step)?;
            }
            frame.step = step;
            frame.channel = channel;
            Ok(Encoder::read_frame(source, step, channel, &mut frame.voxels)?)
        };
        let encode = |&mut Frame { step, channel, ref voxels }: &mut Frame| {
            let statistics =
                Statistics::of_bytes(&info.channels[channel], voxels.sample_type(), voxels.bytes());
            Ok(Encoded { step, layers: encoder.encode_frame(channel, voxels, time_of(step))?, statistics })
        };
        // Of the channels of the step in hand.
        let mut rows = Vec::new();
        let mut counted = Vec::new();
        let write = |Encoded { step, layers, statistics }| -> Result<(), BuildError> {
            if rows.is_empty() && file.pending.len() >= MOST_PENDING_ROWS {
                file.flush_rows()?;
            }
            let mut write = |payload: &[u8]| write_payload(&mut file.container, payload, LONGEST);
            let payloads = [write(&layers.base)?, write(&layers.refinement)?];
            rows.push(Row {
                entry: layers.entry,
                payloads,
                input: source.step_fingerprint(step).unwrap_or(0).into(),
            });
            counted.push(statistics);
            if rows.len() == channels {
                let entries: Vec<_> = rows.iter().map(|row| row.entry).collect();
                file.manifest.description.push(&entries, &std::mem::take(&mut counted), bounds_error);
                file.pending.append(&mut rows);
            }
            Ok(())
        };
        let items = steps.clone().flat_map(|step| (0..channels).map(move |channel| (step, channel)));
        pipeline(items, frames, read, encode, write)?;
        report(steps.end)
    }

    /// Gives the encoder the frames that a reader has after the file's last step, unless it has them.
    fn restore_mirror(&mut self) -> Result<(), BuildError> {
        let steps = self.info().steps;
        self.encoder.seek(steps);
        let is_ready =
            self.encoder.mirror.references.iter().all(|reference| reference.step() == steps.checked_sub(1));
        if is_ready || steps.is_multiple_of(self.encoder.options.key_interval) {
            return Ok(());
        }
        let stream = self.file.stream(self.scratch.memory)?;
        for channel in 0..self.info().channels.len() {
            stream.with_frame(Address { step: steps - 1, channel, layer: Layer::Base }, |_, _| Ok(()))?;
        }
        self.encoder.mirror.references =
            stream.shared.playhead.with(Option::take).expect("frames were decoded").decoder.references;
        Ok(())
    }
}

impl File {
    /// What has been written, to be read back in `memory` bytes.
    fn stream(&mut self, memory: u64) -> Result<Stream, BuildError> {
        self.flush_rows()?;
        Ok(Commit { records: self.container.records()?, manifest: self.manifest.clone() }
            .into_stream(None, memory)?)
    }

    fn flush_rows(&mut self) -> Result<(), BuildError> {
        self.manifest.rows.extend(&mut self.container, self.pending.clone())?;
        self.pending.clear();
        Ok(())
    }
}

impl StoreWriter for TvpWriter {
    type Recipe = Recipe;
    const FORMAT: Format = FORMAT;

    fn identity(recipe: &Recipe, info: &VolumeInfo) -> Result<impl Serialize, BuildError> {
        /// The bounds of single channels are left out if there are none.
        #[derive(Serialize)]
        struct Identity<'a>(
            &'a VolumeInfo,
            Target,
            Option<ValueRange>,
            Method,
            usize,
            #[serde(skip_serializing_if = "Vec::is_empty")] Vec<Bound>,
        );

        let method = Method::of(recipe.paper.as_ref());
        let each = recipe.limits().check(info)?;
        Ok(Identity(info, recipe.target()?, recipe.range, method, recipe.key_interval_or_default(), each))
    }

    fn budget(_: &Recipe, info: &VolumeInfo, memory: u64) -> Result<Budget, BuildError> {
        /// What is on its way to the disk, and the rows of the index.
        const FILE_BYTES: u64 = 2 << 20;
        Ok(Encoder::budget(info, memory)?.need("the file's buffers", FILE_BYTES))
    }

    fn needs_first_pass(recipe: &Recipe) -> bool {
        recipe.psnr.is_some() || recipe.limits().need_voxels()
    }

    fn first_pass(
        source: &dyn Source,
        job: &Job<'_, Recipe>,
        progress: Progress<'_>,
    ) -> Result<Vec<f64>, BuildError> {
        let recipe = job.recipe;
        let Some(decibels) = recipe.psnr else {
            return recipe.limits().measure(source, &job.scratch, progress);
        };
        let ranges = recipe.limits().ranges(source, &job.scratch, progress)?;
        let options = recipe.encoder_options(Vec::new(), job.scratch.memory);
        Ok(search_psnr(source, &options, &ranges, decibels, progress)?)
    }

    fn start(
        container: ContainerWriter,
        info: &VolumeInfo,
        bounds: Option<Vec<f64>>,
        job: &Job<'_, Recipe>,
    ) -> Result<Self, BuildError> {
        let bounds = bounds.map_or_else(|| job.recipe.limits().resolve(info, &[]), Ok)?;
        let encoder = Encoder::new(info, job.recipe.encoder_options(bounds, job.scratch.memory))?;
        let manifest = Manifest {
            description: Description::new(&encoder),
            target: job.recipe.target()?,
            asked: job.recipe.limits().check(info)?,
            rows: Default::default(),
            last_input: None,
        };
        Ok(Self::new(container, manifest, encoder, job))
    }

    fn resume(
        container: ContainerWriter,
        last: &Container,
        job: &Job<'_, Recipe>,
    ) -> Result<Self, BuildError> {
        let manifest = Manifest::read(last)?;
        let own = &manifest.description;
        let options = EncoderOptions {
            bounds: own.bounds.clone(),
            paper: job.recipe.paper.clone().or_else(|| own.method.paper()),
            key_interval: own.key_interval,
            memory: job.scratch.memory,
        };
        let mut encoder = Encoder::new(&own.info, options)?;
        if !container.format().has(Format::COMPACT_CODINGS) {
            encoder.codings = spt_codec::Codings::Quick;
        }
        Ok(Self::new(container, manifest, encoder, job))
    }

    /// A stream is built in order by one process, so it has no parts.
    fn fill(
        &mut self,
        source: &dyn Source,
        _: Option<Part>,
        job: &Job<'_, Recipe>,
        progress: Progress<'_>,
    ) -> Result<BuildReport, BuildError> {
        let info = source.info();
        let missing = NewSteps {
            source,
            steps: self.info().steps..info.steps,
            time_of: &|step| info.time.coordinates.at(step),
            checkpoint_bytes: job.checkpoint_bytes,
            progress,
        };
        missing.add_to(self)
    }

    fn container(&mut self) -> &mut ContainerWriter {
        &mut self.file.container
    }

    fn report_of(finished: &Container) -> Result<BuildReport, ReadError> {
        Ok(BuildReport::new(0, Manifest::read(finished)?.description.info.steps))
    }
}

impl StepWriter for TvpWriter {
    fn info(&self) -> &VolumeInfo {
        &self.file.manifest.description.info
    }

    fn conflict_with(&self, recipe: &Recipe) -> Option<String> {
        let Manifest { description: own, target, asked, .. } = &self.file.manifest;
        let percent = if let Target::Percent(percent) = *target { Some(percent) } else { None };
        let has_other_bound = match recipe.psnr {
            Some(_) => (recipe.target().ok() != Some(*target)).then_some(0),
            None => recipe.limits().conflict(&own.info, &own.bounds, asked, percent),
        };
        // The encoder has the mode that was asked for, or else the file's if that is one that we know.
        if Method::of(self.encoder.options.paper.as_ref()) != own.method {
            Some(format!("in {}", own.method))
        } else if let Some(channel) = has_other_bound {
            let whose = if own.bounds.len() > 1 {
                format!(" for {}", own.info.channel_label(channel))
            } else {
                String::new()
            };
            Some(format!("with a bound of {}{whose}", own.bounds[channel]))
        } else if recipe.key_interval.is_some_and(|asked| asked != own.key_interval) {
            Some(format!("with a key frame every {} steps", own.key_interval))
        } else {
            None
        }
    }

    fn existing(&mut self, source: &dyn Source) -> Result<Existing, BuildError> {
        self.spare_memory(source)?;
        let stream = self.file.stream(self.scratch.memory)?;
        let File { container, manifest, .. } = &mut self.file;
        let Description { info, bounds, inherited, .. } = &manifest.description;
        // Where ε bounds nothing, the steps that are held are as good as they have turned out.
        let losses = info.channels.iter().zip(inherited).map(|(own, before)| own.max_error - before);
        Ok(Existing {
            source: Box::new(stream.reader()),
            bounds: if self.encoder.bounds_error() { bounds.clone() } else { losses.collect() },
            fingerprints: manifest.for_steps(&container.records()?, |row| row.input.get())?,
            last_input: manifest.last_input.clone(),
            scratch: self.scratch.with_memory(self.scratch.memory - Decoder::memory(info)),
        })
    }

    fn add(&mut self, new: &NewSteps<'_>) -> Result<u64, BuildError> {
        // The stages overlap if there is room for another frame, and for another packet of noise.
        let has_room = self.spare_memory(new.source)? >= 2 * self.info().step_bytes();
        self.frames.resize_with(if has_room { 2 } else { 1 }, Frame::default);
        new.in_groups(self, usize::MAX, |writer, steps| writer.add_group(new, steps))?;
        Ok(0)
    }

    fn last_input(&mut self) -> &mut Option<LastInput> {
        &mut self.file.manifest.last_input
    }

    fn commit(&mut self) -> Result<(), BuildError> {
        self.file.flush_rows()?;
        Ok(self.file.container.commit(&self.file.manifest.to_bytes())?)
    }
}
