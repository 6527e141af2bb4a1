//! The TSP tree's search: the octree first, and each node's time tree second.

use super::{CutBrick, Search, Verdict};
use crate::{NodeId, ReadError};

pub(super) fn find(search: &Search<'_>) -> Result<Vec<CutBrick>, ReadError> {
    let mut cut = Vec::new();
    descend(search, search.source.octree().root(), &mut cut)?;
    Ok(cut)
}

fn descend(search: &Search<'_>, node: NodeId, cut: &mut Vec<CutBrick>) -> Result<(), ReadError> {
    match search.judge_now(node)? {
        (Verdict::Hide, _) => {}
        (Verdict::Accept, now) => cut.extend(search.accepted(now)?.pop()),
        (Verdict::Reject, _) => {
            search.source.octree().children(node).try_for_each(|child| descend(search, child, cut))?;
        }
    }
    Ok(())
}
