//! From the syntax of an expression to its graph: what names and functions stand for.

use super::calculus::{self, Calculus, Levels};
use super::derived::Formula;
use super::graph::{Graph, Id};
use super::kernels::{Binary, Unary};
use super::syntax::{Expression, Name, Term};
use crate::data_set::Derivation;
use crate::data_set::alignment::Operand;
use spt_core::{Axis, VolumeInfo};
use std::collections::HashMap;

const UNARY_FUNCTIONS: [(&str, Unary); 9] = [
    ("abs", Unary::Abs),
    ("sqrt", Unary::Sqrt),
    ("exp", Unary::Exp),
    ("log", Unary::Log),
    ("log10", Unary::Log10),
    ("sin", Unary::Sin),
    ("cos", Unary::Cos),
    ("sinh", Unary::Sinh),
    ("tanh", Unary::Tanh),
];
const OTHER_FUNCTIONS: [&str; 5] = ["atan2", "min", "max", "where", "mag"];

/// The true heights that derivatives go by.
pub(in crate::data_set) struct Vertical {
    pub heights: Expression,
    /// The axis that they are the coordinates of.
    pub axis: Axis,
    /// Whether a derivative along x or y keeps its height, and not its level.
    pub is_flattened: bool,
}

/// What the names in expressions can stand for.
pub(in crate::data_set) struct Scope<'a> {
    pub grid: &'a VolumeInfo,
    /// The components of each variable that is used.
    pub variables: &'a HashMap<String, Vec<Operand>>,
    /// The names that there are, for a message.
    pub choices: &'a str,
    /// Each may use those before it.
    pub derivations: &'a [Derivation],
    pub vertical: Option<&'a Vertical>,
}

/// One graph in the making.
pub(in crate::data_set) struct Lowering<'a> {
    scope: &'a Scope<'a>,
    graph: Graph,
    /// By their index, the derivations that are in the graph.
    derived: HashMap<usize, Id>,
}

/// The expression that is being lowered, and how many derivations it may use.
#[derive(Clone, Copy)]
struct Within<'a> {
    expression: &'a Expression,
    derivations: usize,
    is_heights: bool,
}

impl<'a> Lowering<'a> {
    pub fn new(scope: &'a Scope<'a>) -> Self {
        Self { scope, graph: Graph::default(), derived: HashMap::new() }
    }

    /// The derivation at `index`.
    pub fn of_derivation(mut self, index: usize) -> Result<Formula, String> {
        let root = self.derivation(index)?;
        Ok(Formula::new(self.graph, root))
    }

    /// An `expression` for true heights, which uses no derivation.
    pub fn of_heights(mut self, expression: &Expression) -> Result<Formula, String> {
        let root = self.heights(expression)?;
        Ok(Formula::new(self.graph, root))
    }

    /// The values of one operand on the grid, or the magnitude of several.
    pub fn of_operands(mut self, operands: Vec<Operand>) -> Formula {
        let components: Vec<Id> = operands.into_iter().map(|operand| self.graph.load(operand)).collect();
        let root = if let [only] = components[..] { only } else { self.graph.magnitude(&components) };
        Formula::new(self.graph, root)
    }

    fn heights(&mut self, expression: &Expression) -> Result<Id, String> {
        self.scalar(&expression.root, Within { expression, derivations: 0, is_heights: true })
    }

    fn derivation(&mut self, index: usize) -> Result<Id, String> {
        if let Some(&known) = self.derived.get(&index) {
            return Ok(known);
        }
        let Derivation { expression, units, .. } = &self.scope.derivations[index];
        let root =
            self.scalar(&expression.root, Within { expression, derivations: index, is_heights: false })?;
        if let Some(units) = units {
            self.graph.with_units(root, units.clone());
        }
        self.derived.insert(index, root);
        Ok(root)
    }

    fn scalar(&mut self, term: &Term, within: Within<'_>) -> Result<Id, String> {
        Ok(match term {
            Term::Number(value) => self.graph.constant(*value),
            Term::Negated(inner) => {
                let inner = self.scalar(inner, within)?;
                self.graph.unary(Unary::Negate, inner)
            }
            Term::Binary(operation, sides) => {
                let left = self.scalar(&sides[0], within)?;
                let right = self.scalar(&sides[1], within)?;
                self.graph.binary(*operation, left, right)
            }
            Term::Call(name, arguments) => self.call(name, arguments, within)?,
            Term::Variable(name, index) => self.component(name, *index, within)?,
        })
    }

    fn component(&mut self, name: &Name, index: Option<usize>, within: Within<'_>) -> Result<Id, String> {
        let components = self.variable(name, within)?;
        let index = index.or((components.len() == 1).then_some(0));
        index.and_then(|index| components.get(index).copied()).ok_or_else(|| {
            let Name { text, .. } = name;
            let count = components.len();
            let complaint = format!(
                "`{text}` has {count} component(s); write mag({text}), or {text}[0] to {text}[{}]",
                count - 1
            );
            within.expression.blame(name, &complaint)
        })
    }

    /// The components of what `name` stands for.
    fn variable(&mut self, name: &Name, within: Within<'_>) -> Result<Vec<Id>, String> {
        let Scope { grid, variables, choices, derivations, .. } = *self.scope;
        let earlier = &derivations[..within.derivations];
        if let Some(index) = earlier.iter().rposition(|derivation| derivation.name == name.text) {
            return Ok(vec![self.derivation(index)?]);
        }
        if let Some(operands) = variables.get(&name.text) {
            return Ok(operands.iter().map(|operand| self.graph.load(operand.clone())).collect());
        }
        Ok(vec![match name.text.as_str() {
            "pi" => self.graph.constant(std::f64::consts::PI),
            "nan" => self.graph.constant(f64::NAN),
            "z" if !within.is_heights
                && let Some(vertical) = self.scope.vertical.filter(|own| own.is_flattened) =>
            {
                let heights = self.heights(&vertical.heights)?;
                self.graph.with_units(heights, vertical.axis.units.clone())
            }
            other => match Operand::of_coordinate(grid, other) {
                Some(coordinate) => self.graph.load(coordinate),
                None => {
                    let derived: String = earlier.iter().map(|own| format!(", {}", own.name)).collect();
                    let complaint = format!("there is no variable `{other}`; there are {choices}{derived}");
                    return Err(within.expression.blame(name, &complaint));
                }
            },
        }])
    }

    fn call(&mut self, name: &Name, terms: &[Term], within: Within<'_>) -> Result<Id, String> {
        let function = name.text.as_str();
        let blame = |complaint: String| within.expression.blame(name, &complaint);
        let takes_vector = matches!(function, "mag" | "vorticity" | "divergence" | "qcriterion");
        let mut arguments = Vec::new();
        for term in terms {
            match term {
                Term::Variable(vector, None) if takes_vector => {
                    arguments.extend(self.variable(vector, within)?)
                }
                _ => arguments.push(self.scalar(term, within)?),
            }
        }
        let takes = |count: &str| {
            Err(blame(format!("{function} takes {count} argument(s), not {}", arguments.len())))
        };
        if let Some(&(_, operation)) = UNARY_FUNCTIONS.iter().find(|(known, _)| *known == function) {
            return if let [only] = arguments[..] {
                Ok(self.graph.unary(operation, only))
            } else {
                takes("1")
            };
        }
        let differentiates = calculus::FUNCTIONS.contains(&function);
        let levels = if differentiates && !within.is_heights { self.levels()? } else { None };
        let mut calculus =
            Calculus { graph: &mut self.graph, grid: self.scope.grid, levels: levels.as_ref() };
        match (function, &arguments[..]) {
            ("ddz", &[of]) => Ok(calculus.derivative(of, 0)),
            ("ddy", &[of]) => Ok(calculus.derivative(of, 1)),
            ("ddx", &[of]) => Ok(calculus.derivative(of, 2)),
            ("ddz" | "ddy" | "ddx", _) => takes("1"),
            (_, &[u, v, w]) if differentiates => calculus.of_vector(function, [u, v, w]).map_err(blame),
            ("mag", _) => Ok(self.graph.magnitude(&arguments)),
            ("min", [_, _, ..]) => Ok(self.graph.fold(Binary::Min, &arguments)),
            ("max", [_, _, ..]) => Ok(self.graph.fold(Binary::Max, &arguments)),
            ("min" | "max", _) => takes("2 or more"),
            ("atan2", &[y, x]) => Ok(self.graph.binary(Binary::Atan2, y, x)),
            ("atan2", _) => takes("2"),
            ("where", &[condition, yes, no]) => Ok(self.graph.select([condition, yes, no])),
            _ if differentiates || function == "where" => takes("3"),
            _ => {
                let unary = UNARY_FUNCTIONS.iter().map(|(known, _)| *known);
                let known: Vec<&str> = unary.chain(OTHER_FUNCTIONS).chain(calculus::FUNCTIONS).collect();
                Err(blame(format!("there is no function `{function}`; there are {}", known.join(", "))))
            }
        }
    }

    fn levels(&mut self) -> Result<Option<Levels>, String> {
        let Some(vertical) = self.scope.vertical else { return Ok(None) };
        let heights = self.heights(&vertical.heights)?;
        Ok(Some(Levels { heights, axis: vertical.axis.clone(), are_flattened: vertical.is_flattened }))
    }
}
