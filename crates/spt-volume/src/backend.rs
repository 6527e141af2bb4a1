//! Choosing what marches the rays.

use crate::Error;
use spt_render::{Backend, CpuBackend};

/// Which back end to render on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum BackendChoice {
    /// A hardware GPU if there is one, else the CPU.
    #[default]
    Automatic,
    /// The SIMD ray caster, on the caller's rayon pool.
    Cpu,
    /// The best Vulkan device, even a software driver.
    #[cfg(feature = "vulkan")]
    Vulkan,
}

/// Starts a back end that uses at most `gpu_memory` bytes of a device's memory, by default half.
///
/// # Errors
/// If Vulkan is asked for by name and has no device.
#[cfg_attr(not(feature = "vulkan"), allow(unused_variables))]
pub fn open_backend(choice: BackendChoice, gpu_memory: Option<u64>) -> Result<Box<dyn Backend>, Error> {
    #[cfg(feature = "vulkan")]
    {
        use spt_vulkan::{DeviceChoice, VulkanBackend, VulkanOptions};
        let open =
            |device| VulkanBackend::new(VulkanOptions { device, memory: gpu_memory, ..Default::default() });
        match choice {
            BackendChoice::Vulkan => {
                return Ok(Box::new(open(DeviceChoice::Any).map_err(spt_render::RenderError::from)?));
            }
            BackendChoice::Automatic if let Ok(gpu) = open(DeviceChoice::Hardware) => {
                return Ok(Box::new(gpu));
            }
            BackendChoice::Automatic | BackendChoice::Cpu => {}
        }
    }
    Ok(Box::new(CpuBackend::new()))
}
