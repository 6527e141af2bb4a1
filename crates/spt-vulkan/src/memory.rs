//! Buffers and images, with their memory.

use crate::context::{Context, Owned};
use crate::error::During;
use ash::vk;
use gpu_allocator::MemoryLocation;
use gpu_allocator::vulkan::{Allocation, AllocationCreateDesc, AllocationScheme};
use spt_gpu::{Format, GpuError, Memory};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, PoisonError};

/// Images have this one layout from their first use on. Compute shaders and copies lose little by it.
pub(crate) const LAYOUT: vk::ImageLayout = vk::ImageLayout::GENERAL;
pub(crate) const WHOLE: vk::ImageSubresourceRange = vk::ImageSubresourceRange {
    aspect_mask: vk::ImageAspectFlags::COLOR,
    base_mip_level: 0,
    level_count: 1,
    base_array_layer: 0,
    layer_count: vk::REMAINING_ARRAY_LAYERS,
};

/// An allocation that is freed when this is dropped.
struct Allocated {
    allocation: Allocation,
    context: Arc<Context>,
}

impl Allocated {
    fn new(context: &Arc<Context>, request: &AllocationCreateDesc<'static>) -> Result<Self, GpuError> {
        if request.requirements.size > context.physical.facts.max_allocation {
            return Err(GpuError::OutOfMemory { task: request.name });
        }
        let allocation = context.allocator().allocate(request).during(request.name)?;
        Ok(Self { allocation, context: context.clone() })
    }
}

impl Drop for Allocated {
    fn drop(&mut self) {
        // It fails only for an allocation that is not the allocator's.
        let _ = self.context.allocator().free(std::mem::take(&mut self.allocation));
    }
}

pub(crate) struct Buffer {
    pub handle: Owned<vk::Buffer>,
    /// One thread at a time has a buffer to fill, so nobody waits here.
    memory: Mutex<Allocated>,
}

impl Buffer {
    pub fn new(context: &Arc<Context>, len: u64, memory: Memory) -> Result<Self, GpuError> {
        use vk::BufferUsageFlags as Usage;
        const TASK: &str = "making a buffer";
        if len > context.physical.facts.max_allocation {
            return Err(GpuError::Limit(format!("hold a buffer of {} MiB", len >> 20)));
        }
        let usage = Usage::TRANSFER_SRC | Usage::TRANSFER_DST | Usage::STORAGE_BUFFER | Usage::UNIFORM_BUFFER;
        let info = vk::BufferCreateInfo::default().size(len.max(4)).usage(usage);
        // SAFETY: the size is not 0, and is within the device's limit.
        let handle = context.own(unsafe { context.api.create_buffer(&info, None) }, TASK)?;
        let request = AllocationCreateDesc {
            name: TASK,
            // SAFETY: the buffer is this device's.
            requirements: unsafe { context.api.get_buffer_memory_requirements(*handle) },
            location: match memory {
                Memory::Device => MemoryLocation::GpuOnly,
                // Both are in the host's own memory, since on many cards it can reach only 256 MiB of theirs.
                Memory::Upload | Memory::Readback => MemoryLocation::GpuToCpu,
            },
            linear: true,
            allocation_scheme: AllocationScheme::GpuAllocatorManaged,
        };
        let memory = Allocated::new(context, &request)?;
        let allocation = &memory.allocation;
        // SAFETY: the memory meets the buffer's requirements, and is freed after it is destroyed.
        unsafe { context.api.bind_buffer_memory(*handle, allocation.memory(), allocation.offset()) }
            .during(TASK)?;
        Ok(Self { handle, memory: Mutex::new(memory) })
    }

    /// Lends `work` the contents of a buffer that the host can see.
    pub fn mapped<R>(&self, work: impl FnOnce(&mut [u8]) -> R) -> R {
        let mut memory = self.memory.lock().unwrap_or_else(PoisonError::into_inner);
        work(memory.allocation.mapped_slice_mut().expect("host-visible memory is mapped"))
    }
}

pub(crate) struct Image {
    pub view: Owned<vk::ImageView>,
    pub handle: Owned<vk::Image>,
    _memory: Allocated,
    pub extent: vk::Extent3D,
    pub layers: u32,
    /// Whether a command has given it its layout.
    pub is_laid_out: AtomicBool,
}

impl Image {
    pub fn new(
        context: &Arc<Context>,
        format: Format,
        [width, height, layers]: [u32; 3],
    ) -> Result<Self, GpuError> {
        use vk::ImageUsageFlags as Usage;
        const TASK: &str = "making a texture";
        let (format, storage) = match format {
            Format::Filtered => (vk::Format::R16_UNORM, Usage::STORAGE),
            Format::Paired => (vk::Format::R32_UINT, Usage::STORAGE),
            Format::Colours => (vk::Format::R32G32B32A32_SFLOAT, Usage::empty()),
        };
        let extent = vk::Extent3D { width, height, depth: 1 };
        let info = vk::ImageCreateInfo::default()
            .image_type(vk::ImageType::TYPE_2D)
            .format(format)
            .extent(extent)
            .mip_levels(1)
            .array_layers(layers)
            .samples(vk::SampleCountFlags::TYPE_1)
            .usage(storage | Usage::SAMPLED | Usage::TRANSFER_SRC | Usage::TRANSFER_DST);
        // SAFETY: the device has the format, and the size is within its limits.
        let handle = context.own(unsafe { context.api.create_image(&info, None) }, TASK)?;
        let request = AllocationCreateDesc {
            name: TASK,
            // SAFETY: the image is this device's.
            requirements: unsafe { context.api.get_image_memory_requirements(*handle) },
            location: MemoryLocation::GpuOnly,
            linear: false,
            allocation_scheme: AllocationScheme::GpuAllocatorManaged,
        };
        let memory = Allocated::new(context, &request)?;
        let allocation = &memory.allocation;
        // SAFETY: the memory meets the image's requirements, and is freed after it is destroyed.
        unsafe { context.api.bind_image_memory(*handle, allocation.memory(), allocation.offset()) }
            .during(TASK)?;

        let info = vk::ImageViewCreateInfo::default()
            .image(*handle)
            .view_type(vk::ImageViewType::TYPE_2D_ARRAY)
            .format(format)
            .subresource_range(WHOLE);
        // SAFETY: the view is of the whole image, and is destroyed before it.
        let view = context.own(unsafe { context.api.create_image_view(&info, None) }, TASK)?;
        Ok(Self { view, handle, _memory: memory, extent, layers, is_laid_out: AtomicBool::new(false) })
    }

    /// All its layers, as a copy names them.
    pub fn all_layers(&self) -> vk::ImageSubresourceLayers {
        vk::ImageSubresourceLayers::default().aspect_mask(WHOLE.aspect_mask).layer_count(self.layers)
    }
}
