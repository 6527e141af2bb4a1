//! Zarr 2 and 3: OME-Zarr images, xarray's data sets, and plain arrays.

mod node;
mod ome;

use crate::array::Array;
use crate::cf::{self, Attributes, Container, Entry};
use crate::fault::{Result, invalid};
use crate::options::InputOptions;
use crate::variable::Variable;
use base64::Engine;
use node::Node;
use serde_json::Value;
use std::path::Path;

/// How far below the root arrays are looked for. It also ends a loop of links.
const MAX_DEPTH: usize = 8;

pub(super) fn open(path: &Path, options: &InputOptions) -> Result<Variable> {
    if !super::is_zarr(path) {
        return Err(invalid!("it has no zarr.json, .zarray or .zgroup"));
    }
    let root = Node::read(path.to_owned(), String::new())?;
    let (globals, lone) = (attributes(&root.attributes), root.is_array());
    let (mut images, mut arrays) = (Vec::new(), Vec::new());
    collect(root, MAX_DEPTH, &mut images, &mut arrays)?;
    if !images.is_empty() {
        return ome::open(&images, options.variable.as_deref());
    }
    let entries = arrays.iter().map(entry).collect::<Result<Vec<_>>>()?;
    let array =
        |index: usize, sample_type| Ok(Box::new(arrays[index].samples(sample_type)?) as Box<dyn Array>);
    let wanted = if lone { Some("") } else { options.variable.as_deref() };
    let mut variable = Container { entries: &entries, attributes: &globals, array: &array }.open(wanted)?;
    if lone {
        (variable.findings.variable, variable.findings.offered) = (None, Vec::new());
    }
    Ok(variable)
}

/// Finds the OME images under `node`, and the arrays that are in none.
fn collect(node: Node, depth: usize, images: &mut Vec<Node>, arrays: &mut Vec<Node>) -> Result<()> {
    if node.is_array() {
        arrays.push(node);
    } else if depth > 0 {
        let image = ome::is_image(&node);
        let children = node.children()?.into_iter().filter(|child| !image || child.name.ends_with("labels"));
        images.extend(image.then_some(node));
        for child in children {
            collect(child, depth - 1, images, arrays)?;
        }
    }
    Ok(())
}

fn entry(node: &Node) -> Result<Entry> {
    let version_2_names = &node.attributes["_ARRAY_DIMENSIONS"];
    let names = if version_2_names.is_null() { &node.array["dimension_names"] } else { version_2_names };
    let name = |d: usize| names[d].as_str().unwrap_or_default().to_owned();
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
