//! The frames that the device holds, and decoding the next.

use super::shaders::{Bindings, Constants, Shader, Shaders};
use crate::VulkanError;
use crate::device::Device;
use crate::memory::Buffer;
use crate::stream::Stream;
use gpu_allocator::MemoryLocation::GpuOnly;
use spt_core::{ValueMap, VolumeInfo};
use spt_render::RenderError;
use spt_render::backend::MAX_CHANNELS;
use std::sync::Arc;
use tvpredict::device::{DevicePacket, LANES, Layout, MaskChange, Unpacker};

/// As in the shaders.
const FOLD: usize = 32768;

/// The channels that have been decoded. Whoever drops it finishes the commands that use it first.
pub(super) struct Frames {
    /// The most recently used last.
    channels: Vec<(usize, Unpacker, Channel)>,
    pub common: Common,
}

pub(super) struct Common {
    pub device: Arc<Device>,
    pub layout: Layout,
    pub shaders: Shaders,
    /// It grows when it must.
    words: Buffer,
    /// Once they have been uploaded.
    links: Option<Buffer>,
    /// Bound where a shader looks at nothing.
    nothing: Buffer,
}

pub(super) struct Channel {
    /// The last frame, the one before, and room for the next.
    pub frames: [Buffer; 3],
    /// Once there has been one, with whether the last frame has it.
    mask: Option<(Buffer, bool)>,
    /// What the last frame's codes stand for, in stored units.
    pub map: ValueMap,
}

fn frame_bytes(layout: Layout) -> u64 {
    (layout.rows * LANES * 2) as u64
}

/// More than the words of any packet: 16 bits a voxel, with widths, records and the padding of small blocks.
fn most_word_bytes(layout: Layout) -> u64 {
    frame_bytes(layout) / 32 * 33 + 96 * layout.blocks as u64 + 64
}

impl Frames {
    /// The most device memory that the frames of `info` take, or `None` if `device` cannot address them.
    pub fn memory(device: &Device, info: &VolumeInfo) -> Option<u64> {
        let (layout, facts) = (Layout::new(info.shape), &device.facts);
        let is_addressable =
            most_word_bytes(layout) <= facts.max_allocation.min(facts.limits.max_storage_buffer_range.into());
        let channels = info.channels.len().min(MAX_CHANNELS) as u64;
        (is_addressable && facts.limits.max_per_stage_descriptor_storage_buffers >= 8).then_some(
            channels * (3 * frame_bytes(layout) + 4 * layout.rows as u64) + 2 * most_word_bytes(layout),
        )
    }

    pub fn new(device: &Arc<Device>, info: &VolumeInfo) -> Result<Self, VulkanError> {
        let (layout, shaders) = (Layout::new(info.shape), Shaders::new(device)?);
        let (words, nothing) = (Buffer::new(device, 4, GpuOnly)?, Buffer::new(device, 32, GpuOnly)?);
        Ok(Self {
            channels: Vec::new(),
            common: Common { device: device.clone(), layout, shaders, words, links: None, nothing },
        })
    }

    /// Forgets all that commands which were never submitted may have been going to write.
    pub fn forget(&mut self) {
        (self.channels, self.common.links) = (Vec::new(), None);
    }

    /// Records what makes `step` of `channel` the [current](Frames::current) frame, and returns the bytes read.
    pub fn seek(
        &mut self,
        commands: &mut Stream,
        stream: &tvpredict::Stream,
        channel: usize,
        step: usize,
    ) -> Result<u64, RenderError> {
        let Self { channels, common } = self;
        let state = match channels.iter().position(|(own, ..)| *own == channel) {
            Some(index) => channels.remove(index),
            None if channels.len() == MAX_CHANNELS => {
                // The unpacker starts afresh for another channel.
                let (_, unpacker, frames) = channels.remove(0);
                (channel, unpacker, frames)
            }
            None => {
                let frame = || Buffer::new(&common.device, frame_bytes(common.layout), GpuOnly);
                (
                    channel,
                    Unpacker::new(stream.info()),
                    Channel { frames: [frame()?, frame()?, frame()?], mask: None, map: ValueMap::IDENTITY },
                )
            }
        };
        let (_, unpacker, frames) = channels.push_mut(state);
        unpacker.seek(stream, channel, step, |packet| Ok(common.decode(commands, frames, packet)?))
    }

    /// The channel that was sought last.
    pub fn current(&mut self) -> (&mut Common, &Channel) {
        (&mut self.common, &self.channels.last().expect("a frame was sought").2)
    }
}

impl Common {
    fn decode(
        &mut self,
        commands: &mut Stream,
        channel: &mut Channel,
        packet: &DevicePacket<'_>,
    ) -> Result<(), VulkanError> {
        let words: &[u8] = bytemuck::cast_slice(packet.words);
        if self.words.len < words.len() as u64 {
            let len = (words.len().next_power_of_two() as u64).min(most_word_bytes(self.layout));
            commands.retire(std::mem::replace(&mut self.words, Buffer::new(&self.device, len, GpuOnly)?))?;
        }
        commands.upload(words, &self.words)?;
        if self.links.is_none() {
            let links = self.layout.links();
            let buffer =
                self.links.insert(Buffer::new(&self.device, size_of_val(&links[..]) as u64, GpuOnly)?);
            commands.upload(bytemuck::cast_slice(&links), buffer)?;
        }
        match (packet.mask, &mut channel.mask) {
            (MaskChange::Set(classes), mask) => {
                let fresh = || Buffer::new(&self.device, size_of_val(classes) as u64, GpuOnly);
                let buffer = mask.take().map_or_else(fresh, |(buffer, _)| Ok(buffer))?;
                commands.upload(bytemuck::cast_slice(classes), &mask.insert((buffer, true)).0)?;
            }
            (MaskChange::Clear, Some((_, is_used))) => *is_used = false,
            _ => {}
        }
        channel.frames.rotate_right(1);
        channel.map = packet.map;
        let (blocks, constants) = (self.layout.blocks, self.constants(channel));
        let constants = Constants {
            weights: packet.weights.map(|frame| frame.map(i32::from)),
            limits: packet.limits.map(i32::from),
            level: packet.level.into(),
            step_codes: packet.step_codes.into(),
            shift: packet.shift.into(),
            is_moving: packet.is_moving.into(),
            paper_edge: packet.paper_edge.unwrap_or(0) as u32,
            count: blocks as u32,
            ..constants
        };
        let shaders: &[_] =
            if packet.paper_edge.is_some() { &[Shader::Paper] } else { &[Shader::Filter, Shader::Correct] };
        for &shader in shaders {
            self.run(
                commands,
                shader,
                (channel, None),
                constants,
                [blocks.min(FOLD), blocks.div_ceil(FOLD)],
            )?;
        }
        // The device works on this one while the host unpacks the next.
        commands.submit()
    }

    /// What every shader needs to know of `channel`.
    pub fn constants(&self, channel: &Channel) -> Constants {
        let ([z, y, x], strips) = (self.layout.shape.map(|len| len as u32), self.layout.strips as u32);
        Constants {
            shape: [x, y, z],
            strips,
            has_mask: matches!(channel.mask, Some((_, true))).into(),
            ..Constants::default()
        }
    }

    /// Runs `shader` on `channel`, with the buffers of jobs and results if it has any.
    pub fn run(
        &mut self,
        commands: &mut Stream,
        shader: Shader,
        (channel, work): (&Channel, Option<[&Buffer; 2]>),
        constants: Constants,
        groups: [usize; 2],
    ) -> Result<(), VulkanError> {
        let ([frame, last, older], [jobs, results]) = (&channel.frames, work.unwrap_or([&self.nothing; 2]));
        let mask = channel.mask.as_ref().map_or(&self.nothing, |(mask, _)| mask);
        let buffers: Bindings<'_> = [
            frame,
            last,
            older,
            &self.words,
            self.links.as_ref().unwrap_or(&self.nothing),
            mask,
            jobs,
            results,
        ];
        self.shaders.run(commands, shader, buffers, constants, groups)
    }
}

/// Waits for the commands so far, and returns the first `len` bytes of `source` by way of `readback`.
pub(super) fn read_back<'a>(
    commands: &mut Stream,
    source: &Buffer,
    readback: &'a mut Buffer,
    len: usize,
) -> Result<&'a [u8], VulkanError> {
    assert!((1..=source.len.min(readback.len)).contains(&(len as u64)));
    let ((api, recording), region) = (commands.record()?, ash::vk::BufferCopy::default().size(len as u64));
    // SAFETY: the buffer is recording, and the region was checked to be inside both buffers.
    unsafe { api.cmd_copy_buffer(recording, *source.handle, *readback.handle, &[region]) };
    commands.barrier()?;
    commands.finish()?;
    Ok(&readback.bytes()[..len])
}
