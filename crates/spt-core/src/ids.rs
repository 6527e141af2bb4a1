//! Label IDs: reading them from samples, and choosing one to stand for several.

use crate::resample::low_pass_taps;
use crate::{Channel, NodeId, Octree, Sample};
use ndarray::{ArrayView3, ArrayViewMut3};

/// The ID that a physical value stands for. What is missing is the background, 0, and a negative number wraps round.
pub fn id_of_value(value: f64) -> u64 {
    if value < 0.0 { value.round() as i64 as u64 } else { value.round() as u64 }
}

impl Channel {
    /// The ID that a stored sample stands for. It is exact for any integer that is not scaled.
    #[inline]
    pub fn id_of<T: Sample>(&self, sample: T) -> u64 {
        let value = sample.unmasked(self.fill_as());
        let is_wide_integer = size_of::<T>() == 8 && !T::TYPE.is_float();
        match is_wide_integer && !self.is_scaled() && !value.is_nan() {
            true => sample.to_bits(),
            false => id_of_value(self.physical(value)),
        }
    }
}

/// A vote among the bit patterns of a few samples.
#[derive(Clone, Debug, Default)]
pub struct Commonest {
    candidates: Vec<u64>,
    votes: Vec<f32>,
}

impl Commonest {
    /// Gives `sample` so many more `votes`.
    #[inline]
    pub fn add<T: Sample>(&mut self, sample: T, votes: f32) {
        match self.candidates.iter().position(|&bits| bits == sample.to_bits()) {
            Some(known) => self.votes[known] += votes,
            None => {
                self.candidates.push(sample.to_bits());
                self.votes.push(votes);
            }
        }
    }

    /// The sample with the most votes, or of several the first that was added. The next vote starts afresh.
    ///
    /// # Panics
    /// If nothing was added.
    pub fn take<T: Sample>(&mut self) -> T {
        let better =
            |best: usize, place: usize| if self.votes[place] > self.votes[best] { place } else { best };
        let winner = (1..self.votes.len()).fold(0, better);
        let sample = T::from_bits(self.candidates[winner]);
        self.candidates.clear();
        self.votes.clear();
        sample
    }
}

/// Fills `out`, the samples of `node`, from `fine`, its [footprint](crate::Resampler::footprint) on the level beneath.
///
/// Each is the commonest around it, with the weights of the low-pass filter. Of its neighbours, only those that
/// `may_vote` count.
pub fn commonest_ids<T: Sample>(
    octree: &Octree,
    node: NodeId,
    fine: ArrayView3<'_, T>,
    may_vote: impl Fn(T) -> bool,
    mut out: ArrayViewMut3<'_, T>,
) {
    let [along_z, along_y, along_x] = low_pass_taps(octree, node);
    let mut vote = Commonest::default();
    for ((z, y, x), sample) in out.indexed_iter_mut() {
        let taps = [&along_z[z], &along_y[y], &along_x[x]];
        let centre = taps.map(|tap| tap[0].0);
        *sample = fine[centre];
        let agrees = |axis: usize, side: usize| {
            let mut beside = centre;
            beside[axis] = taps[axis][side].0;
            fine[beside].to_bits() == sample.to_bits()
        };
        // The centre and its six faces have half of the votes, and the centre wins a tie.
        if (0..3).all(|axis| agrees(axis, 1) && agrees(axis, 2)) {
            continue;
        }
        vote.add(*sample, 0.0);
        for corner in 0..27 {
            let [z, y, x] = [taps[0][corner / 9], taps[1][corner / 3 % 3], taps[2][corner % 3]];
            let neighbour = fine[[z.0, y.0, x.0]];
            if may_vote(neighbour) {
                vote.add(neighbour, z.1 * y.1 * x.1);
            }
        }
        *sample = vote.take();
    }
}
