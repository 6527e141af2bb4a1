//! `spt_volume._native`: the library and the command, as the Python package calls them.
//!
//! It holds only what crossing into Python takes: buffers, threads, signals and exceptions. The protocols that users
//! see are in `spt_volume/`, and `_native.pyi` there has this module's types.

mod arrays;
mod buffer;
mod command;
mod exceptions;
mod job;
mod process;
mod viewer;
mod volume;
mod writer;

use pyo3::prelude::*;

#[pymodule]
#[pyo3(name = "_native")]
fn native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<command::Flag>()?;
    module.add_class::<command::Outcome>()?;
    module.add_class::<viewer::Connection>()?;
    module.add_class::<viewer::Viewer>()?;
    module.add_class::<volume::Volume>()?;
    module.add_class::<writer::Writer>()?;
    module.add_function(wrap_pyfunction!(command::encode_png, module)?)?;
    module.add_function(wrap_pyfunction!(command::flags, module)?)?;
    module.add_function(wrap_pyfunction!(command::main, module)?)?;
    module.add_function(wrap_pyfunction!(command::run, module)?)?;
    module.add_function(wrap_pyfunction!(viewer::widget_script, module)?)?;
    module.add_function(wrap_pyfunction!(volume::name_of, module)?)
}
