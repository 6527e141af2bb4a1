//! Piecewise linear maps.

/// An ascending, piecewise linear map that is constant beyond its ends.
///
/// It takes an uneven axis from grid space to voxel indices, and values to a table's entries.
#[derive(Clone, Debug, PartialEq)]
pub struct PiecewiseLinear {
    /// At least one, in order: where a piece starts, what it gives there, its slope, and 0.
    pub pieces: Vec<[f32; 4]>,
}

impl PiecewiseLinear {
    /// The map through `knots`, which are pairs of input and output.
    pub(crate) fn through(knots: impl Iterator<Item = [f64; 2]>) -> Self {
        let mut pieces: Vec<_> = knots.map(|[from, to]| [from as f32, to as f32, 0.0, 0.0]).collect();
        for i in 1..pieces.len() {
            let [run, rise] = [0, 1].map(|side| pieces[i][side] - pieces[i - 1][side]);
            pieces[i - 1][2] = if run > 0.0 { (rise / run).min(f32::MAX) } else { 0.0 };
        }
        Self { pieces }
    }

    /// The index of the piece that `input` falls in.
    #[inline(always)]
    pub fn piece(&self, input: f32) -> usize {
        self.pieces.partition_point(|piece| piece[0] <= input).saturating_sub(1)
    }

    /// The output for `input`.
    #[inline(always)]
    pub fn apply(&self, input: f32) -> f32 {
        let [from, to, slope, _] = self.pieces[self.piece(input)];
        to + (input - from).max(0.0) * slope
    }
}
