//! The front door for writing, and a writer for each format.

mod geometry;
#[cfg(feature = "netcdf")]
mod netcdf;
#[cfg(feature = "npy")]
mod npy;
#[cfg(feature = "nrrd")]
mod nrrd;
mod samples;
#[cfg(feature = "tiff")]
mod tiff;
#[cfg(feature = "vtk")]
mod vtk;
#[cfg(feature = "zarr")]
mod zarr;

use crate::formats::has_ending;
use crate::text::joined;
use samples::Export;
use spt_core::{Progress, ReadError, Source, VolumeInfo};
use spt_io::Protected;
use std::io;
use std::path::{Path, PathBuf};

/// How to write a volume.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WriteOptions {
    /// The most bytes that the writer may hold, on top of the source's working memory.
    pub memory: u64,
    /// Whether a file or a folder that is in the way may be replaced. A store never is.
    pub replace: bool,
    /// Files and folders that must stay as they are, such as those that the source reads.
    pub protected: Protected,
}

impl Default for WriteOptions {
    fn default() -> Self {
        Self { memory: 256 << 20, replace: false, protected: Protected::default() }
    }
}

/// Why a volume could not be written. Each message is complete without its source.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages describe the fields")]
pub enum WriteError {
    /// The source failed, or the progress callback cancelled.
    #[error(transparent)]
    Read(#[from] ReadError),
    /// The operating system refused.
    #[error("{}: {error}", path.display())]
    Io { path: PathBuf, error: io::Error },
    /// The name does not end as those of any format that is written.
    #[error("{}: the name must end in {}", path.display(), endings())]
    UnknownFormat { path: PathBuf },
    /// The format cannot hold this volume.
    #[error("{}: {cause}", path.display())]
    Unfit { path: PathBuf, cause: String },
    /// Something is in the way that may not be replaced.
    #[error(transparent)]
    Output(#[from] spt_io::WriteError),
}

/// What a writer reports, before the name of the output is added.
enum Failure {
    Io(io::Error),
    Unfit(String),
    Named(WriteError),
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

impl<E: Into<WriteError>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::Named(error.into())
    }
}

type Writer = fn(&mut Export<'_>) -> Result<(), Failure>;

const WRITERS: &[(&str, Writer)] = &[
    #[cfg(feature = "npy")]
    ("npy", npy::write),
    #[cfg(feature = "zarr")]
    ("zarr", zarr::write),
    #[cfg(feature = "netcdf")]
    ("nc", netcdf::write),
    #[cfg(feature = "nrrd")]
    ("nrrd", nrrd::write),
    #[cfg(feature = "tiff")]
    ("tif tiff", tiff::write),
    #[cfg(feature = "vtk")]
    ("vti", vtk::write_image),
    #[cfg(feature = "vtk")]
    ("vtr", vtk::write_rectilinear),
    #[cfg(feature = "vtk")]
    ("pvd", vtk::write_collection),
];

pub(crate) fn colour_bytes(colour: [f32; 3]) -> [u8; 3] {
    colour.map(|part| (part * 255.0).round() as u8)
}

fn endings() -> String {
    joined(
        WRITERS.iter().flat_map(|(endings, _)| endings.split(' ')).map(|ending| format!(".{ending}")),
        ", ",
    )
}

/// The least [`WriteOptions::memory`] within which a volume of `info` is written to `path`.
pub fn least_memory_to_write(info: &VolumeInfo, path: &Path) -> u64 {
    #[cfg(feature = "zarr")]
    if has_ending(path, "zarr") {
        return zarr::least_memory(info);
    }
    samples::LEAST_MEMORY
}

/// Writes the stored samples of `source`, with its metadata, in the format that `path` ends as.
///
/// The output appears whole or not at all, and an older one stays as it was until then. `progress` counts
/// bytes of samples. Returns a note for each thing that the format could not hold.
///
/// # Errors
/// A [`WriteError`] that names the file and the cause.
pub fn write(
    source: &dyn Source,
    path: impl AsRef<Path>,
    options: &WriteOptions,
    progress: Progress<'_>,
) -> Result<Vec<String>, WriteError> {
    let path = path.as_ref();
    let unknown = || WriteError::UnknownFormat { path: path.to_owned() };
    let (_, writer) = WRITERS.iter().find(|(endings, _)| has_ending(path, endings)).ok_or_else(unknown)?;
    source.info().validate().map_err(ReadError::Request)?;
    let mut export = Export::new(source, path, options, progress);
    let written = match export.info.steps {
        0 => Err(Failure::Unfit("the volume has no steps to write".into())),
        _ if export.info.has_mixed_types() && !WriteOptions::keeps_variables_apart(path) => {
            Err(Failure::Unfit("its channels differ in type, which only NetCDF and VTK can hold".into()))
        }
        _ => writer(&mut export),
    };
    match written {
        Ok(()) => Ok(export.notes),
        Err(Failure::Io(error)) => Err(WriteError::Io { path: path.to_owned(), error }),
        Err(Failure::Unfit(cause)) => Err(WriteError::Unfit { path: path.to_owned(), cause }),
        Err(Failure::Named(error)) => Err(error),
    }
}
