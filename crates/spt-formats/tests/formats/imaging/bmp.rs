//! BMP.

use crate::support::*;
use spt_core::Source;

/// `table` is the palette or the masks.
fn bmp([width, height]: [i32; 2], bits: i32, compression: i32, table: &[u32], pixels: &[u8]) -> Vec<u8> {
    let header =
        [0, 0, 54 + 4 * table.len() as i32, 40, width, height, 1 | bits << 16, compression, 0, 0, 0, 0, 0];
    let words = header.into_iter().map(|word| word as u32).chain(table.iter().copied());
    [b"BM".to_vec(), words.flat_map(u32::to_le_bytes).collect(), pixels.to_vec()].concat()
}

fn pixels(bytes: Vec<u8>) -> Vec<u8> {
    let folder = Folder::new();
    let input = open(folder.put("a.bmp", bytes));
    assert!(input.info().has_first_row_on_top());
    values(&input).iter().map(|&value| value as u8).collect()
}

#[test]
fn the_top_row_comes_first_in_every_band() {
    let greys = Vec::from_iter((0..256).map(|grey| grey * 0x01_01_01));
    let row = |y: usize| (0..1001).map(move |x| (x + 3 * y) as u8);
    let padded = |y| row(y).chain([0; 3]);
    let expected = Vec::from_iter((0..600).flat_map(row));
    assert!(
        pixels(bmp([1001, 600], 8, 0, &greys, &Vec::from_iter((0..600).rev().flat_map(padded)))) == expected
    );
    assert!(pixels(bmp([1001, -600], 8, 0, &greys, &Vec::from_iter((0..600).flat_map(padded)))) == expected);
}

#[test]
fn palettes_and_masks_give_their_colours() {
    assert_eq!(pixels(bmp([3, 1], 1, 0, &[0, 0xff_ff_ff], &[0b1010_0000, 0, 0, 0])), [255, 0, 255]);
    assert_eq!(pixels(bmp([2, 1], 4, 0, &[0x01_02_03, 0x04_05_06], &[0x10, 0, 0, 0])), [4, 5, 6, 1, 2, 3]);
    assert_eq!(pixels(bmp([1, 2], 24, 0, &[], &[1, 2, 3, 0, 4, 5, 6, 0])), [6, 5, 4, 3, 2, 1]);
    assert_eq!(pixels(bmp([1, 1], 32, 0, &[], &[1, 2, 3, 4])), [3, 2, 1]);
    assert_eq!(pixels(bmp([1, 1], 16, 3, &[0xf800, 0x07e0, 0x001f], &[0x1f, 0xf8, 0, 0])), [255, 0, 255]);
}

#[test]
fn runs_literals_and_jumps_are_expanded() {
    let greys = Vec::from_iter((0..16).map(|grey| grey * 0x0a_0a_0a));
    let bytes = [1, 7, 0, 3, 1, 2, 3, 0, 0, 0, 0, 2, 2, 0, 2, 9, 0, 1];
    assert_eq!(pixels(bmp([4, 2], 8, 1, &greys, &bytes)), [0, 0, 90, 90, 70, 10, 20, 30]);
    let nibbles = [3, 0x12, 0, 3, 0x45, 0x60, 0, 1];
    assert_eq!(pixels(bmp([6, 1], 4, 2, &greys, &nibbles)), [10, 20, 10, 40, 50, 60]);
}
