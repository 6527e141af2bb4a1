//! A driver that fails gives errors that the caller can tell apart, and leaves nothing to wait for.

use crate::device::Device;
use crate::{DeviceChoice, VulkanBackend, VulkanError, VulkanOptions};
use ash::vk;
use spt_core::{ArraySource, SourceBricks};
use spt_render::backend::{Backend, Link, PageTable, Pass, Picture, Reservation, View};
use spt_render::{RenderError, RenderOptions, Renderer, Scene};
use std::sync::Arc;

/// The errors of two frames on a device whose functions `sabotage` has changed.
fn failures(sabotage: impl FnOnce(&mut ash::DeviceFnV1_0)) -> [VulkanError; 2] {
    let mut device = Device::open(VulkanOptions { device: DeviceChoice::Any, ..Default::default() }).unwrap();
    let api = &mut Arc::get_mut(&mut device).unwrap().api.api;
    let mut functions = api.fp_v1_0().clone();
    sabotage(&mut functions);
    *api = ash::Device::from_parts_1_3(
        api.handle(),
        functions,
        api.fp_v1_1().clone(),
        api.fp_v1_2().clone(),
        api.fp_v1_3().clone(),
    );

    errors_of(Box::new(VulkanBackend::on(device, None, None).unwrap()))
}

fn errors_of(backend: Box<dyn Backend>) -> [VulkanError; 2] {
    let field = ndarray::Array3::from_shape_fn([9; 3], |(z, y, x)| (z * y * x) as f32);
    let source = Arc::new(SourceBricks::new(ArraySource::volume(field).unwrap(), 1 << 24).unwrap());
    let mut renderer =
        Renderer::new(source, backend, RenderOptions { size: [16; 2], ..Default::default() }).unwrap();
    [(); 2].map(|()| match renderer.render(&Scene::default(), 0) {
        Err(RenderError::Backend(cause)) => *cause.downcast().unwrap(),
        other => panic!("{other:?}"),
    })
}

#[test]
#[ignore = "needs a Vulkan device"]
fn a_lost_device_is_an_error() {
    extern "system" fn lost(_: vk::Queue, _: u32, _: *const vk::SubmitInfo<'_>, _: vk::Fence) -> vk::Result {
        vk::Result::ERROR_DEVICE_LOST
    }
    let errors = failures(|functions| functions.queue_submit = lost);
    assert!(errors.iter().all(|error| matches!(error, VulkanError::DeviceLost { .. })), "{errors:?}");
}

#[test]
#[ignore = "needs a Vulkan device"]
fn exhausted_memory_is_an_error() {
    extern "system" fn full(
        _: vk::Device,
        _: vk::Image,
        _: vk::DeviceMemory,
        _: vk::DeviceSize,
    ) -> vk::Result {
        vk::Result::ERROR_OUT_OF_DEVICE_MEMORY
    }
    let errors = failures(|functions| functions.bind_image_memory = full);
    assert!(errors.iter().all(|error| matches!(error, VulkanError::OutOfMemory { .. })), "{errors:?}");
}

#[test]
#[ignore = "needs a Vulkan device"]
fn work_that_never_ran_is_an_error() {
    extern "system" fn skipped(_: vk::CommandBuffer, _: u32, _: u32, _: u32) {}
    let errors = failures(|functions| functions.cmd_dispatch = skipped);
    assert!(errors.iter().all(|error| matches!(error, VulkanError::NeverRan)), "{errors:?}");
}

/// Spoils each page table on its way to the device.
struct Spoiler(VulkanBackend, fn(&mut PageTable));

impl Backend for Spoiler {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn reserve(&mut self, request: &Reservation) -> Result<usize, RenderError> {
        self.0.reserve(request)
    }

    fn write(&self, slot: u32, shape: [usize; 3], samples: &[u16]) -> Result<(), RenderError> {
        self.0.write(slot, shape, samples)
    }

    fn march(&mut self, view: &View, table: &PageTable, pass: Pass) -> Result<(), RenderError> {
        let mut table = table.clone();
        self.1(&mut table);
        self.0.march(view, &table, pass)
    }

    fn take_picture(&mut self) -> Result<Picture, RenderError> {
        self.0.take_picture()
    }
}

#[test]
#[ignore = "needs a Vulkan device"]
fn a_page_table_that_leads_astray_is_refused() {
    let spoilers: [fn(&mut PageTable); 6] = [
        |table| table.root = Link(Link::DRAWN | Link::PAGE | 9),
        |table| table.root = Link(Link::DRAWN | Link::BRANCH | 9),
        |table| {
            table.root = Link(Link::DRAWN | Link::BRANCH | table.branches.len() as u32);
            table.branches.push(spt_render::backend::Branch { split: [1.0; 3], children: [table.root; 8] });
        },
        |table| table.pages.fill(9),
        |table| table.bricks.last_mut().unwrap().slots = [u32::MAX; 2],
        |table| table.bricks.last_mut().unwrap().cells = [999; 3],
    ];
    for spoil in spoilers {
        let backend =
            VulkanBackend::new(VulkanOptions { device: DeviceChoice::Any, ..Default::default() }).unwrap();
        let errors = errors_of(Box::new(Spoiler(backend, spoil)));
        assert!(errors.iter().all(|error| matches!(error, VulkanError::PageTable(_))), "{errors:?}");
    }
}
