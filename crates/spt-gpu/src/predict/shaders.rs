//! The shaders, and what they are handed.

use crate::Format;
use crate::pool::fill_source;
use crate::shader::{constants, wgsl};
use crate::shared::shared_struct;
use spt_render::backend::BLOCKS;

/// Workgroups along the first axis of a dispatch that is folded into two.
pub(super) const FOLD: usize = 32768;
/// Stands for an infinity in a survey, and more than it for no sample at all.
pub(super) const INFINITE: i32 = 0x10000;
/// The bindings that all the shaders have, with that of the constants.
const COMMON_BINDINGS: u32 = 7;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stage {
    /// The bounded mode's prediction in time.
    Filter,
    /// Its residuals.
    Correct,
    /// Both, in the paper's mode.
    Paper,
    /// The extremes of each block of some bricks.
    Survey,
    /// Cutting bricks into a pool of this format.
    Fill(Format),
}

shared_struct! {
    /// `tvpredict::device` says what most of these mean.
    struct Constants {
        shape: [u32; 3],
        strips: u32,
        last_weights: [i32; 4],
        older_weights: [i32; 4],
        limits: [i32; 2],
        level: i32,
        step_codes: i32,
        shift: u32,
        is_moving: u32,
        paper_edge: u32,
        has_mask: u32,
        /// The workgroups of a folded dispatch.
        count: u32,
        block_cells: u32,
        /// The most rows along y in a patch, or 0 if the packet has blocks of rows.
        patch_height: u32,
        padding: u32,
    }
}

impl Stage {
    pub fn source(self) -> String {
        let own = match self {
            Self::Filter => wgsl!("predict_filter").into(),
            Self::Correct => wgsl!("predict_correct").into(),
            Self::Paper => wgsl!("predict_paper").into(),
            Self::Survey => wgsl!("predict_survey").into(),
            Self::Fill(format) => fill_source(wgsl!("predict_fill"), COMMON_BINDINGS, format),
        };
        let words = constants("u", &[("FOLD", FOLD), ("BLOCKS", BLOCKS)]);
        let infinite = constants("", &[("INFINITE", INFINITE)]);
        [&words, &infinite, &Constants::wgsl(), wgsl!("predict_frames"), &own].concat()
    }
}
