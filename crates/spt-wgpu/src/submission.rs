//! Waiting for submitted commands, and timing them.

use spt_gpu::{GpuError, Submission};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::time::Duration;
use wgpu::{BufferUsages, PollType};

const LOST: GpuError = GpuError::DeviceLost { task: "drawing" };
const TIMESTAMP_BYTES: u64 = 16;

/// Keeps the clocks of finished submissions for the next.
#[derive(Clone, Default)]
pub(crate) struct Clocks(Arc<Mutex<Vec<Clock>>>);

/// Two timestamps, and their way back to the host.
pub(crate) struct Clock {
    pub timestamps: wgpu::QuerySet,
    resolved: wgpu::Buffer,
    readback: wgpu::Buffer,
    /// Nanoseconds in a tick.
    tick: f64,
    home: std::sync::Weak<Mutex<Vec<Clock>>>,
}

impl Clocks {
    pub fn take(&self, api: &wgpu::Device, queue: &wgpu::Queue) -> Clock {
        let buffer = |usage| {
            api.create_buffer(&wgpu::BufferDescriptor {
                label: None,
                size: TIMESTAMP_BYTES,
                usage,
                mapped_at_creation: false,
            })
        };
        let spare = self.0.lock().unwrap_or_else(PoisonError::into_inner).pop();
        spare.unwrap_or_else(|| Clock {
            timestamps: api.create_query_set(&wgpu::QuerySetDescriptor {
                label: None,
                ty: wgpu::QueryType::Timestamp,
                count: 2,
            }),
            resolved: buffer(BufferUsages::QUERY_RESOLVE | BufferUsages::COPY_SRC),
            readback: buffer(BufferUsages::MAP_READ | BufferUsages::COPY_DST),
            tick: queue.get_timestamp_period().into(),
            home: Arc::downgrade(&self.0),
        })
    }
}

impl Clock {
    /// Records the copy of its timestamps to the host.
    pub fn fetch(&self, encoder: &mut wgpu::CommandEncoder) {
        encoder.resolve_query_set(&self.timestamps, 0..2, &self.resolved, 0);
        encoder.copy_buffer_to_buffer(&self.resolved, 0, &self.readback, 0, TIMESTAMP_BYTES);
    }

    /// The time between them, once their submission has finished.
    fn elapsed(self, api: &wgpu::Device) -> Result<Duration, GpuError> {
        let mut ticks = [0u64; 2];
        read_mapped(api, &self.readback, &mut |bytes| ticks = bytemuck::pod_read_unaligned(bytes))?;
        let elapsed = Duration::from_nanos((ticks[1].saturating_sub(ticks[0]) as f64 * self.tick) as u64);
        if let Some(home) = self.home.upgrade() {
            home.lock().unwrap_or_else(PoisonError::into_inner).push(self);
        }
        Ok(elapsed)
    }
}

pub(crate) struct InFlight {
    api: wgpu::Device,
    index: wgpu::SubmissionIndex,
    is_done: Arc<AtomicBool>,
    clock: Option<Clock>,
}

impl InFlight {
    pub fn submit(
        api: &wgpu::Device,
        queue: &wgpu::Queue,
        encoder: wgpu::CommandEncoder,
        clock: Option<Clock>,
    ) -> Self {
        let index = queue.submit([encoder.finish()]);
        let is_done = Arc::new(AtomicBool::new(false));
        let flag = is_done.clone();
        queue.on_submitted_work_done(move || flag.store(true, Ordering::Release));
        Self { api: api.clone(), index, is_done, clock }
    }
}

impl Submission for InFlight {
    /// Each submission polls the device, so this is never far behind.
    fn is_done(&self) -> bool {
        self.is_done.load(Ordering::Acquire)
    }

    fn wait(self: Box<Self>) -> Result<Option<Duration>, GpuError> {
        poll(&self.api, PollType::Wait { submission_index: Some(self.index), timeout: None })?;
        self.clock.map(|clock| clock.elapsed(&self.api)).transpose()
    }
}

/// wgpu panics if the device is lost while it is polled.
fn poll(api: &wgpu::Device, how: PollType) -> Result<(), GpuError> {
    let polled = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| api.poll(how)));
    polled.map_err(|_| LOST)?.map(drop).map_err(|_| LOST)
}

/// Shows `reader` a buffer that no unfinished submission uses.
pub(crate) fn read_mapped(
    api: &wgpu::Device,
    buffer: &wgpu::Buffer,
    reader: &mut dyn FnMut(&[u8]),
) -> Result<(), GpuError> {
    let (sender, mapped) = mpsc::channel();
    buffer.map_async(wgpu::MapMode::Read, .., move |outcome| drop(sender.send(outcome)));
    poll(api, PollType::Poll)?;
    // Another thread's poll may be the one that calls back.
    mapped.recv().map_err(|_| LOST)?.map_err(|_| LOST)?;
    reader(&buffer.get_mapped_range(..).map_err(|_| LOST)?);
    buffer.unmap();
    Ok(())
}
