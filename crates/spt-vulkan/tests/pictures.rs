//! The Vulkan back end against the oracle, under the validation layer.

#[path = "../../spt-render/tests/suite/mod.rs"]
mod suite;
mod validated;

use spt_render::{Backend, CpuBackend, Mode, RenderError, RenderOptions, Scene};
use spt_vulkan::{VulkanBackend, VulkanError, VulkanOptions};
use suite::fixtures::*;
use validated::with_memory;

fn backend() -> Box<dyn Backend> {
    with_memory(None)
}

suite!(#[ignore = "needs a Vulkan driver and the validation layer"]);

fn draw_on(
    backend: Box<dyn Backend>,
    shape: [usize; 3],
    size: [usize; 2],
    scene: &Scene,
) -> Result<spt_render::Frame, RenderError> {
    renderer_on(backend, &volume(shape, waves), RenderOptions { size, ..exact() }).render(scene, 0)
}

#[test]
#[ignore = "needs a Vulkan driver and the validation layer"]
fn the_device_budget_is_met_with_passes_or_refused() {
    // More bricks than the staging ring holds.
    let draw = |memory| draw_on(with_memory(memory), [225, 225, 200], SIZE, &sparse(Mode::Composite));
    let (roomy, tight) = (draw(None).unwrap(), draw(Some(10 << 20)).unwrap());
    assert!(roomy.stats.passes == 1 && tight.stats.passes > 3);
    assert_eq!(roomy.image, tight.image);
    assert!(draw(Some(1 << 20)).unwrap_err().to_string().contains("GPU memory, and the budget is 1 MiB"));
}

#[test]
#[ignore = "needs a Vulkan driver and the validation layer"]
fn a_picture_in_several_bands_matches_the_cpu() {
    let scene = Scene { step: Some(8.0), ..sparse(Mode::Composite) };
    let [gpu, cpu] = [backend(), Box::new(CpuBackend::new())]
        .map(|backend| draw_on(backend, [40, 20, 30], [1701, 1300], &scene));
    assert_close(gpu.unwrap().image.view(), cpu.unwrap().image.view(), 50.0, &scene);
}

#[test]
fn asking_for_hardware_never_gives_a_software_driver() {
    match VulkanBackend::new(VulkanOptions::default()) {
        Ok(backend) => assert!(backend.is_hardware()),
        Err(error) => assert!(matches!(error, VulkanError::Unavailable(_)), "{error}"),
    }
}
