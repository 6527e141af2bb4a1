//! What a build may lose.

use crate::seeded;
use crate::volumes::*;
use ndarray::{Array4, ArrayView4, s};
use proptest::prelude::*;
use spt_core::BrickSource;
use wavetree::{Background, Coding, Recipe};

/// The PSNR and the largest error.
fn loss(a: ArrayView4<'_, u16>, b: ArrayView4<'_, u16>, peak: u16) -> (f64, u16) {
    let errors = || a.iter().zip(b).map(|(a, b)| a.abs_diff(*b));
    let squares: f64 = errors().map(|error| f64::from(error).powi(2)).sum();
    (10.0 * (f64::from(peak).powi(2) * a.len() as f64 / squares).log10(), errors().max().unwrap())
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn nothing_is_lost_unless_asked(specimen in Specimen::any()) {
        let tree = specimen.tree(Recipe::default());
        prop_assert!(decoded(&tree, 0) == specimen.voxels());
        prop_assert_eq!((tree.psnr(), tree.info().channels[0].max_error), (f64::INFINITY, 0.0));
    }

    #[test]
    fn the_limits_hold_and_the_loss_is_reported(
        specimen in Specimen::any(),
        psnr in proptest::option::weighted(0.7, 15.0..80.0),
        max_error in proptest::option::of(0u16..12),
    ) {
        let max_error = max_error.map(|error| error * if specimen.is_wide { 100 } else { 1 });
        let tree = specimen.tree(Recipe { psnr, max_error, ..Recipe::default() });
        let (source, decoded) = (specimen.voxels(), decoded(&tree, 0));
        let (measured, worst) = loss(source.view(), decoded.view(), tree.peak());
        let (of_colours, _) = loss(source.slice(s![.., .., .., ..3]), decoded.slice(s![.., .., .., ..3]), tree.peak());
        prop_assert!(measured.min(of_colours) >= psnr.unwrap_or(0.0), "{measured} and {of_colours}");
        prop_assert!(worst <= max_error.unwrap_or(u16::MAX));
        prop_assert!(tree.psnr() == measured || (tree.psnr() - measured).abs() < 0.01);
        prop_assert_eq!(tree.info().channels[0].max_error, f64::from(worst));
    }
}

#[test]
fn the_extremes_of_every_coefficient_survive() {
    for (is_wide, peak) in [(false, 255), (true, 65535)] {
        // Each leaf has another pattern of signs, along other axes and on another level.
        let voxels = Array4::from_shape_fn((24, 32, 64, 4), |(z, y, x, c)| {
            let (level, axes) = (z / 8, x / 8);
            let sign = ((z * (axes >> 2)) ^ (y * (axes >> 1 & 1)) ^ (x * (axes & 1))) >> level;
            peak * ((sign ^ (c >> (y / 8))) & 1) as u16
        });
        for recipe in [Recipe::default(), Recipe { max_error: Some(1), ..Recipe::default() }] {
            let tree = open(file(&Watched::new(voxels.clone(), is_wide), &recipe.into()));
            assert!(loss(voxels.view(), decoded(&tree, 0).view(), peak).1 <= recipe.max_error.unwrap_or(0));
        }
    }
}

#[test]
fn a_psnr_is_met_closely_and_a_lower_one_takes_less_room() {
    let sizes = [34.0, 40.0, 46.0].map(|decibels| {
        let tree = Specimen::DENSE.tree(psnr(decibels));
        assert!((0.0..0.4).contains(&(tree.psnr() - decibels)), "{} for {decibels}", tree.psnr());
        tree.size().unwrap()
    });
    assert!(sizes.is_sorted_by(|a, b| a < b), "{sizes:?}");
}

#[test]
fn each_bit_of_the_papers_halves_its_error_for_every_fan_out() {
    let source = Specimen::DENSE.voxels();
    for fanout in Coding::FANOUTS {
        let [four, five, twelve] = [4, 5, 12].map(|bits| {
            let tree = Specimen::DENSE.tree(paper(fanout, bits));
            let (psnr, worst) = loss(source.view(), decoded(&tree, 0).view(), 255);
            assert_eq!(tree.info().channels[0].max_error, f64::from(worst));
            psnr
        });
        assert!(
            four > 38.0 && five > four + 5.0 && twelve == f64::INFINITY,
            "{fanout}: {four} {five} {twelve}"
        );
    }
}

#[test]
fn a_named_background_is_dropped_and_nothing_else_changes() {
    let mut voxels = Specimen { channels: 4, ..Specimen::DENSE }.voxels();
    voxels.slice_mut(s![.., .., 8.., ..]).indexed_iter_mut().for_each(|((z, y, x, c), sample)| {
        *sample = if c == 3 { 77 } else { 247 + ((z * 31 + y * 17 + x * x * 7 + c) % 7) as u16 };
    });
    let background = Some(Background { colour: [250; 3], tolerance: 3 });
    let [kept, dropped] = [None, background].map(|background| {
        open(file(&Watched::new(voxels.clone(), false), &Recipe { background, ..Recipe::default() }.into()))
    });
    for mut voxel in
        voxels.rows_mut().into_iter().filter(|voxel| voxel.iter().take(3).all(|c| c.abs_diff(250) <= 3))
    {
        voxel.slice_mut(s![..3]).fill(250);
    }
    assert!(decoded(&dropped, 0) == voxels);
    assert!(dropped.size().unwrap() * 2 < kept.size().unwrap());
    assert_eq!(
        Vec::from_iter(dropped.info().channels.iter().map(|channel| channel.max_error)),
        [3.0, 3.0, 3.0, 0.0]
    );
    let histogram = dropped.statistics(1).unwrap().histogram();
    let count = histogram.iter().find(|bin| bin.values.min == 250.0).unwrap().count;
    assert_eq!(count as usize, voxels.slice(s![.., .., .., 1]).iter().filter(|&&green| green == 250).count());
}

#[test]
fn coarse_levels_weigh_colours_by_their_alpha() {
    let voxels =
        Array4::from_shape_fn((1, 2, 70, 4), |(_, _, x, c)| [[200, 10, 40, 250], [0, 255, 0, 0]][x % 2][c]);
    let tree = open(file(&Watched::new(voxels, false), &Recipe::default().into()));
    assert_eq!(tree.levels()[2].shape, [1, 2, 18]);
    assert!(decoded(&tree, 2).rows().into_iter().all(|voxel| voxel.to_vec() == [200, 10, 40, 125]));
}
