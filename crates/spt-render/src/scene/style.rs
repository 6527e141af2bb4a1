//! The looks of channels, as users write them.

use crate::{ColourMap, Mode, Scale, SegmentStyle, TransferPoint};
use serde::{Deserialize, Serialize};

/// The look of one field. `window`, `colour_map` and `colour` change its transfer function, given or automatic.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ChannelStyle {
    /// Whether it is drawn.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub visible: Option<bool>,
    /// How values are spaced between the points of `transfer`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scale: Option<Scale>,
    /// Colour and opacity by value, in ascending order. It is interpolated, and clamped at its ends.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub transfer: Option<Vec<TransferPoint>>,
    /// The values at which the transfer function starts and ends.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub window: Option<[f64; 2]>,
    /// The colours across that window.
    #[serde(alias = "color_map", skip_serializing_if = "Option::is_none")]
    pub colour_map: Option<ColourMap>,
    /// In place of a colour map, one colour that brightens across the window.
    #[serde(alias = "color", skip_serializing_if = "Option::is_none")]
    pub colour: Option<[f64; 3]>,
    /// A value's place in the window, from 0 to 1, is raised to this power before it is coloured. Below 1 brightens.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gamma: Option<f64>,
    /// The values whose surfaces the iso mode shows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub iso: Option<Vec<f64>>,
    /// So many values, evenly spaced inside the window: surfaces in the iso mode, and thin shells in the composite.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub levels: Option<usize>,
    /// Its own mode, in place of the scene's. Whatever is in front hides what is behind, whichever channel it is of.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mode: Option<Mode>,
    /// In the iso mode, the channel whose colours its surfaces take. That one need not be visible.
    #[serde(alias = "color_by", skip_serializing_if = "Option::is_none")]
    pub colour_by: Option<usize>,
    /// Its look, if it is a channel of label IDs. Of the other fields only `visible`, `mode` and `colour` then count.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub segments: Option<SegmentStyle>,
}

impl ChannelStyle {
    /// Whether it says anything that makes sense only for values that have an order.
    pub(crate) fn colours_values(&self) -> bool {
        self.transfer.is_some()
            || self.window.is_some()
            || self.colour_map.is_some()
            || self.scale.is_some()
            || self.gamma.is_some()
            || self.iso.is_some()
            || self.levels.is_some()
    }
}

/// The look of a volume whose channels are red, green, blue and perhaps alpha.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ColourStyle {
    /// The physical values that stand for none and all of a component.
    pub window: Option<[f64; 2]>,
    /// What of a voxel's colour decides its opacity.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub measure: Option<Measure>,
    /// The colour from which the distance is measured.
    pub key: Option<[f64; 3]>,
    /// The measure at which a voxel is transparent, and that at which it has the full opacity. Either may be the
    /// larger. `[0, 0]` makes no colour transparent.
    pub fade: Option<[f64; 2]>,
    /// The opacity of a slab [`opacity_length`](crate::Scene::opacity_length) thick, which an alpha channel multiplies.
    pub opacity: Option<f64>,
    /// In the mip and slice modes, the powers to which red, green and blue, from 0 to 1, are raised.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gamma: Option<[f64; 3]>,
    /// In the iso mode, the measure on the surface, in physical units. By default it is in the middle of `fade`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub iso: Option<f64>,
}

/// What of a voxel's colour decides its opacity. Each is from 0 to 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Measure {
    /// Its largest difference, in any component, from [`ColourStyle::key`].
    #[default]
    Distance,
    /// Its luma, with the weights of Rec. 709.
    Brightness,
}
