//! Octrees on disk: a row for each node, by [`Octree::ordinal`](spt_core::Octree::ordinal), in pages.

use super::{Node, NodeRow, SpanRow, VariationRow};
use spt_core::ReadError;
use spt_io::{Cache, ContainerWriter, RecordRef, Records, Table, WriteError};
use std::ops::Range;
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// Nodes in a full page. It is part of the format.
pub const PAGE_NODES: usize = 512;

fn page_rows(page: usize, node_count: usize) -> Range<usize> {
    page * PAGE_NODES..node_count.min((page + 1) * PAGE_NODES)
}

/// Writes the pages of an octree, whose rows come from `rows`, and returns their directory.
///
/// # Errors
/// What `rows` or the writer return.
pub fn write_pages<Row: IntoBytes + Immutable>(
    writer: &mut ContainerWriter,
    node_count: usize,
    mut rows: impl FnMut(Range<usize>) -> Result<Vec<Row>, ReadError>,
) -> Result<RecordRef, WriteError> {
    let pages = (0..node_count.div_ceil(PAGE_NODES))
        .map(|page| writer.append_rows(&rows(page_rows(page, node_count))?));
    let directory = pages.collect::<Result<Vec<_>, _>>()?;
    writer.append_rows(&directory)
}

/// Reads the tables and octrees of one store through caches.
pub struct Pages {
    node_count: usize,
    spans: Cache<RecordRef, SpanRow>,
    directories: Cache<RecordRef, RecordRef>,
    /// Keyed by the directory's offset and the page's number, so that a hit takes one lookup.
    nodes: Cache<(u64, usize), NodeRow>,
    variations: Cache<(u64, usize), VariationRow>,
}

impl Pages {
    /// The least memory that the caches take.
    pub const MIN_MEMORY: u64 = 2 << 20;

    /// Caches of `memory` bytes in all, for octrees of `node_count` nodes.
    pub fn new(node_count: usize, memory: u64) -> Self {
        let eighth = memory.max(Self::MIN_MEMORY) / 8;
        Self {
            node_count,
            spans: Cache::new(eighth),
            directories: Cache::new(eighth),
            nodes: Cache::new(5 * eighth),
            variations: Cache::new(eighth),
        }
    }

    /// One row of the span table, which must have it.
    ///
    /// # Errors
    /// If its page cannot be read.
    pub fn span(&self, records: &Records, table: &Table<SpanRow>, row: usize) -> Result<SpanRow, ReadError> {
        let (record, rows) = table.page_of(row);
        let page = self.spans.get(&record, || records.read_rows(record, rows.len()))?;
        page.get(row - rows.start)
            .copied()
            .ok_or_else(|| records.corrupt("two pages of its span table are one"))
    }

    /// The node with `ordinal`, which must exist, in the octree of `directory`.
    ///
    /// # Errors
    /// If its page cannot be read.
    pub fn node(&self, records: &Records, directory: RecordRef, ordinal: usize) -> Result<Node, ReadError> {
        self.row(&self.nodes, records, directory, ordinal).map(Node::from)
    }

    /// The variation of the node with `ordinal`, if `directory` exists.
    ///
    /// # Errors
    /// If its page cannot be read.
    pub fn variation(
        &self,
        records: &Records,
        directory: RecordRef,
        ordinal: usize,
    ) -> Result<Option<VariationRow>, ReadError> {
        directory.exists().then(|| self.row(&self.variations, records, directory, ordinal)).transpose()
    }

    fn row<Row: FromBytes + IntoBytes + Copy>(
        &self,
        cache: &Cache<(u64, usize), Row>,
        records: &Records,
        directory: RecordRef,
        ordinal: usize,
    ) -> Result<Row, ReadError> {
        let page = ordinal / PAGE_NODES;
        let rows = cache.get(&(directory.range().start, page), || {
            let pages = || records.read_rows(directory, self.node_count.div_ceil(PAGE_NODES));
            records.read_rows(
                self.directories.get(&directory, pages)?[page],
                page_rows(page, self.node_count).len(),
            )
        })?;
        Ok(rows[ordinal % PAGE_NODES])
    }
}
