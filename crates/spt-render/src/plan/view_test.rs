//! What the view makes of a node: out of sight, transparent, too small to see, or in need of detail.

use super::prepared::PreparedScene;
use crate::Accuracy;
use crate::backend::Technique;
use glam::DVec3;
use spt_core::{NodeId, NodeInfo, NodeTest, Tolerance, Verdict, VolumeInfo};
use std::sync::Arc;

/// What one picture lets pass in cells that are no larger than a pixel.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Detail {
    /// The largest error of coarse sampling, as a share of the window.
    pub waived: f32,
    /// Whether any node that shows needs that waiver.
    pub is_overview: bool,
    /// How many pixels a cell may span and still count as such. It is 1 unless the finer bricks are dear.
    pub pixels: f64,
}

impl Detail {
    pub const FULL: Self = Self { waived: 0.0, is_overview: false, pixels: 1.0 };
    pub const COARSEST: Self = Self { waived: f32::INFINITY, is_overview: true, pixels: 1.0 };
}

/// Whether a picture may be coarser than its tolerance where cells are no larger than a pixel.
///
/// A coarse brick would dim the small bright features that projections and surfaces are there to show. It does
/// not dim a segment.
pub(super) fn has_pixel_rule(accuracy: &Accuracy, technique: Technique) -> bool {
    matches!(accuracy, Accuracy::Invisible | Accuracy::Draft)
        && !matches!(technique, Technique::Projection | Technique::Surface)
}

/// Whether a node has a brick at all, however wrong.
pub(crate) fn has_brick(info: &NodeInfo) -> bool {
    (info.quantisation + info.temporal).is_finite()
}

/// How well a node's brick would serve, wherever the camera is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Grade {
    /// Nothing under the node matters.
    Hidden,
    Good,
    /// It may do if its cells are no larger than a pixel. Coarse sampling has moved values by this share of the
    /// window, which is 0 if that cannot show.
    Coarse(f32),
    Bad,
}

/// The test that one channel's nodes must pass.
#[derive(Clone, Debug)]
pub(super) struct ViewTest {
    pub scene: Arc<PreparedScene>,
    /// The channel's place in the view.
    pub place: usize,
    pub detail: Detail,
    /// As [`Criteria::all_round`](super::Criteria::all_round).
    pub all_round: Option<f64>,
    tolerance: Tolerance,
    /// If the pixel rule is on, how much of a node's quantisation it waives.
    pixel_rule: Option<f64>,
}

impl ViewTest {
    /// The test of the channel at `place`, in a volume that `info` describes, with full detail.
    pub fn new(scene: &Arc<PreparedScene>, place: usize, accuracy: &Accuracy, info: &VolumeInfo) -> Self {
        let channel = &scene.view.channels[place];
        let tolerance = match accuracy {
            // An ID that is nearly right is another segment's.
            _ if channel.palette.is_some() => Tolerance::EXACT,
            Accuracy::Invisible | Accuracy::Draft => Tolerance::total(channel.tolerance()),
            Accuracy::Exact => Tolerance::EXACT,
            Accuracy::Within(each) => *each.get(channel.channel).unwrap_or(&each[0]),
        };
        // Coarse bricks span wider ranges than leaves, so they are quantised more coarsely, as is a lossy store.
        let waived = info.channels[channel.channel].error_bound().unwrap_or(0.0)
            + channel.waived_quantisation(tolerance.total);
        let pixel_rule = has_pixel_rule(accuracy, channel.technique).then_some(waived);
        Self { scene: scene.clone(), place, detail: Detail::FULL, all_round: None, tolerance, pixel_rule }
    }

    /// The grade of `node`, which has this `extent`.
    pub fn grade(&self, node: NodeId, extent: [DVec3; 2], info: &NodeInfo) -> Grade {
        let scene = &self.scene;
        let channel = &scene.view.channels[self.place];
        // A transparent value still matters as one component of a colour, and less so beside a visible one.
        let shows =
            if scene.view.colour.is_some() { !info.range.is_empty() } else { channel.may_show(info.range) };
        let matters = shows || (scene.fixed.halo.is_some() && !info.range.is_empty());
        let reach = scene.with_halo(extent);
        if !matters || !scene.is_kept(reach) || (channel.technique.is_on_plane() && !scene.meets_slice(reach))
        {
            return Grade::Hidden;
        }
        if self.tolerance.accepts(info) {
            return Grade::Good;
        }
        let is_fine_enough = |waived: f64| {
            let mut info = *info;
            info.quantisation = (info.quantisation - waived).max(0.0);
            self.tolerance.accepts_unresolved(&info)
        };
        if !self.pixel_rule.is_some_and(is_fine_enough) {
            return Grade::Bad;
        }
        let sampling = if info.keeps_mask { info.spatial - info.quantisation } else { f64::INFINITY };
        match node.level == 0 || !shows || sampling <= self.tolerance.total {
            true => Grade::Coarse(0.0),
            false => Grade::Coarse((channel.share_of_window(sampling) as f32).max(f32::MIN_POSITIVE)),
        }
    }

    /// Which levels have cells no larger than so many `pixels`, if that is the same for `node` and all beneath it.
    fn fine_levels(&self, node: NodeId, [nearest, farthest]: [f64; 2], pixels: f64) -> Option<u8> {
        let is_fine = |level, distance| self.scene.is_finer_than(level, pixels, distance);
        if (0..node.level).any(|level| is_fine(level, nearest) != is_fine(level, farthest)) {
            return None;
        }
        // Above the leaves cells only grow, so a count says which levels those are.
        let coarse = (1..=node.level).filter(|&level| is_fine(level, nearest)).count() as u8;
        Some(2 * coarse + u8::from(is_fine(0, nearest)))
    }
}

impl NodeTest for ViewTest {
    fn verdict(&self, node: NodeId, info: &NodeInfo) -> Verdict {
        let scene = &self.scene;
        let extent = scene.extent(node);
        let is_in_view = scene.is_in_view(scene.with_halo(extent));
        if !is_in_view && self.all_round.is_none() {
            return Verdict::Hide;
        }
        let is_finer_than = |pixels| scene.is_finer_than(node.level, pixels, scene.distances(extent)[0]);
        let will_do = |pixels| {
            has_brick(info)
                && info.temporal <= self.tolerance.total.min(self.tolerance.temporal)
                && (!is_in_view || is_finer_than(pixels))
        };
        match self.grade(node, extent, info) {
            Grade::Hidden => Verdict::Hide,
            Grade::Good => Verdict::Accept,
            Grade::Coarse(error) if error <= self.detail.waived && is_finer_than(self.detail.pixels) => {
                Verdict::Accept
            }
            _ if self.all_round.is_some_and(will_do) => Verdict::Accept,
            _ => Verdict::Reject,
        }
    }

    /// The camera bears on a verdict only through whether a node is in view, and whether its cells are too small to see.
    fn class(&self, node: NodeId) -> Option<u64> {
        let scene = &self.scene;
        let extent = scene.extent(node);
        let is_in_view = scene.is_in_view(scene.with_halo(extent));
        if !is_in_view && self.all_round.is_none() {
            return Some(0);
        }
        if is_in_view && node.level > 0 && !scene.is_wholly_in_view(extent) {
            return None;
        }
        let fine_levels = |pixels: Option<f64>| match pixels {
            Some(pixels) => self.fine_levels(node, scene.distances(extent), pixels),
            None => Some(0),
        };
        let unresolved = fine_levels(self.pixel_rule.map(|_| self.detail.pixels))?;
        let coarsened = fine_levels(self.all_round)?;
        // Leaves have no coarse sampling to waive.
        let waived = if unresolved > 1 { self.detail.waived } else { 0.0 };
        let flags = u32::from_le_bytes([1, u8::from(is_in_view), unresolved, coarsened]);
        Some(u64::from(waived.to_bits()) << 32 | u64::from(flags))
    }
}
