//! Stores on the Vulkan back end, under the validation layer.

#![cfg(feature = "vulkan")]

#[path = "../../spt-render/tests/suite/fixtures.rs"]
mod fixtures;
#[path = "render_suite/mod.rs"]
mod suite;
#[path = "../../spt-vulkan/tests/validated/mod.rs"]
mod validated;

fn backend() -> Box<dyn spt_render::Backend> {
    validated::with_memory(None)
}

suite!(#[ignore = "needs a Vulkan driver and the validation layer"]);
