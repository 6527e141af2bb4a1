//! All that a window needs to show a volume: pictures that keep pace while things move, and then refine.

use super::drawing::{finished, rough};
use super::planner::Planner;
use super::request::{Request, Status};
use crate::annotation::Subject;
use crate::backend::Job;
use crate::device::Device;
use crate::plan::Scenes;
use crate::{Camera, RenderError, RenderOptions, options};
use ndarray::Array3;
use spt_core::{BrickSource, Budget};
use std::sync::Arc;
use std::time::{Duration, Instant};

/// While things move, rays are so far apart that a picture takes about this long.
const FRAME_TIME: Duration = Duration::from_millis(40);
/// After so long with no change, every pixel gets its ray.
const SETTLING: Duration = Duration::from_millis(150);
/// About the most bytes of bricks that are written between two pictures.
const UPLOAD_BYTES: u64 = 256 << 20;

/// One picture of a [`Renderer`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Picture {
    /// RGB with the scene's annotations, indexed (row, column, component), in standard layout.
    pub image: Array3<u8>,
    /// What it shows. It is finished only if every pixel had its ray.
    pub status: Status,
    /// How long its rays took.
    pub took: Duration,
}

/// The last picture that was handed out.
#[derive(Clone, Copy, PartialEq)]
struct Drawn {
    camera: Camera,
    size: [usize; 2],
    is_rough: bool,
}

/// Draws what was last requested, again and again until it is finished, with the back end and caster of a
/// [`crate::Renderer`]. It recovers from their failures as that does.
///
/// Its calls wait for rays, and for what a GPU reads itself. So give it a thread that is not the window's.
pub struct Renderer {
    source: Arc<dyn BrickSource>,
    device: Device<'static>,
    options: RenderOptions,
    /// The steps that the volume had when the back end was made for it.
    first_steps: usize,
    /// For the caster. The planner prepares its own.
    scenes: Scenes,
    /// It is started when a picture needs bricks.
    planner: Option<Planner>,
    /// The latest request, until it has been answered.
    pending: Option<Request>,
    requested_at: Instant,
    /// Whether the caster has drawn that request, once it has been offered it.
    is_cast: Option<bool>,
    drawn: Option<Drawn>,
    /// About how long a picture takes with a ray for every pixel.
    full_time: Duration,
}

impl crate::Renderer<'static> {
    /// This renderer, for pictures that refine. Their largest size and their memory are those of its options.
    pub fn into_live(self) -> Renderer {
        Renderer {
            first_steps: self.source.info().steps,
            source: self.source,
            device: self.device,
            options: self.options,
            scenes: Scenes::default(),
            planner: None,
            pending: None,
            requested_at: Instant::now(),
            is_cast: None,
            drawn: None,
            full_time: Duration::ZERO,
        }
    }
}

impl Renderer {
    /// What marches the rays, for people to read.
    pub fn backend_name(&self) -> &str {
        self.device.name()
    }

    /// Goes on with `source`, which must be the same volume with as many steps or more, and keeps the bricks.
    pub fn follow(&mut self, source: Arc<dyn BrickSource>) {
        self.planner.iter_mut().for_each(|planner| planner.follow(source.clone()));
        self.source = source;
    }

    /// Asks for a picture in place of the last. At least one follows, even if nothing has changed.
    pub fn request(&mut self, request: Request) {
        if self.pending.replace(request).is_none() {
            self.drawn = None;
        }
        self.requested_at = Instant::now();
        self.is_cast = None;
    }

    /// Whether the latest request has had its finished picture, or has failed.
    pub fn is_idle(&self) -> bool {
        self.pending.is_none()
    }

    /// The next picture, if there is anything new to show. Call it every few milliseconds until it [is idle](Self::is_idle).
    ///
    /// # Errors
    /// If the request does not fit the volume or the memory, the step cannot be read, or the back end fails for good.
    pub fn poll(&mut self) -> Result<Option<Picture>, RenderError> {
        let Some(request) = self.pending.take() else { return Ok(None) };
        let outcome = match self.draw(&request) {
            Err(error @ RenderError::Backend(_)) => {
                // Nothing is known of the back end's slots.
                self.planner = None;
                self.drawn = None;
                if self.device.recover(&error) { Ok(None) } else { Err(error) }
            }
            outcome => outcome,
        };
        if outcome
            .as_ref()
            .is_ok_and(|picture| picture.as_ref().is_none_or(|picture| !picture.status.is_finished))
        {
            self.pending = Some(request);
        }
        outcome
    }

    fn draw(&mut self, request: &Request) -> Result<Option<Picture>, RenderError> {
        let is_moving = self.requested_at.elapsed() < SETTLING || request.playing.is_some();
        let time_budget = request.time_budget.filter(|_| is_moving);
        let spacing =
            time_budget.map_or(1.0, |time| affordable_spacing(self.full_time, time.max(FRAME_TIME)));
        let drawn = Drawn { camera: request.scene.camera, size: request.size, is_rough: spacing > 1.0 };
        let is_due = self.drawn.is_none_or(|last| {
            last.camera != drawn.camera || last.size != drawn.size || (last.is_rough && !drawn.is_rough)
        });

        let mut picture = None;
        if self.device.caster.is_some() && self.is_cast.is_none_or(|is_cast| is_cast && is_due) {
            picture = self.cast(request, spacing)?;
            self.is_cast = Some(picture.is_some());
        }
        if self.is_cast != Some(true) {
            picture = self.march(request, spacing, is_due)?;
        }
        let Some(mut picture) = picture else { return Ok(None) };

        // A rough picture's time is partly that of enlarging it, so it may only lower the estimate, or raise it if it is late.
        let scaled = picture.took.mul_f32(spacing * spacing);
        let is_telling = !drawn.is_rough || picture.took > 2 * FRAME_TIME;
        self.full_time = if is_telling { scaled } else { self.full_time.min(scaled) };
        self.drawn = Some(drawn);
        picture.status.is_finished &= !drawn.is_rough;
        Ok(Some(picture))
    }

    /// Offers the picture to the caster.
    fn cast(&mut self, request: &Request, spacing: f32) -> Result<Option<Picture>, RenderError> {
        let started = Instant::now();
        let source = &*self.source;
        let &Request { step, size, ref accuracy, .. } = request;
        options::check(size, accuracy, source.info().channels.len())?;
        let mut resolved = self.scenes.resolve(&request.scene, source, size)?;
        resolved.is_exact = accuracy.is_exact();
        let scene = self.scenes.prepare(resolved, source);
        if scene.resolved.shadows {
            // The planner makes the light.
            return Ok(None);
        }
        let budget = Budget::new(format!("a {}x{} picture", size[0], size[1]), self.options.memory);
        let job = Job {
            view: &rough(&scene.view, spacing),
            path: scene.resolved.path.as_ref(),
            step,
            accuracy,
            may_be_coarse: self.scenes.detail(&scene, source, accuracy, step)?.waived.is_infinite(),
            memory: budget.need("pictures", 2 * 3 * (size[0] * size[1]) as u64).rest()?,
            is_interactive: true,
        };
        let Some(stats) = self.device.cast(&job)? else { return Ok(None) };
        // The caster has taken the memory.
        self.planner = None;
        let subject = Subject {
            resolved: &scene.resolved,
            info: source.info(),
            octree: source.octree(),
            step,
            cut: &[],
        };
        let image = finished(self.device.take_picture()?, &scene.view, &subject);
        let status = Status {
            step,
            error: stats.error,
            bricks: stats.cut,
            is_finished: true,
            is_overview: stats.overview,
            ..Status::default()
        };
        Ok(Some(Picture { image, status, took: started.elapsed() }))
    }

    /// Marches the planner's drawing if that is new, or a picture `is_due` anyway.
    fn march(
        &mut self,
        request: &Request,
        spacing: f32,
        is_due: bool,
    ) -> Result<Option<Picture>, RenderError> {
        let backend = &mut *self.device.backend;
        let RenderOptions { size, memory, .. } = self.options;
        let planner = match &mut self.planner {
            Some(planner) => planner,
            none => {
                none.insert(Planner::surveying(self.source.clone(), backend, size, memory, self.first_steps)?)
            }
        };
        planner.request(request)?;
        let is_new = planner.update(backend, UPLOAD_BYTES)?;
        let Some(drawing) = planner.drawing().filter(|_| is_new || is_due) else { return Ok(None) };
        let started = Instant::now();
        let image = drawing.march_roughly(backend, spacing)?;
        Ok(Some(Picture { image, status: drawing.status, took: started.elapsed() }))
    }
}

/// The pixels between rays at which a picture that takes `in_full` takes `allowed`, in steps so that it does not flutter.
fn affordable_spacing(in_full: Duration, allowed: Duration) -> f32 {
    in_full.div_duration_f32(allowed).log2().round().clamp(0.0, 6.0).exp2().sqrt()
}
