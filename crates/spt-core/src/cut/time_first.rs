//! The SPT paper's Find Cut: one round for each span on the search path, resumed from the fork node.

use super::{CutBrick, Search, Verdict};
use crate::{NodeId, ReadError, TimeSpan};

/// What one node of the time tree contributes to a cut.
#[derive(Clone, Debug)]
pub(super) struct Round {
    span: TimeSpan,
    /// The paper's CL: the bricks accepted over this span.
    cut: Vec<CutBrick>,
    /// The paper's NR: the highest nodes with nothing accepted beneath them.
    next_round: Vec<NodeId>,
}

#[derive(Clone, Copy, PartialEq)]
enum Mark {
    /// The node or one beneath it is in the cut, so no ancestor can be. This joins the paper's marks "cut"
    /// and "not candidate", which it treats alike.
    Taken,
    /// Nothing beneath the node is in the cut yet.
    Candidate,
    /// The node is trimmed from the skeleton.
    Hidden,
}

/// Finds the cut, keeping the `rounds` that the last search path shares with this one.
pub(super) fn find(search: &Search<'_>, rounds: &mut Vec<Round>) -> Result<Vec<CutBrick>, ReadError> {
    let shared = rounds.iter().zip(&search.path).take_while(|(round, span)| round.span == **span).count();
    rounds.truncate(shared);
    let root = [search.source.octree().root()];
    for &span in &search.path[shared..] {
        let mut round = Round { span, cut: Vec::new(), next_round: Vec::new() };
        for &node in rounds.last().map_or(&root[..], |last| &last.next_round) {
            if find_cut(search, node, &mut round)? == Mark::Candidate {
                round.next_round.push(node);
            }
        }
        rounds.push(round);
    }
    Ok(rounds.iter().flat_map(|round| &round.cut).copied().collect())
}

fn find_cut(search: &Search<'_>, node: NodeId, round: &mut Round) -> Result<Mark, ReadError> {
    match search.judge(round.span, node)? {
        (Verdict::Hide, _) => return Ok(Mark::Hidden),
        (Verdict::Accept, brick) => {
            round.cut.push(brick);
            return search.check_room(round.cut.len()).map(|()| Mark::Taken);
        }
        (Verdict::Reject, _) => {}
    }
    let mut candidates = Vec::new();
    let mut taken = false;
    for child in search.source.octree().children(node) {
        match find_cut(search, child, round)? {
            Mark::Taken => taken = true,
            Mark::Candidate => candidates.push(child),
            Mark::Hidden => {}
        }
    }
    if taken {
        round.next_round.append(&mut candidates);
        return Ok(Mark::Taken);
    }
    Ok(if node.level > 0 && candidates.is_empty() { Mark::Hidden } else { Mark::Candidate })
}
