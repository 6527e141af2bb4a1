//! NumPy's `.npy`, versions 1 to 3.

use crate::array::{Strided, byte_len};
use crate::bytes::{Bytes, DataFile};
use crate::dtype;
use crate::endian::Endian;
use crate::fault::{Fault, Result, invalid, unsupported};
use crate::text::numbers;
use crate::variable::{Dimension, Variable};
use spt_core::SampleType;

pub(crate) const MAGIC: &[u8] = b"\x93NUMPY";
/// What is read of a header. Only one of records is longer.
const MAX_HEADER: u64 = 1 << 20;

pub(super) fn open(file: DataFile) -> Result<Variable> {
    Header::read(&file)?.variable(Box::new(file))
}

pub(super) struct Header {
    pub shape: Vec<usize>,
    /// The type and order of the samples, or what it is that cannot be read.
    pub sample_type: Result<(SampleType, Endian), String>,
    is_fortran: bool,
    data_start: u64,
}

impl Header {
    /// Reads only forwards, since `file` may be a stream.
    pub fn read(file: &dyn Bytes) -> Result<Self> {
        let mut preamble = [0; 8];
        file.read_at(0, &mut preamble)?;
        let mut length = match preamble[6] {
            _ if !preamble.starts_with(MAGIC) => {
                return Err(invalid!("it does not start as a .npy file does"));
            }
            1 => vec![0; 2],
            2 | 3 => vec![0; 4],
            version => return Err(unsupported!("version {version} of the .npy format")),
        };
        file.read_at(8, &mut length)?;
        let header_start = 8 + length.len() as u64;
        let header_len = Endian::Little.unsigned(&length);
        let mut header = vec![0; header_len.min(MAX_HEADER) as usize];
        file.read_at(header_start, &mut header)?;
        let header = String::from_utf8_lossy(&header).replace('"', "'");
        // The header is a Python dictionary with three fixed keys.
        let value = |key: &str| {
            let after = header
                .split_once(&format!("'{key}'"))
                .and_then(|(_, rest)| rest.trim_start().strip_prefix(':'));
            after.map(str::trim_start).ok_or_else(|| invalid!("its header has no `{key}`"))
        };
        let enclosed = |text: &str, open: char, close: char| {
            Some(text.strip_prefix(open)?.split_once(close)?.0.to_owned())
        };

        let sample_type = match enclosed(value("descr")?, '\'', '\'') {
            Some(descr) => dtype::parse(&descr).ok_or_else(|| format!("NumPy's type `{descr}`")),
            None => Err("an array of records".into()),
        };
        let shape =
            enclosed(value("shape")?, '(', ')').ok_or_else(|| invalid!("its shape is not a tuple"))?;
        Ok(Self {
            shape: numbers("the shape", &shape.replace([',', 'L'], " "))?,
            sample_type,
            is_fortran: value("fortran_order")?.starts_with("True"),
            data_start: header_start + header_len,
        })
    }

    /// How long the file has to be.
    pub fn file_len(&self) -> Result<u64> {
        let (sample_type, _) = self.sample_type.clone().map_err(Fault::Unsupported)?;
        Ok(self.data_start + byte_len(&self.shape, sample_type)?)
    }

    pub fn variable(mut self, file: Box<dyn Bytes>) -> Result<Variable> {
        let (sample_type, endian) = self.sample_type.map_err(Fault::Unsupported)?;
        let dimensions = self.shape.iter().copied().map(Dimension::unnamed).collect();
        if self.is_fortran {
            self.shape.reverse();
        }
        let array = Strided::packed(file, self.data_start, &self.shape, sample_type, endian)?;
        Ok(Variable::new(dimensions, sample_type, if self.is_fortran { array.transposed() } else { array }))
    }
}
