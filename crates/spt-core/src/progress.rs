//! Progress reports and cancellation.

use std::ops::ControlFlow;

/// Hears how much of a long task is done, as `(done, total)`, and may break to cancel it.
pub type Progress<'a> = &'a (dyn Fn(u64, u64) -> ControlFlow<()> + Sync);

/// A [`Progress`] that ignores every report.
pub fn no_progress(_done: u64, _total: u64) -> ControlFlow<()> {
    ControlFlow::Continue(())
}
