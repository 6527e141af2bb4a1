//! The loads and passes of one finished frame.
//!
//! Most frames load what is missing and take one pass. If the pool may be too small for that, pages are drawn from
//! front to back, and bricks that have been drawn give their slots to those that are still to come.

use super::page_tree::PageOrder;
use super::planner::Planner;
use super::pool::Wanted;
use crate::backend::{PageTable, Pass};
use std::sync::Arc;

/// What a frame needs next.
pub(crate) enum Next {
    Load(Vec<Wanted>),
    /// The frame is done after its last pass.
    March(Arc<PageTable>, Pass),
    /// One page needs up to so many more slots than there are.
    TooFewSlots(usize),
}

/// How far one frame has come.
#[derive(Default)]
pub(crate) struct Passes {
    /// If the frame may take several passes.
    sweep: Option<Sweep>,
}

impl Passes {
    pub fn next(&mut self, planner: &mut Planner) -> Next {
        if let Some(sweep) = &mut self.sweep {
            return sweep.next(planner);
        }
        let missing = planner.missing();
        let most_slots: usize = missing.iter().map(Wanted::most_slots).sum();
        if missing.is_empty() {
            Next::March(planner.table(&[]), Pass::ONLY)
        } else if planner.counts().slots + most_slots <= planner.capacity() {
            Next::Load(missing)
        } else {
            self.sweep.insert(Sweep::new(planner)).next(planner)
        }
    }
}

/// When in a sweep a brick is needed.
#[derive(Clone, Copy)]
struct Schedule {
    /// The turns of the first and the last page that need it.
    first: usize,
    last: usize,
    /// Whether the pass that is being filled needs it.
    is_held: bool,
}

/// A way through the pages from front to back.
struct Sweep {
    order: PageOrder,
    /// By the bricks' numbers, for those that are needed.
    schedules: Vec<Option<Schedule>>,
    /// The turns of the first page of this pass, and of the first that is not in it yet.
    start: usize,
    end: usize,
    /// The bricks that have slots or have just been loaded, and those that the last load evicted.
    resident: Vec<u32>,
    /// How many bricks this pass and those after it need, apart from those that are known to be constant.
    to_come: usize,
}

/// The slots and loads of a sweep at one moment.
#[derive(Default)]
struct Stock {
    /// The slots of the bricks that this pass needs.
    held: usize,
    /// The slots of the bricks that only later passes need.
    ahead: usize,
    /// About how many slots the bricks that are still to be loaded will take.
    to_load: usize,
}

impl Sweep {
    fn new(planner: &mut Planner) -> Self {
        let order = planner.order();
        let mut schedules = vec![None; planner.size() + 1];
        for turn in 0..order.len() {
            for &number in order.needs(turn) {
                schedules[number as usize]
                    .get_or_insert(Schedule { first: turn, last: turn, is_held: false })
                    .last = turn;
            }
        }
        let mut sweep = Self { order, schedules, start: 0, end: 0, resident: Vec::new(), to_come: 0 };
        sweep.begin_pass(planner);
        sweep
    }

    fn schedule(&self, number: u32) -> Schedule {
        self.schedules[number as usize].expect("a page needs it")
    }

    /// Starts a pass with the first page that has not been drawn.
    fn begin_pass(&mut self, planner: &Planner) {
        self.start = self.end;
        self.to_come = 0;
        self.resident.clear();
        for (number, schedule) in (0..).zip(&mut self.schedules) {
            let Some(schedule) = schedule else { continue };
            schedule.is_held = false;
            let brick = planner.brick(number);
            let slots = planner.slots_of(&brick);
            self.resident.extend((slots > Some(0)).then_some(number));
            self.to_come +=
                usize::from(schedule.last >= self.start && brick.constant.is_none() && slots != Some(0));
        }
    }

    fn stock(&mut self, planner: &Planner) -> Stock {
        let mut stock = Stock::default();
        let mut missing = self.to_come;
        let mut widest = 1;
        for number in std::mem::take(&mut self.resident) {
            let Some(slots) = planner.slots_of(&planner.brick(number)) else { continue };
            let schedule = self.schedule(number);
            self.resident.push(number);
            widest = widest.max(slots);
            if schedule.last >= self.start {
                missing -= 1;
                *if schedule.is_held { &mut stock.held } else { &mut stock.ahead } += slots;
            }
        }
        Stock { to_load: missing * widest, ..stock }
    }

    fn next(&mut self, planner: &mut Planner) -> Next {
        let Stock { mut held, ahead, to_load } = self.stock(planner);
        let capacity = planner.capacity();
        // What can be loaded with no brick evicted that would have to be loaded again.
        let mut spare = capacity - held - ahead;
        let mut may_evict_ahead = false;
        let mut batch = Vec::new();
        let mut lacking = 0;
        while self.end < self.order.len() {
            let is_new = |number: &&u32| !self.schedule(**number).is_held;
            let new = self.order.needs(self.end).iter().filter(is_new).map(|&number| planner.brick(number));
            let (missing, resident): (Vec<_>, Vec<_>) =
                new.partition(|brick| planner.slots_of(brick).is_none());
            let missing_slots: usize = missing.iter().map(Wanted::most_slots).sum();
            let slots =
                missing_slots + resident.iter().filter_map(|brick| planner.slots_of(brick)).sum::<usize>();
            lacking = (held + slots).saturating_sub(capacity);
            if lacking > 0 {
                break;
            }
            if missing_slots > spare && !may_evict_ahead {
                // The batch may take fewer slots than it might. Failing that, drawing this pass may free enough.
                if !batch.is_empty() || held >= to_load + missing_slots {
                    break;
                }
                may_evict_ahead = true;
            }
            for brick in missing.iter().chain(&resident) {
                self.schedules[brick.number as usize].iter_mut().for_each(|own| own.is_held = true);
            }
            batch.extend(missing);
            held += slots;
            spare = spare.saturating_sub(missing_slots);
            self.end += 1;
        }

        if !batch.is_empty() {
            planner.set_victims(self.victims());
            self.resident
                .extend(batch.iter().filter(|brick| brick.constant.is_none()).map(|brick| brick.number));
            return Next::Load(batch);
        }
        if self.start == self.end && lacking > 0 {
            return Next::TooFewSlots(lacking);
        }
        let pass = Pass { first: self.start == 0, last: self.end == self.order.len() };
        let table =
            if pass == Pass::ONLY { planner.table(&[]) } else { planner.table_of(self.start..self.end) };
        self.begin_pass(planner);
        Next::March(table, pass)
    }

    /// The resident bricks that this pass does not need, those whose next use is furthest off last. That is the next
    /// frame for one that has been drawn, so a cut that is a little too large reloads only its excess.
    fn victims(&self) -> Vec<u32> {
        let mut victims = self.resident.clone();
        victims.retain(|&number| !self.schedule(number).is_held);
        victims.sort_unstable_by_key(|&number| {
            let Schedule { first, last, .. } = self.schedule(number);
            (last < self.start, first, number)
        });
        victims
    }
}
