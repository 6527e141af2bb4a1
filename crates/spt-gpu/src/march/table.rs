//! The page table on the device. Shaders check no index, so it is checked on its way there.

use super::Growing;
use crate::GpuError;
use crate::pool::Pool;
use crate::queue::Queue;
use bytemuck::cast_slice;
use spt_render::backend::{Encoding, Link, MAX_CHANNELS, PageTable, PoolBrick, View};

#[derive(Default)]
pub(super) struct Table {
    /// The revision that the buffers hold, or 0, and the channels that it was checked for.
    revision: u64,
    channels: usize,
    /// The branches, and then the pages.
    pub links: Growing,
    pub bricks: Growing,
    /// Where the pages start, in words.
    pub first_page: u32,
    /// Whether any brick holds floats.
    pub has_wide: bool,
    /// The most branches on the way to a page.
    pub depth: u32,
}

impl Table {
    /// Records what puts `table` on the device, unless it is there.
    pub fn update(
        &mut self,
        queue: &mut Queue,
        view: &View,
        table: &PageTable,
        pool: &Pool,
    ) -> Result<(), GpuError> {
        let channels = view.channels.len();
        let allowed = if view.colour.is_some() { 3..=4 } else { 1..=MAX_CHANNELS };
        if !allowed.contains(&channels) {
            return Err(GpuError::PageTable("its view has too few or too many channels"));
        }
        if table.revision != 0 && table.revision == self.revision && channels == self.channels {
            check_link(table.root, table.branches.len(), table, channels)?;
            return Ok(());
        }
        self.revision = 0;
        self.depth = check_links(table, channels)?;
        let bricks = table.bricks.iter().map(|brick| placed(brick, pool)).collect::<Result<Vec<_>, _>>()?;
        self.has_wide =
            bricks.iter().any(|brick| matches!(brick.encoding, Encoding::Wide | Encoding::Masked));
        let branches: &[u32] = cast_slice(&table.branches);
        self.first_page = branches.len() as u32;
        self.links.upload(queue, cast_slice(&[branches, &table.pages].concat()))?;
        self.bricks.upload(queue, cast_slice(&bricks))?;
        self.revision = table.revision;
        self.channels = channels;
        Ok(())
    }
}

/// `brick`, with its slots as places in `pool`.
fn placed(brick: &PoolBrick, pool: &Pool) -> Result<PoolBrick, GpuError> {
    // The second of a constant brick may be a code.
    let mut slots = [0, brick.slots[1]];
    for (place, &slot) in slots.iter_mut().zip(&brick.slots[..brick.encoding.slots()]) {
        if !pool.has(slot) || !pool.fits(slot, brick.cells.map(|cells| cells as usize + 1)) {
            return Err(GpuError::PageTable("a brick lies outside the pool"));
        }
        *place = pool.packed_place(slot);
    }
    Ok(PoolBrick { slots, ..*brick })
}

/// Refuses a `link` that leads to no page, or to none of the first so many `branches`.
fn check_link(link: Link, branches: usize, table: &PageTable, channels: usize) -> Result<(), GpuError> {
    let is_sound = (!link.is(Link::BRANCH) || link.index() < branches)
        && (!link.is(Link::PAGE) || (link.index() + 1) * channels <= table.pages.len());
    if is_sound { Ok(()) } else { Err(GpuError::PageTable("a link leads to no page or earlier branch")) }
}

/// Refuses links that would lead a ray out of its buffers, or round in circles. Returns the depth of the table.
fn check_links(table: &PageTable, channels: usize) -> Result<u32, GpuError> {
    let mut depths: Vec<u32> = Vec::with_capacity(table.branches.len());
    for branch in &table.branches {
        let mut below = 0;
        for &child in &branch.children {
            // A branch comes after its children, so no descent returns to it.
            check_link(child, depths.len(), table, channels)?;
            if child.is(Link::BRANCH) {
                below = depths[child.index()].max(below);
            }
        }
        depths.push(below + 1);
    }
    check_link(table.root, depths.len(), table, channels)?;
    if table.bricks.is_empty() || table.pages.iter().any(|&brick| brick as usize >= table.bricks.len()) {
        return Err(GpuError::PageTable("a page has a brick that is not listed"));
    }
    Ok(depths.into_iter().max().unwrap_or(0))
}
