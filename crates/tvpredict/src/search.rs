//! Finding the ε, or the max error, that just meets a quality target.

use crate::Error;
use crate::encoder::{Encoder, EncoderOptions};
use rayon::prelude::*;
use spt_core::{ChannelKind, Progress, ReadError, Sample, Source, ValueRange, Voxels, with_sample_type};

/// A search ends after this many trials, or once its ends or its quality are this close.
const MAX_TRIALS: usize = 16;
const CLOSE_RATIO: f64 = 1.02;
const CLOSE_QUALITY: f64 = 0.1;
/// Samples in one thread's share of a frame.
const SHARE_SAMPLES: usize = 1 << 16;

/// An ε that has been tried.
#[derive(Clone, Copy)]
struct Trial {
    epsilon: f64,
    /// How far its quality is above the target.
    excess: f64,
}

/// One search, on a logarithmic scale.
#[derive(Clone, Copy)]
struct Search {
    next: Option<f64>,
    /// The closest trials on each side of the target.
    passing: Option<Trial>,
    failing: Option<Trial>,
    trials: usize,
}

impl Search {
    fn new(guess: f64) -> Self {
        Self { next: Some(guess), passing: None, failing: None, trials: 0 }
    }

    /// Takes how far the quality at the `next` ε was above the target.
    fn report(&mut self, excess: f64) {
        let Some(tried) = self.next.take() else { return };
        let side = if excess >= 0.0 { &mut self.passing } else { &mut self.failing };
        *side = Some(Trial { epsilon: tried, excess });
        self.trials += 1;
        self.next = match (self.passing, self.failing) {
            _ if tried == 0.0 => None,
            (None, _) => Some(if self.trials < MAX_TRIALS { tried / 4.0 } else { 0.0 }),
            (Some(passing), _) if passing.excess < CLOSE_QUALITY || self.trials >= MAX_TRIALS => None,
            (Some(_), None) => Some(tried * 4.0).filter(|next| next.is_finite()),
            (Some(low), Some(high)) => {
                let share = low.excess / (low.excess - high.excess);
                let share = if share.is_nan() { 0.5 } else { share.clamp(0.02, 0.9) };
                let ratio = high.epsilon / low.epsilon;
                (ratio > CLOSE_RATIO).then(|| low.epsilon * ratio.powf(share))
            }
        };
    }
}

/// The largest ε that was tried and whose `quality` is at least `target`, or `None` if not even that of 0 is.
///
/// Quality should fall as ε grows, on a scale on which 0.1 hardly matters, such as decibels or a picture's score
/// out of 100. From a `guess` within a factor of 16 it takes about six trials.
///
/// # Errors
/// What `quality` returns.
pub fn search_epsilon<E>(
    guess: f64,
    target: f64,
    mut quality: impl FnMut(f64) -> Result<f64, E>,
) -> Result<Option<f64>, E> {
    let mut search = Search::new(guess);
    while let Some(epsilon) = search.next {
        search.report(quality(epsilon)? - target);
    }
    Ok(search.passing.map(|trial| trial.epsilon))
}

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
    let peak = |(channel, range): (&spt_core::Channel, &ValueRange)| match info.channel_kind {
        ChannelKind::Colour if !info.sample_type.is_float() => {
            with_sample_type!(info.sample_type, T => Sample::to_f64(<T as Sample>::MAX)) * channel.scale.abs()
        }
        _ => range.width().min(f64::MAX),
    };
    let peaks: Vec<f64> = info.channels.iter().zip(ranges).map(peak).collect();
    // Errors that are spread evenly within a bound have a root mean square of 1/√3 of it.
    let share = 3f64.sqrt() * 0.1f64.powf(decibels / 20.0);
    let mut searches: Vec<_> = peaks.iter().map(|peak| Search::new((peak * share).min(f64::MAX))).collect();
    while searches.iter().any(|search| search.next.is_some()) {
        let bounds = searches.iter().map(|search| search.next.unwrap_or(0.0)).collect();
        let errors = relative_errors(source, EncoderOptions { bounds, ..options.clone() }, &peaks, progress)?;
        for ((search, error), peak) in searches.iter_mut().zip(errors).zip(&peaks) {
            search.report(-10.0 * error.log10() - decibels);
            // Beyond the peak a bound allows anything.
            search.next = search.next.filter(|next| search.passing.is_none() || next <= peak);
        }
    }
    let found =
        searches.iter().map(|search| search.passing.map(|trial| trial.epsilon)).collect::<Option<_>>();
    found.ok_or_else(|| Error::options(format!("with these options no bound gives a PSNR of {decibels} dB")))
}

/// Each channel's mean squared error under `options`, as a share of its peak squared.
fn relative_errors(
    source: &dyn Source,
    options: EncoderOptions,
    peaks: &[f64],
    progress: Progress<'_>,
) -> Result<Vec<f64>, Error> {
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
            // In stored units. Its inverse may overflow.
            let peak = (peaks[index] / channel.scale.abs()).max(0f64.next_up());
            let sample_type = frame.sample_type();
            decoded.reshape(sample_type, info.shape);
            with_sample_type!(sample_type, T => encoder.mirror().read_into(index, decoded.as_mut().into_view::<T>()))?;
            let [actual, decoded] = [&frame, &decoded]
                .map(|voxels| voxels.bytes().par_chunks(SHARE_SAMPLES * sample_type.size()));
            let measure = |(actual, decoded)| with_sample_type!(sample_type, T => SquaredError::of::<T>(actual, decoded, channel.fill_as(), peak));
            // They are added in order, so that the sum does not depend on the threads.
            let shares: Vec<_> = actual.zip(decoded).map(measure).collect();
            errors[index] = shares.into_iter().fold(errors[index], SquaredError::plus);
            done += frame.bytes().len() as u64;
            if progress(done, info.total_bytes()).is_break() {
                return Err(ReadError::Cancelled.into());
            }
        }
    }
    Ok(errors.into_iter().map(|error| error.sum / error.count.max(1) as f64).collect())
}

/// The sum of the squared errors of so many samples, each as a share of the peak.
#[derive(Clone, Copy, Default)]
struct SquaredError {
    sum: f64,
    count: usize,
}

impl SquaredError {
    /// That of the samples in `decoded`, where those in `actual` are valid.
    fn of<T: Sample>(actual: &[u8], decoded: &[u8], fill: Option<T>, peak: f64) -> Self {
        let [actual, decoded] = [actual, decoded].map(bytemuck::cast_slice::<u8, T>);
        let valid = actual.iter().zip(decoded).filter(|(actual, _)| actual.is_valid(fill));
        let errors = valid.map(|(a, b)| Self { sum: (a.distance(*b) / peak).powi(2), count: 1 });
        errors.fold(Self::default(), Self::plus)
    }

    fn plus(self, other: Self) -> Self {
        Self { sum: self.sum + other.sum, count: self.count + other.count }
    }
}
