//! What draws for a renderer: a back end, perhaps a caster, and the pictures on their way from them.

use crate::backend::{Caster, Job, PageTable, Pass, Picture, Reservation, View};
use crate::{Backend, FrameStats, RenderError};
use std::collections::VecDeque;

/// The most pictures that a back end holds.
const MOST_IN_FLIGHT: usize = 2;

pub(crate) type Notices<'a> = dyn FnMut(&str) + Send + 'a;

pub(crate) struct Device<'a> {
    pub backend: Box<dyn Backend + 'a>,
    pub caster: Option<Box<dyn Caster + 'a>>,
    notices: Option<Box<Notices<'a>>>,
    /// Pictures that are done, oldest first.
    done: VecDeque<Result<Picture, RenderError>>,
    /// How many more the back end holds.
    in_flight: usize,
}

impl<'a> Device<'a> {
    pub fn new(backend: Box<dyn Backend + 'a>) -> Self {
        Self { backend, caster: None, notices: None, done: VecDeque::new(), in_flight: 0 }
    }

    pub fn name(&self) -> &str {
        self.caster.as_ref().map_or(self.backend.name(), |caster| caster.name())
    }

    pub fn set_notices(&mut self, sink: Box<Notices<'a>>) {
        self.notices = Some(sink);
        self.pass_on_notice();
    }

    fn pass_on_notice(&mut self) {
        if let Some(sink) = &mut self.notices {
            self.backend.take_notice().inspect(|notice| sink(notice));
        }
    }

    /// As [`Backend::reserve`], but no picture is lost.
    pub fn reserve(&mut self, request: &Reservation) -> Result<usize, RenderError> {
        self.wait_until(0);
        self.backend.reserve(request)
    }

    /// As [`Backend::march`], but any number of pictures may be waiting.
    pub fn march(&mut self, view: &View, table: &PageTable, pass: Pass) -> Result<(), RenderError> {
        self.wait_until(MOST_IN_FLIGHT - 1);
        self.backend.march(view, table, pass)?;
        self.in_flight += usize::from(pass.last);
        Ok(())
    }

    /// Offers `job` to the caster, if there is one. If it draws, its picture waits behind the others.
    pub fn cast(&mut self, job: &Job<'_>) -> Result<Option<FrameStats>, RenderError> {
        let Some(caster) = &mut self.caster else { return Ok(None) };
        let Some((picture, stats)) = caster.cast(job)? else { return Ok(None) };
        self.wait_until(0);
        self.done.push_back(Ok(picture));
        Ok(Some(FrameStats { overview: job.may_be_coarse, ..stats }))
    }

    /// The oldest picture that was marched or cast.
    pub fn take_picture(&mut self) -> Result<Picture, RenderError> {
        if self.done.is_empty() {
            self.wait_until(self.in_flight.saturating_sub(1));
        }
        self.done.pop_front().unwrap_or_else(|| Err(RenderError::no_picture()))
    }

    /// Drops the pictures of frames that were given up. Returns whether the back end made them all without fail.
    pub fn discard_pictures(&mut self) -> bool {
        self.wait_until(0);
        std::mem::take(&mut self.done).iter().all(Result::is_ok)
    }

    /// As [`Backend::recover`]. All pictures are then forgotten too.
    pub fn recover(&mut self, error: &RenderError) -> bool {
        let has_recovered = self.backend.recover(error);
        if has_recovered {
            self.done.clear();
            self.in_flight = 0;
            self.caster.iter_mut().for_each(|caster| caster.leave_device());
            self.pass_on_notice();
        }
        has_recovered
    }

    /// Takes pictures from the back end until it holds no more than so many.
    fn wait_until(&mut self, in_flight: usize) {
        while self.in_flight > in_flight {
            self.in_flight -= 1;
            self.done.push_back(self.backend.take_picture());
        }
    }
}
