//! What is drawn over a picture, as users ask for it.

use super::is_default;
use serde::{Deserialize, Serialize};

/// What is drawn over the picture. By default nothing is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Annotations {
    /// A bar of each field's colours, with its name, units and values.
    #[serde(alias = "color_bar")]
    pub colour_bar: bool,
    /// A bar of a round length, at the distance of the camera's target. It is left out unless the file or the
    /// user gave the spacing and its units, and these are lengths, alike along the picture's width.
    pub scale_bar: bool,
    /// The edges of the volume, or of the clip box.
    pub outline: bool,
    /// Ticks, names and units along three of those edges, in the coordinates of a [`Ruler`](crate::Ruler).
    #[serde(skip_serializing_if = "is_default")]
    pub axes: bool,
    /// Three arrows that show which way x, y and z point.
    #[serde(skip_serializing_if = "is_default")]
    pub triad: bool,
    /// The step's date or time.
    pub time: bool,
    /// Whether the times of a series that lasts from a minute to 100 hours are written as a clock shows them.
    #[serde(skip_serializing_if = "is_default")]
    pub clock: bool,
    /// The edges of the bricks that the picture was made from, coloured by their level.
    pub cut: bool,
    /// A line of text at the top.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub title: String,
    /// The colour of text and lines; by default one that stands out from the background, or from white paper.
    #[serde(alias = "color", skip_serializing_if = "Option::is_none")]
    pub colour: Option<[f64; 3]>,
}

impl Annotations {
    /// The colour bar, scale bar, outline, axes and time.
    pub fn labels() -> Self {
        Self {
            colour_bar: true,
            scale_bar: true,
            outline: true,
            axes: true,
            time: true,
            clock: true,
            ..Self::default()
        }
    }

    /// Whether there is text, for which an automatic camera leaves room.
    pub(crate) fn has_text(&self) -> bool {
        self.colour_bar || self.scale_bar || self.axes || self.triad || self.time || !self.title.is_empty()
    }
}
