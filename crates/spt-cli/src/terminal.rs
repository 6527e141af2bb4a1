//! Messages and progress bars on standard error, and results on standard output.

use crate::host::{Host, Unit};
use crate::interruption;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use std::fmt::Display;
use std::io::{self, Write};
use std::ops::ControlFlow;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// `text` with its control characters spelt out, so that nothing in a file can act on the terminal.
pub fn plain(text: impl Display) -> String {
    let spell = |c: char| if c.is_control() && c != '\n' { c.escape_default().to_string() } else { c.into() };
    text.to_string().chars().map(spell).collect()
}

#[derive(Default)]
pub struct Terminal {
    /// It shows only on a terminal, and goes when it is dropped.
    bar: Mutex<Option<ProgressBar>>,
}

impl Terminal {
    fn bar(&self) -> MutexGuard<'_, Option<ProgressBar>> {
        self.bar.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn clear_bar(&self) {
        *self.bar() = None;
    }
}

fn new_bar(task: &str, unit: Unit) -> ProgressBar {
    let amount = match unit {
        Unit::Bytes => "{bytes} of {total_bytes} at {bytes_per_sec}",
        Unit::Items => "{pos} of {len}",
    };
    let style = ProgressStyle::with_template(&format!("{{msg}} {{wide_bar}} {amount}, {{eta}} left"));
    ProgressBar::no_length()
        .with_style(style.expect("a valid template"))
        .with_message(task.to_owned())
        .with_finish(ProgressFinish::AndClear)
}

impl Host for Terminal {
    fn say(&self, message: &str) {
        self.clear_bar();
        // In one write, so that the lines of several ranks do not mix. With nowhere to write to, there is nobody to tell.
        let _ = io::stderr().write_all((plain(message) + "\n").as_bytes());
    }

    fn print(&self, result: &str) -> io::Result<()> {
        self.clear_bar();
        match writeln!(io::stdout(), "{result}") {
            // A reader that stops early, such as `head`, is no failure.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            outcome => outcome,
        }
    }

    fn progress(&self, task: &str, unit: Unit, done: u64, total: u64) -> ControlFlow<()> {
        if total > 0 {
            let mut shown = self.bar();
            drop(shown.take_if(|bar| bar.message() != task));
            let bar = shown.get_or_insert_with(|| new_bar(task, unit));
            bar.set_length(total);
            bar.set_position(done);
        }
        if interruption::is_asked() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}
