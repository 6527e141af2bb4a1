//! Levels that follow the terrain or the pressure, and the formulas for where they truly are.

use super::coordinates::nearest;
use super::{Container, Entry};
use crate::quantity::Conversion;

/// How to find the true height or pressure of each sample of a variable.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct VerticalFormula {
    /// An expression over the file's other variables, whose names are in backquotes.
    pub expression: String,
    /// `m` upwards, or `Pa`.
    pub units: &'static str,
}

/// One of CF's parametric vertical coordinates. Its terms are in braces.
struct Parametric {
    /// The end of its standard name.
    name: &'static str,
    formula: &'static str,
    units: &'static str,
}

const fn parametric(name: &'static str, units: &'static str, formula: &'static str) -> Parametric {
    Parametric { name, formula, units }
}

const HYBRID_PRESSURE: Parametric =
    parametric("hybrid_sigma_pressure", "Pa", "{ap} + {a} * {p0} + {b} * {ps}");
const OCEAN_G1: Parametric = parametric(
    "ocean_s_coordinate_g1",
    "m",
    "{eta} + ({depth_c} * {s} + ({depth} - {depth_c}) * {C}) * (1 + {eta} / {depth})",
);
const OCEAN_G2: Parametric = parametric(
    "ocean_s_coordinate_g2",
    "m",
    "{eta} + ({eta} + {depth}) * ({depth_c} * {s} + {depth} * {C}) / ({depth_c} + {depth})",
);

/// From appendix D of the CF conventions.
const PARAMETRIC: [Parametric; 9] = [
    HYBRID_PRESSURE,
    OCEAN_G1,
    OCEAN_G2,
    parametric("atmosphere_ln_pressure", "Pa", "{p0} * exp(-{lev})"),
    parametric("atmosphere_sigma", "Pa", "{ptop} + {sigma} * ({ps} - {ptop})"),
    parametric("atmosphere_hybrid_height", "m", "{a} + {b} * {orog}"),
    parametric("atmosphere_sleve", "m", "{a} * {ztop} + {b1} * {zsurf1} + {b2} * {zsurf2}"),
    parametric("ocean_sigma", "m", "{eta} + {sigma} * ({depth} + {eta})"),
    parametric(
        "ocean_s",
        "m",
        "{eta} * (1 + {s}) + {depth_c} * {s} + ({depth} - {depth_c}) * ((1 - {b}) * sinh({a} * {s}) / sinh({a}) \
         + {b} * (tanh({a} * ({s} + 0.5)) / (2 * tanh(0.5 * {a})) - 0.5))",
    ),
];

/// The acceleration by which WRF turns geopotential into height.
const WRF_GRAVITY: f64 = 9.81;
/// CAM's reference pressure, which files cut from its output often lack.
const CAM_P0: &str = "100000";

/// The variables round one of them.
struct Neighbours<'a> {
    file: &'a Container<'a>,
    entry: &'a Entry,
}

impl Neighbours<'_> {
    /// The variable called `name` as a term of an expression, converted to `units` if it measures the same thing.
    fn term(&self, name: &str, units: &str) -> Option<String> {
        let is_it = |other: &Entry| other.base_name() == name || other.name == name.trim_start_matches('/');
        let variable = &self.file.entries[nearest(self.file, self.entry, is_it)?];
        let quoted = Some(format!("`{}`", variable.name)).filter(|_| !variable.name.contains('`'))?;
        Some(match Conversion::between(variable.text("units"), units) {
            Some(Conversion { scale, .. }) if scale != 1.0 => format!("({scale:?} * {quoted})"),
            _ => quoted,
        })
    }

    /// `kind` with the variable that `variable_of` gives each term. A term that has none is 0, as CF has it.
    fn fill_in<'n>(
        &self,
        kind: &Parametric,
        variable_of: impl Fn(&str) -> Option<&'n str>,
    ) -> Option<VerticalFormula> {
        let piece = |(index, text): (usize, &str)| match variable_of(text) {
            _ if index % 2 == 0 => Some(text.into()),
            None => Some("0".into()),
            Some(name) => self.term(name, kind.units).or((name == "P0").then(|| CAM_P0.into())),
        };
        let expression = kind.formula.split(['{', '}']).enumerate().map(piece).collect::<Option<String>>()?;
        Some(VerticalFormula { expression, units: kind.units })
    }

    fn by_formula_terms(&self, coordinate: &Entry) -> Option<VerticalFormula> {
        let name = coordinate.text("standard_name");
        let kind =
            PARAMETRIC.iter().find(|kind| name.trim_end_matches("_coordinate").ends_with(kind.name))?;
        let words: Vec<&str> = coordinate
            .text("formula_terms")
            .split([' ', '\t', '\n', ':'])
            .filter(|word| !word.is_empty())
            .collect();
        let variable_of = |term: &str| {
            words.chunks_exact(2).find(|pair| pair[0].eq_ignore_ascii_case(term)).map(|pair| pair[1])
        };
        self.fill_in(kind, variable_of).filter(|_| !words.is_empty())
    }

    /// CAM's older files name the terms in attributes of their own.
    fn by_cam_attributes(&self, coordinate: &Entry) -> Option<VerticalFormula> {
        let named = |term: &str| {
            Some(coordinate.text(&format!("{}_var", term.to_uppercase()))).filter(|name| !name.is_empty())
        };
        named("a").and(named("b")).and(named("ps"))?;
        self.fill_in(&HYBRID_PRESSURE, |term| named(term).or((term == "p0").then_some("P0")))
    }

    fn has_dimension(&self, name: &str) -> bool {
        self.entry.dimensions.iter().any(|(own, _)| own == name)
    }

    fn of_wrf(&self) -> Option<VerticalFormula> {
        let expression = format!("({} + {}) / {WRF_GRAVITY}", self.term("PH", "")?, self.term("PHB", "")?);
        let is_on_its_levels = self.has_dimension("bottom_top") || self.has_dimension("bottom_top_stag");
        is_on_its_levels.then_some(VerticalFormula { expression, units: "m" })
    }

    /// ROMS's variables have fixed names, and one of them says which formula holds.
    fn of_roms(&self) -> Option<VerticalFormula> {
        let terms = [("s", "s_rho"), ("C", "Cs_r"), ("eta", "zeta"), ("depth", "h"), ("depth_c", "hc")];
        let variable_of = |term: &str| terms.iter().find(|(own, _)| *own == term).map(|(_, name)| *name);
        let first = self.fill_in(&OCEAN_G1, variable_of)?.expression;
        let second = self.fill_in(&OCEAN_G2, variable_of)?.expression;
        let expression = format!("where({} == 1, {first}, {second})", self.term("Vtransform", "")?);
        (self.has_dimension("s_rho") || self.has_dimension("s_w"))
            .then_some(VerticalFormula { expression, units: "m" })
    }
}

/// The formula for the levels of `entry`, if its file has one with all its terms.
pub(super) fn formula_for(file: &Container<'_>, entry: &Entry) -> Option<VerticalFormula> {
    let neighbours = Neighbours { file, entry };
    let mut coordinates =
        file.entries.iter().filter(|other| entry.dimensions.iter().any(|own| other.runs_along(own)));
    let stated = coordinates
        .find_map(|own| neighbours.by_formula_terms(own).or_else(|| neighbours.by_cam_attributes(own)));
    stated.or_else(|| neighbours.of_wrf()).or_else(|| neighbours.of_roms())
}
