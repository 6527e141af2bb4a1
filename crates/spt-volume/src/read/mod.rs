//! Reading any part of a volume into an array.

mod gather;
mod indices;
mod level;

pub use indices::Indices;

use crate::{Error, Physical, Volume};
use gather::{Gather, Limits, Wanted};
use ndarray::Array5;
use spt_core::{Progress, ReadError, Sample, SampleType, Source, Tolerance, no_progress};
use std::sync::Arc;

/// What to [read](Volume::read). By default it is all of the finest data.
///
/// ```
/// use spt_volume::{Indices, ReadOptions, Volume, demo::Waves};
///
/// let volume = Volume::from_source(Waves::new(5, [40, 50, 60]))?;
/// let options = ReadOptions { steps: 3.into(), z: (0..8).into(), x: Indices::every(2, 0..60), ..Default::default() };
/// assert_eq!(volume.read::<f32>(&options)?.dim(), (1, 8, 50, 30, 1));
/// # Ok::<(), spt_volume::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ReadOptions {
    /// The steps.
    pub steps: Indices,
    /// The slices of the level.
    pub z: Indices,
    /// Its rows.
    pub y: Indices,
    /// Its columns.
    pub x: Indices,
    /// The channels.
    pub channels: Indices,
    /// The [level of detail](Volume::level). 0 is the finest.
    pub level: usize,
    /// How far the voxels of level 0 may be from the source's, which lets a store read less: one for all of the
    /// volume's channels, or one for each. [`Volume::tolerances`] makes them from a percentage.
    pub tolerances: Vec<Tolerance>,
}

impl Volume {
    /// The type of its physical values. That is the stored type, unless integers have a scale or a fill value: those
    /// become `f32`, or `f64` from 32 bits up. Channels that differ in type have their [common](SampleType::common) one.
    pub fn value_type(&self) -> SampleType {
        self.values.info().sample_type
    }

    /// The same for one `channel`.
    ///
    /// # Panics
    /// If it has no such channel.
    pub fn value_type_of(&self, channel: usize) -> SampleType {
        crate::physical::value_type(self.info(), channel)
    }

    /// Reads physical values into an array (t, z, y, x, c), with NaN where a voxel is missing.
    ///
    /// `T` is the [value type](Volume::value_type), that of the channels that are read, or `f32` or `f64` for any volume.
    /// Only the bricks or chunks that hold a wanted voxel are decoded, on the caller's rayon pool.
    ///
    /// # Errors
    /// If an index is outside the volume, `T` is another type, the system has no room for the array, or the volume
    /// cannot be read.
    pub fn read<T: Sample>(&self, options: &ReadOptions) -> Result<Array5<T>, Error> {
        let shape = self.read_shape(options)?;
        let len = shape.iter().try_fold(1usize, |len, &axis| len.checked_mul(axis));
        let mut samples = len.and_then(|len| bytemuck::try_zeroed_vec::<T>(len).ok()).ok_or_else(|| {
            ReadError::Request(format!("the system has no room for an array of {shape:?} {}", T::TYPE))
        })?;
        self.read_as(T::TYPE, options, bytemuck::cast_slice_mut(&mut samples), &no_progress)?;
        Ok(Array5::from_shape_vec(shape, samples).expect("the shape fits"))
    }

    /// As [`Volume::read`], for a caller who learns the type at run time. It fills `out` with samples of the
    /// [value type](Volume::value_type), in this machine's byte order.
    ///
    /// # Errors
    /// As [`Volume::read`], and if `out` is not the size of [`Volume::read_shape`], or `progress` breaks.
    pub fn read_bytes(
        &self,
        options: &ReadOptions,
        out: &mut [u8],
        progress: Progress<'_>,
    ) -> Result<(), Error> {
        self.read_as(self.value_type(), options, out, progress)
    }

    /// The shape (t, z, y, x, c) of what `options` read.
    ///
    /// # Errors
    /// If an index is outside the volume.
    pub fn read_shape(&self, options: &ReadOptions) -> Result<[usize; 5], Error> {
        let [nz, ny, nx] = match options.level {
            0 => self.info().shape,
            level => self.level(level)?.info().shape,
        };
        Ok([
            options.steps.count(self.info().steps, "step")?,
            options.z.count(nz, "z")?,
            options.y.count(ny, "y")?,
            options.x.count(nx, "x")?,
            options.channels.count(self.info().channels.len(), "channel")?,
        ])
    }

    /// As [`Volume::read_bytes`], with samples of any type that [`Volume::read`] takes.
    ///
    /// # Errors
    /// As [`Volume::read_bytes`].
    pub fn read_as(
        &self,
        sample_type: SampleType,
        options: &ReadOptions,
        out: &mut [u8],
        progress: Progress<'_>,
    ) -> Result<(), Error> {
        if options.level > 0 {
            let finest = ReadOptions { level: 0, ..options.clone() };
            return self.level(options.level)?.read_as(sample_type, &finest, out, progress);
        }
        let shape = self.read_shape(options)?;
        if shape.iter().try_fold(sample_type.size(), |bytes, &axis| bytes.checked_mul(axis))
            != Some(out.len())
        {
            let cause = format!("{} bytes are not an array of {shape:?} {sample_type}", out.len());
            return Err(ReadError::Request(cause).into());
        }
        let source = self.values_as(sample_type, options)?;
        if out.is_empty() {
            return Ok(());
        }
        let memory = self.memory_for(|| "reading".into(), 0)?.bytes();
        let info = self.info();
        let [nz, ny, nx] = info.shape;
        let wanted = Wanted {
            steps: options.steps.picks(info.steps),
            space: [options.z.picks(nz), options.y.picks(ny), options.x.picks(nx)],
            channels: options.channels.picks(info.channels.len()),
        };
        // Each further reader may decode a chunk of its own, in up to half of the memory.
        let further = (memory / 2 / self.plan.reader.least.max(1)) as usize;
        let readers =
            if self.content.reads_in_turn() { 1 } else { rayon::current_num_threads().min(1 + further) };
        let source_buffers = sample_type != info.sample_type || info.channels.len() > 1;
        let limits = Limits { memory: memory / 2, readers, source_buffers };
        Ok(Gather::new(&*source, &wanted, &limits).run(out, progress)?)
    }

    /// The physical values as samples of one type.
    fn values_as(
        &self,
        sample_type: SampleType,
        options: &ReadOptions,
    ) -> Result<Arc<dyn Source>, ReadError> {
        let tolerances = &options.tolerances[..];
        let channels = self.info().channels.len();
        if tolerances.len() > 1 && tolerances.len() != channels {
            let count = tolerances.len();
            return Err(ReadError::Request(format!("{count} tolerances do not fit {channels} channels")));
        }
        if !tolerances.iter().flat_map(|t| [t.total, t.spatial, t.temporal]).all(|limit| limit >= 0.0) {
            return Err(ReadError::Request("a tolerance is negative or not a number".into()));
        }
        let own_type = self.value_type();
        let is_that_of_the_wanted = || {
            options.channels.picks(channels).iter().all(|pick| self.value_type_of(pick.from) == sample_type)
        };
        match sample_type {
            _ if sample_type == own_type && tolerances.is_empty() => Ok(self.values.clone()),
            _ if sample_type == own_type => Ok(Arc::new(Physical::new(self.source(tolerances)))),
            _ if matches!(sample_type, SampleType::F32 | SampleType::F64) || is_that_of_the_wanted() => {
                Ok(Arc::new(Physical::of_type(self.source(tolerances), sample_type)))
            }
            _ => Err(ReadError::Request(format!("the volume's values are {own_type}, not {sample_type}"))),
        }
    }
}
