//! The fields of a leaf, and what their codes stand for.

use super::super::bits::{BitWriter, WINDOW, field, long, low, window};
use super::{LANES, LEVELS};
use crate::colour::Pixel;
use std::array::from_fn;

/// The coarseness of a leaf that loses nothing. Any other is `8 + 8 log2(Δ)`, where `Δ` is the step in which the
/// coefficients of an orthonormal transform would be counted.
pub(super) const EXACT: u8 = 0;
const COARSENESS_BITS: u32 = 8;
/// The bits below the point in the arithmetic of a leaf that is not exact.
const FRACTION: u32 = 6;
/// The bits of a band's header: its widest field, what quiet groups drop, and each detail's shortfall in width.
const TOP_BITS: u32 = 5;
const DROP_BITS: u32 = 2;
pub(super) const SHORTFALL_BITS: u32 = 3;
pub(super) const HEADER_BITS: u32 = DROP_BITS + 7 * SHORTFALL_BITS;
/// The drop by which quiet groups have no bits at all.
pub(super) const DROP_ALL: u32 = 3;

/// Groups of seven details on a level, from the finest.
pub(super) const fn groups(level: usize) -> usize {
    64 >> (3 * level)
}

/// The bits below the point in a leaf's arithmetic.
#[inline(always)]
pub(super) fn fraction(coarseness: u8) -> u32 {
    if coarseness == EXACT { 0 } else { FRACTION }
}

/// The steps of the seven details of a band, which make equal errors in the voxels.
#[inline(always)]
pub(super) fn steps(coarseness: u8, level: usize, channel: usize) -> [i32; 7] {
    // In eighths of an octave: a coefficient weighs √8 more with each level, and half for each difference.
    let exponent = (u32::from(coarseness) + [22, 32, 30, 28][channel]).saturating_sub(12 * level as u32);
    let unit = (8 + exponent as i32 % 8) << (exponent / 8).min(24);
    from_fn(|detail| if coarseness == EXACT { 1 } else { (unit << (detail + 1).count_ones()) >> 3 })
}

/// The detail that `code` stands for: the middle of its step, or 0 if the field has no width.
#[inline(always)]
fn dequantise(code: u32, width: u32, step: i32) -> i32 {
    ((2 * code + 1).wrapping_sub(1 << width) as i32).wrapping_mul(step) >> 1
}

/// The fields of one group of each of eight leaves.
#[derive(Clone, Copy, Default)]
pub(super) struct Codes {
    pub fields: [[i32; LANES]; 7],
    /// The low and high words of all seven in a row, if they fit.
    pub packed: [[u32; LANES]; 2],
}

/// The details of one level and channel of a leaf.
#[derive(Clone, Copy, Default)]
pub(super) struct Band {
    /// The width of each detail in a loud group.
    pub widths: [u8; 7],
    /// How much narrower they are in a quiet one.
    pub drop: u32,
    /// A bit for each loud group. It is stored only if there is a drop.
    pub loud: u64,
    /// The bit at which the groups start.
    pub start: u32,
    /// The bits in a quiet group and in a loud one.
    sizes: [u32; 2],
}

impl Band {
    #[inline(always)]
    pub fn new(widths: [u8; 7], drop: u32, loud: u64) -> Self {
        let mut band = Self { widths, drop, loud, start: 0, sizes: [0; 2] };
        band.sizes = [band.widths_if(false).iter().sum(), band.widths_if(true).iter().sum()];
        band
    }

    /// The bits that each field of a quiet group lacks.
    #[inline(always)]
    pub fn dropped(&self) -> u32 {
        if self.drop == DROP_ALL { 1 << TOP_BITS } else { self.drop }
    }

    /// Whether a group can have more bits than are read at once.
    pub fn is_wide(&self) -> bool {
        self.sizes[1] > WINDOW
    }

    #[inline(always)]
    fn widths_if(&self, loud: bool) -> [u32; 7] {
        let drop = if loud { 0 } else { self.dropped() };
        self.widths.map(|width| u32::from(width).saturating_sub(drop))
    }

    pub fn is_empty(&self) -> bool {
        self.sizes[1] == 0
    }

    /// The bit at which `group` starts, or at which the band ends if there is no such group.
    #[inline(always)]
    fn address(&self, group: usize) -> u32 {
        let loud = (self.loud & !u64::MAX.unbounded_shl(group as u32)).count_ones();
        self.start + loud * self.sizes[1] + (group as u32 - loud) * self.sizes[0]
    }

    #[inline(always)]
    fn read(page: &[u8], at: u32, level: usize) -> Self {
        let header = window(page, at);
        let (top, rest) = (low(header, TOP_BITS), header >> TOP_BITS);
        if top == 0 || level == LEVELS - 1 {
            return Self {
                widths: [top as u8; 7],
                drop: 0,
                loud: 0,
                start: at + TOP_BITS,
                sizes: [7 * top; 2],
            };
        }
        let shortfall =
            |detail: usize| low(rest >> (DROP_BITS + detail as u32 * SHORTFALL_BITS), SHORTFALL_BITS);
        let (drop, start) = (low(rest, DROP_BITS), at + TOP_BITS + HEADER_BITS);
        let (loud, mask_bits) = match (drop, level) {
            (0, _) => (0, 0),
            (_, 0) => (long(page, start), 64),
            _ => (field(page, start, 8).into(), 8),
        };
        let widths = from_fn(|detail| top.saturating_sub(shortfall(detail)) as u8);
        Self { start: start + mask_bits, ..Self::new(widths, drop, loud) }
    }

    /// Writes the header, and then the fields in one `lane` of each group.
    #[inline(always)]
    pub fn write(&self, writer: &mut BitWriter, level: usize, codes: &[Codes], lane: usize) {
        let top = self.widths.into_iter().max().unwrap_or(0);
        writer.put(top.into(), TOP_BITS);
        if top > 0 && level < LEVELS - 1 {
            writer.put(self.drop.into(), DROP_BITS);
            self.widths.iter().for_each(|width| writer.put((top - width).into(), SHORTFALL_BITS));
            match (self.drop, level) {
                (0, _) => {}
                (_, 0) => writer.put_long(self.loud),
                _ => writer.put(self.loud, 8),
            }
        }
        for (group, Codes { fields, packed: [low, high] }) in codes.iter().enumerate().take_while(|_| top > 0)
        {
            let loud = self.loud >> group & 1 == 1;
            if self.is_wide() {
                fields
                    .iter()
                    .zip(self.widths_if(loud))
                    .for_each(|(code, width)| writer.put(code[lane] as u64, width));
            } else {
                writer.put(u64::from(low[lane]) | u64::from(high[lane]) << 32, self.sizes[usize::from(loud)]);
            }
        }
    }

    /// The details of `group`.
    #[inline(always)]
    pub fn details(&self, page: &[u8], group: usize, steps: &[i32; 7]) -> [i32; 7] {
        let (loud, mut details) = (self.loud >> group & 1 == 1, [0; 7]);
        let size = self.sizes[usize::from(loud)];
        if size == 0 {
            return details;
        }
        let mut at = self.address(group);
        let mut bits = window(page, at);
        for ((detail, width), &step) in details.iter_mut().zip(self.widths_if(loud)).zip(steps) {
            *detail = dequantise(low(bits, width), width, step);
            at += width;
            bits = if size <= WINDOW { bits >> width } else { window(page, at) };
        }
        details
    }
}

/// All of a leaf but its details.
#[derive(Clone, Copy, Default)]
pub(super) struct Leaf {
    pub coarseness: u8,
    /// In the leaf's arithmetic, with nothing in the lower half of the fraction.
    pub means: [i32; 4],
    /// By level and channel.
    pub bands: [[Band; 4]; LEVELS],
}

impl Leaf {
    /// Means are signed, and have half of the fraction.
    fn mean_bits(pixel: Pixel) -> u32 {
        pixel.depth + 1 + FRACTION / 2
    }

    #[inline(always)]
    pub fn read(page: &[u8], mut at: u32, pixel: Pixel) -> Self {
        let (mut leaf, width) = (Self::default(), Self::mean_bits(pixel));
        leaf.coarseness = field(page, at, COARSENESS_BITS) as u8;
        at += COARSENESS_BITS;
        for mean in &mut leaf.means[..pixel.channels] {
            *mean = (field(page, at, width) as i32 - (1 << (width - 1))) << (fraction(leaf.coarseness) / 2);
            at += width;
        }
        for level in (0..LEVELS).rev() {
            for band in &mut leaf.bands[level][..pixel.channels] {
                *band = Band::read(page, at, level);
                at = band.address(groups(level));
            }
        }
        leaf
    }

    /// Writes what comes before the bands.
    pub fn write_head(&self, writer: &mut BitWriter, pixel: Pixel) {
        let width = Self::mean_bits(pixel);
        writer.put(self.coarseness.into(), COARSENESS_BITS);
        for mean in &self.means[..pixel.channels] {
            writer.put(((mean >> (fraction(self.coarseness) / 2)) + (1 << (width - 1))) as u64, width);
        }
    }
}
