//! The Vulkan back end against the oracle and the CPU, under the validation layer.

mod embedded;
#[path = "../../../spt-gpu/tests/shared/mod.rs"]
mod shared;
#[path = "../../../spt-render/tests/suite/mod.rs"]
mod suite;
mod validated;

use spt_vulkan::{VulkanBackend, VulkanError, VulkanOptions};
use validated::gpu;

fn backend() -> Box<dyn spt_render::Backend> {
    Box::new(VulkanBackend::on(gpu(None)))
}

suite!(#[ignore = "needs a Vulkan driver and the validation layer"]);

#[test]
fn asking_for_hardware_never_gives_a_software_driver() {
    match VulkanBackend::new(VulkanOptions::default()) {
        Ok(backend) => assert!(backend.is_hardware()),
        Err(error) => assert!(matches!(error, VulkanError::Unavailable(_)), "{error}"),
    }
}
