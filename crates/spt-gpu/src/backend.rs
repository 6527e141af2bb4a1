//! The [`Backend`]: dividing the memory, and driving the pool and the marcher.

use crate::march::output::Output;
use crate::march::variant::Variant;
use crate::march::{Drawing, Marcher, PICTURES_IN_FLIGHT, Pictures};
use crate::pool::{Batches, Pool, SharedUploader, Uploader, upload_source};
use crate::queue::{Queue, Staging};
use crate::shader::Programs;
use crate::{DeviceKind, Format, Gpu, GpuError, SMALL_THINGS};
use spt_render::RenderError;
use spt_render::backend::{Backend, PageTable, Pass, Picture, PixelFormat, Reservation, View};
use std::num::NonZeroUsize;

/// Device memory for a brick's part of the page table, with room to grow.
const TABLE_BYTES_PER_SLOT: u64 = 512;
/// The smallest pool has two slots, and each of its sides may be almost twice as long as they need.
const LEAST_POOL_SLOTS: u64 = 16;
/// The most bytes of bricks that an application's frame uploads: a millisecond of a PCIe 4 bus.
pub(crate) const FRAME_UPLOAD_BYTES: u64 = 16 << 20;
/// Staging buffers grow beyond their least size only while they take under one part in so many of the memory.
const STAGING_SHARE: u64 = 32;
const RESERVED: &str = "a back end is used only once it has made a reservation";

/// Marches rays in compute shaders, through bricks that stay on the device from frame to frame.
pub struct GpuBackend {
    reserved: Option<Reserved>,
    programs: Programs<Variant>,
    upload_programs: Programs<Format>,
    gpu: Gpu,
    /// How many frames the application has in flight, if the device is its own.
    frames_in_flight: Option<NonZeroUsize>,
    /// Less than all, once the device has had less to give than it said.
    most_pool_bytes: u64,
    /// Device memory that a stream's frames take.
    set_aside: u64,
}

/// What one [`Reservation`] holds on the device.
pub(crate) struct Reserved {
    uploader: SharedUploader,
    batches: Batches,
    pub marcher: Marcher,
    pictures: Pictures,
}

impl GpuBackend {
    /// Opens the device that `options` describe, such as `spt_vulkan::VulkanOptions`.
    ///
    /// # Errors
    /// [`GpuError::Unavailable`] if there is none, which is quickly found out on a machine with no GPU.
    pub fn new(options: impl TryInto<Gpu, Error = GpuError>) -> Result<Self, GpuError> {
        options.try_into().map(Self::on)
    }

    /// Draws on a device that is open.
    pub fn on(gpu: Gpu) -> Self {
        Self {
            reserved: None,
            programs: Programs::default(),
            upload_programs: Programs::default(),
            gpu,
            frames_in_flight: None,
            most_pool_bytes: u64::MAX,
            set_aside: 0,
        }
    }

    /// Draws into the frames of an application that has so many in flight.
    pub(crate) fn embedded(gpu: Gpu, frames_in_flight: NonZeroUsize) -> Self {
        Self { frames_in_flight: Some(frames_in_flight), ..Self::on(gpu) }
    }

    /// Leaves so many `bytes` of the device's budget to others.
    #[cfg(feature = "tvpredict")]
    pub(crate) fn set_aside(&mut self, bytes: u64) {
        self.set_aside = bytes;
    }

    /// Whether the device is a GPU, and not a software driver.
    pub fn is_hardware(&self) -> bool {
        self.gpu.device.facts().kind != DeviceKind::Software
    }

    pub(crate) fn reserved(&mut self) -> &mut Reserved {
        self.reserved.as_mut().expect(RESERVED)
    }

    /// Records a pass. Bricks that have been written are recorded first.
    pub(crate) fn record(&mut self, drawing: Drawing<'_>) -> Result<(), GpuError> {
        let reserved = self.reserved.as_mut().expect(RESERVED);
        reserved.flush()?;
        let Uploader { queue, pool, .. } = reserved.uploader.get_mut();
        // What came before is not to be timed with the rays.
        queue.submit()?;
        reserved.marcher.record(queue, pool, &mut self.programs, drawing)
    }

    fn staging(&self, request: &Reservation) -> Staging {
        let Some(frames) = self.frames_in_flight else {
            let memory = request.memory_for_backend().min(self.gpu.available());
            let bricks = request.slot_bytes().saturating_mul(request.useful_slots as u64);
            return Batches::staging(request.slot_bytes(), memory.min(bricks) / STAGING_SHARE);
        };
        let Staging { bytes, .. } = Batches::staging(request.slot_bytes(), 0);
        // One thread fills them, and two more are partly used.
        Staging { bytes, count: frames.get() * (FRAME_UPLOAD_BYTES / bytes + 2) as usize }
    }

    /// The slots to aim for, and the bytes of the device's memory that their pool may take.
    fn divide_memory(&self, request: &Reservation, staging: Staging) -> Result<(usize, u64), RenderError> {
        let pixels = (request.size[0] * request.size[1]) as u64;
        let picture_bytes = pixels * Output::Picture(request.format).pixel_bytes();
        let (on_host, on_device) = match self.frames_in_flight {
            // Half floats, and the application's depths.
            Some(_) => (staging.total_bytes(), 12 * pixels),
            None => (staging.total_bytes() + PICTURES_IN_FLIGHT * picture_bytes, picture_bytes),
        };
        // Rays that are too long for one dispatch carry their light even in a frame of one pass.
        let carried =
            4 * pixels * request.carry.max(if request.format == PixelFormat::Float { 5 } else { 4 }) as u64;
        let fixed = SMALL_THINGS + self.set_aside + staging.bytes + on_device + carried;
        let per_slot = request.slot_bytes() + TABLE_BYTES_PER_SLOT;
        let least = fixed + LEAST_POOL_SLOTS * per_slot;

        let mut budget = self.gpu.available();
        if self.gpu.device.facts().kind == DeviceKind::Integrated {
            // The device's memory is the host's.
            let mut unlimited = *request;
            unlimited.useful_slots = usize::MAX;
            budget = budget.min(least + unlimited.slots_within(on_host + least, per_slot)? as u64 * per_slot);
        }
        if budget < least {
            return Err(GpuError::Budget { needed: least, budget }.into());
        }
        Ok((request.slots_within(on_host, 0)?, (budget - fixed) / per_slot * request.slot_bytes()))
    }
}

impl Reserved {
    /// Records the bricks that have been written.
    pub fn flush(&self) -> Result<(), GpuError> {
        self.batches.flush(&self.uploader)
    }

    pub fn uploader(&mut self) -> &mut Uploader {
        self.uploader.get_mut()
    }
}

impl Backend for GpuBackend {
    fn name(&self) -> &str {
        &self.gpu.device.facts().name
    }

    fn reserve(&mut self, request: &Reservation) -> Result<usize, RenderError> {
        self.reserved = None;
        let staging = self.staging(request);
        let (wanted, pool_bytes) = self.divide_memory(request, staging)?;
        let mut queue = Queue::new(self.gpu.device.clone(), staging, self.frames_in_flight)?;
        let pool = Pool::new(&mut queue, request.slot_shape, wanted, pool_bytes.min(self.most_pool_bytes))?;
        let slots = pool.capacity;
        let program = self.upload_programs.get(&*self.gpu.device, pool.geometry.format, upload_source)?;
        self.reserved = Some(Reserved {
            uploader: SharedUploader::new(queue, pool, program, staging)?,
            batches: Batches::new(slots),
            marcher: Marcher::default(),
            pictures: Pictures::default(),
        });
        Ok(slots)
    }

    fn write(&self, slot: u32, shape: [usize; 3], samples: &[u16]) -> Result<(), RenderError> {
        let reserved = self.reserved.as_ref().expect(RESERVED);
        Ok(reserved.batches.write(&*self.gpu.device, &reserved.uploader, slot, shape, samples)?)
    }

    fn march(&mut self, view: &View, table: &PageTable, pass: Pass) -> Result<(), RenderError> {
        self.record(Drawing { view, table, pass, output: Output::Picture(view.format) })?;
        if pass.last {
            let Reserved { uploader, marcher, pictures, .. } = self.reserved();
            pictures.fetch(&mut uploader.get_mut().queue, marcher, view)?;
        }
        Ok(())
    }

    fn take_picture(&mut self) -> Result<Picture, RenderError> {
        let Reserved { uploader, pictures, .. } = self.reserved();
        Ok(pictures.take(&mut uploader.get_mut().queue)?)
    }

    /// If another program has taken the memory that the pool was to grow into, the pool makes do with what it had.
    fn recover(&mut self, error: &RenderError) -> bool {
        let RenderError::Backend(cause) = error else { return false };
        if !matches!(cause.downcast_ref(), Some(GpuError::OutOfMemory { .. })) {
            return false;
        }
        let Some(held) = self.reserved.take().map(|mut reserved| reserved.uploader().pool.bytes()) else {
            return false;
        };
        let is_less = self.most_pool_bytes > held;
        // Each try loads the frame again, so after the first they are halved.
        self.most_pool_bytes = held.min(self.most_pool_bytes / 2);
        is_less
    }
}
