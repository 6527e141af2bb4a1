//! Stored samples as the values that they stand for.

use spt_core::{
    Channel, Hints, ReadError, Region, Reusable, Sample, SampleType, Source, SourceExt, VolumeInfo, Voxels,
    VoxelsMut, with_sample_type,
};

/// A source with NaN in place of fill values, and scales and offsets applied.
///
/// Integers that have either become `f32`, or `f64` from 32 bits up. Other samples keep their values.
/// A read that changes the type holds the stored samples of its box as well.
pub struct Physical<S> {
    source: S,
    info: VolumeInfo,
    stored: Reusable<Voxels>,
}

impl<S: Source> Physical<S> {
    /// Wraps `source`, and gives all its channels their common type.
    pub fn new(source: S) -> Self {
        let info = source.info();
        let common = SampleType::common((0..info.channels.len()).map(|channel| value_type(info, channel)));
        Self::of_type(source, common)
    }

    /// Wraps `source`, and leaves each channel a type of its own.
    pub fn by_channel(source: S) -> Self {
        Self::of_types(source, &value_type)
    }

    /// Wraps `source` to give `f32`, `f64`, or a type that holds the values of the channels that are read.
    pub(crate) fn of_type(source: S, sample_type: SampleType) -> Self {
        Self::of_types(source, &|_, _| sample_type)
    }

    pub(crate) fn of_types(source: S, type_of: &dyn Fn(&VolumeInfo, usize) -> SampleType) -> Self {
        let stored = source.info();
        let mut info = stored.clone();
        info.set_channels(stored.channels.iter().enumerate().map(|(index, channel)| {
            let mut channel = channel.clone();
            channel.scale = 1.0;
            channel.offset = 0.0;
            channel.fill = None;
            (channel, type_of(stored, index))
        }));
        Self { source, info, stored: Reusable::default() }
    }
}

/// The type of the physical values of one channel.
pub(crate) fn value_type(info: &VolumeInfo, channel: usize) -> SampleType {
    let stored = info.sample_type_of(channel);
    let channel = &info.channels[channel];
    let needs_floats = channel.is_scaled() || (channel.fill.is_some() && !stored.is_float());
    if needs_floats { stored.as_float() } else { stored }
}

/// Converts `from` to another type of `to` that is not a float, and holds its values.
fn widen(from: &Voxels, to: VoxelsMut<'_>) {
    const RUN: usize = 1024;
    let to_type = to.sample_type();
    let runs = from.bytes().chunks(RUN * from.sample_type().size());
    let mut values = [0.0; RUN];
    for (run, out) in runs.zip(to.into_bytes().chunks_mut(RUN * to_type.size())) {
        with_sample_type!(from.sample_type(), T => {
            values.iter_mut().zip(bytemuck::cast_slice::<u8, T>(run)).for_each(|(value, &sample)| *value = Sample::to_f64(sample));
        });
        with_sample_type!(to_type, T => {
            bytemuck::cast_slice_mut::<u8, T>(out).iter_mut().zip(values).for_each(|(out, value)| *out = Sample::from_f64(value));
        });
    }
}

fn is_physical(channel: &Channel) -> bool {
    !channel.is_scaled() && channel.fill.is_none()
}

fn physical<From: Sample, To: Sample>(channel: &Channel) -> impl Fn(From) -> To {
    let fill = channel.fill_as();
    move |sample| To::from_f64(channel.physical(sample.unmasked(fill)))
}

impl<S: Source> Source for Physical<S> {
    fn info(&self) -> &VolumeInfo {
        &self.info
    }

    fn hints(&self) -> Hints<'_> {
        self.source.hints().derived("physical")
    }

    fn read(
        &self,
        step: usize,
        index: usize,
        region: Region,
        mut out: VoxelsMut<'_>,
    ) -> Result<(), ReadError> {
        let channel = &self.source.info().channels[index];
        let stored = self.source.info().sample_type_of(index);
        if stored == out.sample_type() {
            self.source.read(step, index, region, out.reborrow())?;
            if !is_physical(channel) {
                with_sample_type!(stored, T => {
                    let convert = physical::<T, T>(channel);
                    out.into_view::<T>().mapv_inplace(|sample| if sample.to_f64().is_nan() { sample } else { convert(sample) });
                });
            }
            return Ok(());
        }
        fn assign<From: Sample, To: Sample>(from: &Voxels, to: VoxelsMut<'_>, channel: &Channel) {
            let convert = physical::<From, To>(channel);
            to.into_view::<To>().zip_mut_with(&from.view::<From>(), |to, &from| *to = convert(from));
        }
        self.stored.with(|buffer| {
            self.source.read_into(step, index, region, buffer)?;
            with_sample_type!(stored, T => match out.sample_type() {
                SampleType::F32 => assign::<T, f32>(buffer, out, channel),
                SampleType::F64 => assign::<T, f64>(buffer, out, channel),
                _ => widen(buffer, out),
            });
            Ok(())
        })
    }

    fn read_interleaved(&self, step: usize, region: Region, out: VoxelsMut<'_>) -> Result<(), ReadError> {
        let stored = self.source.info();
        match stored.sample_types().all(|own| own == self.info.sample_type)
            && stored.channels.iter().all(is_physical)
        {
            true => self.source.read_interleaved(step, region, out),
            false => self.read_channel_by_channel(step, region, out),
        }
    }
}
