//! The loop that takes a band of a finished frame through the planner to the back end.

use crate::backend::Reservation;
use crate::device::Device;
use crate::plan::{Criteria, Cuts, Demand, Detail, Division, Loader, Next, Passes, Planner, PreparedScene};
use crate::shadows::Illumination;
use crate::{FrameStats, RenderError, RenderOptions};
use spt_core::{BrickSource, NodeId};
use std::ops::Range;
use std::sync::Arc;

/// One band to draw, and what with.
pub(super) struct Task<'a> {
    pub source: &'a dyn BrickSource,
    pub options: &'a RenderOptions,
    /// Of the picture that the band is part of.
    pub demand: Demand<'a>,
    pub division: &'a Division,
    pub scene: &'a Arc<PreparedScene>,
    pub light: &'a Illumination,
    pub step: usize,
    pub detail: Detail,
    /// Whether it cannot be halved.
    pub is_one_row: bool,
}

impl Task<'_> {
    fn criteria(&self) -> Criteria {
        let RenderOptions { accuracy, order, playing, .. } = self.options.clone();
        Criteria { accuracy, order, playing, detail: self.detail, all_round: None }
    }
}

/// Which way steps are being played.
#[derive(Default)]
pub(super) struct Heading {
    /// The last step that was drawn.
    step: usize,
    is_backwards: bool,
}

impl Heading {
    pub fn turn_to(&mut self, step: usize) {
        if step != self.step {
            *self = Self { step, is_backwards: step < self.step };
        }
    }

    /// The last step, and up to `count` of those that will be `playing` after it.
    pub fn steps(&self, playing: Option<&Range<usize>>, count: usize) -> Range<usize> {
        let step = self.step;
        match playing.filter(|steps| steps.contains(&step)) {
            None => step..step + 1,
            Some(steps) if self.is_backwards => step.saturating_sub(count).max(steps.start)..step + 1,
            Some(steps) => step..steps.end.min(step + 1 + count),
        }
    }
}

/// What a renderer keeps of its bricks from frame to frame.
#[derive(Default)]
pub(super) struct Bricks {
    pub heading: Heading,
    /// What the back end has made room for, unless nothing is known of its slots.
    pub reserved: Option<Reservation>,
    planner: Option<Planner>,
    cuts: Cuts,
    loader: Loader,
    /// The steps whose bricks the source has been told of.
    announced: Range<usize>,
}

impl Bricks {
    /// Marches the band of `task`, and adds its bricks to `outlined` if the scene shows them.
    /// With `None` it is too large for the memory, and has more than one row.
    pub fn march(
        &mut self,
        task: &Task<'_>,
        device: &mut Device<'_>,
        outlined: &mut Vec<NodeId>,
    ) -> Result<Option<FrameStats>, RenderError> {
        let &Task { source, options, division, scene, step, is_one_row, .. } = task;
        let mut planner = self.planner.take().unwrap_or_else(|| Planner::new(scene.clone()));
        let mut attempt = || {
            let most_bricks = if is_one_row { division.most_row_bricks } else { division.most_bricks };
            let fits = self.cuts.update(&mut planner, source, scene, &task.criteria(), step, most_bricks)?;
            if !fits && is_one_row {
                return Err(task.demand.refusal(options.memory, task.demand.row_bricks()));
            }
            if !fits || !self.make_room(task, &mut planner, device)? {
                return Ok(None);
            }
            if scene.resolved.annotations.cut {
                let first = outlined.len();
                outlined.extend(planner.needed().map(|brick| brick.key.node));
                // Their outlines overlap, and the order of the planner's bricks depends on the frames before.
                outlined[first..].sort_unstable();
            }
            self.run_passes(task, &mut planner, device).map(Some)
        };
        let outcome = attempt();
        self.planner = Some(planner);
        outcome
    }

    /// Has the back end make room for the planner's cuts, unless it has. Returns false if the band's rays do not fit.
    fn make_room(
        &mut self,
        task: &Task<'_>,
        planner: &mut Planner,
        device: &mut Device<'_>,
    ) -> Result<bool, RenderError> {
        let division = task.division;
        let rows = task.scene.view.size[1];
        let carry = task.scene.view.carry();
        let rays_fit = rows <= division.most_ray_rows;
        let mut request = match self.reserved {
            Some(old) if division.is_served_by(&old, rows, self.cuts.len()) => old,
            // Trying the whole band again in every frame would empty the pool each time.
            Some(old) if old.carry > 0 && !rays_fit => return Ok(false),
            _ => division.reservation(self.cuts.len()),
        };
        loop {
            if self.reserved != Some(request) {
                self.reserved = None;
                planner.set_capacity(device.reserve(&request).map_err(|error| division.restate(error))?);
                self.loader = Loader::new(division.buffers);
                self.reserved = Some(request);
            }
            let is_surely_one_pass = 2 * planner.counts().stored <= planner.capacity();
            if is_surely_one_pass || request.carry >= carry {
                return Ok(true);
            }
            if !rays_fit {
                return Ok(false);
            }
            request.carry = carry;
            request.size[1] = request.size[1].min(division.most_ray_rows);
        }
    }

    fn run_passes(
        &mut self,
        task: &Task<'_>,
        planner: &mut Planner,
        device: &mut Device<'_>,
    ) -> Result<FrameStats, RenderError> {
        let source = task.source;
        planner.begin_frame(task.options.playing.is_some().then_some(task.step));
        let mut stats = FrameStats {
            cut: planner.counts().needed,
            error: planner.error(source.info()),
            overview: task.detail.is_overview,
            ..FrameStats::default()
        };
        let view = task.light.on(&task.scene.view);
        let mut passes = Passes::default();
        loop {
            match passes.next(planner) {
                Next::Load(bricks) => {
                    stats.bytes_read += self.loader.load(&bricks, planner, source, &mut device.backend)?
                }
                Next::March(table, pass) if !pass.last => {
                    stats.passes += 1;
                    device.march(&view, &table, pass)?;
                }
                Next::March(table, pass) => {
                    stats.passes += 1;
                    stats.loaded = planner.counts().loaded;
                    stats.reused = stats.cut - stats.loaded;
                    self.look_ahead(task, planner);
                    return device.march(&view, &table, pass).map(|()| stats);
                }
                Next::TooFewSlots(lacking) => return Err(task.division.too_few_slots(lacking)),
            }
        }
    }

    /// Lets the source start on the steps that will follow. Whatever fails here fails again when they are drawn.
    ///
    /// The planner itself moves on to them, so the next frame finds its cuts made.
    fn look_ahead(&mut self, task: &Task<'_>, planner: &mut Planner) {
        let &Task { source, scene, step, .. } = task;
        let ahead = self.heading.steps(task.options.playing.as_ref(), source.lookahead());
        let mut new: Vec<_> =
            ahead.clone().filter(|other| *other != step && !self.announced.contains(other)).collect();
        new.sort_unstable_by_key(|other| other.abs_diff(step));
        self.announced = ahead;
        let most_bricks = self.reserved.map_or(0, |reserved| task.division.bricks_in(&reserved));
        for other in new {
            let Ok(true) = self.cuts.update(planner, source, scene, &task.criteria(), other, most_bricks)
            else {
                break;
            };
            Loader::announce(&planner.missing(), source);
        }
    }
}
