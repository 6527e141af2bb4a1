//! What a [`Volume`](crate::Volume) says of where it came from, and of what was made of it.

pub use crate::building::ChannelLoss;
pub use crate::movie::MovieReport;

use spt_formats::{Input, VariableSummary};
use std::path::PathBuf;
use std::sync::Arc;

/// What a store is, for people and for programs.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StoreDescription {
    /// Its usual extension.
    pub format: &'static str,
    /// What it keeps of its source, such as `lossless`.
    pub fidelity: String,
    /// Its size, unless it is a live stream.
    pub bytes: Option<u64>,
    /// Labelled lines on how it is built.
    pub lines: Vec<(&'static str, String)>,
    /// The same facts as JSON fields.
    pub fields: serde_json::Map<String, serde_json::Value>,
}

impl StoreDescription {
    /// One with no lines or fields yet.
    pub(crate) fn new(format: &'static str, info: &spt_core::VolumeInfo, bytes: Option<u64>) -> Self {
        let is_lossless = info.channels.iter().all(|channel| channel.max_error == 0.0);
        let fidelity = if is_lossless { "lossless" } else { "error-bounded" }.into();
        Self { format, fidelity, bytes, lines: Vec::new(), fields: serde_json::Map::new() }
    }

    pub(crate) fn set(&mut self, field: &str, value: serde_json::Value) {
        self.fields.insert(field.into(), value);
    }

    pub(crate) fn note_parts(&mut self, count: u16) {
        self.set("parts", count.into());
        if count > 0 {
            self.lines.push(("parts", format!("{count}, in the folder that ends in .parts")));
        }
    }
}

/// How a user's files were understood.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct InputDescription {
    /// The name of the format.
    pub format: &'static str,
    /// Warnings, and what had to be assumed.
    pub notes: Vec<String>,
    /// The variable that is read, in a format that has names.
    pub variable: Option<String>,
    /// The variables that the file offers.
    pub variables: Vec<VariableSummary>,
    /// What the axes of one file were taken for, slowest first.
    pub file_axes: String,
    /// Shared, since the names of a long series are too many to copy.
    pub(crate) input: Arc<Input>,
}

impl InputDescription {
    pub(crate) fn of(input: Arc<Input>) -> Self {
        Self {
            format: input.format(),
            notes: input.notes().into(),
            variable: input.variable().map(Into::into),
            variables: input.variables().into(),
            file_axes: input.file_axes().into(),
            input,
        }
    }

    /// Every file that is read.
    pub fn files(&self) -> &[PathBuf] {
        self.input.files()
    }
}
