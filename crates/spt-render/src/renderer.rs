//! Frames: find the cut, fill the pool, march the rays.

use crate::backend::{Pass, Reservation};
use crate::plan::{Placed, Plan, Pool, Sight, ViewTest, Wanted, constant};
use crate::scene::Setup;
use crate::{Backend, Mode, RenderError, Scene};
use ndarray::Array3;
use serde::Serialize;
use spt_core::{BrickSource, CutFinder, CutOrder, NodeId, ReadError, Tolerance};
use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

/// The part of the default tolerance by which rounding a brick to 16 bits may move a value.
const ROUNDING: f64 = 1.0 / 16.0;
/// The widest and highest picture.
const MAX_SIDE: usize = 1 << 15;
/// Bytes for a view's tables, the lists of a pass, and the like.
const SMALL_THINGS: u64 = 2 << 20;
/// A pool whose volume is small may still grow to this many bytes, to hold the steps that a user goes back to.
const AMPLE_POOL: u64 = 256 << 20;

/// How close to the source a picture's data must be.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Accuracy {
    /// Within a tolerance that cannot be seen, which follows from each transfer function's steepest slope.
    #[default]
    Invisible,
    /// The finest data there is, with no pixel rule.
    Exact,
    /// Within one tolerance for all of the volume's channels, or one for each.
    Within(Vec<Tolerance>),
}

/// What stays the same for all the frames of a [`Renderer`].
#[derive(Clone, Debug, PartialEq)]
pub struct RenderOptions {
    /// The picture's width and height.
    pub size: [usize; 2],
    /// The most bytes of host memory that the renderer and its back end hold, with the frame being made and
    /// one that the caller keeps. The source's caches are not included.
    pub memory: u64,
    /// How close to the source the data must be.
    pub accuracy: Accuracy,
    /// Which of the valid cuts to take.
    pub order: CutOrder,
    /// The steps that will be played, forwards or back. Cuts then favour bricks that serve several of them,
    /// each step's reading starts while the one before is drawn, and bricks are dropped once they are past.
    pub playing: Option<Range<usize>>,
}

impl Default for RenderOptions {
    fn default() -> Self {
        Self {
            size: [1024; 2],
            memory: 1 << 30,
            accuracy: Accuracy::default(),
            order: CutOrder::default(),
            playing: None,
        }
    }
}

/// A finished picture.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Frame {
    /// RGB, indexed (row, column, component) from the top left, in standard layout.
    pub image: Array3<u8>,
    /// What it took.
    pub stats: FrameStats,
}

/// What a frame took, and what it guarantees.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct FrameStats {
    /// The step.
    pub time: usize,
    /// Milliseconds of wall time, with all planning, reading and decoding.
    pub ms: f64,
    /// Bricks in the cut that the view needs.
    pub cut: usize,
    /// Those that were in the pool already.
    pub reused: usize,
    /// The others.
    pub loaded: usize,
    /// Bytes read from the source.
    pub bytes_read: u64,
    /// The bound on the error of every voxel in those bricks, in physical units, if there is one.
    pub error: Option<f64>,
    /// 1, unless the cut is larger than the pool.
    pub passes: usize,
}

/// Draws the steps of one volume, and keeps bricks from frame to frame.
pub struct Renderer<'a> {
    source: Arc<dyn BrickSource + 'a>,
    backend: Box<dyn Backend + 'a>,
    options: RenderOptions,
    pool: Pool,
    /// What the back end has made room for.
    reserved: Option<Reservation>,
    /// One for each channel of the last scene, so that a search resumes where it can.
    finders: Vec<CutFinder<ViewTest>>,
    /// The last step that was drawn, and whether it was reached by going back.
    heading: (usize, bool),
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
        let ([width, height], channels) = (options.size, source.info().channels.len());
        if options.size.iter().any(|side| !(1..=MAX_SIDE).contains(side)) {
            return Err(RenderError::Options(format!(
                "a size of {width}x{height} is outside 1 to {MAX_SIDE} a side"
            )));
        }
        if let Accuracy::Within(tolerances) = &options.accuracy {
            let count = tolerances.len();
            if count != 1 && count != channels {
                return Err(RenderError::Options(format!(
                    "{count} tolerances do not fit {channels} channels"
                )));
            }
            if !tolerances.iter().flat_map(|t| [t.total, t.spatial, t.temporal]).all(|limit| limit >= 0.0) {
                return Err(RenderError::Options("a tolerance is negative or not a number".into()));
            }
        }
        Ok(Self {
            source,
            backend,
            options,
            pool: Pool::default(),
            reserved: None,
            finders: Vec::new(),
            heading: (0, false),
        })
    }

    /// The volume.
    pub fn source(&self) -> &dyn BrickSource {
        &*self.source
    }

    /// What marches the rays, for people to read.
    pub fn backend_name(&self) -> &str {
        self.backend.name()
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
        let sight = self.look_at(scene)?;
        let mut plan = self.plan(&sight, step)?;
        let needed = plan.needed();
        self.reserve(&sight, plan.bricks.len(), needed.len())?;
        if step != self.heading.0 {
            self.heading = (step, step < self.heading.0);
        }
        let playing = self.options.playing.is_some().then_some(step);
        self.pool.begin_frame(needed.iter().map(|&index| wanted(&sight, &plan.bricks[index])), playing);

        let info = self.source.info();
        let errors = needed.iter().map(|&index| plan.bricks[index].brick.error());
        let losses = sight.setup.looks.iter().map(|look| info.channels[look.channel].max_error);
        let error = errors.chain(losses).fold(0.0, f64::max);
        let error = error.is_finite().then_some(error);
        let mut stats = FrameStats { time: step, cut: needed.len(), error, ..FrameStats::default() };
        let image = self.draw(&sight, &mut plan, &mut stats).inspect_err(|error| {
            // After a failure of the back end, nothing is known of its slots.
            self.reserved = self.reserved.filter(|_| matches!(error, RenderError::Read(_)));
        })?;
        stats.loaded = needed.iter().filter(|&&index| plan.bricks[index].loaded).count();
        stats.reused = stats.cut - stats.loaded;
        stats.ms = started.elapsed().as_secs_f64() * 1e3;
        Ok(Frame { image, stats })
    }

    /// Sets the finders up for `scene`, unless they are already.
    fn look_at(&mut self, scene: &Scene) -> Result<Arc<Sight>, RenderError> {
        let RenderOptions { size, accuracy, order, playing, .. } = &self.options;
        let setup = Setup::new(scene, &*self.source, *size)?;
        if let Some(same) =
            self.finders.first().map(|finder| &finder.test().sight).filter(|s| s.setup == setup)
        {
            return Ok(same.clone());
        }
        // A coarse brick would dim the small bright features that the other modes are there to show.
        let pixel_rule = *accuracy != Accuracy::Exact && matches!(setup.mode, Mode::Composite | Mode::Slice);
        let sight = Arc::new(Sight::new(setup, self.source.octree()));
        let finder = |place: usize| {
            let tolerance = match accuracy {
                Accuracy::Invisible => Tolerance::total(sight.view.channels[place].tolerance()),
                Accuracy::Exact => Tolerance::EXACT,
                Accuracy::Within(each) => *each.get(sight.setup.looks[place].channel).unwrap_or(&each[0]),
            };
            // Coarse bricks span wider ranges than leaves, so they are quantised more coarsely, as is a lossy store.
            let loss = self.source.info().channels[sight.setup.looks[place].channel].max_error;
            let pixel_rule =
                pixel_rule.then_some(loss + sight.view.channels[place].waived_quantisation(tolerance.total));
            let finder =
                CutFinder::new(*order, ViewTest { sight: sight.clone(), place, tolerance, pixel_rule });
            if let Some(steps) = playing { finder.playing(steps.clone()) } else { finder }
        };
        self.finders = (0..sight.setup.looks.len()).map(finder).collect();
        Ok(sight)
    }

    fn plan<'s>(&mut self, sight: &'s Sight, step: usize) -> Result<Plan<'s>, ReadError> {
        let mut bricks = Vec::new();
        for (place, finder) in self.finders.iter_mut().enumerate() {
            let cut = finder.find(&*self.source, sight.setup.looks[place].channel, step)?;
            bricks.extend(cut.bricks.into_iter().map(|brick| Placed { brick, place, loaded: false }));
        }
        Ok(Plan::new(sight, bricks))
    }

    /// Divides the memory for a frame that plans `planned` bricks and needs `needed`, unless the last division serves.
    fn reserve(&mut self, sight: &Sight, planned: usize, needed: usize) -> Result<(), RenderError> {
        let RenderOptions { size, memory, ref playing, .. } = self.options;
        let (octree, channels) = (&sight.octree, sight.view.channels.len());
        let [z, y, x] = octree.samples(NodeId::new(0, [0; 3])).shape();
        let slot_bytes = 2 * (x * y * z) as u64;
        let all_bricks = octree.node_count() * channels;
        let steps_kept = if playing.is_some() { 1 } else { self.source.info().steps.min(8) };
        let ample = (AMPLE_POOL / (slot_bytes + Pool::BYTES_PER_BRICK)) as usize;
        let useful_slots =
            (2 * all_bricks * steps_kept).max(ample.min(2 * all_bricks * self.source.info().steps));

        // Dividing again empties the pool, so there is room from the start for the cut to grow.
        let likely = all_bricks.min((memory / 16 / Plan::BYTES_PER_BRICK) as usize);
        let plan_bytes = |bricks: usize| bricks as u64 * Plan::BYTES_PER_BRICK;
        let pictures = 2 * 3 * (size[0] * size[1]) as u64;
        let fixed = pictures + SMALL_THINGS + 3 * slot_bytes * rayon::current_num_threads() as u64;
        let mut request = match self.reserved {
            Some(old)
                if old.planner_bytes >= fixed + plan_bytes(planned) && old.useful_slots >= useful_slots =>
            {
                old
            }
            _ => Reservation {
                size,
                carry: 0,
                slot_shape: [x, y, z],
                useful_slots,
                memory,
                planner_bytes: fixed + plan_bytes(likely.max(planned + planned / 4)),
                planner_bytes_per_slot: Pool::BYTES_PER_BRICK,
            },
        };
        loop {
            if self.reserved != Some(request) {
                (self.reserved, self.pool) = (None, Pool::default());
                self.pool = Pool::new(self.backend.reserve(&request)?);
                self.reserved = Some(request);
            }
            if 2 * needed <= self.pool.capacity() || request.carry >= sight.view.carry() {
                return Ok(());
            }
            request.carry = sight.view.carry();
        }
    }

    /// Draws the pages from front to back, as many in a pass as the pool can hold the bricks of.
    fn draw(
        &mut self,
        sight: &Sight,
        plan: &mut Plan<'_>,
        stats: &mut FrameStats,
    ) -> Result<Array3<u8>, RenderError> {
        let mut start = 0;
        loop {
            let (end, held) = self.fill_pool(sight, plan, start, stats)?;
            plan.prepare(start..end, &held, &self.pool);
            stats.passes += 1;
            if end == plan.page_count() {
                self.prefetch(sight, stats.time.wrapping_add_signed(if self.heading.1 { -1 } else { 1 }));
                let mut image = Array3::zeros((self.options.size[1], self.options.size[0], 3));
                let pass = Pass { first: start == 0, image: Some(image.view_mut()) };
                return self.backend.march(&sight.view, &plan.table, pass).map(|()| image);
            }
            self.backend.march(&sight.view, &plan.table, Pass { first: start == 0, image: None })?;
            start = end;
        }
    }

    /// Loads what the pages from `start` on need until the pool is full. Returns the first page left, and the bricks.
    fn fill_pool(
        &mut self,
        sight: &Sight,
        plan: &mut Plan<'_>,
        start: usize,
        stats: &mut FrameStats,
    ) -> Result<(usize, Vec<usize>), RenderError> {
        self.pool.begin_pass();
        let (mut held, mut is_held) = (Vec::new(), vec![false; plan.bricks.len()]);
        let (mut page, mut needs) = (start, Vec::new());
        // How many slots a brick takes is known only once it is loaded, so a batch may leave room for another.
        loop {
            let (mut room, mut batch, mut cost) = (self.pool.room(), Vec::new(), 0);
            while page < plan.page_count() {
                plan.needs(page, &mut needs);
                needs.retain(|&index| !is_held[index]);
                cost = needs.iter().map(|&index| self.pool.cost(&plan.bricks[index].brick)).sum();
                let Some(left) = room.checked_sub(cost) else { break };
                for &index in &needs {
                    is_held[index] = true;
                    if !self.pool.pin(&plan.bricks[index].brick) {
                        plan.bricks[index].loaded = true;
                        batch.push(index);
                    }
                }
                held.extend(&needs);
                (room, page) = (left, page + 1);
            }
            if !batch.is_empty() {
                let batch: Vec<_> = batch.iter().map(|&index| wanted(sight, &plan.bricks[index])).collect();
                stats.bytes_read += self.pool.load(&batch, &*self.source, &mut *self.backend)?;
            } else if held.is_empty() && page < plan.page_count() {
                let slot = self.reserved.map_or(0, |reserved| reserved.slot_bytes()) + Pool::BYTES_PER_BRICK;
                let task = "drawing one brick with its neighbours and channels";
                return Err(RenderError::budget(task, cost as u64 * slot, room as u64 * slot));
            } else {
                return Ok((page, held));
            }
        }
    }

    /// Lets the source start on `step` if it will be played. Whatever fails here fails again when it is drawn.
    fn prefetch(&mut self, sight: &Sight, step: usize) {
        if self.options.playing.as_ref().is_some_and(|steps| steps.contains(&step))
            && let Ok(plan) = self.plan(sight, step)
        {
            let bricks = plan.needed().into_iter().map(|index| &plan.bricks[index].brick);
            let unread = bricks.filter(|brick| constant(brick).is_none() && self.pool.get(brick).is_none());
            self.source.prefetch(&unread.map(|brick| brick.key).collect::<Vec<_>>());
        }
    }
}

fn wanted<'p>(sight: &Sight, placed: &'p Placed) -> Wanted<'p> {
    (&placed.brick, ROUNDING * sight.view.channels[placed.place].tolerance())
}
