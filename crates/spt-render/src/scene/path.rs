//! Rays that bend.

use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// How rays bend on their way. Only a [`Caster`](crate::backend::Caster) can follow them.
///
/// A ray is straight until it enters what the clips keep. After each step there it takes a new direction, and it
/// ends when it leaves. Positions and lengths are in the world; a `radius` that is left out suits the volume.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum RayPath {
    /// Rays fall in one direction, as a jet of water does.
    Bend {
        /// By default along z.
        towards: Option<[f64; 3]>,
        /// Of the arc of a ray that runs across that direction.
        radius: Option<f64>,
    },
    /// Rays are drawn to a point, and so magnify what is behind it.
    Lens {
        /// By default the middle of the volume.
        centre: Option<[f64; 3]>,
        /// Of the ball in which they bend most.
        radius: Option<f64>,
    },
    /// Rays wind about a direction in helices.
    Swirl {
        /// By default z.
        axis: Option<[f64; 3]>,
        /// Of the circle of a ray that runs across it.
        radius: Option<f64>,
    },
    /// On Vulkan: WGSL that defines `fn bend(point: vec3f, direction: vec3f, step: f32) -> vec3f`, which does
    /// what the closure of [`RayPath::closure`] does.
    Shader(String),
    /// On the CPU. A scene file cannot hold it.
    #[serde(skip_deserializing)]
    Closure(Steering),
}

impl RayPath {
    /// The path on which a ray that has reached `point` along the unit `direction` goes on along
    /// `steer(point, direction, step)`. That need not be a unit vector; if it is zero, the ray ends.
    pub fn closure(steer: impl Fn([f64; 3], [f64; 3], f64) -> [f64; 3] + Send + Sync + 'static) -> Self {
        Self::Closure(Steering(Arc::new(steer)))
    }

    /// Why it is not valid, if it is not.
    pub(super) fn check(&self) -> Result<(), String> {
        let (Self::Bend { towards: vector, radius }
        | Self::Lens { centre: vector, radius }
        | Self::Swirl { axis: vector, radius }) = self
        else {
            return Ok(());
        };
        if vector.iter().flatten().any(|v| !v.is_finite())
            || (*vector == Some([0.0; 3]) && !matches!(self, Self::Lens { .. }))
        {
            return Err("`path` has a vector that is not finite, or a direction of no length".into());
        }
        match radius {
            Some(radius) if !(radius.is_finite() && *radius > 0.0) => {
                Err(format!("`path` has a radius of {radius}"))
            }
            _ => Ok(()),
        }
    }
}

type Steer = dyn Fn([f64; 3], [f64; 3], f64) -> [f64; 3] + Send + Sync;

/// The closure of a [`RayPath`]. It equals only its clones.
#[derive(Clone)]
pub struct Steering(pub(crate) Arc<Steer>);

impl PartialEq for Steering {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl std::fmt::Debug for Steering {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Steering")
    }
}

impl Serialize for Steering {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_unit()
    }
}
