//! The [`Backend`]: what is on the device, and the commands of a pass.

use crate::atlas::{Atlas, Layout};
use crate::device::{BLOCK_BYTES, Device};
use crate::frame::{self, Part};
use crate::instance::Instance;
use crate::memory::Buffer;
use crate::pipelines::{BUFFERS, Pipelines};
use crate::stream::Stream;
use crate::{DeviceChoice, ValidationSink, VulkanError};
use ash::vk;
use gpu_allocator::MemoryLocation;
use spt_render::RenderError;
use spt_render::backend::{Backend, PageTable, Pass, Reservation, View};
use std::sync::Arc;

/// The bindings that the host does not fill.
const STALLED: usize = 4;
const CARRIED: usize = 5;
const PIXELS: usize = 6;
/// About the most pixels in one dispatch. It keeps each short, and its part of a buffer within any device's limit.
const BAND_PIXELS: usize = 1 << 21;
/// Bands are a multiple of this high, so that their offsets are aligned on any device.
const BAND_ROWS: usize = 64;
/// Device memory for a brick's part of the page table, with room to grow.
const TABLE_BYTES_PER_SLOT: u64 = 512;

/// How to open a device.
#[derive(Default)]
pub struct VulkanOptions {
    /// Which devices will do.
    pub device: DeviceChoice,
    /// The most bytes of device memory to use; by default half of it. Less is taken if the volume is small.
    pub memory: Option<u64>,
    /// Turns the Khronos validation layer on, with its checks of synchronisation.
    pub validation: Option<ValidationSink>,
}

/// Marches rays in compute shaders, through bricks that stay on the device from frame to frame.
pub struct VulkanBackend {
    /// Dropped before the pipelines, which its commands use.
    resources: Option<Resources>,
    pipelines: Pipelines,
    device: Arc<Device>,
    budget: u64,
}

/// What one [`Reservation`] holds on the device.
struct Resources {
    /// Dropped first, since it waits for the commands that use the rest.
    stream: Stream,
    atlas: Atlas,
    /// In the order of their bindings. Each grows when it must.
    buffers: Vec<Buffer>,
    /// What the descriptor set holds.
    bound: Option<[(vk::Buffer, u64); BUFFERS]>,
    /// The word that says whether a ray stalled, and then the pixels.
    readback: Buffer,
}

impl VulkanBackend {
    /// Opens the best device that `options` allow.
    ///
    /// # Errors
    /// [`VulkanError::Unavailable`] if there is none, which is quickly found out on a machine with no GPU.
    pub fn new(options: VulkanOptions) -> Result<Self, VulkanError> {
        let instance = Instance::new(options.device, options.validation)?;
        let facts = instance.choose(options.device)?;
        let budget = options.memory.unwrap_or(facts.memory / 2).min(facts.memory);
        let device = Device::new(instance, facts)?;
        Ok(Self { resources: None, pipelines: Pipelines::new(&device)?, device, budget })
    }

    /// Whether the device is a GPU, and not a software driver.
    pub fn is_hardware(&self) -> bool {
        self.device.facts.kind != vk::PhysicalDeviceType::CPU
    }

    /// An atlas of `wanted` slots, or of fewer if the budget or the device has less room.
    fn atlas(&self, request: &Reservation, wanted: usize) -> Result<Atlas, VulkanError> {
        let (facts, [width, _]) = (&self.device.facts, request.size);
        let (band, bands) = bands(request.size);
        let fixed = BLOCK_BYTES + (width * band * bands * 4 * (1 + request.carry.max(4))) as u64;
        let for_slots = self.budget.saturating_sub(fixed);
        let for_table = for_slots / (request.slot_bytes() + TABLE_BYTES_PER_SLOT) * TABLE_BYTES_PER_SLOT;
        let (side, layers) = (facts.limits.max_image_dimension2_d, facts.limits.max_image_array_layers);
        let max_texels = [side, side, layers].map(|limit| limit as usize);
        let within = |bytes| Layout::new(request.slot_shape, wanted, bytes, max_texels);
        // A side that is rounded up to a power of two may be twice as long.
        let least = VulkanError::Budget { needed: fixed + 9 * request.slot_bytes(), budget: self.budget };
        let mut layout = within((for_slots - for_table).min(facts.max_allocation)).ok_or(least)?;
        loop {
            match (Atlas::new(&self.device, layout), within(layout.bytes() / 4 * 3)) {
                // Other programs have the memory. A smaller pool only means more passes.
                (Err(VulkanError::OutOfMemory { .. }), Some(smaller)) => layout = smaller,
                (made, _) => return made,
            }
        }
    }
}

/// The rows in each band of a picture, and the number of bands.
fn bands([width, height]: [usize; 2]) -> (usize, usize) {
    let rows = height.div_ceil((width * height).div_ceil(BAND_PIXELS)).next_multiple_of(BAND_ROWS);
    (rows, height.div_ceil(rows))
}

fn reserved(resources: &mut Option<Resources>) -> &mut Resources {
    resources.as_mut().expect("a back end is used only once it has made a reservation")
}

impl Backend for VulkanBackend {
    fn name(&self) -> &str {
        &self.device.facts.name
    }

    fn reserve(&mut self, request: &Reservation) -> Result<usize, RenderError> {
        self.resources = None;
        let readback_bytes = 4 * (1 + request.size[0] * request.size[1]) as u64;
        let wanted =
            request.slots_within(Stream::bytes(request.slot_bytes()) + readback_bytes.max(BLOCK_BYTES), 0)?;
        let readback = Buffer::new(&self.device, readback_bytes, MemoryLocation::GpuToCpu)?;
        let buffers = (0..BUFFERS).map(|_| Buffer::new(&self.device, 4, MemoryLocation::GpuOnly));
        let buffers = buffers.collect::<Result<_, _>>()?;
        let stream = Stream::new(&self.device, request.slot_bytes())?;
        let atlas = self.atlas(request, wanted)?;
        let slots = atlas.layout.slots().min(wanted);
        self.resources = Some(Resources { stream, atlas, buffers, bound: None, readback });
        Ok(slots)
    }

    fn write(&mut self, slot: u32, shape: [usize; 3], samples: &[u16]) -> Result<(), RenderError> {
        let Resources { stream, atlas, .. } = reserved(&mut self.resources);
        Ok(atlas.write(stream, slot, shape, samples)?)
    }

    fn march(&mut self, view: &View, table: &PageTable, pass: Pass<'_>) -> Result<(), RenderError> {
        let Self { resources, pipelines, device, .. } = self;
        let resources = reserved(resources);
        let inputs = frame::encode(view, table, &resources.atlas.layout, &device.facts);
        let (variant, window) = (frame::variant(view, table), frame::window(view, table, &device.facts));
        let windows = view.most_samples.div_ceil(window);
        let ([width, height], (band, bands)) = (view.size, bands(view.size));
        let carry = if pass.first && pass.image.is_some() && windows == 1 { 0 } else { view.carry() };
        let [carried_bytes, pixel_bytes] = [carry, 1].map(|words| (4 * words * width * band) as u64);

        let mut needs = [[4, 1]; BUFFERS];
        inputs
            .iter()
            .zip(&mut needs)
            .for_each(|(bytes, [len, _])| *len = bytes.len().next_power_of_two() as u64);
        (needs[CARRIED], needs[PIXELS]) = ([carried_bytes, bands as u64], [pixel_bytes, bands as u64]);
        resources.provide(device, pipelines, needs)?;
        let Resources { stream, atlas, buffers, .. } = resources;
        inputs.iter().zip(&*buffers).try_for_each(|(bytes, buffer)| stream.upload(bytes, buffer))?;
        if pass.first {
            stream.upload(&[0; 4], &buffers[STALLED])?;
        }

        atlas.make_readable(stream)?;
        for index in 0..windows {
            stream.barrier()?;
            for (number, first_row) in (0..height).step_by(band).enumerate() {
                let part = Part {
                    first_row: first_row as u32,
                    rows: band.min(height - first_row) as u32,
                    first_sample: (index * window) as f32,
                    end_sample: ((index + 1) * window) as f32,
                    starts: (pass.first && index == 0).into(),
                    finishes: (pass.image.is_some() && index + 1 == windows).into(),
                };
                let offsets = [carried_bytes, pixel_bytes].map(|bytes| (number as u64 * bytes) as u32);
                pipelines.dispatch(stream, variant, part, width as u32, offsets)?;
                stream.submit()?;
            }
        }
        stream.barrier()?;
        match pass.image {
            Some(image) => Ok(resources.read_back(image.into_slice().expect("standard layout"))?),
            None => Ok(()),
        }
    }
}

impl Resources {
    /// Sees that each binding has a buffer of `[bytes, count]`: so many ranges of so many bytes, bound one at a time.
    fn provide(
        &mut self,
        device: &Arc<Device>,
        pipelines: &mut Pipelines,
        needs: [[u64; 2]; BUFFERS],
    ) -> Result<(), VulkanError> {
        let mut bindings = [(vk::Buffer::null(), 0); BUFFERS];
        for (index, [bytes, count]) in needs.into_iter().enumerate() {
            let len = bytes * count;
            if bytes > device.facts.limits.max_storage_buffer_range.into() || len > u32::MAX.into() {
                return Err(VulkanError::Limit(format!(
                    "address the {} MiB that this picture needs",
                    len >> 20
                )));
            }
            if self.buffers[index].len < len {
                self.stream.finish()?;
                self.bound = None;
                self.buffers[index] = Buffer::new(device, len, MemoryLocation::GpuOnly)?;
            }
            let buffer = &self.buffers[index];
            bindings[index] = (*buffer.handle, if index < CARRIED { buffer.len } else { bytes.max(4) });
        }
        if self.bound != Some(bindings) {
            pipelines.bind(&mut self.stream, bindings, &self.atlas)?;
            self.bound = Some(bindings);
        }
        Ok(())
    }

    /// Waits for the picture, and copies it to `rgb`.
    fn read_back(&mut self, rgb: &mut [u8]) -> Result<(), VulkanError> {
        let (api, commands) = self.stream.record()?;
        for (binding, dst_offset, size) in [(STALLED, 0, 4), (PIXELS, 4, self.readback.len - 4)] {
            let (source, region) =
                (&self.buffers[binding], vk::BufferCopy { src_offset: 0, dst_offset, size });
            assert!(size <= source.len, "the view is smaller than its reservation");
            // SAFETY: the buffer is recording, and the region is inside both buffers.
            unsafe { api.cmd_copy_buffer(commands, *source.handle, *self.readback.handle, &[region]) };
        }
        self.stream.barrier()?;
        self.stream.finish()?;
        let (words, _) = self.readback.bytes().as_chunks::<4>();
        if words[0] != [0; 4] {
            return Err(VulkanError::Limit("follow a ray to its end: its driver cuts loops short".into()));
        }
        for (pixel, &[r, g, b, _]) in rgb.as_chunks_mut().0.iter_mut().zip(&words[1..]) {
            *pixel = [r, g, b];
        }
        Ok(())
    }
}
