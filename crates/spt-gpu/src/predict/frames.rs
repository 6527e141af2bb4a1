//! The frames that the device holds, and decoding the next.

use super::shaders::{Constants, FOLD, Stage};
use crate::queue::Queue;
use crate::shader::Programs;
use crate::{Binding, Buffer, Device, Facts, GpuError, Memory, Program};
use bytemuck::Zeroable;
use spt_core::{ValueMap, VolumeInfo};
use spt_render::RenderError;
use spt_render::backend::MAX_CHANNELS;
use tvpredict::device::{DevicePacket, LANES, Layout, MaskChange, PATCH, Unpacker};

/// The most storage buffers that one of the shaders binds.
const STORAGE_BUFFERS: u32 = 8;

/// The channels that have been decoded.
pub(super) struct Frames {
    /// The most recently used last.
    channels: Vec<Decoded>,
    pub common: Common,
}

struct Decoded {
    /// Which of the volume's channels it is.
    number: usize,
    unpacker: Unpacker,
    channel: Channel,
}

/// What the channels share.
pub(super) struct Common {
    pub layout: Layout,
    programs: Programs<Stage>,
    /// A packet's words. It grows when it must.
    words: Buffer,
    /// Once they have been uploaded.
    links: Option<Buffer>,
    /// Bound where a shader looks at nothing.
    nothing: Buffer,
}

pub(super) struct Channel {
    /// The last frame, the one before, and room for the next.
    pub frames: [Buffer; 3],
    /// Once there has been one.
    mask: Option<Buffer>,
    /// Whether the last frame has that mask.
    is_masked: bool,
    /// What the last frame's codes stand for, in stored units.
    pub map: ValueMap,
}

pub(super) fn frame_bytes(layout: Layout) -> u64 {
    (layout.rows * LANES * 2) as u64
}

/// More than the words of any packet: 16 bits a voxel, with widths, records and the padding of small blocks.
fn most_word_bytes(layout: Layout) -> u64 {
    (frame_bytes(layout) / 32 * 33 + 96 * layout.blocks as u64 + 64).next_multiple_of(4)
}

impl Frames {
    /// The most device memory that the frames of `info` take, or `None` if the device cannot address them.
    pub fn memory(facts: &Facts, info: &VolumeInfo) -> Option<u64> {
        let layout = Layout::new(info.shape);
        let is_addressable =
            most_word_bytes(layout) <= facts.max_binding && facts.max_storage_buffers >= STORAGE_BUFFERS;
        let channels = info.channels.len().min(MAX_CHANNELS) as u64;
        let per_channel = 3 * frame_bytes(layout) + 4 * layout.rows as u64;
        is_addressable.then_some(channels * per_channel + 2 * most_word_bytes(layout))
    }

    pub fn new(device: &dyn Device, info: &VolumeInfo) -> Result<Self, GpuError> {
        let common = Common {
            layout: Layout::new(info.shape),
            programs: Programs::default(),
            words: device.buffer(4, Memory::Device)?,
            links: None,
            nothing: device.buffer(32, Memory::Device)?,
        };
        Ok(Self { channels: Vec::new(), common })
    }

    /// Forgets all that commands which were never submitted may have been going to write.
    pub fn forget(&mut self) {
        self.channels.clear();
        self.common.links = None;
    }

    /// Records what makes `step` of `channel` the [current](Frames::current) frame, and returns the bytes read.
    pub fn seek(
        &mut self,
        queue: &mut Queue,
        stream: &tvpredict::Stream,
        channel: usize,
        step: usize,
    ) -> Result<u64, RenderError> {
        let Self { channels, common } = self;
        let decoded = match channels.iter().position(|decoded| decoded.number == channel) {
            Some(index) => channels.remove(index),
            // The unpacker starts afresh for another channel.
            None if channels.len() == MAX_CHANNELS => Decoded { number: channel, ..channels.remove(0) },
            None => {
                let frame = || queue.device.buffer(frame_bytes(common.layout), Memory::Device);
                let frames = [frame()?, frame()?, frame()?];
                Decoded {
                    number: channel,
                    unpacker: Unpacker::new(stream.info()),
                    channel: Channel { frames, mask: None, is_masked: false, map: ValueMap::IDENTITY },
                }
            }
        };
        let decoded = channels.push_mut(decoded);
        decoded
            .unpacker
            .seek(stream, channel, step, |packet| Ok(common.decode(queue, &mut decoded.channel, packet)?))
    }

    /// The channel that was sought last.
    pub fn current(&mut self) -> (&mut Common, &Channel) {
        (&mut self.common, &self.channels.last().expect("a frame was sought").channel)
    }
}

impl Common {
    fn decode(
        &mut self,
        queue: &mut Queue,
        channel: &mut Channel,
        packet: &DevicePacket<'_>,
    ) -> Result<(), GpuError> {
        self.upload(queue, channel, packet)?;
        channel.frames.rotate_right(1);
        channel.map = packet.map;
        let blocks = self.layout.blocks;
        let [last_weights, older_weights] = packet.weights.map(|frame| frame.map(i32::from));
        let constants = Constants {
            last_weights,
            older_weights,
            limits: packet.limits.map(i32::from),
            level: packet.level.into(),
            step_codes: packet.step_codes.into(),
            shift: packet.shift.into(),
            is_moving: packet.is_moving.into(),
            paper_edge: packet.paper_edge.unwrap_or(0) as u32,
            patch_height: if packet.has_patches { PATCH[1] as u32 } else { 0 },
            count: blocks as u32,
            ..self.constants(channel)
        };
        let stages: &[_] =
            if packet.paper_edge.is_some() { &[Stage::Paper] } else { &[Stage::Filter, Stage::Correct] };
        for &stage in stages {
            let program = self.program(&*queue.device, stage)?;
            let groups = [blocks.min(FOLD), blocks.div_ceil(FOLD)];
            queue.dispatch(&program, bytemuck::bytes_of(&constants), self.bindings(channel), groups)?;
        }
        // The device works on this one while the host unpacks the next.
        queue.submit().map(drop)
    }

    fn upload(
        &mut self,
        queue: &mut Queue,
        channel: &mut Channel,
        packet: &DevicePacket<'_>,
    ) -> Result<(), GpuError> {
        let device = queue.device.clone();
        let words: &[u8] = bytemuck::cast_slice(packet.words);
        if self.words.len < words.len() as u64 {
            let len = (words.len().next_power_of_two() as u64).min(most_word_bytes(self.layout));
            self.words = device.buffer(len, Memory::Device)?;
        }
        queue.upload(words, &self.words, 0)?;
        if self.links.is_none() {
            let links = self.layout.links();
            let buffer = self.links.insert(device.buffer(size_of_val(&links[..]) as u64, Memory::Device)?);
            queue.upload(bytemuck::cast_slice(&links), buffer, 0)?;
        }
        match packet.mask {
            MaskChange::Set(classes) => {
                let fresh = || device.buffer(size_of_val(classes) as u64, Memory::Device);
                let mask = channel.mask.take().map_or_else(fresh, Ok)?;
                queue.upload(bytemuck::cast_slice(classes), channel.mask.insert(mask), 0)?;
                channel.is_masked = true;
            }
            MaskChange::Clear => channel.is_masked = false,
            _ => {}
        }
        Ok(())
    }

    pub fn program(&mut self, device: &dyn Device, stage: Stage) -> Result<Program, GpuError> {
        self.programs.get(device, stage, Stage::source)
    }

    /// What every shader needs to know of `channel`.
    pub fn constants(&self, channel: &Channel) -> Constants {
        let [z, y, x] = self.layout.shape.map(|len| len as u32);
        Constants {
            shape: [x, y, z],
            strips: self.layout.strips as u32,
            has_mask: channel.is_masked.into(),
            ..Constants::zeroed()
        }
    }

    /// The bindings that every shader has.
    pub fn bindings(&self, channel: &Channel) -> Vec<Binding> {
        let [frame, last, older] = &channel.frames;
        let links = self.links.as_ref().unwrap_or(&self.nothing);
        let mask = channel.mask.as_ref().unwrap_or(&self.nothing);
        [frame, last, older, &self.words, links, mask].map(Binding::from).into()
    }
}
