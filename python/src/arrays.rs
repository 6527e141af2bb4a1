//! What `_arrays.py` says of a user's arrays, as the library's external arrays.

use crate::buffer::Buffer;
use crate::job::Caller;
use pyo3::prelude::*;
use pyo3::types::{PySlice, PyTuple};
use spt_volume::core::ReadError;
use spt_volume::formats::{AttributeValue, ExternalArray, ExternalArrays};
use spt_volume::{Error, InputOptions, Volume};
use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

#[derive(FromPyObject)]
enum Attribute {
    Text(String),
    Integers(Vec<i128>),
    Floats(Vec<f64>),
}

#[derive(FromPyObject)]
struct Variable {
    name: String,
    dimensions: Vec<(String, usize)>,
    dtype: String,
    attributes: BTreeMap<String, Attribute>,
    chunks: Option<Vec<usize>>,
    read: Py<PyAny>,
}

#[derive(FromPyObject)]
pub struct Arrays {
    variables: Vec<Variable>,
    attributes: BTreeMap<String, Attribute>,
    chosen: Option<String>,
    fingerprint: Option<u128>,
}

impl Arrays {
    /// The arrays, to be sliced by `caller` for as long as it waits.
    pub fn read_by(self, caller: &Arc<Caller>) -> ExternalArrays {
        ExternalArrays {
            arrays: self.variables.into_iter().map(|variable| variable.read_by(caller.clone())).collect(),
            attributes: values(self.attributes),
            chosen: self.chosen,
            fingerprint: self.fingerprint,
        }
    }
}

pub fn open(arrays: &ExternalArrays, options: &InputOptions) -> Result<Volume, Error> {
    Volume::from_input(&|options| arrays.open(Path::new("array"), options), options)
}

impl Variable {
    fn read_by(self, caller: Arc<Caller>) -> ExternalArray {
        let function = Arc::new(self.read);
        let read = move |ranges: &[Range<usize>]| {
            let function = function.clone();
            let ranges = ranges.to_vec();
            let piece = caller.call(move |py| {
                let slice =
                    |range: &Range<usize>| PySlice::new(py, range.start as isize, range.end as isize, 1);
                let key = PyTuple::new(py, ranges.iter().map(slice))?;
                Buffer::of(&function.bind(py).call1((key,))?)
            });
            Ok(Box::new(piece.ok_or(ReadError::Cancelled)?) as Box<dyn AsRef<[u8]>>)
        };
        ExternalArray {
            name: self.name,
            dimensions: self.dimensions,
            sample_type: self.dtype,
            attributes: values(self.attributes),
            chunk: self.chunks,
            read: Arc::new(read),
        }
    }
}

fn values(attributes: BTreeMap<String, Attribute>) -> BTreeMap<String, AttributeValue> {
    let value = |attribute| match attribute {
        Attribute::Text(text) => AttributeValue::Text(text),
        Attribute::Integers(integers) => AttributeValue::Integers(integers),
        Attribute::Floats(floats) => AttributeValue::Floats(floats),
    };
    attributes.into_iter().map(|(name, attribute)| (name, value(attribute))).collect()
}
