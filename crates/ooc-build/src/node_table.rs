//! The nodes of an octree in the making.

use spt_core::{NodeId, Octree, ReadError};
use spt_io::{ContainerWriter, RecordRef, Scratch, Spool, WriteError};
use spt_store::layout::write_pages;
use std::marker::PhantomData;
use std::sync::{Mutex, MutexGuard, PoisonError};
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// A row for each node of an octree, on disk if memory is short.
pub(crate) struct NodeTable<'a, Row> {
    octree: &'a Octree,
    /// Threads read the rows of children while those of the level above are written.
    spool: Mutex<Spool>,
    row: PhantomData<Row>,
}

impl<'a, Row: FromBytes + IntoBytes + Immutable + Clone> NodeTable<'a, Row> {
    /// `count` tables that share the memory of `scratch`.
    pub(crate) fn several(
        octree: &'a Octree,
        count: usize,
        scratch: &Scratch,
    ) -> Result<Vec<Self>, ReadError> {
        let size = (octree.node_count() * size_of::<Row>()) as u64;
        let scratch = scratch.with_memory(scratch.memory / count.max(1) as u64);
        (0..count)
            .map(|_| Ok(Self { octree, spool: Spool::new(size, &scratch)?.into(), row: PhantomData }))
            .collect()
    }

    fn spool(&self) -> MutexGuard<'_, Spool> {
        self.spool.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn offset(ordinal: usize) -> u64 {
        (ordinal * size_of::<Row>()) as u64
    }

    pub(crate) fn get<T: From<Row>>(&self, node: NodeId) -> Result<T, ReadError> {
        let mut row = Row::new_zeroed();
        self.spool().read(Self::offset(self.octree.ordinal(node)), row.as_mut_bytes())?;
        Ok(row.into())
    }

    pub(crate) fn set(&self, node: NodeId, row: impl Into<Row>) -> Result<(), ReadError> {
        self.spool().write(Self::offset(self.octree.ordinal(node)), row.into().as_bytes())
    }

    /// The children of `node`.
    pub(crate) fn children<T: From<Row>>(&self, node: NodeId) -> Result<Vec<(NodeId, T)>, ReadError> {
        self.octree.children(node).map(|child| Ok((child, self.get(child)?))).collect()
    }

    /// Writes the pages, and returns their directory.
    pub(crate) fn write(&self, container: &mut ContainerWriter) -> Result<RecordRef, WriteError> {
        write_pages(container, self.octree.node_count(), |ordinals| {
            let mut rows = vec![Row::new_zeroed(); ordinals.len()];
            self.spool().read(Self::offset(ordinals.start), rows.as_mut_bytes())?;
            Ok(rows)
        })
    }
}
