//! The many ways to say "missing", mapped onto the one fill value of a channel.

use crate::array::Block;
use spt_core::{AnySample, Sample, vectorized, with_sample_type};

/// Stored values that are missing although they are not the fill value.
#[derive(Clone, Debug)]
pub(crate) struct Mask {
    pub missing: Vec<AnySample>,
    /// Anything below the first or above the second is missing.
    pub valid: [Option<AnySample>; 2],
    /// What they all become.
    pub replacement: AnySample,
}

impl Mask {
    pub fn apply(&self, block: &mut Block<'_>) {
        with_sample_type!(self.replacement.sample_type(), T => self.apply_as::<T>(block));
    }

    fn apply_as<T: Sample>(&self, block: &mut Block<'_>) {
        let typed = |sample: AnySample| sample.get::<T>().expect("a mask has one sample type");
        let replacement = typed(self.replacement);
        let [low, high] = self.valid.map(|bound| bound.map(typed));
        for row in block.rows() {
            let row: &mut [T] = bytemuck::cast_slice_mut(row);
            low.inspect(|low| replace(row, replacement, |sample| sample < *low));
            high.inspect(|high| replace(row, replacement, |sample| sample > *high));
            for missing in self.missing.iter().copied().map(typed) {
                replace(row, replacement, |sample| sample == missing);
            }
        }
    }
}

fn replace<T: Sample>(row: &mut [T], replacement: T, is_missing: impl Fn(T) -> bool) {
    vectorized(
        #[inline(always)]
        || {
            row.iter_mut()
                .for_each(|sample| *sample = if is_missing(*sample) { replacement } else { *sample })
        },
    );
}
