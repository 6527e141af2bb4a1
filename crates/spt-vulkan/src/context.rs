//! The logical device, and the ownership of its objects.

use crate::error::During;
use crate::instance::Instance;
use crate::physical::Physical;
use ash::{khr, vk};
use gpu_allocator::AllocationSizes;
use gpu_allocator::vulkan::{Allocator, AllocatorCreateDesc};
use spt_gpu::GpuError;
use std::ops::Deref;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// Small buffers share blocks of this many bytes. Larger ones get their own, so little is taken beyond the budget.
const BLOCK_BYTES: u64 = 4 << 20;

const TASK: &str = "opening the device";

/// Fields are dropped in order, and each needs the ones after it.
pub(crate) struct Context {
    allocator: Mutex<Allocator>,
    pub api: Logical,
    /// Null on an application's device, to which nothing is submitted. Several threads may share it.
    pub queue: Mutex<vk::Queue>,
    pub physical: Physical,
    pub instance: Arc<Instance>,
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

impl Context {
    /// Opens `physical`, which is a device of `instance`.
    pub fn open(instance: Arc<Instance>, physical: Physical) -> Result<Arc<Self>, GpuError> {
        let extensions = Vec::from_iter(physical.is_subset.then_some(khr::portability_subset::NAME.as_ptr()));
        let queues = [vk::DeviceQueueCreateInfo::default()
            .queue_family_index(physical.queue_family)
            .queue_priorities(&[1.0])];
        let info =
            vk::DeviceCreateInfo::default().queue_create_infos(&queues).enabled_extension_names(&extensions);
        // SAFETY: the family and extensions are the device's own, and the instance is kept for as long as it lives.
        let api = unsafe { instance.api.create_device(physical.handle, &info, None) }.during(TASK)?;
        // SAFETY: that queue was just asked for.
        let queue = unsafe { api.get_device_queue(physical.queue_family, 0) };
        Self::new(instance, physical, Logical { api, is_borrowed: false }, queue)
    }

    /// An application's device.
    pub fn borrowed(
        instance: Arc<Instance>,
        physical: Physical,
        api: ash::Device,
    ) -> Result<Arc<Self>, GpuError> {
        Self::new(instance, physical, Logical { api, is_borrowed: true }, vk::Queue::null())
    }

    fn new(
        instance: Arc<Instance>,
        physical: Physical,
        api: Logical,
        queue: vk::Queue,
    ) -> Result<Arc<Self>, GpuError> {
        let allocator = Allocator::new(&AllocatorCreateDesc {
            instance: instance.api.clone(),
            device: api.clone(),
            physical_device: physical.handle,
            debug_settings: Default::default(),
            buffer_device_address: false,
            allocation_sizes: AllocationSizes::new(BLOCK_BYTES, BLOCK_BYTES),
        });
        Ok(Arc::new(Self {
            allocator: Mutex::new(allocator.during(TASK)?),
            api,
            queue: Mutex::new(queue),
            physical,
            instance,
        }))
    }

    pub fn allocator(&self) -> MutexGuard<'_, Allocator> {
        self.allocator.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Takes charge of the object that a `create_` call of this device returned.
    pub fn own<T: Destroy>(
        self: &Arc<Self>,
        made: Result<T, vk::Result>,
        task: &'static str,
    ) -> Result<Owned<T>, GpuError> {
        Ok(Owned { handle: made.during(task)?, context: self.clone() })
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
    QueryPool => destroy_query_pool,
    Sampler => destroy_sampler,
    ShaderModule => destroy_shader_module,
}

/// An object that is destroyed when this is dropped. Submissions keep those that they use.
pub(crate) struct Owned<T: Destroy> {
    handle: T,
    pub context: Arc<Context>,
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
        unsafe { self.handle.destroy(&self.context.api) };
    }
}
