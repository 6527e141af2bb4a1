//! The shaders, and what each is put together from. The build script includes this file.

/// What a shader does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Task {
    Lookup,
    Slice,
    Straight,
    Curved,
}

impl Task {
    /// Each task in the adaptive mode and then in the paper's.
    pub fn all() -> impl Iterator<Item = (Self, bool)> {
        [Self::Lookup, Self::Slice, Self::Straight, Self::Curved]
            .into_iter()
            .flat_map(|task| [(task, false), (task, true)])
    }

    /// Its WGSL, with the built-in paths or the function `bend` of `path`.
    #[allow(dead_code, reason = "without `shader-paths`, only the build script needs it")]
    pub fn source(self, is_paper: bool, path: Option<&str>) -> String {
        let codec = match is_paper {
            true => include_str!("../../shaders/wavelet_paper.wgsl"),
            false => include_str!("../../shaders/wavelet_adaptive.wgsl"),
        };
        let tree = [include_str!("../../shaders/wavelet_pages.wgsl"), codec].concat();
        if self == Self::Lookup {
            return tree + include_str!("../../shaders/wavelet_lookup.wgsl");
        }
        let (rays, march) =
            (include_str!("../../shaders/rays.wgsl"), include_str!("../../shaders/wavelet_march.wgsl"));
        let (path, slice, curved) = (
            path.unwrap_or(include_str!("../../shaders/wavelet_paths.wgsl")),
            self == Self::Slice,
            self == Self::Curved,
        );
        format!("{path}\n{rays}{tree}{march}const SLICE = {slice}; const CURVED = {curved};")
    }
}
