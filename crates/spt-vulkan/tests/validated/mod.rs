//! A Vulkan back end that fails its test on any message of the validation layer.

use spt_render::RenderError;
use spt_render::backend::{Backend, PageTable, Pass, Picture, Reservation, View};
use spt_vulkan::{DeviceChoice, VulkanBackend, VulkanOptions};
use std::sync::{Arc, Mutex};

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

    fn write(&self, slot: u32, shape: [usize; 3], samples: &[u16]) -> Result<(), RenderError> {
        self.0.write(slot, shape, samples)
    }

    fn march(&mut self, view: &View, table: &PageTable, pass: Pass) -> Result<(), RenderError> {
        self.0.march(view, table, pass)
    }

    fn take_picture(&mut self) -> Result<Picture, RenderError> {
        self.0.take_picture()
    }
}

pub fn with_memory(memory: Option<u64>) -> Box<dyn Backend> {
    let messages = Arc::new(Mutex::new(Vec::new()));
    let log = messages.clone();
    let validation = Box::new(move |message: &str| log.lock().unwrap().push(message.to_owned()));
    let options = VulkanOptions { device: DeviceChoice::Any, memory, validation: Some(validation) };
    Box::new(Validated(VulkanBackend::new(options).unwrap(), Silence(messages)))
}
