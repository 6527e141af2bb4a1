//! The shaders, and what each is put together from.

use super::frame::{Frame, LEVELS};
use super::residence::{ABSENT, UNIFORM, WANTS_PAGE};
use super::rounds::{Part, REQUESTS};
use crate::shader::{constants, wgsl};

/// What a shader does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Task {
    Lookup,
    Slice,
    Straight,
    Curved,
}

impl Task {
    /// Its WGSL, with the built-in paths or the function `bend` of `path`.
    pub fn source(self, is_paper: bool, path: Option<&str>) -> String {
        let codec = if is_paper { wgsl!("wavelet_paper") } else { wgsl!("wavelet_adaptive") };
        let words = [
            ("UNIFORM", UNIFORM),
            ("ABSENT", ABSENT),
            ("WANTS_PAGE", WANTS_PAGE),
            ("REQUESTS", REQUESTS),
            ("LEVELS", LEVELS as u32),
        ];
        let tree = [&constants("u", &words), &Part::wgsl(), wgsl!("wavelet_pages"), codec].concat();
        if self == Self::Lookup {
            return tree + wgsl!("wavelet_lookup");
        }
        let switches = constants("", &[("SLICE", self == Self::Slice), ("CURVED", self == Self::Curved)]);
        let path = path.unwrap_or(wgsl!("wavelet_paths"));
        [path, "\n", &crate::view::source(), &Frame::wgsl(), &tree, wgsl!("wavelet_march"), &switches]
            .concat()
    }
}
