//! Stores on the CPU back end.

#[path = "../../spt-render/tests/suite/fixtures.rs"]
mod fixtures;
#[path = "render_suite/mod.rs"]
mod suite;

use spt_render::{Backend, CpuBackend};

fn backend() -> Box<dyn Backend> {
    Box::new(CpuBackend::new())
}

suite!();
