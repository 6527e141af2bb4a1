//! A damaged store gives an error or the right voxels, and never a panic.

use crate::fields::*;
use spt_core::*;
use spt_store::Store;
use std::sync::Arc;

const SMALL: Field = Field { steps: 2, shape: [3, 5, 9], ..PLAIN };

fn small_store() -> Vec<u8> {
    built_bytes(&SMALL.source::<f32>(), &SMALL.options())
}

fn try_open(bytes: Vec<u8>) -> Result<Store, ReadError> {
    Store::from_bytes(Arc::new(bytes), 0)
}

#[test]
fn every_truncation_is_refused_at_once() {
    let bytes = small_store();
    for len in 0..bytes.len() {
        let message = try_open(bytes[..len].to_vec()).err().unwrap().to_string();
        assert!(message.contains(if len < 12 { "not a .spt file" } else { "truncated" }), "{len}: {message}");
    }
}

#[test]
fn every_flipped_bit_gives_an_error_or_the_right_voxels() {
    let (bytes, expected) = (small_store(), SMALL.samples::<f32>());
    let mut failed_reads = 0;
    for (at, bit) in (0..8 * bytes.len()).map(|bit| (bit / 8, bit % 8)) {
        let mut damaged = bytes.clone();
        damaged[at] ^= 1 << bit;
        let Ok(store) = try_open(damaged) else { continue };
        let damage = store.verify(&no_progress).unwrap();
        match try_export::<f32>(&store, Tolerance::EXACT) {
            Ok(voxels) => assert_eq!(voxels, expected),
            Err(error) => {
                failed_reads += 1;
                assert!(
                    error.to_string().contains("corrupt") && damage.iter().any(|part| part.is_finest),
                    "{at}: {error}"
                );
            }
        }
    }
    assert!(failed_reads > 4000);
}

#[test]
fn verify_says_which_step_and_region_are_hit() {
    let mut bytes = small_store();
    // The first record is the base of the first leaf of the first step.
    bytes[1540] ^= 1;
    let damage = open(bytes).verify(&no_progress).unwrap();
    assert_eq!((damage[0].steps.clone(), damage[0].region), (0..1, Region::new(0..3, 0..5, 0..4)));
}

#[test]
fn a_file_that_shrinks_while_it_is_open_gives_an_error() {
    let output = Output::new();
    std::fs::write(&output.path, small_store()).unwrap();
    let store = output.store();
    std::fs::File::options().write(true).open(&output.path).unwrap().set_len(1600).unwrap();
    assert!(
        try_export::<f32>(&store, Tolerance::EXACT)
            .unwrap_err()
            .to_string()
            .ends_with("out.spt: the file is truncated")
    );
}
