//! Whole data sets: several variables and files as channels, derived fields, true heights and resampling.
//!
//! Each is a [`Source`](spt_core::Source) that computes the boxes that it is asked for, so the result is a [`Volume`]
//! like any other.

mod alignment;
mod blend;
mod catalogue;
mod choice;
mod composition;
mod expression;
mod heights;
mod joined;
mod levels;
mod matrix;
mod options;
mod reading;
mod resampled;
mod scenes;

pub use catalogue::Open;
pub use expression::Expression;
pub use options::{DataSet, Derivation, Heights, Resample};

use crate::{BuildOptions, Error, ErrorKind, InputOptions, Selection, Task, Volume};
use catalogue::{File, Location};
use spt_core::{Coordinates, ReadError};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// The attribute that lists the derivations that a volume was made with, one a line.
const DERIVED: &str = "derived_fields";
/// The attribute that says which true heights it is at.
const HEIGHTS: &str = "true_heights";

/// What a volume was opened from.
pub(crate) struct Origin {
    main: Location,
    data_set: DataSet,
    /// The channels that are staggered in their file, and averaged here.
    averaged: Vec<usize>,
    notes: Vec<String>,
}

/// A variable that a volume can be [reopened](Volume::reopened) with.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct VariableDescription {
    /// What [`DataSet::variables`] and expressions call it.
    pub name: String,
    /// Its units, or empty if they are not known without opening it.
    pub units: String,
    /// Whether [`DataSet::ALL`] takes it.
    pub is_on_main_grid: bool,
}

/// Opens `main` as `data_set` says.
fn open(main: Location, data_set: &DataSet) -> Result<Volume, Error> {
    // The name of a variable may have commas in it, or be `all`.
    let name = Some(data_set.variables.join(",")).filter(|name| !name.is_empty());
    if !(DataSet { variables: Vec::new(), ..data_set.clone() }).is_plain() {
        return composition::compose(&main, data_set);
    }
    let plain = main.open_variable(name.as_deref());
    match plain {
        Ok(mut volume) => {
            let notes = volume.notes();
            let data_set = DataSet { variables: name.into_iter().collect(), ..DataSet::default() };
            volume
                .origin
                .get_or_insert_with(|| Arc::new(Origin { main, data_set, averaged: Vec::new(), notes }));
            Ok(volume)
        }
        Err(error) if data_set.is_plain() && name.as_deref() != Some(DataSet::ALL) => {
            // A store has no variables but has channels, and our exports say that their variables belong together.
            let opens_otherwise = matches!(error.kind(), ErrorKind::InvalidData)
                && File::new(main.clone(), None).is_ok_and(|file| match &name {
                    None => file.main.has_separate_variables(),
                    Some(name) => file.input.is_none() || !file.channels(name).is_empty(),
                });
            if opens_otherwise { composition::compose(&main, data_set) } else { Err(error) }
        }
        Err(_) => composition::compose(&main, data_set),
    }
}

impl Volume {
    /// Opens one store or the files of one input as [`Volume::open_with`] does, and makes a `data_set` of them.
    ///
    /// No voxel is read, but for three steps of the true heights if their levels have to be chosen.
    ///
    /// # Errors
    /// As [`Volume::open_with`], and [`Error::Options`] for a name, an expression or a grid that does not fit. That
    /// lists the choices, or points at the place.
    pub fn open_data_set(
        paths: &[PathBuf],
        options: &InputOptions,
        data_set: &DataSet,
    ) -> Result<Self, Error> {
        open(Location::of_paths(paths, options), &with_variable_of(options, data_set))
    }

    /// As [`Volume::open_data_set`], for variables that may be in no file. `open_variable` opens the one that its
    /// options name, as with [`Volume::from_input`]. `names` are what messages call them all.
    ///
    /// # Errors
    /// As [`Volume::open_data_set`].
    pub fn from_variables(
        names: &[PathBuf],
        open_variable: Arc<Open>,
        options: &InputOptions,
        data_set: &DataSet,
    ) -> Result<Self, Error> {
        let main = Location { open: open_variable, ..Location::of_paths(names, options) };
        open(main, &with_variable_of(options, data_set))
    }

    /// What the volume was opened as.
    pub fn data_set(&self) -> DataSet {
        self.origin.as_ref().map(|origin| origin.data_set.clone()).unwrap_or_default()
    }

    /// Where it comes from, with its present budget. One that was opened from nothing is its own only store.
    fn location(&self) -> Location {
        let own = self.clone();
        let open = move |options: &InputOptions| match &options.variable {
            None => Ok(own.clone()),
            Some(name) => {
                Err(ReadError::invalid("the volume", format!("it is open already, and cannot open `{name}`"))
                    .into())
            }
        };
        let of_itself =
            || Location { open: Arc::new(open), ..Location::of_paths(&[], &InputOptions::default()) };
        let mut location = self.origin.as_ref().map_or_else(of_itself, |origin| origin.main.clone());
        location.options.memory = self.budget();
        location
    }

    /// Another `data_set` of the same files, store or source, with a budget of the same size.
    ///
    /// # Errors
    /// As [`Volume::open_data_set`].
    pub fn reopened(&self, data_set: &DataSet) -> Result<Self, Error> {
        let mut volume = open(self.location(), data_set)?;
        volume.protected.join(&self.protected);
        Ok(volume)
    }

    /// The variables that it can be reopened with: those of its files, or the channels of a store.
    ///
    /// # Errors
    /// If its files can no longer be opened.
    pub fn variables(&self) -> Result<Vec<VariableDescription>, Error> {
        let main = self.location();
        let others: Vec<Location> = self.data_set().with.iter().map(|path| main.beside(path)).collect();
        let mut variables = Vec::new();
        for location in std::iter::once(main).chain(others) {
            let file = File::new(location, self.data_set().variables.first().map(String::as_str))?;
            let [_, elsewhere] = choice::by_grid(&file);
            variables.extend(file.choices().into_iter().map(|name| {
                let channel = file
                    .main
                    .channels
                    .iter()
                    .chain(&self.info().channels)
                    .find(|channel| channel.name == name);
                let units = channel.map(|channel| channel.units.clone()).unwrap_or_default();
                VariableDescription { is_on_main_grid: !elsewhere.contains(&name), name, units }
            }));
        }
        Ok(variables)
    }

    /// Warnings, and what had to be assumed, for the user to see.
    pub fn notes(&self) -> Vec<String> {
        match &self.origin {
            Some(origin) => origin.notes.clone(),
            None => self.input().map(|input| input.notes.clone()).unwrap_or_default(),
        }
    }

    /// The store that its steps come from, if they do.
    pub(crate) fn main_store(&self) -> Option<PathBuf> {
        let first = self.origin.as_ref().and_then(|origin| origin.main.paths.first());
        self.location
            .clone()
            .or_else(|| first.filter(|path| self.input.is_none() && Self::is_store(path)).cloned())
    }

    /// Refuses to store the average of a staggered variable under that variable's name.
    pub(crate) fn check_not_averaged(&self, selection: &Selection) -> Result<(), Error> {
        let Some(origin) = &self.origin else { return Ok(()) };
        let is_selected =
            |channel: &&usize| selection.channels.as_ref().is_none_or(|wanted| wanted.contains(channel));
        let Some(&channel) = origin.averaged.iter().find(is_selected) else { return Ok(()) };
        let name = self.info().channel_label(channel);
        let cause = format!(
            "`{name}` is staggered, so only its average at the centres of the cells fits beside the rest; ask for that \
             with --derive {}={name}, or take it by itself",
            name.to_lowercase()
        );
        Err(choice::misfit(&origin.main, cause))
    }

    /// The volume at the levels of the store that it is to be appended to, if it has chosen others for itself.
    pub(crate) fn at_levels_of(&self, store: &Path, options: &BuildOptions) -> Result<Option<Self>, Error> {
        let data_set = self.data_set();
        let has_chosen =
            data_set.heights.is_some() && data_set.height_levels.is_empty() && data_set.resample.is_none();
        if !(has_chosen
            && options.selection.region.is_none()
            && options.task == Task::Append
            && store.exists())
        {
            return Ok(None);
        }
        match &Self::open_within(store, self.budget())?.info().axes[0].coordinates {
            z @ Coordinates::Listed(levels) if *z != self.info().axes[0].coordinates => {
                self.reopened(&DataSet { height_levels: levels.clone(), ..data_set }).map(Some)
            }
            _ => Ok(None),
        }
    }
}

/// `data_set`, with the variable that `options` name if it names none.
fn with_variable_of(options: &InputOptions, data_set: &DataSet) -> DataSet {
    match &options.variable {
        Some(name) if data_set.variables.is_empty() => {
            DataSet { variables: vec![name.clone()], ..data_set.clone() }
        }
        _ => data_set.clone(),
    }
}
