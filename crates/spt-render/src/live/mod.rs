//! Pictures that never wait for I/O: coarse bricks stand in, and are refined as finer ones arrive.
//!
//! A [`Planner`] reads and plans on threads of its own. Its owner says what it wants to see, hands it a
//! [`Backend`] to bring up to date, and marches the latest [`Drawing`] with the camera as it is by then.
//!
//! ```
//! use spt_core::{ArraySource, SourceBricks};
//! use spt_render::live::{Planner, Request};
//! use spt_render::{CpuBackend, Scene};
//!
//! let ramp = ndarray::Array3::from_shape_fn((40, 40, 40), |(z, y, x)| (x + y + z) as u8);
//! let source = std::sync::Arc::new(SourceBricks::new(ArraySource::volume(ramp)?, 1 << 20)?);
//! let (mut backend, size) = (CpuBackend::new(), [64, 48]);
//! let mut planner = Planner::new(source, &mut backend, size, 64 << 20)?;
//! let request = Request::new(Scene::default(), 0, size);
//! // An application does this once for each of its frames.
//! loop {
//!     planner.request(&request)?;
//!     planner.update(&mut backend, u64::MAX)?;
//!     let Some(drawing) = planner.drawing() else { continue };
//!     let image = drawing.march(&mut backend)?;
//!     if drawing.status.is_finished {
//!         assert!(image[[24, 32, 1]] > 0);
//!         break;
//!     }
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod enlarge;
mod relay;
mod target;
mod worker;

use crate::annotation::{Subject, annotate};
use crate::backend::{Backend, MAX_CHANNELS, PageTable, Pass, Reservation, View};
use crate::plan::{Plan, Pool};
use crate::scene::Setup;
use crate::{Accuracy, RenderError, Scene, options};
use ndarray::Array3;
use relay::{Relay, Update, Write};
use spt_core::{BrickSource, NodeId};
use std::ops::Range;
use std::sync::{Arc, mpsc};
use std::time::Duration;
use worker::{Order, Worker};

/// What to show.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Request {
    /// What to draw.
    pub scene: Scene,
    /// The step.
    pub step: usize,
    /// The picture's width and height.
    pub size: [usize; 2],
    /// How close to the source the finished picture's data must be.
    pub accuracy: Accuracy,
    /// The steps that are being played, as in [`RenderOptions::playing`](crate::RenderOptions::playing).
    pub playing: Option<Range<usize>>,
    /// About how long to read before something coarser is shown. With `None` only finished pictures are.
    pub patience: Option<Duration>,
    /// Whether the picture is to be laid over another, which even the black parts of a slice must hide.
    pub is_layer: bool,
}

impl Request {
    /// A request with the default accuracy, and a patience of 50 ms.
    pub fn new(scene: Scene, step: usize, size: [usize; 2]) -> Self {
        let patience = Some(Duration::from_millis(50));
        Self { scene, step, size, accuracy: Accuracy::default(), playing: None, patience, is_layer: false }
    }
}

/// What a [`Drawing`] shows, which may be less than was asked for.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Status {
    /// The step that all of its bricks are of.
    pub step: usize,
    /// The bound on the error of every voxel in them, in physical units, if there is one.
    pub error: Option<f64>,
    /// How many bricks the finished picture has.
    pub bricks: usize,
    /// How many of those are still to come.
    pub missing: usize,
    /// Whether it answers the latest request, and nothing more will come.
    pub is_finished: bool,
    /// Whether the finished picture is coarser than was asked for, or lacks parts, because memory is short.
    pub is_limited: bool,
    /// As [`FrameStats::overview`](crate::FrameStats::overview), for the finished picture.
    pub is_overview: bool,
}

/// A page table that is ready to be marched, with what it was planned for.
struct Planned {
    /// The number of the request.
    serial: u64,
    setup: Setup,
    view: View,
    table: PageTable,
    status: Status,
    nodes: Vec<NodeId>,
}

/// The latest plan, seen with the latest camera.
#[derive(Clone, Copy)]
pub struct Drawing<'a> {
    /// For [`Backend::march`], in one pass.
    pub view: &'a View,
    /// For [`Backend::march`].
    pub table: &'a PageTable,
    /// What it shows.
    pub status: Status,
    planned: &'a Planned,
    source: &'a dyn BrickSource,
}

impl Drawing<'_> {
    /// The picture, with the scene's annotations, as RGB indexed (row, column, component).
    ///
    /// # Errors
    /// If `backend`, which must be the planner's, fails.
    pub fn march(&self, backend: &mut dyn Backend) -> Result<Array3<u8>, RenderError> {
        self.march_roughly(backend, 1.0)
    }

    /// As [`Drawing::march`], with rays that are `spacing` pixels apart, for speed while the camera moves.
    ///
    /// # Errors
    /// As [`Drawing::march`].
    pub fn march_roughly(&self, backend: &mut dyn Backend, spacing: f32) -> Result<Array3<u8>, RenderError> {
        let (mut view, size) = (self.view.clone(), self.view.size);
        view.size = size.map(|pixels| ((pixels as f32 / spacing).round() as usize).clamp(1, pixels));
        for (axis, pixels) in size.into_iter().enumerate() {
            let shrink = view.size[axis] as f32 / pixels as f32;
            (view.rays.pixel[axis], view.rays.middle[axis]) =
                (view.rays.pixel[axis] / shrink, view.rays.middle[axis] * shrink);
        }
        backend.march(&view, self.table, Pass::ONLY)?;
        let (mut image, _) = backend.take_picture()?.into_parts(view.background);
        if view.size != size {
            image = enlarge::enlarged(image.view(), size);
        }
        let (Planned { setup, nodes, .. }, info, octree) =
            (self.planned, self.source.info(), self.source.octree());
        annotate(
            image.view_mut(),
            0,
            &Subject { resolved: setup, info, octree, step: self.status.step, cut: nodes },
        );
        Ok(image)
    }
}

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
        let (info, octree, threads) = (source.info(), source.octree(), rayon::current_num_threads());
        options::check(size, &Accuracy::Exact, 1)?;
        let [z, y, x] = octree.samples(NodeId::new(0, [0; 3])).shape();
        let slot_bytes = 2 * (x * y * z) as u64;
        let (in_transit, plans) = ((memory / 16).min(64 << 20), (memory / 8).min(256 << 20));
        let all_bricks = octree.node_count() * info.channels.len().min(MAX_CHANNELS);
        let request = Reservation {
            size,
            carry: 0,
            slot_shape: [x, y, z],
            // Two steps of wide bricks with their stand-ins, or more steps of a small volume.
            useful_slots: (6 * all_bricks).max(((256 << 20) / (slot_bytes + Pool::BYTES_PER_BRICK)) as usize),
            memory,
            planner_bytes: 6 * (size[0] * size[1]) as u64
                + 2 * in_transit
                + 2 * plans
                + 3 * slot_bytes * threads as u64,
            planner_bytes_per_slot: Pool::BYTES_PER_BRICK,
        };
        let slots = backend.reserve(&request)?;
        if slots < 16 * MAX_CHANNELS.min(info.channels.len()) {
            return Err(RenderError::budget(
                "a picture that is refined",
                128 * slot_bytes,
                slots as u64 * slot_bytes,
            ));
        }
        let (orders, received) = mpsc::channel();
        let (sender, updates) = mpsc::sync_channel((in_transit / slot_bytes).clamp(1, 4096) as usize);
        let worker =
            Worker::new(source.clone(), Relay::new(sender, slots), (plans / Plan::BYTES_PER_BRICK) as usize);
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
        pool.map_err(|error| RenderError::Backend(error.into()))?.spawn(move || worker.run(&received));
        Ok(Self {
            source,
            orders,
            updates,
            asked: None,
            shown: None,
            in_use: vec![false; slots],
            deferred: Vec::new(),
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

    fn aim(&mut self) -> Result<(), RenderError> {
        if let (Some(shown), Some((request, _))) = (&mut self.shown, &self.asked) {
            shown.setup.aim(&request.scene.camera, request.size)?;
            shown.view.aim(&shown.setup);
        }
        Ok(())
    }

    /// Writes about `most_bytes` of the bricks that have arrived to `backend`. Returns whether there is a new drawing.
    ///
    /// # Errors
    /// If the scene does not fit the volume or the step cannot be read, after which the last drawing stays until
    /// the next request; or if the back end fails.
    pub fn update(&mut self, backend: &mut dyn Backend, most_bytes: u64) -> Result<bool, RenderError> {
        let (mut written, mut is_new) = (0, false);
        while written < most_bytes {
            match self.updates.try_recv() {
                Ok(Update::Write(write)) if self.in_use[write.slot as usize] => self.deferred.push(write),
                Ok(Update::Write(write)) => written += write.apply(backend)?,
                Ok(Update::Table(planned)) => {
                    self.shown = None;
                    self.deferred
                        .drain(..)
                        .try_for_each(|write| write.apply(backend).map(|bytes| written += bytes))?;
                    self.in_use.fill(false);
                    planned.table.slots().for_each(|slot| self.in_use[slot as usize] = true);
                    (self.shown, is_new) = (Some(planned), true);
                    self.aim()?;
                }
                Ok(Update::Failed(serial, error))
                    if self.asked.as_ref().is_some_and(|asked| asked.1 == serial) =>
                {
                    return Err(error);
                }
                Ok(Update::Failed(..)) => {}
                Err(mpsc::TryRecvError::Empty) => break,
                Err(mpsc::TryRecvError::Disconnected) => {
                    return Err(RenderError::Backend("the planner has stopped".into()));
                }
            }
        }
        Ok(is_new)
    }

    /// What the back end can draw now, once there is anything.
    pub fn drawing(&self) -> Option<Drawing<'_>> {
        let (planned, (_, serial)) = (self.shown.as_deref()?, self.asked.as_ref()?);
        let status =
            Status { is_finished: planned.status.is_finished && planned.serial == *serial, ..planned.status };
        Some(Drawing { view: &planned.view, table: &planned.table, status, planned, source: &*self.source })
    }
}
