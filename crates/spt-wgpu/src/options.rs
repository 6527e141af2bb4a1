//! Finding devices, and opening one.

use crate::device::WgpuDevice;
use crate::facts::{FILTERING, can_filter, facts};
use spt_gpu::{Adapter, DeviceKind, Format, Gpu, GpuChoice, GpuError};
use std::sync::Arc;
use wgpu::Features;

/// How to open a device.
#[derive(Clone, Debug, Default)]
pub struct WgpuOptions {
    /// Whether a software driver will do. The CPU back end is faster than any.
    pub allows_software: bool,
    /// Which device to take.
    pub gpu: GpuChoice,
    /// The most bytes of device memory to use; by default 4 GiB, since wgpu does not tell how much there is. It is
    /// taken only as it is needed.
    pub memory: Option<u64>,
}

impl TryFrom<WgpuOptions> for Gpu {
    type Error = GpuError;

    /// Opens the first device that `options` allow and that works.
    fn try_from(options: WgpuOptions) -> Result<Self, GpuError> {
        Self::open_first(options.gpu.order(adapters(options.allows_software)?)?, options.memory)
    }
}

/// An application's device, for drawing whole pictures beside its own work. It needs no feature or raised limit.
///
/// Of its memory `allowed` bytes may be used; by default 4 GiB.
pub fn share(device: &wgpu::Device, queue: &wgpu::Queue, allowed: Option<u64>) -> Gpu {
    Gpu::new(Arc::new(WgpuDevice::borrowed(device, queue)), allowed)
}

/// The devices that Vulkan, Metal and DirectX 12 offer, with software drivers if that is allowed.
///
/// # Errors
/// [`GpuError::Unavailable`] if there is none.
pub fn adapters(allows_software: bool) -> Result<Vec<Adapter>, GpuError> {
    let mut settings = wgpu::InstanceDescriptor::new_without_display_handle();
    // A debug build would otherwise ask for validation layers that users do not have.
    settings.flags = wgpu::InstanceFlags::empty().with_env();
    let offered =
        pollster::block_on(wgpu::Instance::new(settings).enumerate_adapters(wgpu::Backends::PRIMARY));
    let found: Vec<_> = offered
        .into_iter()
        .map(describe)
        .filter(|adapter| allows_software || adapter.facts.kind != DeviceKind::Software)
        .collect();
    if found.is_empty() { Err(GpuError::Unavailable("wgpu found none".into())) } else { Ok(found) }
}

fn describe(adapter: wgpu::Adapter) -> Adapter {
    let (pool_format, filtering) = match can_filter(&adapter) {
        true => (Format::Filtered, FILTERING),
        false => (Format::Paired, Features::empty()),
    };
    let request = wgpu::DeviceDescriptor {
        required_features: filtering | (adapter.features() & Features::TIMESTAMP_QUERY),
        required_limits: adapter.limits(),
        memory_hints: wgpu::MemoryHints::MemoryUsage,
        ..Default::default()
    };
    let facts = facts(adapter.get_info(), &request.required_limits, request.required_features, pool_format);
    Adapter {
        facts: facts.clone(),
        open: Box::new(move || match pollster::block_on(adapter.request_device(&request)) {
            Ok((device, queue)) => Ok(Arc::new(WgpuDevice::owned(device, queue, facts))),
            Err(error) => Err(GpuError::Driver { task: "opening the device", cause: error.to_string() }),
        }),
    }
}
