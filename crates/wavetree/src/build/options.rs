//! What a build is asked for, and what it reports.

use crate::colour::Pixel;
use crate::layout::Layout;
use crate::manifest::Manifest;
use crate::page::{Loss, PageFormat};
use crate::{Coding, Recipe};
use serde::{Deserialize, Serialize};
use spt_core::{ChannelKind, Statistics, VolumeInfo};
use spt_io::BuildError;
use std::path::PathBuf;

/// Space that is to take no room.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Background {
    /// Its red, green and blue.
    pub colour: [u16; 3],
    /// A voxel with no component further from them takes exactly that colour. Alpha is left as it is.
    pub tolerance: u16,
}

/// How to build.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct BuildOptions {
    /// What may be lost, and how the rest is coded.
    pub recipe: Recipe,
    /// The most memory to use, in bytes, with the source's own; by default 1 GiB.
    pub memory: u64,
    /// Where to put a layer of slices that does not fit in memory; by default beside the output.
    pub scratch: Option<PathBuf>,
    /// Whether to replace whatever the output holds, once the new tree is whole.
    pub replace: bool,
    /// Bytes of input between commits, which is the most that an interrupted build redoes beyond one layer of
    /// pages; by default 1 GiB.
    pub checkpoint_bytes: u64,
}

impl Default for BuildOptions {
    fn default() -> Self {
        Recipe::default().into()
    }
}

impl From<Recipe> for BuildOptions {
    fn from(recipe: Recipe) -> Self {
        Self { recipe, memory: 1 << 30, scratch: None, replace: false, checkpoint_bytes: 1 << 30 }
    }
}

impl BuildOptions {
    /// The manifest of a tree of this volume that has no layers yet.
    pub(super) fn manifest(&self, info: &VolumeInfo) -> Result<Manifest, BuildError> {
        let (recipe @ Recipe { coding, psnr, max_error, background }, mut info) = (self.recipe, info.clone());
        let start = || {
            info.validate().and_then(|()| coding.check())?;
            let peak = Pixel::of(&info)?.peak();
            if coding != Coding::Adaptive && (psnr.is_some() || max_error.is_some()) {
                return Err(
                    "the paper mode has a fixed number of bits, so it takes no PSNR or max error".into()
                );
            }
            if let Some(psnr) = psnr.filter(|psnr| !(psnr.is_finite() && *psnr > 0.0)) {
                return Err(format!("a PSNR of {psnr} is not a number of decibels above 0"));
            }
            if let Some(Background { colour, .. }) =
                background.filter(|it| it.colour.iter().any(|&c| c > peak))
            {
                return Err(format!(
                    "a background of {colour:?} is outside this volume's values, 0 to {peak}"
                ));
            }
            info.channel_kind = ChannelKind::Colour;
            let manifest = Manifest {
                recipe,
                reductions: Layout::reductions(&info, coding)?,
                layers: Vec::new(),
                top: Vec::new(),
                statistics: info
                    .channels
                    .iter()
                    .map(|channel| Statistics::new(channel, info.sample_type))
                    .collect(),
                loss: Loss::default(),
                info,
            };
            manifest.skeleton().map(|_| manifest)
        };
        start().map_err(BuildError::Options)
    }
}

/// What a build has made.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct BuildReport {
    /// The bytes in the tree with all its parts, or in the one part.
    pub bytes: u64,
    /// The slices that this call coded: fewer than all if it resumed, and none if the work was done.
    pub slices: usize,
    /// As [`WaveTree::psnr`](crate::WaveTree::psnr).
    pub psnr: f64,
    /// The most by which coding changed a sample.
    pub max_error: u16,
}

impl BuildReport {
    pub(super) fn new(manifest: &Manifest, format: PageFormat, bytes: u64, slices: usize) -> Self {
        Self { bytes, slices, psnr: manifest.psnr(format.pixel), max_error: manifest.loss.max_error }
    }
}
