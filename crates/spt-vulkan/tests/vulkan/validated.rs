//! A Vulkan device that fails its test on any message of the validation layer.

use spt_gpu::Gpu;
use spt_vulkan::{DeviceChoice, VulkanOptions};
use std::sync::Mutex;

/// It is dropped after the device has closed, so objects that leak are reported too.
#[derive(Default)]
struct Silence(Mutex<Vec<String>>);

impl Silence {
    fn hear(&self, message: &str) {
        self.0.lock().unwrap().push(message.into());
    }
}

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

/// The best device, of whose memory so much may be used.
pub fn gpu(memory: Option<u64>) -> Gpu {
    let silence = Silence::default();
    let validation = Some(Box::new(move |message: &str| silence.hear(message)) as _);
    VulkanOptions { device: DeviceChoice::Any, memory, validation, ..Default::default() }.try_into().unwrap()
}
