//! The compute pipelines, and the one descriptor set that they share.

use crate::VulkanError;
use crate::atlas::{Atlas, READABLE};
use crate::device::{Device, Owned};
use crate::error::During;
use crate::frame::Part;
use crate::stream::Stream;
use crate::variant::Variant;
use ash::vk::{self, DescriptorType};
use std::sync::Arc;

/// SPIR-V for each of [`Variant::all`].
static MODULES: &[&[u32]] = include!(concat!(env!("OUT_DIR"), "/modules.rs"));

/// Pixels along the edge of a workgroup.
const GROUP: u32 = 8;
/// How many of the bindings are buffers. The last two of them move with the rows of a dispatch.
pub(crate) const BUFFERS: usize = 7;
/// As in `bindings.wgsl`.
const BINDINGS: [DescriptorType; BUFFERS + 2] = [
    DescriptorType::UNIFORM_BUFFER,
    DescriptorType::STORAGE_BUFFER,
    DescriptorType::STORAGE_BUFFER,
    DescriptorType::STORAGE_BUFFER,
    DescriptorType::STORAGE_BUFFER,
    DescriptorType::STORAGE_BUFFER_DYNAMIC,
    DescriptorType::STORAGE_BUFFER_DYNAMIC,
    DescriptorType::SAMPLED_IMAGE,
    DescriptorType::SAMPLER,
];

pub(crate) struct Pipelines {
    /// Each is compiled when a scene first needs it.
    compiled: Vec<(Variant, Owned<vk::Pipeline>)>,
    layout: Owned<vk::PipelineLayout>,
    set: vk::DescriptorSet,
    _pool: Owned<vk::DescriptorPool>,
    _set_layout: Owned<vk::DescriptorSetLayout>,
}

impl Pipelines {
    pub fn new(device: &Arc<Device>) -> Result<Self, VulkanError> {
        const TASK: &str = "laying out the shader's bindings";
        let stage = vk::ShaderStageFlags::COMPUTE;
        let binding = |(index, kind)| {
            vk::DescriptorSetLayoutBinding::default()
                .binding(index)
                .descriptor_type(kind)
                .descriptor_count(1)
                .stage_flags(stage)
        };
        let bindings: Vec<_> = (0..).zip(BINDINGS).map(binding).collect();
        let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
        // SAFETY: the bindings are distinct.
        let set_layout = device.own(unsafe { device.api.create_descriptor_set_layout(&info, None) }, TASK)?;
        let set_layouts = [*set_layout];

        let sizes = BINDINGS.map(|ty| vk::DescriptorPoolSize { ty, descriptor_count: 1 });
        let info = vk::DescriptorPoolCreateInfo::default().max_sets(1).pool_sizes(&sizes);
        // SAFETY: no count is 0.
        let pool = device.own(unsafe { device.api.create_descriptor_pool(&info, None) }, TASK)?;
        let info = vk::DescriptorSetAllocateInfo::default().descriptor_pool(*pool).set_layouts(&set_layouts);
        // SAFETY: the pool has room for just this set, and frees it when it is destroyed.
        let set = unsafe { device.api.allocate_descriptor_sets(&info) }.during(TASK)?[0];

        let constants =
            [vk::PushConstantRange { stage_flags: stage, offset: 0, size: size_of::<Part>() as u32 }];
        let info = vk::PipelineLayoutCreateInfo::default()
            .set_layouts(&set_layouts)
            .push_constant_ranges(&constants);
        // SAFETY: the constants are within the 128 bytes that every device has.
        let layout = device.own(unsafe { device.api.create_pipeline_layout(&info, None) }, TASK)?;
        Ok(Self { compiled: Vec::new(), layout, set, _pool: pool, _set_layout: set_layout })
    }

    /// Binds the atlas and the start of each buffer, as a handle and a number of bytes. It waits for the device.
    pub fn bind(
        &mut self,
        stream: &mut Stream,
        buffers: [(vk::Buffer, u64); BUFFERS],
        atlas: &Atlas,
    ) -> Result<(), VulkanError> {
        stream.finish()?;
        let buffers = buffers.map(|(buffer, range)| [vk::DescriptorBufferInfo { buffer, offset: 0, range }]);
        let image = [vk::DescriptorImageInfo {
            sampler: *atlas.sampler,
            image_view: *atlas.view,
            image_layout: READABLE,
        }];
        let write = |(index, kind): (u32, DescriptorType)| {
            let write =
                vk::WriteDescriptorSet::default().dst_set(self.set).dst_binding(index).descriptor_type(kind);
            buffers.get(index as usize).map_or(write.image_info(&image), |buffer| write.buffer_info(buffer))
        };
        let writes: Vec<_> = (0..).zip(BINDINGS).map(write).collect();
        // SAFETY: no command is using the set, and each write has its binding's type.
        unsafe { self.layout.device.api.update_descriptor_sets(&writes, &[]) };
        Ok(())
    }

    fn pipeline(&mut self, variant: Variant) -> Result<vk::Pipeline, VulkanError> {
        const TASK: &str = "compiling the shader";
        if let Some((_, pipeline)) = self.compiled.iter().find(|(known, _)| *known == variant) {
            return Ok(**pipeline);
        }
        let device = &self.layout.device;
        let code =
            MODULES[Variant::all().position(|known| known == variant).expect("every scene has a variant")];
        let info = vk::ShaderModuleCreateInfo::default().code(code);
        // SAFETY: the build validated the code.
        let module = device.own(unsafe { device.api.create_shader_module(&info, None) }, TASK)?;
        let stage = vk::PipelineShaderStageCreateInfo::default()
            .stage(vk::ShaderStageFlags::COMPUTE)
            .module(*module)
            .name(c"main");
        let info = vk::ComputePipelineCreateInfo::default().stage(stage).layout(*self.layout);
        // SAFETY: the layout is the shader's.
        let made = unsafe { device.api.create_compute_pipelines(vk::PipelineCache::null(), &[info], None) };
        let pipeline = device.own(made.map(|pipelines| pipelines[0]).map_err(|(_, code)| code), TASK)?;
        Ok(*self.compiled.push_mut((variant, pipeline)).1)
    }

    /// Records the dispatch of `part` of a picture `width` wide, with the last two buffers moved by `offsets` bytes.
    pub fn dispatch(
        &mut self,
        stream: &mut Stream,
        variant: Variant,
        part: Part,
        width: u32,
        offsets: [u32; 2],
    ) -> Result<(), VulkanError> {
        const COMPUTE: vk::PipelineBindPoint = vk::PipelineBindPoint::COMPUTE;
        let pipeline = self.pipeline(variant)?;
        let (api, commands) = stream.record()?;
        // SAFETY: the buffer is recording, and the set holds live buffers that cover the part at these offsets.
        unsafe {
            api.cmd_bind_pipeline(commands, COMPUTE, pipeline);
            api.cmd_bind_descriptor_sets(commands, COMPUTE, *self.layout, 0, &[self.set], &offsets);
            api.cmd_push_constants(
                commands,
                *self.layout,
                vk::ShaderStageFlags::COMPUTE,
                0,
                bytemuck::bytes_of(&part),
            );
            api.cmd_dispatch(commands, width.div_ceil(GROUP), part.rows.div_ceil(GROUP), 1);
        }
        Ok(())
    }
}
