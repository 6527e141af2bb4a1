//! Finding the ε, or the max error, that just meets a quality target.

use spt_core::{Channel, ChannelKind, Sample, ValueRange, VolumeInfo, with_sample_type};

/// A search ends after this many trials, or once its ends or its quality are this close.
const MAX_TRIALS: usize = 16;
const CLOSE_RATIO: f64 = 1.02;
const CLOSE_QUALITY: f64 = 0.1;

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

/// For each channel, a bound that gives it a PSNR of at least `decibels` and not much more, unless not even 0 does.
///
/// The peak is the width of the channel's range in `ranges`, or for colour the type's maximum. `errors` tries a bound
/// for each channel, and is also given their peaks, both in physical units. Segments get a bound of 0.
///
/// # Errors
/// What `errors` returns.
pub fn bounds_for_psnr<E>(
    info: &VolumeInfo,
    ranges: &[ValueRange],
    decibels: f64,
    mut errors: impl FnMut(&[f64], &[f64]) -> Result<Vec<SquaredError>, E>,
) -> Result<Option<Vec<f64>>, E> {
    let peak = |(channel, range): (&Channel, &ValueRange)| match info.channel_kind {
        ChannelKind::Colour if !info.sample_type.is_float() => {
            with_sample_type!(info.sample_type, T => Sample::to_f64(<T as Sample>::MAX)) * channel.scale.abs()
        }
        _ => range.width().min(f64::MAX),
    };
    let peaks: Vec<f64> = info.channels.iter().zip(ranges).map(peak).collect();
    // Errors that are spread evenly within a bound have a root mean square of 1/√3 of it.
    let share = 3f64.sqrt() * 0.1f64.powf(decibels / 20.0);
    let mut searches: Vec<_> = peaks
        .iter()
        .zip(&info.channels)
        .map(|(peak, channel)| {
            Search::new(if channel.is_segments() { 0.0 } else { (peak * share).min(f64::MAX) })
        })
        .collect();
    while searches.iter().any(|search| search.next.is_some()) {
        let bounds: Vec<f64> = searches.iter().map(|search| search.next.unwrap_or(0.0)).collect();
        for ((search, error), peak) in searches.iter_mut().zip(errors(&bounds, &peaks)?).zip(&peaks) {
            search.report(error.psnr() - decibels);
            // Beyond the peak a bound allows anything.
            search.next = search.next.filter(|next| search.passing.is_none() || next <= peak);
        }
    }
    Ok(searches.iter().map(|search| search.passing.map(|trial| trial.epsilon)).collect())
}

/// The sum of the squared errors of so many samples, each as a share of the peak.
#[derive(Clone, Copy, Debug, Default)]
pub struct SquaredError {
    sum: f64,
    count: usize,
}

impl SquaredError {
    /// That of some `pairs` of an actual and a decoded sample, where the first is valid. `peak` is in stored units.
    pub fn of<'a, T: Sample>(
        pairs: impl Iterator<Item = (&'a T, &'a T)>,
        fill: Option<T>,
        peak: f64,
    ) -> Self {
        // Its inverse may overflow.
        let peak = peak.max(0f64.next_up());
        let valid = pairs.filter(|(actual, _)| actual.is_valid(fill));
        let errors = valid.map(|(a, b)| Self { sum: (a.distance(*b) / peak).powi(2), count: 1 });
        errors.fold(Self::default(), Self::plus)
    }

    /// That of the samples of both.
    #[must_use]
    pub fn plus(self, other: Self) -> Self {
        Self { sum: self.sum + other.sum, count: self.count + other.count }
    }

    fn psnr(self) -> f64 {
        -10.0 * (self.sum / self.count.max(1) as f64).log10()
    }
}
