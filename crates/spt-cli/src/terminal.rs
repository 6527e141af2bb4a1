//! Messages and progress bars on standard error, and results on standard output.

use crate::failure::Failure;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use std::fmt::Display;
use std::io::Write;
use std::ops::ControlFlow;

/// `text` with its control characters spelt out, so that nothing in a file can act on the terminal.
pub fn plain(text: impl Display) -> String {
    let spell = |c: char| if c.is_control() && c != '\n' { c.escape_default().to_string() } else { c.into() };
    text.to_string().chars().map(spell).collect()
}

/// Tells the user something that is not the command's result.
pub fn say(message: impl Display) {
    // In one write, so that the lines of several ranks do not mix. With nowhere to write to, there is nobody to tell.
    let _ = std::io::stderr().write_all((plain(message) + "\n").as_bytes());
}

pub fn note(message: impl Display) {
    say(format_args!("note: {message}"));
}

/// Prints the command's result. A reader that stops early, such as `head`, is no failure.
pub fn print(result: impl Display) -> Result<(), Failure> {
    match writeln!(std::io::stdout(), "{result}") {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(Failure::Failed(format!("standard output: {error}")))
        }
        _ => Ok(()),
    }
}

/// A progress bar, which shows only on a terminal and goes when it is dropped.
pub struct Bar(ProgressBar);

impl Bar {
    fn new(task: &'static str, amount: &str) -> Self {
        let style = ProgressStyle::with_template(&format!("{{msg}} {{wide_bar}} {amount}, {{eta}} left"))
            .expect("a valid template");
        Self(
            ProgressBar::no_length()
                .with_style(style)
                .with_message(task)
                .with_finish(ProgressFinish::AndClear),
        )
    }

    pub fn of_bytes(task: &'static str) -> Self {
        Self::new(task, "{bytes} of {total_bytes} at {bytes_per_sec}")
    }

    pub fn of_items(task: &'static str) -> Self {
        Self::new(task, "{pos} of {len}")
    }

    pub fn set(&self, done: u64, total: u64) {
        self.0.set_length(total);
        self.0.set_position(done);
    }

    /// The bar as the library's progress callback.
    pub fn progress(&self) -> impl Fn(u64, u64) -> ControlFlow<()> + Sync {
        |done, total| {
            self.set(done, total);
            if crate::interruption::check().is_ok() {
                ControlFlow::Continue(())
            } else {
                ControlFlow::Break(())
            }
        }
    }
}
