//! The look of a colour volume, with every choice made.

use super::ResolvedChannel;
use crate::backend::Technique;
use crate::transfer::Transfer;
use crate::{Measure, Scale, TransferPoint};

/// A [`ColourStyle`](crate::ColourStyle) with every choice made.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct ResolvedColour {
    pub window: [f64; 2],
    pub measure: Measure,
    pub key: [f64; 3],
    pub fade: [f64; 2],
    pub opacity: f64,
}

impl ResolvedColour {
    /// The gain and bias that take the measure to a share of the opacity, before clamping.
    pub fn ramp(&self) -> [f64; 2] {
        let [transparent, solid] = self.fade;
        if transparent != solid {
            [1.0 / (solid - transparent), -transparent / (solid - transparent)]
        } else {
            [0.0, 1.0]
        }
    }

    /// This key with the middle of its fade at the physical measure `level`.
    pub fn with_surface_at(self, level: f64) -> Result<Self, String> {
        let [low, high] = self.window;
        let least = if self.measure == Measure::Brightness { low } else { 0.0 };
        let middle = (level - least) / (high - low);
        let reach = middle.min(1.0 - middle).min(0.1);
        if reach < 1e-5 {
            return Err(format!(
                "`colour.iso` is {level}, but must be between {least} and {}",
                least + high - low
            ));
        }
        let rise = if self.fade[0] > self.fade[1] { -reach } else { reach };
        Ok(Self { fade: [middle - rise, middle + rise], ..self })
    }

    /// Ramps from black to each primary, which add up to the voxel's colour. Alpha adds nothing.
    pub fn looks(&self, channels: usize, technique: Technique) -> Vec<ResolvedChannel> {
        let look = |channel| {
            let rgb = std::array::from_fn(|c| f64::from(c == channel));
            let points = vec![
                TransferPoint { value: self.window[0], rgb: [0.0; 3], opacity: 0.0 },
                TransferPoint { value: self.window[1], rgb, opacity: self.opacity },
            ];
            ResolvedChannel::new(channel, technique, Transfer::new(points, Scale::Linear))
        };
        (0..channels).map(look).collect()
    }
}
