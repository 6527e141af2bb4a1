//! The files of a data set, and what each name stands for in them.

use super::alignment::Circumstances;
use crate::describe::InputDescription;
use crate::{Error, Volume};
use spt_core::{ReadError, Role, Source, VolumeInfo};
use spt_formats::{InputOptions, VariableSummary};
use spt_io::{is_url, name_of};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Opens one variable of a file, or all of a store.
pub type Open = dyn Fn(&InputOptions) -> Result<Volume, Error> + Send + Sync;

/// A file, a series or a store, before it is opened.
#[derive(Clone)]
pub(super) struct Location {
    pub open: Arc<Open>,
    /// Those that it was given by, if any.
    pub paths: Vec<PathBuf>,
    /// With no variable.
    pub options: InputOptions,
}

impl Location {
    pub fn of_paths(paths: &[PathBuf], options: &InputOptions) -> Self {
        let own = paths.to_vec();
        let open = move |options: &InputOptions| Volume::open_plain(&own, options);
        Self {
            open: Arc::new(open),
            paths: paths.into(),
            options: InputOptions { variable: None, ..options.clone() },
        }
    }

    /// A further file. It is laid out as this one is if it is of the same kind.
    pub fn beside(&self, path: &Path) -> Self {
        let InputOptions { memory, scratch, map, .. } = self.options.clone();
        let mut options = InputOptions { memory, scratch, ..InputOptions::default() };
        if self.paths.first().is_some_and(|own| own.extension() == path.extension())
            && !Volume::is_store(path)
        {
            options = InputOptions {
                axes: self.options.axes.clone(),
                raw: self.options.raw.clone(),
                map,
                ..options
            };
        }
        Self::of_paths(&[path.into()], &options)
    }

    /// What messages call it.
    pub fn label(&self) -> String {
        self.paths.first().map_or("the volume".into(), |path| name_of(path))
    }

    pub fn open_variable(&self, variable: Option<&str>) -> Result<Volume, Error> {
        (self.open)(&InputOptions { variable: variable.map(Into::into), ..self.options.clone() })
    }

    /// Its name with no folder and no ending.
    fn stem(&self) -> String {
        let label = self.paths.first().map_or("data".into(), |path| name_of(path));
        let name = Path::new(&label).file_name().unwrap_or_default().to_string_lossy();
        name.split(['.', '{', '*']).next().unwrap_or_default().into()
    }

    /// What to call a channel that has no name: the stem, less the number of a step, which the next file changes.
    pub fn usual_name(&self) -> String {
        let stem = self.stem();
        let bare = stem.trim_end_matches(|c: char| c.is_ascii_digit());
        let name = if stem.len() - bare.len() >= 2 { bare } else { &stem }.trim_end_matches(['_', '-', ' ']);
        if name.is_empty() { "data".into() } else { name.into() }
    }
}

/// A location, with what a first look at it has shown.
pub(super) struct File {
    pub location: Location,
    /// Of its only variable, or else of one on its main grid.
    pub main: VolumeInfo,
    /// The same variable's, unless it is a store.
    pub input: Option<InputDescription>,
    /// Whether it opens with no variable named.
    pub has_default: bool,
}

impl File {
    /// `named` is tried if its main variable cannot be read.
    pub fn new(location: Location, named: Option<&str>) -> Result<Self, Error> {
        let by_default = location.open_variable(None);
        let has_default = by_default.is_ok();
        let volume = by_default.or_else(|error| {
            let mut others = [Some(InputOptions::MAIN_VARIABLE), named].into_iter().flatten();
            others.find_map(|name| location.open_variable(Some(name)).ok()).ok_or(error)
        })?;
        Ok(Self { main: volume.info().clone(), input: volume.input().cloned(), has_default, location })
    }

    pub fn offered(&self) -> &[VariableSummary] {
        self.input.as_ref().map_or(&[], |input| &input.variables)
    }

    /// The variable called `name`, with or without its groups.
    pub fn variable(&self, name: &str) -> Option<&VariableSummary> {
        let lesser = self.input.iter().flat_map(|input| input.input.lesser_variables());
        let all = self.offered().iter().chain(lesser);
        let exact = all.clone().find(|own| own.name.trim_matches('/') == name.trim_matches('/'));
        let mut by_end = all.filter(|own| own.name.rsplit('/').next() == Some(name));
        exact.or_else(|| by_end.next().filter(|_| by_end.next().is_none()))
    }

    /// The channels of its default volume that `name` stands for.
    pub fn channels(&self, name: &str) -> Vec<usize> {
        let all = 0..self.main.channels.len();
        let is_named = |&index: &usize| {
            let channel = &self.main.channels[index];
            channel.name == name || matches!(&channel.role, Role::Component { vector } if vector == name)
        };
        let named: Vec<usize> = all.clone().filter(is_named).collect();
        let by_index =
            name.strip_prefix('c').unwrap_or(name).parse().ok().filter(|index| all.contains(index));
        match by_index {
            _ if !self.has_default => Vec::new(),
            _ if !named.is_empty() => named,
            _ if name == self.location.stem() || name == self.location.usual_name() => all.collect(),
            index => index.into_iter().collect(),
        }
    }

    /// The names that it has, for a message.
    pub fn choices(&self) -> Vec<String> {
        let mut names: Vec<String> = self.offered().iter().map(|variable| variable.name.clone()).collect();
        let channels = &self.main.channels;
        for (index, channel) in channels.iter().enumerate().filter(|_| self.has_default) {
            let name = match channel.name.as_str() {
                "" if channels.len() == 1 => self.location.usual_name(),
                "" => format!("c{index}"),
                name => name.into(),
            };
            if !names.contains(&name) {
                names.push(name);
            }
        }
        names
    }

    fn main_variable(&self) -> Option<&VariableSummary> {
        self.variable(self.input.as_ref()?.variable.as_ref()?)
    }

    /// The axes of a variable that has fewer than the main one, as letters, if its dimensions are among that one's.
    fn axes_of(&self, lesser: &VariableSummary) -> Option<String> {
        let time = self.main_variable()?.dimensions.first().filter(|_| self.has_time_in_each_file());
        let letter = |(name, len): &(String, usize)| {
            match self.main.axes.iter().position(|axis| !name.is_empty() && axis.name == *name) {
                Some(axis) => Some(['z', 'y', 'x'][axis]),
                None if !name.is_empty() && time.is_some_and(|time| time.0 == *name) => Some('t'),
                // The coefficients of levels often have a dimension of their own.
                None => (lesser.dimensions.len() == 1 && *len == self.main.shape[0]).then_some('z'),
            }
        };
        lesser.dimensions.iter().map(letter).collect()
    }

    fn has_time_in_each_file(&self) -> bool {
        self.input.as_ref().is_some_and(|input| input.file_axes.starts_with('t'))
    }

    /// Opens a `variable`, or its default, in so much `memory`. Also says whether its z may be the files of a series.
    fn open(&self, variable: Option<&str>, memory: u64) -> Result<(Volume, bool), Error> {
        let Location { open, paths, options } = &self.location;
        let options = InputOptions { variable: variable.map(Into::into), memory, ..options.clone() };
        let rank = self.main_variable().map_or(0, |main| main.dimensions.len());
        let Some(lesser) =
            variable.and_then(|name| self.variable(name)).filter(|own| own.dimensions.len() < rank)
        else {
            return Ok((open(&options)?, false));
        };
        // What the user has said of the volume does not hold for a map or a profile.
        let axes = self.axes_of(lesser);
        let InputOptions { variable, scratch, map, .. } = options;
        let order = axes.as_ref().and_then(|letters| letters.parse().ok());
        let options = InputOptions { variable, memory, scratch, map, axes: order, ..InputOptions::default() };
        let lacks = |letter: char| axes.as_ref().is_some_and(|letters| !letters.contains(letter));
        match self.input.as_ref().map_or(&[][..], InputDescription::files) {
            // Files that have an axis of time leave it off what never changes.
            [first, _, ..] if self.has_time_in_each_file() && lacks('t') => {
                let first = paths.first().filter(|path| is_url(path)).unwrap_or(first);
                Ok((Volume::open_plain(std::slice::from_ref(first), &options)?, false))
            }
            files => Ok((open(&options)?, files.len() > 1 && lacks('z'))),
        }
    }
}

/// One variable of a file, or all of a store, that has been opened.
pub(super) struct Part {
    pub file: usize,
    variable: Option<String>,
    pub volume: Volume,
    /// Its finest samples.
    pub source: Arc<dyn Source>,
    pub circumstances: Circumstances,
}

/// One channel of a part.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Field {
    pub part: usize,
    pub channel: usize,
}

pub(super) struct Catalogue {
    /// The main one first.
    pub files: Vec<File>,
    pub parts: Vec<Part>,
    /// The budget of each part.
    pub share: u64,
}

impl Catalogue {
    /// All channels of one `variable` of a file, or of its default.
    pub fn open(&mut self, file: usize, variable: Option<&str>) -> Result<Vec<Field>, Error> {
        let own = &self.files[file];
        let default =
            own.input.as_ref().and_then(|input| input.variable.as_deref()).filter(|_| own.has_default);
        let variable = variable.filter(|&name| Some(name) != default);
        let known =
            self.parts.iter().position(|part| part.file == file && part.variable.as_deref() == variable);
        let part = known.unwrap_or(self.parts.len());
        if known.is_none() {
            let budget = own.location.options.memory;
            let (volume, may_be_stacked) = own.open(variable, self.share).map_err(|error| match error {
                Error::Read(ReadError::Budget { task, needed, .. }) => {
                    let needed = needed.saturating_mul(budget.div_ceil(self.share.max(1)));
                    ReadError::Budget { task, needed, budget }.into()
                }
                other => other,
            })?;
            let InputOptions { spacing, origin, coordinates, affine, .. } = &self.files[0].location.options;
            let is_placed_by_user =
                spacing.is_some() || origin.is_some() || affine.is_some() || !coordinates.is_empty();
            let circumstances =
                Circumstances { is_from_main_file: file == 0, may_be_stacked, is_placed_by_user };
            let source = volume.source(&[]);
            self.parts.push(Part { file, variable: variable.map(Into::into), volume, source, circumstances });
        }
        Ok((0..self.parts[part].volume.info().channels.len())
            .map(|channel| Field { part, channel })
            .collect())
    }

    /// The channels that `name` stands for in the first file that knows it, if any does.
    pub fn find(&mut self, name: &str) -> Result<Option<Vec<Field>>, Error> {
        for index in 0..self.files.len() {
            let file = &self.files[index];
            if let Some(variable) = file.variable(name).map(|variable| variable.name.clone()) {
                return self.open(index, Some(&variable)).map(Some);
            }
            let channels = file.channels(name);
            if !channels.is_empty() {
                let all = self.open(index, None)?;
                return Ok(Some(channels.into_iter().map(|channel| all[channel]).collect()));
            }
        }
        // A pattern for the groups of steps is in no list.
        name.contains("{t}").then(|| self.open(0, Some(name))).transpose()
    }

    pub fn info(&self, field: Field) -> &VolumeInfo {
        self.parts[field.part].source.info()
    }

    /// What to call a field's channel.
    pub fn name(&self, field: Field) -> String {
        let info = self.info(field);
        let usual = self.files[self.parts[field.part].file].location.usual_name();
        match info.channels[field.channel].name.as_str() {
            "" if info.channels.len() == 1 => usual,
            "" => format!("{usual} {}", field.channel),
            name => name.into(),
        }
    }

    /// All the names that there are, for a message.
    pub fn choices(&self) -> String {
        self.files.iter().flat_map(File::choices).collect::<Vec<_>>().join(", ")
    }
}
