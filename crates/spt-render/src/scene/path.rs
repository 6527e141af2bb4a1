//! Rays that bend.

use serde::{Deserialize, Serialize};

/// How rays bend on their way. Only a [`Caster`](crate::backend::Caster) can follow them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum RayPath {}

impl RayPath {
    /// Why it is not valid, if it is not.
    pub(super) fn check(&self) -> Result<(), String> {
        match *self {}
    }
}
