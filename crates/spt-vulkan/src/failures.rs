//! A driver that fails gives errors that the caller can tell apart, and leaves nothing to wait for.

use crate::context::Context;
use crate::device::VulkanDevice;
use crate::instance::Instance;
use crate::physical::Physical;
use crate::{VulkanBackend, VulkanError};
use ash::vk;
use spt_core::{ArraySource, SourceBricks};
use spt_render::{RenderError, RenderOptions, Renderer, Scene};
use std::sync::Arc;

/// The errors of two frames on a device whose functions `sabotage` has changed.
fn failures(sabotage: impl FnOnce(&mut ash::DeviceFnV1_0)) -> [VulkanError; 2] {
    let instance = Arc::new(Instance::new(None).unwrap());
    // SAFETY: the instance is alive.
    let handle = unsafe { instance.api.enumerate_physical_devices() }.unwrap()[0];
    let physical = Physical::examine(&instance.api, handle).unwrap();
    let mut context = Context::open(instance, physical).unwrap();
    let api = &mut Arc::get_mut(&mut context).unwrap().api.api;
    let mut functions = api.fp_v1_0().clone();
    sabotage(&mut functions);
    *api = ash::Device::from_parts_1_3(
        api.handle(),
        functions,
        api.fp_v1_1().clone(),
        api.fp_v1_2().clone(),
        api.fp_v1_3().clone(),
    );

    let device = Arc::new(VulkanDevice::new(context).unwrap());
    let backend = Box::new(VulkanBackend::on(spt_gpu::Gpu::new(device, None)));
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
