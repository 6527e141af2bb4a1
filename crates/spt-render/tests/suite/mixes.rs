//! Channels with modes of their own, and segments.

use super::fixtures::*;
use ndarray::Array3;
use spt_core::{Role, Segment, Segments};
use spt_render::{Camera, ChannelStyle, Interpolation, Mode, Plane, Projection, Scene, SegmentStyle};
use std::collections::BTreeSet;

const RED: [f64; 3] = [1.0, 0.0, 0.0];
const BLUE: [f64; 3] = [0.0, 0.0, 1.0];
/// Neighbours that no float tells apart.
pub const IDS: [u64; 3] = [u64::MAX - 1, u64::MAX - 2, 7];

fn in_mode(mode: Mode, style: &ChannelStyle) -> ChannelStyle {
    ChannelStyle { mode: Some(mode), ..style.clone() }
}

fn across_z(index: usize) -> Option<Plane> {
    Some(Plane { axis: Some(spt_render::Axis::Z), index: Some(index), ..Plane::default() })
}

/// Looks along z at x 35.1 and y 20.1, with 1.5 pixels to a voxel. `side` is 1 from above.
fn along_z(side: f64) -> Camera {
    Camera {
        eye: Some([35.1, 20.1, 20.0 + 100.0 * side]),
        target: Some([35.1, 20.1, 20.0]),
        up: Some([0.0, 1.0, 0.0]),
        projection: Some(Projection::Orthographic),
        height: Some(SIZE[1] as f64 / 1.5),
        ..Camera::default()
    }
}

fn colours(image: &Array3<u8>) -> BTreeSet<[u8; 3]> {
    image.rows().into_iter().map(|pixel| [pixel[0], pixel[1], pixel[2]]).collect()
}

/// An image from 0 to 1000, and three balls. The first two touch at x 35, across a face between bricks.
pub fn labelled() -> Volume<u64> {
    let voxel = |_, channel, p: [f64; 3]| match channel {
        0 => (1000.0 * waves(p)) as u64,
        _ if distance(p, [35.0, 20.0, 22.0]) < 13.0 => IDS[usize::from(p[0] > 35.0)],
        _ if distance(p, [60.0, 33.0, 30.0]) < 11.0 => IDS[2],
        _ => 0,
    };
    let named = Segment { name: "left".into(), colour: Some([1.0, 0.0, 0.0]) };
    let role = Role::Segments(Segments { listed: [(IDS[0], named)].into() });
    series([1, 2], [70, 40, 40], voxel).describe(|info| info.channels[1].role = role).unwrap()
}

fn with_segments(mode: Mode, image: ChannelStyle, segments: SegmentStyle) -> Scene {
    let segments = ChannelStyle { segments: Some(segments), ..ChannelStyle::default() };
    Scene { channels: vec![image, segments], mode: Some(mode), step: Some(0.7), ..Scene::default() }
}

fn hidden() -> ChannelStyle {
    ChannelStyle { visible: Some(false), ..ChannelStyle::default() }
}

pub fn each_mode_beside_another_matches_the_oracle() {
    let volume = series([1, 2], [70, 45, 37], |_, c, p| waves(p.map(|v| v + 40.0 * c as f64)));
    let look = &sparse(Mode::Iso).channels[0];
    let slice = Some(Plane { normal: Some([0.3, -0.5, 1.0]), ..Plane::default() });
    for (place, [first, second]) in MODES.array_windows().copied().enumerate() {
        let channels = vec![in_mode(first, look), in_mode(second, look)];
        let background = Some([0.1 * place as f64; 3]);
        let scene = Scene { channels, slice, background, opacity_length: Some(4.0), ..sparse(first) };
        let image = checked(&volume, &scene);
        let saved = renderer(&volume, exact()).resolve(&scene).unwrap();
        assert_eq!(draw(&volume, &Scene::from_json(&saved.to_json()).unwrap()).image, image);
    }
}

pub fn a_slice_hides_the_cloud_behind_it_and_is_veiled_by_that_in_front() {
    let volume = series([1, 2], [70, 40, 41], |_, _, _| 1u8);
    let cloud = in_mode(Mode::Composite, &style(&[(0.0, RED, 0.1)]));
    let sheet = in_mode(Mode::Slice, &style(&[(0.0, BLUE, 1.0)]));
    let scene = Scene {
        channels: vec![cloud, sheet],
        slice: across_z(10),
        step: Some(0.1),
        opacity_length: Some(2.0),
        ..Scene::default()
    };
    for (side, thickness) in [(1.0, 30.0), (-1.0, 10.0)] {
        let through = 255.0 * 0.9f64.powf(thickness / 2.0);
        let found = middle(&checked(&volume, &Scene { camera: along_z(side), ..scene.clone() }));
        let expected = [255.0 - through, 0.0, through];
        assert!((0..3).all(|c| (f64::from(found[c]) - expected[c]).abs() < 1.0), "{found:?} from {side}");
    }
}

pub fn a_surface_takes_the_colours_of_another_field() {
    let field = |_, channel, p: [f64; 3]| if channel == 0 { distance(p, [35.0, 20.0, 20.0]) } else { p[2] };
    let volume = series([1, 2], [70, 40, 40], field);
    let ball = ChannelStyle { iso: Some(vec![15.0]), colour_by: Some(1), ..style(&[(0.0, [1.0; 3], 1.0)]) };
    let height = ChannelStyle { visible: Some(false), ..style(&[(0.0, BLUE, 0.0), (40.0, RED, 0.0)]) };
    let scene = Scene { channels: vec![ball, height], mode: Some(Mode::Iso), ..Scene::default() };
    checked(&volume, &scene);
    // The poles are at heights of 35 and 5.
    for (side, expected) in [(1.0, [223, 0, 32]), (-1.0, [32, 0, 223])] {
        let unlit = Scene { camera: along_z(side), shading: Some(false), ..scene.clone() };
        assert_eq!(middle(&checked(&volume, &unlit)), expected);
    }
}

pub fn segments_match_the_oracle() {
    let volume = labelled();
    let image = style(&[(400.0, [0.0; 3], 0.0), (1000.0, [1.0; 3], 0.05)]);
    let solid = |mode| with_segments(mode, image.clone(), SegmentStyle::default());
    let translucent = SegmentStyle { opacity: Some(0.4), ..SegmentStyle::default() };
    let mut over_slice = solid(Mode::Slice);
    over_slice.channels[1].mode = Some(Mode::Iso);
    let clip = spt_render::Clip { y: Some([18, 40]), ..Default::default() };
    let scenes = [
        solid(Mode::Composite),
        solid(Mode::Mip),
        over_slice,
        Scene { clip, ..solid(Mode::Composite) },
        Scene { interpolation: Some(Interpolation::Nearest), ..solid(Mode::Composite) },
        Scene {
            slice: Some(Plane { normal: Some([0.2, -0.3, 1.0]), ..Plane::default() }),
            ..solid(Mode::Slice)
        },
        with_segments(Mode::Composite, hidden(), translucent),
    ];
    for scene in scenes.map(|scene| scene.orbited(7.0)) {
        let drawn = checked(&volume, &scene);
        let saved = renderer(&volume, exact()).resolve(&scene).unwrap();
        assert_eq!(draw(&volume, &Scene::from_json(&saved.to_json()).unwrap()).image, drawn);
    }
}

pub fn sliced_segments_have_only_their_own_colours() {
    let volume = labelled();
    let mut renderer = renderer(&volume, exact());
    let mut drawn = |image: ChannelStyle, segments| {
        let scene = Scene {
            camera: along_z(1.0),
            slice: across_z(26),
            ..with_segments(Mode::Slice, image, segments)
        };
        renderer.render(&scene, 0).unwrap().image
    };
    let all = colours(&drawn(hidden(), SegmentStyle::default()));
    assert!(all.len() == 4 && all.contains(&[255, 0, 0]) && all.contains(&[0; 3]), "{all:?}");
    // The bricks that are resident have the codes of the last picture.
    let without_left =
        colours(&drawn(hidden(), SegmentStyle { hidden: vec![IDS[0]], ..SegmentStyle::default() }));
    assert!(all.difference(&without_left).eq([&[255, 0, 0]]) && without_left.len() == 3);

    let only = Some(vec![IDS[1]]);
    let blue =
        SegmentStyle { only, colours: [(IDS[1], BLUE)].into(), fill: Some(0.6), ..SegmentStyle::default() };
    let outlined = drawn(style(&[(0.0, [0.4; 3], 1.0)]), blue);
    let row: Vec<[u8; 3]> = (36..58).map(|x| [0, 1, 2].map(|c| outlined[[SIZE[1] / 2, x, c]])).collect();
    let runs: Vec<_> = row.chunk_by(PartialEq::eq).map(|run| (run[0], run.len())).collect();
    let [grey, line, fill] = [[102; 3], [0, 0, 255], [41, 41, 194]];
    assert_eq!(runs, [(grey, 2), (line, 2), (fill, 14), (line, 2), (grey, 2)]);
}

pub fn several_passes_give_the_mix_of_one() {
    let voxel = |_, channel, p: [f64; 3]| match waves(p.map(|v| v * [0.5, 0.3, 0.8, 0.4][channel])) {
        value if channel == 3 => f32::from(value > 0.8) * (p[0] / 9.0).floor() as f32,
        value => value,
    };
    let volume = series([1, 4], [200, 130, 100], voxel);
    let volume = volume.describe(|info| info.channels[3].role = Role::Segments(Segments::default())).unwrap();
    let look = &sparse(Mode::Iso).channels[0];
    let channels = [Mode::Composite, Mode::Mip, Mode::Slice].map(|mode| in_mode(mode, look)).into();
    let scene = Scene { channels, opacity_length: Some(30.0), step: Some(2.0), ..Scene::default() };
    let one = draw(&volume, &scene);
    let several = renderer_on(cramped(220), &volume, exact()).render(&scene, 0).unwrap();
    assert!(one.stats.passes == 1 && several.stats.passes > 1);
    assert_eq!(largest_difference(&one.image, &several.image), 0);
}
