//! Storing a running program's steps as they are made.

use super::options::{BuildOptions, StoreKind, not_taken};
use crate::Error;
use ndarray::{ArrayView3, ArrayView4, Axis};
use spt_core::{Sample, VolumeInfo};
use std::path::Path;

/// The only writer of an `.spt` or `.tvp` store. Once a step has been pushed, it survives a crash and readers see it.
///
/// ```
/// use spt_volume::core::{SampleType, VolumeInfo};
/// use spt_volume::{Appender, BuildOptions, Volume};
///
/// # let folder = tempfile::tempdir()?;
/// let path = folder.path().join("live.spt");
/// let info = VolumeInfo::new(0, [8, 8, 8], SampleType::F32);
/// let mut store = Appender::create(&path, &info, &BuildOptions::default())?;
/// store.push(ndarray::Array3::<f32>::ones([8, 8, 8]).view(), Some(0.5))?;
/// assert_eq!(Volume::open(&path)?.info().steps, 1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Appender(Writer);

enum Writer {
    Spt(Box<ooc_build::Appender>),
    #[cfg(feature = "tvpredict")]
    Tvp(Box<tvpredict::Writer>),
}

impl Appender {
    /// Starts a store of no steps at `path`, for steps that `info` describes.
    ///
    /// # Errors
    /// If `path` exists and [`BuildOptions::replace`] is off, or the bound depends on steps that are still to come.
    pub fn create(path: &Path, info: &VolumeInfo, options: &BuildOptions) -> Result<Self, Error> {
        Ok(Self(match options.check(path)? {
            StoreKind::Spt => Writer::Spt(
                ooc_build::Appender::create(path, info, &options.with_recipe(options.spt_recipe(), None))?
                    .into(),
            ),
            #[cfg(feature = "tvpredict")]
            StoreKind::Tvp => Writer::Tvp(
                tvpredict::Writer::create(path, info, &options.with_recipe(options.tvp_recipe(), None))?
                    .into(),
            ),
            kind => return Err(not_taken(path, kind)),
        }))
    }

    /// Opens the store at `path`, to add to it.
    ///
    /// # Errors
    /// If it is not a store, has another writer, or was built with other settings than `options` names.
    pub fn open(path: &Path, options: &BuildOptions) -> Result<Self, Error> {
        Ok(Self(match options.check(path)? {
            StoreKind::Spt => Writer::Spt(
                ooc_build::Appender::open(path, &options.with_recipe(options.spt_recipe(), None))?.into(),
            ),
            #[cfg(feature = "tvpredict")]
            StoreKind::Tvp => Writer::Tvp(
                tvpredict::Writer::open(path, &options.with_recipe(options.tvp_recipe(), None))?.into(),
            ),
            kind => return Err(not_taken(path, kind)),
        }))
    }

    /// The store as it is now.
    pub fn info(&self) -> &VolumeInfo {
        match &self.0 {
            Writer::Spt(writer) => writer.info(),
            #[cfg(feature = "tvpredict")]
            Writer::Tvp(writer) => writer.info(),
        }
    }

    /// Adds one step (z, y, x) to a store of one channel, at `time` or else where the store's steps lead.
    ///
    /// # Errors
    /// If it does not belong with the store's steps, or cannot be written.
    pub fn push<T: Sample>(&mut self, step: ArrayView3<'_, T>, time: Option<f64>) -> Result<(), Error> {
        self.push_channels(step.insert_axis(Axis(3)), time)
    }

    /// As [`Appender::push`], for a step (z, y, x, c) of several channels.
    ///
    /// # Errors
    /// As [`Appender::push`].
    pub fn push_channels<T: Sample>(
        &mut self,
        step: ArrayView4<'_, T>,
        time: Option<f64>,
    ) -> Result<(), Error> {
        match &mut self.0 {
            Writer::Spt(writer) => Ok(writer.push_channels(step, time)?),
            #[cfg(feature = "tvpredict")]
            Writer::Tvp(writer) => Ok(writer.push_channels(step, time)?),
        }
    }
}
