//! The files of an input on servers, which share connections and one budget.

use super::RemoteOptions;
use super::address::Address;
use super::client::Client;
use super::lookahead::Lookahead;
use super::object::{Change, Object, Span};
use super::pieces::{Key, Piece, Pieces};
use super::read_ahead::{BLOCK, ReadAhead};
use crate::secrets::without_secrets;
use crate::{ByteSource, Fetched, Portion, RemoteFile, RemoteFiles, Wanted};
use spt_core::{ReadError, lock};
use std::any::Any;
use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

/// A URL that the user gave. Files inside or beside it are asked for with its credentials.
struct Root {
    address: Address,
    client: Arc<Client>,
}

pub(crate) struct Servers {
    /// By their names, which hold no credentials.
    roots: HashMap<String, Root>,
    lookahead: Arc<Lookahead>,
}

impl Servers {
    /// Sends nothing yet.
    pub(crate) fn new(urls: &[String], options: &RemoteOptions) -> Result<Self, ReadError> {
        let mut clients = HashMap::new();
        let mut given = HashMap::new();
        let mut roots = HashMap::new();
        for url in urls {
            let name = without_secrets(url);
            if given.insert(name.clone(), url).is_some_and(|other| other != url) {
                return Err(ReadError::invalid(name, "two inputs differ only in their queries or users"));
            }
            let address = Address::of(url).map_err(|why| ReadError::invalid(&name, why))?;
            let client =
                clients.entry(address.url().origin()).or_insert_with(|| Arc::new(Client::new(options)));
            roots.insert(name, Root { address, client: client.clone() });
        }
        Ok(Self { roots, lookahead: Arc::new(Lookahead::new(options)) })
    }

    /// The file called `name`, which must be a root, or lie inside or beside one.
    fn object(&self, name: &str) -> io::Result<Arc<Object>> {
        let object =
            |root: &Root, address| Object::new(root.client.clone(), address, name.into(), Change::None);
        let inside = |(slash, _)| {
            let root = self.roots.get(&name[..slash]).or_else(|| self.roots.get(&name[..=slash]))?;
            Some(object(root, root.address.inside(&name[slash + 1..])))
        };
        let beside = |(root_name, root): (&String, &Root)| {
            let folder = &root_name[..=root_name.rfind('/')?];
            Some(object(root, root.address.sibling(name.strip_prefix(folder)?)))
        };
        let itself = self.roots.get(name).map(|root| object(root, root.address.clone()));
        itself
            .or_else(|| name.rmatch_indices('/').find_map(inside))
            .or_else(|| self.roots.iter().find_map(beside))
            .map(Arc::new)
            .ok_or_else(|| io::Error::other("it is not beside the URL that was given"))
    }

    /// The piece for a `portion` of the file called `name`, which is queued if it is new.
    fn piece(&self, pieces: &mut Pieces, object: Arc<Object>, portion: Portion) -> Arc<Piece> {
        let key =
            Key::Named(twox_hash::XxHash3_128::oneshot(format!("{portion:?}{}", object.name).as_bytes()));
        let (span, expected) = match portion {
            Portion::Whole { expected, most } => (Span::Range(0..most.saturating_add(1)), expected),
            Portion::First(len) => (Span::Range(0..len.max(1)), len),
            Portion::Last(len) => (Span::Last(len.max(1)), len),
        };
        pieces.get(key).unwrap_or_else(|| pieces.add(Piece::new(key, object, span, expected)))
    }

    fn take(&self, name: &str, portion: Portion) -> io::Result<(Arc<Vec<u8>>, Arc<Object>)> {
        let object = self.object(name)?;
        let piece = self.lookahead.take(|pieces| self.piece(pieces, object, portion))?;
        let bytes = piece.fetch().as_ref().expect("it was taken").clone();
        Ok((bytes, piece.object.clone()))
    }

    fn file(&self, object: Arc<Object>, head: Arc<Vec<u8>>, is_guided: bool) -> File {
        File {
            object,
            head,
            lookahead: self.lookahead.clone(),
            is_guided: is_guided.into(),
            read_ahead: Mutex::default(),
        }
    }
}

impl RemoteFiles for Servers {
    fn open(&self, name: &str) -> io::Result<Arc<dyn ByteSource>> {
        let (head, object) = self.take(name, Portion::First(BLOCK))?;
        Ok(Arc::new(self.file(object, head, false)))
    }

    fn fetch(&self, name: &str, portion: Portion) -> io::Result<Fetched> {
        let (bytes, object) = self.take(name, portion)?;
        match portion {
            Portion::Whole { most, .. } if bytes.len() as u64 > most => {
                Err(io::Error::other(format!("it has more than the {most} bytes that it can need")))
            }
            _ => Ok(Fetched { bytes, file: Arc::new(self.file(object, Arc::default(), true)) }),
        }
    }

    fn window(&self) -> u64 {
        self.lookahead.window
    }

    fn prefetch(&self, wanted: &[Wanted<'_>], is_urgent: bool) {
        self.lookahead.queue(is_urgent, |pieces| {
            let mut all = Vec::new();
            for item in wanted {
                match *item {
                    // A name that cannot be asked for fails when it is read.
                    Wanted::Portion(name, portion) => {
                        all.extend(self.object(name).map(|object| self.piece(pieces, object, portion)));
                    }
                    Wanted::Ranges(file, ranges) => {
                        let file = (file as &dyn Any).downcast_ref::<File>();
                        all.extend(
                            file.into_iter().flat_map(|file| {
                                self.lookahead.cover(pieces, &file.object, ranges, usize::MAX)
                            }),
                        );
                    }
                }
            }
            all
        });
    }
}

/// A file of any format, which must not change.
struct File {
    object: Arc<Object>,
    /// The first bytes, which came with the size.
    head: Arc<Vec<u8>>,
    lookahead: Arc<Lookahead>,
    /// Whether its reader says exactly what it will want, so that nothing is guessed.
    is_guided: AtomicBool,
    read_ahead: Mutex<ReadAhead>,
}

impl RemoteFile for File {}

impl ByteSource for File {
    fn name(&self) -> &str {
        &self.object.name
    }

    fn size(&self) -> io::Result<u64> {
        Ok(self.object.version()?.size)
    }

    fn version(&self) -> io::Result<u64> {
        let mut hasher = DefaultHasher::new();
        self.object.version()?.hash(&mut hasher);
        Ok(hasher.finish())
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        if crate::bytes::read_slice(&self.head, offset, buffer).is_ok() {
            return Ok(());
        }
        if self.is_guided.load(Relaxed) {
            return self.lookahead.read(&self.object, offset, buffer, None);
        }
        let read = offset..offset.saturating_add(buffer.len() as u64);
        let most = self.lookahead.window / 2;
        let ahead = lock(&self.read_ahead).after(read.clone(), most);
        // A long read is split over several connections.
        if buffer.len() as u64 > BLOCK {
            self.lookahead.queue(true, |pieces| self.lookahead.cover(pieces, &self.object, &[read], 1));
        }
        let size = self.size()?;
        self.prefetch(
            ahead.filter(|ahead| ahead.start < size).map(|ahead| ahead.start..ahead.end.min(size)).as_slice(),
        );
        self.lookahead.read(&self.object, offset, buffer, Some(BLOCK))
    }

    fn prefetch(&self, ranges: &[Range<u64>]) {
        self.lookahead.prefetch(&self.object, ranges);
    }

    fn expedite(&self, ranges: &[Range<u64>]) {
        self.is_guided.store(true, Relaxed);
        self.lookahead.queue(true, |pieces| self.lookahead.cover(pieces, &self.object, ranges, usize::MAX));
    }

    fn is_remote(&self) -> bool {
        true
    }
}
