//! Fields that are computed from others.
//!
//! An expression goes through four forms: its [syntax](syntax), a [graph](graph) of operations on whole fields, a
//! [program](program) of operations on rows, and a [source](derived) that runs the program on boxes.

mod calculus;
mod derived;
mod facts;
mod graph;
mod kernels;
mod lowering;
mod program;
mod syntax;

pub(super) use derived::{Derived, Formula};
pub(super) use lowering::{Lowering, Scope, Vertical};
pub use syntax::Expression;
