//! The owner's end of a live planner.

use super::drawing::{Drawing, Planned};
use super::request::{Request, Status};
use super::uploads::{Question, Update, Uploads, Write};
use super::worker::{Order, Worker};
use crate::backend::{BricksWanted, Filling};
use crate::plan::LiveDivision;
use crate::{Accuracy, Backend, RenderError, options};
use spt_core::BrickSource;
use std::sync::{Arc, mpsc};

/// Keeps one back end's bricks and page table on their way to what was last requested. No call waits for I/O.
///
/// It has a rayon pool of its own, as large as the caller's, since threads that wait for a disk must not be those
/// that march rays. They end soon after it is dropped.
pub struct Planner {
    source: Arc<dyn BrickSource>,
    orders: mpsc::Sender<Order>,
    updates: mpsc::Receiver<Update>,
    /// The latest request, and its number.
    asked: Option<(Request, u64)>,
    shown: Option<Box<Planned>>,
    /// Whether `shown` reads each slot.
    in_use: Vec<bool>,
    /// Writes to those slots, which wait for the next table.
    deferred: Vec<Write>,
    /// How many steps the back end may be asked to make the bricks of. It knows nothing of those appended since.
    surveyed_steps: usize,
}

impl Planner {
    /// Makes room in `backend` for pictures up to `size`. With it and a picture, it holds at most `memory` bytes.
    ///
    /// # Errors
    /// If that is too little, or no thread can be started.
    pub fn new(
        source: Arc<dyn BrickSource>,
        backend: &mut dyn Backend,
        size: [usize; 2],
        memory: u64,
    ) -> Result<Self, RenderError> {
        Self::surveying(source, backend, size, memory, 0)
    }

    /// As [`Planner::new`], but [`Planner::update`] offers the back end the bricks of so many `steps` to make itself,
    /// and waits while it reads them.
    pub(super) fn surveying(
        source: Arc<dyn BrickSource>,
        backend: &mut dyn Backend,
        size: [usize; 2],
        memory: u64,
        steps: usize,
    ) -> Result<Self, RenderError> {
        options::check(size, &Accuracy::Exact, 1)?;
        let division = LiveDivision::new(&*source, size, memory)?;
        let reservation = &division.reservation;
        let slots = backend.reserve(reservation).map_err(|error| division.restate(error))?;
        if slots < reservation.least_slots {
            let [needed, available] =
                [reservation.least_slots, slots].map(|slots| slots as u64 * reservation.slot_bytes());
            return Err(RenderError::budget(
                "the back end's pool for a picture that is refined",
                needed,
                available,
            ));
        }
        let (orders, received) = mpsc::channel();
        let (sender, updates) = mpsc::sync_channel(division.in_transit);
        let uploads = Uploads { updates: sender, may_survey: steps > 0 };
        let worker = Worker::new(source.clone(), uploads, slots, &division);
        let pool = rayon::ThreadPoolBuilder::new().num_threads(rayon::current_num_threads()).build();
        pool.map_err(|error| RenderError::Backend(error.into()))?.spawn(move || worker.run(&received));
        Ok(Self {
            source,
            orders,
            updates,
            asked: None,
            shown: None,
            in_use: vec![false; slots],
            deferred: Vec::new(),
            surveyed_steps: steps,
        })
    }

    /// Goes on with `source`, which must be the same volume with more steps, and keeps the bricks.
    pub fn follow(&mut self, source: Arc<dyn BrickSource>) {
        self.source = source.clone();
        // If the worker is gone, `update` says so.
        let _ = self.orders.send(Order::Follow(source));
    }

    /// Asks for a picture, unless it is what was asked for last. The camera and size apply to the drawing at once.
    ///
    /// # Errors
    /// If the size, tolerances or camera are not valid. Other faults come from [`Planner::update`].
    pub fn request(&mut self, request: &Request) -> Result<(), RenderError> {
        if self.asked.as_ref().is_some_and(|(last, _)| last == request) {
            return Ok(());
        }
        options::check(request.size, &request.accuracy, self.source.info().channels.len())?;
        let serial = self.asked.as_ref().map_or(0, |(_, serial)| serial + 1);
        self.asked = Some((request.clone(), serial));
        let _ = self.orders.send(Order::Show(Box::new(request.clone()), serial));
        self.aim()
    }

    /// Writes about `most_bytes` of the bricks that have arrived to `backend`. Returns whether there is a new drawing.
    ///
    /// # Errors
    /// If the scene does not fit the volume or the step cannot be read, after which the last drawing stays until
    /// the next request; or if the back end fails.
    pub fn update(&mut self, backend: &mut dyn Backend, most_bytes: u64) -> Result<bool, RenderError> {
        let mut written = 0;
        let mut is_new = false;
        while written < most_bytes {
            let update = match self.updates.try_recv() {
                Ok(update) => update,
                Err(mpsc::TryRecvError::Empty) => break,
                Err(mpsc::TryRecvError::Disconnected) => {
                    return Err(RenderError::Backend("the planner has stopped".into()));
                }
            };
            match update {
                Update::Write(write) if self.in_use[write.slot as usize] => self.deferred.push(write),
                Update::Write(write) => written += apply(&write, backend)?,
                Update::Survey(Question { wanted, nodes, answer }) => {
                    let is_known = wanted.step < self.surveyed_steps;
                    let survey = if is_known {
                        backend.survey(&BricksWanted { nodes: &nodes, ..wanted })
                    } else {
                        Ok(None)
                    };
                    let _ = answer.send(survey);
                }
                Update::Fill(bricks) => {
                    let is_in_use = |slot: u32| self.in_use[slot as usize];
                    // A fill cannot wait, since the next survey replaces what it is made from.
                    if bricks.iter().any(|(_, filling)| match *filling {
                        Filling::Narrow { slot, .. } => is_in_use(slot),
                        Filling::Wide { slots } => slots.into_iter().any(is_in_use),
                    }) {
                        written += self.withdraw(backend)?;
                    }
                    backend.fill(&bricks)?;
                }
                Update::Table(planned) => {
                    if self.shown.as_ref().is_none_or(|shown| shown.table.revision != planned.table.revision)
                    {
                        written += self.withdraw(backend)?;
                        planned.table.slots().for_each(|slot| self.in_use[slot as usize] = true);
                    }
                    self.shown = Some(planned);
                    is_new = true;
                    self.aim()?;
                }
                Update::Failed(serial, error)
                    if self.asked.as_ref().is_some_and(|asked| asked.1 == serial) =>
                {
                    return Err(error);
                }
                Update::Failed(..) => {}
            }
        }
        Ok(is_new)
    }

    /// What the back end can draw now, once there is anything.
    pub fn drawing(&self) -> Option<Drawing<'_>> {
        let planned = self.shown.as_deref()?;
        let (_, serial) = self.asked.as_ref()?;
        let status =
            Status { is_finished: planned.status.is_finished && planned.serial == *serial, ..planned.status };
        Some(Drawing { view: &planned.view, table: &planned.table, status, planned, source: &*self.source })
    }

    /// Gives the drawing the camera and size of the latest request.
    fn aim(&mut self) -> Result<(), RenderError> {
        if let (Some(shown), Some((request, _))) = (&mut self.shown, &self.asked) {
            shown.resolved.aim(&request.scene.camera, request.size)?;
            shown.view.aim(&shown.resolved);
        }
        Ok(())
    }

    /// Gives up the drawing, and makes the writes that waited for that. Returns their bytes.
    fn withdraw(&mut self, backend: &dyn Backend) -> Result<u64, RenderError> {
        self.shown = None;
        self.in_use.fill(false);
        self.deferred.drain(..).map(|write| apply(&write, backend)).sum()
    }
}

/// Returns the bytes written.
fn apply(write: &Write, backend: &dyn Backend) -> Result<u64, RenderError> {
    backend.write(write.slot, write.shape, &write.samples).map(|()| size_of_val(&write.samples[..]) as u64)
}
