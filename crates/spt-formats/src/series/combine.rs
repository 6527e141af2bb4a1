//! The description of a series, from those of its files.

use super::array::{Schema, SeriesArray};
use super::channels::channel_origins;
use super::headers::{HeaderPass, Member};
use super::placement::Agreement;
use super::stamps;
use crate::array::Layout;
use crate::fault::{Fault, Result, invalid};
use crate::files::{Arrangement, Listing, Order};
use crate::options::Role;
use crate::quantity::Conversion;
use crate::series_files::SeriesFiles;
use crate::units::split_epoch;
use crate::volume::Volume;
use spt_core::{Channel, ChannelKind, Coordinates, Region, SampleType, TimeAxis, VolumeInfo};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Files on a grid along t, c and z.
pub(super) struct FileGrid<'a> {
    pub pass: HeaderPass<'a>,
    pub paths: Vec<PathBuf>,
    /// One for each path.
    pub members: Vec<Arc<Member>>,
    pub arrangement: &'a Arrangement,
    pub task_memory: u64,
}

/// What has to be done to the files' samples.
#[derive(Default)]
struct Changes {
    /// They become physical values, since the files differ in packing or units.
    unpacked: bool,
    /// Some file has its channels or an axis in another order.
    reordered: bool,
}

impl FileGrid<'_> {
    fn index(&self, [t, c, z]: [usize; 3]) -> usize {
        let [_, channels, slices] = self.arrangement.counts;
        self.arrangement.members[(t * channels + c) * slices + z]
    }

    fn member(&self, place: [usize; 3]) -> &Member {
        &self.members[self.index(place)]
    }

    fn path(&self, place: [usize; 3]) -> &Path {
        &self.paths[self.index(place)]
    }

    fn places(&self) -> impl Iterator<Item = [usize; 3]> + use<> {
        Region::whole(self.arrangement.counts).indices()
    }

    /// The first file of each step.
    fn along_time(&self) -> impl Iterator<Item = &Member> + Clone {
        (0..self.arrangement.counts[0]).map(|t| self.member([t, 0, 0]))
    }

    /// The files of the first step and channel.
    fn along_z(&self) -> impl Iterator<Item = &Member> + Clone {
        (0..self.arrangement.counts[2]).map(|z| self.member([0, 0, z]))
    }

    pub fn combine(self, listing: &Listing) -> Result<Volume> {
        let first = self.pass.first;
        let mut info = first.info.clone();
        let mut findings = first.findings.clone();
        self.check_sizes()?;
        self.join_time(&mut info, &mut findings.notes);
        let mut changes = self.join_space(&mut info, &mut findings.notes)?;
        let channels = self.channels_by_file()?;
        self.check_channels(&channels, &mut changes, &mut findings.notes)?;
        self.join_channels(&mut info, &channels, changes.unpacked);
        info.validate().map_err(Fault::Invalid)?;

        let slices: Vec<u32> = self.along_z().map(|member| member.kind.slices as u32).collect();
        let mut layout = first.layout();
        if let Layout::Chunks(chunk) = &mut layout
            && slices.len() > 1
            && !(slices[0] as usize).is_multiple_of(chunk[2])
        {
            chunk[2] = slices[0] as usize;
        }
        let as_given = channels.len() == 1 && !changes.unpacked && !changes.reordered;
        let schema = Schema {
            model: first.info.clone(),
            channels,
            slices,
            unpacked: changes.unpacked,
            keeps_pixels: as_given && self.members.iter().all(|member| member.kind.keeps_pixels),
            task_memory: self.task_memory,
            options: self.pass.options.clone(),
        };
        let files = Arc::new(self.into_files(&listing.indexes));
        findings.files.clear();
        findings.series = Some(files.clone());
        let array = SeriesArray::new(files, schema, &info, layout);
        Ok(Volume::of_array(listing.name.clone(), info, findings, Box::new(array)))
    }

    fn into_files(mut self, indexes: &[PathBuf]) -> SeriesFiles {
        let steps = self.along_time().map(|member| member.steps);
        let first_steps = steps.scan(0, |next, steps| Some(std::mem::replace(next, *next + steps))).collect();
        let files = self.arrangement.members.iter().map(|&i| {
            let companions = self.members[i].companions.clone();
            std::iter::once(std::mem::take(&mut self.paths[i])).chain(companions)
        });
        SeriesFiles::new(files, first_steps, indexes)
    }

    /// Files that share a time have as many steps, and all have as many slices, but for a shorter last along z.
    fn check_sizes(&self) -> Result<()> {
        let last = self.arrangement.counts[2] - 1;
        let steps = |place| self.member(place).steps;
        let slices = |place| self.member(place).kind.slices;
        for place @ [t, _, z] in self.places() {
            let in_depth = if z == last && slices([0, 0, z]) < slices([0; 3]) { [0, 0, z] } else { [0; 3] };
            let check = |what: &str, size: &dyn Fn([usize; 3]) -> usize, model| -> Result<()> {
                if size(place) == size(model) {
                    return Ok(());
                }
                let other = self.path(model).display();
                let fault = invalid!("it has {} {what}, but {other} has {}", size(place), size(model));
                Err(fault.of(self.path(place)).into())
            };
            check("steps", &steps, [t, 0, 0])?;
            check("slices", &slices, in_depth)?;
        }
        Ok(())
    }

    fn join_time(&self, info: &mut VolumeInfo, notes: &mut Vec<String>) {
        info.steps = self.along_time().map(|member| member.steps).sum();
        if matches!(self.pass.order, Order::Timed(_)) {
            // The collection's own times take their place.
            info.time.coordinates = Coordinates::Index;
            return;
        }
        match stamps::join_in_time(self.along_time().map(Member::time_run), notes) {
            Some(times) => info.time.coordinates = times,
            None if self.pass.is_timed_by_user() && split_epoch(&info.time.units).is_none() => {
                info.time.coordinates = Coordinates::Index;
            }
            // With the first file's units, the counts would be shown as dates or seconds.
            None => info.time = TimeAxis::default(),
        }
    }

    fn join_space(&self, info: &mut VolumeInfo, notes: &mut Vec<String>) -> Result<Changes> {
        info.shape[0] = self.along_z().map(|member| member.kind.slices).sum();
        info.axes[0].coordinates = stamps::join_in_space(self.along_z().map(Member::z_run));
        let mut moved = None;
        let mut reversed = None;
        for place @ [_, _, z] in self.places() {
            let Member { kind, .. } = self.member(place);
            let pair = [place, [0, 0, z]].map(|place| (self.path(place), &*self.member(place).z));
            let agreement = self.pass.compare(Role::Z, kind.slices, pair)?.max(kind.agreement);
            moved = moved.or((agreement != Agreement::Same).then_some(place));
            reversed = reversed.or(kind.reversed.iter().position(|&is| is).map(|axis| (place, axis)));
        }
        notes.extend(moved.map(|place| {
            format!(
                "{} has other coordinates than the first file, whose are used",
                self.path(place).display()
            )
        }));
        notes.extend(reversed.map(|(place, axis)| {
            let name = self.path(place).display();
            format!(
                "files such as {name} run the other way along {}, and are turned round",
                Role::SPACE[axis]
            )
        }));
        Ok(Changes { reordered: reversed.is_some(), ..Changes::default() })
    }

    /// The channels of the first file at each place along c, which the others there are converted to.
    fn channels_by_file(&self) -> Result<Vec<Vec<Channel>>> {
        // RGB slices may stand among RGBA ones.
        let each = self.members.iter().map(|member| member.kind.channels.len()).max().unwrap_or(1);
        let channels = |c: usize| {
            let mut channels = match self.index([0, c, 0]) {
                0 => self.pass.first.info.channels.clone(),
                other => Volume::open(&self.paths[other], self.pass.options)?.info.channels,
            };
            channels.resize(each, Channel::default());
            Ok(channels)
        };
        (0..self.arrangement.counts[1]).map(channels).collect()
    }

    fn check_channels(
        &self,
        wanted: &[Vec<Channel>],
        changes: &mut Changes,
        notes: &mut Vec<String>,
    ) -> Result<()> {
        let HeaderPass { first, order, options } = self.pass;
        // Where the user gave the order, or a name is free text, other names are no sign of a mistake.
        let names_matter = first.findings.variable.is_some() && matches!(order, Order::Natural);
        let mut repacked = false;
        let mut converted = None;
        for place @ [_, c, _] in self.places() {
            let member = self.member(place);
            let model = self.member([0, c, 0]);
            repacked |= member.packing != model.packing;
            if member.kind.channels == model.kind.channels {
                continue;
            }
            let path = self.path(place);
            let other = self.path([0, c, 0]).display();
            if let ([own], [model]) = (&member.kind.channels[..], &model.kind.channels[..])
                && names_matter
                && own.name != model.name
            {
                let fault = invalid!(
                    "it holds another variable than `{}` of {other}; a pattern with {{c}} makes them channels, \
                     and @list.txt joins them as they are",
                    wanted[c][0].name
                );
                return Err(fault.of(path).into());
            }
            let found = channel_origins(&member.kind.channels, &wanted[c], options.value_units.is_some());
            let found = found.map_err(|[own, wanted]| {
                invalid!(
                    "its values are in `{own}`, which cannot be converted to the `{wanted}` of {other}; if they \
                     are the same, --value-units names them"
                )
                .of(path)
            })?;
            changes.reordered |= found.iter().enumerate().any(|(c, origin)| origin.channel != c);
            if found.iter().any(|origin| origin.conversion != Conversion::NONE) {
                converted.get_or_insert(path);
            }
        }
        let sample_type = physical_type(first.info.sample_type);
        notes.extend(converted.map(|path| {
            format!(
                "files such as {} have other units, and are converted to the first file's",
                path.display()
            )
        }));
        notes.extend(repacked.then(|| {
            format!("the files differ in scale, offset or fill value, so their physical values are read as {sample_type}")
        }));
        changes.unpacked = repacked || converted.is_some();
        Ok(())
    }

    fn join_channels(&self, info: &mut VolumeInfo, by_file: &[Vec<Channel>], unpacked: bool) {
        info.channels = by_file.concat();
        if by_file.len() > 1 {
            info.channel_kind = ChannelKind::Fields;
        }
        if by_file.len() > 1 && by_file[0].len() == 1 {
            for (channel, name) in info.channels.iter_mut().zip(&self.arrangement.channel_names) {
                channel.name = format!("{} {name}", channel.name).trim().to_owned();
            }
        }
        if unpacked {
            info.sample_type = physical_type(info.sample_type);
            for channel in &mut info.channels {
                channel.scale = 1.0;
                channel.offset = 0.0;
                channel.fill = None;
            }
        }
    }
}

fn physical_type(stored: SampleType) -> SampleType {
    if stored.fits_f32() { SampleType::F32 } else { SampleType::F64 }
}
