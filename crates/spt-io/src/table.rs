//! Append-only tables of fixed-size rows, in pages.

use crate::{ContainerWriter, RecordRef, Records, WriteError};
use serde::{Deserialize, Serialize};
use spt_core::ReadError;
use std::marker::PhantomData;
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// Rows in a full page. It is part of the formats.
const PAGE_ROWS: usize = 2048;

/// The pages of a table, to be kept in a root record.
///
/// The rows past the last full page lie in pages of falling powers of two, one for each set bit of their
/// count. So a commit after every row still writes each row only a few times.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Table<Row> {
    rows: usize,
    pages: Vec<RecordRef>,
    #[serde(skip)]
    row: PhantomData<Row>,
}

impl<Row> Default for Table<Row> {
    fn default() -> Self {
        Self { rows: 0, pages: Vec::new(), row: PhantomData }
    }
}

/// The rows of the page that holds `row` in a table of `rows`, and that page's number.
fn locate(rows: usize, row: usize) -> (std::ops::Range<usize>, usize) {
    // The highest bit in which they differ is set in `rows`, and is the size of the page.
    let size = (1 << (rows ^ row).ilog2()).min(PAGE_ROWS);
    let first = row / size * size;
    (first..first + size, pages_for(first))
}

fn pages_for(rows: usize) -> usize {
    rows / PAGE_ROWS + (rows % PAGE_ROWS).count_ones() as usize
}

impl<Row: FromBytes + IntoBytes + Immutable> Table<Row> {
    /// Whether this has `rows` rows and the pages for them, which one read from a file may not.
    pub fn has_rows(&self, rows: usize) -> bool {
        self.rows == rows && self.pages.len() == pages_for(rows)
    }

    /// The page that holds `row`: its record, and the rows in it.
    ///
    /// # Panics
    /// If there is no such row.
    pub fn page_of(&self, row: usize) -> (RecordRef, std::ops::Range<usize>) {
        assert!(row < self.rows);
        let (rows, page) = locate(self.rows, row);
        (self.pages[page], rows)
    }

    /// The records of all its pages.
    pub fn pages(&self) -> &[RecordRef] {
        &self.pages
    }

    /// The rows from `first`, which starts a page, to the end.
    ///
    /// # Errors
    /// If a page cannot be read.
    pub fn read_from(&self, records: &Records, first: usize) -> Result<Vec<Row>, ReadError> {
        records.prefetch(self.pages[pages_for(first)..].iter().copied());
        self.read(records, first..self.rows)
    }

    /// The `wanted` rows, which it must have.
    ///
    /// # Errors
    /// If a page cannot be read.
    pub fn read(&self, records: &Records, wanted: std::ops::Range<usize>) -> Result<Vec<Row>, ReadError> {
        let mut rows = Vec::new();
        while rows.len() < wanted.len() {
            let next = wanted.start + rows.len();
            let (record, in_page) = self.page_of(next);
            let page = records.read_rows(record, in_page.len())?;
            rows.extend(page.into_iter().skip(next - in_page.start).take(wanted.end - next));
        }
        Ok(rows)
    }

    /// Adds `rows`, and writes the pages that change.
    ///
    /// # Errors
    /// If a page cannot be read or written, which leaves the table as it was.
    pub fn extend(&mut self, writer: &mut ContainerWriter, mut rows: Vec<Row>) -> Result<(), WriteError> {
        if rows.is_empty() {
            return Ok(());
        }
        let total = self.rows + rows.len();
        let (changed, kept) = locate(total, self.rows);
        let mut tail = self.read_from(&writer.records()?, changed.start)?;
        tail.append(&mut rows);
        let (mut rest, mut pages) = (&tail[..], Vec::new());
        while !rest.is_empty() {
            let page;
            (page, rest) = rest.split_at(locate(total, total - rest.len()).0.len());
            pages.push(writer.append_rows(page)?);
        }
        self.pages.splice(kept.., pages);
        self.rows = total;
        Ok(())
    }
}
