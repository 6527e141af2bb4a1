//! The nodes of an octree in the making, and the writing of their bricks.

use crate::workspace::Encoded;
use spt_codec::Base;
use spt_core::{NodeId, Octree, ReadError};
use spt_io::{Codec, ContainerWriter, RecordRef, Scratch, Spool, WriteError};
use spt_store::layout::{Node, Payload, write_pages};
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// A row for each node of an octree, on disk if memory is short.
pub(crate) struct NodeTable<'a, Row> {
    octree: &'a Octree,
    spool: Spool,
    row: std::marker::PhantomData<Row>,
}

impl<'a, Row: FromBytes + IntoBytes + Immutable + Clone> NodeTable<'a, Row> {
    /// `count` tables that share the memory of `scratch`.
    pub(crate) fn several(
        octree: &'a Octree,
        count: usize,
        scratch: &Scratch,
    ) -> Result<Vec<Self>, ReadError> {
        let (size, scratch) = (
            (octree.node_count() * size_of::<Row>()) as u64,
            scratch.with_memory(scratch.memory / count.max(1) as u64),
        );
        (0..count)
            .map(|_| Ok(Self { octree, spool: Spool::new(size, &scratch)?, row: Default::default() }))
            .collect()
    }

    fn offset(ordinal: usize) -> u64 {
        (ordinal * size_of::<Row>()) as u64
    }

    pub(crate) fn get<T: From<Row>>(&self, node: NodeId) -> Result<T, ReadError> {
        let mut row = Row::new_zeroed();
        self.spool.read(Self::offset(self.octree.ordinal(node)), row.as_mut_bytes())?;
        Ok(row.into())
    }

    pub(crate) fn set(&mut self, node: NodeId, row: impl Into<Row>) -> Result<(), ReadError> {
        self.spool.write(Self::offset(self.octree.ordinal(node)), row.into().as_bytes())
    }

    /// The children of `node`.
    pub(crate) fn children<T: From<Row>>(&self, node: NodeId) -> Result<Vec<(NodeId, T)>, ReadError> {
        self.octree.children(node).map(|child| Ok((child, self.get(child)?))).collect()
    }

    /// Writes the pages, and returns their directory.
    pub(crate) fn write(&self, writer: &mut ContainerWriter) -> Result<RecordRef, WriteError> {
        write_pages(writer, self.octree.node_count(), |ordinals| {
            let mut rows = vec![Row::new_zeroed(); ordinals.len()];
            self.spool.read(Self::offset(ordinals.start), rows.as_mut_bytes())?;
            Ok(rows)
        })
    }
}

/// Writes the bricks of `nodes`, each paired with the node at its place one step earlier, and points them there.
///
/// Bases go first and together, because playback reads only those. A brick that repeats is not written again.
pub(crate) fn write_bricks(
    writer: &mut ContainerWriter,
    mut nodes: Vec<(&mut Encoded, Option<Node>)>,
) -> Result<(), WriteError> {
    for (Encoded { node, base, .. }, earlier) in nodes.iter_mut() {
        node.base = match base {
            None => node.base,
            Some(Base::Constant(value)) => Payload::Constant(*value),
            Some(Base::Coded(bytes)) => Payload::Coded(append_once(
                writer,
                Codec::BRICK_BASE,
                bytes,
                earlier.and_then(|node| node.base.record()),
            )?),
        };
    }
    for (Encoded { node, refinement, .. }, earlier) in nodes {
        if let Some(layer) = refinement {
            // The same refinement of another base is another brick.
            let same = earlier.filter(|earlier| earlier.base.content() == node.base.content());
            let candidate = same.and_then(|earlier| earlier.refinement).map(|(record, _)| record);
            node.refinement =
                Some((append_once(writer, Codec::BRICK_REFINEMENT, &layer.bytes, candidate)?, layer.error));
        }
    }
    Ok(())
}

fn append_once(
    writer: &mut ContainerWriter,
    codec: Codec,
    bytes: &[u8],
    candidate: Option<RecordRef>,
) -> Result<RecordRef, WriteError> {
    if let Some(record) = candidate.filter(|record| record.matches(bytes)) {
        let mut stored = Vec::new();
        writer.records()?.read_stored(record, codec, bytes.len(), &mut stored)?;
        if stored == bytes {
            return Ok(record);
        }
    }
    writer.append(codec, bytes)
}
