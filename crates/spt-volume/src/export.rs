//! Giving a volume's data back.

use crate::{Error, Physical, Selected, Selection, Volume};
use spt_core::{Progress, Tolerance};
use spt_formats::WriteOptions;
use std::path::Path;

/// What to export, and how.
#[derive(Clone, Debug)]
pub struct ExportOptions {
    /// The part to take; by default all.
    pub selection: Selection,
    /// How far voxels may be from the source's: one for all of the volume's channels, or one for each.
    /// With none, the export is the finest data.
    pub tolerances: Vec<Tolerance>,
    /// The most bytes to hold, beyond the volume's own; by default 256 MiB.
    pub memory: u64,
    /// Whether an existing file or folder may be replaced. An input or a store never is.
    pub replace: bool,
}

impl Default for ExportOptions {
    fn default() -> Self {
        Self { selection: Selection::default(), tolerances: Vec::new(), memory: 256 << 20, replace: false }
    }
}

impl Volume {
    /// Writes [`Physical`] values to `path`, in the format that its extension names. Returns notes on what
    /// that format could not hold.
    ///
    /// # Errors
    /// If `path` may not be replaced, the selection is outside the volume, or reading or writing fails. An existing
    /// output is then as it was.
    pub fn export(
        &self,
        path: impl AsRef<Path>,
        options: &ExportOptions,
        progress: Progress<'_>,
    ) -> Result<Vec<String>, Error> {
        let tolerance = |channel: usize| {
            *options.tolerances.get(channel).or(options.tolerances.first()).unwrap_or(&Tolerance::EXACT)
        };
        self.with_source(tolerance, |source| {
            let source = Physical::new(Selected::new(source, &options.selection)?);
            // The rest is for stored samples on their way to physical ones.
            let memory = options.memory / 2;
            let writing =
                WriteOptions { memory, replace: options.replace, protected: self.protected().clone() };
            Ok(spt_formats::write(&source, path.as_ref(), &writing, progress)?)
        })
    }
}
