//! Where bricks go in the file.
//!
//! Most pictures read only bases, and of few levels. Those are written in runs, since each one that lay alone among the
//! refinements would cost a seek or a request. A brick that repeats the one a step earlier is not written again.

use crate::node_table::NodeTable;
use crate::workspace::Encoded;
use spt_codec::Base;
use spt_core::NodeId;
use spt_io::{Codec, ContainerWriter, RecordRef, WriteError};
use spt_store::layout::{Node, NodeRow, Payload};

/// The most that a run takes while it waits.
pub(crate) const RUN_BYTES: usize = 1 << 20;
/// What a node counts for in a run. It is no `size_of`, so that files are the same on every platform.
const NODE_BYTES: usize = 256;

/// Nodes of one octree whose bases wait to be written side by side.
#[derive(Default)]
pub(crate) struct Run {
    nodes: Vec<Waiting>,
    bytes: usize,
}

struct Waiting {
    id: NodeId,
    encoded: Encoded,
    /// The record of the base at its place one step earlier.
    earlier: Option<RecordRef>,
}

impl Run {
    /// Writes the refinement of `encoded` and keeps the rest, which reaches `table` when the run is written.
    pub(crate) fn add(
        &mut self,
        container: &mut ContainerWriter,
        table: &NodeTable<'_, NodeRow>,
        id: NodeId,
        encoded: &Encoded,
        earlier: Option<Node>,
    ) -> Result<(), WriteError> {
        let bytes = NODE_BYTES + encoded.base.as_ref().map_or(0, |base| base.bytes().len());
        if self.bytes + bytes > RUN_BYTES {
            self.write(container, table)?;
        }
        let mut node = encoded.node;
        if let Some(layer) = &encoded.refinement {
            // The same refinement of another base is another brick.
            let same = earlier.filter(|earlier| has_base(encoded, earlier.base));
            let candidate = same.and_then(|earlier| earlier.refinement).map(|(record, _)| record);
            node.refinement = Some((
                append_once(container, Codec::BRICK_REFINEMENT, &layer.bytes, candidate)?,
                layer.error,
            ));
        }
        self.nodes.push(Waiting {
            id,
            encoded: Encoded { base: encoded.base.clone(), ..node.into() },
            earlier: earlier.and_then(|node| node.base.record()),
        });
        self.bytes += bytes;
        Ok(())
    }

    pub(crate) fn write(
        &mut self,
        container: &mut ContainerWriter,
        table: &NodeTable<'_, NodeRow>,
    ) -> Result<(), WriteError> {
        self.bytes = 0;
        for Waiting { id, encoded, earlier } in self.nodes.drain(..) {
            let node = write_base(container, &encoded, earlier)?;
            let step_bytes =
                (node.base.size() + node.refinement.map_or(0, |(record, _)| record.size())) as u32;
            table.set(id, Node { step_bytes, ..node })?;
        }
        Ok(())
    }
}

/// Writes the base of `encoded` unless `earlier` holds it, and returns the node that points there.
pub(crate) fn write_base(
    container: &mut ContainerWriter,
    encoded: &Encoded,
    earlier: Option<RecordRef>,
) -> Result<Node, WriteError> {
    let base = match &encoded.base {
        None => encoded.node.base,
        Some(Base::Constant(value)) => Payload::Constant(*value),
        Some(Base::Coded(bytes)) => {
            Payload::Coded(append_once(container, Codec::BRICK_BASE, bytes, earlier)?)
        }
    };
    Ok(Node { base, ..encoded.node })
}

fn has_base(encoded: &Encoded, stored: Payload) -> bool {
    match &encoded.base {
        None => encoded.node.base.content() == stored.content(),
        Some(Base::Constant(value)) => Payload::Constant(*value).content() == stored.content(),
        Some(Base::Coded(bytes)) => stored.record().is_some_and(|record| record.matches(bytes)),
    }
}

fn append_once(
    container: &mut ContainerWriter,
    codec: Codec,
    bytes: &[u8],
    candidate: Option<RecordRef>,
) -> Result<RecordRef, WriteError> {
    if let Some(record) = candidate.filter(|record| record.matches(bytes)) {
        let mut stored = Vec::new();
        container.records()?.read_stored(record, codec, bytes.len(), &mut stored)?;
        if stored == bytes {
            return Ok(record);
        }
    }
    container.append(codec, bytes)
}
