//! Input files, local or on a server, that several threads read at once.

use super::{Bytes, Session};
use crate::fault::{Fault, Result, invalid};
use spt_io::{ByteSource, FileBytes, MappedBytes, is_url};
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Weak};

/// An open input file. Its errors name it, since it may not be the file that the user named.
#[derive(Clone)]
pub(crate) struct DataFile(Arc<OpenFile>);

pub(super) struct OpenFile {
    source: Arc<dyn ByteSource>,
    path: PathBuf,
    len: u64,
    version: u64,
    session: Weak<Session>,
    /// Whether it has been read since its version was last looked at.
    is_unchecked: AtomicBool,
}

impl OpenFile {
    /// Tells `session` if what has been read may be of another version.
    ///
    /// A write changes the version before the bytes, so it is enough to look once after many reads.
    pub(super) fn check(&self, session: &Session) {
        if self.is_unchecked.swap(false, SeqCst) && self.source.version().ok() != Some(self.version) {
            session.report_change(&self.path);
        }
    }
}

impl Drop for OpenFile {
    fn drop(&mut self) {
        self.session.upgrade().inspect(|session| self.check(session));
    }
}

impl DataFile {
    /// Opens a path, or a URL inside or beside one of the inputs. It fails if the file is not as the input first saw it.
    pub fn open(path: &Path) -> Result<Self> {
        Ok(Self::open_in(&Session::current(), path).map_err(|fault| fault.of(path))?)
    }

    fn open_in(session: &Arc<Session>, path: &Path) -> Result<Self> {
        let source = if is_url(path) {
            session.servers()?.open(&path.to_string_lossy())?
        } else {
            // Checked first, since opening a pipe would wait for a writer.
            match path.metadata() {
                Ok(metadata) if metadata.is_file() => match session.map {
                    Some(may_map) => Arc::new(MappedBytes::open(path, may_map)?) as Arc<dyn ByteSource>,
                    None => Arc::new(FileBytes::open(path)?),
                },
                Ok(_) => return Err(invalid!("it is not a regular file")),
                Err(error) if error.kind() == io::ErrorKind::NotFound && session.has_seen(path) => {
                    return Err(session.report_change(path).into());
                }
                Err(error) => return Err(error.into()),
            }
        };
        let version = source.version()?;
        if session.first_seen(path, version) != version {
            return Err(session.report_change(path).into());
        }
        Ok(Self(Arc::new(OpenFile {
            len: source.size()?,
            source,
            path: path.into(),
            version,
            session: Arc::downgrade(session),
            is_unchecked: AtomicBool::new(false),
        })))
    }

    /// Whether there is a file at `path`, which may be a URL.
    pub fn exists(path: &Path) -> bool {
        if is_url(path) { Self::open(path).is_ok() } else { path.is_file() }
    }

    pub fn path(&self) -> &Path {
        &self.0.path
    }

    pub fn len(&self) -> u64 {
        self.0.len
    }

    /// The path that this file means by `name`. A file on a server can name no local one.
    pub fn sibling(&self, name: &str) -> PathBuf {
        let name = name.strip_prefix("./").unwrap_or(name);
        match self.path().to_str().filter(|_| is_url(self.path())).and_then(|url| url.rsplit_once('/')) {
            Some((folder, _)) => format!("{folder}/{name}").into(),
            None => self.path().parent().unwrap_or(Path::new("")).join(name),
        }
    }

    /// A reader with a position of its own, which starts at `position`.
    pub fn reader(&self, position: u64) -> FileReader {
        BufReader::new(FileCursor { file: self.clone(), position })
    }

    /// As [`DataFile::reader`], for reading much.
    pub fn bulk_reader(&self, position: u64) -> FileReader {
        BufReader::with_capacity(64 << 10, FileCursor { file: self.clone(), position })
    }

    /// Up to `len` bytes from the start.
    pub fn head(&self, len: u64) -> Result<Vec<u8>> {
        let mut head = vec![0; len.min(self.len()) as usize];
        self.read_at(0, &mut head)?;
        Ok(head)
    }

    /// As much of a range as the file has, if that is anything.
    fn inside(&self, offset: u64, len: u64) -> Option<Range<u64>> {
        Some(offset..offset.saturating_add(len).min(self.len())).filter(|range| !range.is_empty())
    }

    /// Has the version looked at before what was just read is handed out.
    fn note_read(&self) {
        let file = &self.0;
        if !file.is_unchecked.load(SeqCst)
            && !file.is_unchecked.swap(true, SeqCst)
            && let Some(session) = file.session.upgrade()
        {
            session.check_later(Arc::downgrade(file));
        }
    }

    /// Fills `out` as far as the file goes, and returns how far that is.
    pub(super) fn read_some(&self, offset: u64, out: &mut [u8]) -> io::Result<usize> {
        let count = self.len().saturating_sub(offset).min(out.len() as u64) as usize;
        self.read_inside(offset, &mut out[..count]).map(|()| count)
    }

    fn read_inside(&self, offset: u64, out: &mut [u8]) -> io::Result<()> {
        let result = self.0.source.read_at(offset, out);
        self.note_read();
        result
    }
}

impl Bytes for DataFile {
    fn read_at(&self, offset: u64, out: &mut [u8]) -> Result<()> {
        self.require(offset.saturating_add(out.len() as u64))?;
        Ok(self.read_inside(offset, out).map_err(|error| Fault::from(error).of(self.path()))?)
    }

    fn require(&self, end: u64) -> Result<()> {
        match end <= self.len() {
            true => Ok(()),
            false => Err(invalid!("the file is truncated: it has {} bytes and needs {end}", self.len())
                .of(self.path())
                .into()),
        }
    }

    fn is_hole(&self, offset: u64, len: u64) -> bool {
        let is_hole = self.0.source.is_hole(offset..offset + len);
        // No read may follow, so the version is looked at now. If it has changed, the read that then comes fails.
        is_hole && self.0.source.version().ok() == Some(self.0.version)
    }

    fn prefetch(&self, offset: u64, len: u64) {
        self.0.source.prefetch(self.inside(offset, len).as_slice());
    }

    fn expedite(&self, offset: u64, len: u64) {
        self.0.source.expedite(self.inside(offset, len).as_slice());
    }

    fn is_remote(&self) -> bool {
        self.0.source.is_remote()
    }
}

pub(crate) type FileReader = BufReader<FileCursor>;

pub(crate) struct FileCursor {
    file: DataFile,
    position: u64,
}

impl Read for FileCursor {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read_some(self.position, out)?;
        self.position += count as u64;
        Ok(count)
    }
}

impl Seek for FileCursor {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::End(delta) => self.file.len().checked_add_signed(delta),
            SeekFrom::Current(delta) => self.position.checked_add_signed(delta),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}
