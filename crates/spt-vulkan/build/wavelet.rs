//! The shaders that read wavelet trees.

#[path = "../src/wavelet/programs.rs"]
mod programs;

pub(crate) fn compile() -> std::io::Result<()> {
    super::write_modules(
        "wavelet.rs",
        programs::Task::all().map(|(task, is_paper)| task.source(is_paper, None)),
    )
}
