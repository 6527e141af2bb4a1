//! Coding the pages of a block so that together they lose what the recipe allows, and no more.

use super::plan::Workers;
use crate::page::{Aim, Coded, Cubes, Encoder, LEAF, PageFormat};
use crate::{Coding, Recipe};
use rayon::prelude::*;
use spt_core::Region;
use std::array::from_fn;
use std::sync::{Mutex, PoisonError};

/// The search for a coarseness codes one leaf in this many, but no fewer than so many.
const SAMPLED_SHARE: usize = 48;
const SAMPLED_LEAVES: usize = 256;
const SEARCH_ROUNDS: usize = 4;
/// How much coarser than in a full block a leaf may be where others are empty: 4 times the step. Without a limit,
/// empty space would pay for the loss of a small feature.
const MOST_SLACK: f32 = 16.0;
/// By how much, at least and at most, the pages of a block that has lost too much are made finer, and about the part
/// of a page's error that goes with each unit.
const REFINEMENT: [f64; 2] = [0.5, 3.0];
const GAIN: f64 = 0.09;

/// Codes blocks on the threads of the caller's pool.
pub(super) struct BlockCoder {
    format: PageFormat,
    recipe: Recipe,
    pub workers: Workers,
    idle: Mutex<Vec<Encoder>>,
}

impl BlockCoder {
    pub fn new(format: PageFormat, recipe: Recipe) -> Self {
        Self { format, recipe, workers: Workers(1), idle: Mutex::default() }
    }

    fn with_encoder<R>(&self, work: impl FnOnce(&mut Encoder) -> R) -> R {
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let mut encoder = idle().pop().unwrap_or_default();
        let result = work(&mut encoder);
        idle().push(encoder);
        result
    }

    /// The pages of a block, x fastest.
    pub fn code(&self, voxels: Cubes<'_>) -> Vec<Coded> {
        let Recipe { psnr, max_error, coding, .. } = self.recipe;
        let whole = Region::whole(voxels.shape);
        let corners: Vec<_> = whole.tiles([coding.page_side(); 3]).map(|page| page.start).collect();
        let encode = |page: usize, coarseness: f32| {
            let aim = Aim { coarseness, max_error };
            self.with_encoder(|encoder| encoder.encode(self.format, voxels, corners[page], aim))
        };
        let encode_some = |pages: &[usize], coarseness| -> Vec<Coded> {
            let pages = pages.par_iter().with_min_len(self.workers.least_share(pages.len()));
            pages.map(|&page| encode(page, coarseness)).collect()
        };
        let encode_all = |coarseness| encode_some(&Vec::from_iter(0..corners.len()), coarseness);
        let psnr = match (psnr, max_error) {
            (Some(psnr), None | Some(1..)) if coding == Coding::Adaptive => psnr,
            (_, None | Some(0)) => return encode_all(0.0),
            (_, Some(_)) => return encode_all(f32::MAX),
        };

        // Alpha adds to the error but not to the allowance, or a constant one would let the colours be worse.
        // The margin covers the rounding of sums.
        let mean = 0.999 * f64::from(voxels.pixel.peak()).powi(2) / 10f64.powf(psnr / 10.0);
        let allowed = mean * 3.0 * whole.len() as f64;
        let mut coarseness = self.search(voxels, allowed, Aim::coarseness_of((12.0 * mean).sqrt()));
        let mut pages: Vec<Coded> = encode_all(coarseness);
        let mut order = scattered(pages.len()).cycle();
        let mut left_in_round = 0;
        let mut refinement = 0.0;
        loop {
            let mut excess = pages.iter().map(|page| page.loss.squared_error).sum::<f64>() - allowed;
            if excess <= 0.0 {
                return pages;
            }
            if left_in_round == 0 {
                // Few pages are coded again, but not so much finer that one of them overshoots.
                refinement =
                    (excess / allowed * pages.len() as f64 / GAIN / 4.0).clamp(REFINEMENT[0], REFINEMENT[1]);
                coarseness -= refinement as f32;
                left_in_round = pages.len();
            }
            let mut chosen = Vec::new();
            while excess > 0.0 && left_in_round > 0 {
                let page = order.next().expect("a block has a page");
                excess -= pages[page].loss.squared_error * refinement * GAIN;
                left_in_round -= 1;
                chosen.extend((pages[page].loss.squared_error > 0.0).then_some(page));
            }
            let finer = encode_some(&chosen, coarseness);
            chosen.into_iter().zip(finer).for_each(|(page, coded)| pages[page] = coded);
        }
    }

    /// The coarseness at which a sample of the leaves has its share of the `allowed` squared error.
    fn search(&self, voxels: Cubes<'_>, allowed: f64, nominal: f32) -> f32 {
        let [nz, ny, nx] = voxels.shape.map(|n| n.div_ceil(LEAF));
        let count = nz * ny * nx;
        let sample = scattered(count).take((count / SAMPLED_SHARE).max(SAMPLED_LEAVES));
        let corners: Vec<[usize; 3]> =
            sample.map(|i| from_fn(|a| [i / (ny * nx), i / nx % ny, i % nx][a] * LEAF)).collect();
        let wanted = allowed * corners.len() as f64 / count as f64;
        let mut coarseness = nominal + 2.0;
        for _ in 0..SEARCH_ROUNDS {
            let aim = Aim { coarseness, max_error: None };
            let measure = |corners| self.with_encoder(|encoder| encoder.squared_error(voxels, corners, aim));
            let runs = corners.par_chunks(64);
            let least_share = self.workers.least_share(runs.len());
            let error: f64 = runs.with_min_len(least_share).map(measure).collect::<Vec<_>>().iter().sum();
            // The error grows a little more slowly than the square of the step.
            let change =
                (Aim::coarseness_of((wanted / error).powf(0.62)) - Aim::coarseness_of(1.0)).clamp(-8.0, 8.0);
            coarseness = (coarseness + change).min(nominal + MOST_SLACK).min(Aim::COARSEST);
            if change.abs() < 0.6 {
                break;
            }
        }
        coarseness
    }
}

/// The numbers below `count`, in an order of which any start is spread evenly over them.
fn scattered(count: usize) -> impl Iterator<Item = usize> + Clone {
    let is_coprime = |&stride: &usize| {
        (2..=stride).all(|factor| !(stride.is_multiple_of(factor) && count.is_multiple_of(factor)))
    };
    let stride = ((count as f64 * 0.618) as usize..).find(is_coprime).unwrap_or(1).max(1);
    (0..count).map(move |i| i * stride % count)
}
