//! Frames that are decoded on the device, and read back.

use super::frames::{Frames, frame_bytes};
use crate::queue::{Queue, Staging};
use crate::{Buffer, Gpu, GpuError, Memory};
use ndarray::Array3;
use spt_render::RenderError;

/// Decodes a stream on a device and draws nothing, so that the device can be checked against the CPU.
pub struct StreamDecoder {
    queue: Queue,
    frames: Frames,
    readback: Buffer,
    stream: tvpredict::Stream,
}

impl StreamDecoder {
    /// Makes room on `gpu` for the frames of `stream`.
    ///
    /// # Errors
    /// If it cannot hold them.
    pub fn new(Gpu { device, budget }: Gpu, stream: tvpredict::Stream) -> Result<Self, GpuError> {
        let needed = Frames::memory(device.facts(), stream.info())
            .ok_or(GpuError::Limit("address a frame of this stream".into()))?;
        if needed > budget {
            return Err(GpuError::Budget { needed, budget });
        }
        let frames = Frames::new(&*device, stream.info())?;
        let readback = device.buffer(frame_bytes(frames.common.layout), Memory::Readback)?;
        Ok(Self { queue: Queue::new(device, Staging::FOR_ONE_THREAD, None)?, frames, readback, stream })
    }

    /// The codes (z, y, x) of one frame, which are those of [`tvpredict::Decoder::codes`].
    ///
    /// # Errors
    /// If there is no such frame, it cannot be read, or the device fails.
    pub fn codes(&mut self, step: usize, channel: usize) -> Result<Array3<i16>, RenderError> {
        self.frames.seek(&mut self.queue, &self.stream, channel, step)?;
        let (common, channel) = self.frames.current();
        let mut codes = Array3::zeros(common.layout.shape);
        self.queue.read(&channel.frames[0], &self.readback, self.readback.len as usize, &mut |bytes| {
            let (pairs, _) = bytes.as_chunks();
            for (at, code) in codes.indexed_iter_mut() {
                *code = i16::from_le_bytes(pairs[common.layout.place(at.into())]);
            }
        })?;
        Ok(codes)
    }
}
