//! The octrees of longer spans, built from the stored octrees of their halves without the input.

use crate::context::Context;
use crate::node_table::NodeTable;
use crate::placement::write_base;
use crate::time_node::TimeNode;
use crate::workspace::{Encoded, Workspace, map_in_order};
use spt_core::{NodeId, ReadError};
use spt_io::building::pipeline;
use spt_io::{BuildError, ContainerWriter, RecordRef};
use spt_store::layout::{Node, NodeRow};

/// A time node has one small brick at most, so this many take the room that a parent and its leaves had.
const NODES_A_PARENT: usize = 16;

/// A node of one of the octrees that are built together.
#[derive(Clone, Copy)]
struct Place {
    span: usize,
    node: NodeId,
}

/// Builds an octree from each pair of directories in `halves`, and returns their directories.
pub(crate) fn build(
    context: &Context<'_>,
    halves: &[[RecordRef; 2]],
    container: &mut ContainerWriter,
    workspaces: &mut [Workspace],
) -> Result<Vec<RecordRef>, BuildError> {
    let Context { octree, plan, .. } = *context;
    let tables = NodeTable::<NodeRow>::several(octree, halves.len(), &plan.tables)?;
    let encode = |&place: &Place, workspace: &mut Workspace| {
        let [early, late] = halves[place.span].map(|directory| context.stored(directory, place.node));
        let children = tables[place.span].children::<Node>(place.node)?.into_iter().map(|(_, child)| child);
        let node = TimeNode::new(octree.samples(place.node).shape(), [early?, late?], children);
        Ok::<_, ReadError>((place, node.encode(context, workspace)?))
    };
    let mut write = |nodes: Vec<(Place, Encoded)>| -> Result<(), BuildError> {
        for (place, encoded) in nodes {
            tables[place.span].set(place.node, write_base(container, &encoded, None)?)?;
        }
        Ok(())
    };
    let batch_size = NODES_A_PARENT * plan.batch_parents(context.sample_type, 1);
    // A node covers its children, so each level waits for the one beneath.
    for level in 0..=octree.root().level {
        let mut places = (0..halves.len()).flat_map(|span| {
            octree.ordinals(level).map(move |ordinal| Place { span, node: octree.node_at(ordinal) })
        });
        let batches = std::iter::repeat_with(|| places.by_ref().take(batch_size).collect::<Vec<_>>());
        pipeline(
            batches.take_while(|batch| !batch.is_empty()),
            &mut [Vec::new(), Vec::new()],
            |batch, buffer| {
                *buffer = batch;
                Ok(())
            },
            |batch| Ok(map_in_order(workspaces, batch, &encode)?),
            &mut write,
        )?;
    }
    Ok(tables.iter().map(|table| table.write(container)).collect::<Result<_, _>>()?)
}
