//! The Vulkan back end against the oracle, under the validation layer.

#[path = "../../spt-render/tests/suite/mod.rs"]
mod suite;

use spt_core::SourceBricks;
use spt_render::backend::{Backend, PageTable, Pass, Reservation, View};
use spt_render::{CpuBackend, Mode, RenderError, RenderOptions, Renderer, Scene};
use spt_vulkan::{DeviceChoice, VulkanBackend, VulkanError, VulkanOptions};
use std::sync::{Arc, Mutex};
use suite::fixtures::*;

/// Fails the test when it is dropped, if the validation layer has said anything.
struct Silence(Arc<Mutex<Vec<String>>>);

impl Drop for Silence {
    fn drop(&mut self) {
        let messages = self.0.lock().unwrap();
        assert!(
            messages.is_empty() || std::thread::panicking(),
            "{} messages, the first: {}",
            messages.len(),
            messages[0]
        );
    }
}

/// The device is closed first, so that objects that leak are reported too.
struct Validated(VulkanBackend, #[expect(dead_code, reason = "it acts when dropped")] Silence);

impl Backend for Validated {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn reserve(&mut self, request: &Reservation) -> Result<usize, RenderError> {
        self.0.reserve(request)
    }

    fn write(&mut self, slot: u32, shape: [usize; 3], samples: &[u16]) -> Result<(), RenderError> {
        self.0.write(slot, shape, samples)
    }

    fn march(&mut self, view: &View, table: &PageTable, pass: Pass<'_>) -> Result<(), RenderError> {
        self.0.march(view, table, pass)
    }
}

fn with_memory(memory: Option<u64>) -> Box<dyn Backend> {
    let messages = Arc::new(Mutex::new(Vec::new()));
    let log = messages.clone();
    let validation = Box::new(move |message: &str| log.lock().unwrap().push(message.to_owned()));
    let options = VulkanOptions { device: DeviceChoice::Any, memory, validation: Some(validation) };
    Box::new(Validated(VulkanBackend::new(options).unwrap(), Silence(messages)))
}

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
    let source = Arc::new(SourceBricks::new(volume(shape, waves), 1 << 20)?);
    Renderer::new(source, backend, RenderOptions { size, ..exact() })?.render(scene, 0)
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
