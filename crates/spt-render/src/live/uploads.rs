//! What the planning thread hands to the thread that owns the back end.

use super::drawing::Planned;
use crate::RenderError;
use crate::backend::{BricksWanted, Filling, Survey};
use crate::plan::Uploader;
use spt_core::{NodeId, ReadError};
use std::sync::mpsc;

pub(super) struct Write {
    pub slot: u32,
    pub shape: [usize; 3],
    pub samples: Vec<u16>,
}

/// A call of [`Backend::survey`](crate::Backend::survey), whose answer the planning thread waits for.
pub(super) struct Question {
    /// With no nodes.
    pub wanted: BricksWanted<'static>,
    pub nodes: Vec<NodeId>,
    pub answer: mpsc::Sender<Result<Option<Survey>, RenderError>>,
}

pub(super) enum Update {
    Write(Write),
    Survey(Question),
    Fill(Vec<(NodeId, Filling)>),
    /// It reads only slots that were written before it.
    Table(Box<Planned>),
    /// With the number of the request.
    Failed(u64, RenderError),
}

/// The planning thread's end of the queue.
pub(super) struct Uploads {
    pub updates: mpsc::SyncSender<Update>,
    /// Whether the owner can wait while its back end makes bricks.
    pub may_survey: bool,
}

impl Uploads {
    /// Waits while the queue is full.
    pub fn send(&self, update: Update) -> Result<(), RenderError> {
        self.updates.send(update).map_err(|_| ReadError::Cancelled.into())
    }
}

impl Uploader for Uploads {
    fn write(&self, slot: u32, shape: [usize; 3], samples: &[u16]) -> Result<(), RenderError> {
        self.send(Update::Write(Write { slot, shape, samples: samples.into() }))
    }

    fn survey(&mut self, wanted: &BricksWanted<'_>) -> Result<Option<Survey>, RenderError> {
        if !self.may_survey {
            return Ok(None);
        }
        let &BricksWanted { step, channel, layer, nodes, precision } = wanted;
        let wanted = BricksWanted { step, channel, layer, nodes: &[], precision };
        let (answer, answered) = mpsc::channel();
        self.send(Update::Survey(Question { wanted, nodes: nodes.into(), answer }))?;
        answered.recv().map_err(|_| ReadError::Cancelled)?
    }

    fn fill(&mut self, bricks: &[(NodeId, Filling)]) -> Result<(), RenderError> {
        self.send(Update::Fill(bricks.into()))
    }
}
