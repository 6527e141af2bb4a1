//! Finding the ε, or the max error, that just meets a quality target.

use crate::{Encoder, EncoderOptions, Error};
use rayon::prelude::*;
use spt_core::{
    ChannelKind, Progress, ReadError, Sample, Source, SourceExt, ValueRange, Voxels, with_sample_type,
};

/// A search ends after this many trials, or once its ends or its quality are this close.
const MAX_TRIALS: usize = 16;
const CLOSE_RATIO: f64 = 1.02;
const CLOSE_QUALITY: f64 = 0.1;

/// One search, on a logarithmic scale. Each end is an ε with how far its quality is above the target.
#[derive(Clone, Copy)]
struct Search {
    next: Option<f64>,
    passing: Option<(f64, f64)>,
    failing: Option<(f64, f64)>,
    trials: usize,
}

impl Search {
    fn new(guess: f64) -> Self {
        Self { next: Some(guess), passing: None, failing: None, trials: 0 }
    }

    /// Takes how far the quality at the `next` ε was above the target.
    fn report(&mut self, excess: f64) {
        let Some(tried) = self.next.take() else { return };
        *(if excess >= 0.0 { &mut self.passing } else { &mut self.failing }) = Some((tried, excess));
        self.trials += 1;
        self.next = match (self.passing, self.failing) {
            _ if tried == 0.0 => None,
            (None, _) => Some(if self.trials < MAX_TRIALS { tried / 4.0 } else { 0.0 }),
            (Some((_, excess)), _) if excess < CLOSE_QUALITY || self.trials >= MAX_TRIALS => None,
            (Some(_), None) => Some(tried * 4.0).filter(|next| next.is_finite()),
            (Some((low, above)), Some((high, below))) => {
                let share = above / (above - below);
                let share = if share.is_nan() { 0.5 } else { share.clamp(0.02, 0.9) };
                (high / low > CLOSE_RATIO).then(|| low * (high / low).powf(share))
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
    Ok(search.passing.map(|(epsilon, _)| epsilon))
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
    let found = searches.iter().map(|search| search.passing.map(|(bound, _)| bound)).collect::<Option<_>>();
    found.ok_or_else(|| Error::options(format!("with these options no bound gives a PSNR of {decibels} dB")))
}

/// Each channel's mean squared error under `options`, as a share of its peak squared.
fn relative_errors(
    source: &dyn Source,
    options: EncoderOptions,
    peaks: &[f64],
    progress: Progress<'_>,
) -> Result<Vec<f64>, Error> {
    let info = source.info().clone();
    let (mut encoder, mut sums) = (Encoder::new(&info, options)?, vec![(0.0, 0); peaks.len()]);
    let mut decoded = Voxels::zeros(info.sample_type, info.shape);
    for_each_frame(source, progress, |step, index, frame| {
        let (channel, (sum, count)) = (&info.channels[index], &mut sums[index]);
        // In stored units. Its inverse may overflow.
        let peak = (peaks[index] / channel.scale.abs()).max(0f64.next_up());
        encoder.seek(step);
        let parts: Vec<(f64, usize)> = with_sample_type!(info.sample_type, T => {
            encoder.encode_channel(index, frame.view::<T>(), 0.0);
            encoder.mirror().read_into(index, decoded.as_mut().into_view::<T>())?;
            let [actual, decoded] = [frame, &decoded].map(|voxels| bytemuck::cast_slice::<_, T>(voxels.bytes()).par_chunks(1 << 16));
            actual.zip(decoded).map(|(actual, decoded)| squares(actual, decoded, channel.fill_as(), peak)).collect()
        });
        parts.into_iter().for_each(|part| (*sum, *count) = (*sum + part.0, *count + part.1));
        Ok(())
    })?;
    Ok(sums.into_iter().map(|(sum, count)| sum / count.max(1) as f64).collect())
}

/// The sum of the squared differences, each as a share of `peak`, at the valid samples of `actual`; and their number.
fn squares<T: Sample>(actual: &[T], decoded: &[T], fill: Option<T>, peak: f64) -> (f64, usize) {
    let valid = actual.iter().zip(decoded).filter(|(actual, _)| actual.is_valid(fill));
    valid.fold((0.0, 0), |(sum, count), (a, b)| (sum + (a.distance(*b) / peak).powi(2), count + 1))
}

/// Hands `visit` each step and channel of `source`. Progress is in bytes.
fn for_each_frame(
    source: &dyn Source,
    progress: Progress<'_>,
    mut visit: impl FnMut(usize, usize, &Voxels) -> Result<(), Error>,
) -> Result<(), Error> {
    let info = source.info().clone();
    let (channels, mut frame) = (info.channels.len(), Voxels::zeros(info.sample_type, [0; 3]));
    for index in 0..info.steps * channels {
        source.read_into(index / channels, index % channels, info.region(), &mut frame)?;
        visit(index / channels, index % channels, &frame)?;
        if progress((index as u64 + 1) * info.step_bytes(), info.total_bytes()).is_break() {
            return Err(ReadError::Cancelled.into());
        }
    }
    Ok(())
}
