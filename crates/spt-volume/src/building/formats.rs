//! A build's options in the terms of each format's crate.

use super::options::BuildOptions;
#[cfg(feature = "wavetree")]
use spt_core::{SampleType, ValueRange};
use spt_io::building;

impl BuildOptions {
    /// The options for a format's `recipe`. `memory` stands in if they name none.
    pub(super) fn with_recipe<R>(&self, recipe: R, memory: Option<u64>) -> building::BuildOptions<R> {
        let mut options = building::BuildOptions::from(recipe);
        options.memory = self.memory.or(memory).unwrap_or(options.memory);
        options.scratch = self.scratch.clone();
        options.replace = self.replace;
        options.checkpoint_bytes = self.checkpoint_bytes;
        options
    }

    pub(super) fn spt_recipe(&self) -> ooc_build::Recipe {
        let mut recipe = ooc_build::Recipe::default();
        recipe.max_error = self.max_error;
        recipe.channel_errors = self.channel_errors.clone();
        recipe.psnr = self.psnr;
        recipe.range = self.range;
        recipe.metric = self.metric;
        recipe.brick_cells = self.brick_cells;
        recipe
    }

    #[cfg(feature = "tvpredict")]
    pub(super) fn tvp_recipe(&self) -> tvpredict::Recipe {
        let mut recipe = tvpredict::Recipe::default();
        recipe.max_error = self.epsilon.or(self.max_error);
        recipe.psnr = self.psnr;
        recipe.channel_errors = self.channel_errors.clone();
        recipe.range = self.range;
        recipe.paper = self.paper.clone();
        recipe.key_interval = self.key_interval;
        recipe
    }

    #[cfg(feature = "wavetree")]
    pub(super) fn wvt_recipe(&self, sample_type: SampleType) -> wavetree::Recipe {
        let peak = if sample_type == SampleType::U8 { u8::MAX.into() } else { u16::MAX.into() };
        let range = self.range.unwrap_or(ValueRange { min: 0.0, max: peak });
        wavetree::Recipe {
            coding: self.coding.unwrap_or_default(),
            psnr: self.psnr,
            max_error: self.max_error.map(|bound| bound.resolve(Some(range)) as u16),
            background: self.background,
        }
    }
}
