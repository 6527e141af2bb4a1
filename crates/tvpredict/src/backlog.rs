//! The latest run of packets, in memory.

use crate::Packet;
use crate::feed::{Address, page_steps};
use crate::packet::{Entry, Payload};
use std::collections::VecDeque;
use std::ops::Range;

/// What a packet takes besides its bytes, for each channel.
const OVERHEAD: u64 = 192;

#[derive(Default)]
pub(crate) struct Backlog {
    first: usize,
    packets: VecDeque<Packet>,
    pub bytes: u64,
}

/// The memory that `packet` takes.
pub(crate) fn weight(packet: &Packet) -> u64 {
    packet.size() as u64 + OVERHEAD * packet.0.len() as u64
}

impl Backlog {
    pub fn starting_at(first: usize) -> Self {
        Self { first, ..Self::default() }
    }

    pub fn steps(&self) -> Range<usize> {
        self.first..self.first + self.packets.len()
    }

    pub fn push(&mut self, packet: Packet) {
        self.bytes += weight(&packet);
        self.packets.push_back(packet);
    }

    /// Drops the oldest packets until the rest fit in `budget`, but none from the step `kept` on.
    pub fn trim(&mut self, budget: u64, kept: usize) {
        while let Some(oldest) = self.packets.pop_front_if(|_| self.bytes > budget && self.first < kept) {
            self.bytes -= weight(&oldest);
            self.first += 1;
        }
    }

    pub fn entries(&self, step: usize) -> Option<Vec<Entry>> {
        let index = step.checked_sub(self.first)?;
        let steps = page_steps(self.packets.get(index)?.0.len());
        Some(
            self.packets
                .range(index..)
                .take(steps)
                .flat_map(|packet| &packet.0)
                .map(|layers| layers.entry)
                .collect(),
        )
    }

    pub fn payload(&self, Address { step, channel, layer }: Address) -> Option<Payload> {
        Some(self.packets.get(step.checked_sub(self.first)?)?.0[channel].payload(layer).clone())
    }
}
