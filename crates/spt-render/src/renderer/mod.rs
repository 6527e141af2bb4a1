//! Finished frames: one at a time, in bands, or overlapped with each other.

mod bricks;
mod strips;

use crate::annotation::{Subject, annotate};
use crate::backend::{Adaptive, Caster, Job, MAX_CHANNELS, Picture, PixelFormat};
use crate::device::Device;
use crate::plan::{Demand, Detail, Division, PreparedScene, Scenes};
use crate::resolve::ResolvedScene;
use crate::shadows::{self, Illumination, Shadows};
use crate::{Backend, FloatPicture, Frame, FrameStats, RenderError, RenderOptions, Scene, options};
use bricks::{Bricks, Task};
use ndarray::{Array3, ArrayView3};
use spt_core::{BrickSource, NodeId};
use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

/// The fewest and the most pixels that a picture is cut into bands of. One of 3840 x 2160 can still be one band.
const BAND_PIXELS: [usize; 2] = [1 << 20, 1 << 23];
/// Between those, a band has a pixel for so many spare bytes. It takes 9, and 16 more in several passes.
const BUDGET_A_PIXEL: u64 = 32;

/// Some rows of a picture.
#[derive(Clone)]
struct Band {
    /// The whole picture as it is handed over.
    picture: Arc<ResolvedScene>,
    /// The same with a pixel for each ray.
    scene: Arc<PreparedScene>,
    step: usize,
    detail: Detail,
    /// Those of pixels if it is drawn, and of rays if it is marched.
    rows: Range<usize>,
    /// As [`Demand::held`].
    held: u64,
}

impl Band {
    /// The rows of rays that its own depend on.
    fn rows_to_march(&self) -> Range<usize> {
        let view = &self.scene.view;
        view.adaptive().map_or(self.rows.clone(), |_| Adaptive::rows_around(&self.rows, view.size[1]))
    }

    /// Where its own lie among those.
    fn rows_to_keep(&self) -> Range<usize> {
        let first = self.rows_to_march().start;
        self.rows.start - first..self.rows.end - first
    }
}

/// A band whose rays are on their way.
struct Marched {
    /// The rows to keep of each picture of the device that it is made of, from the top.
    parts: Vec<Range<usize>>,
    /// The bricks whose outlines are to be drawn.
    outlined: Vec<NodeId>,
    stats: FrameStats,
}

/// Draws the steps of one volume, and keeps bricks from frame to frame.
pub struct Renderer<'a> {
    pub(crate) source: Arc<dyn BrickSource + 'a>,
    pub(crate) device: Device<'a>,
    pub(crate) options: RenderOptions,
    scenes: Scenes,
    shadows: Shadows,
    bricks: Bricks,
    /// How often the back end has moved to other hardware.
    recoveries: usize,
}

impl<'a> Renderer<'a> {
    /// A renderer of `source`. It reads nothing yet.
    ///
    /// # Errors
    /// [`RenderError::Options`] if the size is out of range or the tolerances do not fit the volume.
    pub fn new(
        source: Arc<dyn BrickSource + 'a>,
        backend: Box<dyn Backend + 'a>,
        options: RenderOptions,
    ) -> Result<Self, RenderError> {
        options::check(options.size, &options.accuracy, source.info().channels.len())?;
        let device = Device::new(backend);
        Ok(Self {
            source,
            device,
            options,
            scenes: Scenes::default(),
            shadows: Shadows::default(),
            bricks: Bricks::default(),
            recoveries: 0,
        })
    }

    /// This renderer, which now offers each picture to `caster` first.
    #[must_use]
    pub fn with_caster(mut self, caster: Box<dyn Caster + 'a>) -> Self {
        self.device.caster = Some(caster);
        self
    }

    /// This renderer, which now hands `sink` what the user should be told: that the CPU draws in place of a GPU, and why.
    #[must_use]
    pub fn with_notices(mut self, sink: impl FnMut(&str) + Send + 'a) -> Self {
        self.device.set_notices(Box::new(sink));
        self
    }

    /// What stays the same for all its frames.
    pub fn options(&self) -> &RenderOptions {
        &self.options
    }

    /// The volume.
    pub fn source(&self) -> &dyn BrickSource {
        &*self.source
    }

    /// What marches the rays, for people to read.
    pub fn backend_name(&self) -> &str {
        self.device.name()
    }

    /// `scene` with every choice made as [`Renderer::render`] makes it.
    ///
    /// # Errors
    /// As [`Scene::resolve`].
    pub fn resolve(&self, scene: &Scene) -> Result<Scene, RenderError> {
        scene.resolve(&*self.source, self.options.size)
    }

    /// Draws one step, on the caller's rayon pool. The picture does not depend on the frames before it.
    ///
    /// # Errors
    /// If the scene does not fit the volume, the step does not exist or cannot be read, the memory budget
    /// cannot hold the picture and a few bricks, or the back end fails. The renderer can be used again.
    pub fn render(&mut self, scene: &Scene, step: usize) -> Result<Frame, RenderError> {
        let started = Instant::now();
        self.discard_pictures();
        let band = self.begin(scene, step, self.options.format)?;
        let mut frame = self.draw(&band)?;
        frame.stats.ms = milliseconds(started);
        Ok(frame)
    }

    /// Hands `sink` what [`Renderer::render`] gives for each scene and step of `frames`, in order.
    ///
    /// Each frame is planned and loaded while a GPU still draws the one before. Their `ms` add up to the time that
    /// all took, without that in `sink`.
    ///
    /// ```
    /// # use spt_core::{ArraySource, SourceBricks};
    /// # use spt_render::{CpuBackend, RenderError, RenderOptions, Renderer, Scene};
    /// # let ramp = ndarray::Array3::from_shape_fn((40, 40, 40), |(z, y, x)| (x + y + z) as u8);
    /// # let source = std::sync::Arc::new(SourceBricks::new(ArraySource::volume(ramp)?, 1 << 20)?);
    /// # let options = RenderOptions { size: [64, 48], ..RenderOptions::default() };
    /// # let mut renderer = Renderer::new(source, Box::new(CpuBackend::new()), options)?;
    /// let orbit = (0..12).map(|frame| (Scene::default().orbited(30.0 * f64::from(frame)), 0));
    /// let mut images = Vec::new();
    /// renderer.play(orbit, |frame| {
    ///     images.push(frame.image);
    ///     Ok::<_, RenderError>(())
    /// })?;
    /// assert_eq!(images.len(), 12);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// As [`Renderer::render`], once `sink` has had the frames before the one that failed; and what `sink` returns.
    pub fn play<E: From<RenderError>>(
        &mut self,
        frames: impl IntoIterator<Item = (Scene, usize)>,
        mut sink: impl FnMut(Frame) -> Result<(), E>,
    ) -> Result<(), E> {
        self.discard_pictures();
        let mut waiting: Option<(Band, Marched)> = None;
        for (scene, step) in frames {
            let started = Instant::now();
            let next = self.begin(&scene, step, self.options.format).map(|band| {
                let marched = band.picture.has_plain_pixels().then(|| self.march(&band, started));
                (band, marched)
            });
            let recoveries = self.recoveries;
            if let Some((band, marched)) = waiting.take() {
                sink(self.finish(&band, Ok(marched))?)?;
            }
            match next? {
                (band, _) if self.recoveries != recoveries => sink(self.draw(&band)?)?,
                (band, None) => sink(self.draw(&band)?)?,
                (band, Some(Ok(marched))) => waiting = Some((band, marched)),
                (band, Some(failure)) => sink(self.finish(&band, failure)?)?,
            }
        }
        match waiting {
            Some((band, marched)) => sink(self.finish(&band, Ok(marched))?),
            None => Ok(()),
        }
    }

    /// As [`Renderer::render`], but hands the picture to `sink` in bands from the top, so that one of any size fits
    /// the budget. A picture that fits as it is comes as one band. The stats are sums over the bands.
    ///
    /// # Errors
    /// As [`Renderer::render`], and what `sink` returns.
    pub fn render_bands<E: From<RenderError>>(
        &mut self,
        scene: &Scene,
        step: usize,
        mut sink: impl FnMut(ArrayView3<'_, u8>) -> Result<(), E>,
    ) -> Result<FrameStats, E> {
        let started = Instant::now();
        self.discard_pictures();
        let whole = self.begin(scene, step, PixelFormat::Rgb8)?;
        let mut total = FrameStats { time: step, ms: milliseconds(started), ..FrameStats::NOTHING };
        let [width, height] = self.options.size;
        let spare = self.options.memory.saturating_sub(self.options.least_memory(&*self.source));
        let pixels = ((spare / BUDGET_A_PIXEL) as usize).clamp(BAND_PIXELS[0], BAND_PIXELS[1]);
        let rows = height.div_ceil((width * height).div_ceil(pixels));
        for start in (0..height).step_by(rows) {
            let frame = self.draw(&Band { rows: start..height.min(start + rows), ..whole.clone() })?;
            sink(frame.image.view())?;
            total = total.joined(frame.stats);
        }
        Ok(total)
    }

    /// Drops any pictures that an error left behind.
    fn discard_pictures(&mut self) {
        if !self.device.discard_pictures() {
            self.bricks.reserved = None;
        }
    }

    /// Starts a frame. Returns all its rows.
    fn begin(&mut self, scene: &Scene, step: usize, format: PixelFormat) -> Result<Band, RenderError> {
        let source = &*self.source;
        let mut resolved = self.scenes.resolve(scene, source, self.options.size)?;
        resolved.format = format;
        resolved.is_exact = self.options.accuracy.is_exact();
        source.info().check_request(step, 0, source.info().region())?;
        self.bricks.heading.turn_to(step);
        let steps = self.bricks.heading.steps(self.options.playing.as_ref(), 2 * source.lookahead());
        let scene = self.scenes.prepare(resolved.of_rays()?, source);
        source.prefetch_nodes(&scene.channels(), steps);
        let detail = self.scenes.detail(&scene, source, &self.options.accuracy, step)?;
        Ok(Band { picture: Arc::new(resolved), scene, step, detail, rows: 0..self.options.size[1], held: 0 })
    }

    fn draw(&mut self, band: &Band) -> Result<Frame, RenderError> {
        if !band.picture.has_plain_pixels() {
            return self.draw_in_strips(band);
        }
        let marched = self.march(band, Instant::now());
        self.finish(band, marched)
    }

    /// Makes the frame of a `band` that has a ray for each pixel.
    fn finish(&mut self, band: &Band, marched: Result<Marched, RenderError>) -> Result<Frame, RenderError> {
        let (picture, marched) = self.wait_for(band, marched)?;
        let (image, float) = picture.into_parts(band.scene.view.background);
        Ok(self.annotated(band, image, float, &marched))
    }

    /// Waits for the picture of `band`, and draws it again for as long as the back end fails and recovers.
    fn wait_for(
        &mut self,
        band: &Band,
        marched: Result<Marched, RenderError>,
    ) -> Result<(Picture, Marched), RenderError> {
        let mut outcome = marched.and_then(|marched| self.collect(marched));
        while outcome.as_ref().is_err_and(|error| self.device.recover(error)) {
            self.recoveries += 1;
            self.bricks.reserved = None;
            outcome = self.march(band, Instant::now()).and_then(|marched| self.collect(marched));
        }
        if matches!(outcome, Err(RenderError::Backend(_))) {
            self.bricks.reserved = None;
        }
        outcome
    }

    /// Offers `band` to the caster, and otherwise sends it through the planner. Its time counts from `started`.
    fn march(&mut self, band: &Band, started: Instant) -> Result<Marched, RenderError> {
        let source = self.source.clone();
        let scene = self.scenes.prepare(band.scene.resolved.band(band.rows_to_march()), &*source);
        let demand = Demand {
            source: &*source,
            size: scene.view.size,
            format: scene.view.format,
            carry: scene.view.carry(),
            channels: scene.view.channels.len(),
            has_halo: scene.fixed.halo.is_some(),
            is_playing: self.options.playing.is_some(),
            held: band.held + shadows::memory(&scene),
        };
        let division = demand.divide(self.options.memory)?;
        let light = self.shadows.illuminate(&scene, &*source, band.step)?;
        let job = Job {
            view: &light.on(&scene.view),
            path: scene.resolved.path.as_ref(),
            step: band.step,
            accuracy: &self.options.accuracy,
            may_be_coarse: band.detail.waived.is_infinite(),
            memory: division.caster_bytes,
            is_interactive: false,
        };
        let mut marched = Marched { parts: Vec::new(), outlined: Vec::new(), stats: FrameStats::NOTHING };
        if let Some(stats) = self.device.cast(&job)? {
            marched = Marched { parts: vec![band.rows_to_keep()], stats, ..marched };
        } else {
            scene.resolved.require_straight_rays()?;
            self.march_bricks(band, demand, &division, &light, &mut marched)?;
        }
        marched.stats.bytes_read += light.bytes_read;
        marched.stats.time = band.step;
        marched.stats.ms = milliseconds(started);
        Ok(marched)
    }

    /// Adds `band` to `marched`, in halves if it is too large.
    fn march_bricks(
        &mut self,
        band: &Band,
        demand: Demand<'_>,
        division: &Division,
        light: &Illumination,
        marched: &mut Marched,
    ) -> Result<(), RenderError> {
        let source = demand.source;
        let scene = &self.scenes.prepare(band.scene.resolved.band(band.rows_to_march()), source);
        let task = Task {
            source,
            options: &self.options,
            demand,
            division,
            scene,
            light,
            step: band.step,
            detail: band.detail,
            is_one_row: band.rows.len() == 1,
        };
        if let Some(stats) = self.bricks.march(&task, &mut self.device, &mut marched.outlined)? {
            marched.parts.push(band.rows_to_keep());
            marched.stats = marched.stats.joined(stats);
            return Ok(());
        }
        let Range { start, end } = band.rows;
        let middle = start.midpoint(end);
        self.march_bricks(&Band { rows: start..middle, ..band.clone() }, demand, division, light, marched)?;
        self.march_bricks(&Band { rows: middle..end, ..band.clone() }, demand, division, light, marched)
    }

    /// Takes the pictures of a band from the device.
    fn collect(&mut self, mut marched: Marched) -> Result<(Picture, Marched), RenderError> {
        let started = Instant::now();
        let mut picture = self.device.take_picture()?.cropped(marched.parts[0].clone());
        for rows in &marched.parts[1..] {
            picture.append(&self.device.take_picture()?.cropped(rows.clone()));
        }
        marched.stats.ms += milliseconds(started);
        Ok((picture, marched))
    }

    /// The frame of `band`, whose pixels these are.
    fn annotated(
        &self,
        band: &Band,
        mut image: Array3<u8>,
        float: Option<FloatPicture>,
        marched: &Marched,
    ) -> Frame {
        let started = Instant::now();
        let subject = Subject {
            resolved: &band.picture,
            info: self.source.info(),
            octree: self.source.octree(),
            step: band.step,
            cut: &marched.outlined,
        };
        annotate(image.view_mut(), band.rows.start, &subject);
        Frame {
            image,
            float,
            stats: FrameStats { ms: marched.stats.ms + milliseconds(started), ..marched.stats },
            backend: self.backend_name().into(),
        }
    }
}

impl RenderOptions {
    /// The least [`memory`](RenderOptions::memory) with which [`Renderer::render_bands`] draws any scene of `source`
    /// on the CPU. It reads no voxel.
    ///
    /// A GPU's back end needs its buffers too. So does a row of pixels that meets over 2,048 bricks of a volume with
    /// coarse levels, which takes a fine tolerance, and so does a scene with several samples, alpha or shadows. Their refusals state the total.
    pub fn least_memory(&self, source: &dyn BrickSource) -> u64 {
        let [width, height] = self.size;
        let rows = BAND_PIXELS[0].div_ceil(width.max(1)) + Adaptive::MOST_EXTRA_ROWS;
        self.least_for(source, [width, height.min(rows)], PixelFormat::Rgb8)
    }

    /// The same for [`Renderer::render`] and [`Renderer::play`], which hold whole frames.
    pub fn least_memory_to_play(&self, source: &dyn BrickSource) -> u64 {
        self.least_for(source, self.size, self.format)
    }

    fn least_for(&self, source: &dyn BrickSource, size: [usize; 2], format: PixelFormat) -> u64 {
        let channels = source.info().channels.len().min(MAX_CHANNELS);
        let demand = Demand {
            source,
            size: size.map(|side| side.clamp(1, options::MAX_SIDE)),
            format,
            // The most of any mode.
            carry: channels.max(4) + usize::from(format == PixelFormat::Float),
            channels,
            has_halo: true,
            is_playing: self.playing.is_some(),
            held: 0,
        };
        demand.least(demand.likely_row_bricks())
    }
}

fn milliseconds(since: Instant) -> f64 {
    since.elapsed().as_secs_f64() * 1e3
}
