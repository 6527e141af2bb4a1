//! Samples with no header.

use crate::array::{Strided, byte_len};
use crate::bytes::DataFile;
use crate::endian::Endian;
use crate::fault::{Result, invalid};
use crate::options::{RawLayout, Role};
use crate::text::joined;
use crate::variable::{Dimension, Variable, shape_of};

pub(super) fn open(file: DataFile, layout: &RawLayout) -> Result<Variable> {
    let RawLayout { ref sizes, sample_type, big_endian, skip } = *layout;
    let roles = [Role::X, Role::Y, Role::Z, Role::Time, Role::Channel];
    let dimensions: Vec<_> =
        roles.into_iter().zip(sizes).rev().map(|(role, &len)| Dimension::new(role, len)).collect();
    let shape = shape_of(&dimensions);
    let needed = byte_len(&shape, sample_type)?.saturating_add(skip);
    if needed != file.len() {
        let sizes = joined(sizes, "x");
        let found = file.len();
        return Err(invalid!("it has {found} bytes, but --raw {sizes}:{sample_type} needs {needed}"));
    }
    let array = Strided::packed(Box::new(file), skip, &shape, sample_type, Endian::big_if(big_endian))?;
    Ok(Variable::new(dimensions, sample_type, array))
}
