//! Octrees on disk: a row for each node, by [`Octree::ordinal`](spt_core::Octree::ordinal), in pages.

use super::{Node, NodeRow, SpanRow, VariationRow};
use spt_core::ReadError;
use spt_io::{Cache, ContainerWriter, RecordRef, Records, Table, WriteError};
use std::ops::Range;
use std::sync::Arc;
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// Nodes in a full page. It is part of the format.
pub const PAGE_NODES: usize = 512;

/// How many neighbouring pages are asked of a server when one of them is needed.
const PAGES_A_TRIP: usize = 64;

/// The place of a directory, and the number of a page in it.
type PageKey = ((u16, u64), usize);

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
    // The top of the tree goes last, so that one read gets it with the directory.
    let pages = (0..node_count.div_ceil(PAGE_NODES))
        .rev()
        .map(|page| writer.append_rows(&rows(page_rows(page, node_count))?));
    let mut directory = pages.collect::<Result<Vec<_>, _>>()?;
    directory.reverse();
    writer.append_rows(&directory)
}

/// Reads the tables and octrees of one store through caches.
pub struct Pages {
    node_count: usize,
    spans: Cache<RecordRef, SpanRow>,
    directories: Cache<RecordRef, RecordRef>,
    /// Keyed so that a hit takes one lookup.
    nodes: Cache<PageKey, NodeRow>,
    variations: Cache<PageKey, VariationRow>,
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

    /// Says that these `rows` of the span table, which must have them, will be read soon.
    pub(crate) fn prefetch_spans(
        &self,
        records: &Records,
        table: &Table<SpanRow>,
        rows: impl Iterator<Item = usize>,
    ) {
        records.prefetch(rows.map(|row| table.page_of(row).0).filter(|page| !self.spans.contains(page)));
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

    /// The row for the span table of the octree of `directory`, with no variation.
    ///
    /// # Errors
    /// If the directory cannot be read.
    pub fn span_row(&self, records: &Records, directory: RecordRef) -> Result<SpanRow, ReadError> {
        let node_bytes: u64 = self.directory(records, directory)?.iter().map(RecordRef::size).sum();
        Ok(SpanRow { nodes: directory, node_bytes: node_bytes.into(), variation: RecordRef::default() })
    }

    fn directory(&self, records: &Records, directory: RecordRef) -> Result<Arc<[RecordRef]>, ReadError> {
        self.directories
            .get(&directory, || records.read_rows(directory, self.node_count.div_ceil(PAGE_NODES)))
    }

    /// Whether the top page of the octree of `directory` is at hand.
    pub(crate) fn has_top(&self, directory: RecordRef) -> bool {
        self.nodes.contains(&(directory.place(), 0))
    }

    fn row<Row: FromBytes + IntoBytes + Copy>(
        &self,
        cache: &Cache<PageKey, Row>,
        records: &Records,
        directory: RecordRef,
        ordinal: usize,
    ) -> Result<Row, ReadError> {
        let page = ordinal / PAGE_NODES;
        let rows = cache.get(&(directory.place(), page), || {
            let pages = self.directory(records, directory)?;
            if records.is_remote() && page > 0 {
                records.prefetch(
                    pages.iter().skip(page / PAGES_A_TRIP * PAGES_A_TRIP).take(PAGES_A_TRIP).copied(),
                );
            }
            records.read_rows(pages[page], page_rows(page, self.node_count).len())
        })?;
        Ok(rows[ordinal % PAGE_NODES])
    }
}
