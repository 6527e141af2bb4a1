//! The octrees of longer spans, built from the stored octrees of their halves without the input.

use crate::BuildError;
use crate::builder::Context;
use crate::node_table::NodeTable;
use crate::placement::write_base;
use crate::time_node::TimeNode;
use crate::workspace::{Workspace, map_in_order};
use spt_core::{NodeId, ReadError};
use spt_io::{ContainerWriter, RecordRef};
use spt_store::layout::{Node, NodeRow};

/// Builds an octree from each pair of directories in `halves`, and returns their directories.
pub(crate) fn build(
    context: &Context<'_>,
    (writer, workspaces): (&mut ContainerWriter, &mut [Workspace]),
    halves: &[[RecordRef; 2]],
) -> Result<Vec<RecordRef>, BuildError> {
    let Context { octree, plan, metric, records, .. } = *context;
    let coarsening = context.coarsening(records);
    let mut tables = NodeTable::<NodeRow>::several(octree, halves.len(), &plan.tables)?;
    let batch_size = 16 * plan.batch_parents(context.sample_type, 1);
    for level in 0..=octree.root().level {
        let mut all = (0..halves.len())
            .flat_map(|span| octree.ordinals(level).map(move |ordinal| (span, octree.node_at(ordinal))))
            .peekable();
        while all.peek().is_some() {
            let places: Vec<(usize, NodeId)> = all.by_ref().take(batch_size).collect();
            let task = |&(span, id): &(usize, NodeId)| {
                let [early, late] = halves[span].map(|directory| context.stored(directory, id));
                let children = tables[span].children::<Node>(id)?.into_iter().map(|(_, child)| child);
                Ok(TimeNode::new(octree.samples(id).shape(), [early?, late?], children))
            };
            let tasks = places.iter().map(task).collect::<Result<Vec<_>, ReadError>>()?;
            let nodes = map_in_order(workspaces, &tasks, |task, workspace| {
                let settled = task.settled(metric).map(|node| Ok(node.into()));
                settled.unwrap_or_else(|| task.encode(&coarsening, metric, workspace))
            })?;
            for ((span, id), encoded) in places.into_iter().zip(nodes) {
                tables[span].set(id, write_base(writer, &encoded, None)?)?;
            }
        }
    }
    Ok(tables.iter().map(|table| table.write(writer)).collect::<Result<_, _>>()?)
}
