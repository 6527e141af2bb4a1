//! Submitting commands to our own queue, and waiting for them.

use crate::context::{Context, Owned};
use crate::device::Samplers;
use crate::encoder::{Encoder, Recorded};
use crate::error::During;
use crate::memory::Buffer;
use ash::vk;
use spt_gpu::{Command, GpuError, Memory, Submission};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

const RECEIPT_BYTES: u64 = 4;

/// Keeps the objects of finished submissions for the next.
#[derive(Default)]
pub(crate) struct Submitter {
    spare: Arc<Mutex<Vec<Carrier>>>,
}

/// The objects that one submission needs.
struct Carrier {
    /// It frees the command buffer when it is destroyed.
    _pool: Owned<vk::CommandPool>,
    buffer: vk::CommandBuffer,
    fence: Owned<vk::Fence>,
    /// For the start and the end, if the device has a clock.
    timestamps: Option<Owned<vk::QueryPool>>,
    /// The host clears it, and the last command sets it. After some resets a driver reports success and runs nothing.
    receipt: Buffer,
}

struct InFlight {
    /// Until it has been waited for.
    carrier: Option<Carrier>,
    _recorded: Recorded,
    spare: Arc<Mutex<Vec<Carrier>>>,
}

impl Carrier {
    fn new(context: &Arc<Context>) -> Result<Self, GpuError> {
        const TASK: &str = "making a command buffer";
        let api = &context.api;
        let info = vk::CommandPoolCreateInfo::default()
            .flags(vk::CommandPoolCreateFlags::RESET_COMMAND_BUFFER)
            .queue_family_index(context.physical.queue_family);
        // SAFETY: the family is that of the device's queue.
        let pool = context.own(unsafe { api.create_command_pool(&info, None) }, TASK)?;
        let info = vk::CommandBufferAllocateInfo::default().command_pool(*pool).command_buffer_count(1);
        // SAFETY: the pool is this device's.
        let buffer = unsafe { api.allocate_command_buffers(&info) }.during(TASK)?[0];
        // SAFETY: this call has no preconditions.
        let fence = context.own(unsafe { api.create_fence(&Default::default(), None) }, TASK)?;
        let info = vk::QueryPoolCreateInfo::default().query_type(vk::QueryType::TIMESTAMP).query_count(2);
        // SAFETY: the count is not 0.
        let clock = || context.own(unsafe { api.create_query_pool(&info, None) }, TASK);
        let timestamps = context.physical.facts.has_clock.then(clock).transpose()?;
        let receipt = Buffer::new(context, RECEIPT_BYTES, Memory::Readback)?;
        Ok(Self { _pool: pool, buffer, fence, timestamps, receipt })
    }

    /// Waits for its submission, and makes it ready for another.
    fn finish(&self) -> Result<Option<Duration>, GpuError> {
        const TASK: &str = "drawing";
        let context = &self.fence.context;
        let fence = [*self.fence];
        // SAFETY: the fence was submitted.
        unsafe { context.api.wait_for_fences(&fence, true, u64::MAX) }.during(TASK)?;
        // SAFETY: it has been signalled.
        unsafe { context.api.reset_fences(&fence) }.during(TASK)?;
        if self.receipt.mapped(|bytes| bytes[0]) == 0 {
            return Err(GpuError::NeverRan);
        }
        let Some(timestamps) = &self.timestamps else { return Ok(None) };
        let mut ticks = [0u64; 2];
        // SAFETY: both were written by commands that have finished.
        unsafe {
            context.api.get_query_pool_results(**timestamps, 0, &mut ticks, vk::QueryResultFlags::TYPE_64)
        }
        .during(TASK)?;
        let ticks = ticks[1].wrapping_sub(ticks[0]) & (u64::MAX >> (64 - context.physical.timestamp_bits));
        Ok(Some(Duration::from_nanos((ticks as f64 * context.physical.tick) as u64)))
    }
}

impl Submitter {
    /// # Safety
    /// As [`spt_gpu::Device::submit`].
    pub unsafe fn submit(
        &self,
        context: &Arc<Context>,
        samplers: &Arc<Samplers>,
        commands: Vec<Command>,
    ) -> Result<Box<dyn Submission>, GpuError> {
        const TASK: &str = "submitting work";
        // A timestamp at this stage waits for all commands before it, so earlier submissions are not counted.
        const AFTER_ALL: vk::PipelineStageFlags = vk::PipelineStageFlags::BOTTOM_OF_PIPE;
        let spare = self.spare.lock().unwrap_or_else(PoisonError::into_inner).pop();
        let carrier = spare.map_or_else(|| Carrier::new(context), Ok)?;
        let Carrier { buffer, timestamps, receipt, .. } = &carrier;
        let api = &context.api;

        let info = vk::CommandBufferBeginInfo::default().flags(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT);
        // SAFETY: its last submission has finished.
        unsafe { api.begin_command_buffer(*buffer, &info) }.during(TASK)?;
        if let Some(timestamps) = timestamps {
            // SAFETY: the buffer is recording, and the pool has two queries.
            unsafe {
                api.cmd_reset_query_pool(*buffer, **timestamps, 0, 2);
                api.cmd_write_timestamp(*buffer, AFTER_ALL, **timestamps, 0);
            }
        }
        // SAFETY: the buffer is recording, and the caller promises the rest.
        let encoder = unsafe { Encoder::new(context, *buffer) };
        let recorded = encoder.record(samplers, commands)?;
        if let Some(timestamps) = timestamps {
            // SAFETY: the query was reset above.
            unsafe { api.cmd_write_timestamp(*buffer, AFTER_ALL, **timestamps, 1) };
        }
        receipt.mapped(|bytes| bytes[0] = 0);
        // SAFETY: the buffer is recording, and that is all of the receipt.
        unsafe { api.cmd_fill_buffer(*buffer, *receipt.handle, 0, RECEIPT_BYTES, u32::MAX) };
        encoder.barrier();
        // SAFETY: the buffer is recording.
        unsafe { api.end_command_buffer(*buffer) }.during(TASK)?;

        let batch = vk::SubmitInfo::default().command_buffers(std::slice::from_ref(buffer));
        let queue = context.queue.lock().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: the fence is unsignalled, the queue is locked, and `InFlight` waits before anything is dropped.
        unsafe { api.queue_submit(*queue, &[batch], *carrier.fence) }.during(TASK)?;
        Ok(Box::new(InFlight { carrier: Some(carrier), _recorded: recorded, spare: self.spare.clone() }))
    }
}

impl Submission for InFlight {
    fn is_done(&self) -> bool {
        // SAFETY: the fence is its device's. A lost device has nothing left to wait for either.
        let is_signalled =
            |fence: &Owned<vk::Fence>| unsafe { fence.context.api.get_fence_status(**fence) } != Ok(false);
        self.carrier.as_ref().is_none_or(|carrier| is_signalled(&carrier.fence))
    }

    fn wait(mut self: Box<Self>) -> Result<Option<Duration>, GpuError> {
        let carrier = self.carrier.take().expect("it is waited for once");
        let outcome = carrier.finish();
        if matches!(outcome, Ok(_) | Err(GpuError::NeverRan)) {
            self.spare.lock().unwrap_or_else(PoisonError::into_inner).push(carrier);
        }
        outcome
    }
}

impl Drop for InFlight {
    fn drop(&mut self) {
        // What the commands use is about to go.
        drop(self.carrier.take().map(|carrier| carrier.finish()));
    }
}
