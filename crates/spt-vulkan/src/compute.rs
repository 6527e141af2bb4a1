//! Compute shaders: their bindings, pipelines and dispatches.

use crate::VulkanError;
use crate::device::{Device, Owned};
use crate::error::During;
use crate::stream::Stream;
use ash::vk::{self, DescriptorType};
use std::sync::Arc;

const STAGE: vk::ShaderStageFlags = vk::ShaderStageFlags::COMPUTE;

/// The bindings of group 0 and the push constants that some shaders have in common.
pub(crate) struct Interface {
    bindings: Vec<DescriptorType>,
    layout: Owned<vk::PipelineLayout>,
    set_layout: Owned<vk::DescriptorSetLayout>,
}

/// What is bound to an [`Interface`]. It never changes: make another, and [retire](Stream::retire) this one.
pub(crate) struct Set {
    handle: vk::DescriptorSet,
    _pool: Owned<vk::DescriptorPool>,
}

impl Interface {
    /// `bindings` are numbered from 0, with the buffers first. There are 4 to 128 bytes of constants.
    pub fn new(
        device: &Arc<Device>,
        bindings: &[DescriptorType],
        constant_bytes: usize,
    ) -> Result<Self, VulkanError> {
        const TASK: &str = "laying out a shader's bindings";
        assert!((4..=128).contains(&constant_bytes));
        let binding = |(index, &kind)| {
            vk::DescriptorSetLayoutBinding::default()
                .binding(index)
                .descriptor_type(kind)
                .descriptor_count(1)
                .stage_flags(STAGE)
        };
        let numbered: Vec<_> = (0..).zip(bindings).map(binding).collect();
        let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&numbered);
        // SAFETY: the bindings are distinct.
        let set_layout = device.own(unsafe { device.api.create_descriptor_set_layout(&info, None) }, TASK)?;
        let constants =
            [vk::PushConstantRange { stage_flags: STAGE, offset: 0, size: constant_bytes as u32 }];
        let info = vk::PipelineLayoutCreateInfo::default()
            .set_layouts(std::slice::from_ref(&*set_layout))
            .push_constant_ranges(&constants);
        // SAFETY: the constants are within the 128 bytes that every device has.
        let layout = device.own(unsafe { device.api.create_pipeline_layout(&info, None) }, TASK)?;
        Ok(Self { bindings: bindings.into(), layout, set_layout })
    }

    /// A set of the start of each of `buffers`, as a handle and a number of bytes, and then of `images`.
    pub fn bind(
        &self,
        buffers: &[(vk::Buffer, u64)],
        images: &[vk::DescriptorImageInfo],
    ) -> Result<Set, VulkanError> {
        const TASK: &str = "binding a shader's buffers";
        assert_eq!(buffers.len() + images.len(), self.bindings.len());
        let device = &self.layout.device;
        let sizes: Vec<_> =
            self.bindings.iter().map(|&ty| vk::DescriptorPoolSize { ty, descriptor_count: 1 }).collect();
        let info = vk::DescriptorPoolCreateInfo::default().max_sets(1).pool_sizes(&sizes);
        // SAFETY: no count is 0.
        let pool = device.own(unsafe { device.api.create_descriptor_pool(&info, None) }, TASK)?;
        let info = vk::DescriptorSetAllocateInfo::default()
            .descriptor_pool(*pool)
            .set_layouts(std::slice::from_ref(&*self.set_layout));
        // SAFETY: the pool has room for just this set, and frees it when it is destroyed.
        let handle = unsafe { device.api.allocate_descriptor_sets(&info) }.during(TASK)?[0];

        let buffers: Vec<_> = buffers
            .iter()
            .map(|&(buffer, range)| vk::DescriptorBufferInfo { buffer, offset: 0, range })
            .collect();
        let write = |(index, &kind): (usize, &DescriptorType)| {
            let write = vk::WriteDescriptorSet::default()
                .dst_set(handle)
                .dst_binding(index as u32)
                .descriptor_type(kind);
            match index.checked_sub(buffers.len()) {
                Some(index) => write.image_info(&images[index..=index]),
                None => write.buffer_info(&buffers[index..=index]),
            }
        };
        let writes: Vec<_> = self.bindings.iter().enumerate().map(write).collect();
        // SAFETY: no command is using the new set, and each write has its binding's type.
        unsafe { device.api.update_descriptor_sets(&writes, &[]) };
        Ok(Set { handle, _pool: pool })
    }

    /// The pipeline of a validated module whose entry point is `main`.
    pub fn pipeline(&self, code: &[u32]) -> Result<Owned<vk::Pipeline>, VulkanError> {
        const TASK: &str = "compiling a shader";
        let (device, info) = (&self.layout.device, vk::ShaderModuleCreateInfo::default().code(code));
        // SAFETY: naga validated the code.
        let module = device.own(unsafe { device.api.create_shader_module(&info, None) }, TASK)?;
        let stage = vk::PipelineShaderStageCreateInfo::default().stage(STAGE).module(*module).name(c"main");
        let info = vk::ComputePipelineCreateInfo::default().stage(stage).layout(*self.layout);
        // SAFETY: the layout is the shader's.
        let made = unsafe { device.api.create_compute_pipelines(vk::PipelineCache::null(), &[info], None) };
        device.own(made.map(|pipelines| pipelines[0]).map_err(|(_, code)| code), TASK)
    }

    /// Records a dispatch of one of its pipelines, with the set's dynamic buffers moved by `offsets` bytes.
    pub fn dispatch(
        &self,
        stream: &mut Stream,
        pipeline: vk::Pipeline,
        (set, offsets): (&Set, &[u32]),
        constants: &[u8],
        [x, y, z]: [u32; 3],
    ) -> Result<(), VulkanError> {
        const COMPUTE: vk::PipelineBindPoint = vk::PipelineBindPoint::COMPUTE;
        let (api, commands) = stream.record()?;
        // SAFETY: the buffer is recording, and the set holds live buffers that cover the dispatch at these offsets.
        unsafe {
            api.cmd_bind_pipeline(commands, COMPUTE, pipeline);
            api.cmd_bind_descriptor_sets(commands, COMPUTE, *self.layout, 0, &[set.handle], offsets);
            api.cmd_push_constants(commands, *self.layout, STAGE, 0, constants);
            api.cmd_dispatch(commands, x, y, z);
        }
        Ok(())
    }
}
