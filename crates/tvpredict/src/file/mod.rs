//! `.tvp` files.

mod layout;
mod reading;
mod recipe;
mod writing;

pub use layout::FORMAT;
pub use recipe::{FileOptions, Recipe};
pub use writing::{TvpWriter, Writer, build};
