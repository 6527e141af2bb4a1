//! Getting the host's bricks into the pool.
//!
//! Each thread packs bricks into a staging buffer of its own. Only when that is full does it take the queue, to record
//! one copy and one dispatch that scatters the whole batch into its slots.

use super::{Filler, Job, Pool, fill_source};
use crate::queue::{Queue, Staging};
use crate::shader::wgsl;
use crate::{Buffer, Device, Format, GpuError, Memory, Program};
use bytemuck::Zeroable;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// More threads than this share batches. So many already fill a bus.
const MOST_BATCHES: usize = 16;
/// Submitting a batch takes a driver about 100 µs, so larger ones are cheaper. At this size it no longer matters.
const MOST_BATCH_BYTES: u64 = 8 << 20;

/// The staging buffers that threads are filling.
pub(crate) struct Batches {
    by_thread: Vec<Mutex<Option<Batch>>>,
    /// For each slot, whether one of those has samples for it.
    is_waiting: Vec<AtomicBool>,
}

struct Batch {
    staging: Buffer,
    len: u64,
    jobs: Vec<(u32, Job)>,
}

/// The queue and the pool, which one thread at a time may have.
pub(crate) struct Uploader {
    pub queue: Queue,
    pub pool: Pool,
    program: Program,
    /// Where a batch is copied first, since shaders read the host's memory slowly.
    arrived: Buffer,
}

pub(crate) fn upload_source(format: Format) -> String {
    fill_source(wgsl!("pool_upload"), 2, format)
}

/// An [`Uploader`] that the loading threads take turns with.
pub(crate) struct SharedUploader(Mutex<Uploader>);

impl SharedUploader {
    /// `program` is that of [`upload_source`].
    pub fn new(queue: Queue, pool: Pool, program: Program, staging: Staging) -> Result<Self, GpuError> {
        let arrived = queue.device.buffer(staging.bytes, Memory::Device)?;
        Ok(Self(Mutex::new(Uploader { queue, pool, program, arrived })))
    }

    pub fn get_mut(&mut self) -> &mut Uploader {
        self.0.get_mut().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Uploader {
    fn record(&mut self, batch: &Batch) -> Result<(), GpuError> {
        self.queue.copy_staged(batch.staging.clone(), batch.len, &self.arrived);
        let filler =
            Filler { program: self.program.clone(), constants: &[], bindings: vec![(&self.arrived).into()] };
        self.pool.fill(&mut self.queue, &filler, &batch.jobs)?;
        self.queue.submit().map(drop)
    }
}

impl Batches {
    fn count() -> usize {
        rayon::current_num_threads().min(MOST_BATCHES)
    }

    /// The staging buffers that it takes to keep the threads and the device busy. They are larger if `spare` bytes allow.
    pub fn staging(slot_bytes: u64, spare: u64) -> Staging {
        let least = Staging::FOR_ONE_THREAD;
        let count = least.count + Self::count();
        let bytes = (spare / count as u64).clamp(least.bytes, MOST_BATCH_BYTES);
        Staging { bytes: bytes.max(slot_bytes).next_multiple_of(4), count }
    }

    pub fn new(slots: usize) -> Self {
        Self {
            by_thread: (0..Self::count()).map(|_| Mutex::default()).collect(),
            is_waiting: (0..slots).map(|_| AtomicBool::new(false)).collect(),
        }
    }

    /// Adds `samples`, whose size is `shape`, to this thread's batch.
    pub fn write(
        &self,
        device: &dyn Device,
        uploader: &SharedUploader,
        slot: u32,
        shape: [usize; 3],
        samples: &[u16],
    ) -> Result<(), GpuError> {
        assert_eq!(samples.len(), shape.iter().product::<usize>(), "the samples do not fit slot {slot}");
        // A frame was abandoned, and its slots are being used again. The old samples must not arrive last.
        if self.is_waiting[slot as usize].load(Ordering::Relaxed) {
            self.flush(uploader)?;
        }
        let bytes: &[u8] = bytemuck::cast_slice(samples);
        let mut own =
            lock(&self.by_thread[rayon::current_thread_index().unwrap_or(0) % self.by_thread.len()]);
        if let Some(full) = own.take_if(|batch| batch.len + bytes.len() as u64 > batch.staging.len) {
            self.record(&full, uploader)?;
        }
        if own.is_none() {
            *own = Some(Batch { staging: lock(&uploader.0).queue.take_staging()?, len: 0, jobs: Vec::new() });
        }
        let batch = own.as_mut().expect("there is one now");
        device.write(&batch.staging, batch.len, bytes);
        let source = [batch.len as u32 / 2, 0, 0];
        batch.jobs.push((slot, Job { source, shape: shape.map(|len| len as u32), ..Job::zeroed() }));
        batch.len += bytes.len().next_multiple_of(4) as u64;
        self.is_waiting[slot as usize].store(true, Ordering::Relaxed);
        Ok(())
    }

    /// Records all batches, however full.
    pub fn flush(&self, uploader: &SharedUploader) -> Result<(), GpuError> {
        self.by_thread.iter().try_for_each(|own| match lock(own).take() {
            Some(batch) => self.record(&batch, uploader),
            None => Ok(()),
        })
    }

    fn record(&self, batch: &Batch, uploader: &SharedUploader) -> Result<(), GpuError> {
        lock(&uploader.0).record(batch)?;
        batch
            .jobs
            .iter()
            .for_each(|&(slot, _)| self.is_waiting[slot as usize].store(false, Ordering::Relaxed));
        Ok(())
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
