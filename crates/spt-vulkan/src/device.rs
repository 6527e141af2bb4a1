//! The [`Device`] that spt-gpu draws on.

use crate::context::{Context, Owned};
use crate::memory::{Buffer, Image};
use crate::pipeline::Pipeline;
use crate::submission::Submitter;
use ash::vk;
use spt_gpu::{
    Command, Device, Facts, Format, GpuError, Memory, Native, Program, Shader, Submission, Texture,
};
use std::sync::Arc;

pub(crate) struct VulkanDevice {
    pub context: Arc<Context>,
    pub samplers: Arc<Samplers>,
    submitter: Submitter,
}

/// Both clamp to the edge.
pub(crate) struct Samplers {
    pub nearest: Owned<vk::Sampler>,
    pub linear: Owned<vk::Sampler>,
}

impl VulkanDevice {
    pub fn new(context: Arc<Context>) -> Result<Self, GpuError> {
        let sampler = |filter| {
            const CLAMP: vk::SamplerAddressMode = vk::SamplerAddressMode::CLAMP_TO_EDGE;
            let info = vk::SamplerCreateInfo::default()
                .mag_filter(filter)
                .min_filter(filter)
                .address_mode_u(CLAMP)
                .address_mode_v(CLAMP)
                .address_mode_w(CLAMP);
            // SAFETY: it uses no optional feature.
            context.own(unsafe { context.api.create_sampler(&info, None) }, "making a sampler")
        };
        let samplers =
            Samplers { nearest: sampler(vk::Filter::NEAREST)?, linear: sampler(vk::Filter::LINEAR)? };
        Ok(Self { context, samplers: Arc::new(samplers), submitter: Submitter::default() })
    }
}

impl Device for VulkanDevice {
    fn facts(&self) -> &Facts {
        &self.context.physical.facts
    }

    fn free_memory(&self) -> Option<u64> {
        self.context.physical.free_memory(&self.context.instance.api)
    }

    fn buffer(&self, len: u64, memory: Memory) -> Result<spt_gpu::Buffer, GpuError> {
        Ok(spt_gpu::Buffer { native: Native::new(Buffer::new(&self.context, len, memory)?), len })
    }

    fn texture(&self, format: Format, size: [u32; 3]) -> Result<Texture, GpuError> {
        Ok(Texture { native: Native::new(Image::new(&self.context, format, size)?), size })
    }

    fn program(&self, shader: &Shader) -> Result<Program, GpuError> {
        Ok(Program { native: Native::new(Pipeline::new(&self.context, shader)?) })
    }

    fn write(&self, buffer: &spt_gpu::Buffer, offset: u64, bytes: &[u8]) {
        buffer
            .native
            .get::<Buffer>()
            .mapped(|mapped| mapped[offset as usize..][..bytes.len()].copy_from_slice(bytes));
    }

    fn read(&self, buffer: &spt_gpu::Buffer, reader: &mut dyn FnMut(&[u8])) -> Result<(), GpuError> {
        buffer.native.get::<Buffer>().mapped(|mapped| reader(&mapped[..buffer.len as usize]));
        Ok(())
    }

    unsafe fn submit(&self, commands: Vec<Command>) -> Result<Box<dyn Submission>, GpuError> {
        // SAFETY: the caller promises that the commands stay in bounds.
        unsafe { self.submitter.submit(&self.context, &self.samplers, commands) }
    }
}
