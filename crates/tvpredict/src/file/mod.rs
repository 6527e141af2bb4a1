//! `.tvp` files.

mod layout;
mod options;
mod reading;
mod writing;

pub use layout::FORMAT;
pub use options::{FileOptions, Target};
pub use writing::{Report, Writer, build};
