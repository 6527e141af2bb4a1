//! NumPy's `.npy`, versions 1 to 3.

use crate::array::{Endian, Strided};
use crate::bytes::{Bytes, DataFile};
use crate::dtype;
use crate::fault::{Result, invalid, unsupported};
use crate::text::numbers;
use crate::variable::{Dimension, Variable};

pub(crate) const MAGIC: &[u8] = b"\x93NUMPY";

pub(super) fn open(file: DataFile) -> Result<Variable> {
    let mut preamble = [0; 12];
    file.read_at(0, &mut preamble)?;
    let header_start = match preamble[6] {
        _ if !preamble.starts_with(MAGIC) => return Err(invalid!("it does not start as a .npy file does")),
        1 => 10,
        2 | 3 => 12,
        version => return Err(unsupported!("version {version} of the .npy format")),
    };
    let data_start = header_start as u64 + Endian::Little.unsigned(&preamble[8..header_start]);
    file.require(data_start)?;
    let header =
        String::from_utf8_lossy(&file.head(data_start.min(1 << 20))?[header_start..]).replace('"', "'");
    // The header is a Python dictionary with three fixed keys.
    let value = |key: &str| {
        let after =
            header.split_once(&format!("'{key}'")).and_then(|(_, rest)| rest.trim_start().strip_prefix(':'));
        after.map(str::trim_start).ok_or_else(|| invalid!("its header has no `{key}`"))
    };
    let enclosed =
        |text: &str, open: char, close: char| Some(text.strip_prefix(open)?.split_once(close)?.0.to_owned());
    let descr = enclosed(value("descr")?, '\'', '\'').ok_or_else(|| unsupported!("an array of records"))?;
    let (sample_type, endian) = dtype::parse(&descr).ok_or_else(|| unsupported!("NumPy's type `{descr}`"))?;
    let shape = enclosed(value("shape")?, '(', ')').ok_or_else(|| invalid!("its shape is not a tuple"))?;
    let mut shape: Vec<usize> = numbers("the shape", &shape.replace([',', 'L'], " "))?;
    let dimensions = shape.iter().copied().map(Dimension::unnamed).collect();
    let fortran = value("fortran_order")?.starts_with("True");
    if fortran {
        shape.reverse();
    }
    let array = Strided::packed(Box::new(file), data_start, &shape, sample_type, endian)?;
    Ok(Variable::new(dimensions, sample_type, if fortran { array.transposed() } else { array }))
}
