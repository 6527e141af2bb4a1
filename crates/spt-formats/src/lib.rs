#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]
// The shared parts serve every format, so a build with fewer formats leaves some unused.
#![cfg_attr(not(feature = "all"), allow(dead_code, unused_imports, unused_macros, unused_variables))]

mod array;
mod axes;
mod bytes;
mod carried;
mod cf;
#[cfg(feature = "deflate")]
mod codec;
mod dtype;
mod endian;
mod external;
mod fault;
mod files;
mod flagged;
mod formats;
mod image_label;
mod input;
mod mask;
mod memory;
mod options;
mod overrides;
mod pyramid;
mod quantity;
mod series;
mod series_files;
mod slicer;
mod space;
mod text;
mod units;
mod variable;
mod volume;
mod writers;
#[cfg(feature = "xml")]
mod xml;

pub use cf::{Value as AttributeValue, VerticalFormula};
pub use external::{ExternalArray, ExternalArrays, ReadBox};
pub use input::{Input, open};
pub use options::{Affine, AxisCoordinates, AxisOrder, InputOptions, NumberList, RawLayout, Role, Xyz};
pub use pyramid::Pyramid;
pub use spt_io::MayMap;
pub use variable::VariableSummary;
pub use writers::{WriteError, WriteOptions, least_memory_to_write, write};
