//! XDMF 2 and 3, on regular and rectilinear grids.

mod document;
mod grids;
mod item;
mod xpath;

use super::hdf5::{note_of_gaps, stack, time_dimension};
use super::lattice::{Geometry, IDENTITY, Sites};
use crate::bytes::DataFile;
use crate::fault::{Result, invalid, unsupported};
use crate::options::InputOptions;
use crate::variable::{Variable, VariableSummary, choose, shape_of};
use document::Walk;
use grids::{Attribute, Run, Step, runs_in};
use item::Files;
use std::collections::HashSet;

/// An attribute that can be chosen.
struct Offer {
    run: usize,
    name: String,
    on_cells: bool,
}

impl Offer {
    fn of<'a>(&self, step: &'a Step) -> Option<&'a Attribute> {
        step.attributes
            .iter()
            .find(|attribute| attribute.name == self.name && attribute.on_cells == self.on_cells)
    }
}

pub(super) fn open(file: DataFile, options: &InputOptions) -> Result<Variable> {
    let files = Files::new(&options.scratch);
    let walk = Walk::default();
    let mut runs = Vec::new();
    walk.read(&file, "/Xdmf", &mut |root| {
        runs.extend(root.children("Domain", |domain| runs_in(domain, &files))?.into_iter().flatten());
        Ok(())
    })?;
    let (offers, offered): (Vec<Offer>, Vec<VariableSummary>) = offers(&runs).into_iter().unzip();
    if let (true, Some(feature)) = (offers.is_empty(), runs.iter().find_map(|run| run.unsupported.as_ref())) {
        return Err(unsupported!("{feature}"));
    }
    let choice = choose(&offered, options.variable.as_deref())?;
    let offer = offers.into_iter().nth(choice).expect("it was offered");
    let mut steps = runs.swap_remove(offer.run).steps;
    let all = steps.len();
    steps.retain(|step| offer.of(step).is_some());

    let mut variable = at_step(&steps[0], &offer, &files)?.chosen(offered, choice);
    variable.findings.may_be_vector = true;
    let mut moves = false;
    for (number, step) in steps.iter().enumerate().skip(1) {
        let other = at_step(step, &offer, &files)?;
        if shape_of(&other.dimensions) != shape_of(&variable.dimensions)
            || other.sample_type != variable.sample_type
        {
            return Err(invalid!(
                "`{}` has another shape or type at step {number} than at the first",
                offer.name
            ));
        }
        moves |= other.dimensions.iter().zip(&variable.dimensions).any(|(a, b)| a.axis != b.axis);
    }
    if moves {
        variable.note("its grid moves with time; that of the first step is used");
    }
    variable.findings.notes.extend(note_of_gaps(all - steps.len(), all, &format!("`{}`", offer.name)));
    variable.findings.files = walk.files.take().union(&files.opened()).cloned().collect();
    let time = time_dimension(steps.iter().map(|step| step.time), "");
    stack(&mut variable, vec![time], move |step| Ok(at_step(&steps[step], &offer, &files)?.array))?;
    Ok(variable)
}

/// The attributes of all steps. With several grids, each name starts with its grid's.
fn offers(runs: &[Run]) -> Vec<(Offer, VariableSummary)> {
    let has_attributes = |run: &Run| run.steps.iter().any(|step| !step.attributes.is_empty());
    let usable: Vec<_> =
        runs.iter().enumerate().filter(|(_, run)| run.unsupported.is_none() && has_attributes(run)).collect();
    let mut found = Vec::new();
    for &(index, run) in &usable {
        let is_unique =
            !run.name.is_empty() && usable.iter().filter(|(_, other)| other.name == run.name).count() == 1;
        let grid = match (usable.len(), is_unique) {
            (1, _) => String::new(),
            (_, true) => format!("{}/", run.name),
            (_, false) => format!("{index}/"),
        };
        let mut seen = HashSet::new();
        for step in &run.steps {
            for Attribute { name, on_cells, .. } in
                step.attributes.iter().filter(|a| seen.insert((&a.name, a.on_cells)))
            {
                // Nodes and cells may each have an attribute of the same name.
                let has_twin =
                    *on_cells && step.attributes.iter().any(|other| other.name == *name && !other.on_cells);
                let shape = Sites { points: step.points, on_cells: *on_cells }.shape();
                let dimensions = ["z", "y", "x"].map(String::from).into_iter().zip(shape).collect();
                let summary = VariableSummary {
                    name: format!("{grid}{}{name}", if has_twin { "cells/" } else { "" }),
                    dimensions,
                };
                found.push((Offer { run: index, name: name.clone(), on_cells: *on_cells }, summary));
            }
        }
    }
    found
}

fn at_step(step: &Step, offer: &Offer, files: &Files) -> Result<Variable> {
    let Attribute { name, on_cells, item } = offer.of(step).expect("other steps were left out");
    let sites = Sites { points: step.points, on_cells: *on_cells };
    let (sample_type, stored) = item.outline(files)?;
    let mut variable =
        sites.field(sites.components(&stored), sample_type, |shape| item.array(files, shape))?;
    variable.channels[0].name.clone_from(name);
    sites.place(&mut variable, geometry(step, files)?);
    Ok(variable)
}

fn geometry(step: &Step, files: &Files) -> Result<Geometry> {
    let mut lists = step.placing.iter().map(|item| item.values(files)).collect::<Result<Vec<_>>>()?;
    let Step { points, rank, .. } = *step;
    match (step.geometry.as_str(), &lists[..]) {
        ("origin_dxdydz" | "origin_dxdy", [origin, spacing])
            if [origin, spacing].iter().all(|list| (rank..=3).contains(&list.len())) =>
        {
            // Despite the name, both are slowest first, as the Dimensions are.
            let xyz = |list: &[f64], default: f64| {
                [0, 1, 2].map(|a| list.iter().rev().nth(a).copied().unwrap_or(default))
            };
            Ok(Geometry::regular(&xyz(origin, 0.0), &xyz(spacing, 1.0), &IDENTITY, [0.0; 3]))
        }
        ("vxvyvz" | "vxvy", _) if (rank..=3).contains(&lists.len()) => {
            lists.resize(3, vec![0.0]);
            for (list, (points, axis)) in lists.iter().zip(points.into_iter().zip(["x", "y", "z"])) {
                if list.len() != points {
                    return Err(invalid!(
                        "it has {} coordinates along {axis} for {points} points",
                        list.len()
                    ));
                }
            }
            Ok(Geometry::Rectilinear(lists.try_into().expect("there are three")))
        }
        ("origin_dxdydz" | "origin_dxdy" | "vxvyvz" | "vxvy", _) => {
            Err(invalid!("its <Geometry> lacks some of its numbers"))
        }
        (other, _) => Err(unsupported!("XDMF's geometry {}", other.to_uppercase())),
    }
}
