//! Fetching ahead of the reads, in few requests and inside a budget.

use super::RemoteOptions;
use super::client::Object;
use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

/// Larger pieces would keep a reader waiting for bytes that it does not need yet.
const LARGEST_PIECE: u64 = 1 << 20;
/// A gap of this size takes about as long as the headers of another request.
const FREE_GAP: u64 = 2 << 10;
/// What a prefetch of any size may spend on gaps, to save round trips.
const LEAST_WASTE: u64 = 512 << 10;
/// Of the pieces that are waiting. Beyond it, the oldest are forgotten.
const MOST_QUEUED: usize = 4096;
/// A connection's buffers and its thread's stack.
const CONNECTION_BYTES: u64 = 192 << 10;

/// The bytes of one request. Whoever wants them first fetches them, and the others wait.
struct Piece {
    object: Arc<Object>,
    range: Range<u64>,
    bytes: OnceLock<io::Result<Vec<u8>>>,
}

/// A file, and where a piece of it starts.
type Key = (usize, u64);

fn key(object: &Arc<Object>, offset: u64) -> Key {
    (Arc::as_ptr(object).addr(), offset)
}

impl Piece {
    fn key(&self) -> Key {
        key(&self.object, self.range.start)
    }

    fn len(&self) -> u64 {
        self.range.end - self.range.start
    }

    fn fetch(&self) -> &io::Result<Vec<u8>> {
        self.bytes.get_or_init(|| self.object.get(self.range.clone()))
    }
}

/// Pieces in order, with the sum of their lengths.
#[derive(Default)]
struct Line {
    pieces: VecDeque<Arc<Piece>>,
    bytes: u64,
}

impl Line {
    fn push(&mut self, piece: Arc<Piece>) {
        self.bytes += piece.len();
        self.pieces.push_back(piece);
    }

    fn pop(&mut self) -> Option<Arc<Piece>> {
        self.pieces.pop_front().inspect(|piece| self.bytes -= piece.len())
    }

    /// Takes out `piece`, and returns whether it was there.
    fn remove(&mut self, piece: &Arc<Piece>) -> bool {
        let place = self.pieces.iter().position(|own| Arc::ptr_eq(own, piece));
        place.and_then(|place| self.pieces.remove(place)).map(|piece| self.bytes -= piece.len()).is_some()
    }
}

/// Each piece is in `pieces`, where none overlap, and in one of the lines.
#[derive(Default)]
struct State {
    pieces: BTreeMap<Key, Arc<Piece>>,
    queued: Line,
    /// Requested, and not read yet.
    ahead: Line,
    /// The least recently read first.
    kept: Line,
    threads: usize,
}

impl State {
    /// The piece that holds `offset`, or else where the next one starts.
    fn find(&self, object: &Arc<Object>, offset: u64) -> Result<&Arc<Piece>, u64> {
        let before = self.pieces.range(key(object, 0)..=key(object, offset)).next_back();
        before.map(|(_, piece)| piece).filter(|piece| piece.range.contains(&offset)).ok_or_else(|| {
            let after = self.pieces.range(key(object, offset)..=key(object, u64::MAX)).next();
            after.map_or(u64::MAX, |(&(_, start), _)| start)
        })
    }

    fn keep(&mut self, piece: Arc<Piece>, budget: u64) {
        self.kept.push(piece);
        while self.kept.bytes > budget
            && let Some(oldest) = self.kept.pop()
        {
            self.pieces.remove(&oldest.key());
        }
    }
}

pub(super) struct Lookahead {
    state: Mutex<State>,
    connections: usize,
    /// The most bytes ahead, and as many may be kept.
    window: u64,
}

/// Joins sorted `ranges` across their smallest gaps, until there are `wanted` or the gaps would cost too much.
fn coalesce(ranges: &[Range<u64>], wanted: usize) -> Vec<Range<u64>> {
    let gap = |index: usize| ranges[index + 1].start.saturating_sub(ranges[index].end);
    let mut order: Vec<usize> = (0..ranges.len().saturating_sub(1)).collect();
    order.sort_by_key(|&index| gap(index));
    let allowance = LEAST_WASTE.max(ranges.iter().map(|range| range.end - range.start).sum::<u64>() / 4);
    let (mut bridged, mut waste) = (vec![false; order.len()], 0);
    for (count, index) in order.into_iter().enumerate() {
        waste += gap(index);
        bridged[index] = gap(index) <= FREE_GAP || (ranges.len() - count > wanted && waste <= allowance);
    }
    let mut bridged = bridged.into_iter();
    let joins = |_: &_, _: &_| bridged.next() == Some(true);
    ranges.chunk_by(joins).map(|run| run[0].start..run[run.len() - 1].end).collect()
}

impl Lookahead {
    pub(super) fn new(options: &RemoteOptions) -> Self {
        let connections = options.connections.min((options.memory / 4 / CONNECTION_BYTES) as usize).max(1);
        let window = (options.memory.saturating_sub(connections as u64 * CONNECTION_BYTES) / 2).max(64 << 10);
        Self { state: Mutex::default(), connections, window }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn prefetch(self: &Arc<Self>, object: &Arc<Object>, ranges: &[Range<u64>]) {
        let mut state = self.state();
        let is_wanted = |range: &&Range<u64>| {
            !state.find(object, range.start).is_ok_and(|piece| piece.range.end >= range.end)
        };
        let wanted: Vec<_> = ranges.iter().filter(is_wanted).cloned().collect();
        for Range { mut start, end } in coalesce(&wanted, self.connections) {
            while start < end {
                start = match state.find(object, start) {
                    Ok(piece) => piece.range.end,
                    Err(next) => {
                        let range = start..end.min(next).min(start + LARGEST_PIECE.min(self.window / 8));
                        let piece = Arc::new(Piece { object: object.clone(), range, bytes: OnceLock::new() });
                        state.pieces.insert(piece.key(), piece.clone());
                        state.queued.push(piece.clone());
                        piece.range.end
                    }
                };
            }
        }
        self.start_threads(&mut state);
        while state.queued.pieces.len() > MOST_QUEUED
            && let Some(oldest) = state.queued.pop()
        {
            state.pieces.remove(&oldest.key());
        }
    }

    /// Moves the next piece into the window, if there is room.
    fn next(&self, state: &mut State) -> Option<Arc<Piece>> {
        let fits = state.ahead.bytes + state.queued.pieces.front()?.len() <= self.window;
        fits.then(|| state.queued.pop())?.inspect(|piece| state.ahead.push(piece.clone()))
    }

    fn start_threads(self: &Arc<Self>, state: &mut State) {
        while state.threads < self.connections
            && let Some(first) = self.next(state)
        {
            // Weak, so that nothing more is fetched for a file that has been closed.
            let shared = Arc::downgrade(self);
            let work = move || {
                let mut piece = Some(first);
                while let Some(own) = piece {
                    own.fetch();
                    piece = shared.upgrade().and_then(|shared| {
                        let mut state = shared.state();
                        let next = shared.next(&mut state);
                        state.threads -= usize::from(next.is_none());
                        next
                    });
                }
            };
            // With no thread, the reader fetches the piece itself.
            state.threads += usize::from(std::thread::Builder::new().spawn(work).is_ok());
        }
    }

    /// The piece that holds `offset`, which now counts as read, or else where the next one starts.
    fn claim(self: &Arc<Self>, object: &Arc<Object>, offset: u64) -> Result<Arc<Piece>, u64> {
        let mut state = self.state();
        let piece = state.find(object, offset)?.clone();
        if state.kept.pieces.back().is_some_and(|last| Arc::ptr_eq(last, &piece)) {
            return Ok(piece);
        }
        if !state.ahead.remove(&piece) && !state.kept.remove(&piece) {
            state.queued.remove(&piece);
            // The reader has overtaken a full window, so what is in it may never be read.
            while state.ahead.bytes > self.window / 2
                && let Some(stale) = state.ahead.pop()
            {
                state.keep(stale, self.window);
            }
        }
        state.keep(piece.clone(), self.window);
        self.start_threads(&mut state);
        Ok(piece)
    }

    pub(super) fn read(
        self: &Arc<Self>,
        object: &Arc<Object>,
        mut offset: u64,
        mut buffer: &mut [u8],
    ) -> io::Result<()> {
        while !buffer.is_empty() {
            let end = offset.checked_add(buffer.len() as u64).ok_or(io::ErrorKind::UnexpectedEof)?;
            let piece = self.claim(object, offset).unwrap_or_else(|next| {
                let range = offset..end.min(next).min(offset.saturating_add(self.window));
                Arc::new(Piece { object: object.clone(), range, bytes: OnceLock::new() })
            });
            let bytes = piece.fetch().as_ref().map_err(|error| {
                // Forgotten, so that a later read asks again.
                let mut state = self.state();
                if state.kept.remove(&piece) {
                    state.pieces.remove(&piece.key());
                }
                io::Error::new(error.kind(), error.to_string())
            })?;
            let part = buffer.split_off_mut(..(end.min(piece.range.end) - offset) as usize).expect("inside");
            crate::bytes::read_slice(bytes, offset - piece.range.start, part)?;
            offset += part.len() as u64;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::{LEAST_WASTE, coalesce};

    #[test]
    fn gaps_are_bridged_only_to_save_round_trips_and_within_the_allowance() {
        let spaced = |gap: u64| (0..100).map(|i| i * (gap + 10)..i * (gap + 10) + 10).collect::<Vec<_>>();
        assert_eq!(coalesce(&spaced(100), 200).len(), 1);
        assert_eq!(coalesce(&spaced(4000), 200).len(), 100);
        assert!(coalesce(&spaced(4000), 32).len() <= 32);
        let bytes: u64 = coalesce(&spaced(100_000), 32).iter().map(|range| range.end - range.start).sum();
        assert!((1001..=1000 + LEAST_WASTE).contains(&bytes));
    }
}
