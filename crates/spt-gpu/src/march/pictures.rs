//! Pictures on their way back from the device.

use super::Marcher;
use super::output::{Output, picture};
use crate::queue::{Queue, Ticket};
use crate::{Buffer, Device, GpuError, Memory, Piece};
use spt_render::backend::{Picture, PixelFormat, View};
use std::collections::VecDeque;

/// The host reads one while the device draws the next.
pub(crate) const PICTURES_IN_FLIGHT: u64 = 2;
/// Before the pixels comes a word that says whether a ray stalled. They are quicker to copy if they are aligned.
const HEADER_BYTES: u64 = 256;

#[derive(Default)]
pub(crate) struct Pictures {
    waiting: VecDeque<Pending>,
    spare: Vec<Buffer>,
}

/// A picture that is being drawn and copied.
struct Pending {
    ticket: Ticket,
    readback: Buffer,
    size: [usize; 2],
    format: PixelFormat,
}

fn pixel_bytes([width, height]: [usize; 2], format: PixelFormat) -> u64 {
    (width * height) as u64 * Output::Picture(format).pixel_bytes()
}

impl Pictures {
    /// Starts to read back what `marcher` has just drawn of `view`.
    pub fn fetch(&mut self, queue: &mut Queue, marcher: &Marcher, view: &View) -> Result<(), GpuError> {
        let len = pixel_bytes(view.size, view.format);
        let readback = match self.spare.pop().filter(|buffer| buffer.len >= HEADER_BYTES + len) {
            Some(buffer) => buffer,
            None => queue.device.buffer(HEADER_BYTES + len, Memory::Readback)?,
        };
        queue.copy(marcher.stalled.buffer(), &readback, Piece { from: 0, to: 0, len: 4 });
        queue.copy(marcher.pixels.buffer(), &readback, Piece { from: 0, to: HEADER_BYTES, len });
        self.waiting.push_back(Pending {
            ticket: queue.submit()?,
            readback,
            size: view.size,
            format: view.format,
        });
        Ok(())
    }

    /// Waits for the oldest.
    pub fn take(&mut self, queue: &mut Queue) -> Result<Picture, GpuError> {
        let pending =
            self.waiting.pop_front().ok_or(GpuError::Limit("give a picture that nobody marched".into()))?;
        queue.wait(pending.ticket)?;
        let picture = pending.read(&*queue.device);
        self.spare.push(pending.readback);
        picture
    }
}

impl Pending {
    fn read(&self, device: &dyn Device) -> Result<Picture, GpuError> {
        let mut outcome = Err(GpuError::NeverRan);
        device.read(&self.readback, &mut |bytes| {
            let (header, pixels) = bytes.split_at(HEADER_BYTES as usize);
            outcome = match header[..4] {
                [0, 0, 0, 0] => {
                    picture(&pixels[..pixel_bytes(self.size, self.format) as usize], self.size, self.format)
                }
                _ => Err(GpuError::Limit("follow a ray to its end: its driver cuts loops short".into())),
            };
        })?;
        outcome
    }
}
