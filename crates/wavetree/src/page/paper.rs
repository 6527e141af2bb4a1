//! The paper's tree, inside one page.
//!
//! After the fill come the root's minimum, average and maximum in full, and the root's record. A record has
//! the codes of a node's own three values, and then either a 32-bit address and an 8-bit offset from it for each
//! child, or at the bottom the codes of its voxels. A child that is all the fill is left out.

use super::bits::{BitWriter, field};
use super::{PageFormat, begin, fill_of};
use crate::colour::{Pixel, commonest};
use crate::layout::cell;
use crate::{Coding, Colour, ColourRange};
use spt_core::Region;
use std::array::from_fn;

/// The offset of a child that is left out.
const NULL: u32 = 255;
/// The bit at which the root's values start, and that at which its record does.
const ROOT_VALUES: u32 = 64;
const ROOT_RECORD: u32 = 256;
/// The most nodes on the way to a voxel.
const MAX_HEIGHT: usize = 5;

#[derive(Clone, Copy)]
pub(crate) struct Shape {
    fanout: usize,
    bits: u32,
    pixel: Pixel,
    /// Of the root. A node whose children are voxels has a height of 1.
    height: usize,
}

/// A node's minimum, average and maximum, against which its children are coded.
#[derive(Clone, Copy, Default)]
struct Values([Colour; 3]);

#[derive(Clone, Copy, PartialEq)]
enum Rounding {
    Down,
    Nearest,
    Up,
}

impl Values {
    /// The value that is `code / 2` parts of the way from the average to the maximum, or to the minimum if the
    /// sign bit, the lowest, is set.
    #[inline(always)]
    fn decode(&self, channel: usize, code: u32, parts: u32) -> u16 {
        let [min, average, max] = self.0.map(|colour| colour[channel]);
        let along = |reach: u16| ((u32::from(reach) * (code >> 1) + parts / 2) / parts) as u16;
        match code & 1 {
            0 => average + along(max - average),
            _ => average - along(average - min),
        }
    }

    #[inline(always)]
    fn encode(&self, channel: usize, value: u16, parts: u32, rounding: Rounding) -> u32 {
        let [min, average, max] = self.0.map(|colour| colour[channel]);
        let below = value < average;
        let reach = u32::from(if below { average - min } else { max - average }).max(1);
        let bias = match rounding {
            Rounding::Nearest => reach / 2,
            _ if below == (rounding == Rounding::Down) => reach - 1,
            _ => 0,
        };
        ((u32::from(value.abs_diff(average)) * parts + bias) / reach).min(parts) << 1 | u32::from(below)
    }

    /// Puts the three in order, which rounding or a bad file may have upset.
    fn ordered([min, average, max]: [Colour; 3]) -> Self {
        let max: Colour = from_fn(|c| max[c].max(min[c]));
        Self([min, from_fn(|c| average[c].clamp(min[c], max[c])), max])
    }
}

/// A node that is being read.
#[derive(Clone, Copy, Default)]
struct Node {
    values: Values,
    /// The bit at which its address or its voxels start.
    body: u32,
}

impl Shape {
    pub fn of(PageFormat { coding, pixel }: PageFormat) -> Option<Self> {
        let Coding::Paper { bits, .. } = coding else { return None };
        let height = coding.page_side().ilog(coding.fanout()) as usize;
        Some(Self { fanout: coding.fanout(), bits: bits.into(), pixel, height })
    }

    /// The most bits in a page.
    pub fn largest(self) -> usize {
        let level =
            |height| self.record_bits(height) as usize * self.children().pow((self.height - height) as u32);
        ROOT_RECORD as usize + (1..=self.height).map(level).sum::<usize>()
    }

    fn children(self) -> usize {
        self.fanout.pow(3)
    }

    /// Voxels along the edge of a node.
    fn side(self, height: usize) -> usize {
        self.fanout.pow(height as u32)
    }

    fn parts(self) -> u32 {
        (1 << (self.bits - 1)) - 1
    }

    fn colour_bits(self) -> u32 {
        self.pixel.channels as u32 * self.bits
    }

    fn record_bits(self, height: usize) -> u32 {
        let children = self.children() as u32;
        3 * self.colour_bits() + if height == 1 { children * self.colour_bits() } else { 32 + 8 * children }
    }

    /// A colour from one code for each channel.
    #[inline(always)]
    fn colour(self, parent: &Values, code: impl Fn(usize) -> u32) -> Colour {
        from_fn(|c| {
            if c < self.pixel.channels { parent.decode(c, code(c), self.parts()) } else { self.pixel.peak() }
        })
    }

    #[inline(always)]
    fn colour_at(self, page: &[u8], parent: &Values, at: u32) -> Colour {
        self.colour(parent, |c| field(page, at.wrapping_add(c as u32 * self.bits), self.bits))
    }

    fn node_at(self, page: &[u8], parent: &Values, at: u32) -> Node {
        let start = |value: usize| at.wrapping_add(value as u32 * self.colour_bits());
        Node {
            values: Values::ordered(from_fn(|value| self.colour_at(page, parent, start(value)))),
            body: start(3),
        }
    }

    fn root(self, page: &[u8]) -> Node {
        let component =
            |value: usize, c: usize| field(page, ROOT_VALUES + 16 * (4 * value + c) as u32, 16) as u16;
        self.node_at(page, &Values::ordered(from_fn(|value| from_fn(|c| component(value, c)))), ROOT_RECORD)
    }

    /// A child, which has `height`, of `node`, unless it is left out.
    fn child(self, page: &[u8], node: &Node, child: usize, height: usize) -> Option<Node> {
        let offset = field(page, node.body.wrapping_add(32 + 8 * child as u32), 8);
        let at = field(page, node.body, 32).wrapping_add(offset * self.record_bits(height));
        (offset != NULL).then(|| self.node_at(page, &node.values, at))
    }

    #[inline(always)]
    fn voxel(self, page: &[u8], node: &Node, child: usize) -> Colour {
        self.colour_at(page, &node.values, node.body.wrapping_add(child as u32 * self.colour_bits()))
    }

    /// The boxes of the children of the node of `height` at `corner`, x fastest.
    fn boxes(self, corner: [usize; 3], height: usize) -> impl Iterator<Item = Region> {
        let side = self.side(height - 1);
        Region::whole([self.fanout; 3])
            .indices()
            .map(move |child| cell(from_fn(|a| corner[a] / side + child[a]), [side; 3], [usize::MAX; 3]))
    }

    fn place(self, [z, y, x]: [usize; 3]) -> usize {
        (z * self.side(self.height) + y) * self.side(self.height) + x
    }
}

/// What the first pass, from the bottom up, finds of a node.
struct Summary {
    corner: [usize; 3],
    range: ColourRange,
    /// The sum of the colours, each weighted by its alpha and a little more, and the sum of those weights.
    sums: [f64; 4],
    children: Vec<Summary>,
}

impl Summary {
    /// So that transparent voxels still have an average.
    const LEAST_WEIGHT: f64 = 1.0 / 1024.0;

    fn new(shape: Shape, voxels: &[Colour], corner: [usize; 3], height: usize) -> Self {
        let mut node = Self { corner, range: ColourRange::EMPTY, sums: [0.0; 4], children: Vec::new() };
        for Region { start, .. } in shape.boxes(corner, height) {
            let (range, sums) = if height == 1 {
                let colour = voxels[shape.place(start)];
                let weight = f64::from(colour[3]) + Self::LEAST_WEIGHT;
                (
                    ColourRange::of(colour),
                    from_fn(|c| if c < 3 { weight * f64::from(colour[c]) } else { weight }),
                )
            } else {
                let child = node.children.push_mut(Self::new(shape, voxels, start, height - 1));
                (child.range, child.sums)
            };
            (node.range, node.sums) = (node.range.union(range), from_fn(|c| node.sums[c] + sums[c]));
        }
        node
    }

    fn values(&self, count: usize) -> [Colour; 3] {
        let average = |c: usize| self.sums[c] / if c < 3 { self.sums[3] } else { count as f64 };
        [self.range.min, from_fn(|c| average(c).round() as u16), self.range.max]
    }

    fn is_in(&self, shape: [usize; 3]) -> bool {
        (0..3).all(|a| self.corner[a] < shape[a])
    }

    fn uniform_bottoms(&self, inside: [usize; 3], found: &mut Vec<Colour>) {
        found.extend(self.range.uniform().filter(|_| self.children.is_empty() && self.is_in(inside)));
        self.children.iter().for_each(|child| child.uniform_bottoms(inside, found));
    }
}

/// Codes a page of `voxels`, as far as they are `inside` the volume. This second pass goes level by level from the
/// root, and codes each node against its parent as that will be read.
pub(super) fn encode(shape: Shape, voxels: &[Colour], inside: [usize; 3], writer: &mut BitWriter) -> Vec<u8> {
    let root = Summary::new(shape, voxels, [0; 3], shape.height);
    let mut uniform = Vec::new();
    root.uniform_bottoms(inside, &mut uniform);
    let fill = commonest(uniform).unwrap_or(voxels[0]);
    begin(writer, shape.largest(), fill);
    let whole = root.values(voxels.len());
    whole.as_flattened().iter().for_each(|&component| writer.put(component.into(), 16));

    let put = |writer: &mut BitWriter, parent: &Values, colour: Colour, rounding| {
        let codes: [u32; 4] = from_fn(|c| parent.encode(c, colour[c], shape.parts(), rounding));
        codes[..shape.pixel.channels].iter().for_each(|&code| writer.put(code.into(), shape.bits));
        codes
    };
    let mut level = vec![(&root, Values::ordered(whole))];
    for height in (1..=shape.height).rev() {
        let (below_start, mut below) =
            (writer.position() + level.len() as u32 * shape.record_bits(height), Vec::new());
        for (node, parent) in level {
            let exact = node.values(shape.side(height).pow(3));
            let values = Values::ordered(from_fn(|value| {
                let codes = put(
                    writer,
                    &parent,
                    exact[value],
                    [Rounding::Down, Rounding::Nearest, Rounding::Up][value],
                );
                shape.colour(&parent, |c| codes[c])
            }));
            if height == 1 {
                for voxel in shape.boxes(node.corner, 1) {
                    put(writer, &values, voxels[shape.place(voxel.start)], Rounding::Nearest);
                }
                continue;
            }
            let first = below.len();
            writer.put((below_start + first as u32 * shape.record_bits(height - 1)).into(), 32);
            for child in &node.children {
                let exists = child.range.uniform() != Some(fill) && child.is_in(inside);
                writer.put(if exists { (below.len() - first) as u64 } else { NULL.into() }, 8);
                below.extend(exists.then_some((child, values)));
            }
        }
        level = below;
    }
    writer.finish()
}

/// Decodes the `wanted` voxels of a page into their places in `out`.
pub(super) fn decode(shape: Shape, page: &[u8], wanted: Region, out: &mut [Colour]) {
    let mut pending = vec![(shape.root(page), [0; 3], shape.height)];
    while let Some((node, corner, height)) = pending.pop() {
        for (child, region) in shape.boxes(corner, height).enumerate() {
            if height == 1 {
                out[shape.place(region.start)] = shape.voxel(page, &node, child);
            } else if !region.intersection(&wanted).is_empty() {
                match shape.child(page, &node, child, height - 1) {
                    Some(inner) => pending.push((inner, region.start, height - 1)),
                    None => {
                        let fill = fill_of(page);
                        region.indices().for_each(|index| out[shape.place(index)] = fill);
                    }
                }
            }
        }
    }
}

/// The nodes from the root of a page down to the last voxel that was read.
pub(crate) struct Stack {
    shape: Shape,
    /// By depth: each node, and which child of its parent it is.
    nodes: [(Node, usize); MAX_HEIGHT],
    known: usize,
}

impl Stack {
    pub fn new(shape: Shape) -> Self {
        Self { shape, nodes: Default::default(), known: 0 }
    }

    pub fn clear(&mut self) {
        self.known = 0;
    }

    pub fn voxel(&mut self, page: &[u8], index: [usize; 3]) -> Colour {
        let (shape, mut rest, mut path) = (self.shape, index.map(|i| i as u32), [0; MAX_HEIGHT + 1]);
        let fanout = shape.fanout as u32;
        for child in path[1..=shape.height].iter_mut().rev() {
            *child = rest.iter().fold(0, |child, i| child * fanout + i % fanout) as usize;
            rest = rest.map(|i| i / fanout);
        }
        self.known = (0..self.known).take_while(|&depth| self.nodes[depth].1 == path[depth]).count();
        while self.known < shape.height {
            let (depth, child) = (self.known, path[self.known]);
            let node = match depth {
                0 => Some(shape.root(page)),
                _ => shape.child(page, &self.nodes[depth - 1].0, child, shape.height - depth),
            };
            let Some(node) = node else { return fill_of(page) };
            (self.nodes[depth], self.known) = ((node, child), depth + 1);
        }
        shape.voxel(page, &self.nodes[shape.height - 1].0, path[shape.height])
    }
}
