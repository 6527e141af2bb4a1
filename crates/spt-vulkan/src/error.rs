//! Vulkan's errors as ours.

use ash::vk;
use spt_gpu::GpuError;

/// Says what was being done when a call failed.
pub(crate) trait During<T> {
    fn during(self, task: &'static str) -> Result<T, GpuError>;
}

impl<T> During<T> for Result<T, vk::Result> {
    fn during(self, task: &'static str) -> Result<T, GpuError> {
        self.map_err(|code| match code {
            vk::Result::ERROR_DEVICE_LOST => GpuError::DeviceLost { task },
            vk::Result::ERROR_OUT_OF_DEVICE_MEMORY | vk::Result::ERROR_OUT_OF_HOST_MEMORY => {
                GpuError::OutOfMemory { task }
            }
            code => GpuError::Driver { task, cause: format!("{code:?}") },
        })
    }
}

impl<T> During<T> for gpu_allocator::Result<T> {
    fn during(self, task: &'static str) -> Result<T, GpuError> {
        self.map_err(|error| match error {
            gpu_allocator::AllocationError::OutOfMemory => GpuError::OutOfMemory { task },
            error => GpuError::Driver { task, cause: error.to_string() },
        })
    }
}
