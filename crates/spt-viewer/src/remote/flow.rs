//! How much may be on its way to a page. Nothing is drawn for a page until it has room, so a slow one sees fewer frames.

use std::collections::VecDeque;

pub(super) const MOST_MESSAGES: usize = 24;
/// A little more than a link of 20 Mbit/s holds in 100 ms.
const MOST_BYTES: usize = 320 << 10;
/// What can wait takes only a part of that, so that it never holds up the answer to a click.
const MOST_BACKGROUND_BYTES: usize = 192 << 10;

/// The lengths of the messages that the page has not yet shown.
#[derive(Default)]
pub(super) struct Flow(VecDeque<usize>);

impl Flow {
    pub fn note_sent(&mut self, bytes: usize) {
        self.0.push_back(bytes);
    }

    pub fn note_shown(&mut self) {
        self.0.pop_front();
    }

    pub fn has_room(&self) -> bool {
        self.0.len() < MOST_MESSAGES && self.0.iter().sum::<usize>() < MOST_BYTES
    }

    pub fn has_background_room(&self) -> bool {
        self.0.len() < MOST_MESSAGES / 2 && self.0.iter().sum::<usize>() < MOST_BACKGROUND_BYTES
    }
}
