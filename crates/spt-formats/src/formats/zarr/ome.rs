//! OME-Zarr up to 0.5: axes, scales, channels and the levels of a pyramid.

use super::chunks::Chunks;
use super::node::Node;
use super::stopped;
use crate::axes::role_of_name;
use crate::carried;
use crate::fault::{Fault, Result, invalid, unsupported};
use crate::image_label;
use crate::options::Role;
use crate::units::unify_lengths;
use crate::variable::{COLOUR_NAMES, Dimension, Variable, VariableSummary, choose};
use serde_json::Value;
use spt_core::Channel;

/// The OME metadata of a group, which 0.5 moved under a key of its own.
pub(super) fn metadata(group: &Node) -> &Value {
    group.attributes.get("ome").unwrap_or(&group.attributes)
}

fn multiscale(group: &Node) -> &Value {
    &metadata(group)["multiscales"][0]
}

pub(super) fn is_image(group: &Node) -> bool {
    multiscale(group)["datasets"][0]["path"].is_string()
}

/// Where the levels of an image are, from the finest on.
pub(super) fn level_paths(image: &Node) -> Vec<String> {
    let datasets = multiscale(image)["datasets"].as_array().into_iter().flatten();
    datasets.map(|dataset| dataset["path"].as_str().unwrap_or_default().to_owned()).collect()
}

/// One resolution of one image.
struct Level<'a> {
    image: &'a Node,
    /// 0 is the finest.
    number: usize,
    array: Node,
    dimensions: Vec<Dimension>,
}

/// The level that is `wanted`, or the finest of the image that is, with the coarser ones as its levels.
pub(super) fn open(images: &[Node], wanted: Option<&str>) -> Result<Variable> {
    let mut levels = Vec::new();
    for image in images {
        for (number, path) in level_paths(image).iter().enumerate() {
            let dataset = &multiscale(image)["datasets"][number];
            let array = image.child(path)?;
            // A writer that was stopped may not have come to the smaller copies.
            if number > 0 && !array.is_array() {
                continue;
            }
            levels.push(Level {
                image,
                number,
                dimensions: dimensions(multiscale(image), dataset, &array)?,
                array,
            });
        }
    }
    let offered: Vec<_> = levels.iter().map(Level::summary).collect();
    let choice = match wanted {
        Some(name) => match levels.iter().position(|level| level.image.name == name.trim_matches('/')) {
            Some(finest) => finest,
            None => choose(&offered, wanted)?,
        },
        None => {
            let is_label =
                |image: &Node| images.len() > 1 && image.name.split('/').any(|part| part == "labels");
            let finest: Vec<_> =
                (0..levels.len()).filter(|&i| levels[i].number == 0 && !is_label(levels[i].image)).collect();
            finest[choose(&finest.iter().map(|&i| offered[i].clone()).collect::<Vec<_>>(), None)?]
        }
    };
    let coarser = levels[choice + 1..].iter().take_while(|level| level.number > 0);
    let mut variable = levels[choice].with_copies(coarser)?.chosen(offered, choice);
    variable.findings.format = "OME-Zarr";
    Ok(variable)
}

impl Level<'_> {
    fn summary(&self) -> VariableSummary {
        let dimensions = self.dimensions.iter().map(|d| (d.axis.name.clone(), d.len)).collect();
        VariableSummary { name: self.array.name.clone(), dimensions }
    }

    fn is_label(&self) -> bool {
        self.image.name.split('/').any(|part| part == "labels")
            || metadata(self.image)["image-label"].is_object()
    }

    fn chunks(&self) -> Result<Chunks> {
        Chunks::new(&self.array, self.array.sample_type().map_err(Fault::Unsupported)?)
    }

    /// This level with the `coarser` ones, as far as its steps are whole.
    fn with_copies<'a>(&self, coarser: impl Iterator<Item = &'a Level<'a>>) -> Result<Variable> {
        let chunks = self.chunks()?;
        let time = self.dimensions.iter().position(|dimension| dimension.role == Some(Role::Time));
        // Labels are mostly empty by nature. If a chunk cannot be looked for, reading it will say why.
        let stop = time
            .filter(|_| !self.is_label())
            .and_then(|time| Some((time, stopped::whole_steps(&chunks, time).ok()??)));
        let mut variable = self.variable(chunks)?;
        for level in coarser {
            let chunks = level.chunks()?;
            if stop.map_or(Ok(true), |(time, steps)| stopped::reaches(&chunks, time, steps - 1))? {
                variable.levels.push(level.variable(chunks)?);
            }
        }
        if let Some((time, steps)) = stop {
            let planned = std::mem::replace(&mut variable.dimensions[time].len, steps);
            variable.levels.iter_mut().for_each(|level| level.dimensions[time].len = steps);
            variable.note(format!(
                "only the first {steps} of its {planned} steps are whole, so it seems to have been stopped early, \
                 and the others are left out; the array `{}` in it has them all",
                self.array.name
            ));
        }
        Ok(variable)
    }

    fn variable(&self, chunks: Chunks) -> Result<Variable> {
        let mut variable = Variable::new(self.dimensions.clone(), chunks.sample_type, chunks.into_array()?);
        if let Some(channels) =
            metadata(self.image)["omero"]["channels"].as_array().filter(|list| !list.is_empty())
        {
            variable.channels = channels.iter().map(channel).collect();
        }
        if self.is_label() {
            let role = spt_core::Role::Segments(image_label::parse(&metadata(self.image)["image-label"]));
            variable.channels.iter_mut().for_each(|channel| channel.role = role.clone());
        }
        variable.colour = Some(
            variable.channels.len() >= 3
                && variable.channels.iter().zip(COLOUR_NAMES).all(|(c, name)| c.name == name),
        );
        variable.first_row_on_top = true;
        let pairs = self.image.attributes.as_object().into_iter().flatten();
        variable
            .attributes
            .extend(carried::among(pairs.filter_map(|(key, text)| Some((&key[..], text.as_str()?)))));
        Ok(variable)
    }
}

fn dimensions(multiscale: &Value, dataset: &Value, array: &Node) -> Result<Vec<Dimension>> {
    if multiscale.get("coordinateSystems").is_some() {
        return Err(unsupported!("OME-Zarr after 0.5"));
    }
    let shape = array.shape()?;
    // Before 0.3 there were always these five.
    let axes = multiscale["axes"]
        .as_array()
        .cloned()
        .unwrap_or_else(|| Role::ALL.map(|role| role.to_string().into()).into());
    if axes.len() != shape.len() {
        return Err(invalid!(
            "`{}` has {} dimensions, but its image has {} axes",
            array.name,
            shape.len(),
            axes.len()
        ));
    }
    let lists = [dataset, multiscale].map(|owner| owner["coordinateTransformations"].as_array());
    let transforms: Vec<&Value> = lists.into_iter().flatten().flatten().collect();
    let dimension = |(d, axis): (usize, &Value)| {
        let name = axis.as_str().or(axis["name"].as_str()).unwrap_or_default();
        let role = match axis["type"].as_str() {
            Some("time") => Some(Role::Time),
            Some("channel") => Some(Role::Channel),
            _ => role_of_name(name),
        };
        let mut dimension = Dimension { role, ..Dimension::unnamed(shape[d]) };
        dimension.axis.name = name.to_owned();
        let mut origin = 0.0;
        let mut step = 1.0;
        for transform in &transforms {
            let kind = transform["type"].as_str().unwrap_or_default();
            match (kind, transform[kind][d].as_f64()) {
                ("scale", Some(scale)) => (origin, step) = (origin * scale, step * scale),
                ("translation", Some(shift)) => origin += shift,
                ("identity", _) => {}
                _ => return Err(unsupported!("the coordinate transformation {transform}")),
            }
        }
        if !transforms.is_empty() {
            dimension.space(origin, step, axis["unit"].as_str().unwrap_or_default());
        }
        Ok(dimension)
    };
    let mut dimensions = axes.iter().enumerate().map(dimension).collect::<Result<Vec<_>>>()?;
    unify_lengths(&mut dimensions);
    Ok(dimensions)
}

fn channel(json: &Value) -> Channel {
    let mut channel = Channel::default();
    channel.name = json["label"].as_str().unwrap_or_default().to_owned();
    let rgb =
        json["color"].as_str().and_then(|hex| u32::from_str_radix(hex.trim_start_matches('#'), 16).ok());
    channel.colour = rgb.map(|rgb| [16, 8, 0].map(|shift| f32::from((rgb >> shift) as u8) / 255.0));
    let ends = |low: &str, high: &str| Some([json["window"][low].as_f64()?, json["window"][high].as_f64()?]);
    // The format demands a window, so one that is simply the whole range was nobody's choice.
    channel.window =
        ends("start", "end").filter(|&window| window[0] < window[1] && Some(window) != ends("min", "max"));
    channel
}
