//! A part of a volume as a volume of its own.

use spt_core::{ChannelKind, Hints, ReadError, Region, Source, SourceExt, StepOrigin, VolumeInfo, VoxelsMut};
use std::ops::Range;
use std::path::PathBuf;

/// Which steps, voxels and channels to take. What is `None` is taken whole.
///
/// ```
/// use spt_volume::{BuildOptions, Region, Selection, Volume, demo::Waves, no_progress};
///
/// # let folder = tempfile::tempdir()?;
/// let path = folder.path().join("corner.spt");
/// let mut options = BuildOptions::default();
/// options.selection = Selection { region: Some(Region::new(0..4, 0..8, 0..8)), ..Default::default() };
/// Volume::from_source(Waves::new(2, [16; 3]))?.build(&path, &options, &no_progress)?;
/// assert_eq!(Volume::open(path)?.info().shape, [4, 8, 8]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Selection {
    /// The steps.
    pub steps: Option<Range<usize>>,
    /// The voxels.
    pub region: Option<Region>,
    /// The channels, in the order wanted.
    pub channels: Option<Vec<usize>>,
}

/// A [`Selection`] of a source. It keeps its world position and its times.
pub struct Selected<S> {
    source: S,
    info: VolumeInfo,
    first_step: usize,
    region: Region,
    channels: Vec<usize>,
    /// The store that the source reads, which it does not know itself.
    store: Option<PathBuf>,
}

impl<S: Source> Selected<S> {
    /// Takes `selection` of `source`.
    ///
    /// # Errors
    /// [`ReadError::Request`] if it is empty or reaches outside the volume.
    pub fn new(source: S, selection: &Selection) -> Result<Self, ReadError> {
        let whole = source.info();
        let steps = selection.steps.clone().unwrap_or(0..whole.steps);
        let region = selection.region.unwrap_or(whole.region());
        let all: Vec<_> = (0..whole.channels.len()).collect();
        let channels = selection.channels.clone().unwrap_or_else(|| all.clone());
        if steps.is_empty() || channels.is_empty() {
            return Err(ReadError::Request("there is no step or no channel to take".into()));
        }
        channels.iter().try_for_each(|&channel| whole.check_request(steps.end - 1, channel, region))?;
        let mut info = whole.crop(steps.clone(), region);
        info.set_channels(
            channels.iter().map(|&channel| (whole.channels[channel].clone(), whole.sample_type_of(channel))),
        );
        if channels != all && channels != [0, 1, 2] {
            info.channel_kind = ChannelKind::Fields;
        }
        Ok(Self { source, info, first_step: steps.start, region, channels, store: None })
    }

    /// Names the `store` that the steps come from, if they do.
    pub(crate) fn of_store(self, store: Option<PathBuf>) -> Self {
        Self { store, ..self }
    }

    /// Leaves out all but the first `steps`.
    pub(crate) fn truncate(&mut self, steps: usize) {
        self.info = self.info.crop(0..steps, self.info.region());
    }

    fn in_source(&self, region: Region) -> Region {
        let shifted = |corner: [usize; 3]| std::array::from_fn(|a| corner[a] + self.region.start[a]);
        Region { start: shifted(region.start), end: shifted(region.end) }
    }
}

impl<S: Source> Source for Selected<S> {
    fn info(&self) -> &VolumeInfo {
        &self.info
    }

    fn hints(&self) -> Hints<'_> {
        let first = self.first_step;
        self.source
            .hints()
            .map_steps(self.info.steps, move |step| first + step)
            // Stores keep these, to know a build that has finished or can resume.
            .with_fingerprint(move || Some(self.source.fingerprint()? ^ first as u128))
            .with_step_fingerprints(move |step| self.source.step_fingerprint(first + step))
            .derived(format!("{} {:?}", self.region, self.channels))
            .with_prefetch(move |step, channel, region| {
                self.source.prefetch(first + step, self.channels[channel], self.in_source(region))
            })
            .with_constants(move |step, channel, region| {
                self.source.constant_in(first + step, self.channels[channel], self.in_source(region))
            })
            .with_origins(move |step| {
                let index = first + step;
                self.source
                    .step_origin(index)
                    .or_else(|| Some(StepOrigin { file: self.store.clone()?, index }))
            })
    }

    fn read(&self, step: usize, channel: usize, region: Region, out: VoxelsMut<'_>) -> Result<(), ReadError> {
        self.source.read(self.first_step + step, self.channels[channel], self.in_source(region), out)
    }

    fn read_interleaved(&self, step: usize, region: Region, out: VoxelsMut<'_>) -> Result<(), ReadError> {
        match self.channels.iter().copied().eq(0..self.source.info().channels.len()) {
            true => self.source.read_interleaved(self.first_step + step, self.in_source(region), out),
            false => self.read_channel_by_channel(step, region, out),
        }
    }
}
