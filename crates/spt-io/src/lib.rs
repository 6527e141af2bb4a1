#![doc = include_str!("../README.md")]

mod bytes;
mod cache;
mod container;
mod error;
mod file;
mod mapped;
mod record;
mod retiled;
mod scratch;
mod table;
mod writer;

pub use bytes::{ByteSource, ByteStore};
pub use cache::Cache;
pub use container::{Container, Format};
pub use error::WriteError;
pub use file::{FileBytes, folder_of, rename_durably};
pub use mapped::MappedBytes;
pub use record::{Codec, RecordRef, Records};
pub use retiled::Retiled;
pub use scratch::{Scratch, ScratchVolume, Spool};
pub use table::Table;
pub use writer::ContainerWriter;
