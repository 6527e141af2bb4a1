//! Tolerances as users give them: in physical units, or as a percentage of each channel's range.

use crate::{Bound, Error, Volume};
use spt_core::{ReadError, Tolerance, no_progress};
use spt_io::building::measure_noise;

/// How far the voxels that are read may be from the source's. By default nothing is asked for.
///
/// ```
/// use spt_volume::{Bound, ToleranceBounds, Volume};
///
/// let ramp = Volume::from_array(ndarray::Array4::from_shape_fn((1, 1, 1, 201), |(.., x)| x as f32))?;
/// let each_channel = ramp.tolerances(ToleranceBounds::total(Bound::Percent(1.0)))?;
/// assert_eq!(each_channel[0].total, 2.0);
/// # Ok::<(), spt_volume::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ToleranceBounds {
    /// The most that any voxel may be from the source's.
    pub total: Option<Bound>,
    /// The SPT paper's limit on a node's spatial error, under the store's metric.
    pub spatial: Option<Bound>,
    /// Its limit on a node's temporal error.
    pub temporal: Option<Bound>,
}

impl ToleranceBounds {
    /// No voxel may be further than `bound` from the source's.
    pub fn total(bound: Bound) -> Self {
        Self { total: Some(bound), ..Self::default() }
    }
}

impl Volume {
    /// A `bound` for each channel in physical units. Of an unbuilt input, a percentage is of a fixed sample's range.
    ///
    /// # Errors
    /// If that sample cannot be read.
    pub fn resolve(&self, bound: Bound) -> Result<Vec<f64>, Error> {
        Ok(match bound {
            Bound::Absolute(error) => vec![error; self.info().channels.len()],
            Bound::Percent(_) => {
                self.sampled_statistics()?.iter().map(|channel| bound.resolve(channel.range())).collect()
            }
            Bound::Noise(share) => {
                let reader = self.source(&[]);
                let noise = |channel| Ok(share * measure_noise(&*reader, channel, &no_progress)?);
                (0..self.info().channels.len()).map(noise).collect::<Result<_, ReadError>>()?
            }
        })
    }

    /// A tolerance for each channel, or none if `bounds` ask for nothing.
    ///
    /// # Errors
    /// As [`Volume::resolve`].
    pub fn tolerances(&self, bounds: ToleranceBounds) -> Result<Vec<Tolerance>, Error> {
        if bounds == ToleranceBounds::default() {
            return Ok(Vec::new());
        }
        // With no total to hold it, the error that was not named is not allowed.
        let unnamed = Bound::Absolute(if bounds.total.is_some() { f64::INFINITY } else { 0.0 });
        let total = self.resolve(bounds.total.unwrap_or(Bound::Absolute(f64::INFINITY)))?;
        let spatial = self.resolve(bounds.spatial.unwrap_or(unnamed))?;
        let temporal = self.resolve(bounds.temporal.unwrap_or(unnamed))?;
        let of_channel = |c: usize| Tolerance { total: total[c], spatial: spatial[c], temporal: temporal[c] };
        Ok((0..total.len()).map(of_channel).collect())
    }

    /// What to tell a user whose `tolerances`, one for each channel, are finer than the store is.
    pub fn tolerance_note(&self, tolerances: &[Tolerance]) -> Option<String> {
        let mut channels = tolerances.iter().zip(&self.info().channels);
        let (asked, channel) = channels.find(|(asked, channel)| asked.total < channel.max_error)?;
        let loss = match channel.error_bound() {
            Some(bound) => format!("the store was built with a max error of {bound}"),
            None => "it is computed from a lossy store, and has no bound".into(),
        };
        Some(format!("{loss}, so a tolerance of {} gives its finest data", asked.total))
    }
}
