//! The units of length and time that formats have fixed words for.

use crate::variable::Dimension;
use spt_core::Coordinates;

pub(crate) struct Unit {
    /// As OME-XML has it.
    pub symbol: &'static str,
    /// As OME-Zarr has it.
    pub name: &'static str,
    other_names: &'static [&'static str],
    /// In metres or seconds.
    size: f64,
}

const fn unit(
    symbol: &'static str,
    name: &'static str,
    other_names: &'static [&'static str],
    size: f64,
) -> Unit {
    Unit { symbol, name, other_names, size }
}

const LENGTHS: &[Unit] = &[
    unit("pm", "picometer", &[], 1e-12),
    unit("Å", "angstrom", &["\u{212b}"], 1e-10),
    unit("nm", "nanometer", &["nanometre"], 1e-9),
    unit("µm", "micrometer", &["micrometre", "micron", "um", "\u{3bc}m"], 1e-6),
    unit("mm", "millimeter", &["millimetre"], 1e-3),
    unit("cm", "centimeter", &["centimetre"], 1e-2),
    unit("in", "inch", &["inche"], 0.0254),
    unit("m", "meter", &["metre"], 1.0),
    unit("km", "kilometer", &["kilometre"], 1e3),
];

const TIMES: &[Unit] = &[
    unit("ns", "nanosecond", &[], 1e-9),
    unit("µs", "microsecond", &["us", "usec", "\u{3bc}s"], 1e-6),
    unit("ms", "millisecond", &["msec"], 1e-3),
    unit("s", "second", &["sec"], 1.0),
    unit("min", "minute", &[], 60.0),
    unit("h", "hour", &["hr"], 3600.0),
    unit("d", "day", &[], 86_400.0),
];

fn find(units: &'static [Unit], text: &str) -> Option<&'static Unit> {
    let lower = text.to_lowercase();
    let named = |name: &&str| [text, &lower, lower.trim_end_matches('s')].contains(name);
    units.iter().find(|unit| unit.symbol == text || named(&unit.name) || unit.other_names.iter().any(named))
}

pub(crate) fn length(text: &str) -> Option<&'static Unit> {
    find(LENGTHS, text)
}

pub(crate) fn time(text: &str) -> Option<&'static Unit> {
    find(TIMES, text)
}

pub(crate) fn seconds_in(text: &str) -> Option<f64> {
    Some(time(text)?.size)
}

/// Gives every evenly spaced length in the units of the last, so that a microscope's voxels keep their shape.
pub(crate) fn unify_lengths(dimensions: &mut [Dimension]) {
    let mut lengths = dimensions.iter_mut().rev().filter_map(|d| Some((length(&d.axis.units)?, &mut d.axis)));
    let Some((common, last)) = lengths.next() else { return };
    for (own, axis) in lengths {
        if let Coordinates::Even { origin, step } = &mut axis.coordinates {
            let factor = own.size / common.size;
            (*origin, *step, axis.units) = (*origin * factor, *step * factor, last.units.clone());
        }
    }
}
