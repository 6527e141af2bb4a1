//! The [`Backend`]: what is on the device, and the commands of a pass.

use crate::atlas::{Atlas, Layout};
use crate::compute::Set;
use crate::device::{BLOCK_BYTES, Device};
use crate::embedded::UPLOAD_BYTES;
use crate::embedded::layer::{self, Output};
use crate::frame::{self, Part};
use crate::memory::Buffer;
use crate::palette::Palette;
use crate::pipelines::{BUFFERS, Pipelines};
use crate::stream::Stream;
use crate::{DeviceChoice, ValidationSink, VulkanError};
use ash::vk;
use gpu_allocator::MemoryLocation;
use spt_render::RenderError;
use spt_render::backend::{Backend, PageTable, Pass, Picture, Reservation, View};
use std::collections::VecDeque;
use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex, PoisonError};

/// The bindings that the host does not fill.
const STALLED: usize = 4;
const DEPTHS: usize = 5;
const CARRIED: usize = 6;
const PIXELS: usize = 7;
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
    resources: Mutex<Option<Resources>>,
    pipelines: Pipelines,
    device: Arc<Device>,
    budget: u64,
    /// How many frames the application has in flight, if the device is its own.
    frames_in_flight: Option<NonZeroUsize>,
}

/// What one [`Reservation`] holds on the device.
struct Resources {
    /// Dropped first, since it waits for the commands that use the rest.
    stream: Stream,
    atlas: Atlas,
    palette: Palette,
    /// In the order of their bindings. Each grows when it must.
    buffers: Vec<Buffer>,
    /// The descriptor set, and what it holds.
    bound: Option<(Set, [(vk::Buffer, u64); BUFFERS])>,
    /// The word that says whether a ray stalled, and then the pixels. It too grows when it must.
    readback: Buffer,
    /// Those that have not been taken, oldest first.
    pictures: VecDeque<ndarray::Array3<u8>>,
}

impl VulkanBackend {
    /// Opens the best device that `options` allow.
    ///
    /// # Errors
    /// [`VulkanError::Unavailable`] if there is none, which is quickly found out on a machine with no GPU.
    pub fn new(options: VulkanOptions) -> Result<Self, VulkanError> {
        let memory = options.memory;
        Self::on(Device::open(options)?, memory, None)
    }

    pub(crate) fn on(
        device: Arc<Device>,
        memory: Option<u64>,
        frames_in_flight: Option<NonZeroUsize>,
    ) -> Result<Self, VulkanError> {
        let (pipelines, budget) = (Pipelines::new(&device)?, device.budget(memory));
        Ok(Self { resources: Mutex::default(), pipelines, device, budget, frames_in_flight })
    }

    /// The device, the commands and the brick pool, once there is a reservation.
    pub(crate) fn parts(&mut self) -> (&Arc<Device>, &mut Stream, &mut Atlas) {
        let Resources { stream, atlas, .. } = reserved(&mut self.resources);
        (&self.device, stream, atlas)
    }

    /// Whether the device is a GPU, and not a software driver.
    pub fn is_hardware(&self) -> bool {
        self.device.facts.kind != vk::PhysicalDeviceType::CPU
    }

    /// An atlas of `wanted` slots, or of fewer if the budget or the device has less room.
    fn atlas(&self, request: &Reservation, wanted: usize) -> Result<Atlas, VulkanError> {
        let (facts, [width, _]) = (&self.device.facts, request.size);
        let (band, bands) = bands(request.size);
        let fixed = BLOCK_BYTES
            + (width
                * band
                * bands
                * 4
                * (if self.frames_in_flight.is_some() { 3 } else { 1 } + request.carry.max(4)))
                as u64;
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

const UNRESERVED: &str = "a back end is used only once it has made a reservation";

fn reserved(resources: &mut Mutex<Option<Resources>>) -> &mut Resources {
    resources.get_mut().unwrap_or_else(PoisonError::into_inner).as_mut().expect(UNRESERVED)
}

impl Backend for VulkanBackend {
    fn name(&self) -> &str {
        &self.device.facts.name
    }

    fn reserve(&mut self, request: &Reservation) -> Result<usize, RenderError> {
        self.resources = Mutex::default();
        let readback_bytes = 4 * (1 + request.size[0] * request.size[1]) as u64;
        let frame_bytes = UPLOAD_BYTES + request.slot_bytes() + BLOCK_BYTES;
        let host_bytes = match self.frames_in_flight {
            Some(frames) => frames.get() as u64 * frame_bytes,
            None => Stream::bytes(request.slot_bytes()) + readback_bytes.max(BLOCK_BYTES),
        };
        let wanted = request.slots_within(host_bytes, 0)?;
        let readback = Buffer::new(&self.device, 4, MemoryLocation::GpuToCpu)?;
        let buffers = (0..BUFFERS).map(|_| Buffer::new(&self.device, 4, MemoryLocation::GpuOnly));
        let buffers = buffers.collect::<Result<_, _>>()?;
        let stream = match self.frames_in_flight {
            Some(frames) => Stream::for_frames(&self.device, frames.get(), frame_bytes),
            None => Stream::new(&self.device, request.slot_bytes()),
        }?;
        let (palette, atlas) = (Palette::new(&self.device)?, self.atlas(request, wanted)?);
        let slots = atlas.layout.slots().min(wanted);
        let pictures = VecDeque::new();
        self.resources =
            Mutex::new(Some(Resources { stream, atlas, palette, buffers, bound: None, readback, pictures }));
        Ok(slots)
    }

    fn write(&self, slot: u32, shape: [usize; 3], samples: &[u16]) -> Result<(), RenderError> {
        let mut resources = self.resources.lock().unwrap_or_else(PoisonError::into_inner);
        let Resources { stream, atlas, .. } = resources.as_mut().expect(UNRESERVED);
        Ok(atlas.write(stream, slot, shape, samples)?)
    }

    fn march(&mut self, view: &View, table: &PageTable, pass: Pass) -> Result<(), RenderError> {
        if view.format != spt_render::PixelFormat::Rgb8 {
            return Err(RenderError::Options("float pictures need the CPU back end".into()));
        }
        self.record_pass(view, table, [pass.first, pass.last], Output::default())?;
        if pass.last {
            let resources = reserved(&mut self.resources);
            let mut picture = ndarray::Array3::zeros((view.size[1], view.size[0], 3));
            resources.read_back(&self.device, picture.as_slice_mut().expect("standard layout"))?;
            resources.pictures.push_back(picture);
        }
        Ok(())
    }

    fn take_picture(&mut self) -> Result<Picture, RenderError> {
        reserved(&mut self.resources)
            .pictures
            .pop_front()
            .map(Picture::Rgb8)
            .ok_or_else(RenderError::no_picture)
    }
}

impl VulkanBackend {
    /// Records a pass, which may be a frame's first and its last.
    pub(crate) fn record_pass(
        &mut self,
        view: &View,
        table: &PageTable,
        [first, last]: [bool; 2],
        output: Output,
    ) -> Result<(), VulkanError> {
        let Self { resources, pipelines, device, .. } = self;
        let resources = reserved(resources);
        crate::checks::check(view, table, &resources.atlas.layout)?;
        let inputs = frame::encode(view, table, &resources.atlas.layout, output.flags);
        let (variant, window) = (frame::variant(view, table), frame::window(view, table, &device.facts));
        let windows = view.most_samples.div_ceil(window);
        let ([width, height], (band, bands)) = (view.size, bands(view.size));
        let carry = if first && last && windows == 1 { 0 } else { view.carry() };
        let [carried_bytes, pixel_bytes] =
            [carry, output.words_a_pixel()].map(|words| (4 * words * width * band) as u64);

        let mut needs = [[4, 1]; BUFFERS];
        inputs
            .iter()
            .zip(&mut needs)
            .for_each(|(bytes, [len, _])| *len = bytes.len().max(16).next_power_of_two() as u64);
        (needs[CARRIED], needs[PIXELS]) = ([carried_bytes, bands as u64], [pixel_bytes, bands as u64]);
        needs[DEPTHS][0] = output.depth.map_or(4, |_| (4 * width * height) as u64);
        resources.provide(device, pipelines, needs)?;
        let Resources { stream, atlas, palette, buffers, bound: Some((set, _)), .. } = resources else {
            unreachable!("it was just bound")
        };
        inputs.iter().zip(&*buffers).try_for_each(|(bytes, buffer)| stream.upload(bytes, buffer))?;
        if let Some(image) = output.depth {
            let ((api, commands), region) =
                (stream.record()?, layer::whole(vk::ImageAspectFlags::DEPTH, view.size));
            const LAYOUT: vk::ImageLayout = vk::ImageLayout::TRANSFER_SRC_OPTIMAL;
            // SAFETY: the buffer holds the region, and the application promises the rest.
            unsafe {
                api.cmd_copy_image_to_buffer(commands, image, LAYOUT, *buffers[DEPTHS].handle, &[region])
            };
        }
        if first {
            stream.upload(&[0; 4], &buffers[STALLED])?;
        }
        if last && self.frames_in_flight.is_none() {
            // Every finished pixel is opaque, so one that stays clear was never drawn.
            stream.zero(&buffers[PIXELS], (4 * width * height) as u64)?;
        }

        palette.fill(stream, view)?;
        atlas.make_readable(stream)?;
        for index in 0..windows {
            stream.barrier()?;
            for (number, first_row) in (0..height).step_by(band).enumerate() {
                let part = Part {
                    first_row: first_row as u32,
                    rows: band.min(height - first_row) as u32,
                    first_sample: (index * window) as f32,
                    end_sample: ((index + 1) * window) as f32,
                    starts: (first && index == 0).into(),
                    finishes: (last && index + 1 == windows).into(),
                };
                let offsets = [carried_bytes, pixel_bytes].map(|bytes| (number as u64 * bytes) as u32);
                pipelines.dispatch(stream, (variant, set), part, width as u32, offsets)?;
                stream.submit()?;
            }
        }
        stream.barrier()
    }

    /// Records a copy of the picture, which has `size`, to an application's `image`.
    pub(crate) fn record_copy(&mut self, image: vk::Image, size: [usize; 2]) -> Result<(), VulkanError> {
        const LAYOUT: vk::ImageLayout = vk::ImageLayout::TRANSFER_DST_OPTIMAL;
        let Resources { stream, buffers, .. } = reserved(&mut self.resources);
        let ((api, commands), region) = (stream.record()?, layer::whole(vk::ImageAspectFlags::COLOR, size));
        // SAFETY: the pass filled the region of the buffer, and the application promises the rest.
        unsafe { api.cmd_copy_buffer_to_image(commands, *buffers[PIXELS].handle, image, LAYOUT, &[region]) };
        Ok(())
    }
}

impl Resources {
    /// Sees that each binding has a buffer of `[bytes, count]`: so many ranges of so many bytes, bound one at a time.
    fn provide(
        &mut self,
        device: &Arc<Device>,
        pipelines: &Pipelines,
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
                let larger = Buffer::new(device, len, MemoryLocation::GpuOnly)?;
                self.stream
                    .retire((self.bound.take(), std::mem::replace(&mut self.buffers[index], larger)))?;
            }
            let buffer = &self.buffers[index];
            bindings[index] = (*buffer.handle, if index < CARRIED { buffer.len } else { bytes.max(4) });
        }
        if self.bound.as_ref().is_none_or(|(_, bound)| *bound != bindings) {
            self.stream.retire(
                self.bound.replace((pipelines.bind(bindings, &self.atlas, &self.palette)?, bindings)),
            )?;
        }
        Ok(())
    }

    /// Waits for the picture, and copies it to `rgb`.
    fn read_back(&mut self, device: &Arc<Device>, rgb: &mut [u8]) -> Result<(), VulkanError> {
        let pixel_bytes = (rgb.len() / 3 * 4) as u64;
        if self.readback.len < 4 + pixel_bytes {
            self.readback = Buffer::new(device, 4 + pixel_bytes, MemoryLocation::GpuToCpu)?;
        }
        let (api, commands) = self.stream.record()?;
        for (binding, dst_offset, size) in [(STALLED, 0, 4), (PIXELS, 4, pixel_bytes)] {
            let (source, region) =
                (&self.buffers[binding], vk::BufferCopy { src_offset: 0, dst_offset, size });
            assert!(size <= source.len, "the picture is larger than its view");
            // SAFETY: the buffer is recording, and the region is inside both buffers.
            unsafe { api.cmd_copy_buffer(commands, *source.handle, *self.readback.handle, &[region]) };
        }
        self.stream.barrier()?;
        self.stream.finish()?;
        let (words, _) = self.readback.bytes().as_chunks::<4>();
        if words[0] != [0; 4] {
            return Err(VulkanError::Limit("follow a ray to its end: its driver cuts loops short".into()));
        }
        let mut opacity = u8::MAX;
        for (pixel, &[r, g, b, alpha]) in rgb.as_chunks_mut().0.iter_mut().zip(&words[1..]) {
            *pixel = [r, g, b];
            opacity &= alpha;
        }
        if opacity == u8::MAX { Ok(()) } else { Err(VulkanError::NeverRan) }
    }
}
