//! Frames that are decoded on the device, and read back.

use super::frames::{Frames, read_back};
use crate::device::Device;
use crate::memory::Buffer;
use crate::stream::Stream;
use crate::{VulkanError, VulkanOptions};
use gpu_allocator::MemoryLocation;
use ndarray::Array3;
use spt_render::RenderError;
use tvpredict::device::LANES;

/// Decodes a stream on a device and draws nothing, so that the device can be checked against the CPU.
pub struct StreamDecoder {
    /// Dropped first, since it waits for the commands that use the rest.
    commands: Stream,
    frames: Frames,
    readback: Buffer,
    stream: tvpredict::Stream,
}

impl StreamDecoder {
    /// Opens the best device that `options` allow.
    ///
    /// # Errors
    /// If there is none, or it cannot hold the frames of `stream`.
    pub fn new(options: VulkanOptions, stream: tvpredict::Stream) -> Result<Self, VulkanError> {
        let (allowed, device) = (options.memory, Device::open(options)?);
        let needed = Frames::memory(&device, stream.info())
            .ok_or(VulkanError::Limit("address a frame of this stream".into()))?;
        let budget = device.budget(allowed);
        if needed > budget {
            return Err(VulkanError::Budget { needed, budget });
        }
        let frames = Frames::new(&device, stream.info())?;
        let readback =
            Buffer::new(&device, (frames.common.layout.rows * LANES * 2) as u64, MemoryLocation::GpuToCpu)?;
        Ok(Self { commands: Stream::new(&device, 0)?, frames, readback, stream })
    }

    /// The codes (z, y, x) of one frame, which are those of [`tvpredict::Decoder::codes`].
    ///
    /// # Errors
    /// If there is no such frame, it cannot be read, or the device fails.
    pub fn codes(&mut self, step: usize, channel: usize) -> Result<Array3<i16>, RenderError> {
        self.frames.seek(&mut self.commands, &self.stream, channel, step)?;
        let ((common, channel), len) = (self.frames.current(), self.readback.len as usize);
        let (codes, _) =
            read_back(&mut self.commands, &channel.frames[0], &mut self.readback, len)?.as_chunks();
        Ok(Array3::from_shape_fn(common.layout.shape, |at| {
            i16::from_le_bytes(codes[common.layout.place(at.into())])
        }))
    }
}
