//! The head of a base payload.

use super::filter::Filter;
use super::lattice::Lattice;
use crate::{BlockSize, PacketError};
use spt_core::ValueMap;
use zerocopy::little_endian::{F64, I16, U16, U32};
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// What a frame says of its mask.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Masking {
    None = 0,
    /// As the frame before.
    Same = 1,
    /// A new one follows the header.
    New = 2,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Header {
    pub step: usize,
    /// Steps since the key frame, which has 0.
    pub age: usize,
    pub lattice: Lattice,
    /// The lowest and highest code of the source, between which predictions and corrections are kept.
    pub limits: [i16; 2],
    /// What a block is predicted as without the frames before.
    pub level: i16,
    pub filter: Filter,
    /// The paper's blocks, in paper mode.
    pub paper: Option<BlockSize>,
    /// Whether bounded mode's corrections are in patches, and not in blocks of rows.
    pub has_patches: bool,
    pub masking: Masking,
}

/// What stands for patches in place of the edge of the paper's blocks.
const PATCHES: u8 = 1;

#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Stored {
    step: U32,
    age: U32,
    origin: F64,
    unit: F64,
    tolerance: U16,
    limits: [I16; 2],
    level: I16,
    weights: [[I16; 4]; 2],
    shift: u8,
    is_moving: u8,
    paper: u8,
    masking: u8,
}

impl Header {
    pub fn to_bytes(self) -> Vec<u8> {
        let stored = Stored {
            step: (self.step as u32).into(),
            age: (self.age as u32).into(),
            origin: self.lattice.map.origin.into(),
            unit: self.lattice.map.scale.into(),
            tolerance: self.lattice.tolerance.into(),
            limits: self.limits.map(I16::new),
            level: self.level.into(),
            weights: self.filter.weights.map(|frame| frame.map(I16::new)),
            shift: self.filter.shift,
            is_moving: self.filter.is_moving.into(),
            paper: self.paper.map_or(if self.has_patches { PATCHES } else { 0 }, |size| size.edge() as u8),
            masking: self.masking as u8,
        };
        stored.as_bytes().into()
    }

    /// Splits a header off the front of `input`.
    pub fn take(input: &mut &[u8]) -> Result<Self, PacketError> {
        const SENSELESS: PacketError = PacketError::Malformed("a header that makes no sense");
        let stored;
        (stored, *input) = Stored::read_from_prefix(input).map_err(|_| PacketError::Truncated)?;
        let map = ValueMap { origin: stored.origin.get(), scale: stored.unit.get() };
        let header = Self {
            step: stored.step.get() as usize,
            age: stored.age.get() as usize,
            lattice: Lattice { map, tolerance: stored.tolerance.get() },
            limits: stored.limits.map(I16::get),
            level: stored.level.get(),
            filter: Filter {
                weights: stored.weights.map(|frame| frame.map(I16::get)),
                shift: stored.shift,
                is_moving: stored.is_moving != 0,
            },
            paper: match stored.paper {
                0 | PATCHES => None,
                edge => Some(BlockSize::with_edge(edge.into()).ok_or(SENSELESS)?),
            },
            has_patches: stored.paper == PATCHES,
            masking: *[Masking::None, Masking::Same, Masking::New]
                .get(usize::from(stored.masking))
                .ok_or(SENSELESS)?,
        };
        let Self { step, age, limits: [low, high], level, filter, masking, .. } = header;
        let makes_sense = map.origin.is_finite()
            && map.scale.is_finite()
            && map.scale > 0.0
            && header.lattice.tolerance < 1 << 15
            && filter.shift < 15
            && [low, level, high].is_sorted()
            && age <= step
            // Nothing may depend on what came before the key frame.
            && (age > 1 || !filter.is_moving)
            && filter.weights.iter().skip(age).all(|frame| *frame == [0; 4])
            && (age > 0 || masking != Masking::Same);
        if makes_sense { Ok(header) } else { Err(SENSELESS) }
    }

    /// Checks that this frame can be decoded after `last`.
    pub fn check_follows(&self, last: Option<&Self>) -> Result<(), PacketError> {
        let follows =
            |last: &Self| (last.step + 1, last.age + 1, last.lattice) == (self.step, self.age, self.lattice);
        match self.age == 0 || last.is_some_and(follows) {
            true => Ok(()),
            false => Err(PacketError::OutOfOrder { step: self.step, key: self.step - self.age }),
        }
    }
}
