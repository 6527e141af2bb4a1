//! The cuts of all channels laid over each other, as a tree of pages that is edited in place.
//!
//! A *page* is a box in which each channel has one brick. Bricks are known here only by their numbers in the page
//! table, where 0 is none. The tree depends on the cuts alone: not on the camera, nor on the order of the edits.

use super::prepared::PreparedScene;
use crate::backend::{Branch, Link, MAX_CHANNELS, PageTable};
use glam::{DVec3, Vec3};
use spt_core::{NodeId, Octree};
use std::cell::Cell;
use std::ops::Range;

/// The number of each channel's brick, by the channel's place in the view.
type Numbers = [u32; MAX_CHANNELS];
/// A bit for each place in the view.
type Places = u8;
const _: () = assert!(MAX_CHANNELS <= Places::BITS as usize);

#[derive(Debug, Default)]
enum Tree {
    #[default]
    Empty,
    Page(Page),
    Fork(Box<Fork>),
}

#[derive(Debug)]
struct Page {
    bricks: Numbers,
    extent: [[f32; 3]; 2],
    /// The channels that drawing it samples. None if nothing in it can show.
    sampled: Places,
    /// Those, and the channels that the pages around it sample here for their gradients.
    needed: Cell<Places>,
    /// Its turn from front to back, if a frame has several passes.
    turn: Cell<u32>,
}

#[derive(Debug)]
struct Fork {
    /// As [`Branch::split`].
    split: [f32; 3],
    /// A bit for each of the children that the octree has.
    present: u8,
    /// The channels that any page beneath it samples.
    sampled: Places,
    children: [Tree; 8],
}

/// How the pages use one brick.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Usage {
    /// Whether any of its values can show.
    pub shows: bool,
    /// The pages that lie in it.
    pub pages: i32,
    /// Those of them that need its samples.
    pub needs: i32,
    is_touched: bool,
}

/// The usage of every brick, by its number.
#[derive(Debug, Default)]
struct Usages {
    all: Vec<Usage>,
    /// The bricks whose usage may have changed, each once.
    touched: Vec<u32>,
}

impl Usages {
    fn touch(&mut self, number: u32) -> &mut Usage {
        let usage = &mut self.all[number as usize];
        if !std::mem::replace(&mut usage.is_touched, true) {
            self.touched.push(number);
        }
        usage
    }

    /// Counts `page` in with a `sign` of 1, or out with -1.
    fn count(&mut self, page: &Page, sign: i32) {
        for (place, &number) in page.bricks.iter().enumerate().filter(|(_, number)| **number > 0) {
            let usage = self.touch(number);
            usage.pages += sign;
            usage.needs += sign * i32::from(page.needed.get() >> place & 1);
        }
    }
}

/// The pages that can show, from front to back.
#[derive(Debug, Default)]
pub(super) struct PageOrder {
    /// The bricks that each page needs, one page after the other.
    numbers: Vec<u32>,
    /// Where each page's bricks end.
    ends: Vec<usize>,
}

impl PageOrder {
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// The numbers of the bricks that the page with this `turn` needs, each once.
    pub fn needs(&self, turn: usize) -> &[u32] {
        let start = turn.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.numbers[start..self.ends[turn]]
    }
}

#[derive(Debug, Default)]
pub(super) struct PageTree {
    root: Tree,
    usages: Usages,
    /// The nodes whose pages were made or dropped since the last [`PageTree::settle`].
    edited: Vec<NodeId>,
}

impl PageTree {
    pub fn usage(&self, number: u32) -> Usage {
        self.usages.all[number as usize]
    }

    /// Says whether the brick that has just been given `number` shows.
    pub fn introduce(&mut self, number: u32, shows: bool) {
        let all = &mut self.usages.all;
        all.resize(all.len().max(number as usize + 1), Usage::default());
        self.usages.touch(number).shows = shows;
    }

    /// The number of the brick at `place` in the lowest corner of `node`.
    pub fn brick_at(&self, octree: &Octree, place: usize, node: NodeId) -> u32 {
        let mut tree = &self.root;
        let mut level = octree.root().level;
        while let Tree::Fork(fork) = tree {
            level -= 1;
            let child = if level < node.level { 0 } else { octant(octree, octree.ancestor(node, level)) };
            tree = &fork.children[child];
        }
        tree.bricks()[place]
    }

    /// Gives the brick `number` to the channel at `place`, throughout `node`.
    pub fn set(&mut self, scene: &PreparedScene, place: usize, node: NodeId, number: u32) {
        let mut edit = Edit { scene, place, number, usages: &mut self.usages, edited: &mut self.edited };
        edit.set(&mut self.root, scene.octree().root(), node);
    }

    /// Finishes the edits. Returns the bricks whose usage they may have changed.
    pub fn settle(&mut self, scene: &PreparedScene) -> Vec<u32> {
        /// Going round a node takes about as long as going through so many pages in order.
        const DETOUR: usize = 16;
        let Self { root, usages, edited } = self;
        if edited.len() * DETOUR > usages.all.len() {
            *edited = vec![scene.octree().root()];
        }
        for node in std::mem::take(edited).into_iter().filter(|_| scene.fixed.halo.is_some()) {
            root.visit(scene.with_halo(scene.extent(node)), &mut |page| {
                let around = scene.with_halo(page.corners());
                let is_needed = |&place: &usize| {
                    page.bricks[place] > 0 && (page.sampled >> place & 1 == 1 || root.samples(around, place))
                };
                let needed = (0..scene.view.channels.len()).filter(is_needed).map(|place| 1 << place).sum();
                if needed != page.needed.get() {
                    usages.count(page, -1);
                    page.needed.set(needed);
                    usages.count(page, 1);
                }
            });
        }
        let touched = std::mem::take(&mut usages.touched);
        touched.iter().for_each(|&number| usages.all[number as usize].is_touched = false);
        touched
    }

    /// Gives each page that can show its turn.
    pub fn order(&self, scene: &PreparedScene) -> PageOrder {
        let mut order = PageOrder::default();
        let mut needs = Vec::new();
        self.root.visit_from(scene.view.rays.viewpoint, &mut |page| {
            needs.clear();
            for place in (0..MAX_CHANNELS).filter(|place| page.sampled >> place & 1 == 1) {
                needs.push(page.bricks[place]);
                if scene.fixed.halo.is_some() {
                    self.root.visit(scene.with_halo(page.corners()), &mut |other| {
                        needs.extend((other.needed.get() >> place & 1 == 1).then_some(other.bricks[place]));
                    });
                }
            }
            needs.sort_unstable();
            needs.dedup();
            page.turn.set(order.len() as u32);
            order.numbers.extend(&needs);
            order.ends.push(order.numbers.len());
        });
        order
    }

    /// Writes the branches and pages of `table`, to draw those whose turns are in `turns`, or else all.
    /// `is_occupied` says for each brick whether any of its samples show.
    pub fn write(
        &self,
        table: &mut PageTable,
        channels: usize,
        turns: Option<Range<u32>>,
        is_occupied: &[bool],
    ) {
        table.branches.clear();
        table.pages.clear();
        let bounds = [Vec3::INFINITY, Vec3::NEG_INFINITY];
        let mut writer = Writer { table, channels, turns, is_occupied, bounds };
        writer.table.root = writer.write(&self.root);
        writer.table.drawn_bounds = writer.bounds.map(Vec3::into);
    }
}

impl Page {
    fn corners(&self) -> [DVec3; 2] {
        self.extent.map(|corner| Vec3::from(corner).as_dvec3())
    }
}

impl Fork {
    /// The children that touch the box from `low` to `high`.
    fn touching(&self, [low, high]: [DVec3; 2]) -> impl Iterator<Item = &Tree> {
        let split = Vec3::from(self.split).as_dvec3();
        let below = low.cmple(split).bitmask() as usize;
        let above = high.cmpge(split).bitmask() as usize;
        let touches = move |child: &usize| child & above | !child & below == 0b111;
        (0..8).filter(touches).map(|child| &self.children[child])
    }
}

impl Tree {
    /// Its bricks, unless it is a fork.
    fn bricks(&self) -> Numbers {
        if let Self::Page(page) = self { page.bricks } else { Numbers::default() }
    }

    fn sampled(&self) -> Places {
        match self {
            Self::Empty => 0,
            Self::Page(page) => page.sampled,
            Self::Fork(fork) => fork.sampled,
        }
    }

    /// Whether any page that touches the box `around` samples the channel at `place`.
    fn samples(&self, around: [DVec3; 2], place: usize) -> bool {
        match self {
            _ if self.sampled() >> place & 1 == 0 => false,
            Self::Fork(fork) => fork.touching(around).any(|child| child.samples(around, place)),
            _ => true,
        }
    }

    /// Calls `visit` with each page that touches the box `around`.
    fn visit(&self, around: [DVec3; 2], visit: &mut dyn FnMut(&Page)) {
        match self {
            Self::Empty => {}
            Self::Page(page) => visit(page),
            Self::Fork(fork) => fork.touching(around).for_each(|child| child.visit(around, visit)),
        }
    }

    /// Calls `visit` with each page that can show, in the order in which rays from `viewpoint` meet them.
    fn visit_from(&self, viewpoint: [f32; 3], visit: &mut dyn FnMut(&Page)) {
        match self {
            Self::Page(page) if page.sampled != 0 => visit(page),
            Self::Fork(fork) if fork.sampled != 0 => {
                // A ray crosses each plane at most once, and away from the eye.
                let nearest = Vec3::from(viewpoint).cmpge(fork.split.into()).bitmask() as usize;
                (0..8).for_each(|turn| fork.children[turn ^ nearest].visit_from(viewpoint, visit));
            }
            _ => {}
        }
    }
}

/// Which of its parent's children `node` is, as [`Branch::children`] counts them.
fn octant(octree: &Octree, node: NodeId) -> usize {
    let halved = octree.halved(node.level + 1);
    (0..3).map(|a| usize::from(halved[2 - a] && node.index[2 - a] % 2 == 1) << a).sum()
}

/// Giving one brick to one channel.
struct Edit<'a> {
    scene: &'a PreparedScene,
    place: usize,
    number: u32,
    usages: &'a mut Usages,
    edited: &'a mut Vec<NodeId>,
}

impl Edit<'_> {
    /// Makes the edit throughout `target`, which lies in `node`, whose pages are `tree`.
    fn set(&mut self, tree: &mut Tree, node: NodeId, target: NodeId) {
        let octree = self.scene.octree();
        if !matches!(tree, Tree::Fork(_)) {
            let mut bricks = tree.bricks();
            if bricks[self.place] == self.number {
                return;
            }
            if node == target {
                bricks[self.place] = self.number;
                let page = self.page(node, bricks);
                return self.replace(tree, node, page);
            }
            let fork = self.fork(node, bricks);
            self.replace(tree, node, fork);
        }
        let Tree::Fork(fork) = tree else { unreachable!("it has been split") };
        if node == target {
            for child in octree.children(node) {
                self.set(&mut fork.children[octant(octree, child)], child, child);
            }
        } else {
            let child = octree.ancestor(target, node.level - 1);
            self.set(&mut fork.children[octant(octree, child)], child, target);
        }

        let bricks = fork.children[0].bricks();
        let present =
            || (0..8).filter(|child| fork.present >> child & 1 == 1).map(|child| &fork.children[child]);
        if present().all(|child| !matches!(child, Tree::Fork(_)) && child.bricks() == bricks) {
            let page = self.page(node, bricks);
            self.replace(tree, node, page);
        } else {
            fork.sampled = present().fold(0, |places, child| places | child.sampled());
        }
    }

    /// Puts `new` in the place of `tree`, which is at most one level deep.
    fn replace(&mut self, tree: &mut Tree, node: NodeId, new: Tree) {
        let old = std::mem::replace(tree, new);
        let parts = if let Tree::Fork(fork) = &old { &fork.children[..] } else { std::slice::from_ref(&old) };
        for part in parts {
            if let Tree::Page(page) = part {
                self.usages.count(page, -1);
            }
        }
        // Splitting an empty box leaves every page as it was.
        if !matches!((&old, &*tree), (Tree::Empty, Tree::Fork(_))) {
            self.edited.push(node);
        }
    }

    fn page(&mut self, node: NodeId, bricks: Numbers) -> Tree {
        let places = |is_wanted: &dyn Fn(u32) -> bool| -> Places {
            (0..MAX_CHANNELS)
                .filter(|&place| bricks[place] > 0 && is_wanted(bricks[place]))
                .map(|place| 1 << place)
                .sum()
        };
        let present = places(&|_| true);
        if present == 0 {
            return Tree::Empty;
        }
        let extent = self.scene.extent(node);
        let sampled = match places(&|number| self.usages.all[number as usize].shows) {
            0 => 0,
            _ if !self.scene.is_kept(extent) => 0,
            _ if self.scene.view.colour.is_some() => present,
            showing => {
                let surfaces = self
                    .scene
                    .view
                    .channels
                    .iter()
                    .enumerate()
                    .filter(|(place, _)| showing >> place & 1 == 1);
                let colourings = surfaces.filter_map(|(_, channel)| channel.coloured_by);
                colourings.fold(showing, |places, place| places | 1 << place) & present
            }
        };
        let extent = extent.map(|corner| corner.as_vec3().to_array());
        let page = Page { bricks, extent, sampled, needed: Cell::new(sampled), turn: Cell::new(0) };
        self.usages.count(&page, 1);
        Tree::Page(page)
    }

    /// A fork whose children all have these `bricks`.
    fn fork(&mut self, node: NodeId, bricks: Numbers) -> Tree {
        let octree = self.scene.octree();
        let mut fork =
            Box::new(Fork { split: [f32::MAX; 3], present: 0, sampled: 0, children: Default::default() });
        for child in octree.children(node) {
            let index = octant(octree, child);
            if index.is_power_of_two() {
                let axis = index.trailing_zeros() as usize;
                fork.split[axis] =
                    self.scene.resolved.grid.place(axis, octree.voxels(child).start[2 - axis]) as f32;
            }
            fork.present |= 1 << index;
            fork.children[index] = self.page(child, bricks);
        }
        Tree::Fork(fork)
    }
}

/// Copies the tree into a page table.
struct Writer<'a> {
    table: &'a mut PageTable,
    channels: usize,
    turns: Option<Range<u32>>,
    is_occupied: &'a [bool],
    bounds: [Vec3; 2],
}

impl Writer<'_> {
    fn write(&mut self, tree: &Tree) -> Link {
        let drawn_if = |is_drawn: bool| if is_drawn { Link::DRAWN } else { 0 };
        match tree {
            Tree::Empty => Link::default(),
            Tree::Page(page) => {
                let numbers = &page.bricks[..self.channels];
                let is_drawn = page.sampled != 0
                    && self.turns.as_ref().is_none_or(|turns| turns.contains(&page.turn.get()))
                    && numbers.iter().any(|&number| self.is_occupied[number as usize]);
                if is_drawn {
                    let [low, high] = page.extent.map(Vec3::from);
                    self.bounds = [self.bounds[0].min(low), self.bounds[1].max(high)];
                }
                let index = self.table.pages.len() as u32 / self.channels as u32;
                self.table.pages.extend(numbers);
                Link(Link::PAGE | drawn_if(is_drawn) | index)
            }
            Tree::Fork(fork) => {
                let children = fork.children.each_ref().map(|child| self.write(child));
                let is_drawn = children.iter().any(|child| child.is(Link::DRAWN));
                self.table.branches.push(Branch { split: fork.split, children });
                Link(Link::BRANCH | drawn_if(is_drawn) | (self.table.branches.len() as u32 - 1))
            }
        }
    }
}
