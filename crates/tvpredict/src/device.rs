//! The host's half of a decoder that runs on a GPU.
//!
//! The host undoes the entropy stage, which in a frame of patches includes their interpolation. The device holds the last two frames, takes each [`DevicePacket`], and
//! makes the same codes as a [`Decoder`](crate::Decoder). `docs/stream-format.md` gives the arithmetic.
//!
//! A frame is [`Layout::rows`] rows of [`LANES`] 16-bit codes. With `first = z / 16 * 16`, the voxel (z, y, x) is
//! lane `x % 16` of row `(first * strips + x / 16 * min(16, nz - first) + z - first) * ny + y`.

pub use crate::codec::grid::{EDGE, LANES};
pub use crate::codec::patches::PATCH;
pub use crate::codec::schedule::Link;

use crate::codec::Unpacked;
use crate::codec::grid::Grid;
use crate::codec::header::{Header, Masking};
use crate::codec::schedule::Schedules;
use crate::stream::Shared;
use crate::{Packet, PacketError, Stream};
use spt_core::{ReadError, SampleType, ValueMap, VolumeInfo};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

/// The sizes of the frames of a volume.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Layout {
    /// Voxels along z, y and x.
    pub shape: [usize; 3],
    /// Rows along x.
    pub strips: usize,
    /// Rows in a frame.
    pub rows: usize,
    /// Blocks of [`EDGE`]³, counted with y fastest, and then x.
    pub blocks: usize,
}

impl Layout {
    /// That of a volume of `shape`.
    pub fn new(shape: [usize; 3]) -> Self {
        let grid = Grid::new(shape);
        Self { shape, strips: grid.strips, rows: grid.rows(), blocks: grid.block_count() }
    }

    /// Which of a frame's codes is that of `voxel` (z, y, x).
    pub fn place(&self, voxel: [usize; 3]) -> usize {
        let (row, lane) = Grid::new(self.shape).place(voxel);
        row * LANES + lane
    }

    /// The order in which the rows of a block are corrected, padded with zeros to [`EDGE`]² links.
    ///
    /// There are three such lists, one for each prediction in space, for a block that is whole, one that is cut
    /// short along y, one along z, and one along both.
    pub fn links(&self) -> Vec<Link> {
        Schedules::new(Grid::new(self.shape)).table()
    }
}

/// What a packet does to the mask, which has a word for each row with two bits for each lane.
#[derive(Clone, Copy, Debug)]
pub enum MaskChange<'a> {
    /// Every voxel is valid.
    Clear,
    /// It stays as it is.
    Keep,
    /// It becomes this: 0 for a valid voxel, 1 for a missing one, 2 for +∞ and 3 for −∞.
    Set(&'a [u32]),
}

/// One channel of one step, checked so that no index in it leads out of bounds.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct DevicePacket<'a> {
    /// In paper mode, the edge of its blocks.
    pub paper_edge: Option<usize>,
    /// Whether bounded mode's corrections are in patches of [`PATCH`] voxels, and not in blocks of rows.
    pub has_patches: bool,
    /// What a code stands for, in stored units.
    pub map: ValueMap,
    /// The codes in one step of a residual.
    pub step_codes: u16,
    /// The lowest and highest code.
    pub limits: [i16; 2],
    /// The prediction of a block that has none in time.
    pub level: i16,
    /// For the last frame and the one before, the weight of the centre, and of each face, edge and corner.
    pub weights: [[i16; 4]; 2],
    /// The bits of a weight that are a fraction.
    pub shift: u8,
    /// Whether the filter is added to the extrapolation, and not to the last frame.
    pub is_moving: bool,
    /// The mask.
    pub mask: MaskChange<'a>,
    /// A word for each block, and then what those lead to.
    ///
    /// In bounded mode a block's word has its mode in four bits, and above them the index of its record if it has
    /// residuals. A record has the byte at which the block's widths start, and the words at which it starts in each of
    /// the five streams of top bits and in the low bits. With patches it has in place of that index the row of
    /// [`LANES`] codes, counted from the first word, at which its corrections start. Each of its slices has those a
    /// patch's height after the last. In paper mode it is 0, or the index of the block's codes.
    pub words: &'a [u32],
}

/// Makes the [`DevicePacket`]s of one channel, and knows which frame the device has.
pub struct Unpacker {
    grid: Grid,
    /// Of each channel.
    sample_types: Vec<SampleType>,
    unpacked: Unpacked,
    last: Option<Header>,
    /// The stream and channel that `last` is of.
    stream: Weak<Shared>,
    channel: usize,
}

impl Unpacker {
    /// For a device that has no frame yet of a volume that `info` describes.
    pub fn new(info: &VolumeInfo) -> Self {
        Self {
            grid: Grid::new(info.shape),
            sample_types: info.sample_types().collect(),
            unpacked: Unpacked::default(),
            last: None,
            stream: Weak::new(),
            channel: 0,
        }
    }

    /// Unpacks one `channel` of a key frame, or of the packet that follows the last.
    ///
    /// # Errors
    /// As [`Decoder::decode`](crate::Decoder::decode).
    pub fn unpack(&mut self, packet: &Packet, channel: usize) -> Result<DevicePacket<'_>, PacketError> {
        self.stream = Weak::new();
        self.channel = channel;
        let layers = packet.0.get(channel).filter(|_| channel < self.sample_types.len());
        self.unpack_base(&layers.ok_or(PacketError::Malformed("too few channels"))?.base)
    }

    fn unpack_base(&mut self, base: &[u8]) -> Result<DevicePacket<'_>, PacketError> {
        let header =
            self.unpacked.read(self.grid, self.sample_types[self.channel], base, self.last.as_ref())?;
        let Header { lattice, limits, level, filter, paper, has_patches, masking, .. } =
            *self.last.insert(header);
        Ok(DevicePacket {
            paper_edge: paper.map(|size| size.edge()),
            has_patches,
            map: lattice.map,
            step_codes: 2 * lattice.tolerance + 1,
            limits,
            level,
            weights: filter.weights,
            shift: filter.shift,
            is_moving: filter.is_moving,
            mask: match masking {
                Masking::None => MaskChange::Clear,
                Masking::Same => MaskChange::Keep,
                Masking::New => MaskChange::Set(&self.unpacked.mask),
            },
            words: self.unpacked.words(),
        })
    }

    /// Hands `decode` the packets that take the device to `step` of a `channel` of `stream`. Returns the bytes read.
    ///
    /// # Errors
    /// If there is no such frame or it cannot be read, or what `decode` returns, after which it starts from a key frame.
    pub fn seek<E: From<ReadError>>(
        &mut self,
        stream: &Stream,
        channel: usize,
        step: usize,
        mut decode: impl FnMut(&DevicePacket<'_>) -> Result<(), E>,
    ) -> Result<u64, E> {
        let info = stream.info();
        let feed_reader = &stream.shared.feed_reader;
        let origin = Arc::downgrade(&stream.shared);
        info.check_request(step, channel, info.region())?;
        if !self.stream.ptr_eq(&origin) || self.channel != channel {
            *self = Self { stream: origin, channel, ..Self::new(info) };
        }
        let before = feed_reader.bytes_read.load(Relaxed);
        feed_reader.catch_up(channel, self.last.map(|last| last.step), stream.counted(step), |base| {
            match self.unpack_base(base).map(|packet| decode(&packet)) {
                Ok(outcome) => outcome
                    .inspect_err(|_| self.last = None)
                    .map(|()| Ok(self.last.map_or(0, |last| last.step))),
                Err(refusal) => Ok(Err(refusal)),
            }
        })?;
        Ok(feed_reader.bytes_read.load(Relaxed) - before)
    }
}
