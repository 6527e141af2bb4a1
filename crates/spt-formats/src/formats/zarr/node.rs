//! The groups and arrays of a store, as their JSON describes them.

use super::store::{METADATA, Store, key_in};
use crate::fault::{Fault, Result, invalid};
use crate::text::without_bom;
use serde_json::Value;
use spt_core::SampleType;
use std::sync::Arc;

/// Which files may describe a node. A server is asked for all of them at once.
#[derive(Clone, Copy, PartialEq)]
enum Version {
    Two,
    Three,
    Either,
}

impl Version {
    fn files(self) -> &'static [&'static str] {
        match self {
            Self::Two => &[".zattrs", ".zarray"],
            Self::Three => &["zarr.json"],
            Self::Either => &["zarr.json", ".zattrs", ".zarray", ".zgroup"],
        }
    }
}

pub(super) struct Node {
    store: Arc<dyn Store>,
    /// Its path from the root of the store.
    pub name: String,
    pub attributes: Value,
    /// Everything else about an array, or null in a group.
    pub array: Value,
    /// The paths of the nodes inside it, if version 3 lists them.
    pub consolidated: Vec<String>,
    /// Of the nodes inside it.
    version: Version,
}

/// The JSON at `key`, or null if there is none.
pub(super) fn read_json(store: &dyn Store, key: &str) -> Result<Value> {
    let parse = || {
        let Some(bytes) = store.metadata(key)? else { return Ok(Value::Null) };
        let text = quote_special_numbers(without_bom(str::from_utf8(&bytes).map_err(Fault::corrupt)?));
        let json = serde_json::from_str::<Value>(&text).map_err(Fault::corrupt)?;
        if json.is_object() { Ok(json) } else { Err(Fault::corrupt("it is not a JSON object")) }
    };
    Ok(parse().map_err(|fault: Fault| fault.of(&store.path_of(key)))?)
}

/// Python writes NaN and Infinity bare, which JSON does not allow.
fn quote_special_numbers(text: &str) -> String {
    let mut json = String::new();
    let mut rest = text;
    let mut in_string = false;
    while let Some(c) = rest.chars().next() {
        let special =
            ["NaN", "Infinity", "-Infinity"].into_iter().find(|word| !in_string && rest.starts_with(word));
        let escape = ["\\\\", "\\\""].into_iter().find(|escape| rest.starts_with(escape));
        let piece = special.or(escape).unwrap_or(&rest[..c.len_utf8()]);
        let quote = if special.is_some() { "\"" } else { "" };
        json.extend([quote, piece, quote]);
        in_string ^= c == '"';
        rest = &rest[piece.len()..];
    }
    json
}

impl Node {
    /// Starts fetching what [`Node::root`] reads.
    pub fn prefetch_root(store: &dyn Store) {
        store.prefetch(
            &Vec::from_iter(Version::Either.files().iter().map(|&file| file.into())),
            METADATA,
            true,
        );
    }

    pub fn root(store: Arc<dyn Store>) -> Result<Self> {
        Self::prefetch_root(&*store);
        Self::read(store, String::new(), Version::Either)
    }

    /// What is not there at all reads as an empty group.
    fn read(store: Arc<dyn Store>, name: String, version: Version) -> Result<Self> {
        let read = |file: &str| match version.files().contains(&file) {
            true => read_json(&*store, &key_in(&name, file)),
            false => Ok(Value::Null),
        };
        let (attributes, metadata, own) = match read("zarr.json")? {
            Value::Null => (read(".zattrs")?, read(".zarray")?, Version::Two),
            mut metadata => {
                let attributes = metadata.as_object_mut().and_then(|fields| fields.remove("attributes"));
                (attributes.unwrap_or_default(), metadata, Version::Three)
            }
        };
        let listed = metadata["consolidated_metadata"]["metadata"].as_object();
        Ok(Self {
            consolidated: listed.into_iter().flatten().map(|(path, _)| path.clone()).collect(),
            array: if own == Version::Two || metadata.get("shape").is_some() {
                metadata
            } else {
                Value::Null
            },
            // Only on a server does it cost anything to look for both.
            version: if store.window().is_some() && version == Version::Either { own } else { version },
            store,
            name,
            attributes,
        })
    }

    pub fn store(&self) -> &Arc<dyn Store> {
        &self.store
    }

    /// Starts fetching the nodes at `paths` inside this one.
    pub fn prefetch(&self, paths: &[String]) {
        let files =
            |path| self.version.files().iter().map(move |file| key_in(&key_in(&self.name, path), file));
        let keys: Vec<String> = paths.iter().map(String::as_str).flat_map(files).collect();
        self.store.prefetch(&keys, METADATA, false);
    }

    pub fn child(&self, path: &str) -> Result<Self> {
        Self::read(self.store.clone(), key_in(&self.name, path), self.version)
    }

    /// The nodes at `paths` inside this one.
    pub fn children(&self, paths: &[String]) -> Result<Vec<Self>> {
        self.prefetch(paths);
        paths.iter().map(|path| self.child(path)).collect()
    }

    pub fn is_array(&self) -> bool {
        !self.array.is_null()
    }

    /// A list, or null. In version 2 it is xarray's convention.
    pub fn dimension_names(&self) -> &Value {
        self.attributes.get("_ARRAY_DIMENSIONS").unwrap_or(&self.array["dimension_names"])
    }

    pub fn shape(&self) -> Result<Vec<usize>> {
        serde_json::from_value(self.array["shape"].clone())
            .map_err(|_| invalid!("`{}` is not an array with a shape", self.name))
    }

    /// The type of the samples, or what it is that cannot be read.
    pub fn sample_type(&self) -> Result<SampleType, String> {
        let name = &self.array["data_type"];
        let code = &self.array["dtype"];
        let known = match (name.as_str(), code.as_str()) {
            (Some("bool"), _) => Some(SampleType::U8),
            (Some(name), _) => name.parse().ok(),
            (_, code) => code.and_then(crate::dtype::parse).map(|(sample_type, _)| sample_type),
        };
        known.ok_or_else(|| format!("Zarr's type {}", if name.is_null() { code } else { name }))
    }
}
