#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

pub mod layout;
mod reader;
mod slabs;
mod store;
mod verify;

pub use layout::Metric;
pub use reader::StoreReader;
pub use store::Store;
