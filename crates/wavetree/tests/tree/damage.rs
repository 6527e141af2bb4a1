//! A damaged file gives an error or the right voxels.

use crate::volumes::*;
use spt_core::{ReadError, Region, no_progress};
use std::sync::Arc;
use wavetree::{Recipe, WaveTree};

#[test]
fn no_flipped_bit_or_truncation_gives_wrong_voxels() {
    for recipe in [psnr(30.0), paper(4, 4)] {
        let intact = file(&Specimen { shape: [2, 3, 40], ..Specimen::DENSE }.source(), &recipe.into());
        let read = |bytes: Vec<u8>| {
            let tree = WaveTree::from_bytes(Arc::new(bytes), 1 << 20)?;
            let levels = tree
                .levels()
                .iter()
                .enumerate()
                .map(|(level, grid)| try_read(&tree, level, Region::whole(grid.shape)));
            Ok::<_, ReadError>((levels.collect::<Result<Vec<_>, _>>().ok(), tree.verify(&no_progress)?.len()))
        };
        let (expected, _) = read(intact.clone()).unwrap();
        // The head has gaps and a spare commit, but every byte after it is under a checksum.
        for (at, bit) in (0..8 * intact.len()).map(|bit| (bit / 8, bit % 8)) {
            let mut flipped = intact.clone();
            flipped[at] ^= 1 << bit;
            if let Ok((voxels, damaged)) = read(flipped) {
                assert!(voxels.is_none() || voxels == expected, "byte {at}");
                assert!(at < 1536 || damaged > 0, "byte {at}");
            }
            assert!(bit > 0 || read(intact[..at].to_vec()).is_err());
        }
    }
}

#[test]
fn verify_says_where_and_the_rest_can_be_read() {
    let mut bytes = file(&Specimen::DENSE.source(), &Recipe::default().into());
    bytes[2000] ^= 1;
    let tree = open(bytes);
    let damage = tree.verify(&no_progress).unwrap();
    assert_eq!(
        Vec::from_iter(damage.iter().map(|damage| (damage.is_finest, damage.region))),
        [(true, Region::whole([32; 3]))]
    );
    assert!(tree.voxel([0; 3]).unwrap_err().to_string().contains("checksum"));
    assert!(tree.voxel([0, 0, 32]).is_ok());
}
