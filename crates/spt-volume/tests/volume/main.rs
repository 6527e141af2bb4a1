//! The front door, as a program uses it.

#![cfg(all(feature = "formats", feature = "tvpredict", feature = "wavetree"))]

mod budget;
mod data_sets;
mod grids;
mod reading;
mod running;
mod segments;
mod variables;
