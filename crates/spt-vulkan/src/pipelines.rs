//! The pipelines of the ray marcher.

use crate::VulkanError;
use crate::atlas::Atlas;
use crate::compute::{Interface, Set};
use crate::device::{Device, Owned};
use crate::frame::Part;
use crate::image::READABLE;
use crate::palette::Palette;
use crate::stream::Stream;
use crate::variant::Variant;
use ash::vk::{self, DescriptorType};
use std::sync::Arc;

/// SPIR-V for each of [`Variant::all`].
static MODULES: &[&[u32]] = include!(concat!(env!("OUT_DIR"), "/modules.rs"));

/// Pixels along the edge of a workgroup.
const GROUP: u32 = 8;
/// How many of the bindings are buffers. The last two of them move with the rows of a dispatch.
pub(crate) const BUFFERS: usize = 8;
/// As in `bindings.wgsl`.
const BINDINGS: [DescriptorType; BUFFERS + 3] = [
    DescriptorType::UNIFORM_BUFFER,
    DescriptorType::STORAGE_BUFFER,
    DescriptorType::STORAGE_BUFFER,
    DescriptorType::STORAGE_BUFFER,
    DescriptorType::STORAGE_BUFFER,
    DescriptorType::STORAGE_BUFFER,
    DescriptorType::STORAGE_BUFFER_DYNAMIC,
    DescriptorType::STORAGE_BUFFER_DYNAMIC,
    DescriptorType::SAMPLED_IMAGE,
    DescriptorType::SAMPLER,
    DescriptorType::SAMPLED_IMAGE,
];

/// The pipelines of the variants that scenes have needed so far.
pub(crate) struct Pipelines {
    compiled: Vec<(Variant, Owned<vk::Pipeline>)>,
    interface: Interface,
}

impl Pipelines {
    pub fn new(device: &Arc<Device>) -> Result<Self, VulkanError> {
        Ok(Self { compiled: Vec::new(), interface: Interface::new(device, &BINDINGS, size_of::<Part>())? })
    }

    /// A set of the images and the start of each buffer, as a handle and a number of bytes.
    pub fn bind(
        &self,
        buffers: [(vk::Buffer, u64); BUFFERS],
        atlas: &Atlas,
        palette: &Palette,
    ) -> Result<Set, VulkanError> {
        let image = vk::DescriptorImageInfo {
            sampler: *atlas.sampler,
            image_view: *atlas.image.view,
            image_layout: READABLE,
        };
        self.interface.bind(&buffers, &[image, image, image.image_view(*palette.0.view)])
    }

    /// Records the dispatch of `part` of a picture `width` wide, with the last two buffers moved by `offsets` bytes.
    pub fn dispatch(
        &mut self,
        stream: &mut Stream,
        (variant, set): (Variant, &Set),
        part: Part,
        width: u32,
        offsets: [u32; 2],
    ) -> Result<(), VulkanError> {
        let pipeline = match self.compiled.iter().find(|(known, _)| *known == variant) {
            Some((_, pipeline)) => **pipeline,
            None => {
                let code = MODULES
                    [Variant::all().position(|known| known == variant).expect("every scene has a variant")];
                *self.compiled.push_mut((variant, self.interface.pipeline(code)?)).1
            }
        };
        let groups = [width.div_ceil(GROUP), part.rows.div_ceil(GROUP), 1];
        self.interface.dispatch(stream, pipeline, (set, &offsets), bytemuck::bytes_of(&part), groups)
    }
}
