//! The brick pool: slots side by side in one layered image.
//!
//! Its sides are powers of two and its layers are whole numbers, so a position in it is exact, and what the sampler
//! gives does not depend on the slot that a brick happened to get. The depth of a 3D image would not allow that.

use crate::VulkanError;
use crate::device::{Device, Owned};
use crate::error::During;
use crate::memory::Memory;
use crate::stream::Stream;
use ash::vk;
use gpu_allocator::MemoryLocation;
use std::array::from_fn;
use std::cmp::Reverse;
use std::collections::HashSet;
use std::sync::Arc;

pub(crate) const FORMAT: vk::Format = vk::Format::R16_UNORM;
pub(crate) const READABLE: vk::ImageLayout = vk::ImageLayout::SHADER_READ_ONLY_OPTIMAL;
const WRITABLE: vk::ImageLayout = vk::ImageLayout::TRANSFER_DST_OPTIMAL;
/// The shader takes a slot's place along an axis in this many bits.
const PLACE_BITS: usize = 10;
/// Up to here an `f32` holds a position to 1/256 of a texel.
const MAX_SIDE: usize = 1 << 15;

const WHOLE: vk::ImageSubresourceRange = vk::ImageSubresourceRange {
    aspect_mask: vk::ImageAspectFlags::COLOR,
    base_mip_level: 0,
    level_count: 1,
    base_array_layer: 0,
    layer_count: vk::REMAINING_ARRAY_LAYERS,
};

/// How slots are arranged. Triples are in x, y, z order.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Layout {
    pub slot_shape: [usize; 3],
    /// Slots along each axis.
    counts: [usize; 3],
    /// The image's width, height and layers.
    pub texels: [usize; 3],
}

impl Layout {
    /// The smallest with room for `wanted` slots, or else the roomiest, in at most `bytes` and `max_texels`.
    pub fn new(slot_shape: [usize; 3], wanted: usize, bytes: u64, max_texels: [usize; 3]) -> Option<Self> {
        let sides = |a: usize| {
            let powers = (0..=max_texels[a].min(MAX_SIDE).ilog2()).map(|exponent| 1usize << exponent);
            powers.filter(move |side| (1..=1 << PLACE_BITS).contains(&(side / slot_shape[a])))
        };
        let layouts =
            sides(0).flat_map(|width| sides(1).map(move |height| [width, height])).map(|[width, height]| {
                let (x, y, depth) = (width / slot_shape[0], height / slot_shape[1], slot_shape[2]);
                let affordable = (bytes / (2 * width * height * depth) as u64) as usize;
                let z =
                    wanted.div_ceil(x * y).min(affordable).min(max_texels[2] / depth).min(1 << PLACE_BITS);
                Self { slot_shape, counts: [x, y, z], texels: [width, height, z * depth] }
            });
        let squareness = |layout: &Self| layout.texels[0].min(layout.texels[1]);
        layouts
            .filter(|layout| layout.slots() >= wanted.min(2))
            .max_by_key(|layout| (layout.slots().min(wanted), Reverse(layout.bytes()), squareness(layout)))
    }

    pub fn slots(&self) -> usize {
        self.counts.iter().product()
    }

    pub fn bytes(&self) -> u64 {
        2 * self.texels.iter().map(|&side| side as u64).product::<u64>()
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

/// The size of one layer of `shape`.
fn extent([width, height, _]: [usize; 3]) -> vk::Extent3D {
    vk::Extent3D { width: width as u32, height: height as u32, depth: 1 }
}

impl Atlas {
    pub fn new(device: &Arc<Device>, layout: Layout) -> Result<Self, VulkanError> {
        const TASK: &str = "making the brick pool";
        let info = vk::ImageCreateInfo::default()
            .image_type(vk::ImageType::TYPE_2D)
            .format(FORMAT)
            .extent(extent(layout.texels))
            .mip_levels(1)
            .array_layers(layout.texels[2] as u32)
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
            .view_type(vk::ImageViewType::TYPE_2D_ARRAY)
            .format(FORMAT);
        // SAFETY: the view is of the whole image, and is destroyed before it.
        let view = device
            .own(unsafe { device.api.create_image_view(&info.subresource_range(WHOLE), None) }, TASK)?;
        let info = vk::SamplerCreateInfo::default()
            .mag_filter(vk::Filter::LINEAR)
            .min_filter(vk::Filter::LINEAR)
            .address_mode_u(vk::SamplerAddressMode::CLAMP_TO_EDGE)
            .address_mode_v(vk::SamplerAddressMode::CLAMP_TO_EDGE);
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
        assert_eq!(samples.len(), shape.iter().product::<usize>(), "the samples do not fit slot {slot}");
        let region = self.prepare(stream, slot, shape)?;
        let (staging, offset) = stream.stage(bytemuck::cast_slice(samples))?;
        let (api, commands) = stream.record()?;
        // SAFETY: the buffer is recording, and the region was checked to be staged and inside the image.
        unsafe {
            api.cmd_copy_buffer_to_image(
                commands,
                staging,
                *self.image,
                WRITABLE,
                &[region.buffer_offset(offset)],
            )
        };
        Ok(())
    }

    /// Records copies from `source` into distinct slots, each given with its size and the offset of its samples.
    #[cfg(feature = "tvpredict")]
    pub fn copy(
        &mut self,
        stream: &mut Stream,
        source: &crate::memory::Buffer,
        slots: &[(u32, [usize; 3], u64)],
    ) -> Result<(), VulkanError> {
        let region = |&(slot, shape, offset): &(u32, [usize; 3], u64)| {
            assert!(offset + 2 * shape.iter().product::<usize>() as u64 <= source.len);
            Ok(self.prepare(stream, slot, shape)?.buffer_offset(offset))
        };
        let regions = slots.iter().map(region).collect::<Result<Vec<_>, VulkanError>>()?;
        // A barrier on the way has come before all of these copies, and not between them.
        self.written.extend(slots.iter().map(|&(slot, ..)| slot));
        let (api, commands) = stream.record()?;
        // SAFETY: the buffer is recording, and the regions were checked to be inside `source` and the image.
        unsafe { api.cmd_copy_buffer_to_image(commands, *source.handle, *self.image, WRITABLE, &regions) };
        Ok(())
    }

    /// Makes `slot` ready for a copy of samples whose size is `shape`, and returns where they go.
    fn prepare(
        &mut self,
        stream: &mut Stream,
        slot: u32,
        shape: [usize; 3],
    ) -> Result<vk::BufferImageCopy, VulkanError> {
        let Layout { slot_shape, .. } = self.layout;
        let fits =
            (slot as usize) < self.layout.slots() && (0..3).all(|a| (1..=slot_shape[a]).contains(&shape[a]));
        assert!(fits, "the samples do not fit slot {slot}");
        // Copies need no order among themselves, unless a frame was abandoned and its slots are being used again.
        if self.state != WRITABLE || self.written.contains(&slot) {
            self.transition(stream, WRITABLE)?;
        }
        self.written.insert(slot);
        let place = self.layout.place(slot);
        let [x, y, z] = from_fn(|a| (place[a] * slot_shape[a]) as i32);
        let layers = vk::ImageSubresourceLayers::default()
            .aspect_mask(WHOLE.aspect_mask)
            .base_array_layer(z as u32)
            .layer_count(shape[2] as u32);
        Ok(vk::BufferImageCopy::default()
            .image_subresource(layers)
            .image_offset(vk::Offset3D { x, y, z: 0 })
            .image_extent(extent(shape)))
    }
}

#[cfg(test)]
mod tests {
    use super::Layout;

    #[test]
    fn a_layout_holds_what_is_wanted_and_keeps_to_its_limits() {
        const LIMITS: [usize; 3] = [16_384, 16_384, 2048];
        for wanted in (2..300).chain([5000, 100_000]) {
            let bytes = 2 * 33 * 33 * 33 * wanted as u64;
            let roomy = Layout::new([33; 3], wanted, u64::MAX, LIMITS).unwrap();
            assert!(roomy.slots() >= wanted && roomy.bytes() < 4 * bytes);
            let tight = Layout::new([33; 3], usize::MAX, 4 * bytes, LIMITS).unwrap();
            assert!(tight.bytes() <= 4 * bytes && tight.slots() >= wanted);
            let small = Layout::new([33, 33, 1], wanted, u64::MAX, [256; 3]).unwrap();
            assert!(small.texels.iter().all(|&side| side <= 256));
        }
        assert!(Layout::new([33; 3], 10, 100_000, LIMITS).is_none());
    }
}
