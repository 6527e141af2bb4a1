//! The look of a channel of segments, as users write it.

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// The look of a channel of label IDs. ID 0 is the background, and is never drawn.
///
/// In the slice mode segments are laid over the fields on the plane. In any other they are shaded solids.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SegmentStyle {
    /// If given, no other IDs are drawn.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub only: Option<Vec<u64>>,
    /// IDs that are not drawn.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub hidden: Vec<u64>,
    /// Colours by ID, in place of the file's or the automatic ones.
    #[serde(alias = "colors", skip_serializing_if = "BTreeMap::is_empty")]
    pub colours: BTreeMap<u64, [f64; 3]>,
    /// On a slice, how much a segment's colour hides what is under it, from 0 to 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fill: Option<f64>,
    /// On a slice, the width in pixels of the line inside each segment's edge; 0 for none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outline: Option<f64>,
    /// In 3D, the opacity of a segment that is a tenth as thick as the volume's diagonal is long. 1 is solid.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub opacity: Option<f64>,
}

impl SegmentStyle {
    /// Whether the segment with this `id` is drawn.
    pub fn shows(&self, id: u64) -> bool {
        id != 0 && !self.hidden.contains(&id) && self.only.as_ref().is_none_or(|only| only.contains(&id))
    }
}
