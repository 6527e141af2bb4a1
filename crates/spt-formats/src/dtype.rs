//! NumPy's codes for types, such as `<f4`, which `.npy` and Zarr use.

use crate::endian::Endian;
use spt_core::SampleType;

/// The code of `sample_type`, without a byte order.
pub(crate) fn code(sample_type: SampleType) -> String {
    format!("{}{}", &sample_type.name()[..1], sample_type.size())
}

/// Booleans are read as the bytes 0 and 1.
pub(crate) fn parse(text: &str) -> Option<(SampleType, Endian)> {
    let endian = match text.chars().next()? {
        '<' => Endian::Little,
        '>' => Endian::Big,
        _ => Endian::NATIVE,
    };
    let wanted = text.trim_start_matches(['<', '>', '|', '=']).replace("b1", "u1");
    Some((SampleType::ALL.into_iter().find(|&sample_type| code(sample_type) == wanted)?, endian))
}
