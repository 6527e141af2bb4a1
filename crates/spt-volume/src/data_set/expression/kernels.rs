//! Arithmetic on rows. Each loop is inlined into [`vectorized`](spt_core::vectorized), and so runs on SIMD lanes.
//!
//! NaN behaves as in NumPy: it spreads through arithmetic, `min` and `max`, and fails every comparison but `!=`.

use ndarray::NdFloat;
use spt_core::Sample;

/// `f32` or `f64`.
pub(super) trait Float: Sample + NdFloat {}
impl Float for f32 {}
impl Float for f64 {}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Unary {
    Negate,
    Abs,
    Sqrt,
    Exp,
    Log,
    Log10,
    Sin,
    Cos,
    Sinh,
    Tanh,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Binary {
    Add,
    Subtract,
    Multiply,
    Divide,
    Power,
    Min,
    Max,
    Atan2,
    Less,
    AtMost,
    Greater,
    AtLeast,
    Equal,
    Unequal,
    And,
    Or,
}

#[inline(always)]
fn map<F: Float>(a: &[F], out: &mut [F], function: impl Fn(F) -> F) {
    for (out, &a) in out.iter_mut().zip(a) {
        *out = function(a);
    }
}

#[inline(always)]
fn zip<F: Float>([a, b]: [&[F]; 2], out: &mut [F], function: impl Fn(F, F) -> F) {
    for (out, (&a, &b)) in out.iter_mut().zip(a.iter().zip(b)) {
        *out = function(a, b);
    }
}

impl Unary {
    #[inline(always)]
    pub fn apply<F: Float>(self, a: &[F], out: &mut [F]) {
        match self {
            Self::Negate => map(a, out, |a| -a),
            Self::Abs => map(a, out, F::abs),
            Self::Sqrt => map(a, out, F::sqrt),
            Self::Exp => map(a, out, F::exp),
            Self::Log => map(a, out, F::ln),
            Self::Log10 => map(a, out, F::log10),
            Self::Sin => map(a, out, F::sin),
            Self::Cos => map(a, out, F::cos),
            Self::Sinh => map(a, out, F::sinh),
            Self::Tanh => map(a, out, F::tanh),
        }
    }
}

impl Binary {
    #[inline(always)]
    pub fn apply<F: Float>(self, rows: [&[F]; 2], out: &mut [F]) {
        let zero = F::zero();
        let truth = |holds: bool| if holds { F::one() } else { zero };
        match self {
            Self::Add => zip(rows, out, |a, b| a + b),
            Self::Subtract => zip(rows, out, |a, b| a - b),
            Self::Multiply => zip(rows, out, |a, b| a * b),
            Self::Divide => zip(rows, out, |a, b| a / b),
            Self::Power => zip(rows, out, F::powf),
            Self::Min => zip(rows, out, |a, b| if (a < b) | a.is_nan() { a } else { b }),
            Self::Max => zip(rows, out, |a, b| if (a > b) | a.is_nan() { a } else { b }),
            Self::Atan2 => zip(rows, out, F::atan2),
            Self::Less => zip(rows, out, |a, b| truth(a < b)),
            Self::AtMost => zip(rows, out, |a, b| truth(a <= b)),
            Self::Greater => zip(rows, out, |a, b| truth(a > b)),
            Self::AtLeast => zip(rows, out, |a, b| truth(a >= b)),
            Self::Equal => zip(rows, out, |a, b| truth(a == b)),
            Self::Unequal => zip(rows, out, |a, b| truth(a != b)),
            Self::And => zip(rows, out, |a, b| truth((a != zero) & (b != zero))),
            Self::Or => zip(rows, out, |a, b| truth((a != zero) | (b != zero))),
        }
    }
}

/// `yes` where `condition` is not 0, and `no` elsewhere.
#[inline(always)]
pub(super) fn select<F: Float>([condition, yes, no]: [&[F]; 3], out: &mut [F]) {
    for (out, (&condition, (&yes, &no))) in out.iter_mut().zip(condition.iter().zip(yes.iter().zip(no))) {
        *out = if condition != F::zero() { yes } else { no };
    }
}

/// The weights of a derivative along one axis: at sample `i` it is
/// `behind[i] * (f[i] - f[i - 1]) + ahead[i] * (f[i + 1] - f[i])`.
///
/// That is the slope of the parabola through the three samples, and at an end that of the line through two, as in
/// NumPy's `gradient`.
pub(super) struct Stencil<F> {
    pub behind: Vec<F>,
    pub ahead: Vec<F>,
}

impl<F: Float> Stencil<F> {
    /// For `len` samples, of which sample `i` lies at `position(i)`.
    pub fn new(len: usize, position: impl Fn(usize) -> f64) -> Self {
        let gap = |from: usize| position(from + 1) - position(from);
        let weights = |i: usize| match (i > 0, i + 1 < len) {
            (false, false) => [0.0; 2],
            (false, true) => [0.0, gap(i).recip()],
            (true, false) => [gap(i - 1).recip(), 0.0],
            (true, true) => {
                let [before, after] = [gap(i - 1), gap(i)];
                [after / before, before / after].map(|ratio| ratio / (before + after))
            }
        };
        let side = |side: usize| (0..len).map(|i| Sample::from_f64(weights(i)[side])).collect();
        Self { behind: side(0), ahead: side(1) }
    }

    /// The derivative along a row of two or more samples that starts at sample `first`. Its ends are right only where
    /// they are those of the axis.
    #[inline(always)]
    pub fn along(&self, first: usize, row: &[F], out: &mut [F]) {
        let last = row.len() - 1;
        let inner = last - 1;
        let [before, here, after] = [&row[..inner], &row[1..][..inner], &row[2..][..inner]];
        let behind = &self.behind[first + 1..][..inner];
        let ahead = &self.ahead[first + 1..][..inner];
        let middle = &mut out[1..][..inner];
        for i in 0..inner {
            middle[i] = behind[i] * (here[i] - before[i]) + ahead[i] * (after[i] - here[i]);
        }
        out[0] = self.ahead[first] * (row[1] - row[0]);
        out[last] = self.behind[first + last] * (row[last] - row[last - 1]);
    }

    /// The derivative across rows, at sample `index`. A row that lies outside the axis is not looked at.
    #[inline(always)]
    pub fn across(&self, index: usize, [before, here, after]: [&[F]; 3], out: &mut [F]) {
        let behind = self.behind[index];
        let ahead = self.ahead[index];
        if index == 0 {
            zip([here, after], out, |here, after| ahead * (after - here));
        } else if index + 1 == self.ahead.len() {
            zip([before, here], out, |before, here| behind * (here - before));
        } else {
            for (out, (&here, (&before, &after))) in
                out.iter_mut().zip(here.iter().zip(before.iter().zip(after)))
            {
                *out = behind * (here - before) + ahead * (after - here);
            }
        }
    }
}
