//! A pass in the form that `bindings.wgsl` declares.

use crate::atlas::Layout;
use crate::instance::Candidate;
use crate::rays::{Rays, padded};
use crate::variant::{Content, Variant};
use ash::vk;
use bytemuck::{NoUninit, cast_slice};
use spt_render::backend::{
    Encoding, Lighting, Link, MAX_CHANNELS, PageTable, PiecewiseLinear, PoolBrick, View,
};
use spt_render::{Measure, Mode};

/// Lavapipe silently ends all loops of a subgroup once they have made this many turns between them.
const SOFTWARE_LOOP_CAP: u32 = 65_535;
/// The most samples of a ray in one dispatch on a GPU, whose driver resets it if one takes seconds.
const HARDWARE_WINDOW: u32 = 4096;

#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
struct Frame {
    rays: Rays,
    to_camera: [[f32; 4]; 3],
    low: [f32; 3],
    most_samples: f32,
    high: [f32; 3],
    blocks_per_cell: f32,
    drawn_low: [f32; 3],
    root: Link,
    drawn_high: [f32; 3],
    pages: u32,
    plane: [f32; 4],
    background: [f32; 3],
    ambient: f32,
    light: [f32; 3],
    diffuse: f32,
    halfway: [f32; 3],
    specular: f32,
    key: [f32; 3],
    channel_count: u32,
    ramp: [f32; 2],
    size: [u32; 2],
    slot_shape: [u32; 3],
    is_uneven: u32,
    per_texel: [f32; 3],
    carry: u32,
    is_nearest: u32,
    by_brightness: u32,
    layer: u32,
    surface_depth: f32,
    axis_warps: [[u32; 4]; 3],
    channels: [[u32; 4]; MAX_CHANNELS],
}

/// One dispatch: some rows of the picture, and some samples of their rays.
#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
pub(crate) struct Part {
    pub first_row: u32,
    pub rows: u32,
    pub first_sample: f32,
    pub end_sample: f32,
    pub starts: u32,
    pub finishes: u32,
}

/// The contents of the first four bindings: `frame`, `links`, `bricks` and `rows`.
pub(crate) fn encode(view: &View, table: &PageTable, atlas: &Layout, layer: u32) -> [Vec<u8>; 4] {
    let mut rows: Vec<[f32; 4]> = Vec::new();
    let mut append = |more: &[[f32; 4]]| {
        rows.extend(more);
        [rows.len() - more.len(), more.len()].map(|n| n as u32)
    };
    let axis_warps = view.axis_maps.each_ref().map(|warp| bytemuck::cast([append(pieces(warp)), [0; 2]]));
    let mut channels = [[0; 4]; MAX_CHANNELS];
    for (places, channel) in channels.iter_mut().zip(&view.channels) {
        let levels: Vec<_> = channel.levels.iter().map(|&level| [level; 4]).collect();
        *places = bytemuck::cast([append(pieces(&channel.table.entry_map)), append(&levels)]);
    }
    let branches: &[u32] = cast_slice(&table.branches);
    let frame = Frame {
        rays: (&view.rays).into(),
        to_camera: padded(view.lighting.map(|lighting| lighting.to_camera).unwrap_or_default()),
        low: view.bounds[0],
        most_samples: view.most_samples as f32,
        high: view.bounds[1],
        blocks_per_cell: view.blocks_per_cell,
        drawn_low: table.drawn_bounds[0],
        root: table.root,
        drawn_high: table.drawn_bounds[1],
        pages: branches.len() as u32,
        plane: view.plane,
        background: view.background,
        ambient: Lighting::AMBIENT,
        light: Lighting::LIGHT,
        diffuse: Lighting::DIFFUSE,
        halfway: Lighting::HALFWAY,
        specular: Lighting::SPECULAR,
        key: view.colour.map(|colour| colour.key).unwrap_or_default(),
        channel_count: view.channels.len() as u32,
        ramp: view.colour.map(|colour| colour.ramp).unwrap_or_default(),
        size: view.size.map(|side| side as u32),
        slot_shape: atlas.slot_shape.map(|side| side as u32),
        is_uneven: view.axis_maps.iter().any(Option::is_some).into(),
        per_texel: atlas.texels.map(|side| 1.0 / side as f32),
        carry: view.carry() as u32,
        is_nearest: view.is_nearest.into(),
        by_brightness: view.colour.is_some_and(|colour| colour.measure == Measure::Brightness).into(),
        layer,
        surface_depth: view.colour.and_then(|colour| colour.surface_depth).unwrap_or_default(),
        axis_warps,
        channels,
    };
    let placed =
        |brick: &PoolBrick| PoolBrick { slots: brick.slots.map(|slot| atlas.packed_place(slot)), ..*brick };
    let bricks: Vec<_> = table.bricks.iter().map(placed).collect();
    let links = [branches, &table.pages].concat();
    [bytemuck::bytes_of(&frame), cast_slice(&links), cast_slice(&bricks), cast_slice(&rows)].map(Vec::from)
}

fn pieces(warp: &Option<PiecewiseLinear>) -> &[[f32; 4]] {
    warp.as_ref().map_or(&[], |warp| &warp.pieces)
}

/// The leanest form of the shader that can draw a pass.
pub(crate) fn variant(view: &View, table: &PageTable) -> Variant {
    let is_plain = matches!(&view.channels[..], [only] if only.table.entry_map.is_none())
        && !view.is_nearest
        && view.axis_maps.iter().all(Option::is_none)
        && table.bricks.iter().all(|brick| matches!(brick.encoding, Encoding::Constant | Encoding::Narrow));
    let content = match view.colour {
        Some(colour) if colour.surface_depth.is_some() => Content::Surface,
        Some(_) => Content::Colour,
        None if is_plain => Content::Plain,
        None => Content::Fields,
    };
    let mode = match view.mode {
        Mode::Composite => "COMPOSITE",
        Mode::Mip => "MIP",
        Mode::Iso => "ISO",
        Mode::Slice => "SLICE",
    };
    Variant { mode, content, lit: view.lighting.is_some() }
}

/// How many samples of a ray one dispatch may take.
pub(crate) fn window(view: &View, table: &PageTable, device: &Candidate) -> u32 {
    if view.mode == Mode::Slice {
        return view.most_samples;
    }
    if device.kind != vk::PhysicalDeviceType::CPU {
        return HARDWARE_WINDOW;
    }
    // At worst every sample is a run of its own, and the rays of a subgroup take turns.
    let search = |warp: &Option<PiecewiseLinear>| 2 + pieces(warp).len().max(1).ilog2();
    let (descent, locate) = (depth(table) + 1, view.axis_maps.iter().map(search).sum::<u32>());
    let is_surface =
        view.mode == Mode::Iso || view.colour.is_some_and(|colour| colour.surface_depth.is_some());
    let probes = if is_surface { 3 } else { 0 } + if view.lighting.is_some() { 6 } else { 0 };
    let per_channel = view.channels.iter().map(|channel| {
        2 * (locate + 2)
            + search(&channel.table.entry_map)
            + probes * (descent + locate + 2)
            + 3 * channel.levels.len() as u32
    });
    let per_sample = descent + 4 + per_channel.sum::<u32>();
    (SOFTWARE_LOOP_CAP / device.subgroup_size.max(1) / per_sample).max(1)
}

/// The most branches on the way to a page.
fn depth(table: &PageTable) -> u32 {
    let mut depths: Vec<u32> = Vec::new();
    for branch in &table.branches {
        let below =
            branch.children.iter().filter(|child| child.is(Link::BRANCH)).map(|child| depths[child.index()]);
        depths.push(1 + below.max().unwrap_or(0));
    }
    depths.last().copied().unwrap_or(0)
}
