//! An ndarray as a [`Source`].

use crate::{Channel, Hints, ReadError, Region, Sample, Source, VolumeInfo, VoxelsMut};
use ndarray::{ArrayBase, Axis, CowArray, Data, Ix3, Ix4, Ix5, s};

/// A volume that is already in memory, borrowed or owned.
#[derive(Clone, Debug)]
pub struct ArraySource<'a, T> {
    /// Indexed (t, z, y, x, c).
    array: CowArray<'a, T, Ix5>,
    info: VolumeInfo,
}

impl<'a, T: Sample> ArraySource<'a, T> {
    /// One step, indexed (z, y, x).
    ///
    /// # Errors
    /// If the array is empty or beyond the limits of [`VolumeInfo`].
    pub fn volume<D: Data>(array: ArrayBase<D, Ix3>) -> Result<Self, ReadError>
    where
        ArrayBase<D, Ix5>: Into<CowArray<'a, T, Ix5>>,
    {
        Self::series(array.insert_axis(Axis(0)))
    }

    /// A series, indexed (t, z, y, x).
    ///
    /// # Errors
    /// If the array is empty or beyond the limits of [`VolumeInfo`].
    pub fn series<D: Data>(array: ArrayBase<D, Ix4>) -> Result<Self, ReadError>
    where
        ArrayBase<D, Ix5>: Into<CowArray<'a, T, Ix5>>,
    {
        Self::channels(array.insert_axis(Axis(4)))
    }

    /// A series with several channels, indexed (t, z, y, x, c).
    ///
    /// # Errors
    /// If the array is empty or beyond the limits of [`VolumeInfo`].
    pub fn channels(array: impl Into<CowArray<'a, T, Ix5>>) -> Result<Self, ReadError> {
        let array = array.into();
        let (steps, z, y, x, channels) = array.dim();
        let info = VolumeInfo::new(steps, [z, y, x], T::TYPE);
        Self { array, info }.describe(|info| info.channels = vec![Channel::default(); channels])
    }

    /// Lets `edit` add coordinates, units and the like.
    ///
    /// # Errors
    /// If the result is not valid, or no longer describes the array.
    pub fn describe(mut self, edit: impl FnOnce(&mut VolumeInfo)) -> Result<Self, ReadError> {
        edit(&mut self.info);
        self.info.validate().map_err(|why| ReadError::invalid("array", why))?;
        let VolumeInfo { steps, shape: [z, y, x], sample_type, ref channels, .. } = self.info;
        if (steps, z, y, x, channels.len()) != self.array.dim()
            || sample_type != T::TYPE
            || self.info.has_mixed_types()
        {
            return Err(ReadError::invalid("array", "its description has another shape or sample type"));
        }
        Ok(self)
    }
}

impl<T: Sample> Source for ArraySource<'_, T> {
    fn info(&self) -> &VolumeInfo {
        &self.info
    }

    fn hints(&self) -> Hints<'_> {
        Hints::default()
    }

    fn read(&self, step: usize, channel: usize, region: Region, out: VoxelsMut<'_>) -> Result<(), ReadError> {
        out.into_view().assign(&self.array.slice(s![step, .., .., .., channel]).slice(region.slice()));
        Ok(())
    }
}
