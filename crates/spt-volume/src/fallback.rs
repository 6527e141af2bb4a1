//! A GPU that nobody asked for by name, and that gives way to the CPU if it fails.

use spt_core::NodeId;
use spt_render::backend::{BricksWanted, Filling, PageTable, Pass, Picture, Reservation, Survey, View};
use spt_render::{Backend, CpuBackend, RenderError};
use spt_vulkan::VulkanError;

pub(crate) struct Fallback {
    current: Box<dyn Backend>,
    is_on_gpu: bool,
    notice: Option<String>,
}

impl Fallback {
    /// Starts on the `gpu` if that opened. Unless the machine `has_gpu`, finding none is not worth a word.
    pub fn new(gpu: Result<impl Backend + 'static, VulkanError>, has_gpu: bool) -> Self {
        match gpu {
            Ok(gpu) => Self { current: Box::new(gpu), is_on_gpu: true, notice: None },
            Err(VulkanError::Unavailable(_)) if !has_gpu => Self::on_cpu(None),
            Err(cause) => Self::on_cpu(Some(format!(
                "drawing on the CPU, since the GPU has no usable driver ({cause})"
            ))),
        }
    }

    fn on_cpu(notice: Option<String>) -> Self {
        Self { current: Box::new(CpuBackend::new()), is_on_gpu: false, notice }
    }
}

impl Backend for Fallback {
    fn name(&self) -> &str {
        self.current.name()
    }

    fn reserve(&mut self, request: &Reservation) -> Result<usize, RenderError> {
        self.current.reserve(request)
    }

    fn write(&self, slot: u32, shape: [usize; 3], samples: &[u16]) -> Result<(), RenderError> {
        self.current.write(slot, shape, samples)
    }

    fn survey(&mut self, wanted: &BricksWanted<'_>) -> Result<Option<Survey>, RenderError> {
        self.current.survey(wanted)
    }

    fn fill(&mut self, bricks: &[(NodeId, Filling)]) -> Result<(), RenderError> {
        self.current.fill(bricks)
    }

    fn march(&mut self, view: &View, table: &PageTable, pass: Pass) -> Result<(), RenderError> {
        self.current.march(view, table, pass)
    }

    fn take_picture(&mut self) -> Result<Picture, RenderError> {
        self.current.take_picture()
    }

    fn recover(&mut self, error: &RenderError) -> bool {
        let recovers =
            self.is_on_gpu && matches!(error, RenderError::Backend(cause) if cause.is::<VulkanError>());
        if recovers {
            *self = Self::on_cpu(Some(format!(
                "drawing on the CPU from here on, since {} failed ({error})",
                self.name()
            )));
        }
        recovers
    }

    fn take_notice(&mut self) -> Option<String> {
        self.notice.take()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_driver_is_told_of_once_and_only_where_there_is_a_gpu() {
        let none = || Err::<CpuBackend, _>(VulkanError::Unavailable("no driver is installed".into()));
        assert_eq!(Fallback::new(none(), false).take_notice(), None);
        let mut backend = Fallback::new(none(), true);
        assert!(backend.take_notice().unwrap().contains("no driver is installed"));
        assert_eq!(backend.take_notice(), None);
    }

    #[test]
    fn only_a_failure_of_the_device_is_recovered_from_and_only_once() {
        let mut backend = Fallback::new(Ok(CpuBackend::new()), true);
        let lost = VulkanError::DeviceLost { task: "drawing" }.into();
        assert!(!backend.recover(&RenderError::Scene("no such channel".into())));
        assert!(backend.recover(&lost));
        assert!(!backend.recover(&lost));
    }
}
