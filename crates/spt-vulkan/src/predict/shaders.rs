//! The shaders, and what they are handed. `predict_frames.wgsl` has the same layouts.

use crate::VulkanError;
use crate::compute::Interface;
use crate::device::{Device, Owned};
use crate::memory::Buffer;
use crate::stream::Stream;
use ash::vk;
use bytemuck::{Pod, Zeroable};
use std::sync::Arc;

static MODULES: &[&[u32]] = include!(concat!(env!("OUT_DIR"), "/predict.rs"));

#[derive(Clone, Copy)]
pub(super) enum Shader {
    Filter,
    Correct,
    Paper,
    Survey,
    Fill,
}

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Constants {
    pub shape: [u32; 3],
    pub strips: u32,
    pub weights: [[i32; 4]; 2],
    pub limits: [i32; 2],
    pub level: i32,
    pub step_codes: i32,
    pub shift: u32,
    pub is_moving: u32,
    pub paper_edge: u32,
    pub has_mask: u32,
    pub count: u32,
    pub first: u32,
    pub block_cells: u32,
    pub slot_words: u32,
}

/// The frame, the last, the one before, a packet's words, the links, the mask, the jobs and their results.
pub(super) type Bindings<'a> = [&'a Buffer; 8];

pub(super) struct Shaders {
    /// Each is compiled when it is first needed.
    pipelines: [Option<Owned<vk::Pipeline>>; 5],
    interface: Interface,
}

impl Shaders {
    pub fn new(device: &Arc<Device>) -> Result<Self, VulkanError> {
        let interface =
            Interface::new(device, &[vk::DescriptorType::STORAGE_BUFFER; 8], size_of::<Constants>())?;
        Ok(Self { pipelines: Default::default(), interface })
    }

    /// Records a dispatch that follows all before it and precedes all after it.
    pub fn run(
        &mut self,
        commands: &mut Stream,
        shader: Shader,
        buffers: Bindings<'_>,
        constants: Constants,
        [x, y]: [usize; 2],
    ) -> Result<(), VulkanError> {
        let pipeline = match &mut self.pipelines[shader as usize] {
            Some(pipeline) => **pipeline,
            none => **none.insert(self.interface.pipeline(MODULES[shader as usize])?),
        };
        let set = self.interface.bind(&buffers.map(|buffer| (*buffer.handle, buffer.len)), &[])?;
        commands.barrier()?;
        self.interface.dispatch(
            commands,
            pipeline,
            (&set, &[]),
            bytemuck::bytes_of(&constants),
            [x as u32, y as u32, 1],
        )?;
        commands.retire(set)?;
        commands.barrier()
    }
}
