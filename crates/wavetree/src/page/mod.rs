//! Pages: the voxels of one node, coded so that each can be read alone.
//!
//! Every page starts with its *fill*, four components of 16 bits: the colour of the parts that it leaves out.
//! Decoding is in wrapping integers, reads zeros past the page's end, and so takes any bytes without a panic.

mod adaptive;
mod bits;
mod cubes;
mod paper;

pub(crate) use adaptive::{Aim, LEAF};
pub(crate) use cubes::Cubes;

use crate::colour::Pixel;
use crate::{Coding, Colour, ColourRange};
use bits::BitWriter;
use spt_core::Region;
use spt_io::Codec;

/// What all pages of a tree have in common.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PageFormat {
    pub coding: Coding,
    pub pixel: Pixel,
}

impl PageFormat {
    pub fn codec(self) -> Codec {
        Codec(if self.coding == Coding::Adaptive { 16 } else { 17 })
    }

    /// No page that is written has more bytes.
    pub fn largest(self) -> usize {
        match paper::Shape::of(self) {
            None => adaptive::largest(self.pixel) / 8,
            Some(shape) => shape.largest() / 8 + 4,
        }
    }
}

fn fill_of(page: &[u8]) -> Colour {
    std::array::from_fn(|c| bits::field(page, 16 * c as u32, 16) as u16)
}

/// Starts a page of at most `bits`.
fn begin(writer: &mut BitWriter, bits: usize, fill: Colour) {
    writer.reset(bits);
    fill.into_iter().for_each(|component| writer.put(component.into(), 16));
}

/// What coding has done to some voxels.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub(crate) struct Loss {
    /// The sum over all samples.
    pub squared_error: f64,
    pub max_error: u16,
}

impl Loss {
    pub fn add(&mut self, other: Self) {
        self.squared_error += other.squared_error;
        self.max_error = self.max_error.max(other.max_error);
    }
}

/// A page, and what it decodes to.
pub(crate) struct Coded {
    pub bytes: Vec<u8>,
    pub range: ColourRange,
    pub loss: Loss,
}

/// What one thread needs to write pages.
#[derive(Default)]
pub(crate) struct Encoder {
    adaptive: adaptive::Encoder,
    writer: BitWriter,
    decoder: Decoder,
}

impl Encoder {
    /// Codes the page whose first voxel is `corner` of `voxels`. The paper mode has no use for `aim`.
    pub fn encode(&mut self, format: PageFormat, voxels: Cubes<'_>, corner: [usize; 3], aim: Aim) -> Coded {
        let Some(shape) = paper::Shape::of(format) else {
            return self.adaptive.encode(voxels, corner, aim, &mut self.writer);
        };
        let side = format.coding.page_side();
        let mut source = vec![[0; 4]; side.pow(3)];
        voxels.copy(corner, side, &mut source);
        let inside = Region::whole(voxels.inside(corner, side));
        let bytes = paper::encode(shape, &source, inside.end, &mut self.writer);
        let decoded = self.decoder.decode(format, &bytes, inside);
        let mut range = ColourRange::EMPTY;
        let mut squares = 0u64;
        let mut max_error = 0;
        for at in inside.indices().map(|[z, y, x]| (z * side + y) * side + x) {
            range = range.union(ColourRange::of(decoded[at]));
            for error in (0..4).map(|c| decoded[at][c].abs_diff(source[at][c])) {
                squares += u64::from(error).pow(2);
                max_error = max_error.max(error);
            }
        }
        Coded { bytes, range, loss: Loss { squared_error: squares as f64, max_error } }
    }

    /// The squared error that the adaptive mode would leave in the leaves at `corners`.
    pub fn squared_error(&mut self, voxels: Cubes<'_>, corners: &[[usize; 3]], aim: Aim) -> f64 {
        self.adaptive.squared_error(voxels, corners, aim)
    }
}

/// What one thread needs to decode boxes of pages.
#[derive(Default)]
pub(crate) struct Decoder {
    adaptive: adaptive::Decoder,
    voxels: Vec<Colour>,
}

impl Decoder {
    /// The voxels of a page, x fastest, of which those outside `wanted` are arbitrary.
    pub fn decode(&mut self, format: PageFormat, page: &[u8], wanted: Region) -> &[Colour] {
        self.voxels.resize(format.coding.page_side().pow(3), [0; 4]);
        match paper::Shape::of(format) {
            None => self.adaptive.decode(format.pixel, page, wanted, &mut self.voxels),
            Some(shape) => paper::decode(shape, page, wanted, &mut self.voxels),
        }
        &self.voxels
    }

    /// The same for a node that is all one `colour`.
    pub fn fill(&mut self, format: PageFormat, colour: Colour, wanted: Region) -> &[Colour] {
        let side = format.coding.page_side();
        self.voxels.resize(side.pow(3), [0; 4]);
        for [z, y, x] in wanted.with_range(2, wanted.start[2]..wanted.start[2] + 1).indices() {
            self.voxels[(z * side + y) * side + x..][..wanted.shape()[2]].fill(colour);
        }
        &self.voxels
    }
}

/// The values on the way from the top of a page down to the last voxel that was read from it.
#[expect(clippy::large_enum_variant, reason = "a single lookup makes one, and should not allocate")]
pub(crate) enum Stack {
    Adaptive(adaptive::Stack),
    Paper(paper::Stack),
}

impl Stack {
    pub fn new(format: PageFormat) -> Self {
        match paper::Shape::of(format) {
            None => Self::Adaptive(adaptive::Stack::new(format.pixel)),
            Some(shape) => Self::Paper(paper::Stack::new(shape)),
        }
    }

    /// Forgets the values, as it must before it is given another page.
    pub fn clear(&mut self) {
        match self {
            Self::Adaptive(stack) => stack.clear(),
            Self::Paper(stack) => stack.clear(),
        }
    }

    #[inline]
    pub fn voxel(&mut self, page: &[u8], index: [usize; 3]) -> Colour {
        match self {
            Self::Adaptive(stack) => stack.voxel(page, index),
            Self::Paper(stack) => stack.voxel(page, index),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 48,
            rng_seed: proptest::test_runner::RngSeed::Fixed(5),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn any_bytes_decode_and_to_the_same_voxels_either_way(
            page in proptest::collection::vec(prop_oneof![Just(0u8), any::<u8>()], 0..3000),
            fanout in 1u8..=6,
            (bits, channels, wide) in (Coding::BITS, 3usize..=4, any::<bool>()),
        ) {
            let coding = if fanout == 1 { Coding::Adaptive } else { Coding::Paper { fanout, bits } };
            let format = PageFormat { coding, pixel: Pixel { channels, depth: if wide { 16 } else { 8 } } };
            let whole = Region::whole([coding.page_side(); 3]);
            let mut stack = Stack::new(format);
            let voxels = Decoder::default().decode(format, &page, whole).to_vec();
            for (index, &voxel) in whole.indices().zip(&voxels).step_by(7) {
                prop_assert_eq!(stack.voxel(&page, index), voxel);
            }
        }
    }
}
