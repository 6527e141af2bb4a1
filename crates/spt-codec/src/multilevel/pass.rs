//! What is stored of each pass before its residuals.

use super::context::Model;
use super::grid::halved;
use super::predict::{WEIGHT_BITS, Weights};
use super::tables::FAMILIES;
use crate::bytes::{DecodeError, take_array};

/// A pass with fewer samples has no weights and gains of its own. It is part of the format.
const FITTED_ODDS: usize = 192;

/// One doubling of a grid.
#[derive(Clone, Copy, Debug)]
pub(super) struct Pass {
    /// Of the grid that it makes.
    pub shape: [usize; 3],
    pub axis: usize,
    pub weights: Weights,
    /// `None` if every residual is 0.
    pub model: Option<Model>,
}

impl Pass {
    pub fn new(shape: [usize; 3], axis: usize) -> Self {
        Self { shape, axis, weights: Weights::SMALL, model: None }
    }

    pub fn evens(&self) -> [usize; 3] {
        halved(self.shape, self.axis)
    }

    /// How many slices of the evens have odd samples.
    pub fn slices(&self) -> usize {
        if self.axis == 0 { self.shape[0] / 2 } else { self.shape[0] }
    }

    /// Whether the last even sample along the axis has no odd one after it.
    pub fn ends_even(&self) -> bool {
        self.shape[self.axis] % 2 == 1
    }

    /// How many samples it predicts.
    pub fn odds(&self) -> usize {
        self.shape.iter().product::<usize>() - self.evens().iter().product::<usize>()
    }

    /// Whether it has enough samples to pay for weights and gains of its own.
    pub fn is_fitted(&self) -> bool {
        self.odds() >= FITTED_ODDS
    }

    pub fn put(&self, out: &mut Vec<u8>) {
        out.push(self.model.map_or(0, |model| model.floor + 1) << 2 | self.axis as u8);
        if self.is_fitted() {
            out.push(self.model.map_or(0, |model| model.family) << 3 | self.weights.shift);
            out.extend(self.weights.each.map(i8::cast_unsigned));
            out.extend(
                self.model.iter().flat_map(|model| [model.first_floor, model.gains[0], model.gains[1]]),
            );
        }
    }

    /// Splits the pass that makes a grid of `shape` off the front of `input`.
    pub fn take(input: &mut &[u8], shape: [usize; 3]) -> Result<Self, DecodeError> {
        const SENSELESS: DecodeError = DecodeError::Malformed("a pass that makes no sense");
        let [first] = take_array(input)?;
        let mut pass = Self::new(shape, usize::from(first & 3));
        if shape.get(pass.axis).is_none_or(|&len| len == 1) {
            return Err(SENSELESS);
        }
        pass.model =
            (first >> 2).checked_sub(1).map(|floor| Model { floor, first_floor: floor, ..Model::default() });
        if pass.is_fitted() {
            let [second] = take_array(input)?;
            pass.weights = Weights { shift: second & 7, each: take_array(input)?.map(u8::cast_signed) };
            if u32::from(pass.weights.shift) > WEIGHT_BITS || usize::from(second >> 3) >= FAMILIES {
                return Err(SENSELESS);
            }
            if let Some(model) = &mut pass.model {
                model.family = second >> 3;
                let [first_floor, gains @ ..]: [u8; 3] = take_array(input)?;
                model.first_floor = first_floor & 63;
                model.gains = gains;
            }
        }
        Ok(pass)
    }
}
