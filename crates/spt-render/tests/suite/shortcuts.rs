//! What the default accuracy leaves out: the rays of some pixels, and the light of most samples.

use super::fixtures::*;
use super::{WHITE, automatic};
use ndarray::s;
use spt_render::{Accuracy, Mode, RenderOptions, Scene, oracle};

/// Enough for pixels to be smaller than these volumes' voxels, and neither even nor a multiple of a tile.
const LARGE: [usize; 2] = [171, 141];

fn options(size: [usize; 2], accuracy: Accuracy) -> RenderOptions {
    RenderOptions { size, accuracy, ..RenderOptions::default() }
}

fn noise(position: [f64; 3]) -> f32 {
    let [x, y, z] = position;
    ((12.9898 * x + 78.233 * y + 37.719 * z).sin() * 43758.5453).rem_euclid(1.0) as f32
}

fn shaded(scene: Scene) -> Scene {
    Scene { shading: Some(true), ..scene }
}

pub fn shortcuts_stay_close_to_the_exact_picture() {
    let walls = |[x, y, z]: [f64; 3]| f32::from(x % 12.0 == 5.0 || (y % 9.0 == 4.0 && z % 9.0 == 4.0));
    let holed = |p: [f64; 3]| if distance(p, [30.0, 5.0, 25.0]) < 12.0 { f32::NAN } else { waves(p) };
    let shape = [40, 36, 34];
    let cases = [
        (volume(shape, waves), Scene { shadows: true, ..sparse(Mode::Composite) }),
        (volume(shape, holed), sparse(Mode::Composite)),
        (volume(shape, walls), sparse(Mode::Composite)),
        (volume(shape, |p| waves(p) + 0.3 * noise(p) - 0.2), sparse(Mode::Composite)),
        (series([1, 2], shape, |_, c, p| waves(p.map(|v| v + 30.0 * c as f64))), automatic(Mode::Composite)),
    ];
    for (number, (field, scene)) in cases.into_iter().enumerate() {
        let scene = shaded(scene);
        let [quick, exact] = [Accuracy::Invisible, Accuracy::Exact]
            .map(|accuracy| renderer(&field, options(LARGE, accuracy)).render(&scene, 0).unwrap().image);
        let psnr = oracle::psnr(quick.view(), exact.view());
        assert!(psnr >= 40.0, "{psnr:.1} dB in case {number}");
        assert!(number > 0 || psnr.is_finite(), "no shortcut was taken");
    }
}

pub fn shortcuts_lose_no_speck() {
    // Each shows in a pixel or two, at every offset from the rays that are sure to be marched.
    let specks = |[x, y, z]: [f64; 3]| f32::from(x % 7.0 == 3.0 && y % 7.0 == 3.0 && z == 4.0);
    let field = volume([70, 70, 9], specks);
    let scene = Scene {
        camera: distant([34.5, 34.5, 4.0], [0.0, 0.0, 1.0], 0.67 * LARGE[1] as f64),
        channels: vec![style(&[(0.4, WHITE, 0.0), (0.5, WHITE, 1.0)])],
        step: Some(0.2),
        shading: Some(false),
        ..Scene::default()
    };
    let [quick, exact] = [Accuracy::Invisible, Accuracy::Exact]
        .map(|accuracy| renderer(&field, options(LARGE, accuracy)).render(&scene, 0).unwrap().image);
    assert!(exact.slice(s![.., .., 0]).iter().filter(|&&byte| byte > 200).count() >= 100);
    assert_eq!(largest_difference(&quick, &exact), 0);
}

pub fn shortcuts_do_not_depend_on_passes() {
    let field = volume([640, 44, 44], |p| waves(p) + 0.1 * noise(p));
    let camera = distant([320.0, 26.0, 26.0], [1.0, 0.02, 0.01], 40.0);
    let faint = Scene { camera, step: Some(4.0), opacity_length: Some(20.0), ..sparse(Mode::Composite) };
    let scene = shaded(faint);
    let roomy = options(SIZE, Accuracy::Invisible);
    let one = renderer(&field, roomy.clone()).render(&scene, 0).unwrap();
    let several = renderer_on(cramped(54), &field, roomy).render(&scene, 0).unwrap();
    assert!(one.stats.passes == 1 && several.stats.passes > 1);
    assert_eq!(largest_difference(&one.image, &several.image), 0);
}

/// Only the CPU interpolates pixels.
#[allow(dead_code, reason = "no GPU's tests declare it")]
pub fn shortcuts_do_not_depend_on_bands() {
    // With several samples a pixel, a tight budget marches strips of rows.
    let field = volume([30, 20, 20], |p| waves(p) + 0.3 * noise(p));
    let scene = Scene { samples: Some(3), step: Some(2.0), ..sparse(Mode::Composite) };
    let roomy = options(LARGE, Accuracy::Invisible);
    let tight = RenderOptions { memory: 7 << 20, ..roomy.clone() };
    let [whole, strips] = [roomy, tight].map(|options| renderer(&field, options).render(&scene, 0).unwrap());
    assert!(whole.stats.passes == 1 && strips.stats.passes > 1);
    assert_eq!(largest_difference(&whole.image, &strips.image), 0);
}
