//! Predictive streams.

#[allow(unused_imports)]
pub use tvpredict::*;
