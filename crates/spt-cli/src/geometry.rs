//! Directions, planes, boxes and spheres, as flags take them.

use crate::failure::Failure;
use crate::numbers::{numbers, parse_positive};
use crate::selection::Slice;
use spt_volume::Region;
use spt_volume::core::VolumeInfo;
use spt_volume::render::{Axis, Corner, Light, Plane, RenderError, Ruler, Sphere};
use std::ops::Range;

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

/// A plane, whose position may be in units that only the volume can convert.
#[derive(Clone)]
pub struct PlaneArgument {
    plane: Plane,
    position: Option<String>,
}

impl PlaneArgument {
    pub fn resolve(&self, info: &VolumeInfo) -> Result<Plane, RenderError> {
        let along = self.plane.axis.zip(self.position.as_ref());
        let coordinate = along.map(|(axis, position)| Ruler::new(info, axis).parse(position)).transpose()?;
        Ok(Plane { coordinate, ..self.plane })
    }
}

/// Whether `text` is a physical position: a number with units or a decimal point. A whole number is an index.
fn is_physical(text: &str) -> bool {
    text.trim().parse::<i64>().is_err() && Ruler::split(text).is_some()
}

pub fn parse_plane(text: &str) -> Result<PlaneArgument, String> {
    let plane = || {
        let (facing, point) = split_point(text)?;
        let (facing, place) =
            facing.split_once('=').map_or((facing, None), |(name, place)| (name, Some(place)));
        let axis = parse_axis(facing.trim_start_matches(['-', '+']));
        let position = place.filter(|place| is_physical(place)).map(String::from);
        let index =
            place.filter(|_| position.is_none()).map(|index| index.trim().parse()).transpose().ok()?;
        let normal = if parse_axis(facing).is_some() { None } else { Some(parse_direction(facing).ok()?) };
        let plane = Plane { point, normal, axis, index, coordinate: None };
        (place.is_none() || axis.is_some()).then_some(PlaneArgument { plane, position })
    };
    plane().ok_or_else(|| {
        format!("`{text}` is not a plane such as z, y=40, z=5km, -x=12, 1,1,0 or 1,1,0@10,20,30")
    })
}

/// What a clip keeps along one axis.
#[derive(Clone)]
pub enum Extent {
    Indices(Slice),
    /// Two positions, of which either may be empty.
    Physical([String; 2]),
}

impl Extent {
    fn resolve(&self, info: &VolumeInfo, axis: Axis) -> Result<Range<usize>, Failure> {
        let ends = match self {
            Self::Indices(slice) => {
                let flag = format!("--clip {}", ["x", "y", "z"][axis as usize]);
                return slice.resolve(info.shape[2 - axis as usize], &flag);
            }
            Self::Physical(ends) => ends,
        };
        let ruler = Ruler::new(info, axis);
        // In `2:5km`, both are kilometres.
        let shared =
            ends.iter().filter_map(|end| Ruler::split(end)).map(|(_, units)| units).max().unwrap_or("");
        let position = |end: &String, open: f64| match Ruler::split(end) {
            None => Ok(open),
            Some((_, "")) => ruler.parse(&format!("{end} {shared}")),
            Some(_) => ruler.parse(end),
        };
        Ok(ruler.voxels(position(&ends[0], f64::NEG_INFINITY)?, position(&ends[1], f64::INFINITY)?)?)
    }
}

pub fn parse_clip(text: &str) -> Result<[Extent; 3], String> {
    let is_end = |end: &str| end.trim().is_empty() || Ruler::split(end).is_some();
    let extent = |part: &str| match part.split_once(':') {
        Some((from, to)) if (is_physical(from) || is_physical(to)) && is_end(from) && is_end(to) => {
            Ok(Extent::Physical([from.into(), to.into()]))
        }
        _ => part.parse().map(Extent::Indices),
    };
    let extents: Vec<_> = text.split(',').map(extent).collect::<Result<_, _>>()?;
    extents.try_into().map_err(|_| format!("`{text}` is not three ranges, Z0:Z1,Y0:Y1,X0:X1"))
}

pub fn resolve_clip([z, y, x]: &[Extent; 3], info: &VolumeInfo) -> Result<Region, Failure> {
    Ok(Region::new(z.resolve(info, Axis::Z)?, y.resolve(info, Axis::Y)?, x.resolve(info, Axis::X)?))
}

/// Nothing, for the middle of the volume, or a world point.
pub fn parse_corner(text: &str) -> Result<Corner, String> {
    match numbers(text, ',') {
        None if !text.is_empty() => Err(format!("`{text}` is not a point X,Y,Z")),
        point => Ok(Corner { point, side: None }),
    }
}

/// Two angles from the camera, or a direction in the world.
pub fn parse_light(text: &str) -> Result<Light, String> {
    if let Some([azimuth, elevation]) = numbers(text, ',') {
        return Ok(Light { from: None, azimuth_degrees: Some(azimuth), elevation_degrees: Some(elevation) });
    }
    let from = parse_direction(text).map_err(|why| format!("{why}, or two angles such as -40,30"))?;
    Ok(Light { from: Some(from), ..Light::default() })
}

pub fn parse_sphere(text: &str) -> Result<Sphere, String> {
    let (radius, centre) = split_point(text).ok_or_else(|| format!("`{text}` is not R or R@X,Y,Z"))?;
    Ok(Sphere { centre, radius: parse_positive(radius)? })
}
