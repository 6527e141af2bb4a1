//! The requests that are waiting, under way or kept, and the memory that they take.

use super::object::{Object, Span};
use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

/// Of the pieces that are waiting at one stage.
const MOST_QUEUED: usize = 4096;
/// What a piece counts for at least, so that there are never very many.
const LEAST_WEIGHT: u64 = 2 << 10;
/// A piece is given up once this many windows have been read since it was requested.
const STALE_WINDOWS: u64 = 16;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Key {
    /// A range of an open file, which is known by its place in memory.
    Range { file: usize, start: u64 },
    /// An end of a file that is not open, by a hash of its name and of which bytes.
    Named(u128),
}

impl Key {
    fn at(object: &Arc<Object>, start: u64) -> Self {
        Self::Range { file: Arc::as_ptr(object).addr(), start }
    }
}

/// The bytes of one request. Whoever wants them first fetches them, and the others wait.
pub(super) struct Piece {
    pub key: Key,
    pub object: Arc<Object>,
    pub span: Span,
    /// The bytes to allow for until it has come.
    expected: u64,
    bytes: OnceLock<io::Result<Arc<Vec<u8>>>>,
}

impl Piece {
    pub(super) fn new(key: Key, object: Arc<Object>, span: Span, expected: u64) -> Self {
        Self { key, object, span, expected, bytes: OnceLock::new() }
    }

    pub(super) fn of_range(object: &Arc<Object>, range: Range<u64>) -> Self {
        let len = range.end - range.start;
        Self::new(Key::at(object, range.start), object.clone(), Span::Range(range), len)
    }

    pub(super) fn fetch(&self) -> &io::Result<Arc<Vec<u8>>> {
        self.bytes.get_or_init(|| self.object.get(self.span.clone()).map(Arc::new))
    }

    fn weight(&self) -> u64 {
        let fetched = self.bytes.get().map(|bytes| bytes.as_ref().map_or(0, |bytes| bytes.capacity() as u64));
        fetched.unwrap_or(self.expected).max(LEAST_WEIGHT)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    /// Waiting, and about to be read.
    Urgent,
    Queued,
    /// Requested, and not read yet.
    Ahead,
    Kept,
}

struct Entry {
    piece: Arc<Piece>,
    stage: Stage,
    /// What it was counted as in its queue.
    weight: u64,
    /// How much had been read when it came to its stage.
    read_before: u64,
}

/// Pieces in order, with the sum of their weights.
#[derive(Default)]
struct Queue {
    keys: VecDeque<Key>,
    weight: u64,
}

/// No two ranges of a file overlap, and each piece is in the queue of its stage.
pub(super) struct Pieces {
    entries: BTreeMap<Key, Entry>,
    /// By stage. Of those that are kept, the least recently read is first.
    queues: [Queue; 4],
    /// The most bytes ahead, and as many may be kept.
    window: u64,
    /// The weight of all pieces that have been read.
    read: u64,
}

impl Pieces {
    pub(super) fn new(window: u64) -> Self {
        Self { entries: BTreeMap::new(), queues: Default::default(), window, read: 0 }
    }

    fn queue(&self, stage: Stage) -> &Queue {
        &self.queues[stage as usize]
    }

    /// The stage of this very piece, unless it has been dropped.
    fn stage_of(&self, piece: &Arc<Piece>) -> Option<Stage> {
        self.entries.get(&piece.key).filter(|entry| Arc::ptr_eq(&entry.piece, piece)).map(|entry| entry.stage)
    }

    fn push(&mut self, piece: Arc<Piece>, stage: Stage) {
        let weight = piece.weight();
        let queue = &mut self.queues[stage as usize];
        queue.keys.push_back(piece.key);
        queue.weight += weight;
        self.entries.insert(piece.key, Entry { piece, stage, weight, read_before: self.read });
    }

    fn remove(&mut self, key: Key) -> Arc<Piece> {
        let entry = self.entries.remove(&key).expect("it is in a queue");
        let queue = &mut self.queues[entry.stage as usize];
        // It is nearly always at or near an end.
        let mut places = (0..queue.keys.len()).flat_map(|place| [place, queue.keys.len() - 1 - place]);
        let place = places.find(|&place| queue.keys[place] == key).expect("it is in its queue");
        queue.keys.remove(place);
        queue.weight -= entry.weight;
        entry.piece
    }

    fn keep(&mut self, key: Key) {
        let piece = self.remove(key);
        self.push(piece, Stage::Kept);
        self.evict();
    }

    fn evict(&mut self) {
        let room = self.window.min((2 * self.window).saturating_sub(self.queue(Stage::Ahead).weight));
        while self.queue(Stage::Kept).weight > room {
            self.remove(self.queue(Stage::Kept).keys[0]);
        }
    }

    pub(super) fn get(&self, key: Key) -> Option<Arc<Piece>> {
        self.entries.get(&key).map(|entry| entry.piece.clone())
    }

    /// The piece that holds `offset` and its range, or else where the next one starts.
    pub(super) fn holding(&self, object: &Arc<Object>, offset: u64) -> Result<(Arc<Piece>, Range<u64>), u64> {
        let mut before = self.entries.range(Key::at(object, 0)..=Key::at(object, offset));
        if let Some((_, Entry { piece, .. })) = before.next_back()
            && let Span::Range(range) = &piece.span
            && range.contains(&offset)
        {
            return Ok((piece.clone(), range.clone()));
        }
        match self.entries.range(Key::at(object, offset)..=Key::at(object, u64::MAX)).next() {
            Some((&Key::Range { start, .. }, _)) => Err(start),
            _ => Err(u64::MAX),
        }
    }

    /// Queues a piece that is not here yet.
    pub(super) fn add(&mut self, piece: Piece) -> Arc<Piece> {
        let piece = Arc::new(piece);
        self.push(piece.clone(), Stage::Queued);
        piece
    }

    /// Has those of `urgent` that are waiting fetched before all that are only queued.
    pub(super) fn expedite(&mut self, urgent: &[Arc<Piece>]) {
        for piece in urgent {
            if self.stage_of(piece) == Some(Stage::Queued) {
                let piece = self.remove(piece.key);
                self.push(piece, Stage::Urgent);
            }
        }
    }

    /// Forgets the oldest requests, if too many are waiting.
    pub(super) fn shorten_queues(&mut self) {
        for stage in [Stage::Urgent, Stage::Queued] {
            while self.queue(stage).keys.len() > MOST_QUEUED {
                self.remove(self.queue(stage).keys[0]);
            }
        }
    }

    /// The first piece that waits at `stage`, if the window has room for it.
    fn admissible(&self, stage: Stage) -> Option<Key> {
        // Urgent pieces borrow from what is kept, so that they need not push out what was fetched for later.
        let limit = if stage == Stage::Urgent { self.window + self.window * 3 / 4 } else { self.window };
        let key = self.queue(stage).keys.front().copied();
        key.filter(|key| self.queue(Stage::Ahead).weight + self.entries[key].weight <= limit)
    }

    /// Moves the next piece into the window, if there is room.
    pub(super) fn advance(&mut self) -> Option<Arc<Piece>> {
        let stage = if self.queue(Stage::Urgent).keys.is_empty() { Stage::Queued } else { Stage::Urgent };
        let piece = self.remove(self.admissible(stage)?);
        self.push(piece.clone(), Stage::Ahead);
        self.evict();
        Some(piece)
    }

    /// Counts a piece as read.
    pub(super) fn claim(&mut self, piece: &Arc<Piece>) {
        let Some(stage) = self.stage_of(piece) else { return };
        // If the reader has overtaken a full window, what is in it may never be read.
        let has_overtaken = matches!(stage, Stage::Urgent | Stage::Queued)
            && self.queue(stage).keys.len() > 1
            && self.admissible(stage).is_none();
        if stage != Stage::Kept {
            self.read += piece.weight();
        }
        while let Some(&oldest) = self.queue(Stage::Ahead).keys.front() {
            let is_stale = self.read - self.entries[&oldest].read_before > STALE_WINDOWS * self.window;
            if !(is_stale || has_overtaken && self.queue(Stage::Ahead).weight > self.window / 2) {
                break;
            }
            self.keep(oldest);
        }
        if self.stage_of(piece).is_some() {
            self.keep(piece.key);
        }
    }

    /// Counts a piece that has come at its true size.
    pub(super) fn reweigh(&mut self, piece: &Arc<Piece>) {
        if let Some(entry) = self.entries.get_mut(&piece.key).filter(|entry| Arc::ptr_eq(&entry.piece, piece))
        {
            let queue = &mut self.queues[entry.stage as usize];
            queue.weight -= entry.weight;
            entry.weight = piece.weight();
            queue.weight += entry.weight;
        }
    }

    pub(super) fn forget(&mut self, piece: &Arc<Piece>) {
        if self.stage_of(piece).is_some() {
            self.remove(piece.key);
        }
    }
}
