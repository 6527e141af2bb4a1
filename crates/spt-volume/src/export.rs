//! Giving a volume's data back as a file.

use crate::{Error, Physical, Selected, Selection, ToleranceBounds, Volume};
use spt_core::{Budget, Claim, Progress, SampleType, Source};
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
        // NetCDF has fill values, scales and offsets of its own.
        let keeps_samples =
            keeps_types && path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("nc"));
        let types = if keeps_types && !keeps_samples { self.types_of_values(progress)? } else { Vec::new() };
        let all = 0..self.info().channels.len();
        let channels = options.selection.channels.clone().unwrap_or_else(|| all.collect());
        let values = |tolerances| -> Result<Box<dyn Source>, Error> {
            let selected = Selected::new(self.source(tolerances), &options.selection)?;
            Ok(match (keeps_samples, keeps_types) {
                (true, _) => Box::new(selected),
                (false, true) => Box::new(Physical::of_types(selected, &|_, place| types[channels[place]])),
                (false, false) => Box::new(Physical::new(selected)),
            })
        };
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

    /// The type of each channel's values. Integers with a fill value stay integers if no voxel has it, as with the
    /// one that NetCDF gives to all. That may take a pass over the volume.
    fn types_of_values(&self, progress: Progress<'_>) -> Result<Vec<SampleType>, Error> {
        let info = self.info();
        let mut types: Vec<_> = (0..info.channels.len()).map(|channel| self.value_type_of(channel)).collect();
        let has_only_fill =
            |&index: &usize| types[index] != info.sample_type_of(index) && !info.channels[index].is_scaled();
        let doubtful: Vec<usize> = (0..types.len()).filter(has_only_fill).collect();
        let statistics = if doubtful.is_empty() { Vec::new() } else { self.statistics(progress)? };
        for index in doubtful.into_iter().filter(|&index| statistics[index].missing() == 0) {
            types[index] = info.sample_type_of(index);
        }
        Ok(types)
    }
}
