//! MRC and CCP4.

use super::{assert_near, counts, firsts, spacing};
use crate::support::*;
use spt_core::{SampleType, Source};

/// A header's words, which describe 4 columns, 3 rows and 2 sections of bytes until they are set.
#[derive(Clone)]
struct Header([u32; 256]);

impl Header {
    fn new() -> Self {
        let header = Self([0; 256]).set(0, [4, 3, 2]).set(7, [4, 3, 2]).set(16, [1, 2, 3]);
        header.floats(10, [2.0, 3.0, 4.0]).floats(13, [90.0; 3])
    }

    fn set<const N: usize>(mut self, first: usize, words: [i32; N]) -> Self {
        self.0[first..first + N].copy_from_slice(&words.map(|word| word as u32));
        self
    }

    fn floats<const N: usize>(self, first: usize, numbers: [f32; N]) -> Self {
        self.set(first, numbers.map(|number| number.to_bits() as i32))
    }

    fn bytes(&self, order: fn(u32) -> [u8; 4], data: &[u8]) -> Vec<u8> {
        let mut bytes = [self.0.map(order).as_flattened(), data].concat();
        bytes[208..212].copy_from_slice(b"MAP ");
        bytes
    }

    fn open(&self, folder: &Folder) -> spt_formats::Input {
        open(folder.put("a.mrc", self.bytes(u32::to_le_bytes, &Vec::from_iter(200..224))))
    }
}

#[test]
fn either_byte_order_is_read_after_an_extension_by_any_name() {
    let folder = Folder::new();
    let header = Header::new().set(3, [1]).set(23, [6]);
    let data = |order: fn(i16) -> [u8; 2]| Vec::from_iter((-3..24).flat_map(order));
    let little = header.bytes(u32::to_le_bytes, &data(i16::to_le_bytes));
    let big = header.bytes(u32::to_be_bytes, &data(i16::to_be_bytes));
    for (name, bytes) in [("a.map.gz", gzip(&little)), ("a.rec", big), ("tomogram", little)] {
        let input = open(folder.put(name, bytes));
        assert_eq!(values(&input), counting::<f64>([1, 2, 3, 4, 1]));
        assert_eq!((spacing(&input), &*input.info().axes[0].units), ([0.5, 1.0, 2.0].map(Some), "Å"));
    }
}

#[test]
fn bytes_are_signed_unless_the_header_shows_otherwise() {
    let folder = Folder::new();
    let first = |header: Header| firsts(&mut header.open(&folder))[0];
    assert_eq!(first(Header::new()), -56.0);
    assert_eq!(first(Header::new().floats(19, [200.0, 223.0])), 200.0);
    assert_eq!(first(Header::new().set(38, [1_146_047_817, 0])), 200.0);
    assert_eq!(first(Header::new().set(38, [1_146_047_817, 1])), -56.0);
}

#[test]
fn permuted_axes_become_x_y_and_z_in_a_leaning_cell() {
    let folder = Folder::new();
    let header = Header::new().set(16, [3, 1, 2]).set(4, [10, -2, 5]).floats(13, [90.0, 120.0, 90.0]);
    let input = header.open(&folder);
    // Columns run along z, rows along x, and sections along y.
    assert_eq!(input.info().shape, [4, 2, 3]);
    assert_eq!(values(&input)[[0, 3, 1, 2, 0]], -56.0 + 12.0 + 2.0 * 4.0 + 3.0);
    let height = 3f64.sqrt();
    assert_near(input.info().world_position([0; 3]), [-1.0 - 10.0, 5.0, 10.0 * height]);
    assert_near(input.info().world_position([1, 1, 1]), [-0.5 - 11.0, 6.0, 11.0 * height]);
}

#[test]
fn the_origin_beats_the_start_indices_and_has_imods_sign() {
    let folder = Folder::new();
    let header = Header::new().set(4, [1, 1, 1]).floats(49, [7.0, 8.0, 9.0]);
    assert_near(header.open(&folder).info().world_position([0; 3]), [7.0, 8.0, 9.0]);
    assert_near(
        header.set(38, [1_146_047_817, 1]).open(&folder).info().world_position([0; 3]),
        [-7.0, -8.0, -9.0],
    );
}

#[test]
fn a_stack_of_volumes_is_a_series_and_a_cell_of_no_size_is_no_spacing() {
    let folder = Folder::new();
    let input = Header::new().set(0, [2, 2, 6]).set(9, [2]).set(22, [401]).open(&folder);
    assert_eq!((counts(&input), input.info().sample_type), ([3, 2, 1], SampleType::I8));
    assert_eq!(spacing(&Header::new().floats(10, [0.0; 6]).open(&folder)), [None; 3]);
}
