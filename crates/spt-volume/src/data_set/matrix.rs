//! 3 x 3 matrices, whose rows and columns are in z, y, x order.

use spt_core::VolumeInfo;
use std::array::from_fn;

pub(super) type Matrix = [[f64; 3]; 3];

/// The linear part of a volume's transform from coordinates to the world.
pub(super) fn of_affine(info: &VolumeInfo) -> Matrix {
    from_fn(|row| from_fn(|column| info.affine[2 - row][2 - column]))
}

/// The inverse of a matrix that has one.
pub(super) fn inverse(matrix: Matrix) -> Matrix {
    let cofactor = |row: usize, column: usize| {
        let at = |down: usize, right: usize| matrix[(row + down) % 3][(column + right) % 3];
        at(1, 1) * at(2, 2) - at(1, 2) * at(2, 1)
    };
    let determinant: f64 = (0..3).map(|column| matrix[0][column] * cofactor(0, column)).sum();
    from_fn(|row| from_fn(|column| cofactor(column, row) / determinant))
}
