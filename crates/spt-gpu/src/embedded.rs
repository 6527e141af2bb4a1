//! Drawing a volume as a layer of an application's own frames.

use crate::backend::FRAME_UPLOAD_BYTES;
use crate::march::Drawing;
use crate::march::output::{LayerFormat, Output};
use crate::{Buffer, Command, Device, Gpu, GpuBackend, GpuError};
use spt_core::BrickSource;
use spt_render::RenderError;
use spt_render::backend::Pass;
use spt_render::live::{Planner, Request, Status};
use std::num::NonZeroUsize;
use std::sync::Arc;

/// What a volume inside an application may take.
#[derive(Clone, Copy, Debug)]
pub struct EmbeddedOptions {
    /// The width and height of the largest picture.
    pub size: [usize; 2],
    /// How many of the application's frames may be unfinished at once, with the one being recorded.
    pub frames_in_flight: NonZeroUsize,
    /// The most bytes of host memory, besides the source's caches.
    pub memory: u64,
    /// The most bytes of device memory; by default half of it.
    pub gpu_memory: Option<u64>,
}

impl Default for EmbeddedOptions {
    fn default() -> Self {
        let frames_in_flight = NonZeroUsize::new(2).expect("not 0");
        Self { size: [3840, 2160], frames_in_flight, memory: 1 << 30, gpu_memory: None }
    }
}

/// Makes the commands that draw a volume into an application's frames. It never submits, and never waits for the
/// device or for I/O: each frame draws the bricks that have arrived, with coarser ones in place of the rest.
pub struct LayerRenderer {
    backend: GpuBackend,
    planner: Planner,
}

/// One frame of a layer.
pub struct LayerFrame {
    /// They must be run even if there is no picture. The application's depths must be in their buffer before.
    pub commands: Vec<Command>,
    /// What they draw, unless no brick has arrived yet.
    pub picture: Result<Option<LayerPicture>, RenderError>,
}

/// The picture of a [`LayerFrame`]. Its buffers hold rows from the top, with no padding.
pub struct LayerPicture {
    /// What it shows.
    pub status: Status,
    /// Its width and height.
    pub size: [usize; 2],
    /// Where the application's depths go, if it has any.
    pub depths: Buffer,
    /// Where the commands leave the layer.
    pub pixels: Buffer,
}

impl LayerRenderer {
    /// Makes room for the bricks of `source` on `device`, and starts the threads that read them.
    ///
    /// # Errors
    /// If the memory is too little.
    pub fn new(
        device: Arc<dyn Device>,
        source: Arc<dyn BrickSource>,
        options: EmbeddedOptions,
    ) -> Result<Self, RenderError> {
        let mut backend =
            GpuBackend::embedded(Gpu::new(device, options.gpu_memory), options.frames_in_flight);
        let planner = Planner::new(source, &mut backend, options.size, options.memory)?;
        Ok(Self { backend, planner })
    }

    /// Goes on with `source`, which must be the same volume with more steps.
    pub fn follow(&mut self, source: Arc<dyn BrickSource>) {
        self.planner.follow(source);
    }

    /// The commands that draw `request` in `format`, if the application's images have one that will do.
    pub fn frame(&mut self, request: &Request, format: Result<LayerFormat, GpuError>) -> LayerFrame {
        let picture = format.map_err(RenderError::from).and_then(|format| self.draw(request, format));
        LayerFrame { commands: self.backend.reserved().uploader().queue.end_frame(), picture }
    }

    fn draw(&mut self, request: &Request, format: LayerFormat) -> Result<Option<LayerPicture>, RenderError> {
        if format.depth.is_some() && request.scene.camera.matrices.is_none() {
            return Err(RenderError::Scene(
                "a depth buffer needs `camera.matrices` to say what its depths mean".into(),
            ));
        }
        let mut request = request.clone();
        request.scene.background = None;
        request.is_layer = true;
        self.planner.request(&request)?;
        self.planner.update(&mut self.backend, FRAME_UPLOAD_BYTES)?;
        let Some(drawing) = self.planner.drawing() else { return Ok(None) };
        let output = Output::Layer(format);
        self.backend.record(Drawing {
            view: drawing.view,
            table: drawing.table,
            pass: Pass::ONLY,
            output,
        })?;
        let marcher = &self.backend.reserved().marcher;
        Ok(Some(LayerPicture {
            status: drawing.status,
            size: drawing.view.size,
            depths: marcher.depths.buffer().clone(),
            pixels: marcher.pixels.buffer().clone(),
        }))
    }
}
