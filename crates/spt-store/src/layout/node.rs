//! What a store records of one node.

use spt_core::{Channel, NodeInfo, Refinement, ValueRange, Variation};
use spt_io::RecordRef;
use zerocopy::little_endian::{F64, U32};
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// Which kinds of value occur under a node, as a set of bits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Classes(pub u8);

impl Classes {
    /// Numbers.
    pub const FINITE: Self = Self(1);
    /// NaN or the fill value.
    pub const MISSING: Self = Self(2);
    /// Positive infinity.
    pub const ABOVE: Self = Self(4);
    /// Negative infinity.
    pub const BELOW: Self = Self(8);

    /// The class of one value.
    #[inline(always)]
    pub fn of(value: f64) -> Self {
        let bit = |class: Self, is: bool| class.0 * u8::from(is);
        Self(
            bit(Self::FINITE, value.is_finite())
                | bit(Self::MISSING, value.is_nan())
                | bit(Self::ABOVE, value == f64::INFINITY)
                | bit(Self::BELOW, value == f64::NEG_INFINITY),
        )
    }

    /// Those in either set.
    #[must_use]
    pub fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// Where a node's base brick is.
#[derive(Clone, Copy, Debug)]
pub enum Payload {
    /// It has none, and is infinitely wrong.
    Absent,
    /// Every sample has this value.
    Constant(f64),
    /// In this record.
    Coded(RecordRef),
}

impl Payload {
    /// Its record, if it has one.
    pub fn record(self) -> Option<RecordRef> {
        if let Self::Coded(record) = self { Some(record) } else { None }
    }

    /// Its stored size.
    pub fn size(self) -> u64 {
        self.record().map_or(0, |record| record.size())
    }

    /// A number that is the same for payloads that are, wherever they lie, and else differs as checksums do.
    pub fn content(self) -> u64 {
        // A signalling NaN, which no constant is.
        const ABSENT: u64 = 0x7ff4 << 48;
        match self {
            Self::Absent => ABSENT,
            Self::Constant(value) => value.to_bits(),
            Self::Coded(record) => record.checksum(),
        }
    }
}

/// One node of one octree, in stored units. [`NodeInfo`] explains the errors.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "the errors are those of `NodeInfo`")]
pub struct Node {
    /// The finite values beneath.
    pub range: ValueRange,
    /// The kinds of value beneath.
    pub classes: Classes,
    pub spatial: f64,
    pub temporal: f64,
    pub quantisation: f64,
    pub keeps_mask: bool,
    /// The base brick.
    pub base: Payload,
    /// The record of the refinement, and the error that is left after it.
    pub refinement: Option<(RecordRef, f64)>,
    /// The mean size of the bricks that single steps of its span have at this place.
    pub step_bytes: u32,
}

impl Node {
    /// A node over nothing, which changes no other when it is folded in.
    pub const EMPTY: Self = Self {
        range: ValueRange::EMPTY,
        classes: Classes(0),
        spatial: 0.0,
        temporal: 0.0,
        quantisation: 0.0,
        keeps_mask: true,
        base: Payload::Absent,
        refinement: None,
        step_bytes: 0,
    };

    /// This node with its range and errors raised to cover those of `child`.
    #[must_use]
    pub fn covering(self, child: &Self) -> Self {
        Self {
            range: self.range.union(child.range),
            classes: self.classes.union(child.classes),
            spatial: self.spatial.max(child.spatial),
            temporal: self.temporal.max(child.temporal),
            quantisation: self.quantisation.max(child.quantisation),
            keeps_mask: self.keeps_mask && child.keeps_mask,
            ..self
        }
    }

    /// The node in the physical units of `channel`.
    pub fn info(&self, channel: &Channel, variation: Option<VariationRow>) -> NodeInfo {
        let physical = |error: f64| error * channel.scale.abs();
        let infinities = [(Classes::ABOVE, f64::INFINITY), (Classes::BELOW, f64::NEG_INFINITY)];
        let present = infinities.into_iter().filter(|(class, _)| self.classes.0 & class.0 != 0);
        let range =
            present.fold(self.range, |range, (_, end)| range.union(ValueRange { min: end, max: end }));
        let mut info = NodeInfo::exact(range.physical(channel), self.base.size(), self.base.content());
        [info.spatial, info.temporal, info.quantisation] =
            [self.spatial, self.temporal, self.quantisation].map(physical);
        info.keeps_mask = self.keeps_mask;
        info.variation = variation.map(|row| Variation {
            spatial: physical(row.spatial.get()),
            temporal: physical(row.temporal.get()),
        });
        info.constant =
            if let Payload::Constant(value) = self.base { Some(channel.physical(value)) } else { None };
        info.refinement = self.refinement.map(|(record, error)| Refinement {
            bytes: record.size(),
            error: physical(error),
            content: record.checksum() ^ self.base.content().rotate_left(1),
        });
        // An ID that is nearly right is of no use, so the two layers of segments are read as one.
        if let Some(refinement) = info.refinement.take_if(|_| channel.is_segments()) {
            info.bytes += refinement.bytes;
            info.content = refinement.content;
            info.constant = None;
        }
        info
    }
}

const KEEPS_MASK: u8 = 1 << 4;
const CONSTANT: u8 = 1 << 5;

/// A [`Node`] as it is stored.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct NodeRow {
    /// The four class bits, then [`KEEPS_MASK`] and [`CONSTANT`].
    flags: u8,
    min: F64,
    max: F64,
    spatial: F64,
    temporal: F64,
    quantisation: F64,
    constant: F64,
    refined_error: F64,
    step_bytes: U32,
    base: RecordRef,
    refinement: RecordRef,
}

impl From<Node> for NodeRow {
    fn from(node: Node) -> Self {
        let constant = if let Payload::Constant(value) = node.base { Some(value) } else { None };
        let (refinement, refined_error) = node.refinement.unwrap_or_default();
        Self {
            flags: node.classes.0
                | (KEEPS_MASK * u8::from(node.keeps_mask))
                | constant.map_or(0, |_| CONSTANT),
            min: node.range.min.into(),
            max: node.range.max.into(),
            spatial: node.spatial.into(),
            temporal: node.temporal.into(),
            quantisation: node.quantisation.into(),
            constant: constant.unwrap_or(0.0).into(),
            refined_error: refined_error.into(),
            step_bytes: node.step_bytes.into(),
            base: node.base.record().unwrap_or_default(),
            refinement,
        }
    }
}

impl From<NodeRow> for Node {
    fn from(row: NodeRow) -> Self {
        Self {
            range: ValueRange { min: row.min.get(), max: row.max.get() },
            classes: Classes(row.flags & 0xf),
            spatial: row.spatial.get(),
            temporal: row.temporal.get(),
            quantisation: row.quantisation.get(),
            keeps_mask: row.flags & KEEPS_MASK != 0,
            base: match (row.flags & CONSTANT != 0, row.base.exists()) {
                (true, _) => Payload::Constant(row.constant.get()),
                (false, true) => Payload::Coded(row.base),
                (false, false) => Payload::Absent,
            },
            refinement: row.refinement.exists().then_some((row.refinement, row.refined_error.get())),
            step_bytes: row.step_bytes.get(),
        }
    }
}

/// A node's [`Variation`] in stored units. It is not divided by the value range, which an append may change.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct VariationRow {
    /// Equation 1.
    pub spatial: F64,
    /// Equation 2.
    pub temporal: F64,
}
