//! The clips, slice and opacities between key frames.

use super::automatic;
use super::clip::ResolvedClip;
use crate::grid::Grid;
use crate::scene::Interval;
use crate::{Clip, Corner, Plane, Scene, Sphere};
use glam::DVec3;
use spt_core::{Region, VolumeInfo};
use std::array::from_fn;

/// The factors on the opacities at `frame`, if key frames give any.
pub(super) fn opacity_at(scene: &Scene, frame: usize) -> Result<Option<Vec<f64>>, String> {
    let Some(keys) = scene.interval(frame, |key| Some(&key.opacity[..]).filter(|own| !own.is_empty())) else {
        return Ok(None);
    };
    let counts = [keys.from.len(), keys.to.len()];
    if counts[0] != counts[1] && !counts.contains(&1) {
        return Err(format!("one key frame has {} opacities, and the next {}", counts[0], counts[1]));
    }
    let factor = |place: usize| keys.mix([keys.from, keys.to].map(|each| each[place.min(each.len() - 1)]));
    Ok(Some((0..counts[0].max(counts[1])).map(factor).collect()))
}

/// The slice at `frame`, if key frames give one.
pub(super) fn slice_at(scene: &Scene, frame: usize, info: &VolumeInfo) -> Result<Option<Plane>, String> {
    let Some(keys) = scene.interval(frame, |key| key.slice) else { return Ok(None) };
    let grid = Grid::new(info, automatic::stretch(scene, info))?;
    let [low, high] = scene.clip.corners(&grid)?;
    let placed = |plane: Plane| super::slice_plane(&plane, info, &grid, low.midpoint(high));
    Ok(Some(plane_between(&keys, [placed(keys.from)?, placed(keys.to)?])))
}

/// The clip at `frame`, if key frames give one. A plane or sphere that only one of two has comes in from outside.
pub(super) fn clip_at(scene: &Scene, frame: usize, info: &VolumeInfo) -> Result<Option<Clip>, String> {
    let Some(keys) = scene.interval(frame, |key| key.clip) else { return Ok(None) };
    let clips = [keys.from, keys.to].map(|clip| clip.or(scene.clip));
    if keys.fraction == 0.0 {
        return Ok(Some(clips[0]));
    }
    let grid = Grid::new(info, automatic::stretch(scene, info))?;
    let resolve = |clip: &Clip| ResolvedClip::new(clip, &grid, automatic::up(info), scene.camera.target);
    let ends = [resolve(&clips[0])?, resolve(&clips[1])?];

    let regions = clips.map(|clip| clip.region(info.shape));
    let index = |ends: [usize; 2]| keys.mix(ends.map(|index| index as f64)).round() as usize;
    let start: [usize; 3] = from_fn(|a| index(regions.map(|region| region.start[a])));
    let end = from_fn(|a| index(regions.map(|region| region.end[a])).max(start[a] + 1));

    let volume = grid.world_corners(grid.bounds());
    let plane = ends[0].plane.or(ends[1].plane).map(|[point, inwards]| {
        let depth = volume.iter().map(|&corner| inwards.dot(point - corner)).fold(0.0, f64::max);
        let outside = [point - inwards * depth, inwards];
        plane_between(
            &keys,
            ends.map(|end| end.plane.unwrap_or(outside)).map(|[point, inwards]| [point, -inwards]),
        )
    });
    let sphere = ends[0].sphere.or(ends[1].sphere).map(|(centre, radius)| {
        let around = volume.iter().map(|corner| corner.distance(centre)).fold(radius, f64::max);
        let [from, to] = ends.map(|end| end.sphere.unwrap_or((centre, around)));
        let follows_camera = clips.iter().all(|clip| clip.sphere.is_none_or(|own| own.centre.is_none()));
        Sphere {
            centre: (!follows_camera).then(|| from.0.lerp(to.0, keys.fraction).into()),
            radius: keys.mix([from.1, to.1]),
        }
    });
    let point = ends[0].corner.map(|from| from.lerp(ends[1].corner.unwrap_or(from), keys.fraction).into());
    let corner = clips[0].corner.map(|from| Corner { point, ..from });
    Ok(Some(Clip { plane, sphere, corner, ..Clip::to_region(Region { start, end }) }))
}

/// Moves a plane's point steadily, and turns its normal the short way.
fn plane_between<T>(keys: &Interval<T>, [from, to]: [[DVec3; 2]; 2]) -> Plane {
    let [start, end] = [from[1].normalize(), to[1].normalize()];
    let normal = start.rotate_towards(end, keys.fraction * start.angle_between(end));
    Plane::through([from[0].lerp(to[0], keys.fraction), if start == end { start } else { normal }])
}
