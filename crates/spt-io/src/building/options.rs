//! What a build is asked for, and what it reports.

use crate::{Scratch, folder_of};
use std::ops::{Deref, DerefMut};
use std::path::{Path, PathBuf};

/// How to build: a format's recipe, which decides what the store holds, and the means, which do not.
///
/// It dereferences to the recipe, so that the fields of both are set alike.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct BuildOptions<Recipe> {
    /// What may be lost, and how the rest is coded.
    pub recipe: Recipe,
    /// The most memory to use, in bytes, with the source's own; by default 1 GiB.
    pub memory: u64,
    /// Where to put what does not fit in memory; by default beside the output.
    pub scratch: Option<PathBuf>,
    /// Whether to replace whatever the output holds, once the new store is whole.
    pub replace: bool,
    /// Bytes of input between commits, which is the most that an interrupted build redoes beyond one step, or one
    /// layer of a wavelet tree; by default 1 GiB.
    pub checkpoint_bytes: u64,
}

impl<Recipe> From<Recipe> for BuildOptions<Recipe> {
    fn from(recipe: Recipe) -> Self {
        Self { recipe, memory: 1 << 30, scratch: None, replace: false, checkpoint_bytes: 1 << 30 }
    }
}

impl<Recipe: Default> Default for BuildOptions<Recipe> {
    fn default() -> Self {
        Recipe::default().into()
    }
}

impl<Recipe> Deref for BuildOptions<Recipe> {
    type Target = Recipe;

    fn deref(&self) -> &Recipe {
        &self.recipe
    }
}

impl<Recipe> DerefMut for BuildOptions<Recipe> {
    fn deref_mut(&mut self) -> &mut Recipe {
        &mut self.recipe
    }
}

/// The options as a format sees them, once the output is known.
pub struct Job<'a, Recipe> {
    /// As [`BuildOptions::recipe`].
    pub recipe: &'a Recipe,
    /// All the memory, with the source's own, and the folder for what does not fit.
    pub scratch: Scratch,
    /// As [`BuildOptions::checkpoint_bytes`].
    pub checkpoint_bytes: u64,
}

impl<'a, Recipe> Job<'a, Recipe> {
    pub(super) fn new(output: &Path, options: &'a BuildOptions<Recipe>) -> Self {
        let folder = options.scratch.clone().unwrap_or_else(|| folder_of(output).into());
        Self {
            recipe: &options.recipe,
            scratch: Scratch { memory: options.memory, folder },
            checkpoint_bytes: options.checkpoint_bytes,
        }
    }
}

/// What a build or an append did.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct BuildReport {
    /// Steps of the input that were added. Of a `.wvt`, which has one step, slices are counted.
    pub added: usize,
    /// Steps of the input that the store already held.
    pub already_held: usize,
    /// The size of the store with all its parts, or of the one part that was built.
    pub store_bytes: u64,
    /// The most that an `.spt`'s build had in scratch files at once.
    pub scratch_bytes: u64,
    /// The peak signal-to-noise ratio that a `.wvt` came to, in decibels. It is infinite if nothing was lost.
    pub psnr: Option<f64>,
}

impl BuildReport {
    /// The report of a build that has added so many steps, and found so many held.
    pub fn new(added: usize, already_held: usize) -> Self {
        Self { added, already_held, ..Self::default() }
    }
}
