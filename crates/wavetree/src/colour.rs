//! Colours, and the four ways that a volume stores them.

use ndarray::{ArrayViewMut3, Axis};
use spt_core::{Region, SampleType, VolumeInfo};
use std::array::from_fn;

/// Red, green, blue and alpha, each from 0 to [`WaveTree::peak`](crate::WaveTree::peak). A volume with no alpha
/// is opaque.
pub type Colour = [u16; 4];

/// The least and greatest value of each component over some voxels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ColourRange {
    /// The least values.
    pub min: Colour,
    /// The greatest values.
    pub max: Colour,
}

impl ColourRange {
    pub(crate) const EMPTY: Self = Self { min: [u16::MAX; 4], max: [0; 4] };

    pub(crate) fn of(colour: Colour) -> Self {
        Self { min: colour, max: colour }
    }

    /// The smallest range that holds both.
    #[must_use]
    #[inline(always)]
    pub fn union(self, other: Self) -> Self {
        Self {
            min: from_fn(|c| self.min[c].min(other.min[c])),
            max: from_fn(|c| self.max[c].max(other.max[c])),
        }
    }

    /// The one colour in it, if it holds just one.
    pub fn uniform(self) -> Option<Colour> {
        (self.min == self.max).then_some(self.min)
    }
}

/// How interleaved voxels are laid out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Pixel {
    /// 3 or 4.
    pub channels: usize,
    /// Bits in a sample: 8 or 16.
    pub depth: u32,
}

/// Evaluates an expression with a type bound to the samples of a [`Pixel`], and a constant to their number.
macro_rules! with_pixel {
    ($pixel:expr, $T:ident, $C:ident => $body:expr) => {
        with_pixel!($pixel, $T, $C => $body, (8, u8, 3), (8, u8, 4), (16, u16, 3), (16, u16, 4))
    };
    ($pixel:expr, $T:ident, $C:ident => $body:expr, $(($depth:literal, $type:ty, $count:literal)),*) => {
        match ($pixel.depth, $pixel.channels) {
            $(($depth, $count) => {
                type $T = $type;
                const $C: usize = $count;
                $body
            })*
            other => unreachable!("no pixel is {other:?}"),
        }
    };
}
pub(crate) use with_pixel;

impl Pixel {
    /// The pixel of a volume, or a sentence that says why a tree cannot hold it.
    pub fn of(info: &VolumeInfo) -> Result<Self, String> {
        let channels = info.channels.len();
        let sample_type = info.sample_type;
        if !(3..=4).contains(&channels) || !matches!(sample_type, SampleType::U8 | SampleType::U16) {
            return Err(format!(
                "a wavelet tree holds RGB or RGBA of uint8 or uint16, and this has {channels} channel(s) of {sample_type}"
            ));
        }
        if info.has_mixed_types() {
            return Err("a wavelet tree holds channels of one type".into());
        }
        if info.steps != 1 {
            return Err(format!("a wavelet tree holds one step, and this has {}", info.steps));
        }
        if info.channels.iter().any(|channel| channel.fill.is_some() || channel.is_scaled()) {
            return Err(
                "a wavelet tree holds plain colours, and this has a fill value, scale or offset".into()
            );
        }
        Ok(Self { channels, depth: 8 * sample_type.size() as u32 })
    }

    pub fn peak(self) -> u16 {
        u16::MAX >> (16 - self.depth)
    }

    pub fn bytes(self) -> usize {
        self.channels * self.depth as usize / 8
    }

    /// Writes `colours` to `row` as interleaved samples.
    #[inline(always)]
    pub fn store(self, colours: &[Colour], row: &mut [u8]) {
        with_pixel!(self, T, C => {
            for (voxel, colour) in bytemuck::cast_slice_mut::<_, [T; C]>(row).iter_mut().zip(colours) {
                *voxel = from_fn(|c| colour[c] as T);
            }
        });
    }

    /// Cuts the `bytes` of the interleaved voxels of `region` into those of each of its `tile`s, x fastest.
    pub fn tiles(
        self,
        bytes: &mut [u8],
        region: Region,
        tile: [usize; 3],
    ) -> Vec<(Region, ArrayViewMut3<'_, u8>)> {
        let [nz, ny, nx] = region.shape();
        let whole = ArrayViewMut3::from_shape([nz, ny, nx * self.bytes()], bytes);
        let mut pieces = vec![whole.expect("the bytes are the region's")];
        for (axis, unit) in [1, 1, self.bytes()].into_iter().enumerate() {
            for mut rest in std::mem::take(&mut pieces) {
                let mut len = tile[axis] - region.start[axis] % tile[axis];
                while len * unit < rest.len_of(Axis(axis)) {
                    let piece;
                    (piece, rest) = rest.split_at(Axis(axis), len * unit);
                    pieces.push(piece);
                    len = tile[axis];
                }
                pieces.push(rest);
            }
        }
        region.tiles(tile).zip(pieces).collect()
    }
}

/// The colour that most of `colours` have, and the highest of those that tie.
pub(crate) fn commonest(mut colours: Vec<Colour>) -> Option<Colour> {
    colours.sort_unstable();
    colours.chunk_by(PartialEq::eq).max_by_key(|run| run.len()).map(|run| run[0])
}
