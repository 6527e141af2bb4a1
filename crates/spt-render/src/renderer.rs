//! Frames: find the cut, fill the pool, march the rays.

use crate::annotation::{Subject, annotate};
use crate::backend::{Caster, Job, Pass, Reservation};
use crate::plan::{Detail, Placed, Plan, Pool, Sight, ViewTest, constant, error_of};
use crate::scene::{LastSetup, Setup};
use crate::{Backend, Frame, FrameStats, RenderError, RenderOptions, Scene, options};
use ndarray::{Array3, ArrayView3, ArrayViewMut3, Axis};
use spt_core::{BrickSource, CutFinder, NodeId, ReadError};
use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

/// The most pixels in a band. A picture of 3840 x 2160 is still one.
const BAND_PIXELS: usize = 1 << 23;
/// A picture whose plan would take over one in so many parts of the memory is drawn in halves.
const PLAN_SHARES: u64 = 3;
/// Bytes for a view's tables, the lists of a pass, and the like.
const SMALL_THINGS: u64 = 2 << 20;
/// A pool whose volume is small may still grow to this many bytes, to hold the steps that a user goes back to.
const AMPLE_POOL: u64 = 256 << 20;

type Notices<'a> = dyn FnMut(&str) + Send + 'a;

/// Some rows of a picture.
struct Band<'a> {
    /// Of the whole picture.
    setup: &'a Setup,
    step: usize,
    detail: Detail,
    rows: Range<usize>,
}

/// Draws the steps of one volume, and keeps bricks from frame to frame.
pub struct Renderer<'a> {
    source: Arc<dyn BrickSource + 'a>,
    backend: Box<dyn Backend + 'a>,
    caster: Option<Box<dyn Caster + 'a>>,
    notices: Option<Box<Notices<'a>>>,
    options: RenderOptions,
    pool: Pool,
    /// What the back end has made room for.
    reserved: Option<Reservation>,
    last_setup: LastSetup,
    /// The last scene, whose tables are dear to make.
    sight: Option<Arc<Sight>>,
    /// One for each channel of the last scene, so that a search resumes where it can.
    finders: Vec<CutFinder<ViewTest>>,
    /// The last step that was drawn, and whether it was reached by going back.
    heading: (usize, bool),
    /// The steps whose bricks the source has been told of.
    fetched: Range<usize>,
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
        Ok(Self {
            source,
            caster: None,
            notices: None,
            fetched: 0..0,
            backend,
            options,
            pool: Pool::default(),
            reserved: None,
            last_setup: LastSetup::default(),
            sight: None,
            finders: Vec::new(),
            heading: (0, false),
        })
    }

    /// This renderer, which now offers each picture to `caster` first.
    #[must_use]
    pub fn with_caster(self, caster: Box<dyn Caster + 'a>) -> Self {
        Self { caster: Some(caster), ..self }
    }

    /// This renderer, which now hands `sink` what the user should be told: that the CPU draws in place of a GPU, and why.
    #[must_use]
    pub fn with_notices(mut self, sink: impl FnMut(&str) + Send + 'a) -> Self {
        self.notices = Some(Box::new(sink));
        self.pass_on_notice();
        self
    }

    fn pass_on_notice(&mut self) {
        if let Some(sink) = &mut self.notices {
            self.backend.take_notice().inspect(|notice| sink(notice));
        }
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
        self.caster.as_ref().map_or(self.backend.name(), |caster| caster.name())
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
        let setup = self.last_setup.get(scene, &*self.source, self.options.size)?;
        let detail = self.begin(&setup, step)?;
        let Frame { image, stats } =
            self.render_band(&Band { setup: &setup, step, detail, rows: 0..setup.size[1] })?;
        Ok(Frame { image, stats: FrameStats { ms: milliseconds(started), ..stats } })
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
        let setup = self.last_setup.get(scene, &*self.source, self.options.size)?;
        let detail = self.begin(&setup, step)?;
        let [width, height] = setup.size;
        let mut total =
            FrameStats { time: step, error: Some(0.0), ms: milliseconds(started), ..FrameStats::default() };
        // A pixel takes six bytes, and sixteen more if there are several passes.
        let pixels = BAND_PIXELS.min((self.options.memory / 32).max(1 << 20) as usize);
        let rows = height.div_ceil((width * height).div_ceil(pixels));
        for start in (0..height).step_by(rows) {
            let band = Band { setup: &setup, step, detail, rows: start..height.min(start + rows) };
            let Frame { image, stats } = self.render_band(&band)?;
            sink(image.view())?;
            total = total.joined(stats);
        }
        Ok(total)
    }

    /// Starts a frame, and chooses its detail. That is for the whole picture, so that bands do not change it.
    fn begin(&mut self, setup: &Setup, step: usize) -> Result<Detail, RenderError> {
        let info = self.source.info();
        info.check_request(step, 0, info.region())?;
        if step != self.heading.0 {
            self.heading = (step, step < self.heading.0);
        }
        let channels: Vec<_> = setup.looks.iter().map(|look| look.channel).collect();
        self.source.prefetch_nodes(&channels, self.steps_ahead(step, 2 * self.source.lookahead()));
        let sight = self.look_at(setup.clone());
        Ok(Detail::choose(&*self.source, &sight, &self.options.accuracy, step)?)
    }

    /// Draws `band`, and again if the back end fails and recovers.
    fn render_band(&mut self, band: &Band<'_>) -> Result<Frame, RenderError> {
        match self.try_band(band) {
            Err(error) if self.backend.recover(&error) => {
                self.reserved = None;
                self.caster.iter_mut().for_each(|caster| caster.leave_device());
                self.pass_on_notice();
                self.try_band(band)
            }
            outcome => outcome,
        }
    }

    fn try_band(&mut self, band: &Band<'_>) -> Result<Frame, RenderError> {
        let started = Instant::now();
        let &Band { setup, step, detail, ref rows } = band;
        let size = [setup.size[0], rows.len()];
        let pictures = 2 * 3 * (size[0] * size[1]) as u64;
        let memory = self.options.memory;
        if pictures > memory {
            return Err(RenderError::picture(size, pictures + 2 * SMALL_THINGS, 0, memory));
        }
        let mut image = Array3::zeros((rows.len(), setup.size[0], 3));
        let sight = self.look_at(setup.band(rows.clone()));
        let job = Job {
            view: &sight.view,
            path: setup.path.as_ref(),
            step,
            accuracy: &self.options.accuracy,
            may_be_coarse: detail.waived.is_infinite(),
            memory: memory - pictures,
        };
        let cast = self.caster.as_mut().map(|caster| caster.cast(&job)).transpose()?;
        let mut cut = Vec::new();
        let stats = match cast.flatten() {
            Some((picture, stats)) => {
                image = picture.into_parts(sight.view.background).0;
                FrameStats { overview: job.may_be_coarse, ..stats }
            }
            None => self.render_bricks(band, size, image.view_mut(), &mut cut)?,
        };
        let (info, octree) = (self.source.info(), self.source.octree());
        annotate(image.view_mut(), rows.start, &Subject { resolved: setup, info, octree, step, cut: &cut });
        Ok(Frame { image, stats: FrameStats { time: step, ms: milliseconds(started), ..stats } })
    }

    /// Fills `image` by way of the planner and the back end, and adds its bricks to `nodes`.
    ///
    /// It is all or part of a picture of `size`, which is in memory.
    fn render_bricks(
        &mut self,
        band: &Band<'_>,
        size: [usize; 2],
        image: ArrayViewMut3<'_, u8>,
        nodes: &mut Vec<NodeId>,
    ) -> Result<FrameStats, RenderError> {
        let &Band { setup, step, detail, ref rows } = band;
        setup.require_straight_rays()?;
        let sight = &self.look_at(setup.band(rows.clone()));
        self.aim_finders(sight, detail);
        // A plan leaves most of the memory to the pool, unless it is of one row already.
        let share = if rows.len() > 1 { PLAN_SHARES } else { 1 };
        let Some(cut) = self.find_cut(sight, step, self.options.memory / share)? else {
            if rows.len() == 1 {
                return Err(self.too_many_bricks(sight, size));
            }
            // Fewer rows see fewer bricks.
            let (top, bottom) = image.split_at(Axis(0), rows.len() / 2);
            let middle = rows.start + rows.len() / 2;
            let above = self.render_bricks(&Band { rows: rows.start..middle, ..*band }, size, top, nodes)?;
            let below = self.render_bricks(&Band { rows: middle..rows.end, ..*band }, size, bottom, nodes)?;
            return Ok(above.joined(below));
        };
        let mut plan = Plan::new(sight, cut);
        let needed = plan.needed();
        self.reserve(sight, size, plan.bricks.len(), needed.len())?;
        let bricks = needed.iter().map(|&index| &plan.bricks[index]);
        let playing = self.options.playing.is_some().then_some(step);
        self.pool.begin_frame(bricks.clone().map(|placed| placed.wanted(sight)), playing);

        if setup.annotations.cut {
            nodes.extend(bricks.clone().map(|placed| placed.brick.key.node));
        }
        let mut stats = FrameStats {
            time: step,
            cut: needed.len(),
            error: error_of(bricks, sight, self.source.info()),
            overview: detail.is_overview,
            ..FrameStats::default()
        };
        self.draw(sight, &mut plan, image, &mut stats).inspect_err(|error| {
            // After a failure of the back end, nothing is known of its slots.
            self.reserved = self.reserved.filter(|_| matches!(error, RenderError::Read(_)));
        })?;
        stats.loaded = needed.iter().filter(|&&index| plan.bricks[index].loaded).count();
        stats.reused = stats.cut - stats.loaded;
        Ok(stats)
    }

    fn look_at(&mut self, setup: Setup) -> Arc<Sight> {
        let same = self.sight.take().filter(|sight| sight.setup == setup);
        self.sight.insert(same.unwrap_or_else(|| Arc::new(Sight::new(setup, self.source.octree())))).clone()
    }

    /// Sets the finders up, unless they are already.
    fn aim_finders(&mut self, sight: &Arc<Sight>, detail: Detail) {
        let is_same = |test: &ViewTest| Arc::ptr_eq(&test.sight, sight) && test.detail == detail;
        if self.finders.first().is_some_and(|finder| is_same(finder.test())) {
            return;
        }
        let RenderOptions { accuracy, order, playing, .. } = &self.options;
        let finder = |place: usize| {
            let test = ViewTest::new(sight, place, accuracy, detail, self.source.info());
            let finder = CutFinder::new(*order, test);
            if let Some(steps) = playing { finder.playing(steps.clone()) } else { finder }
        };
        self.finders = (0..sight.setup.looks.len()).map(finder).collect();
    }

    /// The bricks of all channels, unless their plan would take more than `memory`.
    fn find_cut(
        &mut self,
        sight: &Sight,
        step: usize,
        memory: u64,
    ) -> Result<Option<Vec<Placed>>, ReadError> {
        let mut bricks = Vec::new();
        for (place, finder) in self.finders.iter_mut().enumerate() {
            let room = (memory / Plan::BYTES_PER_BRICK).saturating_sub(bricks.len() as u64);
            finder.limit_to(room as usize);
            let cut = match finder.find(&*self.source, sight.setup.looks[place].channel, step) {
                Err(ReadError::Budget { budget, .. }) if budget == room => return Ok(None),
                found => found?,
            };
            bricks.extend(cut.bricks.into_iter().map(|brick| Placed { brick, place, loaded: false }));
        }
        Ok(Some(bricks))
    }

    /// The refusal of a picture of `size`, one row of which has too many bricks to plan.
    fn too_many_bricks(&self, sight: &Sight, size: [usize; 2]) -> RenderError {
        // A row's rays lie in a plane. At any angle, that and its neighbours take at most so many layers of leaves.
        const LAYERS: usize = 6;
        let [z, y, x] = sight.octree.level_nodes(0);
        let thinnest = x.min(y).min(z);
        let bricks = x * y * z / thinnest * thinnest.min(LAYERS) * sight.view.channels.len();
        let pictures = 2 * 3 * (size[0] * size[1]) as u64;
        let needed = pictures + 2 * SMALL_THINGS + 2 * bricks as u64 * Plan::BYTES_PER_BRICK;
        RenderError::picture(size, needed, 0, self.options.memory)
    }

    /// Divides the memory for a frame that plans `planned` bricks and needs `needed`, unless the last division serves.
    fn reserve(
        &mut self,
        sight: &Sight,
        size: [usize; 2],
        planned: usize,
        needed: usize,
    ) -> Result<(), RenderError> {
        let RenderOptions { memory, playing, .. } = &self.options;
        let memory = *memory;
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
                if old.planner_bytes >= fixed + plan_bytes(planned)
                    && old.useful_slots >= useful_slots
                    && old.size[1] >= size[1] =>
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
        mut image: ArrayViewMut3<'_, u8>,
        stats: &mut FrameStats,
    ) -> Result<(), RenderError> {
        let mut start = 0;
        loop {
            let (end, held) = self.fill_pool(sight, plan, start, stats)?;
            plan.prepare(start..end, &held, &self.pool);
            stats.passes += 1;
            if end == plan.page_count() {
                self.prefetch(sight, stats.time);
                self.backend.march(&sight.view, &plan.table, Pass { first: start == 0, last: true })?;
                image.assign(&self.backend.take_picture()?.into_parts(sight.view.background).0);
                return Ok(());
            }
            self.backend.march(&sight.view, &plan.table, Pass { first: start == 0, last: false })?;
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
                let batch: Vec<_> = batch.iter().map(|&index| plan.bricks[index].wanted(sight)).collect();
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

    /// `step`, and up to `count` of those that will be played after it.
    fn steps_ahead(&self, step: usize, count: usize) -> Range<usize> {
        match self.options.playing.as_ref().filter(|steps| steps.contains(&step)) {
            None => step..step + 1,
            Some(steps) if self.heading.1 => step.saturating_sub(count).max(steps.start)..step + 1,
            Some(steps) => step..steps.end.min(step + 1 + count),
        }
    }

    /// Lets the source start on the steps that will follow `step`. Whatever fails here fails again when they are drawn.
    fn prefetch(&mut self, sight: &Sight, step: usize) {
        let ahead = self.steps_ahead(step, self.source.lookahead());
        let mut new: Vec<_> =
            ahead.clone().filter(|&other| other != step && !self.fetched.contains(&other)).collect();
        new.sort_unstable_by_key(|other| other.abs_diff(step));
        self.fetched = ahead;
        for other in new {
            let Ok(Some(cut)) = self.find_cut(sight, other, self.options.memory / PLAN_SHARES) else { break };
            let plan = Plan::new(sight, cut);
            let bricks = plan.needed().into_iter().map(|index| &plan.bricks[index].brick);
            let unread = bricks.filter(|brick| constant(brick).is_none() && self.pool.get(brick).is_none());
            self.source.prefetch(&unread.map(|brick| brick.key).collect::<Vec<_>>());
        }
    }
}

fn milliseconds(since: Instant) -> f64 {
    since.elapsed().as_secs_f64() * 1e3
}
