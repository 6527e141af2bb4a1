#![doc = include_str!("../README.md")]
#![deny(unsafe_code)]

#[doc(hidden)]
pub mod appending;
pub mod building;
mod bytes;
mod cache;
mod container;
mod damage;
mod draft;
mod error;
#[cfg(feature = "faults")]
pub mod faults;
mod file;
mod location;
#[allow(unsafe_code, reason = "a map changes if its file does")]
mod mapped;
mod parts;
mod protected;
mod record;
#[cfg(feature = "http")]
mod remote;
mod remote_files;
mod retiled;
mod scratch;
mod secrets;
mod share;
mod staged;
mod table;
mod writer;

pub use bytes::{ByteSource, ByteStore};
pub use cache::Cache;
pub use container::{Container, Format};
pub use damage::Damage;
#[doc(hidden)]
pub use draft::Draft;
pub use error::{BuildError, WriteError};
pub use file::FileBytes;
#[doc(hidden)]
pub use file::folder_of;
#[doc(hidden)]
pub use location::connect;
pub use location::{is_url, name_of, open_bytes};
pub use mapped::{MappedBytes, MayMap};
#[doc(hidden)]
pub use parts::Parts;
pub use protected::Protected;
pub use record::{Codec, RecordRef, Records};
#[cfg(feature = "s3")]
pub use remote::S3Options;
#[cfg(feature = "http")]
pub use remote::{RemoteBytes, RemoteOptions};
#[doc(hidden)]
pub use remote_files::{Fetched, Portion, RemoteFile, RemoteFiles, Wanted};
#[doc(hidden)]
pub use retiled::Retiled;
pub use scratch::Scratch;
#[doc(hidden)]
pub use scratch::{ScratchVolume, Spool};
pub use share::Part;
pub use staged::{Staged, exit_without_litter};
#[doc(hidden)]
pub use table::Table;
pub use writer::ContainerWriter;

#[cfg(not(feature = "faults"))]
mod faults {
    pub(crate) const fn is_trusting() -> bool {
        false
    }
}
