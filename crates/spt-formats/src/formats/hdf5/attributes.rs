//! The attributes of groups and data sets.

use super::numbers::NumberType;
use crate::cf::{Attributes, Value};
use crate::endian::Endian;
use crate::fault::{Result, invalid};
use hdf5_reader::error::Error;
use hdf5_reader::{Attribute, ByteOrder, Datatype, RawAttribute, StringSize};
use spt_core::SampleType;

/// The attributes that are text or numbers. Several texts are lines of one.
#[derive(Default)]
pub(super) struct Tags(pub Attributes);

impl Tags {
    /// `raw` gives the same `list` with whole datatype messages, at the cost of parsing it again. That is done
    /// for numbers of an unusual size, and if the `owner_is_unusual`, since its fill value has its type.
    pub fn of(
        list: &[Attribute],
        owner_is_unusual: bool,
        raw: impl FnOnce() -> Result<Vec<RawAttribute>, Error>,
    ) -> Self {
        let is_unusual = |attribute: &Attribute| match assumed_type(&attribute.datatype) {
            Some(Some(number)) => number.sample_type == SampleType::F16,
            Some(None) => true,
            None => false,
        };
        let needs_raw = owner_is_unusual || list.iter().any(is_unusual);
        let raw = if needs_raw { raw().unwrap_or_default() } else { Vec::new() };
        let value = |(index, attribute): (usize, &Attribute)| {
            let number = match raw.get(index).filter(|raw| raw.name() == attribute.name) {
                Some(raw) => NumberType::parse(raw.raw_datatype()).ok(),
                None => assumed_type(&attribute.datatype).flatten(),
            };
            let value = match number {
                Some(number) => numbers(number, &attribute.raw_data),
                None => Value::Text(text(attribute)?),
            };
            Some((attribute.name.clone(), value))
        };
        Self(list.iter().enumerate().filter_map(value).collect())
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub fn text(&self, name: &str) -> &str {
        if let Some(Value::Text(text)) = self.0.get(name) { text.trim() } else { "" }
    }

    /// The numbers in an attribute, which may have them as text.
    pub fn numbers(&self, name: &str) -> Vec<f64> {
        match self.0.get(name) {
            Some(Value::Floats(floats)) => floats.clone(),
            Some(Value::Integers(integers)) => integers.iter().map(|&integer| integer as f64).collect(),
            _ => crate::text::numbers(name, self.text(name)).unwrap_or_default(),
        }
    }

    pub fn number(&self, name: &str) -> Option<f64> {
        if let [only] = self.numbers(name)[..] { Some(only).filter(|only| only.is_finite()) } else { None }
    }

    /// As many numbers as `default` has, which stands in if the attribute is absent.
    pub fn numbers_or(&self, name: &str, default: &[f64]) -> Result<Vec<f64>> {
        let found = if self.has(name) { self.numbers(name) } else { default.to_vec() };
        match found.len() == default.len() && found.iter().all(|number| number.is_finite()) {
            true => Ok(found),
            false => Err(invalid!("its attribute {name} is {found:?}, and needs {} numbers", default.len())),
        }
    }
}

/// For a type of number, the usual type of its size, if there is one.
fn assumed_type(datatype: &Datatype) -> Option<Option<NumberType>> {
    let (kind, size, order) = match *datatype {
        Datatype::FixedPoint { size, signed, byte_order } => {
            (if signed { 'i' } else { 'u' }, size, byte_order)
        }
        Datatype::FloatingPoint { size, byte_order } => ('f', size, byte_order),
        Datatype::Enum { ref base, .. } => return assumed_type(base),
        _ => return None,
    };
    let endian = Endian::big_if(order == ByteOrder::BigEndian);
    Some(
        crate::dtype::parse(&format!("{kind}{size}"))
            .map(|(sample_type, _)| NumberType::plain(sample_type, endian)),
    )
}

fn numbers(number: NumberType, bytes: &[u8]) -> Value {
    let stored = bytes.chunks_exact(number.size);
    match number.sample_type.is_float() {
        true => Value::Floats(stored.map(|bytes| number.sample(bytes).to_f64()).collect()),
        false => Value::Integers(stored.filter_map(|bytes| number.integer(bytes)).collect()),
    }
}

fn text(attribute: &Attribute) -> Option<String> {
    // Imaris keeps a text as an array of its bytes, in UTF-8 or Latin-1.
    if let Datatype::String { size: StringSize::Fixed(1), .. } = attribute.datatype {
        let bytes = attribute.raw_data.split(|&byte| byte == 0).next()?;
        let latin = |_| bytes.iter().map(|&byte| char::from(byte)).collect();
        return Some(str::from_utf8(bytes).map_or_else(latin, str::to_owned));
    }
    Some(attribute.read_strings().ok()?.join("\n"))
}
