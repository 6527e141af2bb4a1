//! How much detail a picture takes from cells that are smaller than its pixels.
//!
//! Such cells can still mislead. A coarse level averages values before they are coloured and lit, while the true
//! picture averages afterwards, so a thin bright wall turns into a thick dim one. A picture therefore refines every
//! node that could mislead, unless that takes too many bricks. The larger the error, the more bricks it may take.

use super::prepared::{Fixed, PreparedScene};
use super::view_test::{Detail, Grade, ViewTest, has_pixel_rule};
use crate::Accuracy;
use rustc_hash::FxHashMap;
use spt_core::{BrickSource, NodeId, ReadError, TimeSpan};
use std::sync::Arc;

/// One round of refinement.
struct Round {
    /// The largest error that it leaves, as a share of the window.
    error: f32,
    /// The most bricks that it and the rounds before may add to a cut.
    bricks: usize,
}

/// What any picture may add: the leaves of about 400³ voxels.
const LEAST_BRICKS: usize = 2048;
/// A larger picture may add a brick for so many pixels, since marching those takes longer than loading it.
const PIXELS_PER_BRICK: usize = 256;
/// The most nodes whose children's grades are kept. They take about 1 MiB.
const MOST_PARENTS: usize = 7000;

/// The bricks go with the square of the error, as its effect on a picture does.
const ROUNDS: [Round; 6] = [
    Round { error: 1.0 / 4.0, bricks: 16 * LEAST_BRICKS },
    Round { error: 1.0 / 8.0, bricks: 4 * LEAST_BRICKS },
    Round { error: 1.0 / 16.0, bricks: LEAST_BRICKS },
    Round { error: 1.0 / 32.0, bricks: LEAST_BRICKS },
    Round { error: 1.0 / 64.0, bricks: LEAST_BRICKS },
    Round { error: 0.0, bricks: LEAST_BRICKS },
];

/// What the index says of a node.
#[derive(Clone, Copy)]
struct Graded {
    grade: Grade,
    /// Whether its brick has to be read.
    is_stored: bool,
}

impl Graded {
    const HIDDEN: Self = Self { grade: Grade::Hidden, is_stored: false };
}

/// Chooses the detail of one volume's pictures. While only the camera moves, it reads no node twice.
#[derive(Default)]
pub(super) struct DetailChooser {
    /// The scene and the step that `children` are of.
    subject: Option<(Arc<Fixed>, usize)>,
    /// By a channel's place in the view, and the parent.
    children: FxHashMap<(usize, NodeId), [Graded; 8]>,
}

impl DetailChooser {
    /// The detail of a whole picture. It depends only on the volume's index, the view and the step.
    pub fn choose(
        &mut self,
        source: &dyn BrickSource,
        scene: &Arc<PreparedScene>,
        accuracy: &Accuracy,
        step: usize,
    ) -> Result<Detail, ReadError> {
        if !scene.resolved.has(|technique| has_pixel_rule(accuracy, technique)) {
            return Ok(Detail::FULL);
        }
        let is_known =
            |(fixed, last): &(Arc<Fixed>, usize)| Arc::ptr_eq(fixed, &scene.fixed) && *last == step;
        if !self.subject.as_ref().is_some_and(is_known) {
            self.subject = Some((scene.fixed.clone(), step));
            self.children.clear();
        }
        let test = |place| ViewTest::new(scene, place, accuracy, source.info());
        let may_be_coarse = |&place: &usize| has_pixel_rule(accuracy, scene.view.channels[place].technique);
        let tests: Vec<_> = (0..scene.view.channels.len()).filter(may_be_coarse).map(test).collect();
        let known = &mut self.children;
        let mut search = Search { source, scene, step, known, doubts: Vec::new(), likely: 0, added: 0 };
        if source.is_dear_to_refine() {
            let pixels = search.affordable_pixels(&tests)?;
            if pixels > 1.0 {
                return Ok(Detail { pixels, ..Detail::COARSEST });
            }
        }
        let pixels = scene.resolved.size[0] * scene.resolved.size[1];
        let allowance = |round: &Round| match source.is_dear_to_refine() {
            true => LEAST_BRICKS,
            false => round.bricks.max(pixels / PIXELS_PER_BRICK),
        };
        for test in &tests {
            let grade = search.root_grade(test, 1.0)?;
            search.find_doubts(test, scene.octree().root(), grade, allowance(&ROUNDS[0]))?;
        }

        let mut detail = Detail::COARSEST;
        for round in &ROUNDS {
            if search.doubts.is_empty() {
                return Ok(Detail::FULL);
            }
            if *accuracy == Accuracy::Draft || !search.refine(round.error, allowance(round))? {
                return Ok(detail);
            }
            detail.waived = round.error;
        }
        Ok(Detail::FULL)
    }
}

/// A node of the cut that could mislead.
struct Doubt<'a> {
    test: &'a ViewTest,
    node: NodeId,
    /// As a share of the window.
    error: f32,
}

impl Doubt<'_> {
    /// The leaves that one sheet through the node would lie in: a guess at its cost that reads nothing.
    fn likely_bricks(&self) -> usize {
        let octree = self.test.scene.octree();
        let [z, y, x] = octree.leaves_owning(octree.owned_voxels(self.node)).shape();
        x * y * z / x.max(y).max(z)
    }
}

struct Search<'a> {
    source: &'a dyn BrickSource,
    scene: &'a PreparedScene,
    step: usize,
    known: &'a mut FxHashMap<(usize, NodeId), [Graded; 8]>,
    doubts: Vec<Doubt<'a>>,
    /// The likely cost of the first round.
    likely: usize,
    /// The bricks that refinement has added.
    added: usize,
}

impl<'a> Search<'a> {
    fn look_up(&self, test: &ViewTest, node: NodeId) -> Result<Graded, ReadError> {
        let channel = self.scene.view.channels[test.place].channel;
        let info = self.source.node(channel, TimeSpan::step(self.step), node)?;
        let grade = test.grade(node, self.scene.extent(node), &info);
        Ok(Graded { grade, is_stored: info.constant.is_none() })
    }

    /// What becomes of a node's `grade` in this picture. It stays `Coarse` only if it could mislead.
    fn in_picture(&self, node: NodeId, grade: Grade, pixels: f64, is_surely_in_view: bool) -> Grade {
        let scene = self.scene;
        let is_fine = || scene.is_finer_than(node.level, pixels, scene.distances(scene.extent(node))[0]);
        match grade {
            Grade::Hidden => Grade::Hidden,
            _ if !is_surely_in_view && !scene.is_in_view(scene.with_halo(scene.extent(node))) => {
                Grade::Hidden
            }
            // Nothing is finer.
            _ if node.level == 0 => Grade::Good,
            Grade::Coarse(_) if !is_fine() => Grade::Bad,
            Grade::Coarse(0.0) => Grade::Good,
            grade => grade,
        }
    }

    fn root_grade(&self, test: &ViewTest, pixels: f64) -> Result<Grade, ReadError> {
        let root = self.scene.octree().root();
        Ok(self.in_picture(root, self.look_up(test, root)?.grade, pixels, false))
    }

    /// The children of `parent`, graded for this picture.
    fn children(
        &mut self,
        test: &ViewTest,
        parent: NodeId,
        pixels: f64,
    ) -> Result<impl Iterator<Item = (NodeId, Graded)> + use<>, ReadError> {
        let mut nodes = [parent; 8];
        let mut count = 0;
        self.scene.octree().children(parent).for_each(|child| {
            nodes[count] = child;
            count += 1;
        });
        let mut all = [Graded::HIDDEN; 8];
        if let Some(known) = self.known.get(&(test.place, parent)) {
            all = *known;
        } else {
            for (graded, &child) in all.iter_mut().zip(&nodes[..count]) {
                *graded = self.look_up(test, child)?;
            }
            if self.known.len() < MOST_PARENTS {
                self.known.insert((test.place, parent), all);
            }
        }
        let is_in_view = self.scene.is_wholly_in_view(self.scene.extent(parent));
        for (graded, &child) in all.iter_mut().zip(&nodes[..count]) {
            graded.grade = self.in_picture(child, graded.grade, pixels, is_in_view);
        }
        Ok(nodes.into_iter().zip(all).filter(|(_, graded)| graded.grade != Grade::Hidden))
    }

    /// The least power of two of pixels that cells must be allowed, for a cut of no more than [`LEAST_BRICKS`].
    fn affordable_pixels(&mut self, tests: &[ViewTest]) -> Result<f64, ReadError> {
        /// A pyramid that ends early cannot get any coarser.
        const MOST_PIXELS: f64 = 8.0;
        let mut pixels = 1.0;
        while pixels < MOST_PIXELS {
            let mut bricks = 0;
            for test in tests {
                match self.root_grade(test, pixels)? {
                    Grade::Hidden => {}
                    Grade::Bad => self.count_cut(test, self.scene.octree().root(), pixels, &mut bricks)?,
                    _ => bricks += 1,
                }
            }
            if bricks <= LEAST_BRICKS {
                break;
            }
            pixels *= 2.0;
        }
        Ok(pixels)
    }

    /// Adds the `bricks` of the coarsest cut beneath `node`, until there are more than [`LEAST_BRICKS`].
    fn count_cut(
        &mut self,
        test: &ViewTest,
        node: NodeId,
        pixels: f64,
        bricks: &mut usize,
    ) -> Result<(), ReadError> {
        for (child, graded) in self.children(test, node, pixels)? {
            match graded.grade {
                _ if *bricks > LEAST_BRICKS => break,
                Grade::Bad => self.count_cut(test, child, pixels, bricks)?,
                _ => *bricks += 1,
            }
        }
        Ok(())
    }

    /// Collects the doubts of the coarsest cut under `node`, until they would clearly cost over `most` bricks.
    fn find_doubts(
        &mut self,
        test: &'a ViewTest,
        node: NodeId,
        grade: Grade,
        most: usize,
    ) -> Result<(), ReadError> {
        let scene = self.scene;
        let may_hold_doubts =
            || node.level > 1 && scene.is_finer_than(1, 1.0, scene.distances(scene.extent(node))[1]);
        match grade {
            _ if self.likely > most => {}
            Grade::Coarse(error) => {
                let doubt = Doubt { test, node, error };
                self.likely += if error > ROUNDS[0].error { doubt.likely_bricks() } else { 0 };
                self.doubts.push(doubt);
            }
            Grade::Bad if may_hold_doubts() => {
                for (child, graded) in self.children(test, node, 1.0)? {
                    self.find_doubts(test, child, graded.grade, most)?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// Refines the doubts above `error`. Returns whether no more than `most` bricks have then been added.
    fn refine(&mut self, error: f32, most: usize) -> Result<bool, ReadError> {
        let mut pending: Vec<_> = self.doubts.extract_if(.., |doubt| doubt.error > error).collect();
        // A hopeless round would page in much of a huge index to no purpose.
        if pending.iter().map(Doubt::likely_bricks).sum::<usize>() > most {
            return Ok(false);
        }
        while let Some(Doubt { test, node, .. }) = pending.pop() {
            let mut bricks = 0;
            for (child, Graded { grade, is_stored }) in self.children(test, node, 1.0)? {
                let doubt = |error| Doubt { test, node: child, error };
                match grade {
                    Grade::Coarse(own) if own > error => pending.push(doubt(own)),
                    Grade::Coarse(own) => self.doubts.push(doubt(own)),
                    Grade::Bad => pending.push(doubt(f32::INFINITY)),
                    Grade::Good | Grade::Hidden => {}
                }
                bricks += usize::from(is_stored);
            }
            self.added += bricks.saturating_sub(1);
            if self.added > most {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
