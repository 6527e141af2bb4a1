//! The loop of the planning thread: which bricks to load next, and when there is something new to show.

use super::drawing::Planned;
use super::fallbacks::{Chain, Fallbacks, distinct, next_batch};
use super::request::{Request, Status};
use super::uploads::{Update, Uploads};
use crate::RenderError;
use crate::plan::{Criteria, Cuts, LiveDivision, Loader, Planner, PreparedScene, Scenes, Wanted, has_brick};
use crate::shadows::{Illumination, Shadows};
use spt_core::{BrickSource, CutOrder, TimeSpan};
use std::sync::{Arc, mpsc};
use std::time::Instant;

/// Fewer bricks than this are never split into batches, which would each pay the source's latency.
const LEAST_BATCH: usize = 32;
/// A cut that does not fit is tried with cells this much larger, up to so many times.
const COARSENING: f64 = 1.5;
const COARSENINGS: i32 = 40;

pub(super) enum Order {
    /// With its number.
    Show(Box<Request>, u64),
    Follow(Arc<dyn BrickSource>),
}

/// A request that is being worked on.
struct Job {
    request: Request,
    serial: u64,
    /// Once the planner has its cuts.
    target: Option<Target>,
    fallbacks: Fallbacks,
    light: Illumination,
    /// Until then no later request is taken up, or a steady stream of them would never be answered.
    has_shown: bool,
}

/// The cuts of a finished picture: the usual ones, or coarser ones if those do not fit in one pass.
#[derive(Clone)]
struct Target {
    criteria: Criteria,
    is_limited: bool,
    /// Whether even the coarsest had to be cut short.
    lacks_parts: bool,
}

pub(super) struct Worker {
    source: Arc<dyn BrickSource>,
    uploads: Uploads,
    slots: usize,
    most_bricks: usize,
    scenes: Scenes,
    shadows: Shadows,
    /// All that the planner was given.
    memory: u64,
    cuts: Cuts,
    loader: Loader,
    /// Whether bricks have turned out to take two slots.
    is_wide: bool,
    bricks_a_second: f64,
    /// Whether anything has been shown, which is better kept than replaced by a picture with holes.
    has_shown: bool,
    /// The last step whose bricks the source was told of.
    announced: Option<usize>,
}

impl Worker {
    pub fn new(
        source: Arc<dyn BrickSource>,
        uploads: Uploads,
        slots: usize,
        division: &LiveDivision,
    ) -> Self {
        Self {
            source,
            uploads,
            slots,
            most_bricks: division.most_bricks,
            scenes: Scenes::default(),
            shadows: Shadows::default(),
            memory: division.reservation.memory,
            cuts: Cuts::default(),
            loader: Loader::new(division.buffers),
            is_wide: false,
            bricks_a_second: 0.0,
            has_shown: false,
            announced: None,
        }
    }

    pub fn run(mut self, orders: &mpsc::Receiver<Order>) {
        let mut planner = None;
        let mut job: Option<Job> = None;
        loop {
            let awaited = match job {
                Some(_) => None,
                None if let Ok(order) = orders.recv() => Some(order),
                None => return,
            };
            if job.as_ref().is_none_or(|job| job.has_shown) {
                for order in awaited.into_iter().chain(orders.try_iter()) {
                    match order {
                        Order::Follow(source) => {
                            // The finders' spans are those of the old steps.
                            self.source = source;
                            self.cuts = Cuts::default();
                        }
                        Order::Show(request, serial) => {
                            let fallbacks = Fallbacks::default();
                            job = Some(Job {
                                request: *request,
                                serial,
                                target: None,
                                fallbacks,
                                light: Illumination::default(),
                                has_shown: false,
                            });
                        }
                    }
                }
            }
            let Some(current) = &mut job else { continue };
            match self.advance(current, &mut planner) {
                Ok(false) => continue,
                Ok(true) => {}
                Err(error) => {
                    if self.uploads.send(Update::Failed(current.serial, error)).is_err() {
                        return;
                    }
                }
            }
            job = None;
        }
    }

    /// Loads one batch, and shows the result if it has no holes. Returns whether the picture is finished.
    fn advance(&mut self, job: &mut Job, planner: &mut Option<Planner>) -> Result<bool, RenderError> {
        let (planner, target) = match (planner, job.target.clone()) {
            (Some(planner), Some(target)) => (planner, target),
            (planner, _) => {
                let scene = self.prepare(&job.request)?;
                if scene.resolved.shadows && self.memory < LiveDivision::LEAST_FOR_SHADOWS {
                    let task = "a picture that is refined and has shadows";
                    return Err(RenderError::budget(task, LiveDivision::LEAST_FOR_SHADOWS, self.memory));
                }
                job.light = self.shadows.illuminate(&scene, &*self.source, job.request.step)?;
                let planner = planner.get_or_insert_with(|| {
                    let mut planner = Planner::new(scene.clone());
                    planner.set_capacity(self.slots);
                    planner
                });
                let target = self.aim(planner, &scene, &job.request)?;
                planner.begin_frame(None);
                (planner, job.target.insert(target).clone())
            }
        };
        let (constant, mut missing): (Vec<_>, Vec<_>) =
            planner.missing().into_iter().partition(|brick| brick.constant.is_some());
        if !self.is_wide && planner.counts().slots + missing.len() > self.slots / 2 {
            // The target is found again, to fit.
            self.is_wide = true;
            job.target = None;
            return Ok(false);
        }
        self.loader.load(&constant, planner, &*self.source, &mut self.uploads)?;

        let quota = match job.request.time_budget {
            Some(time) => LEAST_BATCH.max((time.as_secs_f64() * self.bricks_a_second) as usize),
            None => usize::MAX,
        };
        // Fallbacks are looked for only where they are needed, which costs reads.
        let mut chains: Vec<_> = if missing.len() > quota {
            sort_by_urgency(&mut missing, planner.scene());
            let chain = |own| job.fallbacks.chain(&*self.source, planner.scene(), job.request.step, own);
            missing.into_iter().map(chain).collect::<Result<_, _>>()?
        } else {
            missing.into_iter().map(|own| Chain { own, coarser: Vec::new() }).collect()
        };
        self.load_batch(planner, &chains, quota)?;

        chains.retain(|chain| planner.slots_of(&chain.own).is_none());
        let fallbacks: Vec<_> =
            chains.iter().filter_map(|chain| Some((chain.own, chain.best(planner)?))).collect();
        let is_whole = fallbacks.len() == chains.len();
        if chains.is_empty() || (job.request.time_budget.is_some() && (is_whole || !self.has_shown)) {
            self.show(planner, job, &target, &fallbacks, chains.len())?;
            job.has_shown = true;
            self.has_shown |= is_whole;
        }
        if chains.is_empty() {
            self.look_ahead(planner, &job.request, &target);
        }
        Ok(chains.is_empty())
    }

    fn prepare(&mut self, request: &Request) -> Result<Arc<PreparedScene>, RenderError> {
        let source = &*self.source;
        let mut resolved = self.scenes.resolve(&request.scene, source, request.size)?;
        resolved.is_layer = request.is_layer;
        resolved.is_exact = request.accuracy.is_exact();
        resolved.require_straight_rays()?;
        source.info().check_request(request.step, 0, source.info().region())?;
        let scene = self.scenes.prepare(resolved, source);
        let ahead = if request.playing.is_some() { source.lookahead() } else { 0 };
        source.prefetch_nodes(&scene.channels(), request.step..request.step + 1 + ahead);
        Ok(scene)
    }

    /// Gives `planner` the finest cuts of `request` that fit.
    fn aim(
        &mut self,
        planner: &mut Planner,
        scene: &Arc<PreparedScene>,
        request: &Request,
    ) -> Result<Target, RenderError> {
        let source = &*self.source;
        let step = request.step;
        // Half of the pool is for the table that is being shown, and an eighth of the rest for fallbacks.
        let most_stored = (self.slots * 7 / 16) >> usize::from(self.is_wide);
        let mut criteria = Criteria {
            accuracy: request.accuracy.clone(),
            order: CutOrder::Cheapest,
            playing: request.playing.clone(),
            detail: self.scenes.detail(scene, source, &request.accuracy, step)?,
            all_round: None,
        };
        // A pyramid that stops short of the root may still have cells as large as a pixel.
        let root =
            source.node(scene.view.channels[0].channel, TimeSpan::step(step), source.octree().root())?;
        let coarsenings = if has_brick(&root) { COARSENINGS } else { 1 };
        let cell_pixels = [0.0].into_iter().chain((0..coarsenings).map(|times| COARSENING.powi(times)));
        for all_round in cell_pixels.map(Some).chain([None]) {
            criteria.all_round = all_round;
            if self.cuts.update(planner, source, scene, &criteria, step, self.most_bricks)?
                && planner.counts().stored <= most_stored
            {
                return Ok(Target { criteria, is_limited: all_round > Some(0.0), lacks_parts: false });
            }
        }
        self.cuts.keep_nearest(planner, source, &criteria, step, self.most_bricks, most_stored)?;
        Ok(Target { criteria, is_limited: true, lacks_parts: true })
    }

    /// Loads about `quota` bricks of `chains`, and keeps the fallbacks that they have.
    fn load_batch(
        &mut self,
        planner: &mut Planner,
        chains: &[Chain],
        quota: usize,
    ) -> Result<(), RenderError> {
        let mut room = self.slots - planner.counts().slots;
        for fallback in distinct(chains.iter().filter_map(|chain| chain.best(planner))) {
            planner.keep(&fallback);
            room -= planner.slots_of(&fallback).unwrap_or(0);
        }
        let mut batch = next_batch(chains, planner, quota);
        if room < 2 && !batch.is_empty() {
            return Err(RenderError::Backend("the pool has no room for a picture that is refined".into()));
        }
        batch.truncate(room / 2);
        let started = Instant::now();
        self.loader.load(&batch, planner, &*self.source, &mut self.uploads)?;
        if batch.len() >= LEAST_BATCH / 2 {
            self.bricks_a_second = batch.len() as f64 / started.elapsed().as_secs_f64().max(1e-4);
        }
        Ok(())
    }

    /// Hands over the table, in which so many bricks are `missing`. Some or all of those have `fallbacks`.
    fn show(
        &self,
        planner: &mut Planner,
        job: &Job,
        target: &Target,
        fallbacks: &[(Wanted, Wanted)],
        missing: usize,
    ) -> Result<(), RenderError> {
        let table = planner.table(fallbacks);
        let scene = planner.scene();
        let is_all_in_view = scene.is_wholly_in_view(scene.extent(scene.octree().root()));
        let seen = || {
            let resident = planner.needed().filter(|brick| planner.slots_of(brick).is_some());
            let drawn = resident.chain(fallbacks.iter().map(|(_, fallback)| fallback));
            drawn.filter(|brick| is_all_in_view || scene.is_in_view(scene.extent(brick.key.node)))
        };
        let has_holes = fallbacks.len() < missing || target.lacks_parts;
        let status = Status {
            step: job.request.step,
            error: planner.bound(seen().map(|brick| brick.error), self.source.info()).filter(|_| !has_holes),
            bricks: planner.counts().needed,
            missing,
            is_finished: missing == 0,
            is_limited: target.is_limited,
            is_overview: target.criteria.detail.is_overview,
        };
        let mut outlined = Vec::new();
        if scene.resolved.annotations.cut {
            outlined.extend(seen().map(|brick| brick.key.node));
            outlined.sort_unstable();
            outlined.dedup();
        }
        let resolved = scene.resolved.clone();
        let planned = Planned {
            serial: job.serial,
            resolved,
            view: job.light.on(&scene.view).into_owned(),
            table,
            status,
            outlined,
        };
        self.uploads.send(Update::Table(Box::new(planned)))
    }

    /// Lets the source start on the next step, if that will be played. The planner itself moves on to it.
    fn look_ahead(&mut self, planner: &mut Planner, request: &Request, target: &Target) {
        let next = request.step + 1;
        let scene = planner.scene().clone();
        if request.playing.as_ref().is_some_and(|steps| steps.contains(&next))
            && !target.lacks_parts
            && self.announced.replace(next) != Some(next)
            && let Ok(true) =
                self.cuts.update(planner, &*self.source, &scene, &target.criteria, next, self.most_bricks)
        {
            Loader::announce(&planner.missing(), &*self.source);
        }
    }
}

/// Puts the bricks in the picture first, and the nearest of them first.
fn sort_by_urgency(bricks: &mut [Wanted], scene: &PreparedScene) {
    bricks.sort_by_cached_key(|brick| {
        let extent = scene.extent(brick.key.node);
        (!scene.is_in_view(extent), scene.distances(extent)[0].max(0.0).to_bits())
    });
}
