//! The choices that a camera leaves open.

use super::{Lens, Pose, frame};
use crate::annotation::Layout;
use crate::grid::Grid;
use crate::{Camera, Projection};
use glam::{DQuat, DVec2, DVec3};

const FOV_DEGREES: f64 = 30.0;
/// How far to the right of straight ahead, which is along y, the automatic eye stands.
const AZIMUTH_DEGREES: f64 = 25.0;
/// Content is magnified by whole powers of this, so that a little noise or loss seldom moves the camera.
const MAGNIFICATION_STEP: f64 = 1.125;
/// Beyond this, a small thing would lose all context.
const MAX_MAGNIFICATION: f64 = 8.0;

/// What a camera that is left to itself looks at.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Subject {
    /// The corners of a box around it. Corners `i` and `7 - i` are opposite.
    pub corners: [DVec3; 8],
    /// What shows within the box, if that is known.
    pub content: Option<Outline>,
    pub natural_up: DVec3,
    /// The side from which a slice or projection across z has y running the usual way.
    pub map_side: DVec3,
    /// A point and the normal of a slice to face.
    pub slice: Option<[DVec3; 2]>,
    /// For a projection, the direction from which the volume's own slices are seen.
    pub projected_from: Option<DVec3>,
    /// Whether key frames move the camera.
    pub is_flown: bool,
    /// The labels, for which room is left.
    pub layout: Layout,
}

/// World points whose convex hull holds something, and its middle.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Outline {
    pub centre: DVec3,
    pub points: Vec<DVec3>,
}

fn parallel(a: DVec3, b: DVec3) -> bool {
    a.normalize().cross(b.normalize()).length() < 1e-6
}

/// Faces a slice or projection squarely, and otherwise looks down on the subject. It stands as near as fits, through
/// a whole orbit if the camera has one.
pub(super) fn pose(
    camera: &Camera,
    subject: &Subject,
    grid: &Grid,
    size: [usize; 2],
) -> Result<Pose, String> {
    let Subject { corners, natural_up, slice, is_flown, layout, .. } = *subject;
    let content = subject.content.as_ref().filter(|_| !camera.is_placed());
    let onto_slice = |p: DVec3| slice.map_or(p, |[point, normal]| p - (p - point).project_onto(normal));
    let middle = onto_slice(corners[0].midpoint(corners[7]));
    let mut target =
        camera.target.map(DVec3::from).or(content.map(|content| content.centre)).unwrap_or(middle);
    let projected_from = subject.projected_from.filter(|_| !is_flown);
    let given_back = camera
        .eye
        .map(|eye| DVec3::from(eye) - target)
        .or(camera.from.map(DVec3::from))
        .or(slice.map(|[_, normal]| normal))
        .or(projected_from.filter(|&back| camera.up.is_none_or(|up| !parallel(back, up.into()))));
    if given_back.is_some_and(|back| back.try_normalize().is_none()) {
        return Err("the camera's eye is at its target, or too far from it".into());
    }
    let is_measurement = (slice.is_some() || projected_from.is_some()) && !is_flown && camera.eye.is_none();
    let up = match (camera.up, given_back) {
        (Some(up), _) => up.into(),
        (None, Some(back)) => upright(back, subject, is_measurement.then_some(grid)),
        (None, None) => natural_up,
    };
    let corners = corners.map(onto_slice);
    let back =
        given_back.unwrap_or_else(|| from_above(up.normalize(), &corners.map(|corner| corner - middle)));
    let back = back.normalize();
    if parallel(back, up) {
        return Err("`camera.up` is along the line of sight".into());
    }

    let fov_degrees = camera.fov_degrees.unwrap_or(FOV_DEGREES);
    let slope = (fov_degrees.to_radians() / 2.0).tan();
    let usual = if is_measurement && camera.fov_degrees.is_none() {
        Projection::Orthographic
    } else {
        Projection::Perspective
    };
    let projection = camera.projection.unwrap_or(usual);
    let is_parallel = projection == Projection::Orthographic;
    let turn = |degrees: f64| DQuat::from_axis_angle(up.normalize(), degrees.to_radians());
    let may_orbit =
        slice.is_none() && (camera.orbit_degrees.is_some() || (is_flown && camera.from.is_none()));
    let to_camera = frame(-back, up).transpose();
    let aspect = size[0] as f64 / size[1] as f64;
    let room = layout.room(size);
    let fit_within = |points: &[DVec3], centre: DVec3, width: f64| {
        let turns = (0..if may_orbit { 72 } else { 1 }).map(|i| turn(f64::from(5 * i)));
        let seen =
            turns.flat_map(|turn| points.iter().map(move |&point| to_camera * (turn * (point - centre))));
        seen.fold(Fit::default(), |fit, p| {
            let half_height = (p.x.abs() / width).max(p.y / room.bottom).max(-p.y / room.top);
            Fit {
                distance: fit.distance.max(half_height / slope - p.z),
                height: fit.height.max(2.0 * half_height),
            }
        })
    };
    let fit = |points: &[DVec3], centre: DVec3| fit_within(points, centre, room.sides * aspect);
    if room.top != room.bottom && !camera.is_placed() && camera.zoom.is_none() {
        // The volume sits midway between the labels above it and those below.
        let rise = up.normalize() * corners[0].distance(corners[7]) / 2.0;
        target += rise
            * lowest(|shift| {
                let fit = fit_within(&corners, target + rise * shift, f64::INFINITY);
                if is_parallel { fit.height } else { fit.distance + shift * rise.dot(back) }
            });
    }
    let mut fitting = fit(&corners, target);
    if is_measurement {
        // With a round margin, a whole row of rays might run along a face.
        fitting.height *= 1.001;
    }
    if let Some(content) = content {
        let whole = fit(&corners, middle);
        let tight = fit(&content.points, target);
        fitting.height = whole.height / magnification(whole.height / tight.height);
        // Parallel rays start at the eye, which therefore stays outside the box.
        if !is_parallel {
            fitting.distance = whole.distance / magnification(whole.distance / tight.distance);
        }
    }

    let zoom = camera.zoom.unwrap_or(1.0);
    let mut eye = camera.eye.map_or(target + back * fitting.distance, DVec3::from);
    let height = camera.height.unwrap_or_else(|| match camera.eye {
        Some(_) => 2.0 * slope * eye.distance(target),
        None => fitting.height,
    }) / zoom;
    if !is_parallel && zoom != 1.0 {
        eye = target + (eye - target) / zoom;
    }

    let lens_at = |eye| Lens {
        eye,
        axes: frame(target - eye, up),
        pixel: DVec2::splat(if is_parallel { height } else { 2.0 * slope } / size[1] as f64),
        middle: DVec2::from_array(size.map(|pixels| pixels as f64 / 2.0)),
        is_parallel,
        near: 0.0,
        depth: None,
    };
    let before_orbit = lens_at(eye);
    if let Some(degrees) = camera.orbit_degrees.filter(|degrees| degrees % 360.0 != 0.0) {
        eye = target + turn(degrees) * (eye - target);
    }
    let camera = Camera {
        eye: Some(eye.into()),
        target: Some(target.into()),
        up: Some(up.into()),
        fov_degrees: Some(fov_degrees),
        projection: Some(projection),
        height: is_parallel.then_some(height),
        ..Camera::default()
    };
    Ok(Pose { camera, target, lens: lens_at(eye), before_orbit })
}

/// What just holds some points: the eye's distance from the target, or the height of a parallel view.
#[derive(Default)]
struct Fit {
    distance: f64,
    height: f64,
}

/// Where a convex function is lowest, from -1 to 1.
fn lowest(function: impl Fn(f64) -> f64) -> f64 {
    let [mut low, mut high] = [-1.0, 1.0];
    for _ in 0..40 {
        let third = (high - low) / 3.0;
        if function(low + third) < function(high - third) { high -= third } else { low += third }
    }
    f64::midpoint(low, high)
}

/// The greatest of the allowed magnifications that is at most `most`.
fn magnification(most: f64) -> f64 {
    MAGNIFICATION_STEP.powf((most.min(MAX_MAGNIFICATION).log(MAGNIFICATION_STEP) + 1e-9).floor())
}

/// The direction that is up when looking from `back`. If that faces slices of `grid`, however oblique, their rows or
/// columns are level.
fn upright(back: DVec3, subject: &Subject, grid: Option<&Grid>) -> DVec3 {
    let natural_up = subject.natural_up;
    let north = DVec3::Y * if grid.is_some() { subject.map_side.z } else { natural_up.z };
    let Some((grid, across)) =
        grid.and_then(|grid| Some((grid, (0..3).find(|&a| parallel(back, grid.normal(a)))?)))
    else {
        return if parallel(back, natural_up) { north } else { natural_up };
    };
    let back = back.normalize();
    let roughly_up = if back.dot(natural_up).abs() > 0.5f64.sqrt() { north } else { natural_up };
    let roughly_right = roughly_up.cross(back);
    let in_plane = [1, 2].map(|next| grid.to_world.matrix3.col((across + next) % 3).normalize());
    let right =
        in_plane[usize::from(in_plane[1].dot(roughly_right).abs() > in_plane[0].dot(roughly_right).abs())];
    // Adding zero turns -0 into 0.
    back.cross(right * right.dot(roughly_right).signum()) + DVec3::ZERO
}

/// The direction from which to see a box with these corners: the flatter it is, the higher.
fn from_above(up: DVec3, corners: &[DVec3; 8]) -> DVec3 {
    let largest = |measure: &dyn Fn(DVec3) -> f64| corners.iter().map(|&c| measure(c)).fold(0.0, f64::max);
    let tallness = largest(&|c| c.dot(up).abs()) / largest(&|c| c.reject_from(up).length());
    let elevation = (58.0 - 60.0 * tallness).max(20.0).to_radians();
    // The near side is the south of a map, and the bottom edge of a photograph.
    let front = if parallel(up, DVec3::Y) { DVec3::Z } else { DVec3::NEG_Y * up.z.signum() };
    let front = front.reject_from(up).normalize();
    DQuat::from_axis_angle(up, AZIMUTH_DEGREES.to_radians()) * front * elevation.cos() + up * elevation.sin()
}
