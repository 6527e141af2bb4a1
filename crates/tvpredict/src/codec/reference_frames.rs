//! What both ends hold of one channel, and decoding into it.

use super::bounded::{self, Context};
use super::frame::{CodeFrame, STRIPS, split};
use super::grid::{Grid, LANES, Row};
use super::header::{Header, Masking};
use super::mask::Classes;
use super::paper::{self, Cubes};
use super::refinement;
use super::schedule::Schedules;
use super::unpacked::Unpacked;
use crate::PacketError;
use crate::packet::Payload;
use ndarray::{Array3, ArrayViewMut3};
use spt_codec::stages::{addend, missing};
use spt_core::{Brick, Region, Sample, SampleType, VolumeInfo, compiled_here, parallel};

#[derive(Debug)]
pub(crate) struct ReferenceFrames {
    pub grid: Grid,
    sample_type: SampleType,
    pub(super) schedules: Schedules,
    /// The last frame, the one before, and room for the next. They are allocated when they are first needed.
    pub(super) frames: [Vec<Row>; 3],
    /// Empty if every voxel of the last frame is valid.
    pub(super) mask: Vec<Classes>,
    /// Of the last frame's blocks.
    pub(super) modes: Vec<u8>,
    /// In paper mode the last base payload, which ends with the samples of the blocks that were sent.
    pub(super) sent: Payload,
    /// Of the last frame, if there is one.
    pub header: Option<Header>,
}

impl ReferenceFrames {
    pub fn new(info: &VolumeInfo, sample_type: SampleType) -> Self {
        let grid = Grid::new(info.shape);
        Self {
            grid,
            sample_type,
            schedules: Schedules::new(grid),
            frames: Default::default(),
            mask: Vec::new(),
            modes: Vec::new(),
            sent: Payload::default(),
            header: None,
        }
    }

    /// The bytes that those of a channel of `shape` hold.
    pub fn memory(shape: [usize; 3]) -> u64 {
        Grid::new(shape).rows() as u64 * (3 * size_of::<Row>() + size_of::<Classes>()) as u64 + (64 << 10)
    }

    /// Makes the oldest frame the first, to be filled.
    pub(super) fn rotate(&mut self) {
        self.frames.iter_mut().for_each(|frame| frame.resize(self.grid.rows(), Row::default()));
        self.frames.rotate_right(1);
    }

    /// The step of the last frame.
    pub fn step(&self) -> Option<usize> {
        self.header.map(|header| header.step)
    }

    /// Decodes the next base by way of `packet`, and returns its step. After an error the frames are as they were.
    pub fn decode(&mut self, payload: &Payload, packet: &mut Unpacked) -> Result<usize, PacketError> {
        let header = &packet.read(self.grid, self.sample_type, payload, self.header.as_ref())?;
        self.rotate();
        let grid = self.grid;
        let [frame, last, older] = &mut self.frames;
        let past = [&last[..], older];
        match header.paper {
            Some(size) => paper::decode(Cubes::new(grid, size), header, past, packet, frame),
            None => {
                bounded::decode(Context { grid, header, past, schedules: &self.schedules }, packet, frame)
            }
        }
        match header.masking {
            Masking::None => self.mask.clear(),
            Masking::Same => {}
            Masking::New => std::mem::swap(&mut self.mask, &mut packet.mask),
        }
        std::mem::swap(&mut self.modes, &mut packet.modes);
        self.sent = header.paper.map_or_else(Payload::default, |_| payload.clone());
        Ok(self.header.insert(*header).step)
    }

    fn last(&self) -> (&Header, CodeFrame<'_>) {
        let picture = CodeFrame { grid: self.grid, codes: &self.frames[0], mask: &self.mask };
        (self.header.as_ref().expect("a frame was decoded"), picture)
    }

    /// Fills `brick` with `region` of the last base, whose map leads to stored units.
    pub fn cut(&self, region: Region, brick: &mut Brick) {
        let (header, picture) = self.last();
        brick.reset(region.shape(), header.lattice.map);
        picture.read(region, brick.view_mut(), f32::from, |class| addend(class.into()));
    }

    /// The codes of the last base, with those that stand in for masked voxels.
    pub fn codes(&self) -> Array3<i16> {
        let mut codes = Array3::zeros(self.grid.shape);
        CodeFrame { mask: &[], ..self.last().1 }.read(
            Region::whole(self.grid.shape),
            codes.view_mut(),
            |code| code,
            |_| 0,
        );
        codes
    }

    /// Fills `out`, whose rows are contiguous, with `region` of the last frame and its `refinement`, which may be empty.
    pub fn read<T: Sample>(
        &self,
        refinement: &[u8],
        fill: Option<T>,
        region: Region,
        out: ArrayViewMut3<'_, T>,
    ) -> Result<(), PacketError> {
        type Kernel<T> =
            fn(&ReferenceFrames, &[u8], Option<T>, Region, ArrayViewMut3<'_, T>) -> Result<(), PacketError>;
        compiled_here!(ReferenceFrames::read_kernel::<T> as Kernel<T>)(self, refinement, fill, region, out)
    }

    fn read_kernel<T: Sample>(
        &self,
        refinement: &[u8],
        fill: Option<T>,
        region: Region,
        mut out: ArrayViewMut3<'_, T>,
    ) -> Result<(), PacketError> {
        if !refinement.is_empty() {
            return refinement::decode(self, refinement, fill, region, out);
        }
        let (&Header { lattice, paper, .. }, picture) = self.last();
        let masked =
            |class: u8| if class == 1 { missing(fill) } else { T::from_f64(addend(class.into()).into()) };
        parallel::map(split(region, [16, 256, STRIPS * LANES], out.view_mut()), |(part, out)| {
            if const { matches!(T::TYPE, SampleType::F32) }
                && let Some(unit) = lattice.narrow_unit()
            {
                picture.read(part, out, move |code| T::from_f64((f32::from(code) * unit).into()), masked);
            } else {
                picture.read(part, out, move |code| lattice.sample(code), masked);
            }
        });
        if let Some(size) = paper {
            paper::read_sent(Cubes::new(self.grid, size), &self.modes, &self.sent, region, out);
        }
        Ok(())
    }

    /// Whether the last packet had data for the block that holds `voxel`.
    pub fn is_sent(&self, voxel: [usize; 3]) -> bool {
        match self.last().0.paper {
            Some(size) => self.modes[Cubes::new(self.grid, size).index_at(voxel)] != 0,
            None => self.modes[self.grid.block_at(voxel)] >> 2 != 0,
        }
    }

    /// The share of the last frame's blocks that were only predicted.
    pub fn predicted_share(&self) -> f64 {
        let shift = if self.last().0.paper.is_some() { 0 } else { 2 };
        self.modes.iter().filter(|&&mode| mode >> shift == 0).count() as f64 / self.modes.len() as f64
    }
}
