//! A pass in the form that the shader reads.

use super::output::Output;
use super::table::Table;
use crate::pool::{MOST_TEXTURES, Pool};
use crate::shared::{Columns, shared_struct};
use crate::view::ViewTerms;
use bytemuck::Zeroable;
use spt_render::backend::{Caps, LightGrid, MAX_CHANNELS, PageTable, PiecewiseLinear, View};
use std::array::from_fn;

shared_struct! {
    /// One dispatch. [`View`] and [`PageTable`] say what most parts mean.
    struct Frame {
        view: ViewTerms,
        to_camera: Columns<3>,
        low: [f32; 3],
        most_samples: f32,
        high: [f32; 3],
        blocks_per_cell: f32,
        drawn_low: [f32; 3],
        root: u32,
        drawn_high: [f32; 3],
        /// Where the pages start among the links.
        pages: u32,
        slot_texels: [u32; 3],
        /// The flags of an [`Output`].
        layer: u32,
        /// The most of each axis that a pixel one step ahead covers.
        pixel_extent: [f32; 3],
        width: u32,
        /// The band of the picture that is bound.
        first_row: u32,
        rows: u32,
        /// Row `n` of workgroups draws the band's row of tiles `(first_tile_row + n) * tile_row_stride % tile_rows`.
        first_tile_row: u32,
        tile_row_stride: u32,
        tile_rows: u32,
        /// The samples of each ray to take.
        first_sample: f32,
        end_sample: f32,
        starts: u32,
        finishes: u32,
        widest_outline: f32,
        spread_per_step: f32,
        spread_per_value: f32,
        notch_apex: [f32; 3],
        padding: u32,
        notch_signs: [f32; 3],
        more_padding: u32,
        facets: [f32; 3],
        last_padding: u32,
        /// The reciprocal of each texture's size.
        per_texel: [[f32; 4]; MOST_TEXTURES],
        /// The start and length among the rows of each axis's map.
        axis_maps: [[u32; 4]; 3],
        /// The same of each channel's map to entries, and then of its iso values.
        channels: [[u32; 4]; MAX_CHANNELS],
        /// Each channel's relief, fill and outline, and the place of the one that colours it or -1.
        styles: [[f32; 4]; MAX_CHANNELS],
        outline_axes: [[f32; 4]; 2],
        light_scale: [f32; 3],
        cap_steps: f32,
        light_offset: [f32; 3],
        cap_near: f32,
        light_shape: [u32; 3],
        light_unit: f32,
        /// The two values between which each channel's cap is open.
        outsides: [[f32; 4]; MAX_CHANNELS],
    }
}

pub(super) fn pieces(map: &Option<PiecewiseLinear>) -> &[[f32; 4]] {
    map.as_ref().map_or(&[], |map| &map.pieces)
}

impl Frame {
    /// All but the part of the picture and of its rays. The rows that it refers to are added to `rows`.
    pub fn new(
        view: &View,
        table: &PageTable,
        uploaded: &Table,
        pool: &Pool,
        output: Output,
        rows: &mut Vec<[f32; 4]>,
    ) -> Self {
        let mut append = |more: &[[f32; 4]]| {
            rows.extend(more);
            [rows.len() - more.len(), more.len()].map(|n| n as u32)
        };
        let axis_maps = view.axis_maps.each_ref().map(|map| bytemuck::cast([append(pieces(map)), [0; 2]]));
        let mut channels = [[0; 4]; MAX_CHANNELS];
        for (places, channel) in channels.iter_mut().zip(&view.channels) {
            let levels: Vec<_> = channel.levels.iter().map(|&level| [level; 4]).collect();
            *places = bytemuck::cast([append(pieces(&channel.table.entry_map)), append(&levels)]);
        }
        let mut styles = [[0.0; 4]; MAX_CHANNELS];
        for (style, channel) in styles.iter_mut().zip(&view.channels) {
            let colouring = channel.coloured_by.map_or(-1.0, |place| place as f32);
            *style = [channel.relief, channel.fill, channel.outline, colouring];
        }
        let mut per_texel = [[0.0; 4]; MOST_TEXTURES];
        for (reciprocals, texture) in per_texel.iter_mut().zip(&pool.textures) {
            reciprocals[..3].copy_from_slice(&texture.size.map(|side| 1.0 / side as f32));
        }
        let [notch_apex, notch_signs] = view.rays.notch.unwrap_or_default();
        let light = view.shadows.as_deref();
        let pixel = view.rays.pixel[0].abs().min(view.rays.pixel[1].abs());
        let per_step = |axis: usize| view.rays.axes.iter().map(|step| step[axis].powi(2)).sum::<f32>().sqrt();
        Self {
            view: view.into(),
            to_camera: view.lighting.map(|lighting| lighting.to_camera).unwrap_or_default().into(),
            low: view.bounds[0],
            most_samples: view.most_samples as f32,
            high: view.bounds[1],
            blocks_per_cell: view.blocks_per_cell,
            drawn_low: table.drawn_bounds[0],
            root: table.root.0,
            drawn_high: table.drawn_bounds[1],
            pages: uploaded.first_page,
            slot_texels: pool.geometry.slot,
            layer: output.flags(),
            pixel_extent: from_fn(|axis| pixel * per_step(axis)),
            width: view.size[0] as u32,
            per_texel,
            axis_maps,
            channels,
            styles,
            outline_axes: view.outlines.axes.map(|[x, y, z]| [x, y, z, 0.0]),
            widest_outline: view.outlines.widest,
            spread_per_step: view.run_limit().per_step,
            spread_per_value: view.run_limit().per_value,
            notch_apex,
            notch_signs,
            facets: Caps::FACETS,
            light_scale: light.map(|grid| grid.scale).unwrap_or_default(),
            cap_steps: view.caps.map_or(1.0, |caps| caps.steps),
            light_offset: light.map(|grid| grid.offset).unwrap_or_default(),
            cap_near: view.caps.map_or(0.0, |caps| caps.near),
            light_shape: light.map(|grid| grid.shape.map(|nodes| nodes as u32)).unwrap_or_default(),
            light_unit: LightGrid::UNIT,
            outsides: from_fn(|place| {
                view.channels.get(place).map_or([0.0; 4], |own| bytemuck::cast([own.outside; 2]))
            }),
            ..Self::zeroed()
        }
    }
}
