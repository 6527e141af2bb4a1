//! What a wgpu device can do.

use spt_gpu::{DeviceKind, Facts, Format};
use wgpu::{AdapterInfo, DeviceType, Features, Limits};

/// With these, `R16Unorm` can be interpolated, and written if the adapter says so.
pub(crate) const FILTERING: Features =
    Features::TEXTURE_FORMAT_16BIT_NORM.union(Features::TEXTURE_ADAPTER_SPECIFIC_FORMAT_FEATURES);
/// wgpu does not tell how much memory a device has. This is a modest guess, of which half is used by default.
const GUESSED_MEMORY: u64 = 8 << 30;
/// Nor how large a texture may be. No driver allows less.
const MAX_TEXTURE_BYTES: u64 = 2 << 30;

/// Whether a pool of [`Format::Filtered`] would work on `adapter`.
pub(crate) fn can_filter(adapter: &wgpu::Adapter) -> bool {
    let format = adapter.get_texture_format_features(wgpu::TextureFormat::R16Unorm);
    let needed =
        wgpu::TextureFormatFeatureFlags::FILTERABLE | wgpu::TextureFormatFeatureFlags::STORAGE_WRITE_ONLY;
    adapter.features().contains(FILTERING) && format.flags.contains(needed)
}

pub(crate) fn facts(info: AdapterInfo, limits: &Limits, features: Features, pool_format: Format) -> Facts {
    let flat = limits.max_texture_dimension_2d;
    Facts {
        name: format!("{} (wgpu)", info.name),
        kind: match info.device_type {
            DeviceType::Cpu => DeviceKind::Software,
            DeviceType::IntegratedGpu => DeviceKind::Integrated,
            _ => DeviceKind::Discrete,
        },
        // Metal gives no PCI number.
        vendor: if info.name.starts_with("Apple") { Facts::APPLE } else { info.vendor },
        memory: GUESSED_MEMORY,
        max_allocation: MAX_TEXTURE_BYTES,
        max_binding: limits.max_storage_buffer_binding_size.min(limits.max_buffer_size),
        max_storage_buffers: limits.max_storage_buffers_per_shader_stage,
        pool_format,
        max_pool_size: [flat, flat, limits.max_texture_array_layers],
        subgroup_size: info.subgroup_max_size,
        has_clock: features.contains(Features::TIMESTAMP_QUERY),
    }
}
