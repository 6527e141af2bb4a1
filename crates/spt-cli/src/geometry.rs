//! Directions, planes and spheres, as flags take them.

use crate::numbers::{numbers, parse_positive};
use spt_volume::render::{Axis, Plane, Sphere};

fn parse_axis(text: &str) -> Option<Axis> {
    match text.trim() {
        "x" | "X" => Some(Axis::X),
        "y" | "Y" => Some(Axis::Y),
        "z" | "Z" => Some(Axis::Z),
        _ => None,
    }
}

pub fn parse_direction(text: &str) -> Result<[f64; 3], String> {
    let (name, sign) =
        text.strip_prefix('-').map_or((text.trim_start_matches('+'), 1.0), |name| (name, -1.0));
    let along =
        parse_axis(name).map(|axis| std::array::from_fn(|a| if a == axis as usize { sign } else { 0.0 }));
    along
        .or(numbers(text, ','))
        .filter(|&direction| direction != [0.0; 3])
        .ok_or_else(|| format!("`{text}` is not a direction such as z, -y or 1,1,0"))
}

pub fn parse_stretch(text: &str) -> Result<[f64; 3], String> {
    numbers(text, ',')
        .filter(|factors: &[f64; 3]| factors.iter().all(|factor| factor.is_normal()))
        .ok_or_else(|| format!("`{text}` is not three factors other than 0, such as 1,1,20"))
}

/// What comes before any `@`, and the point after it.
fn split_point(text: &str) -> Option<(&str, Option<[f64; 3]>)> {
    text.split_once('@')
        .map_or(Some((text, None)), |(before, point)| Some((before, Some(numbers(point, ',')?))))
}

pub fn parse_plane(text: &str) -> Result<Plane, String> {
    let plane = || {
        let (facing, point) = split_point(text)?;
        let (facing, index) =
            facing.split_once('=').map_or((facing, None), |(name, index)| (name, Some(index.trim().parse())));
        let axis = parse_axis(facing.trim_start_matches(['-', '+']));
        let index = index.transpose().ok()?;
        let normal = if parse_axis(facing).is_some() { None } else { Some(parse_direction(facing).ok()?) };
        (index.is_none() || axis.is_some()).then_some(Plane { point, normal, axis, index })
    };
    plane().ok_or_else(|| format!("`{text}` is not a plane such as z, y=40, -x=12, 1,1,0 or 1,1,0@10,20,30"))
}

pub fn parse_sphere(text: &str) -> Result<Sphere, String> {
    let (radius, centre) = split_point(text).ok_or_else(|| format!("`{text}` is not R or R@X,Y,Z"))?;
    Ok(Sphere { centre, radius: parse_positive(radius)? })
}
