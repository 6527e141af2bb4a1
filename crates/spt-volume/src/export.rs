//! Giving a volume's data back as a file.

use crate::{Error, Physical, Selected, Selection, ToleranceBounds, Volume};
use spt_core::{Budget, Claim, Progress, Source};
use spt_formats::WriteOptions;
use std::path::Path;

/// What to export, and how. By default it is all of the finest data.
///
/// ```
/// use spt_volume::{ExportOptions, Selection, Volume, demo::Waves, no_progress};
///
/// # let folder = tempfile::tempdir()?;
/// let path = folder.path().join("last.nrrd");
/// let selection = Selection { steps: Some(2..3), ..Default::default() };
/// let volume = Volume::from_source(Waves::new(3, [16; 3]))?;
/// volume.export(&path, &ExportOptions { selection, ..Default::default() }, &no_progress)?;
/// assert_eq!(Volume::open(path)?.info().steps, 1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct ExportOptions {
    /// The part to take.
    pub selection: Selection,
    /// How far voxels may be from the source's.
    pub tolerance: ToleranceBounds,
    /// Whether an existing file or folder may be replaced. An input or a store never is.
    pub replace: bool,
}

impl Volume {
    /// Writes physical values to `path`, in the format that its extension names. Returns notes for the user, such as
    /// on what that format could not hold.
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
        let path = path.as_ref();
        self.check_not_averaged(&options.selection)?;
        let keeps_types = self.info().has_separate_variables() && WriteOptions::keeps_variables_apart(path);
        let physical = if keeps_types { Physical::by_channel } else { Physical::new };
        let values = |tolerances| Selected::new(self.source(tolerances), &options.selection).map(physical);
        let task = || format!("writing {}", path.display());
        let least = spt_formats::least_memory_to_write(values(&[])?.info(), path);
        // A box of stored samples is no larger than the box of values that it becomes.
        let claims =
            [Claim::new("the writer", 1).at_least(least), Claim::new("stored samples", 1).at_least(least)];
        let grant = self.memory_for(task, Budget::new(task(), 0).least(&claims))?;
        let [writer, _] = Budget::new(task(), grant.bytes()).share(claims)?;

        let tolerances = self.tolerances(options.tolerance)?;
        let writing = WriteOptions {
            memory: writer.bytes(),
            replace: options.replace,
            protected: self.protected.clone(),
        };
        let notes = spt_formats::write(&values(&tolerances)?, path, &writing, progress)
            .map_err(|error| Error::from(error).restated(&writer).restated(&grant))?;
        let written = values(&[])?.info().sample_type;
        let is_mixed =
            !keeps_types && Selected::new(self.source(&[]), &options.selection)?.info().has_mixed_types();
        let promoted = is_mixed
            .then(|| format!("all channels are written as {written}; .nc and .vti keep each one's type"));
        Ok(self.tolerance_note(&tolerances).into_iter().chain(promoted).chain(notes).collect())
    }
}
