//! The logical device, and the ownership of its objects.

use crate::error::During;
use crate::instance::{Candidate, Instance};
use crate::{VulkanError, VulkanOptions};
use ash::{khr, vk};
use gpu_allocator::AllocationSizes;
use gpu_allocator::vulkan::{Allocator, AllocatorCreateDesc};
use std::ops::Deref;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// Small buffers share blocks of this many bytes. Larger ones get their own, so little is taken beyond the budget.
pub(crate) const BLOCK_BYTES: u64 = 4 << 20;

const TASK: &str = "opening the device";

/// Fields are dropped in order, and each needs the ones after it.
pub(crate) struct Device {
    allocator: Mutex<Allocator>,
    pub api: Logical,
    /// Null on an application's device, to which nothing is submitted. Several streams may share it.
    pub queue: Mutex<vk::Queue>,
    pub facts: Candidate,
    _instance: Instance,
}

pub(crate) struct Logical {
    pub api: ash::Device,
    /// Whether it is an application's, and so is not destroyed with this.
    is_borrowed: bool,
}

impl Deref for Logical {
    type Target = ash::Device;

    fn deref(&self) -> &ash::Device {
        &self.api
    }
}

impl Drop for Logical {
    fn drop(&mut self) {
        if !self.is_borrowed {
            // SAFETY: every object holds the device alive, so none is left.
            unsafe { self.api.destroy_device(None) };
        }
    }
}

impl Device {
    /// Opens the best device that `options` allow.
    pub fn open(options: VulkanOptions) -> Result<Arc<Self>, VulkanError> {
        let instance = Instance::new(options.device, options.validation)?;
        let facts = instance.choose(options.device)?;
        // SAFETY: the device is one of this instance's.
        let offered =
            unsafe { instance.api.enumerate_device_extension_properties(facts.handle) }.during(TASK)?;
        // A driver that has this extension requires it to be enabled.
        let is_subset =
            offered.iter().any(|found| found.extension_name_as_c_str() == Ok(khr::portability_subset::NAME));
        let extensions = Vec::from_iter(is_subset.then_some(khr::portability_subset::NAME.as_ptr()));
        let queues = [vk::DeviceQueueCreateInfo::default()
            .queue_family_index(facts.queue_family)
            .queue_priorities(&[1.0])];
        let info =
            vk::DeviceCreateInfo::default().queue_create_infos(&queues).enabled_extension_names(&extensions);
        // SAFETY: the family and extensions are the device's own, and the instance is kept for as long as it lives.
        let api = unsafe { instance.api.create_device(facts.handle, &info, None) }.during(TASK)?;
        // SAFETY: that queue was just asked for.
        let queue = unsafe { api.get_device_queue(facts.queue_family, 0) };
        Self::new(instance, facts, Logical { api, is_borrowed: false }, queue)
    }

    /// An application's device.
    pub fn borrowed(
        instance: Instance,
        facts: Candidate,
        api: ash::Device,
    ) -> Result<Arc<Self>, VulkanError> {
        Self::new(instance, facts, Logical { api, is_borrowed: true }, vk::Queue::null())
    }

    fn new(
        instance: Instance,
        facts: Candidate,
        api: Logical,
        queue: vk::Queue,
    ) -> Result<Arc<Self>, VulkanError> {
        let allocator = Allocator::new(&AllocatorCreateDesc {
            instance: instance.api.clone(),
            device: api.clone(),
            physical_device: facts.handle,
            debug_settings: Default::default(),
            buffer_device_address: false,
            allocation_sizes: AllocationSizes::new(BLOCK_BYTES, BLOCK_BYTES),
        });
        Ok(Arc::new(Self {
            allocator: Mutex::new(allocator.during(TASK)?),
            api,
            queue: Mutex::new(queue),
            facts,
            _instance: instance,
        }))
    }

    /// The bytes of its memory to use, if `allowed` may be; by default half.
    pub fn budget(&self, allowed: Option<u64>) -> u64 {
        allowed.unwrap_or(self.facts.memory / 2).min(self.facts.memory)
    }

    pub fn allocator(&self) -> MutexGuard<'_, Allocator> {
        self.allocator.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Takes charge of the object that a `create_` call of this device returned.
    pub fn own<T: Destroy>(
        self: &Arc<Self>,
        made: Result<T, vk::Result>,
        task: &'static str,
    ) -> Result<Owned<T>, VulkanError> {
        Ok(Owned { handle: made.during(task)?, device: self.clone() })
    }
}

/// A kind of object that a device destroys.
pub(crate) trait Destroy: Copy {
    /// # Safety
    /// The object must be one of `device`'s that is alive and not in use.
    unsafe fn destroy(self, device: &ash::Device);
}

macro_rules! impl_destroy {
    ($($Handle:ident => $destroy:ident,)*) => {$(
        impl Destroy for vk::$Handle {
            unsafe fn destroy(self, device: &ash::Device) {
                // SAFETY: the caller promises what the call needs.
                unsafe { device.$destroy(self, None) }
            }
        }
    )*};
}

impl_destroy! {
    Buffer => destroy_buffer,
    CommandPool => destroy_command_pool,
    DescriptorPool => destroy_descriptor_pool,
    DescriptorSetLayout => destroy_descriptor_set_layout,
    Fence => destroy_fence,
    Image => destroy_image,
    ImageView => destroy_image_view,
    Pipeline => destroy_pipeline,
    PipelineLayout => destroy_pipeline_layout,
    Sampler => destroy_sampler,
    ShaderModule => destroy_shader_module,
}

/// An object that is destroyed when this is dropped. Its owner drops or finishes its `Stream` first.
pub(crate) struct Owned<T: Destroy> {
    handle: T,
    pub device: Arc<Device>,
}

impl<T: Destroy> Deref for Owned<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.handle
    }
}

impl<T: Destroy> Drop for Owned<T> {
    fn drop(&mut self) {
        // SAFETY: it is this device's, only this value destroys it, and no submitted command still uses it.
        unsafe { self.handle.destroy(&self.device.api) };
    }
}
