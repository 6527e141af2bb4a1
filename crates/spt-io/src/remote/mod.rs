//! Files on a web server or in an object store, read by range requests.

mod address;
mod client;
mod files;
mod lookahead;
mod object;
mod pieces;
mod proxy;
mod read_ahead;
#[cfg(feature = "s3")]
mod s3;

pub(crate) use files::Servers;
#[cfg(feature = "s3")]
pub use s3::S3Options;

use crate::ByteSource;
use crate::container::HEAD_BYTES;
use address::Address;
use client::Client;
use lookahead::Lookahead;
use object::{Change, Object, Span};
use spt_core::ReadError;
use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

/// How to read from a server.
#[derive(Clone, Debug)]
pub struct RemoteOptions {
    /// The most bytes that are fetched ahead or kept, for a file and its parts together.
    pub memory: u64,
    /// The most requests that fetch ahead at once.
    pub connections: usize,
    /// How long a server may stay silent before it is given up on. The request is sent again after a quarter of it.
    pub timeout: Duration,
    /// How often a request is made again after a failure that may pass.
    pub retries: u32,
    /// The wait before the first retry, unless the server asks for longer. Each further one waits twice as long.
    pub backoff: Duration,
}

impl Default for RemoteOptions {
    fn default() -> Self {
        Self {
            memory: 64 << 20,
            connections: 32,
            timeout: Duration::from_secs(20),
            retries: 5,
            backoff: Duration::from_millis(100),
        }
    }
}

/// A store at a URL, as it was when it was opened. It may be appended to meanwhile.
///
/// What is [prefetched](ByteSource::prefetch) is joined into few requests, which run side by side on threads that
/// only wait for the network.
pub struct RemoteBytes {
    object: Arc<Object>,
    /// The first bytes, which came with the size.
    head: Vec<u8>,
    lookahead: Arc<Lookahead>,
}

impl RemoteBytes {
    /// Opens an `http://` or `https://` URL, in one request. It may hold a user and password, and a query.
    ///
    /// # Errors
    /// If the server cannot be reached, refuses, or does not take range requests.
    pub fn open(url: &str, options: &RemoteOptions) -> Result<Self, ReadError> {
        Self::at(url, Address::web(url), options)
    }

    /// Opens `s3://bucket/key`, in one request.
    ///
    /// # Errors
    /// As [`RemoteBytes::open`].
    #[cfg(feature = "s3")]
    pub fn open_s3(url: &str, s3: &S3Options, options: &RemoteOptions) -> Result<Self, ReadError> {
        Self::at(url, Address::s3(url, s3), options)
    }

    fn at(url: &str, address: Result<Address, &str>, options: &RemoteOptions) -> Result<Self, ReadError> {
        let name = crate::secrets::without_secrets(url);
        let address = address.map_err(|why| ReadError::invalid(&name, why))?;
        let object = Arc::new(Object::new(Arc::new(Client::new(options)), address, name, Change::Growth));
        let head = object.get(Span::Range(0..HEAD_BYTES as u64));
        let head = head.map_err(|error| ReadError::io(&object.name, error))?;
        Ok(Self { object, head, lookahead: Arc::new(Lookahead::new(options)) })
    }
}

impl ByteSource for RemoteBytes {
    fn name(&self) -> &str {
        &self.object.name
    }

    fn size(&self) -> io::Result<u64> {
        Ok(self.object.version()?.size)
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        crate::bytes::read_slice(&self.head, offset, buffer)
            .or_else(|_| self.lookahead.read(&self.object, offset, buffer, None))
    }

    fn prefetch(&self, ranges: &[Range<u64>]) {
        self.lookahead.prefetch(&self.object, ranges);
    }

    fn is_remote(&self) -> bool {
        true
    }

    fn beside(&self, suffix: &str) -> io::Result<Arc<dyn ByteSource>> {
        let object = Arc::new(self.object.beside(suffix));
        Ok(Arc::new(Self { object, head: Vec::new(), lookahead: self.lookahead.clone() }))
    }
}
