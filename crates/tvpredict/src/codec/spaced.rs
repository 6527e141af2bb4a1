//! Frames whose samples are evenly spaced, such as labels and rescaled counts. They need no codes between those.

use spt_codec::stages::{distinct_values, even_spacing, scattered};
use spt_core::{Sample, ValueMap, ValueRange, parallel};

/// Floats that are not whole get no more codes than this, since playback needs none finer.
const MOST_REAL_CODES: f64 = 16384.0;
const PROBES: usize = 1024;

/// A map under which every valid sample of a frame is close to a code.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Spacing {
    pub map: ValueMap,
    /// The furthest that a sample is from its code's value.
    pub error: f64,
}

/// The valid samples of one frame.
#[derive(Clone, Copy)]
pub(crate) struct Samples<'a, T> {
    pub all: &'a [T],
    pub shape: [usize; 3],
    pub fill: Option<T>,
    pub range: ValueRange,
    pub are_whole: bool,
}

impl<T: Sample> Samples<'_, T> {
    /// Their spacing, if they have one: the `last` frame's map if that serves, since another needs a key frame.
    pub fn spacing(self, last: Option<ValueMap>) -> Option<Spacing> {
        last.and_then(|map| self.under(map)).or_else(|| self.under(self.search()?))
    }

    fn search(self) -> Option<ValueMap> {
        let Self { all, shape: shape @ [_, ny, nx], fill, range, are_whole } = self;
        let finest = match are_whole {
            true => 1.5,
            false => (range.width() / MOST_REAL_CODES).max(4.0 * T::TYPE.rounding_error(range.magnitude())),
        };
        let probes = scattered(shape, PROBES).map(|[z, y, x]| all[(z * ny + y) * nx + x]);
        let rough = self.centred(even_spacing(&distinct_values(probes, fill), finest)?);
        // A few samples give a line that is near. One for every code gives a line that rounds to nearly all.
        self.under(rough)?;
        let mut by_code = vec![None; 1 << 16];
        for &sample in all.iter().filter(|sample| sample.is_valid(fill)) {
            by_code[usize::from(code_of(rough, sample.to_f64()) as i16 as u16)] = Some(sample);
        }
        let fitted = even_spacing(&distinct_values(by_code.into_iter().flatten(), fill), finest);
        Some(fitted.map_or(rough, |map| self.centred(map)))
    }

    /// `map`, with the code 0 in the middle of the range.
    fn centred(self, map: ValueMap) -> ValueMap {
        let middle = code_of(map, self.range.min + self.range.radius());
        ValueMap { origin: map.origin + middle * map.scale + 0.0, ..map }
    }

    fn under(self, map: ValueMap) -> Option<Spacing> {
        let ends = [self.range.min, self.range.max];
        if !ends.iter().all(|&end| code_of(map, end).abs() < f64::from(i16::MAX)) {
            return None;
        }
        let error_of = |part: &[T]| {
            let errors = part.iter().map(|sample| {
                let error = sample.to_f64() - (map.origin + code_of(map, sample.to_f64()) * map.scale);
                // As integers, these non-negative numbers have a maximum that vectorises.
                if sample.is_valid(self.fill) { error.abs().to_bits() as i64 } else { 0 }
            });
            let largest = spt_core::vectorized(
                #[inline(always)]
                || errors.fold(0, i64::max),
            );
            f64::from_bits(largest as u64)
        };
        let error = parallel::map(self.all.chunks(1 << 18), error_of).into_iter().fold(0.0, f64::max);
        (error <= map.scale / 8.0).then_some(Spacing { map, error })
    }
}

#[inline(always)]
fn code_of(map: ValueMap, value: f64) -> f64 {
    ((value - map.origin) * map.scale.recip()).round_ties_even()
}
