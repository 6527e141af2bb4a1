//! One pass over the headers of a series, which keeps little of each: there may be a million.

use super::channels::stem;
use super::placement::{Agreement, Placement, agreement, worst_pair};
use super::stamps::Run;
use crate::bytes::Session;
use crate::cf::convert_time;
use crate::files::Order;
use crate::options::{InputOptions, Role};
use crate::units::rescale;
use crate::volume::Volume;
use rayon::prelude::*;
use spt_core::{Channel, ChannelKind, Coordinates, ReadError, VolumeInfo};
use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// How many files are opened in parallel.
const BATCH: usize = 256;
/// How many members back one looks for an equal to share with. Files of several channels take turns.
const LOOK_BACK: usize = 8;

/// What is kept of one file. Its times and positions are in the terms of the first. Files that are alike share it.
#[derive(PartialEq)]
pub(super) struct Member {
    /// The other files that it reads.
    pub companions: Box<[PathBuf]>,
    pub steps: usize,
    pub time: Coordinates,
    pub z: Arc<Coordinates>,
    /// A hash of its channels' scales, offsets and fill values, which each file may have its own of.
    pub packing: u64,
    pub kind: Arc<Traits>,
}

/// What most files of a series have in common.
#[derive(PartialEq)]
pub(super) struct Traits {
    pub slices: usize,
    /// With only their units and names. A lone channel has just the [`stem`] of its name.
    pub channels: Vec<Channel>,
    pub keeps_pixels: bool,
    pub reversed: [bool; 3],
    /// Of its y and x with the first file's.
    pub agreement: Agreement,
}

pub(super) struct HeaderPass<'a> {
    pub first: &'a Volume,
    pub order: &'a Order,
    pub options: &'a InputOptions,
}

impl HeaderPass<'_> {
    /// The members that `paths` are, and the most memory that one thread needs to read any.
    ///
    /// A file that an earlier one reads is not a member itself, and is taken out of `paths`.
    pub fn run(&self, paths: &mut Vec<PathBuf>) -> Result<(Vec<Arc<Member>>, u64), ReadError> {
        let mut members = Vec::with_capacity(paths.len());
        members.push(Arc::new(self.member(self.first)?));
        let mut task_memory = self.first.task_memory();
        let natural = matches!(self.order, Order::Natural);
        let mut claimed: HashSet<PathBuf> = members[0].companions.iter().cloned().collect();
        let mut is_member = vec![true];
        let session = Session::current();
        for batch in paths[1..].chunks(if claimed.is_empty() { BATCH } else { 1 }) {
            let open = |path: &PathBuf| -> Result<_, ReadError> {
                if natural && claimed.contains(path) {
                    return Ok(None);
                }
                let volume = session.enter(|| Volume::open(path, self.options))?;
                Ok(Some((self.member(&volume)?, volume.task_memory())))
            };
            for opened in batch.par_iter().map(open).collect::<Vec<_>>() {
                let opened = opened?;
                is_member.push(opened.is_some());
                let Some((member, memory)) = opened else { continue };
                task_memory = task_memory.max(memory);
                claimed.extend(member.companions.iter().filter(|_| natural).cloned());
                members.push(member.shared_with(&members[members.len().saturating_sub(LOOK_BACK)..]));
            }
        }
        let mut is_member = is_member.into_iter();
        paths.retain(|_| is_member.next() == Some(true));
        Ok((members, task_memory))
    }

    fn member(&self, volume: &Volume) -> Result<Member, ReadError> {
        let info = &volume.info;
        self.check_shape(volume)?;
        let Placement { reversed, coordinates: [z, y, x], is_foreign } =
            Placement::of(info, &self.first.info);
        if is_foreign && !self.is_placed_by_user() {
            let cause = "its axes point in other directions, or measure other things, than those of";
            return Err(self.refusal(volume, cause, "; --origin X,Y,Z places every file as the first"));
        }
        let compare = |axis: usize, own: &Coordinates| {
            let model = &self.first.info.axes[axis].coordinates;
            self.compare(
                Role::SPACE[axis],
                info.shape[axis],
                [(&volume.path, own), (&self.first.path, model)],
            )
        };
        let agreement = compare(1, &y)?.max(compare(2, &x)?);
        let mut packing = DefaultHasher::new();
        // An alpha that only some pictures have has no packing either.
        for (c, Channel { scale, offset, fill, .. }) in info.channels.iter().enumerate() {
            if info.channels[c].is_scaled() || fill.is_some() {
                (c, scale.to_bits(), offset.to_bits(), format!("{fill:?}")).hash(&mut packing);
            }
        }
        let label = |own: &Channel| {
            let mut channel = Channel::default();
            channel.name = if info.channels.len() == 1 { stem(&own.name) } else { own.name.clone() };
            channel.units = own.units.clone();
            channel
        };
        let kind = Traits {
            slices: info.shape[0],
            channels: info.channels.iter().map(label).collect(),
            keeps_pixels: volume.keeps_pixels(),
            reversed,
            agreement: if is_foreign { Agreement::Different } else { agreement },
        };
        Ok(Member {
            companions: volume.findings.files.iter().filter(|file| **file != volume.path).cloned().collect(),
            steps: info.steps,
            time: self.time_of(volume)?,
            z: Arc::new(z),
            packing: packing.finish(),
            kind: Arc::new(kind),
        })
    }

    fn refusal(&self, volume: &Volume, before: &str, after: &str) -> ReadError {
        ReadError::invalid(volume.path.display(), format!("{before} {}{after}", self.first.path.display()))
    }

    fn check_shape(&self, volume: &Volume) -> Result<(), ReadError> {
        let info = &volume.info;
        let model = &self.first.info;
        let colour = |info: &VolumeInfo| info.channel_kind == ChannelKind::Colour;
        let same_channels = info.channels.len() == model.channels.len() || (colour(info) && colour(model));
        if info.shape[1..] == model.shape[1..] && info.sample_type == model.sample_type && same_channels {
            return Ok(());
        }
        Err(self.refusal(
            volume,
            &format!("it is {}, but", outline(info)),
            &format!(" is {}", outline(model)),
        ))
    }

    /// Whether the user has said where the samples lie, so that the files need not agree on it.
    fn is_placed_by_user(&self) -> bool {
        let InputOptions { spacing, origin, affine, coordinates, .. } = self.options;
        let listed = coordinates.iter().any(|given| given.role != Role::Time);
        spacing.is_some() || origin.is_some() || affine.is_some() || listed
    }

    pub fn is_timed_by_user(&self) -> bool {
        let InputOptions { time_step, time_units, coordinates, .. } = self.options;
        let listed = coordinates.iter().any(|given| given.role == Role::Time);
        time_step.is_some() || time_units.is_some() || listed || matches!(self.order, Order::Timed(_))
    }

    /// How a file's `len` positions along an axis agree with those of another, which is an error if they do not.
    pub fn compare(
        &self,
        role: Role,
        len: usize,
        [(path, own), (model_path, model)]: [(&Path, &Coordinates); 2],
    ) -> Result<Agreement, ReadError> {
        let agreement = agreement(own, model, len);
        if agreement != Agreement::Different || self.is_placed_by_user() {
            return Ok(agreement);
        }
        let [here, there] = worst_pair(own, model, len);
        let cause = format!(
            "it has other {role} coordinates than {}, such as {here} for {there}; --origin X,Y,Z or \
             --coords {role}=... places every file alike",
            model_path.display()
        );
        Err(ReadError::invalid(path.display(), cause))
    }

    fn time_of(&self, volume: &Volume) -> Result<Coordinates, ReadError> {
        let own = &volume.info.time;
        let model = &self.first.info.time;
        // Numbers with no units say nothing beside those with some.
        if own.coordinates == Coordinates::Index || own.units.is_empty() != model.units.is_empty() {
            return Ok(Coordinates::Index);
        }
        let mut times = own.coordinates.clone();
        match convert_time(own, model) {
            Some(conversion) => rescale(&mut times, conversion.scale, conversion.shift),
            None if self.is_timed_by_user() => times = Coordinates::Index,
            None => {
                let [own, model] = [own, model].map(|time| match &time.calendar[..] {
                    "" => format!("`{}`", time.units),
                    calendar => format!("`{}` in the {calendar} calendar", time.units),
                });
                let before = format!("its times, {own}, cannot be converted to those of");
                let after = format!(", {model}; --time-step DT or --coords t=... gives others");
                return Err(self.refusal(volume, &before, &after));
            }
        }
        Ok(times)
    }
}

impl Member {
    fn shared_with(mut self, others: &[Arc<Self>]) -> Arc<Self> {
        if let Some(other) = others.iter().rfind(|other| other.kind == self.kind) {
            self.kind = other.kind.clone();
        }
        if let Some(other) = others.iter().rfind(|other| other.z == self.z) {
            self.z = other.z.clone();
        }
        others.iter().rfind(|other| ***other == self).cloned().unwrap_or_else(|| Arc::new(self))
    }

    pub fn time_run(&self) -> Run<'_> {
        Run { len: self.steps, coordinates: &self.time }
    }

    pub fn z_run(&self) -> Run<'_> {
        Run { len: self.kind.slices, coordinates: &self.z }
    }
}

fn outline(info: &VolumeInfo) -> String {
    let [z, y, x] = info.shape;
    let channels = info.channels.len();
    let plural = if channels == 1 { "" } else { "s" };
    format!("{x} x {y} x {z} with {channels} channel{plural} of {}", info.sample_type)
}
