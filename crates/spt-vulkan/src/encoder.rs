//! Putting spt-gpu's commands into a command buffer.
//!
//! One kind of barrier follows each command and orders everything. That costs microseconds, and spares tracking who
//! uses what.

use crate::context::{Context, Owned};
use crate::device::Samplers;
use crate::error::During;
use crate::memory::{Buffer, Image, LAYOUT, WHOLE};
use crate::pipeline::{Pipeline, descriptor_type};
use ash::vk::{self, AccessFlags as Access, PipelineStageFlags as Stage};
use spt_gpu::{Binding, BindingKind, Command, GpuError, Texture};
use std::sync::Arc;
use std::sync::atomic::Ordering;

const STAGES: Stage = Stage::from_raw(Stage::TRANSFER.as_raw() | Stage::COMPUTE_SHADER.as_raw());

/// What recorded commands use. It must be kept until they have finished.
pub(crate) struct Recorded {
    _descriptors: Option<Owned<vk::DescriptorPool>>,
    _commands: Vec<Command>,
    _samplers: Arc<Samplers>,
}

/// A command buffer that is recording.
pub(crate) struct Encoder<'a> {
    context: &'a Arc<Context>,
    buffer: vk::CommandBuffer,
}

pub(crate) fn handle_of(buffer: &spt_gpu::Buffer) -> vk::Buffer {
    *buffer.native.get::<Buffer>().handle
}

impl<'a> Encoder<'a> {
    /// # Safety
    /// `buffer` must be recording outside a render pass, for a compute queue of the device, while this lives. The
    /// commands that it is given must stay in bounds.
    pub unsafe fn new(context: &'a Arc<Context>, buffer: vk::CommandBuffer) -> Self {
        Self { context, buffer }
    }

    /// Records `commands`. Nothing is recorded if it fails.
    pub fn record(&self, samplers: &Arc<Samplers>, commands: Vec<Command>) -> Result<Recorded, GpuError> {
        let (descriptors, sets) = self.descriptor_sets(&commands)?;
        let mut sets = sets.into_iter();
        let api = &self.context.api;
        for command in &commands {
            match command {
                Command::Copy { source, target, pieces } => {
                    let region = |piece: &spt_gpu::Piece| vk::BufferCopy {
                        src_offset: piece.from,
                        dst_offset: piece.to,
                        size: piece.len,
                    };
                    let regions: Vec<_> = pieces.iter().map(region).collect();
                    // SAFETY: here and below, `new` was promised what the call needs.
                    unsafe {
                        api.cmd_copy_buffer(self.buffer, handle_of(source), handle_of(target), &regions)
                    };
                }
                // SAFETY: as above.
                Command::Zero { buffer, len } => unsafe {
                    api.cmd_fill_buffer(self.buffer, handle_of(buffer), 0, *len, 0);
                },
                Command::Fill { source, offset, target } => {
                    let image = self.laid_out(target);
                    let region = vk::BufferImageCopy::default()
                        .buffer_offset(*offset)
                        .image_subresource(image.all_layers())
                        .image_extent(image.extent);
                    // SAFETY: as above.
                    unsafe {
                        api.cmd_copy_buffer_to_image(
                            self.buffer,
                            handle_of(source),
                            *image.handle,
                            LAYOUT,
                            &[region],
                        )
                    };
                }
                Command::CopyTexture { source, target } => {
                    let [from, to] = [source, target].map(|texture| self.laid_out(texture));
                    let region = vk::ImageCopy::default()
                        .src_subresource(from.all_layers())
                        .dst_subresource(from.all_layers())
                        .extent(from.extent);
                    // SAFETY: as above.
                    unsafe {
                        api.cmd_copy_image(self.buffer, *from.handle, LAYOUT, *to.handle, LAYOUT, &[region])
                    };
                }
                Command::Dispatch { program, bindings, groups: [x, y, z] } => {
                    const COMPUTE: vk::PipelineBindPoint = vk::PipelineBindPoint::COMPUTE;
                    let pipeline = program.native.get::<Pipeline>();
                    let set = sets.next().expect("each dispatch has one");
                    self.bind(set, pipeline, bindings, samplers);
                    // SAFETY: as above.
                    unsafe {
                        api.cmd_bind_pipeline(self.buffer, COMPUTE, *pipeline.handle);
                        api.cmd_bind_descriptor_sets(self.buffer, COMPUTE, *pipeline.layout, 0, &[set], &[]);
                        api.cmd_dispatch(self.buffer, *x, *y, *z);
                    }
                }
            }
            self.barrier();
        }
        Ok(Recorded { _descriptors: descriptors, _commands: commands, _samplers: samplers.clone() })
    }

    /// Makes all that was recorded so far finish, and its writes visible, before what follows and the host's reads.
    pub fn barrier(&self) {
        let writes = Access::TRANSFER_WRITE | Access::SHADER_WRITE;
        let reads = Access::TRANSFER_READ | Access::SHADER_READ | Access::UNIFORM_READ | Access::HOST_READ;
        let barrier = vk::MemoryBarrier::default().src_access_mask(writes).dst_access_mask(reads | writes);
        let later = STAGES | Stage::HOST;
        // SAFETY: the buffer is recording, and its queue has these stages.
        unsafe {
            self.context.api.cmd_pipeline_barrier(
                self.buffer,
                STAGES,
                later,
                Default::default(),
                &[barrier],
                &[],
                &[],
            );
        }
    }

    /// The image of `texture`, which gets its layout now if this is its first use.
    fn laid_out<'t>(&self, texture: &'t Texture) -> &'t Image {
        let image = texture.native.get::<Image>();
        if !image.is_laid_out.swap(true, Ordering::Relaxed) {
            let access =
                Access::TRANSFER_READ | Access::TRANSFER_WRITE | Access::SHADER_READ | Access::SHADER_WRITE;
            let barrier = vk::ImageMemoryBarrier::default()
                .dst_access_mask(access)
                .new_layout(LAYOUT)
                .image(*image.handle)
                .subresource_range(WHOLE);
            // SAFETY: the buffer is recording, and the image has no contents to lose.
            unsafe {
                self.context.api.cmd_pipeline_barrier(
                    self.buffer,
                    STAGES,
                    STAGES,
                    Default::default(),
                    &[],
                    &[],
                    &[barrier],
                );
            }
        }
        image
    }

    /// An empty set for each dispatch, and the pool that frees them.
    fn descriptor_sets(
        &self,
        commands: &[Command],
    ) -> Result<(Option<Owned<vk::DescriptorPool>>, Vec<vk::DescriptorSet>), GpuError> {
        const TASK: &str = "binding a shader's buffers";
        let pipelines = commands.iter().filter_map(|command| match command {
            Command::Dispatch { program, .. } => Some(program.native.get::<Pipeline>()),
            _ => None,
        });
        let layouts: Vec<_> = pipelines.clone().map(|pipeline| *pipeline.set_layout).collect();
        if layouts.is_empty() {
            return Ok((None, Vec::new()));
        }
        let sizes: Vec<_> = pipelines
            .flat_map(|pipeline| &pipeline.bindings)
            .map(|&(_, kind)| vk::DescriptorPoolSize { ty: descriptor_type(kind), descriptor_count: 1 })
            .collect();
        let info = vk::DescriptorPoolCreateInfo::default().max_sets(layouts.len() as u32).pool_sizes(&sizes);
        // SAFETY: no count is 0.
        let pool = self.context.own(unsafe { self.context.api.create_descriptor_pool(&info, None) }, TASK)?;
        let info = vk::DescriptorSetAllocateInfo::default().descriptor_pool(*pool).set_layouts(&layouts);
        // SAFETY: the pool has room for just these sets.
        let sets = unsafe { self.context.api.allocate_descriptor_sets(&info) }.during(TASK)?;
        Ok((Some(pool), sets))
    }

    fn bind(&self, set: vk::DescriptorSet, pipeline: &Pipeline, bindings: &[Binding], samplers: &Samplers) {
        for &(number, kind) in &pipeline.bindings {
            let write = vk::WriteDescriptorSet::default()
                .dst_set(set)
                .dst_binding(number)
                .descriptor_type(descriptor_type(kind));
            let mut buffers = [vk::DescriptorBufferInfo::default()];
            let mut images = [vk::DescriptorImageInfo::default()];
            let write = match &bindings[number as usize] {
                Binding::Buffer { buffer, offset, len } => {
                    buffers[0] =
                        vk::DescriptorBufferInfo { buffer: handle_of(buffer), offset: *offset, range: *len };
                    write.buffer_info(&buffers)
                }
                Binding::Texture(texture) => {
                    images[0] = images[0].image_view(*self.laid_out(texture).view).image_layout(LAYOUT);
                    write.image_info(&images)
                }
                Binding::Sampler => {
                    let is_linear = kind == BindingKind::Sampler { is_linear: true };
                    images[0].sampler = if is_linear { *samplers.linear } else { *samplers.nearest };
                    write.image_info(&images)
                }
            };
            // SAFETY: no command is using the new set, and the write has its binding's type.
            unsafe { self.context.api.update_descriptor_sets(&[write], &[]) };
        }
    }
}
