//! The planner: it is told how the cuts change, says which bricks it wants, is given them, and keeps the page table.
//!
//! It reads nothing, starts no thread and never calls a back end.

use super::describe::{describe, peaks};
use super::pack::Summary;
use super::page_tree::{PageOrder, PageTree};
use super::pool::{Pool, Resident, Wanted};
use super::prepared::PreparedScene;
use crate::Mode;
use crate::backend::{BLOCKS, MISSING, PageTable, PoolBrick};
use rayon::prelude::*;
use spt_core::{CutChange, VolumeInfo};
use std::ops::Range;
use std::sync::Arc;

/// The part of the default tolerance by which rounding a brick to 16 bits may move a value.
const ROUNDING: f64 = 1.0 / 16.0;
/// Fewer rows of the table than this are not worth another thread.
const ROWS_A_TASK: usize = 256;

/// A brick of a cut.
#[derive(Debug)]
struct Entry {
    brick: Wanted,
    /// Whether any page samples it. Otherwise it is not resident here, though it may be idle in the pool.
    is_needed: bool,
    resident: Option<Resident>,
    /// The last frame that loaded it.
    loaded_in: u64,
}

/// Sums over the bricks that are needed.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Counts {
    pub needed: usize,
    /// Those that are not known to be constant.
    pub stored: usize,
    /// The slots of those that are resident.
    pub slots: usize,
    /// Those that this frame has loaded.
    pub loaded: usize,
}

#[derive(Debug)]
pub(crate) struct Planner {
    scene: Arc<PreparedScene>,
    pool: Pool,
    tree: PageTree,
    /// By their numbers in the table, of which 0 is never used.
    entries: Vec<Option<Entry>>,
    unused_numbers: Vec<u32>,
    /// For each entry, its error if it is needed, and else 0.
    errors: Vec<f64>,
    /// For each row of the table, whether any of its blocks show.
    is_occupied: Vec<bool>,
    counts: Counts,
    /// The needed entries that are not resident, and some that have been since it was last tidied.
    missing: Vec<u32>,
    /// The rows of the table that are out of date.
    stale_rows: Vec<u32>,
    /// The pages that the table's tree was written for, unless that is out of date.
    written: Option<Drawn>,
    table: Arc<PageTable>,
    /// Entries that may give up their slots, the best last.
    victims: Vec<u32>,
    frame: u64,
    /// The step for which idle bricks were last dropped.
    played: Option<usize>,
}

/// Which pages a table draws.
#[derive(Clone, Debug, PartialEq)]
enum Drawn {
    All,
    /// Those with these turns in a [`PageOrder`].
    Turns(Range<u32>),
}

impl Planner {
    /// A planner of `scene` with no bricks, and no slots for any.
    pub fn new(scene: Arc<PreparedScene>) -> Self {
        Self {
            scene,
            pool: Pool::default(),
            tree: PageTree::default(),
            entries: vec![None],
            unused_numbers: Vec::new(),
            errors: vec![0.0],
            is_occupied: Vec::new(),
            counts: Counts::default(),
            missing: Vec::new(),
            stale_rows: Vec::new(),
            written: None,
            table: Arc::default(),
            victims: Vec::new(),
            frame: 1,
            played: None,
        }
    }

    pub fn scene(&self) -> &Arc<PreparedScene> {
        &self.scene
    }

    pub fn counts(&self) -> Counts {
        self.counts
    }

    pub fn capacity(&self) -> usize {
        self.pool.capacity()
    }

    /// The most bricks that the cuts have had since they were last forgotten.
    pub fn size(&self) -> usize {
        self.entries.len() - 1
    }

    /// Forgets what the back end held, which now has `capacity` empty slots.
    pub fn set_capacity(&mut self, capacity: usize) {
        for number in self.numbers() {
            self.edit(number, |entry, _| entry.resident = None);
        }
        self.pool = Pool::new(capacity);
    }

    /// Goes on with `scene`. The cuts are forgotten if it differs in more than the camera, or if they have shrunk so far
    /// that most of the table is gaps. Returns whether they were.
    pub fn set_scene(&mut self, scene: &Arc<PreparedScene>) -> bool {
        let is_mostly_gaps = self.size() > 1024 && self.unused_numbers.len() > self.size() / 8 * 7;
        let starts_afresh = is_mostly_gaps || !Arc::ptr_eq(&scene.fixed, &self.scene.fixed);
        if starts_afresh {
            for number in self.numbers() {
                self.edit(number, release);
            }
            *self = Self { pool: std::mem::take(&mut self.pool), ..Self::new(scene.clone()) };
        }
        self.scene = scene.clone();
        starts_afresh
    }

    /// Edits the cut of the channel at `place`. [`Planner::settle`] must follow.
    pub fn apply(&mut self, place: usize, change: &CutChange) {
        let Some(found) = &change.brick else { return self.tree.set(&self.scene, place, change.node, 0) };
        let mut brick = Wanted::new(found, &self.scene, place);
        let shows = self.scene.view.channels[place].may_show(found.info.range);

        // A brick that takes the place of one like it leaves the pages as they are.
        brick.number = self.tree.brick_at(self.scene.octree(), place, change.node);
        let old = self.entries[brick.number as usize].as_ref().map(|entry| entry.brick);
        if let Some(old) =
            old.filter(|old| old.key.node == change.node && self.tree.usage(old.number).shows == shows)
        {
            return self.edit(brick.number, |entry, pool| {
                if old.identity() != brick.identity() {
                    release(entry, pool);
                }
                entry.brick = brick;
            });
        }

        brick.number = self.unused_numbers.pop().unwrap_or_else(|| {
            self.entries.push(None);
            self.errors.push(0.0);
            self.size() as u32
        });
        self.entries[brick.number as usize] =
            Some(Entry { brick, is_needed: false, resident: None, loaded_in: 0 });
        self.tree.introduce(brick.number, shows);
        self.tree.set(&self.scene, place, change.node, brick.number);
    }

    /// Works out which bricks the edited cuts need, and takes from the pool those that it has.
    pub fn settle(&mut self) {
        for number in self.tree.settle(&self.scene) {
            self.written = None;
            let usage = self.tree.usage(number);
            self.edit(number, |entry, pool| {
                entry.is_needed = usage.needs > 0;
                if !entry.is_needed {
                    release(entry, pool);
                }
            });
            if usage.pages == 0 {
                self.entries[number as usize] = None;
                self.unused_numbers.push(number);
            }
        }
        for number in self.tidy_missing().to_vec() {
            let brick = self.brick(number);
            if let Some(resident) = self.pool.take(&brick, self.precision(&brick)) {
                self.edit(number, |entry, _| entry.resident = Some(resident));
            }
        }
    }

    /// Starts to count loads afresh. If steps are played, the idle bricks that are not for the step `playing` are dropped.
    pub fn begin_frame(&mut self, playing: Option<usize>) {
        self.frame += 1;
        self.counts.loaded = 0;
        self.victims.clear();
        self.pool.drop_constants();
        if let Some(step) = playing.filter(|_| playing != self.played) {
            self.pool.drop_other_steps(step);
        }
        self.played = playing;
    }

    /// The bricks that are needed and not resident.
    pub fn missing(&mut self) -> Vec<Wanted> {
        self.tidy_missing();
        self.missing.iter().map(|&number| self.brick(number)).collect()
    }

    /// All the bricks that are needed.
    pub fn needed(&self) -> impl Iterator<Item = &Wanted> {
        self.entries.iter().flatten().filter(|entry| entry.is_needed).map(|entry| &entry.brick)
    }

    /// The bound on the error of those bricks and of the store that they are from, if there is one.
    pub fn error(&self, info: &VolumeInfo) -> Option<f64> {
        self.bound(self.errors.iter().copied(), info)
    }

    /// The same for bricks with these `errors`.
    pub fn bound(&self, errors: impl Iterator<Item = f64>, info: &VolumeInfo) -> Option<f64> {
        let losses = self.scene.view.channels.iter().map(|drawn| info.channels[drawn.channel].max_error);
        Some(errors.chain(losses).fold(0.0, f64::max)).filter(|&error| error < spt_core::Channel::UNBOUNDED)
    }

    /// The most that packing may move the values of `brick`.
    pub fn precision(&self, brick: &Wanted) -> f64 {
        ROUNDING * self.scene.view.channels[brick.place].tolerance()
    }

    /// How many slots `brick` takes, if it is resident.
    pub fn slots_of(&self, brick: &Wanted) -> Option<usize> {
        self.resident(brick).map(|resident| resident.summary.slots())
    }

    /// Makes a resident fallback the last to be evicted.
    pub fn keep(&mut self, fallback: &Wanted) {
        if let Some(resident) = self.pool.take(fallback, f64::INFINITY) {
            self.pool.put(fallback, resident);
        }
    }

    /// Takes in a wanted `brick` that has been packed, and returns the slots to write it to.
    pub(super) fn admit(&mut self, brick: &Wanted, summary: Summary) -> [u32; 2] {
        let mut slots = [0; 2];
        slots[..summary.slots()].fill_with(|| self.take_slot());
        let resident = Resident { summary, slots };
        let frame = self.frame;
        match brick.number {
            0 => self.pool.put(brick, resident),
            number => self.edit(number, |entry, _| {
                entry.resident = Some(resident);
                entry.loaded_in = frame;
            }),
        }
        slots
    }

    /// The table that draws all pages. Each of the missing bricks in `fallbacks` is drawn from the coarser one beside it.
    pub fn table(&mut self, fallbacks: &[(Wanted, Wanted)]) -> Arc<PageTable> {
        self.write_table(Drawn::All, fallbacks)
    }

    /// The table that draws the pages with these `turns` in the last [`Planner::order`].
    pub(super) fn table_of(&mut self, turns: Range<usize>) -> Arc<PageTable> {
        self.write_table(Drawn::Turns(turns.start as u32..turns.end as u32), &[])
    }

    /// Puts the pages in order from front to back.
    pub(super) fn order(&mut self) -> PageOrder {
        self.written.take_if(|drawn| *drawn != Drawn::All);
        self.tree.order(&self.scene)
    }

    /// Lets the loads that follow evict these needed bricks, from the last, once no idle one is left.
    pub(super) fn set_victims(&mut self, numbers: Vec<u32>) {
        self.victims = numbers;
    }

    pub(super) fn brick(&self, number: u32) -> Wanted {
        self.entries[number as usize].as_ref().expect("the number is in use").brick
    }

    fn numbers(&self) -> Range<u32> {
        1..self.entries.len() as u32
    }

    fn resident(&self, brick: &Wanted) -> Option<&Resident> {
        match brick.number {
            0 => self.pool.get(brick),
            number => self.entries[number as usize].as_ref()?.resident.as_ref(),
        }
    }

    fn take_slot(&mut self) -> u32 {
        loop {
            if let Some(slot) = self.pool.take_slot() {
                return slot;
            }
            let victim = self.victims.pop().expect("a load costs no more than the room");
            self.edit(victim, |entry, pool| entry.resident.take().into_iter().for_each(|own| pool.free(own)));
        }
    }

    /// Lets `change` at an entry, if the number is in use, and brings all that follows from entries up to date.
    fn edit(&mut self, number: u32, change: impl FnOnce(&mut Entry, &mut Pool)) {
        let Some(entry) = &mut self.entries[number as usize] else { return };
        let counts_of = |entry: &Entry| Counts {
            needed: usize::from(entry.is_needed),
            stored: usize::from(entry.is_needed && entry.brick.constant.is_none()),
            slots: entry.resident.as_ref().map_or(0, |resident| resident.summary.slots()),
            loaded: usize::from(entry.loaded_in == self.frame),
        };
        let before = counts_of(entry);
        let was_resident = entry.resident.is_some();
        let was_missing = entry.is_needed && !was_resident;
        change(entry, &mut self.pool);
        let after = counts_of(entry);

        self.counts.needed = self.counts.needed + after.needed - before.needed;
        self.counts.stored = self.counts.stored + after.stored - before.stored;
        self.counts.slots = self.counts.slots + after.slots - before.slots;
        self.counts.loaded = self.counts.loaded + after.loaded - before.loaded;
        self.errors[number as usize] = if entry.is_needed { entry.brick.error } else { 0.0 };
        if entry.resident.is_some() != was_resident {
            self.stale_rows.push(number);
        }
        if entry.is_needed && entry.resident.is_none() && !was_missing {
            self.missing.push(number);
        }
    }

    fn tidy_missing(&mut self) -> &[u32] {
        let is_missing = |entry: &Entry| entry.is_needed && entry.resident.is_none();
        self.missing.retain(|&number| self.entries[number as usize].as_ref().is_some_and(is_missing));
        self.missing.sort_unstable();
        self.missing.dedup();
        &self.missing
    }

    fn write_table(&mut self, drawn: Drawn, fallbacks: &[(Wanted, Wanted)]) -> Arc<PageTable> {
        if self.stale_rows.is_empty() && fallbacks.is_empty() && self.written.as_ref() == Some(&drawn) {
            return self.table.clone();
        }
        let mut stale = std::mem::take(&mut self.stale_rows);
        stale.sort_unstable();
        stale.dedup();
        // A row is described from its own brick, and then from its fallback if it has one.
        let own = |&number: &u32| (number, self.entries[number as usize].as_ref().map(|entry| &entry.brick));
        let borrowed = fallbacks.iter().map(|(missing, fallback)| (missing.number, Some(fallback)));
        let with_resident = |brick| Some((brick, self.resident(brick)?));
        let rows: Vec<_> = stale
            .iter()
            .map(own)
            .chain(borrowed)
            .map(|(number, brick)| (number as usize, brick.and_then(with_resident)))
            .collect();
        let scene = &*self.scene;
        let described: Vec<PoolBrick> = (rows.par_iter().with_min_len(ROWS_A_TASK))
            .map(|(_, held)| {
                held.map_or(PoolBrick::ABSENT, |(brick, resident)| describe(scene, brick, resident))
            })
            .collect();
        let mut new_peaks = Vec::new();
        if scene.view.mode == Mode::Mip {
            new_peaks
                .extend(rows.iter().filter_map(|&(row, held)| Some((row, peaks(scene, held?.0, held?.1)))));
        }
        let rows: Vec<usize> = rows.into_iter().map(|(row, _)| row).collect();

        let table = Arc::make_mut(&mut self.table);
        table.bricks.resize(self.entries.len(), PoolBrick::ABSENT);
        self.is_occupied.resize(self.entries.len(), false);
        for (row, brick) in rows.into_iter().zip(described) {
            table.bricks[row] = brick;
            let is_occupied = brick.occupancy != [0; 2];
            if std::mem::replace(&mut self.is_occupied[row], is_occupied) != is_occupied {
                self.written = None;
            }
            table.peaks.get_mut(row).into_iter().for_each(|peaks| peaks.fill(MISSING));
        }
        if scene.view.mode == Mode::Mip {
            table.peaks.resize(self.entries.len(), [MISSING; BLOCKS.pow(3)]);
            new_peaks.into_iter().for_each(|(row, peaks)| table.peaks[row] = peaks);
        }
        if self.written.as_ref() != Some(&drawn) {
            let turns = if let Drawn::Turns(turns) = &drawn { Some(turns.clone()) } else { None };
            self.tree.write(table, scene.view.channels.len(), turns, &self.is_occupied);
            self.written = Some(drawn);
        }
        table.revise();
        // A fallback may be evicted before the next table.
        self.stale_rows.extend(fallbacks.iter().map(|(missing, _)| missing.number));
        self.table.clone()
    }
}

/// Leaves the entry's brick to the pool, if it is resident.
fn release(entry: &mut Entry, pool: &mut Pool) {
    if let Some(resident) = entry.resident.take() {
        pool.put(&entry.brick, resident);
    }
}
