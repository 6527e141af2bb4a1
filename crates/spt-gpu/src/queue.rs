//! Recording commands, the staging buffers that feed them, and waiting for the device.
//!
//! The host waits only when it has no staging buffer left, or wants a result. On an application's device nothing is
//! submitted or waited for: the application takes each frame's commands, and says how many it has in flight.

use crate::pacer::Timing;
use crate::{Binding, Buffer, Command, Device, GpuError, Memory, Piece, Program, Submission, Texture};
use std::collections::VecDeque;
use std::num::NonZeroUsize;
use std::sync::Arc;

/// The most bytes of constants in a dispatch.
const CONSTANT_BYTES: u64 = 2048;
/// Suits a copy to a texture.
const ALIGNMENT: u64 = 256;

/// Names a batch of commands. Later ones are greater.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Ticket(u64);

/// The staging buffers of a [`Queue`].
#[derive(Clone, Copy, Debug)]
pub(crate) struct Staging {
    /// The size of each.
    pub bytes: u64,
    /// How many it makes before it would rather wait for one.
    pub count: usize,
}

impl Staging {
    /// Enough to keep a device busy if one thread does all the uploads.
    pub const FOR_ONE_THREAD: Self = Self { bytes: 2 << 20, count: 3 };

    pub fn total_bytes(self) -> u64 {
        self.bytes * self.count as u64
    }
}

/// Commands that have been handed on.
struct Batch {
    ticket: Ticket,
    /// Unless an application has them.
    submission: Option<Box<dyn Submission>>,
    /// Free again once they have finished.
    staging: Vec<Buffer>,
    /// The samples that they take, if they are to be timed.
    work: Option<f64>,
}

pub(crate) struct Queue {
    pub device: Arc<dyn Device>,
    /// How many frames the application has in flight, if the device is its own.
    frames_in_flight: Option<NonZeroUsize>,
    commands: Vec<Command>,
    unfinished: VecDeque<Batch>,
    last_ticket: Ticket,
    /// Of the timed batches that have finished, and that nobody has asked about.
    timings: Vec<Timing>,
    constants: Buffer,
    staging: Staging,
    staging_made: usize,
    spare: Vec<Buffer>,
    /// The staging buffers that no commands after those recorded so far will use.
    spent: Vec<Buffer>,
    /// The one that small uploads share, and how much of it they have taken.
    shared: Option<Buffer>,
    shared_len: u64,
}

impl Queue {
    pub fn new(
        device: Arc<dyn Device>,
        staging: Staging,
        frames_in_flight: Option<NonZeroUsize>,
    ) -> Result<Self, GpuError> {
        Ok(Self {
            constants: device.buffer(CONSTANT_BYTES, Memory::Device)?,
            device,
            frames_in_flight,
            commands: Vec::new(),
            unfinished: VecDeque::new(),
            last_ticket: Ticket::default(),
            timings: Vec::new(),
            staging,
            staging_made: 0,
            spare: Vec::new(),
            spent: Vec::new(),
            shared: None,
            shared_len: 0,
        })
    }

    /// Whether it will have [timings](Queue::timings).
    pub fn is_timed(&self) -> bool {
        self.frames_in_flight.is_none() && self.device.facts().has_clock
    }

    /// A staging buffer that nothing uses. It comes back through [`Queue::copy_staged`].
    pub fn take_staging(&mut self) -> Result<Buffer, GpuError> {
        self.collect()?;
        if self.spare.is_empty() && self.staging_made >= self.staging.count && self.frames_in_flight.is_none()
        {
            self.submit()?;
            if let Some(batch) = self.unfinished.iter().find(|batch| !batch.staging.is_empty()) {
                self.wait(batch.ticket)?;
            }
        }
        if let Some(buffer) = self.spare.pop() {
            return Ok(buffer);
        }
        self.staging_made += 1;
        self.device.buffer(self.staging.bytes, Memory::Upload)
    }

    /// Records a copy of the first `len` bytes of `staging` to `target`, after which the queue has it back.
    pub fn copy_staged(&mut self, staging: Buffer, len: u64, target: &Buffer) {
        self.copy(&staging, target, Piece { from: 0, to: 0, len });
        self.spent.push(staging);
    }

    /// Puts `bytes`, which fit a staging buffer, where the next command can copy them from. Returns their offset there.
    fn stage(&mut self, bytes: &[u8]) -> Result<(Buffer, u64), GpuError> {
        let len = bytes.len() as u64;
        assert!(len <= self.staging.bytes);
        if self.shared.is_none() || self.shared_len + len > self.staging.bytes {
            self.spent.extend(self.shared.take());
            self.shared = Some(self.take_staging()?);
            self.shared_len = 0;
        }
        let buffer = self.shared.clone().expect("there is one now");
        let offset = self.shared_len;
        self.device.write(&buffer, offset, bytes);
        self.shared_len = (offset + len).next_multiple_of(ALIGNMENT);
        Ok((buffer, offset))
    }

    /// Records a copy of `bytes` to `offset` in `target`. It may write up to three more, to end on a word.
    pub fn upload(&mut self, bytes: &[u8], target: &Buffer, offset: u64) -> Result<(), GpuError> {
        let most = self.staging.bytes as usize;
        for (part, to) in bytes.chunks(most).zip((offset..).step_by(most)) {
            self.scatter(
                part,
                target,
                vec![Piece { from: 0, to, len: part.len().next_multiple_of(4) as u64 }],
            )?;
        }
        Ok(())
    }

    /// Records copies of `pieces` of `bytes`, which fit a staging buffer, to `target`.
    pub fn scatter(&mut self, bytes: &[u8], target: &Buffer, mut pieces: Vec<Piece>) -> Result<(), GpuError> {
        let (source, offset) = self.stage(bytes)?;
        for piece in &mut pieces {
            piece.from += offset;
            assert!(piece.from + piece.len <= source.len && piece.to + piece.len <= target.len);
        }
        self.commands.push(Command::Copy { source, target: target.clone(), pieces });
        Ok(())
    }

    /// Records the filling of a whole texture of colours with `bytes`.
    pub fn fill(&mut self, bytes: &[u8], target: &Texture) -> Result<(), GpuError> {
        assert_eq!(bytes.len(), 16 * target.size.iter().product::<u32>() as usize);
        let (source, offset) = self.stage(bytes)?;
        self.commands.push(Command::Fill { source, offset, target: target.clone() });
        Ok(())
    }

    pub fn copy(&mut self, source: &Buffer, target: &Buffer, piece: Piece) {
        assert!(piece.from + piece.len <= source.len && piece.to + piece.len <= target.len);
        self.commands.push(Command::Copy {
            source: source.clone(),
            target: target.clone(),
            pieces: vec![piece],
        });
    }

    pub fn copy_texture(&mut self, source: &Texture, target: &Texture) {
        assert!((0..3).all(|axis| source.size[axis] <= target.size[axis]));
        self.commands.push(Command::CopyTexture { source: source.clone(), target: target.clone() });
    }

    /// Records the filling of the first `len` bytes of `buffer` with zeros.
    pub fn zero(&mut self, buffer: &Buffer, len: u64) {
        assert!(len <= buffer.len);
        self.commands.push(Command::Zero { buffer: buffer.clone(), len });
    }

    /// Records a dispatch. Binding 0 gets `constants`, and `bindings` are those from 1 on.
    pub fn dispatch(
        &mut self,
        program: &Program,
        constants: &[u8],
        bindings: impl IntoIterator<Item = Binding>,
        [across, down]: [usize; 2],
    ) -> Result<(), GpuError> {
        let uniform = self.constants.clone();
        self.upload(constants, &uniform, 0)?;
        let bindings = [Binding::from(&uniform)].into_iter().chain(bindings).collect();
        let groups = [across as u32, down as u32, 1];
        self.commands.push(Command::Dispatch { program: program.clone(), bindings, groups });
        Ok(())
    }

    /// Hands what was recorded to the device, without waiting for it.
    pub fn submit(&mut self) -> Result<Ticket, GpuError> {
        self.submit_timed(None)
    }

    /// The same for commands that take so many samples. [`Queue::timings`] will say how long that took.
    pub fn submit_timed(&mut self, work: Option<f64>) -> Result<Ticket, GpuError> {
        if self.frames_in_flight.is_none() && !self.commands.is_empty() {
            // SAFETY: the methods above check each copy, and their callers what the shaders take on trust.
            let submission = unsafe { self.device.submit(std::mem::take(&mut self.commands)) }?;
            self.close_batch(Some(submission), work);
        }
        Ok(self.last_ticket)
    }

    fn close_batch(&mut self, submission: Option<Box<dyn Submission>>, work: Option<f64>) {
        self.last_ticket.0 += 1;
        let staging = std::mem::take(&mut self.spent);
        self.unfinished.push_back(Batch { ticket: self.last_ticket, submission, staging, work });
    }

    /// Gives an application the commands of its frame.
    pub fn end_frame(&mut self) -> Vec<Command> {
        self.close_batch(None, None);
        // When it next records, only so many earlier frames can be unfinished.
        let earlier = self.frames_in_flight.expect("the device is an application's").get() - 1;
        let finished = self.unfinished.len().saturating_sub(earlier);
        self.spare.extend(self.unfinished.drain(..finished).flat_map(|batch| batch.staging));
        std::mem::take(&mut self.commands)
    }

    /// Waits until the batch with `ticket`, and so every one before it, has finished.
    pub fn wait(&mut self, ticket: Ticket) -> Result<(), GpuError> {
        while let Some(batch) = self.unfinished.pop_front_if(|batch| batch.ticket <= ticket) {
            let elapsed = batch.submission.expect("an application's frames are not waited for").wait()?;
            self.spare.extend(batch.staging);
            self.timings.extend(batch.work.zip(elapsed).map(|(work, elapsed)| Timing { work, elapsed }));
        }
        Ok(())
    }

    /// Waits for all that was recorded, unless the device is an application's.
    pub fn finish(&mut self) -> Result<(), GpuError> {
        let ticket = self.submit()?;
        if self.frames_in_flight.is_none() { self.wait(ticket) } else { Ok(()) }
    }

    /// Takes back what finished batches held.
    fn collect(&mut self) -> Result<(), GpuError> {
        let is_done =
            |batch: &&Batch| batch.submission.as_ref().is_some_and(|submission| submission.is_done());
        match self.unfinished.iter().take_while(is_done).last() {
            Some(batch) => self.wait(batch.ticket),
            None => Ok(()),
        }
    }

    /// Waits until at most one timed batch is unfinished, and returns the timings that are new.
    pub fn timings(&mut self) -> Result<Vec<Timing>, GpuError> {
        self.collect()?;
        if let Some(batch) = self.unfinished.iter().filter(|batch| batch.work.is_some()).nth_back(1) {
            self.wait(batch.ticket)?;
        }
        Ok(std::mem::take(&mut self.timings))
    }

    /// Waits for the commands so far, and shows `reader` the first `len` bytes of `source` by way of `readback`.
    #[cfg(any(feature = "tvpredict", feature = "wavetree"))]
    pub fn read(
        &mut self,
        source: &Buffer,
        readback: &Buffer,
        len: usize,
        reader: &mut dyn FnMut(&[u8]),
    ) -> Result<(), GpuError> {
        self.copy(source, readback, Piece { from: 0, to: 0, len: len as u64 });
        self.finish()?;
        self.device.read(readback, &mut |bytes| reader(&bytes[..len]))
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        // A lost device has nothing in flight either.
        for submission in self.unfinished.drain(..).filter_map(|batch| batch.submission) {
            drop(submission.wait());
        }
    }
}
