//! Layered images that copies fill and shaders read.

use crate::VulkanError;
use crate::device::{Device, Owned};
use crate::error::During;
use crate::memory::Memory;
use crate::stream::Stream;
use ash::vk;
use gpu_allocator::MemoryLocation;
use std::sync::Arc;

pub(crate) const READABLE: vk::ImageLayout = vk::ImageLayout::SHADER_READ_ONLY_OPTIMAL;
pub(crate) const WRITABLE: vk::ImageLayout = vk::ImageLayout::TRANSFER_DST_OPTIMAL;

const WHOLE: vk::ImageSubresourceRange = vk::ImageSubresourceRange {
    aspect_mask: vk::ImageAspectFlags::COLOR,
    base_mip_level: 0,
    level_count: 1,
    base_array_layer: 0,
    layer_count: vk::REMAINING_ARRAY_LAYERS,
};

pub(crate) struct Image {
    pub view: Owned<vk::ImageView>,
    image: Owned<vk::Image>,
    _memory: Memory,
    /// Its layout after the commands so far.
    pub state: vk::ImageLayout,
}

/// The size of one layer of `shape`.
fn extent([width, height, _]: [usize; 3]) -> vk::Extent3D {
    vk::Extent3D { width: width as u32, height: height as u32, depth: 1 }
}

/// The copy that fills a box of `shape` at `corner`, both as x, y and layer, from the start of a buffer.
pub(crate) fn region([x, y, layer]: [usize; 3], shape: [usize; 3]) -> vk::BufferImageCopy {
    let layers = vk::ImageSubresourceLayers::default()
        .aspect_mask(WHOLE.aspect_mask)
        .base_array_layer(layer as u32)
        .layer_count(shape[2] as u32);
    vk::BufferImageCopy::default()
        .image_subresource(layers)
        .image_offset(vk::Offset3D { x: x as i32, y: y as i32, z: 0 })
        .image_extent(extent(shape))
}

impl Image {
    /// An image with this width, height and number of layers.
    pub fn new(
        device: &Arc<Device>,
        format: vk::Format,
        texels: [usize; 3],
        task: &'static str,
    ) -> Result<Self, VulkanError> {
        let info = vk::ImageCreateInfo::default()
            .image_type(vk::ImageType::TYPE_2D)
            .format(format)
            .extent(extent(texels))
            .mip_levels(1)
            .array_layers(texels[2] as u32)
            .samples(vk::SampleCountFlags::TYPE_1)
            .usage(vk::ImageUsageFlags::SAMPLED | vk::ImageUsageFlags::TRANSFER_DST);
        // SAFETY: the device has the format, and the size is within its limits.
        let image = device.own(unsafe { device.api.create_image(&info, None) }, task)?;
        // SAFETY: the image is this device's.
        let requirements = unsafe { device.api.get_image_memory_requirements(*image) };
        if requirements.size > device.facts.max_allocation {
            return Err(VulkanError::OutOfMemory { task });
        }
        let memory = Memory::new(device, requirements, MemoryLocation::GpuOnly, false, task)?;
        // SAFETY: the memory meets the image's requirements, and is freed after it is destroyed.
        unsafe {
            device.api.bind_image_memory(*image, memory.allocation.memory(), memory.allocation.offset())
        }
        .during(task)?;

        let info = vk::ImageViewCreateInfo::default()
            .image(*image)
            .view_type(vk::ImageViewType::TYPE_2D_ARRAY)
            .format(format);
        // SAFETY: the view is of the whole image, and is destroyed before it.
        let view = device
            .own(unsafe { device.api.create_image_view(&info.subresource_range(WHOLE), None) }, task)?;
        Ok(Self { view, image, _memory: memory, state: vk::ImageLayout::UNDEFINED })
    }

    /// Records a barrier, after which it has the layout `state`.
    pub fn transition(&mut self, stream: &mut Stream, state: vk::ImageLayout) -> Result<(), VulkanError> {
        let access =
            if state == READABLE { vk::AccessFlags::SHADER_READ } else { vk::AccessFlags::TRANSFER_WRITE };
        let barrier = vk::ImageMemoryBarrier::default()
            .src_access_mask(vk::AccessFlags::TRANSFER_WRITE)
            .dst_access_mask(access)
            .old_layout(self.state)
            .new_layout(state)
            .image(*self.image)
            .subresource_range(WHOLE);
        let stages = vk::PipelineStageFlags::TRANSFER | vk::PipelineStageFlags::COMPUTE_SHADER;
        let (api, commands) = stream.record()?;
        // SAFETY: the buffer is recording, and the commands before leave the image in the old layout.
        unsafe {
            api.cmd_pipeline_barrier(commands, stages, stages, Default::default(), &[], &[], &[barrier])
        };
        self.state = state;
        Ok(())
    }

    /// Records copies from `source`.
    ///
    /// # Safety
    /// The regions must lie inside `source` and the image.
    pub unsafe fn copy(
        &self,
        stream: &mut Stream,
        source: vk::Buffer,
        regions: &[vk::BufferImageCopy],
    ) -> Result<(), VulkanError> {
        assert_eq!(self.state, WRITABLE);
        let (api, commands) = stream.record()?;
        // SAFETY: the buffer is recording, and the caller promises the rest.
        unsafe { api.cmd_copy_buffer_to_image(commands, source, *self.image, WRITABLE, regions) };
        Ok(())
    }
}
