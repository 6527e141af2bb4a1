//! Stored samples as the values that they stand for.

use spt_core::{
    Channel, Hints, ReadError, Region, Reusable, Sample, SampleType, Source, SourceExt, VolumeInfo, Voxels,
    VoxelsMut, with_sample_type,
};

/// A source with NaN in place of fill values, and scales and offsets applied.
///
/// Integers that have either become `f32`, or `f64` from 32 bits up. Other samples keep their type and their bits.
/// A read that changes the type holds the stored samples of its box as well.
pub struct Physical<S> {
    source: S,
    info: VolumeInfo,
    stored: Reusable<Voxels>,
}

impl<S: Source> Physical<S> {
    /// Wraps `source`.
    pub fn new(source: S) -> Self {
        let stored = source.info().sample_type;
        let needs_floats =
            |channel: &Channel| channel.is_scaled() || (channel.fill.is_some() && !stored.is_float());
        let sample_type =
            if source.info().channels.iter().any(needs_floats) { stored.as_float() } else { stored };
        Self::of_type(source, sample_type)
    }

    /// Wraps `source` to give `f32`, `f64` or its stored type.
    pub(crate) fn of_type(source: S, sample_type: SampleType) -> Self {
        let mut info = source.info().clone();
        info.sample_type = sample_type;
        for channel in &mut info.channels {
            channel.scale = 1.0;
            channel.offset = 0.0;
            channel.fill = None;
        }
        Self { source, info, stored: Reusable::default() }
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
        let stored = self.source.info().sample_type;
        if stored == self.info.sample_type {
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
            with_sample_type!(stored, T => match self.info.sample_type {
                SampleType::F32 => assign::<T, f32>(buffer, out, channel),
                _ => assign::<T, f64>(buffer, out, channel),
            });
            Ok(())
        })
    }

    fn read_interleaved(&self, step: usize, region: Region, out: VoxelsMut<'_>) -> Result<(), ReadError> {
        let stored = self.source.info();
        match stored.sample_type == self.info.sample_type && stored.channels.iter().all(is_physical) {
            true => self.source.read_interleaved(step, region, out),
            false => self.read_channel_by_channel(step, region, out),
        }
    }
}
