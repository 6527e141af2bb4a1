//! Fetching ahead of the reads, in few requests and inside a budget.

use super::RemoteOptions;
use super::object::{Object, Span};
use super::pieces::{Key, Piece, Pieces};
use spt_core::lock;
use std::io;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard};

/// Larger pieces would keep a reader waiting for bytes that it does not need yet.
const LARGEST_PIECE: u64 = 1 << 20;
/// A gap of this size takes about as long as the headers of another request.
const FREE_GAP: u64 = 2 << 10;
/// What a prefetch of any size may spend on gaps, to save round trips.
const LEAST_WASTE: u64 = 512 << 10;
/// A connection's buffers and its thread's stack.
const CONNECTION_BYTES: u64 = 192 << 10;

struct State {
    pieces: Pieces,
    threads: usize,
}

pub(super) struct Lookahead {
    state: Mutex<State>,
    connections: usize,
    /// The most bytes ahead, and as many may be kept.
    pub(super) window: u64,
}

/// Joins sorted `ranges` across their smallest gaps, until there are `wanted` or the gaps would cost too much.
fn coalesce(ranges: &[Range<u64>], wanted: usize) -> Vec<Range<u64>> {
    let gap = |index: usize| ranges[index + 1].start.saturating_sub(ranges[index].end);
    let mut order: Vec<usize> = (0..ranges.len().saturating_sub(1)).collect();
    order.sort_by_key(|&index| gap(index));
    let allowance = LEAST_WASTE.max(ranges.iter().map(|range| range.end - range.start).sum::<u64>() / 4);
    let mut bridged = vec![false; order.len()];
    let mut waste = 0;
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
        Self { state: Mutex::new(State { pieces: Pieces::new(window), threads: 0 }), connections, window }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    /// Queues `ranges` of a file, which are sorted.
    pub(super) fn prefetch(self: &Arc<Self>, object: &Arc<Object>, ranges: &[Range<u64>]) {
        self.queue(false, |pieces| self.cover(pieces, object, ranges, self.connections));
    }

    /// Queues the pieces that `wanted` finds or adds. Urgent ones go before those that are waiting.
    pub(super) fn queue(
        self: &Arc<Self>,
        is_urgent: bool,
        wanted: impl FnOnce(&mut Pieces) -> Vec<Arc<Piece>>,
    ) {
        let mut state = self.state();
        let wanted = wanted(&mut state.pieces);
        if is_urgent {
            state.pieces.expedite(&wanted);
        }
        self.start_threads(&mut state);
        state.pieces.shorten_queues();
    }

    /// The pieces that hold the sorted `ranges` of a file. Those that were missing are queued, in about as many
    /// `requests` if reading through gaps allows.
    pub(super) fn cover(
        &self,
        pieces: &mut Pieces,
        object: &Arc<Object>,
        ranges: &[Range<u64>],
        requests: usize,
    ) -> Vec<Arc<Piece>> {
        let mut covering = Vec::new();
        let mut missing = Vec::new();
        for range in ranges {
            match pieces.holding(object, range.start) {
                Ok((piece, held)) if held.end >= range.end => covering.push(piece),
                _ => missing.push(range.clone()),
            }
        }
        let largest = LARGEST_PIECE.min(self.window / 8);
        for Range { mut start, end } in coalesce(&missing, requests) {
            while start < end {
                let (piece, range) = pieces.holding(object, start).unwrap_or_else(|next| {
                    let range = start..end.min(next).min(start.saturating_add(largest));
                    (pieces.add(Piece::of_range(object, range.clone())), range)
                });
                covering.push(piece);
                start = range.end;
            }
        }
        covering
    }

    fn start_threads(self: &Arc<Self>, state: &mut State) {
        while state.threads < self.connections
            && let Some(first) = state.pieces.advance()
        {
            // Weak, so that nothing more is fetched for a file that has been closed.
            let shared = Arc::downgrade(self);
            let work = move || {
                let mut piece = Some(first);
                while let Some(own) = piece {
                    own.fetch();
                    piece = shared.upgrade().and_then(|shared| shared.after(&own));
                }
            };
            // With no thread, the reader fetches the piece itself.
            state.threads += usize::from(std::thread::Builder::new().spawn(work).is_ok());
        }
    }

    /// The piece that a thread fetches when it has `fetched` one.
    fn after(self: &Arc<Self>, fetched: &Arc<Piece>) -> Option<Arc<Piece>> {
        let mut state = self.state();
        state.pieces.reweigh(fetched);
        let next = state.pieces.advance();
        state.threads -= usize::from(next.is_none());
        // A piece that was smaller than feared makes room for several.
        self.start_threads(&mut state);
        next
    }

    /// Waits for the piece that `find` finds or adds, which then counts as read.
    pub(super) fn take(
        self: &Arc<Self>,
        find: impl FnOnce(&mut Pieces) -> Arc<Piece>,
    ) -> io::Result<Arc<Piece>> {
        let mut state = self.state();
        let piece = find(&mut state.pieces);
        state.pieces.claim(&piece);
        self.start_threads(&mut state);
        drop(state);
        match piece.fetch() {
            Ok(_) => self.state().pieces.reweigh(&piece),
            Err(error) => {
                // A later read asks again, unless the answer was that there is no such file.
                if !matches!((error.kind(), piece.key), (io::ErrorKind::NotFound, Key::Named(_))) {
                    self.state().pieces.forget(&piece);
                }
                return Err(io::Error::new(error.kind(), error.to_string()));
            }
        }
        Ok(piece)
    }

    /// Fills `buffer`. What was not prefetched is fetched with the rest of its `block` of bytes, and kept.
    pub(super) fn read(
        self: &Arc<Self>,
        object: &Arc<Object>,
        mut offset: u64,
        mut buffer: &mut [u8],
        block: Option<u64>,
    ) -> io::Result<()> {
        while !buffer.is_empty() {
            let end = offset.checked_add(buffer.len() as u64).ok_or(io::ErrorKind::UnexpectedEof)?;
            let piece = self.take(|pieces| match pieces.holding(object, offset) {
                Ok((piece, _)) => piece,
                Err(next) => {
                    let padded = end.max(offset.saturating_add(block.unwrap_or(0)));
                    let range = offset..padded.min(next).min(offset.saturating_add(self.window));
                    let piece = Piece::of_range(object, range);
                    if block.is_some() { pieces.add(piece) } else { Arc::new(piece) }
                }
            })?;
            let (Span::Range(range), Ok(bytes)) = (&piece.span, piece.fetch()) else {
                unreachable!("a range was taken")
            };
            let part = buffer.split_off_mut(..(end.min(range.end) - offset) as usize).expect("inside");
            crate::bytes::read_slice(bytes, offset - range.start, part)?;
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
