//! Stores on the Vulkan back end, under the validation layer.

#![cfg(feature = "vulkan")]

#[path = "../../spt-render/tests/suite/fixtures.rs"]
mod fixtures;
#[path = "render_suite/mod.rs"]
mod suite;
#[path = "../../spt-vulkan/tests/vulkan/validated.rs"]
mod validated;

fn backend() -> Box<dyn spt_render::Backend> {
    Box::new(spt_vulkan::VulkanBackend::on(validated::gpu(None)))
}

suite!(#[ignore = "needs a Vulkan driver and the validation layer"]);
