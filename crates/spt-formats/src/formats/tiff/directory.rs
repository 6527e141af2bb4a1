//! The chain of directories in a TIFF or BigTIFF.

use super::tags;
use crate::bytes::{Bytes, DataFile};
use crate::endian::Endian;
use crate::fault::{Fault, Result, invalid};
use std::collections::HashSet;

/// No directory has more.
const MAX_ENTRIES: u64 = 4096;

#[derive(Clone)]
pub(super) struct TiffFile {
    pub file: DataFile,
    pub endian: Endian,
    /// Bytes in an offset: 4, or 8 in a BigTIFF. The offset of the first directory is that far in.
    pub word: usize,
}

struct Entry {
    tag: u16,
    /// Bytes in one value; a fraction counts as two values.
    size: usize,
    count: u64,
    /// Where the values are, which is in the entry itself if they fit.
    position: u64,
    inline: [u8; 8],
}

pub(super) struct Directory {
    pub tiff: TiffFile,
    pub offset: u64,
    entries: Vec<Entry>,
    next: u64,
}

/// The pages of a file whose writer may not have closed it.
pub(super) struct WrittenPages {
    pub offsets: Vec<u64>,
    /// Whether it ends inside a page.
    pub is_cut: bool,
}

impl TiffFile {
    pub fn new(file: DataFile) -> Result<Self> {
        let (endian, word) = match &file.head(4)?[..] {
            b"II*\0" => (Endian::Little, 4),
            b"MM\0*" => (Endian::Big, 4),
            b"II+\0" => (Endian::Little, 8),
            b"MM\0+" => (Endian::Big, 8),
            _ => return Err(invalid!("it does not start as a TIFF does").of(file.path()).into()),
        };
        Ok(Self { file, endian, word })
    }

    pub fn read(&self, offset: u64, len: u64) -> Result<Vec<u8>> {
        self.file.require(offset.saturating_add(len))?;
        let mut bytes = vec![0; len as usize];
        self.file.read_at(offset, &mut bytes)?;
        Ok(bytes)
    }

    pub fn first(&self) -> Result<Directory> {
        self.directory(self.endian.unsigned(&self.read(self.word as u64, self.word as u64)?))
    }

    /// The offsets of the directories that pass `test`.
    pub fn chain(&self, mut test: impl FnMut(&Directory) -> Result<bool>) -> Result<Vec<u64>> {
        let mut offsets = Vec::new();
        let mut seen = HashSet::new();
        let mut directory = self.first()?;
        while seen.insert(directory.offset) {
            offsets.extend(test(&directory)?.then_some(directory.offset));
            if directory.next == 0 {
                return Ok(offsets);
            }
            directory = self.directory(directory.next)?;
        }
        Err(Fault::corrupt("its directories form a loop"))
    }

    /// The pages that are there whole, each of which goes through `each`.
    ///
    /// A microscope links each page to where the next will go, so its last may point to zeros or past the end.
    pub fn written_pages(&self, mut each: impl FnMut(&Directory) -> Result<()>) -> Result<WrittenPages> {
        let mut pages = WrittenPages { offsets: Vec::new(), is_cut: false };
        let mut directory = self.first()?;
        loop {
            if !pages.offsets.is_empty() && directory.end()? > self.file.len() {
                return Ok(WrittenPages { is_cut: true, ..pages });
            }
            each(&directory)?;
            pages.offsets.push(directory.offset);
            let next = directory.next;
            if next == 0 || next == self.file.len() {
                return Ok(pages);
            }
            if next <= directory.offset {
                return Err(Fault::corrupt("its directories run backwards"));
            }
            let count_size = if self.word == 8 { 8 } else { 2 };
            let room = self.file.len().saturating_sub(next);
            let count =
                if room < count_size { 1 } else { self.endian.unsigned(&self.read(next, count_size)?) };
            let len = count_size + count.min(MAX_ENTRIES) * (4 + 2 * self.word as u64) + self.word as u64;
            if count == 0 || room < len {
                return Ok(WrittenPages { is_cut: count > 0, ..pages });
            }
            directory = self.directory(next)?;
        }
    }

    pub fn directory(&self, offset: u64) -> Result<Directory> {
        let word = self.word;
        let number = |bytes: &[u8]| self.endian.unsigned(bytes);
        let count_size = if word == 8 { 8 } else { 2 };
        let entry_size = 4 + 2 * word;
        let count = number(&self.read(offset, count_size)?);
        if offset < 8 || !(1..=MAX_ENTRIES).contains(&count) {
            return Err(Fault::corrupt(format!("there is no directory at byte {offset}")));
        }
        let table = self.read(offset + count_size, count * entry_size as u64 + word as u64)?;
        let (rows, next) = table.split_at(table.len() - word);
        let entry = |(i, row): (usize, &[u8])| {
            let (size, parts) = match number(&row[2..4]) {
                3 | 8 => (2, 1),
                4 | 9 | 11 | 13 => (4, 1),
                5 | 10 => (4, 2),
                12 | 16..=18 => (8, 1),
                _ => (1, 1),
            };
            let count = number(&row[4..4 + word]).saturating_mul(parts);
            let value = &row[4 + word..];
            let position = match count.saturating_mul(size as u64) <= word as u64 {
                true => offset + count_size + (i * entry_size + 4 + word) as u64,
                false => number(value),
            };
            let inline = std::array::from_fn(|b| value.get(b).copied().unwrap_or(0));
            Entry { tag: number(&row[..2]) as u16, size, count, position, inline }
        };
        let entries = rows.chunks_exact(entry_size).enumerate().map(entry).collect();
        Ok(Directory { tiff: self.clone(), offset, entries, next: number(next) })
    }
}

impl Entry {
    fn len(&self) -> u64 {
        self.count.saturating_mul(self.size as u64)
    }
}

impl Directory {
    fn entry(&self, tag: u16) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.tag == tag)
    }

    pub fn has(&self, tag: u16) -> bool {
        self.entry(tag).is_some()
    }

    pub fn has_next(&self) -> bool {
        self.next != 0
    }

    /// Where the last of its values ends, and its samples if they are in one strip.
    fn end(&self) -> Result<u64> {
        let values = self.entries.iter().map(|entry| entry.position.saturating_add(entry.len())).max();
        let strip = match self.count(tags::STRIP_OFFSETS) {
            1 => self
                .number_or(tags::STRIP_OFFSETS, 0)?
                .saturating_add(self.number_or(tags::STRIP_BYTE_COUNTS, 0)?),
            _ => 0,
        };
        Ok(values.unwrap_or(0).max(strip))
    }

    /// How many values `tag` has.
    pub fn count(&self, tag: u16) -> u64 {
        self.entry(tag).map_or(0, |entry| entry.count)
    }

    /// One number of a table.
    pub fn nth(&self, tag: u16, index: u64) -> Result<u64> {
        let entry = self.entry(tag).filter(|entry| index < entry.count);
        let entry = entry.ok_or_else(|| Fault::corrupt(format!("tag {tag} has no value {index}")))?;
        let position = entry.position.saturating_add(index.saturating_mul(entry.size as u64));
        Ok(self.tiff.endian.unsigned(&self.tiff.read(position, entry.size as u64)?))
    }

    /// The bytes of `tag`, or none if it is absent.
    pub fn bytes(&self, tag: u16) -> Result<Vec<u8>> {
        match self.entry(tag) {
            None => Ok(Vec::new()),
            Some(entry) if entry.len() <= self.tiff.word as u64 => {
                Ok(entry.inline[..entry.len() as usize].to_vec())
            }
            Some(entry) => self.tiff.read(entry.position, entry.len()),
        }
    }

    pub fn text(&self, tag: u16) -> Result<String> {
        let bytes = self.bytes(tag)?;
        Ok(String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).into_owned())
    }

    pub fn numbers(&self, tag: u16) -> Result<Vec<u64>> {
        let size = self.entry(tag).map_or(1, |entry| entry.size);
        Ok(self.bytes(tag)?.chunks_exact(size).map(|bytes| self.tiff.endian.unsigned(bytes)).collect())
    }

    pub fn number_or(&self, tag: u16, default: u64) -> Result<u64> {
        Ok(self.numbers(tag)?.first().copied().unwrap_or(default))
    }
}
