//! The least of a Vulkan application: a device, some images, and frames that are read back in place of a window.

use ash::prelude::VkResult;
use ash::vk::{self, ImageAspectFlags as Aspect, ImageLayout};
use spt_vulkan::{Embedded, HostDevice, Image, Layer};
use std::error::Error;
use std::ffi::c_void;
use std::sync::Mutex;

/// Room for a frame of 1920 x 1080 half floats.
const READBACK_BYTES: u64 = 16 << 20;

pub struct Host {
    handles: HostDevice,
    queue: vk::Queue,
    pool: vk::CommandPool,
    readback: vk::Buffer,
    images: Vec<vk::Image>,
    /// That of the buffer first.
    memories: Vec<vk::DeviceMemory>,
    messenger: Option<(ash::ext::debug_utils::Instance, vk::DebugUtilsMessengerEXT)>,
    messages: Box<Mutex<Vec<String>>>,
    _entry: ash::Entry,
}

unsafe extern "system" fn keep_message(
    _: vk::DebugUtilsMessageSeverityFlagsEXT,
    _: vk::DebugUtilsMessageTypeFlagsEXT,
    data: *const vk::DebugUtilsMessengerCallbackDataEXT<'_>,
    messages: *mut c_void,
) -> vk::Bool32 {
    // SAFETY: the layer passes valid data, and the pointer to a list that outlives the instance.
    let (message, messages) =
        unsafe { ((*data).message_as_c_str(), &*messages.cast::<Mutex<Vec<String>>>()) };
    messages.lock().into_iter().for_each(|mut list| list.push(format!("{message:?}")));
    vk::FALSE
}

fn aspects(format: vk::Format) -> Aspect {
    match format {
        vk::Format::D16_UNORM | vk::Format::X8_D24_UNORM_PACK32 | vk::Format::D32_SFLOAT => Aspect::DEPTH,
        vk::Format::D24_UNORM_S8_UINT | vk::Format::D32_SFLOAT_S8_UINT => Aspect::DEPTH | Aspect::STENCIL,
        _ => Aspect::COLOR,
    }
}

impl Host {
    /// Opens the first device that will do, if asked under the validation layer.
    pub fn new(is_validated: bool) -> Result<Self, Box<dyn Error>> {
        let application = vk::ApplicationInfo::default().api_version(Embedded::API_VERSION);
        let (layers, extensions) = (
            [c"VK_LAYER_KHRONOS_validation".as_ptr()],
            [ash::ext::debug_utils::NAME.as_ptr(), ash::ext::validation_features::NAME.as_ptr()],
        );
        let mut checks = vk::ValidationFeaturesEXT::default()
            .enabled_validation_features(&[vk::ValidationFeatureEnableEXT::SYNCHRONIZATION_VALIDATION]);
        let mut info = vk::InstanceCreateInfo::default().application_info(&application);
        if is_validated {
            info =
                info.enabled_layer_names(&layers).enabled_extension_names(&extensions).push_next(&mut checks);
        }
        let messages = Box::<Mutex<Vec<String>>>::default();
        let listener = vk::DebugUtilsMessengerCreateInfoEXT::default()
            .message_severity(
                vk::DebugUtilsMessageSeverityFlagsEXT::WARNING | vk::DebugUtilsMessageSeverityFlagsEXT::ERROR,
            )
            .message_type(vk::DebugUtilsMessageTypeFlagsEXT::VALIDATION)
            .pfn_user_callback(Some(keep_message))
            .user_data(std::ptr::from_ref(&*messages).cast_mut().cast());
        // SAFETY: each object is made from live parents, and with what those were asked for.
        unsafe {
            let entry = ash::Entry::load()?;
            let instance = entry.create_instance(&info, None)?;
            let utils = is_validated.then(|| ash::ext::debug_utils::Instance::new(&entry, &instance));
            let messenger = utils
                .map(|utils| utils.create_debug_utils_messenger(&listener, None).map(|made| (utils, made)))
                .transpose()?;
            let mut usable = instance
                .enumerate_physical_devices()?
                .into_iter()
                .filter(|&device| Embedded::check(&instance, device).is_ok());
            let physical_device = usable.next().ok_or("no device will do")?;
            let families = instance.get_physical_device_queue_family_properties(physical_device);
            let wanted = Embedded::QUEUE_FLAGS | vk::QueueFlags::GRAPHICS;
            let family = families
                .iter()
                .position(|family| family.queue_flags.contains(wanted))
                .ok_or("no queue will do")? as u32;
            let queues =
                [vk::DeviceQueueCreateInfo::default().queue_family_index(family).queue_priorities(&[1.0])];
            let device = instance.create_device(
                physical_device,
                &vk::DeviceCreateInfo::default().queue_create_infos(&queues),
                None,
            )?;
            let pool = device.create_command_pool(
                &vk::CommandPoolCreateInfo::default().queue_family_index(family),
                None,
            )?;
            let readback = device.create_buffer(
                &vk::BufferCreateInfo::default()
                    .size(READBACK_BYTES)
                    .usage(vk::BufferUsageFlags::TRANSFER_DST),
                None,
            )?;
            let (queue, needs) =
                (device.get_device_queue(family, 0), device.get_buffer_memory_requirements(readback));
            let handles = HostDevice { instance, physical_device, device };
            let mut host = Self {
                handles,
                queue,
                pool,
                readback,
                images: Vec::new(),
                memories: Vec::new(),
                messenger,
                messages,
                _entry: entry,
            };
            let memory = host.allocate(
                needs,
                vk::MemoryPropertyFlags::HOST_VISIBLE | vk::MemoryPropertyFlags::HOST_COHERENT,
            )?;
            host.handles.device.bind_buffer_memory(readback, memory, 0)?;
            Ok(host)
        }
    }

    pub fn device(&self) -> HostDevice {
        self.handles.clone()
    }

    fn allocate(
        &mut self,
        needs: vk::MemoryRequirements,
        flags: vk::MemoryPropertyFlags,
    ) -> VkResult<vk::DeviceMemory> {
        let HostDevice { instance, physical_device, device } = &self.handles;
        // SAFETY: this only queries the instance's device.
        let types = unsafe { instance.get_physical_device_memory_properties(*physical_device) }.memory_types;
        let index = (0..32).find(|&index| {
            needs.memory_type_bits >> index & 1 == 1 && types[index as usize].property_flags.contains(flags)
        });
        let info = vk::MemoryAllocateInfo::default()
            .allocation_size(needs.size)
            .memory_type_index(index.ok_or(vk::Result::ERROR_UNKNOWN)?);
        // SAFETY: the type is one of the device's.
        Ok(*self.memories.push_mut(unsafe { device.allocate_memory(&info, None) }?))
    }

    pub fn image(&mut self, format: vk::Format, [width, height]: [usize; 2]) -> VkResult<Image> {
        let info = vk::ImageCreateInfo::default()
            .image_type(vk::ImageType::TYPE_2D)
            .format(format)
            .extent(vk::Extent3D { width: width as u32, height: height as u32, depth: 1 })
            .mip_levels(1)
            .array_layers(1)
            .samples(vk::SampleCountFlags::TYPE_1)
            .usage(vk::ImageUsageFlags::TRANSFER_SRC | vk::ImageUsageFlags::TRANSFER_DST);
        // SAFETY: the image gets memory that meets its requirements.
        unsafe {
            let handle = *self.images.push_mut(self.handles.device.create_image(&info, None)?);
            let memory = self.allocate(
                self.handles.device.get_image_memory_requirements(handle),
                vk::MemoryPropertyFlags::DEVICE_LOCAL,
            )?;
            self.handles.device.bind_image_memory(handle, memory, 0).map(|()| Image { handle, format })
        }
    }

    /// Makes one frame: a wall at `depth` in place of the application's own drawing, and then what `draw` records.
    /// Returns what that does, and the bytes of the layer.
    pub fn frame<R>(
        &mut self,
        layer: &Layer,
        depth: f32,
        [width, height]: [usize; 2],
        draw: impl FnOnce(vk::CommandBuffer) -> R,
    ) -> VkResult<(R, Vec<u8>)> {
        const SOURCE: ImageLayout = ImageLayout::TRANSFER_SRC_OPTIMAL;
        const TARGET: ImageLayout = ImageLayout::TRANSFER_DST_OPTIMAL;
        let (device, stage, written) =
            (&self.handles.device, vk::PipelineStageFlags::TRANSFER, vk::AccessFlags::TRANSFER_WRITE);
        let whole = |image: Image| {
            vk::ImageSubresourceRange::default()
                .aspect_mask(aspects(image.format))
                .level_count(1)
                .layer_count(1)
        };
        let region = vk::BufferImageCopy::default()
            .image_subresource(
                vk::ImageSubresourceLayers::default().aspect_mask(Aspect::COLOR).layer_count(1),
            )
            .image_extent(vk::Extent3D { width: width as u32, height: height as u32, depth: 1 });
        let bytes =
            width * height * if layer.colour.format == vk::Format::R16G16B16A16_SFLOAT { 8 } else { 4 };
        assert!(bytes as u64 <= READBACK_BYTES);
        // SAFETY: the images are this device's and have these layouts in turn, and the frame is waited for.
        unsafe {
            let commands = device.allocate_command_buffers(
                &vk::CommandBufferAllocateInfo::default().command_pool(self.pool).command_buffer_count(1),
            )?;
            let change = |image: Image, old, new| {
                let barrier = vk::ImageMemoryBarrier::default()
                    .image(image.handle)
                    .subresource_range(whole(image))
                    .old_layout(old)
                    .new_layout(new);
                let barrier = barrier
                    .src_access_mask(written)
                    .dst_access_mask(written | vk::AccessFlags::TRANSFER_READ);
                device.cmd_pipeline_barrier(
                    commands[0],
                    stage,
                    stage,
                    Default::default(),
                    &[],
                    &[],
                    &[barrier],
                );
            };
            device.begin_command_buffer(commands[0], &Default::default())?;
            if let Some(image) = layer.depth {
                change(image, ImageLayout::UNDEFINED, TARGET);
                device.cmd_clear_depth_stencil_image(
                    commands[0],
                    image.handle,
                    TARGET,
                    &vk::ClearDepthStencilValue { depth, stencil: 0 },
                    &[whole(image)],
                );
                change(image, TARGET, SOURCE);
            }
            change(layer.colour, ImageLayout::UNDEFINED, TARGET);
            let drawn = draw(commands[0]);
            change(layer.colour, TARGET, SOURCE);
            device.cmd_copy_image_to_buffer(
                commands[0],
                layer.colour.handle,
                SOURCE,
                self.readback,
                &[region],
            );
            let to_host = vk::MemoryBarrier::default()
                .src_access_mask(written)
                .dst_access_mask(vk::AccessFlags::HOST_READ);
            device.cmd_pipeline_barrier(
                commands[0],
                stage,
                vk::PipelineStageFlags::HOST,
                Default::default(),
                &[to_host],
                &[],
                &[],
            );
            device.end_command_buffer(commands[0])?;
            device.queue_submit(
                self.queue,
                &[vk::SubmitInfo::default().command_buffers(&commands)],
                vk::Fence::null(),
            )?;
            device.queue_wait_idle(self.queue)?;
            device.free_command_buffers(self.pool, &commands);
            let mapped = device.map_memory(self.memories[0], 0, vk::WHOLE_SIZE, Default::default())?;
            let pixels = std::slice::from_raw_parts(mapped.cast(), bytes).to_vec();
            device.unmap_memory(self.memories[0]);
            Ok((drawn, pixels))
        }
    }

    /// Destroys everything, and returns what the validation layer has said.
    pub fn close(self) -> Vec<String> {
        let HostDevice { instance, device, .. } = &self.handles;
        // SAFETY: every frame has finished, and children go before their parents.
        unsafe {
            self.images.iter().for_each(|&image| device.destroy_image(image, None));
            device.destroy_buffer(self.readback, None);
            self.memories.iter().for_each(|&memory| device.free_memory(memory, None));
            device.destroy_command_pool(self.pool, None);
            device.destroy_device(None);
            self.messenger
                .iter()
                .for_each(|(utils, messenger)| utils.destroy_debug_utils_messenger(*messenger, None));
            instance.destroy_instance(None);
        }
        self.messages.into_inner().unwrap_or_default()
    }
}
