//! Drawing on an application's own device, in its own encoders.

use crate::device::WgpuDevice;
use crate::encoder::encode;
use spt_core::BrickSource;
use spt_gpu::{
    DepthFormat, EmbeddedOptions, GpuError, LayerFormat, LayerPicture, LayerRenderer, Light, PixelLayout,
};
use spt_render::RenderError;
use spt_render::live::{Request, Status};
use std::sync::Arc;
use wgpu::util::DeviceExt;
use wgpu::{BindingResource, TextureFormat, TextureUsages};

/// Where the volume is drawn: the top left of the first level and layer of textures that have one sample a pixel.
#[derive(Clone, Copy, Debug)]
pub struct Layer<'a> {
    /// The volume is blended over it. It needs `RENDER_ATTACHMENT`, and a format that can be blended.
    pub colour: &'a wgpu::Texture,
    /// What to clear it to first, if anything.
    pub clear: Option<wgpu::Color>,
    /// What its values are. An sRGB format takes [`Light::Linear`].
    pub light: Light,
    /// The depths at which rays stop, in any depth format, with `TEXTURE_BINDING`. The scene's camera must then be
    /// [`Matrices`](spt_render::Matrices).
    pub depth: Option<&'a wgpu::Texture>,
}

/// A volume in an application's own frames. It never submits, and never waits for the device or for I/O: each frame
/// draws the bricks that have arrived, with coarser ones in place of the rest.
pub struct Embedded {
    renderer: LayerRenderer,
    device: Arc<WgpuDevice>,
    copies_depths: wgpu::ComputePipeline,
    /// For the format of the last layer.
    blends: Option<(TextureFormat, wgpu::RenderPipeline)>,
}

impl Layer<'_> {
    fn format(&self, size: [usize; 2]) -> Result<LayerFormat, GpuError> {
        let suits = |texture: &wgpu::Texture, usage| {
            let is_large_enough = texture.width() as usize >= size[0] && texture.height() as usize >= size[1];
            is_large_enough && texture.sample_count() == 1 && texture.usage().contains(usage)
        };
        let suits_as_depths = |depth: &wgpu::Texture| {
            suits(depth, TextureUsages::TEXTURE_BINDING) && depth.format().has_depth_aspect()
        };
        if !suits(self.colour, TextureUsages::RENDER_ATTACHMENT) || !self.depth.is_none_or(suits_as_depths) {
            let why = "draw a layer with a texture that is smaller than the picture, is multisampled, or lacks its usage";
            return Err(GpuError::Limit(why.into()));
        }
        Ok(LayerFormat {
            pixels: PixelLayout::Rgba16Float,
            light: self.light,
            depth: self.depth.map(|_| DepthFormat::Float),
        })
    }
}

impl Embedded {
    /// Makes room for the bricks of `source` on the application's device, and starts the threads that read them.
    ///
    /// The device needs no feature, and the default limits will do.
    ///
    /// # Errors
    /// If the device will not do, or the memory is too little.
    pub fn new(
        device: &wgpu::Device,
        queue: &wgpu::Queue,
        source: Arc<dyn BrickSource>,
        options: EmbeddedOptions,
    ) -> Result<Self, RenderError> {
        let device = Arc::new(WgpuDevice::borrowed(device, queue));
        let copies_depths = device.checked("compiling a shader", || {
            device.api.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                label: None,
                layout: None,
                module: &device.api.create_shader_module(wgpu::include_wgsl!("../shaders/depths.wgsl")),
                entry_point: None,
                compilation_options: Default::default(),
                cache: None,
            })
        })?;
        Ok(Self {
            renderer: LayerRenderer::new(device.clone(), source, options)?,
            device,
            copies_depths,
            blends: None,
        })
    }

    /// Makes an `Rgba8Unorm` texture to draw into and then sample, for an application that shows the volume in a panel.
    pub fn texture(&self, [width, height]: [usize; 2]) -> wgpu::Texture {
        self.device.api.create_texture(&wgpu::TextureDescriptor {
            label: None,
            size: wgpu::Extent3d { width: width as u32, height: height as u32, depth_or_array_layers: 1 },
            mip_level_count: 1,
            sample_count: 1,
            dimension: wgpu::TextureDimension::D2,
            format: TextureFormat::Rgba8Unorm,
            usage: TextureUsages::RENDER_ATTACHMENT | TextureUsages::TEXTURE_BINDING,
            view_formats: &[],
        })
    }

    /// Goes on with `source`, which must be the same volume with more steps.
    pub fn follow(&mut self, source: Arc<dyn BrickSource>) {
        self.renderer.follow(source);
    }

    /// Records the uploads and passes that draw `request` into `layer`, and says what it will show.
    ///
    /// With `None` no brick has arrived yet, and the layer is left as it is. The scene's background and annotations
    /// are not drawn. Submit `encoder` before the next call, even after an error.
    ///
    /// # Errors
    /// If the request or a texture is not valid, the volume cannot be read, or the device fails.
    pub fn record(
        &mut self,
        encoder: &mut wgpu::CommandEncoder,
        request: &Request,
        layer: &Layer<'_>,
    ) -> Result<Option<Status>, RenderError> {
        let frame = self.renderer.frame(request, layer.format(request.size));
        let picture = frame.picture.as_ref().ok().and_then(Option::as_ref);
        let device = self.device.clone();
        device.checked("recording a layer", || {
            if let (Some(picture), Some(depth)) = (picture, layer.depth) {
                self.copy_depths(encoder, picture, depth);
            }
            encode(&device, encoder, &frame.commands, None);
            if let Some(picture) = picture {
                self.blend(encoder, picture, layer);
            }
        })?;
        Ok(frame.picture?.map(|picture| picture.status))
    }

    fn copy_depths(&self, encoder: &mut wgpu::CommandEncoder, picture: &LayerPicture, depth: &wgpu::Texture) {
        let view = first_view(depth, wgpu::TextureAspect::DepthOnly);
        let target = picture.depths.native.get::<wgpu::Buffer>().as_entire_binding();
        let layout = self.copies_depths.get_bind_group_layout(0);
        let mut pass = encoder.begin_compute_pass(&Default::default());
        pass.set_pipeline(&self.copies_depths);
        pass.set_bind_group(
            0,
            &self.bind(&layout, picture, &[target, BindingResource::TextureView(&view)]),
            &[],
        );
        let [across, down] = picture.size.map(|side| side.div_ceil(8) as u32);
        pass.dispatch_workgroups(across, down, 1);
    }

    fn blend(&mut self, encoder: &mut wgpu::CommandEncoder, picture: &LayerPicture, layer: &Layer<'_>) {
        let format = layer.colour.format();
        let kept = self.blends.take().filter(|(known, _)| *known == format);
        let pipeline =
            kept.map_or_else(|| blending_pipeline(&self.device.api, format), |(_, pipeline)| pipeline);
        let pixels = picture.pixels.native.get::<wgpu::Buffer>().as_entire_binding();
        let target = wgpu::RenderPassColorAttachment {
            view: &first_view(layer.colour, wgpu::TextureAspect::All),
            depth_slice: None,
            resolve_target: None,
            ops: wgpu::Operations {
                load: layer.clear.map_or(wgpu::LoadOp::Load, wgpu::LoadOp::Clear),
                store: wgpu::StoreOp::Store,
            },
        };
        let mut pass = encoder.begin_render_pass(&wgpu::RenderPassDescriptor {
            color_attachments: &[Some(target)],
            ..Default::default()
        });
        pass.set_pipeline(&pipeline);
        pass.set_bind_group(0, &self.bind(&pipeline.get_bind_group_layout(0), picture, &[pixels]), &[]);
        pass.set_scissor_rect(0, 0, picture.size[0] as u32, picture.size[1] as u32);
        pass.draw(0..3, 0..1);
        self.blends = Some((format, pipeline));
    }

    /// A group of the size of `picture`, and then of `resources`.
    fn bind(
        &self,
        layout: &wgpu::BindGroupLayout,
        picture: &LayerPicture,
        resources: &[BindingResource<'_>],
    ) -> wgpu::BindGroup {
        let [width, height] = picture.size.map(|side| side as u32);
        let size = self.device.api.create_buffer_init(&wgpu::util::BufferInitDescriptor {
            label: None,
            contents: bytemuck::bytes_of(&[width, height, 0, 0]),
            usage: wgpu::BufferUsages::UNIFORM,
        });
        let all = [size.as_entire_binding()].into_iter().chain(resources.iter().cloned());
        let entries: Vec<_> =
            (0..).zip(all).map(|(binding, resource)| wgpu::BindGroupEntry { binding, resource }).collect();
        self.device.api.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout,
            entries: &entries,
        })
    }
}

fn first_view(texture: &wgpu::Texture, aspect: wgpu::TextureAspect) -> wgpu::TextureView {
    texture.create_view(&wgpu::TextureViewDescriptor {
        dimension: Some(wgpu::TextureViewDimension::D2),
        aspect,
        mip_level_count: Some(1),
        array_layer_count: Some(1),
        ..Default::default()
    })
}

fn blending_pipeline(api: &wgpu::Device, format: TextureFormat) -> wgpu::RenderPipeline {
    let module = &api.create_shader_module(wgpu::include_wgsl!("../shaders/blend.wgsl"));
    let target = wgpu::ColorTargetState {
        format,
        blend: Some(wgpu::BlendState::PREMULTIPLIED_ALPHA_BLENDING),
        write_mask: wgpu::ColorWrites::ALL,
    };
    api.create_render_pipeline(&wgpu::RenderPipelineDescriptor {
        label: None,
        layout: None,
        vertex: wgpu::VertexState {
            module,
            entry_point: None,
            compilation_options: Default::default(),
            buffers: &[],
        },
        primitive: Default::default(),
        depth_stencil: None,
        multisample: Default::default(),
        fragment: Some(wgpu::FragmentState {
            module,
            entry_point: None,
            compilation_options: Default::default(),
            targets: &[Some(target)],
        }),
        multiview_mask: None,
        cache: None,
    })
}
