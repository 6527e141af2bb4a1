//! Why a GPU could not be used.

use spt_render::RenderError;

/// A failure to find, set up or use a GPU. Each message is complete without its source.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages describe the fields")]
pub enum GpuError {
    /// There is no loader, no driver, or no device of the kind asked for.
    #[error("no GPU can be used: {0}")]
    Unavailable(String),
    /// Validation was asked for, and its layer is not installed.
    #[error("the Vulkan validation layer VK_LAYER_KHRONOS_validation is not installed")]
    NoValidationLayer,
    /// The device was reset or removed.
    #[error("the GPU was lost while {task}")]
    DeviceLost { task: &'static str },
    /// The driver has no memory left.
    #[error("the GPU ran out of memory while {task}")]
    OutOfMemory { task: &'static str },
    /// The picture and a few bricks do not fit the budget for device memory.
    #[error("the picture needs {} MiB of GPU memory, and the budget is {} MiB", needed.div_ceil(1 << 20), budget >> 20)]
    Budget { needed: u64, budget: u64 },
    /// The work is beyond a limit of the device.
    #[error("the GPU cannot {0}")]
    Limit(String),
    /// The driver reported success, but the work left no trace, as after some resets.
    #[error("the GPU accepted work that it never ran")]
    NeverRan,
    /// What was handed to `march` would have led its shaders astray.
    #[error("the page table is not valid: {0}")]
    PageTable(&'static str),
    /// The driver refused for another reason.
    #[error("the GPU's driver failed while {task}: {cause}")]
    Driver { task: &'static str, cause: String },
}

impl From<GpuError> for RenderError {
    fn from(error: GpuError) -> Self {
        Self::Backend(Box::new(error))
    }
}
