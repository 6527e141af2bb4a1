//! Putting spt-gpu's commands into a wgpu encoder, which orders them by itself.

use crate::device::WgpuDevice;
use crate::pipeline::Pipeline;
use spt_gpu::{Binding, BindingKind, Command, Format, Texture};
use wgpu::BindingResource;

/// Records `commands`. If there are `timestamps`, the first dispatch starts with one and the last ends with another.
pub(crate) fn encode(
    device: &WgpuDevice,
    encoder: &mut wgpu::CommandEncoder,
    commands: &[Command],
    timestamps: Option<&wgpu::QuerySet>,
) {
    let is_dispatch = |command: &Command| matches!(command, Command::Dispatch { .. });
    let first = commands.iter().position(is_dispatch);
    let last = commands.iter().rposition(is_dispatch);
    for (index, command) in commands.iter().enumerate() {
        match command {
            Command::Copy { source, target, pieces } => {
                for piece in pieces {
                    encoder.copy_buffer_to_buffer(
                        source.native.get(),
                        piece.from,
                        target.native.get(),
                        piece.to,
                        piece.len,
                    );
                }
            }
            Command::Zero { buffer, len } => encoder.clear_buffer(buffer.native.get(), 0, Some(*len)),
            Command::Fill { source, offset, target } => {
                let layout = wgpu::TexelCopyBufferLayout {
                    offset: *offset,
                    bytes_per_row: Some(target.size[0] * Format::Colours.texel_bytes() as u32),
                    rows_per_image: Some(target.size[1]),
                };
                let source = wgpu::TexelCopyBufferInfo { buffer: source.native.get(), layout };
                encoder.copy_buffer_to_texture(source, whole(target).as_image_copy(), whole(target).size());
            }
            Command::CopyTexture { source, target } => {
                let [source, target] = [source, target].map(whole);
                encoder.copy_texture_to_texture(
                    source.as_image_copy(),
                    target.as_image_copy(),
                    source.size(),
                );
            }
            Command::Dispatch { program, bindings, groups: [x, y, z] } => {
                let starts = (Some(index) == first).then_some(0);
                let ends = (Some(index) == last).then_some(1);
                let timestamp_writes = timestamps.filter(|_| starts.or(ends).is_some()).map(|query_set| {
                    wgpu::ComputePassTimestampWrites {
                        query_set,
                        beginning_of_pass_write_index: starts,
                        end_of_pass_write_index: ends,
                    }
                });
                let pipeline = program.native.get::<Pipeline>();
                let mut pass = encoder
                    .begin_compute_pass(&wgpu::ComputePassDescriptor { label: None, timestamp_writes });
                pass.set_pipeline(&pipeline.handle);
                pass.set_bind_group(0, &bind(device, pipeline, bindings), &[]);
                pass.dispatch_workgroups(*x, *y, *z);
            }
        }
    }
}

fn whole(texture: &Texture) -> &wgpu::Texture {
    texture.native.get::<wgpu::TextureView>().texture()
}

fn bind(device: &WgpuDevice, pipeline: &Pipeline, bindings: &[Binding]) -> wgpu::BindGroup {
    let entry = |&(binding, kind): &(u32, BindingKind)| {
        let resource = match &bindings[binding as usize] {
            Binding::Buffer { buffer, offset, len } => BindingResource::Buffer(wgpu::BufferBinding {
                buffer: buffer.native.get(),
                offset: *offset,
                size: wgpu::BufferSize::new(*len),
            }),
            Binding::Texture(texture) => BindingResource::TextureView(texture.native.get()),
            Binding::Sampler if kind == (BindingKind::Sampler { is_linear: true }) => {
                BindingResource::Sampler(&device.linear)
            }
            Binding::Sampler => BindingResource::Sampler(&device.nearest),
        };
        wgpu::BindGroupEntry { binding, resource }
    };
    let entries: Vec<_> = pipeline.bindings.iter().map(entry).collect();
    device.api.create_bind_group(&wgpu::BindGroupDescriptor {
        label: None,
        layout: &pipeline.layout,
        entries: &entries,
    })
}
