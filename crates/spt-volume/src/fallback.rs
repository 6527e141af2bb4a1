//! A GPU that nobody asked for by name. If it fails it gives way to the next, and the last to the CPU.

use spt_core::NodeId;
use spt_gpu::{Adapter, Gpu, GpuBackend, GpuError};
use spt_render::backend::{BricksWanted, Filling, PageTable, Pass, Picture, Reservation, Survey, View};
use spt_render::{Backend, CpuBackend, RenderError};

/// Makes the back end for a volume on a device.
type Make<'a> = dyn FnMut(&Gpu) -> Result<Box<dyn Backend>, GpuError> + 'a;

pub(crate) struct Fallback {
    current: Box<dyn Backend>,
    is_on_gpu: bool,
    untried: std::vec::IntoIter<Adapter>,
    gpu_memory: Option<u64>,
    notice: Option<String>,
}

impl Fallback {
    /// Starts on the first of `adapters` that opens, and on which `make` works.
    pub fn new(adapters: Vec<Adapter>, gpu_memory: Option<u64>, make: &mut Make<'_>) -> Self {
        let mut fallback = Self { untried: adapters.into_iter(), gpu_memory, ..Self::on_cpu(None) };
        if let Some(cause) = fallback.move_on(make) {
            fallback.notice = Some(format!("drawing on {}, since {cause}", fallback.place()));
        }
        fallback
    }

    /// The CPU, with the reason why a GPU that is there cannot be used.
    pub fn on_cpu(cause: Option<GpuError>) -> Self {
        Self {
            current: Box::new(CpuBackend::new()),
            is_on_gpu: false,
            untried: Vec::new().into_iter(),
            gpu_memory: None,
            notice: cause
                .map(|cause| format!("drawing on the CPU, since the GPU has no usable driver ({cause})")),
        }
    }

    /// Takes the next GPU that works, or else the CPU. Returns why the first that it tried does not.
    fn move_on(&mut self, make: &mut Make<'_>) -> Option<String> {
        self.current = Box::new(CpuBackend::new());
        self.is_on_gpu = false;
        let mut first_failure = None;
        for Adapter { facts, open } in self.untried.by_ref() {
            match open().and_then(|device| make(&Gpu::new(device, self.gpu_memory))) {
                Ok(backend) => {
                    self.current = backend;
                    self.is_on_gpu = true;
                    break;
                }
                Err(cause) => {
                    first_failure.get_or_insert(format!("{} has no usable driver ({cause})", facts.name));
                }
            }
        }
        first_failure
    }

    fn place(&self) -> &str {
        if self.is_on_gpu { self.name() } else { "the CPU" }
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
        if self.current.recover(error) {
            return true;
        }
        let has_failed =
            self.is_on_gpu && matches!(error, RenderError::Backend(cause) if cause.is::<GpuError>());
        if has_failed {
            let failed = self.name().to_owned();
            self.move_on(&mut |gpu| Ok(Box::new(GpuBackend::on(gpu.clone()))));
            self.notice =
                Some(format!("drawing on {} from here on, since {failed} failed ({error})", self.place()));
        }
        has_failed
    }

    fn take_notice(&mut self) -> Option<String> {
        self.notice.take()
    }
}
