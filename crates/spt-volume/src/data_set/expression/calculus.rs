//! Derivatives in the world, from those along the axes of the grid.

use super::facts::units_per;
use super::graph::{Graph, Id};
use super::kernels::Binary;
use crate::data_set::matrix;
use spt_core::units::{length_factor, metres_in};
use spt_core::{Axis, Coordinates, VolumeInfo};
use std::array::from_fn;

/// The functions that take derivatives.
pub(super) const FUNCTIONS: [&str; 6] = ["ddx", "ddy", "ddz", "vorticity", "divergence", "qcriterion"];

/// The true heights of a grid's levels.
pub(super) struct Levels {
    pub heights: Id,
    /// The axis that the heights are the coordinates of.
    pub axis: Axis,
    /// Whether a derivative along x or y keeps its height, and not its level.
    pub are_flattened: bool,
}

pub(super) struct Calculus<'a> {
    pub graph: &'a mut Graph,
    pub grid: &'a VolumeInfo,
    pub levels: Option<&'a Levels>,
}

impl Calculus<'_> {
    /// One of z, y and x, as derivatives see it.
    fn axis(&self, axis: usize) -> &Axis {
        self.levels.filter(|_| axis == 0).map_or(&self.grid.axes[axis], |levels| &levels.axis)
    }

    /// The derivative by the coordinate of `axis`, with true heights for z.
    fn by_coordinate(&mut self, of: Id, axis: usize) -> Id {
        let along_grid = self.graph.derivative(of, axis, self.grid);
        let Some(levels) = self.levels.filter(|levels| axis == 0 || levels.are_flattened) else {
            return along_grid;
        };
        // The chain rule, for heights h(k, y, x).
        let rise = self.graph.derivative(levels.heights, axis, self.grid);
        if axis == 0 {
            return self.graph.binary(Binary::Divide, along_grid, rise);
        }
        let by_height = self.by_coordinate(of, 0);
        let from_rising = self.graph.binary(Binary::Multiply, rise, by_height);
        self.graph.binary(Binary::Subtract, along_grid, from_rising)
    }

    /// The derivative along the world's z, y or x, if each axis's coordinates are multiplied by its one of `scales`.
    fn in_world(&mut self, of: Id, axis: usize, scales: [f64; 3]) -> Id {
        let to_grid = matrix::inverse(matrix::of_affine(self.grid));
        let mut terms = Vec::new();
        for own in (0..3).filter(|&own| to_grid[own][axis] != 0.0) {
            let derivative = self.by_coordinate(of, own);
            terms.push(self.graph.scaled(derivative, to_grid[own][axis] / scales[own]));
        }
        self.graph.fold(Binary::Add, &terms)
    }

    /// `ddz`, `ddy` or `ddx`.
    pub fn derivative(&mut self, of: Id, axis: usize) -> Id {
        let units = units_per(&self.graph.facts[of].units, &self.axis(axis).units);
        let derivative = self.in_world(of, axis, [1.0; 3]);
        self.graph.with_units(derivative, units)
    }

    /// The one unit of length that the axes can all be measured in.
    fn common_length(&self) -> Result<String, String> {
        let axes: Vec<&Axis> = (0..3).filter(|&a| self.grid.shape[a] > 1).map(|a| self.axis(a)).collect();
        let is_placed = |axis: &&Axis| axis.coordinates != Coordinates::Index;
        let stated: Vec<&str> =
            axes.iter().map(|axis| &*axis.units).filter(|units| !units.is_empty()).collect();
        let is_comparable = axes.iter().all(is_placed) || !axes.iter().any(is_placed);
        let are_same = stated.iter().all(|units| *units == stated[0] && !units.starts_with("degree"));
        if is_comparable && are_same {
            return Ok(stated.first().copied().unwrap_or_default().into());
        }
        if is_comparable && stated.iter().all(|units| metres_in(units).is_some()) {
            return Ok("m".into());
        }
        let [z, y, x] = from_fn(|a| match self.axis(a) {
            axis if !is_placed(&axis) => "samples",
            axis if axis.units.is_empty() => "no units",
            axis => &axis.units,
        });
        Err(format!(
            "it needs lengths along all axes, and x is in {x}, y in {y} and z in {z}; give --heights as lengths, or --spacing \
             with --units, or write it out with ddx, ddy and ddz"
        ))
    }

    /// `vorticity`, `divergence` or `qcriterion` of the `vector` (x, y, z), whose z points up.
    pub fn of_vector(&mut self, function: &str, vector: [Id; 3]) -> Result<Id, String> {
        let length = self.common_length()?;
        let scales = from_fn(|a| {
            let axis = self.axis(a);
            length_factor(&axis.units, &length).unwrap_or(1.0) * if axis.points_down { -1.0 } else { 1.0 }
        });
        // Component i along direction j. A program computes only those that are used.
        let gradient: [[Id; 3]; 3] =
            vector.map(|component| from_fn(|j| self.in_world(component, 2 - j, scales)));
        let graph = &mut *self.graph;
        let [u, v, w] = vector.map(|component| graph.facts[component].units.clone());
        let units = if u == v && v == w { units_per(&u, &length) } else { String::new() };
        let pairs = [[2, 1], [0, 2], [1, 0]];
        Ok(match function {
            "vorticity" => {
                let curl = pairs.map(|[i, j]| graph.binary(Binary::Subtract, gradient[i][j], gradient[j][i]));
                let magnitude = graph.magnitude(&curl);
                graph.with_units(magnitude, units)
            }
            "divergence" => {
                let trace = graph.fold(Binary::Add, &[0, 1, 2].map(|i| gradient[i][i]));
                graph.with_units(trace, units)
            }
            // Half of |rotation|² - |strain|², which is minus half of the trace of the gradient squared.
            _ => {
                let squares =
                    [0, 1, 2].map(|i| graph.binary(Binary::Multiply, gradient[i][i], gradient[i][i]));
                let crossed =
                    pairs.map(|[i, j]| graph.binary(Binary::Multiply, gradient[i][j], gradient[j][i]));
                let squares = graph.fold(Binary::Add, &squares);
                let crossed = graph.fold(Binary::Add, &crossed);
                let halved = graph.scaled(squares, -0.5);
                let criterion = graph.binary(Binary::Subtract, halved, crossed);
                graph.with_units(criterion, if units == "s-1" { "s-2".into() } else { String::new() })
            }
        })
    }
}
