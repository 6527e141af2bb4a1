//! An expression as operations on whole fields, each of which is there only once.

use super::facts::{Facts, Size};
use super::kernels::{Binary, Stencil, Unary};
use crate::data_set::alignment::Operand;
use spt_core::VolumeInfo;
use std::collections::HashMap;

/// The place of a [`Node`] in its graph.
pub(super) type Id = usize;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Node {
    /// The bits of an `f64`.
    Constant(u64),
    /// The samples of an operand, so many further along z, y and x. Beyond its edge, the edge goes on.
    Load {
        operand: usize,
        shift: [isize; 3],
    },
    Unary(Unary, Id),
    Binary(Binary, [Id; 2]),
    Where([Id; 3]),
    /// By the coordinate of an axis; 0 is z.
    Derivative {
        axis: usize,
        of: Id,
    },
}

/// Every node comes after those that it uses.
#[derive(Default)]
pub(super) struct Graph {
    pub nodes: Vec<Node>,
    pub facts: Vec<Facts>,
    pub operands: Vec<Operand>,
    known: HashMap<Node, Id>,
}

impl Graph {
    fn add(&mut self, node: Node, facts: Facts) -> Id {
        *self.known.entry(node).or_insert_with(|| {
            self.nodes.push(node);
            self.facts.push(facts);
            self.nodes.len() - 1
        })
    }

    pub fn constant(&mut self, value: f64) -> Id {
        self.add(Node::Constant(value.to_bits()), Facts::of_constant(value))
    }

    fn value_of(&self, id: Id) -> Option<f64> {
        if let Node::Constant(bits) = self.nodes[id] { Some(f64::from_bits(bits)) } else { None }
    }

    /// The values of `operand` on the grid. Along an axis on which it is staggered, they are the means of two.
    pub fn load(&mut self, operand: Operand) -> Id {
        let staggering = operand.alignment.staggering;
        let facts = Facts::of_operand(&operand);
        let index = self.operands.iter().position(|known| known.is_same_as(&operand)).unwrap_or_else(|| {
            self.operands.push(operand);
            self.operands.len() - 1
        });
        let mut shifts = vec![[0; 3]];
        for (axis, low) in staggering.into_iter().enumerate().filter_map(|(axis, low)| Some((axis, low?))) {
            let moved = |mut shift: [isize; 3], by: isize| {
                shift[axis] = by;
                shift
            };
            shifts =
                shifts.into_iter().flat_map(|shift| [moved(shift, low), moved(shift, low + 1)]).collect();
        }
        let loads: Vec<Id> = shifts
            .into_iter()
            .map(|shift| self.add(Node::Load { operand: index, shift }, facts.clone()))
            .collect();
        let sum = self.fold(Binary::Add, &loads);
        self.scaled(sum, (loads.len() as f64).recip())
    }

    pub fn unary(&mut self, operation: Unary, a: Id) -> Id {
        let Some(value) = self.value_of(a) else {
            return self.add(Node::Unary(operation, a), self.facts[a].unary(operation));
        };
        let mut result = [0.0];
        operation.apply(&[value], &mut result);
        self.constant(result[0])
    }

    pub fn binary(&mut self, operation: Binary, a: Id, b: Id) -> Id {
        match (operation, self.value_of(a), self.value_of(b)) {
            (_, Some(a), Some(b)) => {
                let mut result = [0.0];
                operation.apply([&[a], &[b]], &mut result);
                self.constant(result[0])
            }
            (Binary::Power, _, Some(2.0)) => self.binary(Binary::Multiply, a, a),
            (Binary::Power, _, Some(0.5)) => self.unary(Unary::Sqrt, a),
            _ => self.add(Node::Binary(operation, [a, b]), self.facts[a].binary(operation, &self.facts[b])),
        }
    }

    /// `operation` on one or more `terms`, from the left.
    pub fn fold(&mut self, operation: Binary, terms: &[Id]) -> Id {
        terms[1..].iter().fold(terms[0], |so_far, &term| self.binary(operation, so_far, term))
    }

    /// `a` times a `factor` that leaves its units as they are.
    pub fn scaled(&mut self, a: Id, factor: f64) -> Id {
        if factor == 1.0 {
            return a;
        }
        let factor = self.constant(factor);
        let product = self.binary(Binary::Multiply, a, factor);
        self.with_units(product, self.facts[a].units.clone())
    }

    pub fn with_units(&mut self, id: Id, units: String) -> Id {
        self.facts[id].units = units;
        id
    }

    pub fn select(&mut self, [condition, yes, no]: [Id; 3]) -> Id {
        let facts = self.facts[condition].select(&self.facts[yes], &self.facts[no]);
        self.add(Node::Where([condition, yes, no]), facts)
    }

    /// The length of the vector of these `components`.
    pub fn magnitude(&mut self, components: &[Id]) -> Id {
        let squares: Vec<Id> =
            components.iter().map(|&part| self.binary(Binary::Multiply, part, part)).collect();
        let sum = self.fold(Binary::Add, &squares);
        let length = self.unary(Unary::Sqrt, sum);
        if self.value_of(length).is_none() {
            // Step by step, the square root would lose sight of how small the error is.
            self.facts[length] = Facts::of_magnitude(components.iter().map(|&part| &self.facts[part]));
        }
        length
    }

    /// The derivative by the coordinate of one `axis` of `grid`.
    pub fn derivative(&mut self, of: Id, axis: usize, grid: &VolumeInfo) -> Id {
        if grid.shape[axis] == 1 {
            return self.constant(0.0);
        }
        let Stencil { behind, ahead } =
            Stencil::<f64>::new(grid.shape[axis], |i| grid.axes[axis].coordinates.at(i));
        let gain = |(behind, ahead): (&f64, &f64)| behind.abs() + (behind - ahead).abs() + ahead.abs();
        let gain = behind.iter().zip(&ahead).map(gain).fold(0.0, f64::max);
        let Size { magnitude, error } = self.facts[of].size;
        let facts =
            self.facts[of].with(Size { magnitude: gain * magnitude, error: gain * error }, String::new());
        self.add(Node::Derivative { axis, of }, facts)
    }
}
