//! The interface to many files on servers, such as the chunks of a Zarr array. It exists without the feature `http`.

use crate::ByteSource;
use std::any::Any;
use std::io;
use std::ops::Range;
use std::sync::Arc;

/// Which bytes of a file to fetch, when its size is not known.
#[derive(Clone, Copy, Debug)]
pub enum Portion {
    /// All of them.
    Whole {
        /// How much memory to set aside until they have come.
        expected: u64,
        /// A longer file is an error.
        most: u64,
    },
    /// Up to so many from the start.
    First(u64),
    /// Up to so many before the end.
    Last(u64),
}

/// A file of [`RemoteFiles`]. Reading it fails once it has changed on the server.
pub trait RemoteFile: ByteSource + Any {}

/// A [`Portion`] that has come.
pub struct Fetched {
    /// Its bytes.
    pub bytes: Arc<Vec<u8>>,
    /// The file that they are of, to read more of it. It fetches only what it is asked for.
    pub file: Arc<dyn RemoteFile>,
}

/// What will be read soon.
pub enum Wanted<'a> {
    /// A portion of the file with this name.
    Portion(&'a str, Portion),
    /// Ranges of a file, sorted by their starts.
    Ranges(&'a dyn RemoteFile, &'a [Range<u64>]),
}

/// The files at, inside or beside some URLs, from [`connect`](crate::connect). They share connections and a budget.
///
/// A file is named by the [`name_of`](crate::name_of) its URL, which holds no credentials. The name of another is
/// that one, or its folder, continued with an unescaped path.
pub trait RemoteFiles: Send + Sync {
    /// Opens a file in one request. It reads ahead of whoever reads it in order.
    ///
    /// # Errors
    /// [`io::ErrorKind::NotFound`] if there is no such file, or whatever else the server says.
    fn open(&self, name: &str) -> io::Result<Arc<dyn ByteSource>>;

    /// Fetches a portion of a file in one request, or in none if it was prefetched.
    ///
    /// # Errors
    /// As [`RemoteFiles::open`].
    fn fetch(&self, name: &str, portion: Portion) -> io::Result<Fetched>;

    /// Starts on what is `wanted`, in order and many at once. If it `is_urgent`, it goes before earlier requests.
    fn prefetch(&self, wanted: &[Wanted<'_>], is_urgent: bool);

    /// The most bytes that are fetched ahead of the reads.
    fn window(&self) -> u64;
}
