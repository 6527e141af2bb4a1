//! How a renderer's memory is divided among its pictures, its plan and its pool.

use super::view_test::has_brick;
use crate::backend::{MAX_CHANNELS, PixelFormat, Reservation};
use crate::{RenderError, shadows};
use spt_core::{BrickSource, Budget, Claim, Grant, NodeId, Octree, TimeSpan};

/// The most bytes that planning takes for a brick of a cut, with the slack of growing vectors.
const PLAN_BYTES: u64 = 1536;
/// The planner's bytes for a slot of the pool, with the slack of a hash table.
const SLOT_RECORD_BYTES: u64 = 1024;
/// Bytes for a view's colour tables, the lists of a pass, and the like.
const SMALL_THINGS: u64 = 2 << 20;
/// A pool whose volume is small may still grow to this many bytes, to hold the steps that a user goes back to.
const AMPLE_POOL: u64 = 256 << 20;
/// The most steps of a larger volume that a pool is of use for.
const STEPS_KEPT: usize = 8;
/// The pictures that exist at once: two in flight, and one that the caller keeps.
const PICTURES: u64 = 3;
/// There is always room for the plan of so many bricks, and for the rays of so many pixels between passes.
const LEAST_PLAN: usize = 2048;
const LEAST_RAYS: usize = 1 << 18;
/// Back ends keep rays for whole tiles, which are at most this many pixels wide and high.
const TILE: usize = 32;

/// The x, y and z size of the largest brick.
fn slot_shape(octree: &Octree) -> [usize; 3] {
    let [z, y, x] = octree.samples(NodeId::new(0, [0; 3])).shape();
    [x, y, z]
}

fn slot_bytes(octree: &Octree) -> u64 {
    size_of::<u16>() as u64 * slot_shape(octree).iter().product::<usize>() as u64
}

/// The host's bytes for so many `slots`.
fn pool_bytes(octree: &Octree, slots: usize) -> u64 {
    slots as u64 * (slot_bytes(octree) + SLOT_RECORD_BYTES)
}

fn plan_bytes(bricks: usize) -> u64 {
    bricks as u64 * PLAN_BYTES
}

/// A buffer that a thread packs a brick into: two slots, and the planes for the ranges of its blocks.
fn buffer_bytes(octree: &Octree) -> u64 {
    3 * slot_bytes(octree)
}

fn buffers_claim(octree: &Octree) -> Claim {
    let all = buffer_bytes(octree) * rayon::current_num_threads() as u64;
    Claim::new("packing bricks", 1).at_least(buffer_bytes(octree)).at_most(all)
}

fn budget_of([width, height]: [usize; 2], memory: u64) -> Budget {
    Budget::new(format!("a {width}x{height} picture"), memory).need("tables", SMALL_THINGS)
}

/// What finished frames ask of the memory.
#[derive(Clone, Copy)]
pub(crate) struct Demand<'a> {
    pub source: &'a dyn BrickSource,
    /// Of the picture, or of the band of it that is in memory.
    pub size: [usize; 2],
    pub format: PixelFormat,
    /// As [`View::carry`](crate::backend::View::carry).
    pub carry: usize,
    /// How many are drawn.
    pub channels: usize,
    /// Whether drawing a brick samples those around it.
    pub has_halo: bool,
    pub is_playing: bool,
    /// The bytes that the renderer holds besides, such as the picture that its bands are gathered in.
    pub held: u64,
}

impl Demand<'_> {
    fn all_bricks(&self) -> usize {
        self.source.octree().node_count() * self.channels
    }

    /// The most bricks that one row of a picture can need.
    pub fn row_bricks(&self) -> usize {
        // A row's rays lie in a plane. At any angle, that and its neighbours take at most so many layers of leaves.
        const LAYERS: usize = 6;
        let [z, y, x] = self.source.octree().level_nodes(0);
        let thinnest = x.min(y).min(z);
        x * y * z / thinnest * thinnest.min(LAYERS) * self.channels
    }

    /// The same, but fewer if coarse levels make that many unlikely.
    pub fn likely_row_bricks(&self) -> usize {
        let root = self.source.node(0, TimeSpan::step(0), self.source.octree().root());
        self.row_bricks().min(if root.is_ok_and(|root| has_brick(&root)) { LEAST_PLAN } else { usize::MAX })
    }

    /// Slots for one brick of each channel with its neighbours, if all are wide.
    fn least_slots(&self) -> usize {
        2 * self.all_bricks().min(self.channels * if self.has_halo { 27 } else { 1 })
    }

    /// What the rays of so many `rows` carry from pass to pass, and a byte a pixel for the lists of tiles.
    fn ray_bytes(&self, rows: usize) -> u64 {
        let pixels = self.size[0].next_multiple_of(TILE) * rows.next_multiple_of(TILE);
        (pixels * (self.carry * size_of::<f32>() + 1)) as u64
    }

    fn picture_bytes(&self) -> u64 {
        PICTURES * self.format.frame_bytes() * (self.size[0] * self.size[1]) as u64 + self.held
    }

    /// The budget and its claims, with room for a plan of at least `bricks`.
    fn claims(&self, memory: u64, bricks: usize) -> (Budget, [Claim; 4]) {
        let octree = self.source.octree();
        let [width, height] = self.size;
        let least_rows = (LEAST_RAYS / width).clamp(1, height);
        let claims = [
            Claim::new("rays between passes", 8)
                .at_least(self.ray_bytes(least_rows))
                .at_most(self.ray_bytes(height)),
            Claim::new("the plan", 4).at_least(plan_bytes(bricks)).at_most(plan_bytes(self.all_bricks())),
            buffers_claim(octree),
            Claim::new("bricks", 8).at_least(pool_bytes(octree, self.least_slots())),
        ];
        (budget_of(self.size, memory).need("pictures", self.picture_bytes()), claims)
    }

    /// The least memory that has room for a plan of so many `bricks`.
    pub fn least(&self, bricks: usize) -> u64 {
        let (budget, claims) = self.claims(0, bricks);
        budget.least(&claims)
    }

    /// The refusal of `memory`, for lack of room for a plan of so many `bricks`.
    pub fn refusal(&self, memory: u64, bricks: usize) -> RenderError {
        let (budget, claims) = self.claims(memory, bricks);
        match budget.share(claims) {
            Err(refusal) => refusal.into(),
            Ok(_) => RenderError::budget("the plan of one row", memory + plan_bytes(bricks), memory),
        }
    }

    pub fn divide(&self, memory: u64) -> Result<Division, RenderError> {
        let octree = self.source.octree();
        let (budget, claims) = self.claims(memory, self.row_bricks().min(LEAST_PLAN));
        let [rays, plan, buffers, pool] =
            budget.share(claims).map_err(|_| self.refusal(memory, self.likely_row_bricks()))?;

        let steps = self.source.info().steps;
        let step_slots = 2 * self.all_bricks();
        let steps_kept = if self.is_playing { 1 } else { steps.min(STEPS_KEPT) };
        let ample = (AMPLE_POOL / pool_bytes(octree, 1)) as usize;
        let reservation = Reservation {
            size: self.size,
            format: self.format,
            carry: 0,
            slot_shape: slot_shape(octree),
            useful_slots: (step_slots * steps_kept).max(ample.min(step_slots * steps)),
            least_slots: self.least_slots(),
            memory,
            planner_bytes: self.picture_bytes() + SMALL_THINGS + buffers.bytes(),
            planner_bytes_per_slot: SLOT_RECORD_BYTES,
        };
        let spare = pool.bytes() - pool_bytes(octree, self.least_slots());
        Ok(Division {
            most_bricks: (plan.bytes() / PLAN_BYTES) as usize,
            most_row_bricks: ((plan.bytes() + spare) / PLAN_BYTES) as usize,
            most_ray_rows: match rays.bytes() >= self.ray_bytes(self.size[1]) {
                true => self.size[1],
                false => (rays.bytes() / self.ray_bytes(TILE)) as usize * TILE,
            },
            buffers: (buffers.bytes() / buffer_bytes(octree)) as usize,
            caster_bytes: memory - self.picture_bytes(),
            reservation,
            pool,
        })
    }
}

/// The memory of finished frames.
pub(crate) struct Division {
    /// A band whose cuts have more bricks is drawn in halves.
    pub most_bricks: usize,
    /// A band of one row may take so many, from the pool's share.
    pub most_row_bricks: usize,
    /// A band with more rows is drawn in halves if it may take several passes.
    pub most_ray_rows: usize,
    /// How many threads can pack bricks at once.
    pub buffers: usize,
    /// What a caster may take instead.
    pub caster_bytes: u64,
    /// With no room for a plan yet.
    reservation: Reservation,
    pool: Grant,
}

impl Division {
    /// Whether `reserved` will do for a band of so many `rows` and `bricks`.
    pub fn is_served_by(&self, reserved: &Reservation, rows: usize, bricks: usize) -> bool {
        reserved.planner_bytes >= self.reservation.planner_bytes + plan_bytes(bricks)
            && reserved.useful_slots >= self.reservation.useful_slots
            && reserved.least_slots >= self.reservation.least_slots
            && reserved.format == self.reservation.format
            && reserved.size[0] >= self.reservation.size[0]
            && reserved.size[1] >= rows
    }

    /// How many bricks a plan may have under `reserved`.
    pub fn bricks_in(&self, reserved: &Reservation) -> usize {
        (reserved.planner_bytes.saturating_sub(self.reservation.planner_bytes) / PLAN_BYTES) as usize
    }

    /// What to ask of the back end for cuts of so many `bricks`.
    pub fn reservation(&self, bricks: usize) -> Reservation {
        // Reserving again empties the pool, so there is room from the start for the cuts to grow.
        let likely = (bricks + bricks / 4).max(self.most_bricks / 4).max(LEAST_PLAN);
        let planned = likely.min(self.most_bricks).max(bricks);
        Reservation {
            planner_bytes: self.reservation.planner_bytes + plan_bytes(planned),
            ..self.reservation
        }
    }

    /// The refusal of a page that needs so many more `slots`.
    pub fn too_few_slots(&self, slots: usize) -> RenderError {
        let lacking = slots as u64 * (self.reservation.slot_bytes() + SLOT_RECORD_BYTES);
        let memory = self.reservation.memory;
        self.restate(RenderError::budget(
            "drawing one brick with its neighbours and channels",
            memory + lacking,
            memory,
        ))
    }

    /// A back end's refusal of memory as one of the whole budget.
    pub fn restate(&self, error: RenderError) -> RenderError {
        restate(&self.pool, error)
    }
}

fn restate(pool: &Grant, error: RenderError) -> RenderError {
    match error {
        RenderError::Read(error) => pool.restate(error).into(),
        error => error,
    }
}

/// The memory of a live planner.
pub(crate) struct LiveDivision {
    pub reservation: Reservation,
    /// The most bricks in its cuts.
    pub most_bricks: usize,
    /// The most slots' worth of samples on their way to the back end.
    pub in_transit: usize,
    /// How many threads can pack bricks at once.
    pub buffers: usize,
    pool: Grant,
}

impl LiveDivision {
    /// Any request may ask for shadows, so room is kept for them, unless that would be a large part of the memory.
    pub const LEAST_FOR_SHADOWS: u64 = 8 * shadows::MOST_MEMORY;

    pub fn new(source: &dyn BrickSource, size: [usize; 2], memory: u64) -> Result<Self, RenderError> {
        /// Slots for each channel, with which a coarse picture can be shown while the next is loaded.
        const LEAST_SLOTS: usize = 16;
        const LEAST_BRICKS: usize = 64;
        /// The table that is shown and the one on its way count too, as do the writes that wait for that.
        const COPIES: u64 = 2;
        let octree = source.octree();
        let channels = source.info().channels.len().min(MAX_CHANNELS);
        let all_bricks = octree.node_count() * channels;
        let least_slots = LEAST_SLOTS * channels;
        let picture_bytes = 2 * 3 * (size[0] * size[1]) as u64;
        let light_bytes = if memory >= Self::LEAST_FOR_SHADOWS { shadows::MOST_MEMORY } else { 0 };
        let [transit, plan, buffers, pool] =
            budget_of(size, memory).need("pictures", picture_bytes + light_bytes).share([
                Claim::new("uploads", 2).at_least(COPIES * slot_bytes(octree)).at_most(COPIES * (64 << 20)),
                Claim::new("the plan", 4)
                    .at_least(COPIES * plan_bytes(LEAST_BRICKS))
                    .at_most(COPIES * plan_bytes(all_bricks).min(256 << 20)),
                buffers_claim(octree),
                Claim::new("bricks", 10).at_least(pool_bytes(octree, least_slots)),
            ])?;
        let reservation = Reservation {
            size,
            format: PixelFormat::Rgb8,
            carry: 0,
            slot_shape: slot_shape(octree),
            // Two steps of wide bricks with their fallbacks, or more steps of a small volume.
            useful_slots: (6 * all_bricks)
                .max((AMPLE_POOL / pool_bytes(octree, 1)) as usize)
                .max(least_slots),
            least_slots,
            memory,
            planner_bytes: memory - pool.bytes(),
            planner_bytes_per_slot: SLOT_RECORD_BYTES,
        };
        Ok(Self {
            reservation,
            most_bricks: (plan.bytes() / COPIES / PLAN_BYTES) as usize,
            in_transit: (transit.bytes() / COPIES / slot_bytes(octree)).min(4096) as usize,
            buffers: (buffers.bytes() / buffer_bytes(octree)) as usize,
            pool,
        })
    }

    /// A back end's refusal of memory as one of the whole budget.
    pub fn restate(&self, error: RenderError) -> RenderError {
        restate(&self.pool, error)
    }
}
