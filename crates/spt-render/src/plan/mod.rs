//! From a scene and a step to the passes that draw them.
//!
//! | Stage | Job | Reads |
//! | --- | --- | --- |
//! | [`Scenes`] | Resolves the scene, makes its view, and chooses the detail | Overviews, the index |
//! | [`Cuts`] | Tells the planner how each channel's cut changes | The index |
//! | [`Planner`] | Says which bricks it wants, and keeps the pool and the page table | Nothing |
//! | [`Loader`] | Gives it those bricks, and writes them to the back end | Bricks |
//! | [`Passes`] | Orders the loads and passes of a finished frame | Nothing |
//!
//! Each stage keeps what it found for the last frame, and does only the work that the next one changes.
//! [`Renderer`](crate::Renderer) and [`live`](crate::live) are two loops over them.

mod cuts;
mod describe;
mod detail;
mod load;
mod memory;
mod pack;
mod pack_segments;
mod page_tree;
mod passes;
mod planner;
mod pool;
mod prepared;
mod scenes;
mod view_test;

pub(crate) use cuts::{Criteria, Cuts};
pub(crate) use load::{Loader, Uploader};
pub(crate) use memory::{Demand, Division, LiveDivision};
pub(crate) use passes::{Next, Passes};
pub(crate) use planner::Planner;
pub(crate) use pool::Wanted;
pub(crate) use prepared::PreparedScene;
pub(crate) use scenes::Scenes;
pub(crate) use view_test::{Detail, has_brick};
