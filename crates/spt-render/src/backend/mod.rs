//! What a back end does, and all that the planner hands it.
//!
//! The planner decides which bricks a frame needs and where they go. A back end only holds them, in numbered
//! slots of 16-bit samples, and marches the rays of a [`View`] through a [`PageTable`].

mod caps;
mod caster;
mod channel;
mod lighting;
mod own_bricks;
mod pages;
mod picture;
mod piecewise;
mod rays;
mod shortcuts;
mod table;
mod technique;
mod view;

pub use crate::scene::{MAX_CHANNELS, MAX_LEVELS};
pub use caps::Caps;
pub use caster::{Caster, Job};
pub use channel::ChannelView;
pub use lighting::{LightGrid, Lighting};
pub use own_bricks::{BricksWanted, Filling, Survey, SurveyedBrick};
pub(crate) use pages::block_cells;
pub use pages::{BLOCKS, Branch, Encoding, Link, PageTable, PoolBrick};
pub use picture::{FloatPicture, Picture, PixelFormat};
pub use piecewise::PiecewiseLinear;
pub use rays::Rays;
pub(crate) use shortcuts::Adaptive;
pub use shortcuts::RunLimit;
pub use table::{LAST_ENTRY, MISSING, TABLE_LEN, Table, VALUE_LIMIT};
pub(crate) use table::{VEIL, veil};
pub use technique::Technique;
pub(crate) use view::OUTLINE_REACH;
pub use view::{ColourView, Outlines, View};

use crate::RenderError;
use spt_core::{Budget, Claim, NodeId};

/// A ray that lets less light through than this is taken to be opaque.
pub const OPAQUE: f32 = 1.0 / 255.0;
/// The part of a cell from which its far corner is the nearest. Short of a half, so that rounding does not speckle
/// a slice midway between a known and a missing voxel.
pub const MIDWAY: f32 = 0.5 - 1.0 / 512.0;
/// How far outside the clip box in grid space, and outside the other clips in steps, a slice still shows. Rounding
/// must not hide one that lies on a face.
pub const SLICE_MARGIN: f32 = 1.0 / 128.0;
/// How many steps short of its end a ray stops. Along an axis a ray is often a whole number of steps long, and rounding
/// must not decide whether it gets one more sample.
pub const END_MARGIN: f32 = 1.0 / 1024.0;

/// The weights of red, green and blue in a colour's brightness.
pub const LUMA: [f32; 3] = [0.2126, 0.7152, 0.0722];

/// Holds bricks and marches rays.
pub trait Backend: Send + Sync {
    /// What does the work, for people to read.
    fn name(&self) -> &str;

    /// Forgets all bricks and any pictures not yet taken, makes room for the frames to come, and returns the number of slots.
    ///
    /// # Errors
    /// If the memory allowed or available is too little.
    fn reserve(&mut self, request: &Reservation) -> Result<usize, RenderError>;

    /// Fills `slot` with `samples`, whose x, y and z sizes are `shape`, with x fastest.
    ///
    /// Many threads call it at once, for distinct slots.
    ///
    /// # Errors
    /// If the device fails.
    fn write(&self, slot: u32, shape: [usize; 3], samples: &[u16]) -> Result<(), RenderError>;

    /// Says what bricks hold, if the back end can make them itself. With `None` they are read from the source.
    ///
    /// # Errors
    /// If they cannot be read, or the device fails.
    fn survey(&mut self, _wanted: &BricksWanted<'_>) -> Result<Option<Survey>, RenderError> {
        Ok(None)
    }

    /// Fills the slots of those bricks of the last survey that need any.
    ///
    /// # Errors
    /// If the device fails.
    fn fill(&mut self, _bricks: &[(NodeId, Filling)]) -> Result<(), RenderError> {
        Err(RenderError::Backend(format!("{} surveys bricks, but does not fill them", self.name()).into()))
    }

    /// Starts to march every ray through the pages that `table` draws. Any slot may be written once it returns.
    ///
    /// # Errors
    /// If the device fails.
    fn march(&mut self, view: &View, table: &PageTable, pass: Pass) -> Result<(), RenderError>;

    /// Waits for the oldest picture whose last pass has been marched. Up to two may be waiting to be taken.
    ///
    /// # Errors
    /// If there is none, or the device fails.
    fn take_picture(&mut self) -> Result<Picture, RenderError>;

    /// Moves to other hardware after `error`, if it can, and says whether it did. It has then forgotten its bricks
    /// and its reservation, and the frame is to be drawn again.
    fn recover(&mut self, _error: &RenderError) -> bool {
        false
    }

    /// What the user should be told, once: that the CPU draws in place of a GPU, and why.
    fn take_notice(&mut self) -> Option<String> {
        None
    }
}

/// One of a frame's passes, which go from front to back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pass {
    /// Whether rays start afresh. Otherwise they carry on from the pass before.
    pub first: bool,
    /// Whether it finishes the picture, which [`Backend::take_picture`] then returns.
    pub last: bool,
}

impl Pass {
    /// The pass of a frame that has only one.
    pub const ONLY: Self = Self { first: true, last: true };
}

/// What the planner asks a back end to make room for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reservation {
    /// The width and height of the largest picture.
    pub size: [usize; 2],
    /// What is kept of each of its pixels.
    pub format: PixelFormat,
    /// How many numbers each ray carries from pass to pass, or 0 if every frame will be one pass.
    pub carry: usize,
    /// The x, y and z size of the largest brick.
    pub slot_shape: [usize; 3],
    /// More slots than this would be of no use.
    pub useful_slots: usize,
    /// Fewer would not hold what one page needs.
    pub(crate) least_slots: usize,
    pub(crate) memory: u64,
    /// The part of `memory` that the planner takes, whatever the number of slots.
    pub(crate) planner_bytes: u64,
    pub(crate) planner_bytes_per_slot: u64,
}

impl Reservation {
    /// Bytes in one slot.
    pub fn slot_bytes(&self) -> u64 {
        2 * self.slot_shape.iter().product::<usize>() as u64
    }

    /// The bytes of the host's memory that the back end and its bricks share.
    pub fn memory_for_backend(&self) -> u64 {
        self.memory.saturating_sub(self.planner_bytes)
    }

    /// The useful slots that fit the host's memory budget, if the back end takes `fixed` bytes and `per_slot` for each.
    ///
    /// # Errors
    /// If not even the bricks of one page fit.
    pub fn slots_within(&self, fixed: u64, per_slot: u64) -> Result<usize, RenderError> {
        let [width, height] = self.size;
        let per_slot = per_slot + self.planner_bytes_per_slot;
        let [pool] = Budget::new(format!("a {width}x{height} picture"), self.memory)
            .need("the pictures and the plan", self.planner_bytes)
            .need("the back end", fixed)
            .share([Claim::new("bricks", 1).at_least(self.least_slots as u64 * per_slot)])?;
        Ok((pool.bytes() / per_slot).min(self.useful_slots as u64) as usize)
    }
}
