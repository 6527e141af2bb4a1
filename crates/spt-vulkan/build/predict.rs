//! The shaders that decode predictive streams.

pub(crate) fn compile() -> std::io::Result<()> {
    // In the order of `predict::shaders::Shader`.
    let sources = ["predict_filter", "predict_correct", "predict_paper", "predict_survey", "predict_fill"]
        .map(|name| super::joined(&["predict_frames", name]));
    super::write_modules("predict.rs", sources.into_iter().collect::<Result<Vec<_>, _>>()?)
}
