//! Files that several threads read at once.

use super::Bytes;
use crate::fault::{Fault, Result, invalid};
use positioned_io::{ReadAt, WriteAt};
use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// An open input file. Its errors name it, since it may not be the file that the user named.
#[derive(Clone)]
pub(crate) struct DataFile {
    file: Arc<File>,
    path: Arc<Path>,
    len: u64,
}

impl DataFile {
    pub fn open(path: &Path) -> Result<Self> {
        let open = || {
            // Checked first, since opening a pipe would wait for a writer.
            if !path.metadata()?.is_file() {
                return Err(invalid!("it is not a regular file"));
            }
            let file = File::open(path)?;
            Ok(Self { len: file.metadata()?.len(), file: Arc::new(file), path: path.into() })
        };
        Ok(open().map_err(|fault: Fault| fault.of(path))?)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn len(&self) -> u64 {
        self.len
    }

    /// The path that this file means by `name`.
    pub fn sibling(&self, name: &str) -> PathBuf {
        self.path.parent().unwrap_or(Path::new("")).join(name.strip_prefix("./").unwrap_or(name))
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
        let mut head = vec![0; len.min(self.len) as usize];
        self.read_at(0, &mut head)?;
        Ok(head)
    }
}

impl Bytes for DataFile {
    fn read_at(&self, offset: u64, out: &mut [u8]) -> Result<()> {
        self.require(offset.saturating_add(out.len() as u64))?;
        Ok(self.file.read_exact_at(offset, out).map_err(|error| Fault::from(error).of(&self.path))?)
    }

    fn require(&self, end: u64) -> Result<()> {
        match end <= self.len {
            true => Ok(()),
            false => Err(invalid!("the file is truncated: it has {} bytes and needs {end}", self.len)
                .of(&self.path)
                .into()),
        }
    }

    #[cfg(target_os = "linux")]
    fn is_hole(&self, offset: u64, len: u64) -> bool {
        match rustix::fs::seek(&self.file, rustix::fs::SeekFrom::Data(offset)) {
            Ok(data) => data >= offset + len,
            // No data follows, which is also what is said of a file that has been cut short.
            Err(rustix::io::Errno::NXIO) => self.file.metadata().is_ok_and(|now| now.len() >= offset + len),
            Err(_) => false,
        }
    }

    #[cfg(target_os = "linux")]
    fn advise(&self, offset: u64, len: u64) {
        // The kernel reads at most one read-ahead window for each call.
        const WINDOW: u64 = 1 << 20;
        for start in (0..len).step_by(WINDOW as usize) {
            let part = WINDOW.min(len - start).try_into().ok();
            // It is only a hint, so a refusal changes nothing.
            let _ = rustix::fs::fadvise(&self.file, offset + start, part, rustix::fs::Advice::WillNeed);
        }
    }
}

pub(crate) type FileReader = BufReader<FileCursor>;

pub(crate) struct FileCursor {
    file: DataFile,
    position: u64,
}

impl Read for FileCursor {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.position >= self.file.len {
            return Ok(0);
        }
        let count = ReadAt::read_at(&*self.file.file, self.position, out)?;
        self.position += count as u64;
        Ok(count)
    }
}

impl Seek for FileCursor {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::End(delta) => self.file.len.checked_add_signed(delta),
            SeekFrom::Current(delta) => self.position.checked_add_signed(delta),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}

/// A nameless temporary file, made when it is first written.
pub(crate) struct ScratchFile {
    folder: PathBuf,
    file: Option<File>,
}

impl ScratchFile {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, file: None }
    }

    pub fn write_at(&mut self, offset: u64, bytes: &[u8]) -> Result<()> {
        let written = match &mut self.file {
            Some(file) => file.write_all_at(offset, bytes),
            None => tempfile::tempfile_in(&self.folder)
                .and_then(|file| self.file.insert(file).write_all_at(offset, bytes)),
        };
        written.map_err(|error| self.blame(error))
    }

    fn blame(&self, error: io::Error) -> Fault {
        spt_core::ReadError::io(format_args!("a scratch file in {}", self.folder.display()), error).into()
    }
}

impl Bytes for ScratchFile {
    fn read_at(&self, offset: u64, out: &mut [u8]) -> Result<()> {
        let file = self.file.as_ref().expect("only what was written is read");
        file.read_exact_at(offset, out).map_err(|error| self.blame(error))
    }
}
