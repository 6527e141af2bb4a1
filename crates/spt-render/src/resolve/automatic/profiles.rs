//! The profiles of a volume's channels, made as they are needed.

use super::profile::Profile;
use spt_core::{BrickSource, Overview, ReadError, TimeSpan, VolumeInfo};
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

pub(in crate::resolve) struct Profiles<'a> {
    source: &'a dyn BrickSource,
    /// The step of a still picture of a series.
    still: Option<usize>,
    profiles: RefCell<BTreeMap<usize, Rc<Profile>>>,
}

impl<'a> Profiles<'a> {
    /// It reads nothing yet.
    pub fn new(source: &'a dyn BrickSource, still: Option<usize>) -> Self {
        let steps = source.info().steps;
        Self { source, still: still.filter(|&step| steps > 1 && step < steps), profiles: RefCell::default() }
    }

    pub fn source(&self) -> &'a dyn BrickSource {
        self.source
    }

    /// The overview of a still's own step, or else of all.
    pub fn overview_of_picture(&self, channel: usize) -> Result<Arc<Overview>, ReadError> {
        self.source.overview(channel, self.still)
    }

    pub fn profile(&self, channel: usize) -> Result<Rc<Profile>, ReadError> {
        if let Some(known) = self.profiles.borrow().get(&channel) {
            return Ok(known.clone());
        }
        let made = Rc::new(self.make(channel)?);
        self.profiles.borrow_mut().insert(channel, made.clone());
        Ok(made)
    }

    /// That of all steps, unless it would leave a still empty or flat although its step has something to show.
    fn make(&self, channel: usize) -> Result<Profile, ReadError> {
        let is_image = is_image(self.source.info(), channel);
        let mut whole = Profile::new(self.source.overview(channel, None)?, is_image);
        let Some(step) = self.still else { return Ok(whole) };
        let mut range = whole.overview.steps.get(&step).copied();
        if range.is_none() && !whole.overview.bounds.is_empty() {
            range = Some(self.source.node(channel, TimeSpan::step(step), self.source.octree().root())?.range);
        }
        if range.is_some_and(|range| whole.suits(range)) {
            return Ok(whole);
        }
        let own = Profile::new(self.source.overview(channel, Some(step))?, is_image);
        if !own.is_plain && own.overview.steps.get(&step).is_some_and(|&range| !whole.suits(range)) {
            return Ok(own);
        }
        whole.still = Some(own.overview);
        Ok(whole)
    }
}

/// Whether a channel is a microscope's or a scanner's: pictures, or integers other than a model's packed variable.
fn is_image(info: &VolumeInfo, channel: usize) -> bool {
    let is_float = info.sample_type_of(channel).is_float();
    let channel = &info.channels[channel];
    let is_packed = channel.scale != 1.0 && !channel.name.is_empty();
    info.has_first_row_on_top() || !(is_float || is_packed)
}
