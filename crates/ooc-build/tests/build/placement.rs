//! Where bricks lie in the file.

use crate::fields::*;
use spt_core::*;
use spt_io::ByteSource;
use spt_store::Store;
use std::io;
use std::ops::Range;
use std::sync::{Arc, Mutex};

struct Watched {
    bytes: Vec<u8>,
    reads: Mutex<Vec<Range<u64>>>,
}

impl ByteSource for Watched {
    fn name(&self) -> &str {
        "watched"
    }

    fn size(&self) -> io::Result<u64> {
        Ok(self.bytes.len() as u64)
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.reads.lock().unwrap().push(offset..offset + buffer.len() as u64);
        io::Read::read_exact(&mut &self.bytes[offset as usize..], buffer)
    }
}

#[test]
fn the_bases_of_a_level_lie_side_by_side() {
    let field = Field { steps: 1, shape: [33, 65, 65], brick_cells: 8, ..PLAIN };
    let bytes = built_bytes(&field.source::<f32>(), &field.options());
    let watched = Arc::new(Watched { bytes, reads: Mutex::default() });
    let store = Store::from_bytes(watched.clone(), 64 << 20).unwrap();
    let (octree, span) = (store.octree(), TimeSpan::step(0));
    let key = |ordinal| BrickKey { channel: 0, span, node: octree.node_at(ordinal), layer: Layer::Base };
    for (level, count) in [(0, 256), (1, 32)] {
        let keys: Vec<_> = octree.ordinals(level).map(key).collect();
        // The first time, the pages of nodes are read too.
        store.read_bricks(&keys, &|_, _| ()).unwrap();
        watched.reads.lock().unwrap().clear();
        store.read_bricks(&keys, &|_, _| ()).unwrap();

        let mut reads = watched.reads.lock().unwrap().clone();
        reads.sort_by_key(|range| range.start);
        assert_eq!(reads.len(), count);
        assert!(reads.array_windows().all(|[first, second]| first.end == second.start), "{reads:?}");
    }
}

#[test]
fn slices_in_turn_are_those_of_the_whole_and_take_few_reads() {
    let field = Field { steps: 2, shape: [25, 25, 25], brick_cells: 8, ..PLAIN };
    let bytes = built_bytes(&field.source::<f32>(), &field.options());
    let watched = Arc::new(Watched { bytes, reads: Mutex::default() });
    let store = Store::from_bytes(watched.clone(), 256 << 20).unwrap();
    let take_reads = || std::mem::take(&mut *watched.reads.lock().unwrap()).len();
    let all = store.info().region();
    // What is kept of one step or tolerance must not be taken for another's.
    for (step, tolerance) in [(0, 0.0), (1, 0.0), (1, 0.05)] {
        let reader = store.reader(Tolerance::total(tolerance));
        take_reads();
        let whole = reader.read_array::<f32>(step, 0, all).unwrap();
        let reads_of_whole = take_reads();
        for axis in [0, 1, 2, 0] {
            for at in (0..25).rev().chain(0..25) {
                let slice = all.with_range(axis, at..at + 1);
                assert_eq!(reader.read_array::<f32>(step, 0, slice).unwrap(), whole.slice(slice.slice()));
            }
            // With nothing kept, it would be 16 times as many.
            assert!(tolerance > 0.0 || take_reads() <= 3 * reads_of_whole);
        }
    }
}
