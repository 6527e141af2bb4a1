//! What a physical device can do.

use ash::{ext, khr, vk};
use spt_gpu::{DeviceKind, Facts, Format};
use std::ffi::CStr;

/// A device that can run the shaders.
pub(crate) struct Physical {
    pub handle: vk::PhysicalDevice,
    pub facts: Facts,
    pub queue_family: u32,
    /// Nanoseconds in a tick of its clock.
    pub tick: f64,
    /// The bits of a timestamp that count.
    pub timestamp_bits: u32,
    /// Whether it sits on top of another API, and must be opened with the extension that says so.
    pub is_subset: bool,
    /// Its largest local heap, if its driver tells how much of that is free.
    budgeted_heap: Option<usize>,
}

impl Physical {
    /// Describes `handle`, which is a device of `instance`, or says what it lacks.
    pub fn examine(instance: &ash::Instance, handle: vk::PhysicalDevice) -> Result<Self, String> {
        // SAFETY: this and the calls below only query a device of this instance.
        let properties = unsafe { instance.get_physical_device_properties(handle) };
        let name = properties.device_name_as_c_str().unwrap_or_default().to_string_lossy().into_owned();
        if properties.api_version < vk::API_VERSION_1_1 {
            return Err(format!("{name} does not have Vulkan 1.1"));
        }
        // SAFETY: as above.
        let families = unsafe { instance.get_physical_device_queue_family_properties(handle) };
        let queue_family = families
            .iter()
            .position(|family| family.queue_flags.contains(vk::QueueFlags::COMPUTE))
            .ok_or_else(|| format!("{name} has no compute queue"))?;
        let timestamp_bits = families[queue_family].timestamp_valid_bits;

        let mut subgroups = vk::PhysicalDeviceSubgroupProperties::default();
        let mut allocations = vk::PhysicalDeviceMaintenance3Properties::default();
        let mut more =
            vk::PhysicalDeviceProperties2::default().push_next(&mut subgroups).push_next(&mut allocations);
        // SAFETY: the instance and the device both have Vulkan 1.1.
        unsafe { instance.get_physical_device_properties2(handle, &mut more) };
        // SAFETY: as above.
        let memory = unsafe { instance.get_physical_device_memory_properties(handle) };
        let heaps = memory.memory_heaps_as_slice().iter().enumerate();
        let (heap, &vk::MemoryHeap { size, .. }) = heaps
            .filter(|(_, heap)| heap.flags.contains(vk::MemoryHeapFlags::DEVICE_LOCAL))
            .max_by_key(|(_, heap)| heap.size)
            .ok_or_else(|| format!("{name} has no memory of its own"))?;
        // SAFETY: as above.
        let extensions =
            unsafe { instance.enumerate_device_extension_properties(handle) }.unwrap_or_default();
        let has = |name: &CStr| extensions.iter().any(|found| found.extension_name_as_c_str() == Ok(name));

        let limits = properties.limits;
        let side = limits.max_image_dimension2_d;
        let facts = Facts {
            name,
            kind: match properties.device_type {
                vk::PhysicalDeviceType::CPU => DeviceKind::Software,
                vk::PhysicalDeviceType::INTEGRATED_GPU => DeviceKind::Integrated,
                _ => DeviceKind::Discrete,
            },
            vendor: properties.vendor_id,
            memory: size,
            max_allocation: allocations.max_memory_allocation_size,
            max_binding: allocations.max_memory_allocation_size.min(limits.max_storage_buffer_range.into()),
            max_storage_buffers: limits.max_per_stage_descriptor_storage_buffers,
            pool_format: if filters_16_bits(instance, handle) { Format::Filtered } else { Format::Paired },
            max_pool_size: [side, side, limits.max_image_array_layers],
            subgroup_size: subgroups.subgroup_size,
            has_clock: timestamp_bits > 0,
        };
        Ok(Self {
            handle,
            facts,
            queue_family: queue_family as u32,
            tick: limits.timestamp_period.into(),
            timestamp_bits,
            is_subset: has(khr::portability_subset::NAME),
            budgeted_heap: has(ext::memory_budget::NAME).then_some(heap),
        })
    }

    /// How much more of its largest heap the driver would let this process have.
    pub fn free_memory(&self, instance: &ash::Instance) -> Option<u64> {
        let heap = self.budgeted_heap?;
        let mut budget = vk::PhysicalDeviceMemoryBudgetPropertiesEXT::default();
        let mut memory = vk::PhysicalDeviceMemoryProperties2::default().push_next(&mut budget);
        // SAFETY: the device offers the extension, which a query of a physical device does not need enabled.
        unsafe { instance.get_physical_device_memory_properties2(self.handle, &mut memory) };
        Some(budget.heap_budget[heap].saturating_sub(budget.heap_usage[heap]))
    }
}

/// Whether shaders can write and interpolate `R16_UNORM`. That takes no feature of the device, only this support.
fn filters_16_bits(instance: &ash::Instance, handle: vk::PhysicalDevice) -> bool {
    use vk::FormatFeatureFlags as Can;
    // SAFETY: it only queries a device of this instance.
    let format = unsafe { instance.get_physical_device_format_properties(handle, vk::Format::R16_UNORM) };
    let needed =
        Can::SAMPLED_IMAGE_FILTER_LINEAR | Can::STORAGE_IMAGE | Can::TRANSFER_SRC | Can::TRANSFER_DST;
    format.optimal_tiling_features.contains(needed)
}
