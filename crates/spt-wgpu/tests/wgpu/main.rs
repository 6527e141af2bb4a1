//! The wgpu back end against the oracle and the CPU.
//!
//! The tests run on a device with no features and the default limits, as an application has. Those whose names start
//! with `own_` run on one that the crate has opened.

mod embedded;
#[path = "../../../spt-gpu/tests/shared/mod.rs"]
mod shared;
#[path = "../../../spt-render/tests/suite/mod.rs"]
mod suite;

use spt_gpu::Gpu;
use spt_wgpu::{WgpuBackend, WgpuOptions};

/// wgpu logs what the Vulkan validation layer says. It would catch a panic, so a message aborts the tests.
struct Intolerant;

impl log::Log for Intolerant {
    fn enabled(&self, metadata: &log::Metadata<'_>) -> bool {
        metadata.level() == log::Level::Error
    }

    fn log(&self, record: &log::Record<'_>) {
        let message = record.args().to_string();
        if self.enabled(record.metadata()) && message.starts_with("VALIDATION") {
            eprintln!("{message}");
            std::process::abort();
        }
    }

    fn flush(&self) {}
}

fn default_device() -> (wgpu::Device, wgpu::Queue) {
    if log::set_logger(&Intolerant).is_ok() {
        log::set_max_level(log::LevelFilter::Error);
    }
    let mut settings = wgpu::InstanceDescriptor::new_without_display_handle();
    settings.flags = wgpu::InstanceFlags::debugging();
    let adapter =
        pollster::block_on(wgpu::Instance::new(settings).request_adapter(&Default::default())).unwrap();
    pollster::block_on(adapter.request_device(&Default::default())).unwrap()
}

fn gpu(memory: Option<u64>) -> Gpu {
    if std::thread::current().name().is_some_and(|test| test.starts_with("own_")) {
        return WgpuOptions { allows_software: true, memory, ..Default::default() }.try_into().unwrap();
    }
    let (device, queue) = default_device();
    spt_wgpu::share(&device, &queue, memory)
}

fn backend() -> Box<dyn spt_render::Backend> {
    Box::new(WgpuBackend::on(gpu(None)))
}

suite!(#[ignore = "needs a GPU or a software driver"]);

#[test]
#[ignore = "needs a GPU or a software driver"]
fn own_device_matches_the_oracle() {
    suite::every_mode_matches_the_oracle();
    suite::several_passes_give_the_picture_of_one();
}

#[test]
#[ignore = "needs a GPU or a software driver"]
fn a_device_that_is_destroyed_gives_an_error() {
    use suite::fixtures::*;
    let (device, queue) = default_device();
    let backend = Box::new(WgpuBackend::on(spt_wgpu::share(&device, &queue, None)));
    let mut renderer = renderer_on(backend, &volume([9; 3], waves), exact());
    renderer.render(&Default::default(), 0).unwrap();
    device.destroy();
    let outcome = renderer.render(&Default::default(), 0);
    assert!(matches!(outcome, Err(spt_render::RenderError::Backend(_))));
}
