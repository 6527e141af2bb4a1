//! Why a frame could not be made.

use spt_core::ReadError;

/// A failure to load a scene or to draw it. Each message is complete without its source.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages describe the fields")]
pub enum RenderError {
    /// The volume or a scene file could not be read or written, or the memory budget is too small.
    #[error(transparent)]
    Read(#[from] ReadError),
    /// The scene is not valid, or does not fit the volume.
    #[error("bad scene: {0}")]
    Scene(String),
    /// The [`RenderOptions`](crate::RenderOptions) are not valid, or do not fit the volume.
    #[error("{0}")]
    Options(String),
    /// The back end failed, as when a device is lost or out of memory.
    #[error(transparent)]
    Backend(Box<dyn std::error::Error + Send + Sync>),
}

impl RenderError {
    /// What [`Backend::take_picture`](crate::Backend::take_picture) returns if no picture is waiting.
    pub fn no_picture() -> Self {
        Self::Backend("no picture has been marched".into())
    }

    pub(crate) fn budget(task: impl Into<String>, needed: u64, budget: u64) -> Self {
        ReadError::Budget { task: task.into(), needed, budget }.into()
    }
}
