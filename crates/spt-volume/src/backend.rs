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

/// How to start a back end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct BackendOptions {
    /// Which.
    pub choice: BackendChoice,
    /// The most bytes of a device's memory to use; by default half.
    pub gpu_memory: Option<u64>,
}

impl BackendOptions {
    /// Starts the back end.
    ///
    /// # Errors
    /// If Vulkan is asked for by name and has no device.
    pub fn open(self) -> Result<Box<dyn Backend>, Error> {
        #[cfg(feature = "vulkan")]
        if let Some(gpu) = self.on_vulkan(spt_vulkan::VulkanBackend::new)? {
            return Ok(Box::new(gpu));
        }
        Ok(Box::new(CpuBackend::new()))
    }

    /// What `open` makes on the chosen device, unless the CPU is to be used.
    #[cfg(feature = "vulkan")]
    pub(crate) fn on_vulkan<T>(
        self,
        open: impl FnOnce(spt_vulkan::VulkanOptions) -> Result<T, spt_vulkan::VulkanError>,
    ) -> Result<Option<T>, Error> {
        use spt_vulkan::{DeviceChoice, VulkanOptions};
        let open = |device| open(VulkanOptions { device, memory: self.gpu_memory, ..Default::default() });
        Ok(match self.choice {
            BackendChoice::Vulkan => Some(open(DeviceChoice::Any).map_err(spt_render::RenderError::from)?),
            BackendChoice::Automatic => open(DeviceChoice::Hardware).ok(),
            BackendChoice::Cpu => None,
        })
    }
}
