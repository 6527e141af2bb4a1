//! A compute shader's pipeline, and the layout of its bindings.

use crate::context::{Context, Owned};
use ash::vk::{self, DescriptorType};
use spt_gpu::{BindingKind, GpuError, Shader};
use std::sync::Arc;

const TASK: &str = "compiling a shader";
const STAGE: vk::ShaderStageFlags = vk::ShaderStageFlags::COMPUTE;

pub(crate) struct Pipeline {
    pub handle: Owned<vk::Pipeline>,
    pub layout: Owned<vk::PipelineLayout>,
    pub set_layout: Owned<vk::DescriptorSetLayout>,
    /// The number and kind of each.
    pub bindings: Vec<(u32, BindingKind)>,
}

pub(crate) fn descriptor_type(kind: BindingKind) -> DescriptorType {
    match kind {
        BindingKind::Uniform => DescriptorType::UNIFORM_BUFFER,
        BindingKind::Storage { .. } => DescriptorType::STORAGE_BUFFER,
        BindingKind::Texture(_) => DescriptorType::SAMPLED_IMAGE,
        BindingKind::StorageTexture(_) => DescriptorType::STORAGE_IMAGE,
        BindingKind::Sampler { .. } => DescriptorType::SAMPLER,
    }
}

impl Pipeline {
    pub fn new(context: &Arc<Context>, shader: &Shader) -> Result<Self, GpuError> {
        let api = &context.api;
        let bindings = shader.bindings();
        let described = |&(number, kind): &(u32, BindingKind)| {
            vk::DescriptorSetLayoutBinding::default()
                .binding(number)
                .descriptor_type(descriptor_type(kind))
                .descriptor_count(1)
                .stage_flags(STAGE)
        };
        let described: Vec<_> = bindings.iter().map(described).collect();
        let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&described);
        // SAFETY: the bindings are distinct.
        let set_layout = context.own(unsafe { api.create_descriptor_set_layout(&info, None) }, TASK)?;
        let info = vk::PipelineLayoutCreateInfo::default().set_layouts(std::slice::from_ref(&*set_layout));
        // SAFETY: the set's layout is this device's.
        let layout = context.own(unsafe { api.create_pipeline_layout(&info, None) }, TASK)?;

        let code = crate::spirv::write(shader).map_err(|cause| GpuError::Driver { task: TASK, cause })?;
        let info = vk::ShaderModuleCreateInfo::default().code(&code);
        // SAFETY: naga validated the code.
        let module = context.own(unsafe { api.create_shader_module(&info, None) }, TASK)?;
        let stage = vk::PipelineShaderStageCreateInfo::default().stage(STAGE).module(*module).name(c"main");
        let info = vk::ComputePipelineCreateInfo::default().stage(stage).layout(*layout);
        // SAFETY: the layout is the shader's.
        let made = unsafe { api.create_compute_pipelines(vk::PipelineCache::null(), &[info], None) };
        let handle = context.own(made.map(|pipelines| pipelines[0]).map_err(|(_, code)| code), TASK)?;
        Ok(Self { handle, layout, set_layout, bindings })
    }
}
