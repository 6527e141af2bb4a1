//! A compute shader's pipeline, and the layout of its bindings.

use crate::device::texture_format;
use spt_gpu::{BindingKind, Format, Shader};
use std::borrow::Cow;
use wgpu::{BindingType, BufferBindingType, SamplerBindingType, ShaderRuntimeChecks, TextureSampleType};

pub(crate) struct Pipeline {
    pub handle: wgpu::ComputePipeline,
    pub layout: wgpu::BindGroupLayout,
    /// The number and kind of each.
    pub bindings: Vec<(u32, BindingKind)>,
}

fn binding_type(kind: BindingKind) -> BindingType {
    let buffer = |ty| BindingType::Buffer { ty, has_dynamic_offset: false, min_binding_size: None };
    match kind {
        BindingKind::Uniform => buffer(BufferBindingType::Uniform),
        BindingKind::Storage { is_written } => buffer(BufferBindingType::Storage { read_only: !is_written }),
        BindingKind::Texture(format) => BindingType::Texture {
            sample_type: match format {
                Format::Paired => TextureSampleType::Uint,
                _ => TextureSampleType::Float { filterable: format == Format::Filtered },
            },
            view_dimension: wgpu::TextureViewDimension::D2Array,
            multisampled: false,
        },
        BindingKind::StorageTexture(format) => BindingType::StorageTexture {
            access: wgpu::StorageTextureAccess::WriteOnly,
            format: texture_format(format),
            view_dimension: wgpu::TextureViewDimension::D2Array,
        },
        BindingKind::Sampler { is_linear: true } => BindingType::Sampler(SamplerBindingType::Filtering),
        BindingKind::Sampler { is_linear: false } => BindingType::Sampler(SamplerBindingType::NonFiltering),
    }
}

impl Pipeline {
    pub fn new(api: &wgpu::Device, shader: &Shader) -> Self {
        let bindings = shader.bindings();
        let entry = |&(binding, kind): &(u32, BindingKind)| wgpu::BindGroupLayoutEntry {
            binding,
            visibility: wgpu::ShaderStages::COMPUTE,
            ty: binding_type(kind),
            count: None,
        };
        let entries: Vec<_> = bindings.iter().map(entry).collect();
        let layout =
            api.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label: None, entries: &entries });
        let groups =
            wgpu::PipelineLayoutDescriptor { bind_group_layouts: &[Some(&layout)], ..Default::default() };

        let source = wgpu::ShaderSource::Naga(Cow::Owned(shader.module.clone()));
        let checks = match shader.needs_bounds_checks {
            true => ShaderRuntimeChecks::checked(),
            false => ShaderRuntimeChecks::unchecked(),
        };
        // SAFETY: spt-gpu's own shaders end, and the host checks the indices that they follow.
        let module = unsafe {
            api.create_shader_module_trusted(wgpu::ShaderModuleDescriptor { label: None, source }, checks)
        };
        let handle = api.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: None,
            layout: Some(&api.create_pipeline_layout(&groups)),
            module: &module,
            entry_point: Some("main"),
            // Shaders write it before they read it.
            compilation_options: wgpu::PipelineCompilationOptions {
                constants: &[],
                zero_initialize_workgroup_memory: false,
            },
            cache: None,
        });
        Self { handle, layout, bindings }
    }
}
