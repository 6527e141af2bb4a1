//! What one channel of a volume is.
//!
//! Stores keep these types as JSON, so their field names are part of the file formats.

use crate::{AnySample, Sample, SampleType, ValueRange};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// What the samples of a channel are.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Role {
    /// Measurements, which may be interpolated and averaged.
    #[default]
    Field,
    /// One component of a vector, whose other components are the neighbouring channels.
    Component {
        /// The name of the vector.
        vector: String,
    },
    /// Label IDs, which are never changed, interpolated or averaged.
    Segments(Segments),
}

impl Role {
    fn is_field(&self) -> bool {
        *self == Self::Field
    }
}

/// What is known of the IDs in a channel of segments.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Segments {
    /// By ID. The channel may hold IDs that are not listed.
    pub listed: BTreeMap<u64, Segment>,
}

/// What the input says of one ID.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Segment {
    /// Its name, or empty.
    pub name: String,
    /// Its colour, as RGB from 0 to 1.
    pub colour: Option<[f32; 3]>,
}

/// One field of a volume, or one component of its colour.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Channel {
    /// Its name, or empty.
    pub name: String,
    /// The units of its physical values, or empty.
    pub units: String,
    /// The physical value of a stored sample is `offset + scale * sample`.
    pub scale: f64,
    /// See `scale`.
    pub offset: f64,
    /// The stored sample that means "missing". NaN always does.
    pub fill: Option<AnySample>,
    /// How far a voxel may be from the original's, in physical units; 0 if nothing was lost.
    pub max_error: f64,
    /// The colour that the input asks for, as RGB from 0 to 1.
    pub colour: Option<[f32; 3]>,
    /// The physical values that the input asks to be shown between.
    pub window: Option<[f64; 2]>,
    /// Its stored type, where channels differ in that. See [`VolumeInfo::sample_type_of`](crate::VolumeInfo::sample_type_of).
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sample_type: Option<SampleType>,
    /// What its samples are.
    #[serde(default, skip_serializing_if = "Role::is_field")]
    pub role: Role,
}

impl Default for Channel {
    fn default() -> Self {
        Self {
            name: String::new(),
            units: String::new(),
            scale: 1.0,
            offset: 0.0,
            fill: None,
            max_error: 0.0,
            colour: None,
            window: None,
            sample_type: None,
            role: Role::Field,
        }
    }
}

impl Channel {
    /// The [`max_error`](Self::max_error) of a channel that has lost something, and nobody knows how much.
    pub const UNBOUNDED: f64 = f64::MAX;

    /// Its [`max_error`](Self::max_error), if that is known.
    pub fn error_bound(&self) -> Option<f64> {
        Some(self.max_error).filter(|&error| error < Self::UNBOUNDED)
    }

    /// The physical value of a stored one.
    #[inline]
    pub fn physical(&self, stored: f64) -> f64 {
        if self.is_scaled() { self.offset + self.scale * stored } else { stored }
    }

    /// Whether physical values differ from stored ones.
    #[inline]
    pub fn is_scaled(&self) -> bool {
        self.scale != 1.0 || self.offset != 0.0
    }

    /// How much further apart two samples can end up when each is scaled to a physical value in `range`, and
    /// rounded to [`SampleType::as_float`].
    pub fn unpacking_error(&self, sample_type: SampleType, range: ValueRange) -> f64 {
        let arithmetic = 4.0 * f64::EPSILON * (range.magnitude() + self.offset.abs());
        if self.is_scaled() {
            2.0 * sample_type.as_float().rounding_error(range.magnitude()) + arithmetic
        } else {
            0.0
        }
    }

    /// The names and colours of its segments, if its samples are label IDs.
    pub fn segments(&self) -> Option<&Segments> {
        if let Role::Segments(segments) = &self.role { Some(segments) } else { None }
    }

    /// Whether its samples are label IDs.
    pub fn is_segments(&self) -> bool {
        self.segments().is_some()
    }

    /// The fill value, if there is one and it is a `T`.
    pub fn fill_as<T: Sample>(&self) -> Option<T> {
        self.fill?.get()
    }
}
