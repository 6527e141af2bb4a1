//! Adding steps to a store of a time series, with a commit at each checkpoint.

use super::driver::StoreWriter;
use super::options::BuildReport;
use crate::BuildError;
use crate::appending::{Existing, LastInput};
use spt_core::{Progress, ReadError, Source, VolumeInfo};
use std::ops::Range;

/// A format whose stores grow a step at a time.
pub trait StepWriter: StoreWriter {
    /// The steps so far, committed or not.
    fn info(&self) -> &VolumeInfo;

    /// How the store was built, such as `with bricks of 16 cells`, if `recipe` asks for something else.
    fn conflict_with(&self, recipe: &Self::Recipe) -> Option<String>;

    /// The steps so far, for those of `source` to be compared with.
    fn existing(&mut self, source: &dyn Source) -> Result<Existing, BuildError>;

    /// Adds the `new` steps through [`NewSteps::in_groups`], and returns the most bytes that it had in scratch files.
    fn add(&mut self, new: &NewSteps<'_>) -> Result<u64, BuildError>;

    /// What the store remembers of the file that its last step came from.
    fn last_input(&mut self) -> &mut Option<LastInput>;

    /// Makes the steps so far the content of the file.
    fn commit(&mut self) -> Result<(), BuildError>;
}

/// Consecutive steps of a source that a store is to take.
pub struct NewSteps<'a> {
    /// Where they are read from.
    pub source: &'a dyn Source,
    /// Their numbers there.
    pub steps: Range<usize>,
    /// The time stamp for each number.
    pub time_of: &'a (dyn Fn(usize) -> f64 + Sync),
    /// Bytes of input between commits.
    pub checkpoint_bytes: u64,
    /// In bytes of the whole source, of which the steps before these count as done.
    pub progress: Progress<'a>,
}

impl NewSteps<'_> {
    /// The bytes in one step of all channels.
    pub fn step_bytes(&self) -> u64 {
        let info = self.source.info();
        info.step_bytes() * info.channels.len() as u64
    }

    /// Adds the steps to `writer`, and commits them. A store of no steps is committed too.
    ///
    /// # Errors
    /// If the store would have too many steps, or as the format's [`StepWriter::add`].
    pub fn add_to(&self, writer: &mut impl StepWriter) -> Result<BuildReport, BuildError> {
        let held = writer.info().steps;
        if held + self.steps.len() > VolumeInfo::MAX_STEPS {
            return Err(BuildError::Options(format!(
                "a store holds at most {} steps",
                VolumeInfo::MAX_STEPS
            )));
        }
        if held == 0 && self.steps.is_empty() {
            writer.commit()?;
        }
        Ok(BuildReport { scratch_bytes: writer.add(self)?, ..BuildReport::new(self.steps.len(), held) })
    }

    /// Has `add` take the steps in groups of at most `group_size`, and commits between groups: at each checkpoint, at
    /// the end, and when the work is cancelled. If `add` fails, it may have taken the first steps of its group.
    ///
    /// # Errors
    /// What `add` returns, or if a commit fails.
    pub fn in_groups<W: StepWriter>(
        &self,
        writer: &mut W,
        group_size: usize,
        mut add: impl FnMut(&mut W, Range<usize>) -> Result<(), BuildError>,
    ) -> Result<(), BuildError> {
        let checkpoint = self.checkpoint_bytes.div_ceil(self.step_bytes()).max(1) as usize;
        let group_size = group_size.min(checkpoint);
        let mut committed = self.steps.start;
        for start in self.steps.clone().step_by(group_size) {
            let held = writer.info().steps;
            let outcome = add(writer, start..self.steps.end.min(start.saturating_add(group_size)));
            let end = start + (writer.info().steps - held);
            if end > start {
                let last_input = writer.last_input();
                *last_input = LastInput::after(last_input.as_ref(), held > 0, self.source, start..end);
            }
            let is_due = match outcome {
                Ok(()) => end == self.steps.end || end - committed >= checkpoint,
                Err(BuildError::Read(ReadError::Cancelled)) => end > committed,
                Err(_) => false,
            };
            if is_due {
                writer.commit()?;
                committed = end;
            }
            outcome?;
        }
        Ok(())
    }
}
