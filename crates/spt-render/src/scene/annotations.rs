//! What is drawn over a picture, as users ask for it.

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
    /// The step's date or time.
    pub time: bool,
    /// The edges of the bricks that the picture was made from, coloured by their level.
    pub cut: bool,
    /// A line of text at the top.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub title: String,
}

impl Annotations {
    /// The colour bar, scale bar, outline and time.
    pub fn labels() -> Self {
        Self { colour_bar: true, scale_bar: true, outline: true, time: true, ..Self::default() }
    }

    /// Whether there is text, for which an automatic camera leaves room.
    pub(crate) fn has_text(&self) -> bool {
        self.colour_bar || self.scale_bar || self.time || !self.title.is_empty()
    }
}
