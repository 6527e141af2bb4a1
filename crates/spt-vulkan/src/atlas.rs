//! The brick pool: slots side by side in one 3D image.

use crate::VulkanError;
use crate::device::{Device, Owned};
use crate::error::During;
use crate::memory::Memory;
use crate::stream::Stream;
use ash::vk;
use gpu_allocator::MemoryLocation;
use std::array::from_fn;
use std::collections::HashSet;
use std::sync::Arc;

pub(crate) const FORMAT: vk::Format = vk::Format::R16_UNORM;
pub(crate) const READABLE: vk::ImageLayout = vk::ImageLayout::SHADER_READ_ONLY_OPTIMAL;
const WRITABLE: vk::ImageLayout = vk::ImageLayout::TRANSFER_DST_OPTIMAL;
/// The shader takes a slot's place along an axis in this many bits.
const PLACE_BITS: usize = 10;

const WHOLE: vk::ImageSubresourceRange = vk::ImageSubresourceRange {
    aspect_mask: vk::ImageAspectFlags::COLOR,
    base_mip_level: 0,
    level_count: 1,
    base_array_layer: 0,
    layer_count: 1,
};

/// How slots are arranged. Triples are in x, y, z order.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Layout {
    pub slot_shape: [usize; 3],
    /// Slots along each axis.
    counts: [usize; 3],
}

impl Layout {
    /// Room for `wanted` slots or as near as can be, in at most `most` slots and `max_side` texels along an axis.
    pub fn new(slot_shape: [usize; 3], wanted: usize, most: usize, max_side: usize) -> Self {
        let limits = slot_shape.map(|side| (max_side / side).clamp(1, 1 << PLACE_BITS));
        let slots = wanted.min(most);
        let x = ((slots as f64).cbrt() as usize).clamp(1, limits[0]);
        let y = (slots / x).isqrt().clamp(1, limits[1]);
        Self { slot_shape, counts: [x, y, slots.div_ceil(x * y).min(most / (x * y)).clamp(1, limits[2])] }
    }

    pub fn slots(&self) -> usize {
        self.counts.iter().product()
    }

    pub fn texels(&self) -> [usize; 3] {
        from_fn(|a| self.counts[a] * self.slot_shape[a])
    }

    fn place(&self, slot: u32) -> [usize; 3] {
        let (slot, [x, y, _]) = (slot as usize, self.counts);
        [slot % x, slot / x % y, slot / (x * y)]
    }

    /// The place of `slot` as the shader takes it.
    pub fn packed_place(&self, slot: u32) -> u32 {
        let [x, y, z] = self.place(slot);
        ((z << PLACE_BITS | y) << PLACE_BITS | x) as u32
    }
}

pub(crate) struct Atlas {
    pub layout: Layout,
    pub sampler: Owned<vk::Sampler>,
    pub view: Owned<vk::ImageView>,
    image: Owned<vk::Image>,
    _memory: Memory,
    /// The image's layout after the commands so far.
    state: vk::ImageLayout,
    /// The slots written since its last barrier.
    written: HashSet<u32>,
}

fn extent(shape: [usize; 3]) -> vk::Extent3D {
    let [width, height, depth] = shape.map(|side| side as u32);
    vk::Extent3D { width, height, depth }
}

impl Atlas {
    pub fn new(device: &Arc<Device>, layout: Layout) -> Result<Self, VulkanError> {
        const TASK: &str = "making the brick pool";
        let info = vk::ImageCreateInfo::default()
            .image_type(vk::ImageType::TYPE_3D)
            .format(FORMAT)
            .extent(extent(layout.texels()))
            .mip_levels(1)
            .array_layers(1)
            .samples(vk::SampleCountFlags::TYPE_1)
            .usage(vk::ImageUsageFlags::SAMPLED | vk::ImageUsageFlags::TRANSFER_DST);
        // SAFETY: the device has the format, and the layout is within its limits.
        let image = device.own(unsafe { device.api.create_image(&info, None) }, TASK)?;
        // SAFETY: the image is this device's.
        let requirements = unsafe { device.api.get_image_memory_requirements(*image) };
        if requirements.size > device.facts.max_allocation {
            return Err(VulkanError::OutOfMemory { task: TASK });
        }
        let memory = Memory::new(device, requirements, MemoryLocation::GpuOnly, false, TASK)?;
        // SAFETY: the memory meets the image's requirements, and is freed after it is destroyed.
        unsafe {
            device.api.bind_image_memory(*image, memory.allocation.memory(), memory.allocation.offset())
        }
        .during(TASK)?;

        let info = vk::ImageViewCreateInfo::default()
            .image(*image)
            .view_type(vk::ImageViewType::TYPE_3D)
            .format(FORMAT);
        // SAFETY: the view is of the whole image, and is destroyed before it.
        let view = device
            .own(unsafe { device.api.create_image_view(&info.subresource_range(WHOLE), None) }, TASK)?;
        let info = vk::SamplerCreateInfo::default()
            .mag_filter(vk::Filter::LINEAR)
            .min_filter(vk::Filter::LINEAR)
            .address_mode_u(vk::SamplerAddressMode::CLAMP_TO_EDGE)
            .address_mode_v(vk::SamplerAddressMode::CLAMP_TO_EDGE)
            .address_mode_w(vk::SamplerAddressMode::CLAMP_TO_EDGE);
        // SAFETY: it uses no optional feature.
        let sampler = device.own(unsafe { device.api.create_sampler(&info, None) }, TASK)?;
        Ok(Self {
            layout,
            sampler,
            view,
            image,
            _memory: memory,
            state: vk::ImageLayout::UNDEFINED,
            written: HashSet::new(),
        })
    }

    /// Lets the commands that follow sample the atlas.
    pub fn make_readable(&mut self, stream: &mut Stream) -> Result<(), VulkanError> {
        if self.state == READABLE { Ok(()) } else { self.transition(stream, READABLE) }
    }

    fn transition(&mut self, stream: &mut Stream, state: vk::ImageLayout) -> Result<(), VulkanError> {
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
        self.written.clear();
        Ok(())
    }

    /// Records a copy of `samples`, whose size is `shape`, into `slot`.
    pub fn write(
        &mut self,
        stream: &mut Stream,
        slot: u32,
        shape: [usize; 3],
        samples: &[u16],
    ) -> Result<(), VulkanError> {
        let Layout { slot_shape, .. } = self.layout;
        let fits =
            (slot as usize) < self.layout.slots() && (0..3).all(|a| (1..=slot_shape[a]).contains(&shape[a]));
        assert!(
            fits && samples.len() == shape.iter().product::<usize>(),
            "the samples do not fit slot {slot}"
        );
        // Copies need no order among themselves, unless a frame was abandoned and its slots are being used again.
        if self.state != WRITABLE || self.written.contains(&slot) {
            self.transition(stream, WRITABLE)?;
        }
        self.written.insert(slot);
        let (staging, offset) = stream.stage(bytemuck::cast_slice(samples))?;
        let place = self.layout.place(slot);
        let [x, y, z] = from_fn(|a| (place[a] * slot_shape[a]) as i32);
        let region = vk::BufferImageCopy::default()
            .buffer_offset(offset)
            .image_subresource(
                vk::ImageSubresourceLayers::default().aspect_mask(WHOLE.aspect_mask).layer_count(1),
            )
            .image_offset(vk::Offset3D { x, y, z })
            .image_extent(extent(shape));
        let (api, commands) = stream.record()?;
        // SAFETY: the buffer is recording, and the region was checked to be staged and inside the image.
        unsafe { api.cmd_copy_buffer_to_image(commands, staging, *self.image, WRITABLE, &[region]) };
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::Layout;

    #[test]
    fn a_layout_holds_what_is_wanted_and_keeps_to_its_limits() {
        for wanted in (1..300).chain([5000, 100_000]) {
            assert!(Layout::new([33; 3], wanted, 2 * wanted, 2048).slots() >= wanted);
            assert!((wanted / 2..=wanted).contains(&Layout::new([33; 3], usize::MAX, wanted, 2048).slots()));
            assert!(Layout::new([33, 33, 1], wanted, wanted, 256).texels().iter().all(|&side| side <= 256));
        }
    }
}
