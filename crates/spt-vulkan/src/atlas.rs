//! The brick pool: slots side by side in one layered image.
//!
//! Its sides are powers of two, so a position in it is exact. Shaders gather the corners of a cell from two layers.

use crate::VulkanError;
use crate::device::{Device, Owned};
use crate::image::{Image, READABLE, WRITABLE, region};
use crate::stream::Stream;
use ash::vk;
use std::array::from_fn;
use std::cmp::Reverse;
use std::collections::HashSet;
use std::sync::Arc;

pub(crate) const FORMAT: vk::Format = vk::Format::R16_UNORM;
/// The shader takes a slot's place along an axis in this many bits.
const PLACE_BITS: usize = 10;
/// Up to here an `f32` holds a position to 1/256 of a texel.
const MAX_SIDE: usize = 1 << 15;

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
    pub image: Image,
    /// The slots written since its last barrier.
    written: HashSet<u32>,
}

impl Atlas {
    pub fn new(device: &Arc<Device>, layout: Layout) -> Result<Self, VulkanError> {
        const TASK: &str = "making the brick pool";
        let image = Image::new(device, FORMAT, layout.texels, TASK)?;
        let info = vk::SamplerCreateInfo::default()
            .address_mode_u(vk::SamplerAddressMode::CLAMP_TO_EDGE)
            .address_mode_v(vk::SamplerAddressMode::CLAMP_TO_EDGE);
        // SAFETY: it uses no optional feature.
        let sampler = device.own(unsafe { device.api.create_sampler(&info, None) }, TASK)?;
        Ok(Self { layout, sampler, image, written: HashSet::new() })
    }

    /// Lets the commands that follow sample the atlas.
    pub fn make_readable(&mut self, stream: &mut Stream) -> Result<(), VulkanError> {
        if self.image.state == READABLE { Ok(()) } else { self.image.transition(stream, READABLE) }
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
        // SAFETY: the region was checked to be staged and inside the image.
        unsafe { self.image.copy(stream, staging, &[region.buffer_offset(offset)]) }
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
        // SAFETY: the regions were checked to be inside `source` and the image.
        unsafe { self.image.copy(stream, *source.handle, &regions) }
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
        if self.image.state != WRITABLE || self.written.contains(&slot) {
            self.image.transition(stream, WRITABLE)?;
            self.written.clear();
        }
        self.written.insert(slot);
        let place = self.layout.place(slot);
        Ok(region(from_fn(|a| place[a] * slot_shape[a]), shape))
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
