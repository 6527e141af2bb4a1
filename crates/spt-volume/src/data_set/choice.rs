//! Which variables a data set opens: those that it keeps, and those that its expressions use.

use super::catalogue::{Catalogue, Field, File, Location};
use super::expression::Expression;
use super::{DataSet, Heights};
use crate::Error;
use spt_core::Coordinates;
use spt_formats::VariableSummary;
use std::collections::BTreeSet;

/// The variables of a data set, opened.
pub(super) struct Choice {
    pub catalogue: Catalogue,
    /// The channels that are kept, in order.
    pub kept: Vec<Field>,
    /// The variables of the derivations, each by the name that they call it.
    pub used: Vec<(String, Vec<Field>)>,
    pub notes: Vec<String>,
}

/// A mistake in the options for the data set at `location`.
pub(super) fn misfit(location: &Location, cause: impl Into<String>) -> Error {
    Error::Options { name: location.label(), cause: cause.into() }
}

/// The variables of `file` that are on its main grid, and the others. It has none if it is all one volume.
pub(super) fn by_grid(file: &File) -> [Vec<String>; 2] {
    let offered = file.offered();
    let main = VariableSummary::main(offered).map(|main| &offered[main]);
    let (on, off): (Vec<_>, Vec<_>) =
        offered.iter().partition(|own| main.is_some_and(|main| own.shares_grid_with(main)));
    [on, off].map(|variables| variables.into_iter().map(|variable| variable.name.clone()).collect())
}

/// About how many variables and stores `data_set` opens, for them to share its budget.
fn count_parts(files: &[File], data_set: &DataSet) -> usize {
    let formula = files[0].input.as_ref().and_then(|input| input.input.vertical_formula());
    let formula: Option<Expression> = formula.and_then(|formula| formula.expression.parse().ok());
    let mut expressions: Vec<&Expression> = data_set.derive.iter().map(|own| &own.expression).collect();
    match &data_set.heights {
        Some(Heights::Computed(heights)) => expressions.push(heights),
        heights if heights.is_some() || expressions.iter().any(|own| own.differentiates()) => {
            expressions.extend(&formula)
        }
        _ => {}
    }
    let used = expressions.into_iter().flat_map(Expression::variables);
    let names: BTreeSet<&str> = data_set.variables.iter().map(String::as_str).chain(used).collect();
    let count = |(index, file): (usize, &File)| {
        let mut own: BTreeSet<String> =
            names.iter().filter_map(|name| Some(file.variable(name)?.name.clone())).collect();
        let takes_all = if index == 0 { names.contains(DataSet::ALL) } else { own.is_empty() };
        if takes_all || (data_set.variables.is_empty() && data_set.derive.is_empty()) {
            let [on_main_grid, _] = by_grid(file);
            own.extend(on_main_grid);
        }
        own.len().max(1)
    };
    files.iter().enumerate().map(count).sum()
}

impl Choice {
    pub fn new(main: &Location, data_set: &DataSet) -> Result<Self, Error> {
        let named = data_set.variables.first().map(String::as_str);
        let others = data_set.with.iter().map(|path| main.beside(path));
        let files = std::iter::once(main.clone()).chain(others).map(|location| File::new(location, named));
        let files: Vec<File> = files.collect::<Result<_, _>>()?;
        let share = main.options.memory / count_parts(&files, data_set) as u64;
        let catalogue = Catalogue { files, parts: Vec::new(), share };
        let mut choice = Self { catalogue, kept: Vec::new(), used: Vec::new(), notes: Vec::new() };
        choice.keep(data_set)?;
        for (index, derivation) in data_set.derive.iter().enumerate() {
            let is_derived =
                |name: &&str| data_set.derive[..index].iter().any(|earlier| earlier.name == *name);
            let names = derivation.expression.variables().filter(|name| !is_derived(name));
            let found = choice.find_all(names)?;
            choice.used.extend(found);
        }
        Ok(choice)
    }

    /// Those of `names` that are variables. The others are left for the expression to explain.
    pub fn find_all<'a>(
        &mut self,
        names: impl Iterator<Item = &'a str>,
    ) -> Result<Vec<(String, Vec<Field>)>, Error> {
        let found = |name: &str| Ok(self.catalogue.find(name)?.map(|fields| (name.to_owned(), fields)));
        names.map(found).filter_map(Result::transpose).collect()
    }

    fn keep(&mut self, data_set: &DataSet) -> Result<(), Error> {
        if data_set.variables.is_empty() && !data_set.derive.is_empty() {
            return Ok(());
        }
        if data_set.variables.is_empty() {
            match self.catalogue.files[0].main.has_separate_variables() {
                true => self.keep_main_grid(0)?,
                false => self.kept = self.catalogue.open(0, None)?,
            }
        }
        for name in &data_set.variables {
            match self.catalogue.find(name)? {
                Some(fields) => self.kept.extend(fields),
                None if name == DataSet::ALL => self.keep_main_grid(0)?,
                None => {
                    let cause =
                        format!("it has no variable `{name}`; --var takes all, {}", self.catalogue.choices());
                    return Err(misfit(&self.catalogue.files[0].location, cause));
                }
            }
        }
        // A further file is taken whole, unless its variables are picked by name.
        for file in 1..self.catalogue.files.len() {
            if !self.kept.iter().any(|field| self.catalogue.parts[field.part].file == file) {
                self.keep_main_grid(file)?;
            }
        }
        let mut seen = Vec::new();
        self.kept.retain(|field| {
            seen.push(*field);
            !seen[..seen.len() - 1].contains(field)
        });
        Ok(())
    }

    fn keep_main_grid(&mut self, file: usize) -> Result<(), Error> {
        let [on, off] = by_grid(&self.catalogue.files[file]);
        if on.is_empty() {
            self.kept.extend(self.catalogue.open(file, None)?);
        }
        for name in on {
            self.kept.extend(self.catalogue.open(file, Some(&name))?);
        }
        if !off.is_empty() {
            let label = self.catalogue.files[file].location.label();
            self.notes.push(format!(
                "these variables of {label} are not on its main grid, and are left out: {}",
                off.join(", ")
            ));
        }
        Ok(())
    }

    /// The expression for the true heights of the variables so far, and its units, if their file has one.
    pub fn vertical_formula(&self) -> Option<(&str, &'static str)> {
        let mut inputs = self.catalogue.parts.iter().filter_map(|part| part.volume.input());
        inputs.find_map(|input| input.input.vertical_formula()).map(|own| (&*own.expression, own.units))
    }

    /// Whether derivatives along z would be by the number of a level.
    pub fn would_differentiate_by_level(data_set: &DataSet, z: &Coordinates) -> bool {
        *z == Coordinates::Index && data_set.derive.iter().any(|own| own.expression.differentiates())
    }
}
