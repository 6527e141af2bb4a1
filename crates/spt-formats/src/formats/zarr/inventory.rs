//! Finding the images and arrays of a store.
//!
//! A server lists no folders. There the metadata must name what is inside a group, or else the user.

use super::node::{Node, read_json};
use super::ome;
use crate::fault::{Result, invalid};
use crate::text::joined;
use serde_json::Value;
use std::collections::HashSet;

/// How far below the root arrays are looked for. It also ends a loop of links.
const MAX_DEPTH: usize = 8;
/// How many of bioformats2raw's numbered images are looked for on a server. `--var` reaches the others.
const NUMBERED_IMAGES: usize = 8;

#[derive(Default)]
pub(super) struct Inventory {
    pub images: Vec<Node>,
    /// Those that are in no image.
    pub arrays: Vec<Node>,
    visited: HashSet<String>,
}

impl Inventory {
    /// Everything under `root`. If it cannot be listed, the path that is `wanted` is looked into.
    pub fn of(root: Node, wanted: Option<&str>) -> Result<Self> {
        let mut inventory = Self::default();
        inventory.visit(root, wanted.map(|path| path.trim_matches('/')), MAX_DEPTH)?;
        Ok(inventory)
    }

    fn visit(&mut self, node: Node, wanted: Option<&str>, depth: usize) -> Result<()> {
        // A node that a list names by its whole path may also be reached through its group.
        if !self.visited.insert(node.name.clone()) {
            return Ok(());
        }
        if node.is_array() {
            self.arrays.push(node);
            return Ok(());
        }
        if depth == 0 {
            return Ok(());
        }
        let is_image = ome::is_image(&node);
        let children = match node.store().children(&node.name)? {
            Some(mut names) => {
                names.retain(|name| !is_image || name.ends_with("labels"));
                node.children(&names)?
            }
            None if is_image => {
                node.prefetch(&ome::level_paths(&node));
                node.children(&["labels".into()])?
            }
            None => unlisted_children(&node, wanted)?,
        };
        self.images.extend(is_image.then_some(node));
        children.into_iter().try_for_each(|child| self.visit(child, wanted, depth - 1))
    }
}

/// The texts in a JSON list, or the paths of the objects in it.
fn paths(list: &Value) -> Vec<String> {
    let path = |item: &Value| item.as_str().or(item["path"].as_str()).map(str::to_owned);
    list.as_array().into_iter().flatten().filter_map(path).collect()
}

/// The nodes in a `group` that is no image and cannot be listed.
fn unlisted_children(group: &Node, wanted: Option<&str>) -> Result<Vec<Node>> {
    let ome = ome::metadata(group);
    let prefix = if group.name.is_empty() { String::new() } else { format!("{}/", group.name) };
    let towards_wanted = wanted.and_then(|path| path.strip_prefix(&prefix)?.split('/').next());
    let mut names = if ome["plate"].is_object() {
        // A plate has thousands of images, too many to fetch just to offer them.
        if wanted.is_none() {
            let wells = joined(paths(&ome["plate"]["wells"]), " ");
            return Err(invalid!(
                "it is a plate; choose an image with --var WELL/0, where the wells are {wells}"
            ));
        }
        Vec::new()
    } else if ome["well"].is_object() {
        paths(&ome["well"]["images"])
    } else if ome["labels"].is_array() {
        paths(&ome["labels"])
    } else if !ome["bioformats2raw.layout"].is_null() {
        (0..NUMBERED_IMAGES).map(|number| number.to_string()).collect()
    } else if group.name.is_empty() {
        consolidated(group)?
    } else {
        Vec::new()
    };
    names.extend(towards_wanted.filter(|&name| !names.iter().any(|known| known == name)).map(Into::into));
    let mut children = group.children(&names)?;
    // An array is not whole without its coordinates.
    let mut helpers: Vec<String> =
        children.iter().filter(|child| child.is_array()).flat_map(helpers_of).collect();
    helpers.sort();
    helpers.dedup();
    helpers.retain(|name| !names.contains(name));
    children.extend(group.children(&helpers)?);
    Ok(children)
}

/// The paths of all nodes under `root`, if its writer listed them, as xarray does. The list may be older than they are.
fn consolidated(root: &Node) -> Result<Vec<String>> {
    let mut paths = root.consolidated.clone();
    if paths.is_empty() {
        let listed = read_json(&**root.store(), ".zmetadata")?;
        let keys = listed["metadata"].as_object().into_iter().flatten().map(|(key, _)| key);
        let nodes = keys.filter_map(|key| key.strip_suffix("/.zarray").or(key.strip_suffix("/.zgroup")));
        paths.extend(nodes.map(str::to_owned));
    }
    paths.sort();
    Ok(paths)
}

/// The names that an `array` gives for its dimensions and its other coordinates.
fn helpers_of(array: &Node) -> Vec<String> {
    let listed = array.attributes["coordinates"].as_str().unwrap_or_default().split_whitespace();
    paths(array.dimension_names()).into_iter().chain(listed.map(Into::into)).collect()
}
