//! The one driver under the builds of all three kinds of store.
//!
//! A format says how it turns voxels into records. The driver does what is the same for all:
//!
//! | A format that implements | Gets | In which the driver |
//! | --- | --- | --- |
//! | [`StoreWriter`] | [`build`] | Checks the memory, finds a finished build done, resumes a draft, and publishes it |
//! | [`PartWriter`] | [`build_part`], [`merge_parts`] | Names the parts, and checks that they belong together |
//! | [`StepWriter`] | [`Appender`] | Finds the new steps and their time stamps, and commits at each checkpoint |
//!
//! Formats overlap their reading, encoding and writing with [`pipeline`].

mod appender;
mod driver;
mod limits;
mod noise;
mod options;
mod pipeline;
mod scan;
mod search;
mod steps;

pub use appender::Appender;
pub use driver::{PartWriter, StoreWriter, build, build_part, least_memory, merge_parts};
pub use limits::ErrorLimits;
pub use noise::measure_noise;
pub use options::{BuildOptions, BuildReport, Job};
pub use pipeline::pipeline;
pub use scan::{scan, scan_ranges};
pub use search::{SquaredError, bounds_for_psnr, search_epsilon};
pub use steps::{NewSteps, StepWriter};
