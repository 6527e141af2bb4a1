//! Drawing on an application's own device, in its own command buffers.

use crate::context::Context;
use crate::device::VulkanDevice;
use crate::encoder::{Encoder, Recorded, handle_of};
use crate::instance::Instance;
use crate::layer::{Layer, whole};
use crate::physical::Physical;
use ash::vk;
use spt_core::BrickSource;
use spt_gpu::{EmbeddedOptions, GpuError, LayerRenderer};
use spt_render::RenderError;
use spt_render::live::{Request, Status};
use std::collections::VecDeque;
use std::sync::Arc;

/// The application's device. Cloning ash's tables of functions is all it takes to fill this in.
#[derive(Clone)]
pub struct HostDevice {
    /// Created for [`Embedded::API_VERSION`] or later.
    pub instance: ash::Instance,
    /// One that [`Embedded::check`] passes.
    pub physical_device: vk::PhysicalDevice,
    /// It needs no extension and no optional feature.
    pub device: ash::Device,
}

/// A volume in an application's own frames. It never submits, and never waits for the device or for I/O: each frame
/// draws the bricks that have arrived, with coarser ones standing in for the rest.
pub struct Embedded {
    renderer: LayerRenderer,
    /// What the frames that may be unfinished use, the latest first.
    recorded: VecDeque<Recorded>,
    frames_in_flight: usize,
    device: Arc<VulkanDevice>,
}

impl Embedded {
    /// The oldest version of Vulkan that will do.
    pub const API_VERSION: u32 = vk::API_VERSION_1_1;
    /// What the queue family of the command buffers must be able to do.
    pub const QUEUE_FLAGS: vk::QueueFlags = vk::QueueFlags::COMPUTE;

    /// Checks that `physical_device` has [`Embedded::API_VERSION`] and a compute queue.
    ///
    /// # Safety
    /// It must be a device of `instance`, which was created for that version or later.
    ///
    /// # Errors
    /// [`GpuError::Unavailable`], with what it lacks.
    pub unsafe fn check(
        instance: &ash::Instance,
        physical_device: vk::PhysicalDevice,
    ) -> Result<(), GpuError> {
        Physical::examine(instance, physical_device).map(drop).map_err(GpuError::Unavailable)
    }

    /// Makes room for the bricks of `source` on the application's device, and starts the threads that read them.
    ///
    /// # Safety
    /// The handles of `host` must belong together and outlive this. When it is dropped, no command buffer that it
    /// recorded into may be unfinished.
    ///
    /// # Errors
    /// If the device will not do, or the memory is too little.
    pub unsafe fn new(
        host: HostDevice,
        source: Arc<dyn BrickSource>,
        options: EmbeddedOptions,
    ) -> Result<Self, RenderError> {
        let physical =
            Physical::examine(&host.instance, host.physical_device).map_err(GpuError::Unavailable)?;
        let context = Context::borrowed(Arc::new(Instance::borrowed(host.instance)), physical, host.device)?;
        let device = Arc::new(VulkanDevice::new(context)?);
        Ok(Self {
            renderer: LayerRenderer::new(device.clone(), source, options)?,
            recorded: VecDeque::new(),
            frames_in_flight: options.frames_in_flight.get(),
            device,
        })
    }

    /// Goes on with `source`, which must be the same volume with more steps.
    pub fn follow(&mut self, source: Arc<dyn BrickSource>) {
        self.renderer.follow(source);
    }

    /// Records the uploads and dispatches that draw `request` into `layer`, and says what it will show.
    ///
    /// With `None` no brick has arrived yet, and the layer is left as it is. The scene's background and annotations
    /// are not drawn. The compute pipeline and descriptor set that were bound are replaced.
    ///
    /// # Safety
    /// `commands` must be recording, outside a render pass, and must then be submitted, even after an error. All
    /// such buffers go to one queue in the order of these calls, and the one of `frames_in_flight` calls ago must
    /// have finished. The layer's images must be as [`Layer`] says, with barriers for the transfer stage around them.
    ///
    /// # Errors
    /// If the request or a format is not valid, the volume cannot be read, or the device fails.
    pub unsafe fn record(
        &mut self,
        commands: vk::CommandBuffer,
        request: &Request,
        layer: &Layer,
    ) -> Result<Option<Status>, RenderError> {
        self.recorded.truncate(self.frames_in_flight - 1);
        let VulkanDevice { context, samplers, .. } = &*self.device;
        // SAFETY: the caller promises that the buffer is recording, and spt-gpu keeps its commands in bounds.
        let encoder = unsafe { Encoder::new(context, commands) };
        let frame = self.renderer.frame(request, layer.format());
        let picture = frame.picture.as_ref().ok().and_then(Option::as_ref);

        if let (Some(picture), Some(depth)) = (picture, layer.depth) {
            const LAYOUT: vk::ImageLayout = vk::ImageLayout::TRANSFER_SRC_OPTIMAL;
            let region = whole(vk::ImageAspectFlags::DEPTH, picture.size);
            let depths = handle_of(&picture.depths);
            // SAFETY: the buffer holds the region, and the application promises the rest.
            unsafe {
                context.api.cmd_copy_image_to_buffer(commands, depth.handle, LAYOUT, depths, &[region])
            };
            encoder.barrier();
        }
        self.recorded.push_front(encoder.record(samplers, frame.commands)?);
        if let Some(picture) = picture {
            const LAYOUT: vk::ImageLayout = vk::ImageLayout::TRANSFER_DST_OPTIMAL;
            let region = whole(vk::ImageAspectFlags::COLOR, picture.size);
            let pixels = handle_of(&picture.pixels);
            // SAFETY: the pass filled the region of the buffer, and the application promises the rest.
            unsafe {
                context.api.cmd_copy_buffer_to_image(commands, pixels, layer.colour.handle, LAYOUT, &[region])
            };
            encoder.barrier();
        }
        Ok(frame.picture?.map(|picture| picture.status))
    }
}
