#![doc = include_str!("../README.md")]
#![deny(unsafe_code)]

mod bound;
mod brick;
mod budget;
mod calendar;
mod channel;
mod cut;
mod error;
mod ids;
mod info;
mod lock;
pub mod metrics;
mod node;
mod octree;
mod overview;
#[doc(hidden)]
pub mod parallel;
mod progress;
mod range;
mod region;
mod resample;
mod sample;
mod simd;
mod source;
mod statistics;
mod time_tree;
pub mod units;
mod voxels;

pub use bound::{Bound, Bounds};
pub use brick::{Brick, IdRun, ValueMap};
pub use budget::{Budget, Claim, Grant};
pub use calendar::Calendar;
pub use channel::{Channel, Role, Segment, Segments};
pub use cut::{Cut, CutBrick, CutChange, CutFinder, CutOrder, NodeTest, Tolerance, Verdict};
pub use error::ReadError;
pub use half::f16;
pub use ids::{Commonest, commonest_ids, id_of_value};
pub use info::{Axis, ChannelKind, Coordinates, TimeAxis, VolumeInfo};
#[doc(hidden)]
pub use lock::lock;
pub use node::{BrickKey, BrickSink, BrickSource, Layer, NodeInfo, Refinement, Variation};
pub use octree::{DEFAULT_BRICK_CELLS, NodeId, Octree};
pub use overview::{CellBounds, Distribution, Overview, OverviewCache};
pub use progress::{Progress, no_progress};
pub use range::ValueRange;
pub use region::Region;
pub use resample::Resampler;
pub use sample::{AnySample, Sample, SampleType};
pub use simd::{copy_box, copy_view, paste_rows, vectorized};
pub use source::{Access, ArraySource, Hints, Reusable, Source, SourceBricks, SourceExt, StepOrigin};
pub use statistics::{Bin, Statistics, Tally};
pub use time_tree::{TimeSpan, TimeTree};
pub use voxels::{Voxels, VoxelsMut};
