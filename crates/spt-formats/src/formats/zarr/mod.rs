//! Zarr 2 and 3: OME-Zarr images, xarray's data sets, and plain arrays.

mod chunks;
mod inventory;
mod node;
mod ome;
mod shards;
mod stopped;
mod store;

use crate::array::Array;
use crate::bytes::Archive;
use crate::cf::{self, Attributes, Container, Entry};
use crate::fault::{Result, invalid};
use crate::options::InputOptions;
use crate::variable::Variable;
use base64::Engine;
use chunks::Chunks;
use inventory::Inventory;
use node::{Node, read_json};
use serde_json::Value;
use std::path::Path;
use std::sync::Arc;
use store::{Folder, MARKERS, Server, Store, Zipped};

/// Whether a server has an array or a group at `url`. It takes one round trip, which opening it then saves.
pub(super) fn is_at(url: &Path) -> bool {
    Server::new(url).is_ok_and(|server| has_root(&server).unwrap_or(false))
}

fn has_root(server: &Server) -> Result<bool> {
    Node::prefetch_root(server);
    for marker in MARKERS {
        if !read_json(server, marker)?.is_null() {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Whether the member of an archive that is called `name` belongs to a store.
pub(super) fn is_marker(name: &str) -> bool {
    Zipped::is_marker(name)
}

/// A folder or a URL.
pub(super) fn open(path: &Path, options: &InputOptions) -> Result<Variable> {
    let absent = "it has no zarr.json, .zarray or .zgroup";
    if spt_io::is_url(path) {
        let server = Server::new(path)?;
        if !has_root(&server)? {
            return Err(invalid!("{absent}: {}", server.refusal_of(MARKERS[0])));
        }
        open_store(Arc::new(server), options)
    } else if super::is_zarr(path) {
        open_store(Arc::new(Folder::new(path)), options)
    } else {
        Err(invalid!("{absent}"))
    }
}

/// The store in an archive, whose `markers` are the members that [`is_marker`] picks.
pub(super) fn open_zipped(archive: Archive, markers: &[String], options: &InputOptions) -> Result<Variable> {
    let mut variable = open_store(Arc::new(Zipped::new(archive, markers)), options)?;
    variable.findings.format =
        if variable.findings.format.is_empty() { "zipped Zarr" } else { "zipped OME-Zarr" };
    Ok(variable)
}

fn open_store(store: Arc<dyn Store>, options: &InputOptions) -> Result<Variable> {
    let root = Node::root(store.clone())?;
    let globals = attributes(&root.attributes);
    let lone = root.is_array();
    let Inventory { images, arrays, .. } = Inventory::of(root, options.variable.as_deref())?;
    if !images.is_empty() {
        return ome::open(&images, options.variable.as_deref());
    }
    if arrays.is_empty() && store.children("")?.is_none() {
        return Err(match &options.variable {
            Some(name) => invalid!("it has no variable `{name}`"),
            None => {
                invalid!("its metadata does not list its arrays, and a server cannot; name one with --var")
            }
        });
    }
    let entries = arrays.iter().map(entry).collect::<Result<Vec<_>>>()?;
    let array = |index: usize, sample_type| -> Result<Box<dyn Array>> {
        Ok(Box::new(Chunks::new(&arrays[index], sample_type)?.into_array()?))
    };
    let wanted = if lone { Some("") } else { options.variable.as_deref() };
    let mut variable = Container { entries: &entries, attributes: &globals, array: &array }.open(wanted)?;
    if lone {
        variable.findings.variable = None;
        variable.findings.offered = Vec::new();
    }
    Ok(variable)
}

fn entry(node: &Node) -> Result<Entry> {
    let version_2_names = &node.attributes["_ARRAY_DIMENSIONS"];
    let name = |d: usize| node.dimension_names()[d].as_str().unwrap_or_default().to_owned();
    let mut attributes = attributes(&node.attributes);
    // In Zarr a fill value is only what unwritten chunks hold, but xarray keeps `_FillValue` there in version 2.
    let fill = match node.array["zarr_format"] == 2 && !version_2_names.is_null() {
        true => value(&node.array["fill_value"]),
        false => float_in_base64(&node.attributes["_FillValue"]),
    };
    attributes.extend(fill.map(|fill| ("_FillValue".to_owned(), fill)));
    Ok(Entry {
        name: node.name.clone(),
        dimensions: node.shape()?.into_iter().enumerate().map(|(d, len)| (name(d), len)).collect(),
        sample_type: node.sample_type(),
        attributes,
        prefilled: false,
    })
}

/// How xarray writes the `_FillValue` of floats in version 3.
fn float_in_base64(json: &Value) -> Option<cf::Value> {
    let bytes = base64::engine::general_purpose::STANDARD.decode(json.as_str()?).ok()?;
    Some(cf::Value::Floats(vec![f64::from_le_bytes(bytes.try_into().ok()?)]))
}

fn attributes(json: &Value) -> Attributes {
    json.as_object()
        .into_iter()
        .flatten()
        .filter_map(|(name, json)| Some((name.clone(), value(json)?)))
        .collect()
}

fn value(json: &Value) -> Option<cf::Value> {
    if let Some(text) = json.as_str() {
        return Some(cf::Value::Text(text.to_owned()));
    }
    let list = json.as_array().map_or(std::slice::from_ref(json), Vec::as_slice);
    let integers = list.iter().map(|number| number.as_number()?.as_i128()).collect::<Option<_>>();
    integers
        .map(cf::Value::Integers)
        .or_else(|| list.iter().map(Value::as_f64).collect::<Option<_>>().map(cf::Value::Floats))
}
