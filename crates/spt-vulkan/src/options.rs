//! Finding devices, and opening one.

use crate::context::Context;
use crate::device::VulkanDevice;
use crate::instance::{Instance, ValidationSink, surely_has_no_gpu};
use crate::physical::Physical;
use spt_gpu::{Adapter, DeviceKind, Gpu, GpuChoice, GpuError};
use std::sync::Arc;

/// Which kinds of device will do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum DeviceChoice {
    /// Only a GPU.
    #[default]
    Hardware,
    /// A software driver too.
    Any,
}

/// How to open a device.
#[derive(Default)]
pub struct VulkanOptions {
    /// Which kinds of device will do.
    pub device: DeviceChoice,
    /// Which of those to take.
    pub gpu: GpuChoice,
    /// The most bytes of device memory to use; by default half of it. It is taken only as it is needed.
    pub memory: Option<u64>,
    /// Turns the Khronos validation layer on, with its checks of synchronisation.
    pub validation: Option<ValidationSink>,
}

impl TryFrom<VulkanOptions> for Gpu {
    type Error = GpuError;

    /// Opens the first device that `options` allow and that works.
    fn try_from(options: VulkanOptions) -> Result<Self, GpuError> {
        let found = adapters(options.device, options.validation)?;
        Self::open_first(options.gpu.order(found)?, options.memory)
    }
}

/// The devices that can run the shaders.
///
/// # Errors
/// [`GpuError::Unavailable`] if there is none, with the reason for each that was refused. That is quickly found out
/// on a machine with no GPU.
pub fn adapters(choice: DeviceChoice, validation: Option<ValidationSink>) -> Result<Vec<Adapter>, GpuError> {
    if choice == DeviceChoice::Hardware && surely_has_no_gpu() {
        return Err(GpuError::Unavailable("this machine shows none".into()));
    }
    let instance = Arc::new(Instance::new(validation)?);
    // SAFETY: the instance is alive.
    let handles = unsafe { instance.api.enumerate_physical_devices() }.unwrap_or_default();
    let mut found = Vec::new();
    let mut refusals = Vec::new();
    for handle in handles {
        match Physical::examine(&instance.api, handle) {
            Ok(physical)
                if choice == DeviceChoice::Hardware && physical.facts.kind == DeviceKind::Software =>
            {
                refusals.push(format!("{} is a software driver", physical.facts.name));
            }
            Ok(physical) => {
                let instance = instance.clone();
                found.push(Adapter {
                    facts: physical.facts.clone(),
                    open: Box::new(|| Ok(Arc::new(VulkanDevice::new(Context::open(instance, physical)?)?))),
                });
            }
            Err(why) => refusals.push(why),
        }
    }
    match (found.is_empty(), refusals.is_empty()) {
        (false, _) => Ok(found),
        (true, false) => Err(GpuError::Unavailable(refusals.join("; "))),
        (true, true) => Err(GpuError::Unavailable("no Vulkan driver found one".into())),
    }
}
