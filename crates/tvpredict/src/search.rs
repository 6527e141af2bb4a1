//! Finding the ε, or the max error, with which a stream just meets a PSNR.

use crate::Error;
use crate::encoder::{Encoder, EncoderOptions};
use rayon::prelude::*;
use spt_core::{Progress, ReadError, Source, ValueRange, Voxels, with_sample_type};
use spt_io::building::{SquaredError, bounds_for_psnr};

/// Samples in one thread's share of a frame.
const SHARE_SAMPLES: usize = 1 << 16;

/// For each channel, the bound with which `options` give all of `source` a PSNR of at least `decibels`.
///
/// The peak is the width of the channel's range in `ranges`, or for colour the type's maximum. Each trial encodes
/// the whole source, and reports its `progress` in bytes.
///
/// # Errors
/// If the source cannot be read or encoded, or no bound is tight enough.
pub fn search_psnr(
    source: &dyn Source,
    options: &EncoderOptions,
    ranges: &[ValueRange],
    decibels: f64,
    progress: Progress<'_>,
) -> Result<Vec<f64>, Error> {
    let info = source.info().clone();
    if ranges.len() != info.channels.len() {
        return Err(Error::options(format!(
            "{} ranges do not fit {} channels",
            ranges.len(),
            info.channels.len()
        )));
    }
    let found = bounds_for_psnr(&info, ranges, decibels, |bounds, peaks| {
        relative_errors(source, EncoderOptions { bounds: bounds.into(), ..options.clone() }, peaks, progress)
    })?;
    found.ok_or_else(|| Error::options(format!("with these options no bound gives a PSNR of {decibels} dB")))
}

/// Each channel's squared errors under `options`, as shares of its peak.
fn relative_errors(
    source: &dyn Source,
    options: EncoderOptions,
    peaks: &[f64],
    progress: Progress<'_>,
) -> Result<Vec<SquaredError>, Error> {
    let info = source.info();
    let mut encoder = Encoder::new(info, options)?;
    let mut errors = vec![SquaredError::default(); peaks.len()];
    let mut frame = Voxels::default();
    let mut decoded = Voxels::default();
    let mut done = 0;
    for step in 0..info.steps {
        for (index, channel) in info.channels.iter().enumerate() {
            Encoder::read_frame(source, step, index, &mut frame)?;
            encoder.encode_frame(index, &frame, 0.0)?;
            let peak = peaks[index] / channel.scale.abs();
            let sample_type = frame.sample_type();
            decoded.reshape(sample_type, info.shape);
            with_sample_type!(sample_type, T => encoder.mirror().read_into(index, decoded.as_mut().into_view::<T>()))?;
            let [actual, decoded] = [&frame, &decoded]
                .map(|voxels| voxels.bytes().par_chunks(SHARE_SAMPLES * sample_type.size()));
            let measure = |(actual, decoded)| {
                with_sample_type!(sample_type, T => {
                    let [actual, decoded] = [actual, decoded].map(bytemuck::cast_slice::<u8, T>);
                    SquaredError::of(actual.iter().zip(decoded), channel.fill_as(), peak)
                })
            };
            // They are added in order, so that the sum does not depend on the threads.
            let shares: Vec<_> = actual.zip(decoded).map(measure).collect();
            errors[index] = shares.into_iter().fold(errors[index], SquaredError::plus);
            done += frame.bytes().len() as u64;
            if progress(done, info.total_bytes()).is_break() {
                return Err(ReadError::Cancelled.into());
            }
        }
    }
    Ok(errors)
}
