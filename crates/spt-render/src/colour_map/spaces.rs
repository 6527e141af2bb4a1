//! The colour spaces in which ParaView's maps are interpolated.

use glam::{DMat3, DVec3, FloatExt};
use std::f64::consts::{FRAC_PI_3, PI};

/// From linear sRGB to CIE XYZ, in which white is D65.
const TO_XYZ: DMat3 =
    DMat3::from_cols_array(&[0.4124, 0.2126, 0.0193, 0.3576, 0.7152, 0.1192, 0.1805, 0.0722, 0.9505]);
/// Below this angle from the axis of greys, a colour counts as having no hue.
const UNSATURATED: f64 = 0.05;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Space {
    Rgb,
    /// With `wraps`, hues go the short way round, even through red.
    Hsv {
        wraps: bool,
    },
    Lab,
    /// Moreland's polar form of CIELAB, with white between hues that differ.
    Diverging,
}

impl Space {
    /// The colour a `fraction` of the way from `a` to `b`.
    pub(super) fn mix(self, a: [f64; 3], b: [f64; 3], fraction: f64) -> [f64; 3] {
        let a = DVec3::from(a);
        let b = DVec3::from(b);
        let mixed = match self {
            Self::Rgb => a.lerp(b, fraction),
            Self::Lab => from_lab(to_lab(a).lerp(to_lab(b), fraction)),
            Self::Diverging => from_lab(diverge(to_lab(a), to_lab(b), fraction)),
            Self::Hsv { wraps } => {
                let a = to_hsv(a);
                let mut b = to_hsv(b);
                b.x -= if wraps && (b.x - a.x).abs() > 0.5 { (b.x - a.x).signum() } else { 0.0 };
                from_hsv(a.lerp(b, fraction))
            }
        };
        mixed.clamp(DVec3::ZERO, DVec3::ONE).into()
    }
}

pub(super) fn to_lab(rgb: DVec3) -> DVec3 {
    let linear = rgb.map(|c| if c > 0.04045 { ((c + 0.055) / 1.055).powf(2.4) } else { c / 12.92 });
    let f = (TO_XYZ * linear / (TO_XYZ * DVec3::ONE))
        .map(|t| if t > 0.008856 { t.cbrt() } else { 7.787 * t + 16.0 / 116.0 });
    DVec3::new(116.0 * f.y - 16.0, 500.0 * (f.x - f.y), 200.0 * (f.y - f.z))
}

fn from_lab(lab: DVec3) -> DVec3 {
    let f = (lab.x + 16.0) / 116.0 + DVec3::new(lab.y / 500.0, 0.0, -lab.z / 200.0);
    let xyz = f.map(|f| if f.powi(3) > 0.008856 { f.powi(3) } else { (f - 16.0 / 116.0) / 7.787 })
        * (TO_XYZ * DVec3::ONE);
    let rgb = (TO_XYZ.inverse() * xyz)
        .map(|c| if c > 0.0031308 { 1.055 * c.powf(1.0 / 2.4) - 0.055 } else { 12.92 * c });
    rgb / rgb.max_element().max(1.0)
}

fn to_hsv(rgb: DVec3) -> DVec3 {
    let value = rgb.max_element();
    let chroma = rgb.max_element() - rgb.min_element();
    let top = rgb.max_position();
    if chroma == 0.0 {
        return DVec3::new(0.0, 0.0, value);
    }
    let sixths = 2.0 * top as f64 + (rgb[(top + 1) % 3] - rgb[(top + 2) % 3]) / chroma;
    DVec3::new((sixths / 6.0).rem_euclid(1.0), chroma / value, value)
}

fn from_hsv(hsv: DVec3) -> DVec3 {
    let sixths = (DVec3::new(5.0, 3.0, 1.0) + 6.0 * hsv.x).rem_euclid(DVec3::splat(6.0));
    hsv.z * (1.0 - hsv.y * sixths.min(4.0 - sixths).clamp(DVec3::ZERO, DVec3::ONE))
}

/// Mixes two CIELAB colours by their magnitude, saturation and hue, as in "Diverging Color Maps for Scientific
/// Visualization" (Moreland, 2009).
fn diverge(a: DVec3, b: DVec3, mut fraction: f64) -> DVec3 {
    let polar = |lab: DVec3| DVec3::new(lab.length(), lab.y.hypot(lab.z).atan2(lab.x), lab.z.atan2(lab.y));
    let mut a = polar(a);
    let mut b = polar(b);
    let apart = PI - ((a.z - b.z).abs() - PI).abs();
    if a.y > UNSATURATED && b.y > UNSATURATED && apart > FRAC_PI_3 {
        let white = DVec3::X * a.x.max(b.x).max(88.0);
        (a, b, fraction) =
            if fraction < 0.5 { (a, white, 2.0 * fraction) } else { (white, b, 2.0 * fraction - 1.0) };
    }
    // A grey end gets the hue at which the colour changes at an even rate, turned away from purple.
    let hue_beside = |colour: DVec3, grey: DVec3| {
        let spin =
            colour.y * (grey.x * grey.x - colour.x * colour.x).max(0.0).sqrt() / (colour.x * colour.y.sin());
        colour.z + if colour.z > -FRAC_PI_3 { spin } else { -spin }
    };
    match (a.y > UNSATURATED, b.y > UNSATURATED) {
        (false, true) => a.z = hue_beside(b, a),
        (true, false) => b.z = hue_beside(a, b),
        _ => {}
    }
    let [magnitude, saturation, hue] = [0, 1, 2].map(|i| a[i].lerp(b[i], fraction));
    magnitude * DVec3::new(saturation.cos(), saturation.sin() * hue.cos(), saturation.sin() * hue.sin())
}
