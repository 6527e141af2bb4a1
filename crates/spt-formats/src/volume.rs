//! A variable whose dimensions have become the axes of a volume.

use crate::array::{Array, Block, Layout, Resources, Selection};
use crate::axes::assign_roles;
use crate::bytes::Session;
use crate::carried;
use crate::fault::{Fault, Result, blaming, invalid};
use crate::formats;
use crate::mask::Mask;
use crate::options::{InputOptions, Role};
use crate::text::joined;
use crate::units::{length_factor, rescale, unify_lengths};
use crate::variable::{Dimension, Findings, Variable};
use spt_core::{AnySample, ChannelKind, ReadError, Region, SampleType, VolumeInfo, with_sample_type};
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(crate) struct Volume {
    /// What its errors are about.
    pub path: PathBuf,
    pub info: VolumeInfo,
    pub findings: Findings,
    /// Smaller copies, finest first.
    pub levels: Vec<Volume>,
    array: Box<dyn Array>,
    /// Those of the array. Several may make up the channels.
    dimensions: Vec<Extent>,
    mask: Option<Mask>,
    session: Arc<Session>,
}

/// What is kept of a [`Dimension`] once its axis is in the volume's description.
#[derive(PartialEq)]
struct Extent {
    role: Option<Role>,
    len: usize,
}

impl Volume {
    /// Reads the header of one file.
    pub fn open(path: &Path, options: &InputOptions) -> Result<Self, ReadError> {
        blaming(path, || Self::named(path, formats::open(path, options)?, options))
    }

    /// Reads the headers of files that say themselves how they make a volume. Errors call them all `name`.
    pub fn open_together(name: &Path, paths: &[PathBuf], options: &InputOptions) -> Result<Self, ReadError> {
        blaming(name, || Self::named(name, formats::open_together(paths, options)?, options))
    }

    pub fn named(path: &Path, mut variable: Variable, options: &InputOptions) -> Result<Self> {
        assign_roles(&mut variable, options.axes.as_ref())?;
        unify_lengths(&mut variable.dimensions);
        options.fill.map(|value| variable.also_missing(value)).transpose()?;
        let levels = std::mem::take(&mut variable.levels).into_iter();
        let levels = levels.map(|level| Self::named(path, level, options)).collect::<Result<_>>()?;
        let info = describe(&variable)?;
        let Variable { dimensions, array, mask, mut findings, .. } = variable;
        findings.axes = joined(dimensions.iter().filter_map(|dimension| dimension.role), "");
        let dimensions = dimensions.iter().map(|&Dimension { role, len, .. }| Extent { role, len }).collect();
        Ok(Self {
            path: path.into(),
            info,
            findings,
            levels,
            array,
            dimensions,
            mask,
            session: Session::current(),
        })
    }

    /// A volume whose array has the dimensions t, c, z, y and x.
    pub fn of_array(path: PathBuf, info: VolumeInfo, findings: Findings, array: Box<dyn Array>) -> Self {
        let [nz, ny, nx] = info.shape;
        let dimensions = Role::ALL.map(Some).into_iter().zip([info.steps, info.channels.len(), nz, ny, nx]);
        Self {
            path,
            dimensions: dimensions.map(|(role, len)| Extent { role, len }).collect(),
            info,
            findings,
            levels: Vec::new(),
            array,
            mask: None,
            session: Session::current(),
        }
    }

    fn select<'a>(
        &self,
        step: usize,
        mut channel: usize,
        region: Region,
        resources: Resources<'a>,
    ) -> Selection<'a> {
        let mut corner = vec![0; self.dimensions.len()];
        for (start, &Extent { role, len }) in corner.iter_mut().zip(&self.dimensions).rev() {
            match (role, role.and_then(Role::space_axis)) {
                (_, Some(axis)) => *start = region.start[axis],
                (Some(Role::Time), _) => *start = step,
                _ => {
                    *start = channel % len;
                    channel /= len;
                }
            }
        }
        let find = |role| self.dimensions.iter().position(|dimension| dimension.role == Some(role));
        let dimensions = Role::SPACE.map(find);
        let time = find(Role::Time);
        Selection { corner, shape: region.shape(), dimensions, time, resources }
    }

    /// Does `work` on the samples. It fails if a file has changed meanwhile.
    fn reading(&self, work: impl FnOnce() -> Result<()>) -> Result<(), ReadError> {
        self.session.checked(|| blaming(&self.path, work))
    }

    pub fn read(
        &self,
        step: usize,
        channel: usize,
        region: Region,
        resources: Resources<'_>,
        mut out: Block<'_>,
    ) -> Result<(), ReadError> {
        self.reading(|| {
            resources.admit(self.task_memory())?;
            self.array.read(&self.select(step, channel, region, resources), out.reborrow())
        })?;
        self.mask.as_ref().inspect(|mask| mask.apply(&mut out));
        Ok(())
    }

    /// Whether a slice's channels lie side by side, and are decoded together and with no other slice's.
    pub fn keeps_pixels(&self) -> bool {
        let channels = self.info.channels.len();
        let is_flat = |chunk: &[usize]| chunk[..3] == [1, channels, 1];
        self.array.pictures().is_some()
            || (self.dimensions.last() == Some(&Extent { role: Some(Role::Channel), len: channels })
                && self.mask.is_none()
                && if let Layout::Chunks(chunk) = self.layout() { is_flat(&chunk) } else { true })
    }

    /// Whether its slices can be decoded at the same time.
    pub fn has_separate_slices(&self) -> bool {
        !matches!(self.layout(), Layout::InOrder)
            || self.array.pictures().is_some_and(|files| files.are_slices())
    }

    /// Fills `out` with the interleaved channels of a box of one `slice`, if it [keeps](Self::keeps_pixels) them so.
    pub fn read_pixels(
        &self,
        step: usize,
        slice: Region,
        resources: Resources<'_>,
        out: &mut [u8],
    ) -> Result<(), ReadError> {
        self.reading(|| {
            if let Some(files) = self.array.pictures() {
                return files.read_pixels(step, slice, resources, out);
            }
            resources.admit(self.task_memory())?;
            // The box extends along y, x and the channels, in place of z, y and x.
            let mut selection = self.select(step, 0, slice, resources);
            let [_, ny, nx] = selection.shape;
            let [_, y, x] = selection.dimensions;
            selection.shape = [ny, nx, self.info.channels.len()];
            selection.dimensions = [y, x, Some(self.dimensions.len() - 1)];
            self.array.read(&selection, Block::new(out, selection.shape, self.info.sample_type.size()))
        })
    }

    /// The sample that fills `region`, if it was never written.
    pub fn unwritten(
        &self,
        step: usize,
        channel: usize,
        region: Region,
        resources: Resources<'_>,
    ) -> Option<AnySample> {
        let selection = self.select(step, channel, region, resources);
        let sample_type = self.info.sample_type;
        let bytes = self.session.enter(|| self.array.unwritten(&selection, sample_type.size()));
        let bytes = bytes.filter(|_| self.mask.is_none())?;
        with_sample_type!(sample_type, T => bytemuck::try_pod_read_unaligned::<T>(&bytes).ok().map(AnySample::new))
    }

    pub fn prefetch(&self, step: usize, channel: usize, region: Region, resources: Resources<'_>) {
        self.session.enter(|| self.array.prefetch(&self.select(step, channel, region, resources)));
    }

    /// Starts fetching what is about to be read from a server, before all that was only prefetched.
    pub fn expedite(&self, step: usize, channel: usize, region: Region, resources: Resources<'_>) {
        self.session.enter(|| self.array.expedite(&self.select(step, channel, region, resources)));
    }

    /// The most bytes that are fetched ahead, if the input is on a server.
    pub fn fetch_window(&self) -> Option<u64> {
        self.session.remote().map(|files| files.window())
    }

    /// The layout of the array, with any chunk as (t, c, z, y, x).
    pub fn layout(&self) -> Layout {
        let layout = self.array.layout();
        let Layout::Chunks(chunk) = &layout else { return layout };
        let along = |role| {
            self.dimensions
                .iter()
                .zip(chunk)
                .filter(|(d, _)| d.role == Some(role))
                .map(|(_, len)| len)
                .product()
        };
        Layout::Chunks(Role::ALL.map(along).to_vec())
    }

    pub fn task_memory(&self) -> u64 {
        self.array.task_memory()
    }
}

fn describe(variable: &Variable) -> Result<VolumeInfo> {
    let with_role = |role| variable.dimensions.iter().filter(move |dimension| dimension.role == Some(role));
    let only = |role| with_role(role).next().cloned().unwrap_or(Dimension::unnamed(1));
    let time = only(Role::Time);
    let space = Role::SPACE.map(only);
    let mut info = VolumeInfo::new(time.len, space.each_ref().map(|d| d.len), variable.sample_type);
    let is_flat = space[0].role.is_none();
    info.axes = space.map(|dimension| dimension.axis);
    if let Some(mut level) = variable.elevation.clone().filter(|_| is_flat) {
        if let Some(factor) = length_factor(&level.units, &info.axes[2].units) {
            rescale(&mut level.coordinates, factor, 0.0);
            level.units.clone_from(&info.axes[2].units);
        }
        info.axes[0] = level;
    }
    let stamps = variable.instant.clone().filter(|_| time.role.is_none()).unwrap_or(time.axis);
    info.time.units = stamps.units;
    info.time.coordinates = stamps.coordinates;
    info.time.calendar = variable.calendar.clone();
    info.affine = variable.affine;
    info.attributes = variable.attributes.clone();
    if variable.first_row_on_top {
        info.put_first_row_on_top();
    }

    let count: usize = with_role(Role::Channel).map(|dimension| dimension.len).product();
    if count > VolumeInfo::MAX_CHANNELS {
        return Err(invalid!("{count} channels are more than the limit of {}", VolumeInfo::MAX_CHANNELS));
    }
    info.channels = variable.channels.clone();
    if info.channels.len() != count {
        let model = variable.channels.first().cloned().unwrap_or_default();
        info.channels = vec![model.clone(); count];
        for (c, channel) in info.channels.iter_mut().enumerate().filter(|_| !model.name.is_empty()) {
            channel.name = format!("{} {c}", model.name);
        }
    }
    let interleaved = variable.dimensions.last().is_some_and(|last| last.role == Some(Role::Channel));
    let colour = variable.colour.unwrap_or(interleaved && info.sample_type == SampleType::U8);
    if colour && (3..=4).contains(&count) {
        info.channel_kind = ChannelKind::Colour;
    }
    let vector = variable.findings.variable.as_deref().filter(|_| variable.findings.may_be_vector);
    if let Some(name) =
        vector.filter(|_| (2..=3).contains(&count) && info.channel_kind == ChannelKind::Fields)
    {
        let vector = name.rsplit('/').next().unwrap_or(name).to_owned();
        info.channels
            .iter_mut()
            .for_each(|channel| channel.role = spt_core::Role::Component { vector: vector.clone() });
    }
    carried::restore(&mut info);
    info.validate().map_err(Fault::Invalid)?;
    Ok(info)
}
