//! What the planner's threads hand to the thread that owns the back end.

use super::Planned;
use crate::RenderError;
use crate::backend::{Backend, PageTable, Pass, Picture, Reservation, View};
use std::sync::mpsc::SyncSender;

pub(super) struct Write {
    pub slot: u32,
    shape: [usize; 3],
    samples: Vec<u16>,
}

impl Write {
    /// Returns the bytes written.
    pub fn apply(self, backend: &mut dyn Backend) -> Result<u64, RenderError> {
        backend.write(self.slot, self.shape, &self.samples).map(|()| size_of_val(&self.samples[..]) as u64)
    }
}

pub(super) enum Update {
    Write(Write),
    /// It reads only slots that were written before it.
    Table(Box<Planned>),
    /// With the number of the request.
    Failed(u64, RenderError),
}

/// Stands in for the back end while bricks are loaded.
pub(super) struct Relay {
    updates: SyncSender<Update>,
    pub slots: usize,
}

impl Relay {
    pub fn new(updates: SyncSender<Update>, slots: usize) -> Self {
        Self { updates, slots }
    }

    /// Waits while the owner is a whole channel behind.
    pub fn send(&self, update: Update) -> Result<(), RenderError> {
        self.updates.send(update).map_err(|_| spt_core::ReadError::Cancelled.into())
    }
}

impl Backend for Relay {
    fn name(&self) -> &str {
        "another thread"
    }

    fn reserve(&mut self, _: &Reservation) -> Result<usize, RenderError> {
        Ok(self.slots)
    }

    fn write(&self, slot: u32, shape: [usize; 3], samples: &[u16]) -> Result<(), RenderError> {
        self.send(Update::Write(Write { slot, shape, samples: samples.into() }))
    }

    fn march(&mut self, _: &View, _: &PageTable, _: Pass) -> Result<(), RenderError> {
        Err(RenderError::Backend("only the owner of a live planner marches rays".into()))
    }

    fn take_picture(&mut self) -> Result<Picture, RenderError> {
        Err(RenderError::no_picture())
    }
}
