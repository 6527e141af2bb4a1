//! Building a file, and adding steps to one that others may be reading.

use super::FileOptions;
use super::layout::{FORMAT, LONGEST, Manifest, Row, write_payload};
use super::reading::Commit;
use crate::decoder::check_size;
use crate::description::Description;
use crate::feed::Address;
use crate::{Encoder, EncoderOptions, Error, Method, Packet, Stream};
use ndarray::{ArrayView3, ArrayView4, Axis};
use spt_core::{Layer, Progress, ReadError, Sample, Source, SourceExt, VolumeInfo};
use spt_io::appending::{self, AppendError, Existing, LastInput};
use spt_io::{Container, ContainerWriter, Draft, FileBytes, Scratch, folder_of};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Rows wait for a commit, unless steps are so small that there would be more than this.
const MOST_PENDING_ROWS: usize = 2048;

/// What a build or an append did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report {
    /// Steps that were encoded.
    pub added: usize,
    /// Steps of the input that the file held already.
    pub already_held: usize,
    /// The size of the file.
    pub file_bytes: u64,
}

/// Encodes `source` into a file at `output`. Progress is in bytes, and runs again for each pass that the bound needs.
///
/// The file grows as `OUTPUT.partial`, and takes its name once it is whole. If the source has a
/// [fingerprint](Source::fingerprint), the same call resumes an unfinished build and finds a finished one done.
///
/// # Errors
/// [`Error::Exists`] if `output` holds anything else and [`FileOptions::replace`] is off. After any error, `output`
/// is as it was.
pub fn build(
    source: &dyn Source,
    output: &Path,
    options: &FileOptions,
    progress: Progress<'_>,
) -> Result<Report, Error> {
    let (info, fingerprint) = (source.info().clone(), source.fingerprint());
    let identity = options.identity(&info, fingerprint);
    let is_whole = |container: &Container| {
        Manifest::read(container).is_ok_and(|own| own.description.info.steps == info.steps)
    };
    if let Some(done) = Draft::finished(output, (FORMAT, identity), options.replace, is_whole)? {
        return Ok(Report { added: 0, already_held: info.steps, file_bytes: done.records.size() });
    }
    let options =
        &FileOptions { memory: options.memory.saturating_sub(source.working_memory()), ..options.clone() };
    check_size(&info, "encoding", Encoder::memory(&info), options.memory)?;
    Draft::open(output, FORMAT, identity)?.complete(fingerprint.is_some(), |draft| {
        let mut writer = match draft.unfinished() {
            Some(container) => Writer::resume(draft.writer(Some(&container))?, &container, output, options)?,
            None => Writer::start(
                draft.writer(None)?,
                Encoder::new(&info, options.resolve(source, progress)?)?,
                output,
                options,
            ),
        };
        let steps: Vec<_> =
            (writer.info().steps..info.steps).map(|step| (step, info.time.coordinates.at(step))).collect();
        writer.add(source, &steps, progress)
    })
}

/// The only writer of a file. Each call commits, so a reader sees whole steps only.
///
/// However the steps are divided among calls and writers, they have the packets that one build of them all gives.
pub struct Writer {
    container: ContainerWriter,
    manifest: Manifest,
    /// The rows that are not in the manifest's table yet.
    pending: Vec<Row>,
    encoder: Encoder,
    path: PathBuf,
    options: FileOptions,
}

impl Writer {
    /// Starts a file of no steps at `path`, for steps that `info` describes.
    ///
    /// # Errors
    /// If `path` exists and [`FileOptions::replace`] is off, or the bound depends on steps that are still to come.
    pub fn create(path: &Path, info: &VolumeInfo, options: &FileOptions) -> Result<Self, Error> {
        let unknown = || {
            Error::Options("the bound of steps that are still to come must be absolute, or a percentage of a given range".into())
        };
        let encoder =
            Encoder::new(info, options.with_bounds(vec![options.known_bound().ok_or_else(unknown)?]))?;
        Draft::check_free(path, options.replace)?;
        Draft::open(path, FORMAT, options.identity(info, None))?.complete(false, |draft| {
            let mut writer = Self::start(draft.writer(None)?, encoder, path, options);
            writer.commit().map(|()| writer)
        })
    }

    fn start(container: ContainerWriter, encoder: Encoder, path: &Path, options: &FileOptions) -> Self {
        let manifest = Manifest {
            description: Description::new(&encoder),
            target: options.target_or_default(),
            rows: Default::default(),
            last_input: None,
        };
        Self {
            container,
            manifest,
            pending: Vec::new(),
            encoder,
            path: path.into(),
            options: options.clone(),
        }
    }

    /// Opens the file at `path`. A percentage with no range, or a PSNR, stands for the bound that it gave the file.
    ///
    /// # Errors
    /// If it is not an intact `.tvp` file, has another writer, or was built with other settings than `options` names.
    pub fn open(path: &Path, options: &FileOptions) -> Result<Self, Error> {
        // Locking would create a file that is not there.
        FileBytes::open(path)?;
        let file = Arc::new(FileBytes::lock(path)?);
        let container = Container::open(file.clone(), FORMAT)?;
        let Manifest { description: Description { bounds, method, key_interval, .. }, target, .. } =
            Manifest::read(&container)?;
        let same_bound = |asked| {
            options.known_bound().map_or(asked == target, |asked| bounds.iter().all(|&own| own == asked))
        };
        let same_method =
            options.paper.as_ref().map_or(method == Method::Bounded || method.paper().is_some(), |paper| {
                Method::of(Some(paper)) == method
            });
        let own = match () {
            () if !same_method => format!("in {method}"),
            () if !options.target.is_none_or(same_bound) => format!("with a bound of {}", bounds[0]),
            () if options.key_interval.is_some_and(|asked| asked != key_interval) => {
                format!("with a key frame every {key_interval} steps")
            }
            () => return Self::resume(ContainerWriter::resume(file, &container)?, &container, path, options),
        };
        Err(Error::Mismatch { path: path.into(), cause: format!("the file was built {own}") })
    }

    fn resume(
        container: ContainerWriter,
        old: &Container,
        path: &Path,
        options: &FileOptions,
    ) -> Result<Self, Error> {
        let manifest = Manifest::read(old)?;
        let Description { info, method, bounds, key_interval, .. } = &manifest.description;
        let paper = options.paper.clone().or_else(|| method.paper());
        let settings = EncoderOptions {
            bounds: bounds.clone(),
            paper,
            key_interval: *key_interval,
            memory: options.memory,
        };
        let mut encoder = Encoder::new(info, settings)?;
        (info.steps.saturating_sub(2)..info.steps)
            .for_each(|step| encoder.follow_time(info.time.coordinates.at(step)));
        Ok(Self {
            container,
            manifest,
            pending: Vec::new(),
            encoder,
            path: path.into(),
            options: options.clone(),
        })
    }

    /// The file as it is now.
    pub fn info(&self) -> &VolumeInfo {
        &self.manifest.description.info
    }

    /// Adds one frame (z, y, x) to a file of one channel, at `time` or else where the file's steps lead.
    ///
    /// # Errors
    /// As [`Encoder::encode`], if `time` is not after the file's last, or if the file cannot be written.
    pub fn push<T: Sample>(&mut self, frame: ArrayView3<'_, T>, time: Option<f64>) -> Result<(), Error> {
        self.push_channels(frame.insert_axis(Axis(3)), time)
    }

    /// As [`Writer::push`], for a frame (z, y, x, c) of several channels.
    ///
    /// # Errors
    /// As [`Writer::push`].
    pub fn push_channels<T: Sample>(
        &mut self,
        frame: ArrayView4<'_, T>,
        time: Option<f64>,
    ) -> Result<(), Error> {
        let last = self.info().steps.checked_sub(1).map(|step| self.info().time.coordinates.at(step));
        if let Some((time, last)) = time.zip(last).filter(|(time, last)| time <= last) {
            return Err(Error::Mismatch {
                path: self.path.clone(),
                cause: format!("time {time} is not after the file's last, {last}"),
            });
        }
        self.add_step(0, |encoder| encoder.encode_channels(frame, time))?;
        self.manifest.last_input = None;
        self.commit()
    }

    /// Adds the steps of `source` that the file does not hold yet, as [`appending::new_steps`] finds them.
    /// Progress is in bytes.
    ///
    /// # Errors
    /// [`Error::Mismatch`] if they do not belong with the file's.
    pub fn append(&mut self, source: &dyn Source, progress: Progress<'_>) -> Result<Report, Error> {
        let steps = self.new_steps(source)?;
        self.add(source, &steps, progress)
    }

    fn new_steps(&mut self, source: &dyn Source) -> Result<Vec<(usize, f64)>, Error> {
        let memory = self.options.memory.saturating_sub(source.working_memory());
        check_size(self.info(), "encoding", Encoder::memory(self.info()), memory)?;
        let folder = self.options.scratch.clone().unwrap_or_else(|| folder_of(&self.path).into());
        let scratch = Scratch { memory: self.options.memory - crate::Decoder::memory(self.info()), folder };
        let (stream, records) = (self.stream()?, self.container.records()?);
        let Description { info, bounds, inherited, .. } = &self.manifest.description;
        // Where ε bounds nothing, the steps that are held are as good as they have turned out.
        let losses: Vec<_> =
            info.channels.iter().zip(inherited).map(|(own, before)| own.max_error - before).collect();
        let is_bounded = self.encoder.options.paper.as_ref().is_none_or(crate::Paper::bounds_error);
        let fingerprints = self.manifest.for_steps(&records, |row| row.input.get())?;
        let existing = Existing {
            source: &mut stream.reader(),
            bounds: if is_bounded { bounds } else { &losses },
            fingerprints,
            last_input: self.manifest.last_input.as_ref(),
        };
        appending::new_steps(existing, source, &scratch).map_err(|error| match error {
            AppendError::Read(error) => Error::Read(error),
            AppendError::Mismatch(cause) => Error::Mismatch { path: self.path.clone(), cause },
        })
    }

    /// Adds `steps` of `source`, each with its time stamp.
    fn add(
        &mut self,
        source: &dyn Source,
        steps: &[(usize, f64)],
        progress: Progress<'_>,
    ) -> Result<Report, Error> {
        let (already_held, total) = (source.info().steps - steps.len(), source.info().total_bytes());
        let step_bytes = self.info().step_bytes() * self.info().channels.len() as u64;
        let checkpoint = self.options.checkpoint_bytes.div_ceil(step_bytes).max(1) as usize;
        let mut committed = 0;
        for (done, &(step, time)) in (1..).zip(steps) {
            self.add_step(source.step_fingerprint(step).unwrap_or(0), |encoder| {
                Ok(encoder.encode_from(source, step, time)?)
            })?;
            let is_cancelled = progress((already_held + done) as u64 * step_bytes, total).is_break();
            if is_cancelled || done % checkpoint == 0 || done == steps.len() {
                let had_steps = self.info().steps > done - committed;
                let earlier = self.manifest.last_input.take();
                self.manifest.last_input =
                    LastInput::after(earlier.as_ref(), had_steps, source, steps[committed].0..step + 1);
                committed = done;
                self.commit()?;
            }
            if is_cancelled {
                return Err(ReadError::Cancelled.into());
            }
        }
        if self.info().steps == 0 {
            self.commit()?;
        }
        Ok(Report { added: steps.len(), already_held, file_bytes: self.container.size() })
    }

    /// Writes the packet that `encode` makes. The manifest changes only if all goes well.
    fn add_step(
        &mut self,
        input: u128,
        encode: impl FnOnce(&mut Encoder) -> Result<Packet, Error>,
    ) -> Result<(), Error> {
        if self.pending.len() >= MOST_PENDING_ROWS {
            self.flush_rows()?;
        }
        self.restore_mirror()?;
        let (packet, statistics) = self.encoder.counting(encode)?;
        let mut write = |payload: &[u8]| write_payload(&mut self.container, payload, LONGEST);
        let rows = packet.0.iter().map(|layers| {
            Ok(Row {
                entry: layers.entry,
                payloads: [write(&layers.base)?, write(&layers.refinement)?],
                input: input.into(),
            })
        });
        self.pending.extend(rows.collect::<Result<Vec<_>, Error>>()?);
        self.manifest.description.push(&self.encoder, &packet, &statistics);
        Ok(())
    }

    /// Gives the encoder the frames that a reader has after the file's last step, unless it has them.
    fn restore_mirror(&mut self) -> Result<(), Error> {
        let steps = self.info().steps;
        self.encoder.seek(steps);
        let is_ready = self.encoder.mirror.tracks.iter().all(|track| track.step() == steps.checked_sub(1));
        if is_ready || steps.is_multiple_of(self.encoder.options.key_interval) {
            return Ok(());
        }
        let stream = self.stream()?;
        for channel in 0..self.info().channels.len() {
            stream.with_frame(Address { step: steps - 1, channel, layer: Layer::Base }, |_, _| Ok(()))?;
        }
        self.encoder.mirror.tracks =
            stream.shared.playhead.with(Option::take).expect("frames were decoded").decoder.tracks;
        Ok(())
    }

    /// What has been written, for reading back.
    fn stream(&mut self) -> Result<Stream, Error> {
        self.flush_rows()?;
        Ok(Commit { records: self.container.records()?, manifest: self.manifest.clone() }
            .into_stream(None, self.options.memory)?)
    }

    fn flush_rows(&mut self) -> Result<(), Error> {
        self.manifest.rows.extend(&mut self.container, self.pending.clone())?;
        self.pending.clear();
        Ok(())
    }

    fn commit(&mut self) -> Result<(), Error> {
        self.flush_rows()?;
        Ok(self.container.commit(&self.manifest.to_bytes())?)
    }
}
