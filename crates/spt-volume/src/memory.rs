//! How a volume's one budget is divided between the volume and the work that is done on it.

use spt_core::{Budget, Claim, Grant, ReadError};

/// The budget of a volume that was given none.
pub(crate) const DEFAULT_BUDGET: u64 = 1 << 30;
/// The weights below are in so many parts of the budget. The work gets what they leave.
const WHOLE: u32 = 40;
/// The weight of the slices that the bricks of an unbuilt volume are cut from.
const SLICES_WEIGHT: u32 = 8;
const LEAST_SLICES: u64 = 1 << 20;
/// Any work has some buffers.
const LEAST_WORK: u64 = 2 << 20;

/// What reads a volume's voxels, and the memory that it asks for.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Reader {
    /// What its memory is for, in a message.
    purpose: &'static str,
    weight: u32,
    pub least: u64,
    pub most: u64,
}

impl Reader {
    /// An `.spt` caches only its index.
    pub const SPT: Self = Self::new("the store's index", 5, 256 << 20);
    pub const REMOTE_SPT: Self = Self::new("the store's index", 10, 768 << 20);
    pub const TVP: Self = Self::new("the whole steps that a stream holds", 16, u64::MAX);
    pub const WVT: Self = Self::new("the tree's pages", 16, u64::MAX);
    pub const FILES: Self = Self::new("decoding one of the input's chunks", 10, u64::MAX);
    /// Files with no chunks to keep need only some buffers.
    pub const PLAIN_FILES: Self = Self { least: 4 << 20, ..Self::new("reading the input", 2, u64::MAX) };

    const fn new(purpose: &'static str, weight: u32, most: u64) -> Self {
        Self { purpose, weight, least: 1 << 20, most }
    }

    /// The variables of a data set and what computes with them, which hold so many `bytes` of their share.
    pub fn of_data_set(bytes: u64) -> Self {
        Self { least: bytes, ..Self::new("reading the variables", 14, u64::MAX) }
    }

    /// One that holds so many `bytes` whatever the budget.
    pub fn fixed(bytes: u64) -> Self {
        Self { purpose: "reading the volume", weight: 0, least: bytes, most: bytes }
    }
}

/// What is done with a volume.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Work {
    /// It takes bricks, which an unbuilt volume cuts from slices that it keeps.
    Drawing,
    /// It takes boxes of voxels.
    Reading,
}

/// The division of one volume's budget.
#[derive(Clone, Copy, Debug)]
pub(crate) struct MemoryPlan {
    pub budget: u64,
    pub reader: Reader,
    pub has_slices: bool,
}

struct Grants {
    reader: Grant,
    slices: Grant,
    work: Grant,
}

impl MemoryPlan {
    /// Divides the budget, or the least that the volume takes if that is more. So it opens in any budget, and the
    /// work is refused with all that both need.
    fn divide(&self, work: Work) -> Grants {
        let Reader { purpose, weight, least, most } = self.reader;
        let keeps_slices = self.has_slices && work == Work::Drawing;
        let slices_weight = if keeps_slices { SLICES_WEIGHT } else { 0 };
        let claims = [
            Claim::new(purpose, weight).at_least(least).at_most(most),
            Claim::new("slices", slices_weight).at_least(if keeps_slices { LEAST_SLICES } else { 0 }),
            Claim::new("the work", WHOLE - weight - slices_weight),
        ];
        let floors = Budget::new("", 0).least(&claims);
        let [reader, slices, work] =
            Budget::new("", self.budget.max(floors)).share(claims).expect("the floors are covered");
        Grants { reader, slices, work }
    }

    /// What the reader is opened with.
    pub fn for_reader(&self) -> u64 {
        self.divide(Work::Reading).reader.bytes()
    }

    /// What an unbuilt volume keeps of slices while it is drawn.
    pub fn for_slices(&self) -> u64 {
        self.divide(Work::Drawing).slices.bytes()
    }

    /// The memory for a `task` that takes at `least` so many bytes.
    ///
    /// # Errors
    /// [`ReadError::Budget`] with the least whole budget that would leave it those.
    pub fn for_work(&self, work: Work, task: impl Fn() -> String, least: u64) -> Result<Grant, ReadError> {
        let grant = self.divide(work).work;
        let needed = grant.budget_for(least.max(LEAST_WORK));
        if needed <= self.budget {
            return Ok(grant);
        }
        let task = match self.reader.least >> 20 {
            0..16 => task(),
            mebibytes => format!("{}, with {mebibytes} MiB for {},", task(), self.reader.purpose),
        };
        Err(ReadError::Budget { task, needed, budget: self.budget })
    }

    /// The memory for drawing pictures of a size, which takes at `least` so many bytes.
    pub fn for_picture(&self, [width, height]: [usize; 2], least: u64) -> Result<Grant, ReadError> {
        self.for_work(Work::Drawing, || format!("a {width}x{height} picture"), least)
    }

    /// Calls `open` with the reader's memory. It returns the reader, and what that turns out to ask for. If that is
    /// more than it was given, and the budget has so much, it is opened again.
    pub fn open_reader<T>(
        &mut self,
        open: impl Fn(u64) -> Result<(T, Reader), ReadError>,
    ) -> Result<T, ReadError> {
        loop {
            let given = self.for_reader();
            match open(given) {
                Ok((opened, asked)) => {
                    self.reader = asked;
                    if asked.least <= given || asked.least > self.budget {
                        return Ok(opened);
                    }
                }
                Err(ReadError::Budget { task, needed, budget }) => {
                    self.reader.least = given.saturating_add(needed.saturating_sub(budget).max(1));
                    if self.reader.least > self.budget {
                        return Err(ReadError::Budget {
                            task,
                            needed: self.reader.least,
                            budget: self.budget,
                        });
                    }
                }
                Err(other) => return Err(other),
            }
        }
    }
}
