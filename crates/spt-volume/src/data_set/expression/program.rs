//! A graph as a list of operations on rows, which stay in the CPU's cache from one to the next.
//!
//! A derivative across rows needs its argument in the neighbouring rows. So a node is computed once for each offset at
//! which it is wanted, and only operands are ever held as boxes.

use super::graph::{Graph, Id, Node};
use super::kernels::{Binary, Float, Stencil, Unary, select};
use ndarray::ArrayViewMut3;
use spt_core::{Region, Sample, VolumeInfo, vectorized};
use std::collections::HashMap;
use std::ops::Range;

const MOST_OPERATIONS: usize = 4096;

/// The row that an operation fills, which is that operation's place in the program.
type Register = usize;
/// Rows from the one that is being computed, along z and y.
type Offset = [isize; 2];

#[derive(Clone, Copy)]
enum Operation {
    Constant(f64),
    Load { operand: usize, shift: [isize; 3], offset: Offset },
    Unary(Unary, Register),
    Binary(Binary, [Register; 2]),
    Where([Register; 3]),
    AlongRow(Register),
    AcrossRows { axis: usize, offset: isize, rows: [Register; 3] },
}

/// The last operation gives the result.
#[derive(Default)]
pub(super) struct Program {
    operations: Vec<Operation>,
    /// How far from a voxel, along z, y and x, the samples lie that it depends on.
    pub halo: [usize; 3],
}

/// A box of one operand.
pub(super) struct Loaded<'a, F> {
    pub samples: &'a [F],
    pub region: Region,
}

/// All that the rows of one box are computed from.
pub(super) struct Inputs<'a, F> {
    /// One for each operand of the graph.
    pub operands: &'a [Loaded<'a, F>],
    pub stencils: &'a [Stencil<F>; 3],
    pub grid: &'a VolumeInfo,
    /// Those of the box and its halo.
    pub columns: Range<usize>,
}

/// The rows that `node` needs to be computed at `offset`.
fn arguments(node: Node, offset: Offset) -> Vec<(Id, Offset)> {
    match node {
        Node::Constant(_) | Node::Load { .. } => Vec::new(),
        Node::Unary(_, of) | Node::Derivative { axis: 2, of } => vec![(of, offset)],
        Node::Binary(_, ids) => ids.map(|id| (id, offset)).into(),
        Node::Where(ids) => ids.map(|id| (id, offset)).into(),
        Node::Derivative { axis, of } => {
            let moved = |by: isize| std::array::from_fn(|a| offset[a] + if a == axis { by } else { 0 });
            [-1, 0, 1].map(|by| (of, moved(by))).into()
        }
    }
}

impl Program {
    /// The program that computes the node `root` of `graph`.
    pub fn new(graph: &Graph, root: Id) -> Result<Self, String> {
        let mut program = Self::default();
        let mut registers: HashMap<(Id, Offset), Register> = HashMap::new();
        // For each register, how many derivatives along the row lie under it.
        let mut reaches: Vec<usize> = Vec::new();
        let mut waiting = vec![(root, [0; 2])];
        while let Some(&wanted @ (id, offset)) = waiting.last() {
            let needed = arguments(graph.nodes[id], offset);
            if let Some(&missing) = needed.iter().find(|argument| !registers.contains_key(argument)) {
                waiting.push(missing);
                continue;
            }
            waiting.pop();
            let rows: Vec<Register> = needed.iter().map(|argument| registers[argument]).collect();
            let operation = match graph.nodes[id] {
                Node::Constant(bits) => Operation::Constant(f64::from_bits(bits)),
                Node::Load { operand, shift } => Operation::Load { operand, shift, offset },
                Node::Unary(operation, _) => Operation::Unary(operation, rows[0]),
                Node::Binary(operation, _) => Operation::Binary(operation, [rows[0], rows[1]]),
                Node::Where(_) => Operation::Where([rows[0], rows[1], rows[2]]),
                Node::Derivative { axis: 2, .. } => Operation::AlongRow(rows[0]),
                Node::Derivative { axis, .. } => {
                    Operation::AcrossRows { axis, offset: offset[axis], rows: [rows[0], rows[1], rows[2]] }
                }
            };
            let beneath = rows.iter().map(|&row| reaches[row]).max().unwrap_or(0);
            let reach = beneath + usize::from(matches!(operation, Operation::AlongRow(_)));
            let own = [offset[0].unsigned_abs(), offset[1].unsigned_abs(), reach];
            program.halo = std::array::from_fn(|a| program.halo[a].max(own[a]));
            reaches.push(reach);
            registers.insert(wanted, program.operations.len());
            program.operations.push(operation);
            if program.operations.len() > MOST_OPERATIONS {
                return Err(format!(
                    "it takes more than {MOST_OPERATIONS} operations a voxel; store a part of it first"
                ));
            }
        }
        Ok(program)
    }

    /// How many rows it fills.
    pub fn registers(&self) -> usize {
        self.operations.len()
    }

    /// Whether it reads the graph's operand at `index`.
    pub fn uses(&self, index: usize) -> bool {
        self.operations.iter().any(|own| matches!(*own, Operation::Load { operand, .. } if operand == index))
    }

    /// Computes the rows of `region` into `out`. `registers` are scratch space.
    pub fn run<F: Float>(
        &self,
        inputs: &Inputs<'_, F>,
        region: Region,
        mut out: ArrayViewMut3<'_, F>,
        registers: &mut Vec<F>,
    ) {
        let width = inputs.columns.len();
        registers.resize(self.registers() * width, F::zero());
        for (operation, row) in self.operations.iter().zip(registers.chunks_exact_mut(width)) {
            if let Operation::Constant(value) = *operation {
                row.fill(Sample::from_f64(value));
            }
        }
        let mut lent = vec![None; self.registers()];
        let halo = region.start[2] - inputs.columns.start;
        for (z, mut slice) in region.range(0).zip(out.outer_iter_mut()) {
            for (y, row) in region.range(1).zip(slice.outer_iter_mut()) {
                vectorized(
                    #[inline(always)]
                    || self.run_row(inputs, [z, y], registers, &mut lent),
                );
                let last = self.registers() - 1;
                let result = lent[last].unwrap_or(&registers[last * width..]);
                let row = row.into_slice().expect("rows are contiguous");
                row.copy_from_slice(&result[halo..][..row.len()]);
            }
        }
    }

    /// Computes the columns of `inputs` in the `row` (z, y). Those of the halo are of no use.
    ///
    /// A row that lies whole in an operand's box is not copied to its register, but `lent` from there.
    #[inline(always)]
    fn run_row<'a, F: Float>(
        &self,
        inputs: &Inputs<'a, F>,
        row: [usize; 2],
        registers: &mut [F],
        lent: &mut [Option<&'a [F]>],
    ) {
        let width = inputs.columns.len();
        let on_grid = |axis: usize, offset: isize| {
            row[axis].saturating_add_signed(offset).min(inputs.grid.shape[axis] - 1)
        };
        for (index, operation) in self.operations.iter().enumerate() {
            let (earlier, rest) = registers.split_at_mut(index * width);
            let out = &mut rest[..width];
            let filled = |register: Register| lent[register].unwrap_or(&earlier[register * width..][..width]);
            match *operation {
                Operation::Constant(_) => {}
                Operation::Load { operand, shift, offset } => {
                    let first = [on_grid(0, offset[0]), on_grid(1, offset[1]), inputs.columns.start];
                    let first = std::array::from_fn(|a| first[a] as isize + shift[a]);
                    lent[index] = inputs.operands[operand].lend_or_copy(first, out);
                }
                Operation::Unary(operation, a) => operation.apply(filled(a), out),
                Operation::Binary(operation, [a, b]) => operation.apply([filled(a), filled(b)], out),
                Operation::Where([condition, yes, no]) => {
                    select([filled(condition), filled(yes), filled(no)], out)
                }
                Operation::AlongRow(of) => inputs.stencils[2].along(inputs.columns.start, filled(of), out),
                Operation::AcrossRows { axis, offset, rows: [before, here, after] } => {
                    let rows = [filled(before), filled(here), filled(after)];
                    inputs.stencils[axis].across(on_grid(axis, offset), rows, out);
                }
            }
        }
    }
}

impl<'a, F: Float> Loaded<'a, F> {
    /// As many samples as `out` has, from the index `first` on. If they leave the box they are put in `out`, where
    /// its edge goes on.
    #[inline(always)]
    fn lend_or_copy(&self, first: [isize; 3], out: &mut [F]) -> Option<&'a [F]> {
        let shape = self.region.shape();
        let inside = |axis: usize| first[axis] - self.region.start[axis] as isize;
        let clamped = |axis: usize| inside(axis).clamp(0, shape[axis] as isize - 1) as usize;
        let row = &self.samples[(clamped(0) * shape[1] + clamped(1)) * shape[2]..][..shape[2]];
        let x = clamped(2);
        if inside(2) == x as isize && x + out.len() <= row.len() {
            return Some(&row[x..][..out.len()]);
        }
        let (before, rest) = out.split_at_mut(((-inside(2)).max(0) as usize).min(out.len()));
        let (within, after) = rest.split_at_mut((row.len() - x).min(rest.len()));
        before.fill(row[0]);
        within.copy_from_slice(&row[x..][..within.len()]);
        after.fill(row[row.len() - 1]);
        None
    }
}
