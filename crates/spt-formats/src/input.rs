//! The front door for reading.

use crate::array::{Layout, MOST_OPEN, Resources};
use crate::bytes::{DataFile, Session};
use crate::cf::VerticalFormula;
use crate::files::{self, Arrangement};
use crate::memory::MemoryPlan;
use crate::options::InputOptions;
use crate::pyramid::Pyramid;
use crate::variable::VariableSummary;
use crate::volume::Volume;
use crate::{overrides, series};
use rayon::prelude::*;
use spt_core::{
    Access, Budget, Claim, Grant, Hints, ReadError, Region, Source, SourceExt, StepOrigin, VolumeInfo,
    VoxelsMut,
};
use spt_io::is_url;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

/// The most memory for what is on its way from a server. It covers 10 Gbit/s with 100 ms of delay.
const MOST_FETCHED: u64 = 256 << 20;

/// Opens files, folders, `@list.txt` files, patterns or URLs as one volume. Only headers are read.
///
/// URLs need the feature `http` or `s3` of `spt-io`. If a file changes once it has been opened, reads fail.
///
/// # Errors
/// A [`ReadError`] that names the file and the cause, and the option that settles it if it is ambiguous.
pub fn open(inputs: &[PathBuf], options: &InputOptions) -> Result<Input, ReadError> {
    let urls: Vec<&Path> = inputs.iter().map(PathBuf::as_path).filter(|input| is_url(input)).collect();
    let fetching = Claim::new("what is fetched ahead", (!urls.is_empty()).into()).at_most(MOST_FETCHED);
    let [fetched, reader] =
        Budget::new("an input", options.memory).share([fetching, Claim::new("the reader", 1)])?;
    let remote = (!urls.is_empty()).then(|| spt_io::connect(&urls, fetched.bytes())).transpose()?;
    // From here on a URL goes by its name, so that no message or note can hold its credentials.
    let name = |input: &PathBuf| if is_url(input) { spt_io::name_of(input).into() } else { input.clone() };
    let names: Vec<PathBuf> = inputs.iter().map(name).collect();
    let own_options = InputOptions { memory: reader.bytes(), ..options.clone() };
    let opened = Session::new(remote, options.map).checked(|| open_in_session(&names, &own_options));
    let mut input = opened.map_err(|error| reader.restate(error))?;
    input.plan.working += fetched.bytes();
    input.grant = Some(reader);
    Ok(input)
}

fn open_in_session(inputs: &[PathBuf], options: &InputOptions) -> Result<Input, ReadError> {
    let mut listing = files::list(inputs, options)?;
    let (mut volume, arrangement) = match listing.is_placed_by_headers(options) {
        true => (Volume::open_together(&listing.name, &listing.paths, options)?, Arrangement::default()),
        false => series::join(&mut listing, options)?,
    };
    listing.calibrate(&mut volume.info, options);
    // Before the overrides, which change the coordinates that its levels are placed by.
    let pyramid = Pyramid::of(&mut volume);
    let Arrangement { places, .. } = &arrangement;
    overrides::apply(&mut volume.info, options, places.as_ref().map(|(role, places)| (*role, &places[..])))
        .map_err(|why| ReadError::invalid(volume.path.display(), why))?;
    let findings = &mut volume.findings;
    findings.notes.splice(0..0, listing.notes.into_iter().chain(arrangement.notes));
    findings.notes.extend(overrides::assume_spacing(&mut volume.info));
    let input = Input { pyramid, ..Input::new(volume, options.clone()) };
    // Opening a local file notes its version. What is not a file, or cannot be opened, has no voxels to mix.
    let session = Session::current();
    let unseen = input.files().par_iter().filter(|path| !is_url(path) && !session.has_seen(path));
    unseen.for_each(|path| drop(session.enter(|| DataFile::open(path))));
    Ok(input)
}

/// A user's files as a [`Source`].
pub struct Input {
    volume: Volume,
    pyramid: Option<Pyramid>,
    options: InputOptions,
    plan: MemoryPlan,
    /// The reader's part of the memory that the input was opened with, if it had to share that.
    grant: Option<Grant>,
    hash_of_files: OnceLock<Option<u128>>,
}

impl Input {
    fn new(volume: Volume, options: InputOptions) -> Self {
        let plan = MemoryPlan::new(&volume, &options);
        Self { volume, pyramid: None, options, plan, grant: None, hash_of_files: OnceLock::new() }
    }

    /// A `volume` that is in no file, so that only its owner can give it a `fingerprint`.
    pub(crate) fn of_external(
        mut volume: Volume,
        fingerprint: Option<u128>,
        options: &InputOptions,
    ) -> Result<Self, ReadError> {
        overrides::apply(&mut volume.info, options, None)
            .map_err(|why| ReadError::invalid(volume.path.display(), why))?;
        volume.findings.notes.extend(overrides::assume_spacing(&mut volume.info));
        Ok(Self { hash_of_files: fingerprint.into(), ..Self::new(volume, options.clone()) })
    }

    fn resources(&self) -> Resources<'_> {
        self.plan.resources()
    }

    /// Turns the refusal of a chunk into one that names all that the input would have to be opened with.
    fn restate(&self, error: ReadError) -> ReadError {
        let ReadError::Budget { task, needed, .. } = error else { return error };
        let needed = self.plan.tables.saturating_add(needed);
        let refusal = ReadError::Budget { task, needed, budget: self.options.memory };
        match &self.grant {
            Some(grant) => grant.restate(refusal),
            None => refusal,
        }
    }

    fn hash_of_files(&self) -> Option<u128> {
        *self.hash_of_files.get_or_init(|| files::fingerprint(self.files()).ok())
    }

    /// A hash of `files`, `detail`, and the options that decide which voxels come out of a file.
    fn hash_with_options(&self, files: u128, detail: impl fmt::Debug) -> u128 {
        let options = (&self.options.variable, self.file_axes(), &self.options.raw, self.options.fill);
        xxhash_rust::xxh3::xxh3_128(format!("{files} {detail:?} {options:?}").as_bytes())
    }

    fn hash_of_step(&self, step: usize) -> Option<u128> {
        let (first, files) = self.volume.findings.files_of_step(step);
        // One file may have many steps, and a Zarr store many files, so the hash of all is kept.
        let hash = match files.len() == self.files().len() {
            true => self.hash_of_files()?,
            false => files::fingerprint(files).ok()?,
        };
        Some(self.hash_with_options(hash, step - first))
    }

    fn origin_of(&self, step: usize) -> Option<StepOrigin> {
        let (first, files) = self.volume.findings.files_of_step(step);
        Some(StepOrigin { file: files.first()?.clone(), index: step - first })
    }

    fn start_reading(&self, step: usize, channel: usize, mut region: Region) {
        if let Access::Chunks([slices, ..]) = self.access() {
            // A layer of chunks was asked for with its first slice, and may have been read and dropped since.
            region.start[0] = region.start[0].next_multiple_of(slices).min(region.end[0]);
        }
        if !region.is_empty() && self.info().check_request(step, channel, region).is_ok() {
            self.volume.prefetch(step, channel, region, self.resources());
        }
    }

    /// Takes out the smaller copies that the file holds of itself, if it has any, to render it at once.
    pub fn take_pyramid(&mut self) -> Option<Pyramid> {
        self.pyramid.take()
    }

    /// The least [`InputOptions::memory`] that holds its list of files and the decoding of its largest chunk.
    pub fn least_memory(&self) -> u64 {
        self.grant.as_ref().map_or(self.plan.least, |grant| grant.budget_for(self.plan.least))
    }

    /// The name of the format, such as `NetCDF-4` or `OME-TIFF`.
    pub fn format(&self) -> &'static str {
        self.volume.findings.format
    }

    /// Every file that is read. A Zarr store is listed as its folder.
    pub fn files(&self) -> &[PathBuf] {
        self.volume.findings.all_files()
    }

    /// Warnings, and what had to be assumed, for the user to see.
    pub fn notes(&self) -> &[String] {
        &self.volume.findings.notes
    }

    /// The name of the variable that is read, in a format that has names.
    pub fn variable(&self) -> Option<&str> {
        self.volume.findings.variable.as_deref()
    }

    /// The variables that the file offers, or the first file of a series.
    pub fn variables(&self) -> &[VariableSummary] {
        &self.volume.findings.offered
    }

    /// Its other variables, which can be read too: coordinates, coefficients and single numbers.
    pub fn lesser_variables(&self) -> &[VariableSummary] {
        &self.volume.findings.lesser
    }

    /// How to find the true heights, if its levels follow the terrain or the pressure.
    pub fn vertical_formula(&self) -> Option<&VerticalFormula> {
        self.volume.findings.vertical.as_ref()
    }

    /// What the axes of one file were taken for, slowest first, such as `tzyx`.
    pub fn file_axes(&self) -> &str {
        &self.volume.findings.axes
    }
}

impl Source for Input {
    fn info(&self) -> &VolumeInfo {
        &self.volume.info
    }

    fn hints(&self) -> Hints<'_> {
        let access = match self.volume.layout() {
            Layout::Random => Access::Random,
            Layout::Chunks(chunk) => Access::Chunks([chunk[2], chunk[3], chunk[4]]),
            Layout::InOrder => Access::InOrder,
        };
        let slices = if self.volume.has_separate_slices() { self.plan.tasks.min(MOST_OPEN - 1) } else { 1 };
        Hints::default()
            .with_access(access)
            .with_parallel_slices(slices)
            .holding(self.plan.working)
            .remote(self.volume.fetch_window().is_some())
            .with_prefetch(|step, channel, region| self.start_reading(step, channel, region))
            .with_constants(|step, channel, region| {
                self.volume.unwritten(step, channel, region, self.resources())
            })
            .with_fingerprint(|| Some(self.hash_with_options(self.hash_of_files()?, self.info())))
            .with_step_fingerprints(|step| self.hash_of_step(step))
            .with_origins(|step| self.origin_of(step))
    }

    fn read(&self, step: usize, channel: usize, region: Region, out: VoxelsMut<'_>) -> Result<(), ReadError> {
        self.volume
            .read(step, channel, region, self.resources(), out.into())
            .map_err(|error| self.restate(error))
    }

    fn read_interleaved(&self, step: usize, region: Region, out: VoxelsMut<'_>) -> Result<(), ReadError> {
        if !self.volume.keeps_pixels() {
            return self.read_channel_by_channel(step, region, out);
        }
        let count = region.shape()[0];
        let bytes = out.into_bytes();
        let slice_bytes = bytes.len() / count;
        let run = count.div_ceil(self.parallel_slices());
        let resources = Resources { tasks: self.plan.tasks / count.div_ceil(run), ..self.resources() };
        bytes
            .par_chunks_mut(run * slice_bytes)
            .enumerate()
            .try_for_each(|(task, slices)| {
                (region.start[0] + task * run..).zip(slices.chunks_exact_mut(slice_bytes)).try_for_each(
                    |(z, out)| self.volume.read_pixels(step, region.with_range(0, z..z + 1), resources, out),
                )
            })
            .map_err(|error| self.restate(error))
    }
}

impl fmt::Debug for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Input")
            .field("path", &self.volume.path)
            .field("info", self.info())
            .finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::array::{Chunk, Chunked};
    use spt_core::SampleType;
    use std::sync::Arc;
    use std::sync::atomic::{AtomicUsize, Ordering};

    /// How often each chunk of 4 steps is decoded, on average, to read 12 steps of 4 MiB in thin slabs.
    fn decodes_per_chunk(memory: u64) -> f64 {
        let shape = [12, 1, 16, 512, 512];
        let chunk = [4, 1, 8, 128, 128];
        let count = Arc::new(AtomicUsize::new(0));
        let counter = count.clone();
        let decode = move |index: &[usize]| {
            counter.fetch_add(1, Ordering::Relaxed);
            let steps = (0..4).map(|step| vec![(4 * index[0] + step + index[4]) as u8; 8 * 128 * 128]);
            Ok(Chunk { bytes: steps.collect::<Vec<_>>().concat(), shape: chunk.into() })
        };
        let array = Box::new(Chunked::new(0, &shape, &chunk, SampleType::U8, 1, decode).unwrap());
        let info = VolumeInfo::new(12, [16, 512, 512], SampleType::U8);
        let volume = Volume::of_array(PathBuf::new(), info.clone(), Default::default(), array);
        let input = Input::new(volume, InputOptions { memory, ..Default::default() });
        for (step, slab) in
            (0..12).flat_map(|step| info.region().tiles([8, 512, 512]).map(move |slab| (step, slab)))
        {
            assert_eq!(usize::from(input.read_array::<u8>(step, 0, slab).unwrap()[[7, 511, 511]]), step + 3);
        }
        count.load(Ordering::Relaxed) as f64 / (3.0 * 2.0 * 4.0 * 4.0)
    }

    #[test]
    fn chunks_of_several_steps_are_decoded_once_if_they_fit_in_memory() {
        assert_eq!(decodes_per_chunk(64 << 20), 1.0);
    }

    #[test]
    fn chunks_of_several_steps_go_to_scratch_from_the_second_step_on_if_they_do_not() {
        assert_eq!(decodes_per_chunk(8 << 20), 4.0 / 3.0);
    }
}
