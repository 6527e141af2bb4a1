//! The CPU back end against the oracle.

mod suite;

use spt_render::{Backend, CpuBackend};

fn backend() -> Box<dyn Backend> {
    Box::new(CpuBackend::new())
}

suite!();
