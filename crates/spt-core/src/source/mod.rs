//! Volumes that can be read a box at a time.

mod access;
mod array;
mod bricks;
mod hints;
mod reusable;

pub use access::Access;
pub use array::ArraySource;
pub use bricks::SourceBricks;
pub use hints::{Hints, StepOrigin};
pub use reusable::Reusable;

use crate::{AnySample, ReadError, Region, Sample, VolumeInfo, Voxels, VoxelsMut, with_sample_type};
use ndarray::{Array3, s};
use std::sync::Arc;

/// A volume that hands out boxes of one step and channel.
///
/// Any number of threads may read at once, and a read may use the caller's rayon pool. So a read must never wait
/// for a lock that is held across rayon work: a thread that waits for its parallel work runs other jobs, which may
/// want the same lock. Buffers and decoders that are worth keeping between reads go in a [`Reusable`].
///
/// A source that wraps another starts from that one's [`Hints`], and says what it changes:
///
/// ```
/// use spt_core::{ArraySource, Hints, ReadError, Region, Source, SourceExt, VolumeInfo, VoxelsMut};
///
/// struct Doubled<S>(S);
///
/// impl<S: Source> Source for Doubled<S> {
///     fn info(&self) -> &VolumeInfo {
///         self.0.info()
///     }
///
///     fn hints(&self) -> Hints<'_> {
///         self.0.hints().derived("doubled")
///     }
///
///     fn read(&self, step: usize, channel: usize, region: Region, mut out: VoxelsMut<'_>) -> Result<(), ReadError> {
///         self.0.read(step, channel, region, out.reborrow())?;
///         out.into_view::<f32>().mapv_inplace(|value| 2.0 * value);
///         Ok(())
///     }
/// }
///
/// let twos = Doubled(ArraySource::volume(ndarray::Array3::<f32>::ones((2, 3, 4)))?);
/// assert_eq!(twos.read_array::<f32>(0, 0, twos.info().region())?.sum(), 48.0);
/// # Ok::<(), ReadError>(())
/// ```
pub trait Source: Send + Sync {
    /// What the volume is.
    fn info(&self) -> &VolumeInfo;

    /// How it likes to be read, and what is known of it without reading. [`Hints::default`] suits a source that has
    /// nothing to say. It is called often, so anything slow belongs in the hints' closures.
    fn hints(&self) -> Hints<'_>;

    /// Fills `out` with the stored samples of `region`.
    ///
    /// The request is inside the volume, and `out` has the region's shape and the channel's sample type:
    /// [`SourceExt`] has the checked forms. A missing voxel is NaN or the channel's fill value.
    ///
    /// # Errors
    /// A [`ReadError`] that names the file and the cause.
    fn read(&self, step: usize, channel: usize, region: Region, out: VoxelsMut<'_>) -> Result<(), ReadError>;

    /// Fills `out` with every channel of `region`, a voxel's samples side by side, so that its rows are as many
    /// times longer as there are channels. A source that keeps them so decodes them only once.
    ///
    /// # Errors
    /// As [`Source::read`].
    fn read_interleaved(&self, step: usize, region: Region, out: VoxelsMut<'_>) -> Result<(), ReadError> {
        self.read_channel_by_channel(step, region, out)
    }
}

macro_rules! forward_source {
    ($($pointer:ty),*) => {$(
        impl<S: Source + ?Sized> Source for $pointer {
            fn info(&self) -> &VolumeInfo {
                (**self).info()
            }
            fn hints(&self) -> Hints<'_> {
                (**self).hints()
            }
            fn read(&self, step: usize, channel: usize, region: Region, out: VoxelsMut<'_>)
            -> Result<(), ReadError> {
                (**self).read(step, channel, region, out)
            }
            fn read_interleaved(&self, step: usize, region: Region, out: VoxelsMut<'_>)
            -> Result<(), ReadError> {
                (**self).read_interleaved(step, region, out)
            }
        }
    )*};
}

forward_source!(&S, &mut S, Box<S>, Arc<S>);

/// Checked reads from any [`Source`], and its [`Hints`] one at a time.
pub trait SourceExt: Source {
    /// Reads the stored samples of `region` into a new array.
    ///
    /// # Errors
    /// [`ReadError::Request`] if the request is outside the volume or `T` is not its sample type.
    fn read_array<T: Sample>(
        &self,
        step: usize,
        channel: usize,
        region: Region,
    ) -> Result<Array3<T>, ReadError> {
        self.info().check_request(step, channel, region)?;
        let stored = self.info().sample_type_of(channel);
        if stored != T::TYPE {
            return Err(ReadError::Request(format!("the volume holds {stored}, not {}", T::TYPE)));
        }
        let mut array = Array3::default(region.shape());
        self.read(step, channel, region, VoxelsMut::new(array.view_mut()))?;
        Ok(array)
    }

    /// Reads `region` into `buffer`, which takes its shape and the channel's sample type.
    ///
    /// # Errors
    /// [`ReadError::Request`] if the request is outside the volume.
    fn read_into(
        &self,
        step: usize,
        channel: usize,
        region: Region,
        buffer: &mut Voxels,
    ) -> Result<(), ReadError> {
        self.info().check_request(step, channel, region)?;
        buffer.reshape(self.info().sample_type_of(channel), region.shape());
        self.read(step, channel, region, buffer.as_mut())
    }

    /// Does what [`Source::read_interleaved`] does, with one read for each channel.
    ///
    /// # Errors
    /// [`ReadError::Request`] if the request is outside the volume, or the channels differ in type.
    fn read_channel_by_channel(
        &self,
        step: usize,
        region: Region,
        out: VoxelsMut<'_>,
    ) -> Result<(), ReadError> {
        if self.info().has_mixed_types() {
            return Err(ReadError::Request("channels of different types cannot be interleaved".into()));
        }
        let channels = self.info().channels.len();
        let mut plane = Voxels::default();
        with_sample_type!(out.sample_type(), T => {
            let mut out = out.into_view::<T>();
            for channel in 0..channels {
                self.read_into(step, channel, region, &mut plane)?;
                out.slice_mut(s![.., .., channel..;channels]).assign(&plane.view());
            }
        });
        Ok(())
    }

    /// Its [`Hints::access`].
    fn access(&self) -> Access {
        self.hints().access
    }

    /// Its [`Hints::parallel_slices`].
    fn parallel_slices(&self) -> usize {
        self.hints().parallel_slices
    }

    /// Its [`Hints::working_memory`].
    fn working_memory(&self) -> u64 {
        self.hints().working_memory
    }

    /// Says that `region` will be read soon, so that its I/O can start. A request outside the volume is ignored.
    fn prefetch(&self, step: usize, channel: usize, region: Region) {
        if self.info().check_request(step, channel, region).is_ok() {
            (self.hints().prefetch)(step, channel, region);
        }
    }

    /// The sample that fills all of `region`, if that is known without reading it, as in a sparse volume.
    fn constant_in(&self, step: usize, channel: usize, region: Region) -> Option<AnySample> {
        self.info().check_request(step, channel, region).ok()?;
        (self.hints().constant_in)(step, channel, region)
    }

    /// A hash that changes whenever the voxels may have. See [`Hints::with_fingerprint`].
    fn fingerprint(&self) -> Option<u128> {
        (self.hints().fingerprint)()
    }

    /// The same for one step. See [`Hints::with_step_fingerprints`].
    fn step_fingerprint(&self, step: usize) -> Option<u128> {
        (self.hints().step_fingerprint)(step)
    }

    /// The file that a step comes from. See [`Hints::with_origins`].
    fn step_origin(&self, step: usize) -> Option<StepOrigin> {
        (self.hints().step_origin)(step)
    }
}

impl<S: Source + ?Sized> SourceExt for S {}
