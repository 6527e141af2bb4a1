//! Device memory, and buffers in it.

use crate::VulkanError;
use crate::device::{Device, Owned};
use crate::error::During;
use ash::vk;
use gpu_allocator::MemoryLocation;
use gpu_allocator::vulkan::{Allocation, AllocationCreateDesc, AllocationScheme};
use std::sync::Arc;

/// An allocation that is freed when this is dropped.
pub(crate) struct Memory {
    pub allocation: Allocation,
    device: Arc<Device>,
}

impl Memory {
    /// `linear` is false for an image.
    pub fn new(
        device: &Arc<Device>,
        requirements: vk::MemoryRequirements,
        location: MemoryLocation,
        linear: bool,
        task: &'static str,
    ) -> Result<Self, VulkanError> {
        let allocation_scheme = AllocationScheme::GpuAllocatorManaged;
        let request = AllocationCreateDesc { name: task, requirements, location, linear, allocation_scheme };
        Ok(Self { allocation: device.allocator().allocate(&request).during(task)?, device: device.clone() })
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        // It fails only for an allocation that is not the allocator's.
        let _ = self.device.allocator().free(std::mem::take(&mut self.allocation));
    }
}

pub(crate) struct Buffer {
    pub handle: Owned<vk::Buffer>,
    memory: Memory,
    pub len: u64,
}

impl Buffer {
    /// A buffer of `len` bytes that can be copied to and from, and bound to a shader.
    pub fn new(device: &Arc<Device>, len: u64, location: MemoryLocation) -> Result<Self, VulkanError> {
        use vk::BufferUsageFlags as Usage;
        const TASK: &str = "making a buffer";
        if len > device.facts.max_allocation {
            return Err(VulkanError::Limit(format!("hold a buffer of {} MiB", len >> 20)));
        }
        let usage = Usage::TRANSFER_SRC | Usage::TRANSFER_DST | Usage::STORAGE_BUFFER | Usage::UNIFORM_BUFFER;
        let info = vk::BufferCreateInfo::default().size(len.max(4)).usage(usage);
        // SAFETY: the size is not 0, and is within the device's limit.
        let handle = device.own(unsafe { device.api.create_buffer(&info, None) }, TASK)?;
        // SAFETY: the buffer is this device's.
        let requirements = unsafe { device.api.get_buffer_memory_requirements(*handle) };
        let memory = Memory::new(device, requirements, location, true, TASK)?;
        // SAFETY: the memory meets the buffer's requirements, and is freed after it is destroyed.
        unsafe {
            device.api.bind_buffer_memory(*handle, memory.allocation.memory(), memory.allocation.offset())
        }
        .during(TASK)?;
        Ok(Self { handle, memory, len })
    }

    /// The contents of a buffer that the host can see, which no command may be using.
    pub fn bytes(&mut self) -> &mut [u8] {
        &mut self.memory.allocation.mapped_slice_mut().expect("host-visible memory is mapped")
            [..self.len as usize]
    }
}
