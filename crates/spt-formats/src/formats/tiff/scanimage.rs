//! ScanImage, whose pages go through the channels, the frames of a slice, the slices, and then the volumes.

use super::directory::{Directory, TiffFile, WrittenPages};
use super::{stack, tags};
use crate::array::RecentlyOpened;
use crate::bytes::DataFile;
use crate::fault::{Result, invalid};
use crate::options::Role;
use crate::variable::{Dimension, Variable};
use spt_core::Coordinates;
use std::path::PathBuf;
use std::sync::Arc;

/// Lines of `name = value` in MATLAB's notation.
struct Settings(String);

impl Settings {
    /// The value of the first of `names` that there is. Versions differ in what comes before a name.
    fn get(&self, names: &[&str]) -> Option<&str> {
        let value_of = |name: &&str| {
            let mut pairs = self.0.split(['\n', '\r']).filter_map(|line| line.split_once('='));
            let is_named =
                |key: &str| key.trim().strip_suffix(name).is_some_and(|r| r.is_empty() || r.ends_with('.'));
            Some(pairs.find(|(key, _)| is_named(key))?.1.trim()).filter(|value| *value != "[]")
        };
        names.iter().find_map(value_of)
    }

    fn numbers(&self, names: &[&str]) -> Vec<f64> {
        let words = self.get(names).unwrap_or_default().split(['[', ']', ';', ',', ' ']);
        words.filter_map(|word| word.parse().ok()).filter(|number: &f64| number.is_finite()).collect()
    }

    fn number(&self, names: &[&str]) -> Option<f64> {
        self.numbers(names).first().copied()
    }

    fn count(&self, names: &[&str]) -> Option<usize> {
        self.number(names).filter(|count| (1.0..1e9).contains(count)).map(|count| count as usize)
    }

    fn is_on(&self, names: &[&str]) -> Option<bool> {
        self.get(names).map(|value| value == "true" || value == "1")
    }

    /// The numbers, from 1, of the channels that were saved.
    fn channels(&self) -> Vec<usize> {
        let listed = self.numbers(&["hChannels.channelSave", "channelsSave"]);
        match listed.is_empty() {
            true => (1..=self.count(&["acq.numberOfChannelsSave"]).unwrap_or(1).min(64)).collect(),
            false => listed.into_iter().map(|number| number as usize).collect(),
        }
    }

    /// How many scanned frames make one that is saved.
    fn averaged(&self) -> usize {
        let all = self.is_on(&["acq.averaging"]) == Some(true);
        let names = if all { "acq.numberOfFrames" } else { "acq.numAvgFramesSave" };
        self.count(&["logAverageFactor", "acqNumAveragedFrames", names]).unwrap_or(1)
    }
}

/// How saved frames make volumes.
struct Scan {
    slices: usize,
    frames_in_slice: usize,
    /// With those that pass while the focus flies back.
    frames_in_volume: usize,
    /// Whether one volume follows another with no pause.
    is_continuous: bool,
}

impl Scan {
    fn of(settings: &Settings) -> Self {
        let names = [
            "hStackManager.actualNumSlices",
            "hStackManager.numSlices",
            "stackNumSlices",
            "acq.numberOfZSlices",
        ];
        let has_stack = settings.is_on(&["hStackManager.enable"]) != Some(false);
        let slices = settings.count(&names).filter(|_| has_stack).unwrap_or(1);
        if slices == 1 {
            return Self { slices, frames_in_slice: 1, frames_in_volume: 1, is_continuous: true };
        }
        let is_fast = match settings.get(&["hStackManager.stackMode"]) {
            Some(mode) => mode.contains("fast"),
            None => settings.is_on(&["hFastZ.enable", "fastZEnable"]) == Some(true),
        };
        let averaged = settings.averaged();
        if !is_fast {
            let scanned =
                settings.count(&["hStackManager.framesPerSlice", "acqNumFrames", "acq.numberOfFrames"]);
            let frames_in_slice = (scanned.unwrap_or(1) / averaged).max(1);
            return Self {
                slices,
                frames_in_slice,
                frames_in_volume: slices * frames_in_slice,
                is_continuous: false,
            };
        }
        let imaged = settings.count(&["hStackManager.numFramesPerVolume"]).unwrap_or(slices);
        let discards =
            settings.is_on(&["hFastZ.discardFlybackFrames", "fastZDiscardFlybackFrames"]) != Some(false);
        let flyback = match settings.count(&["hStackManager.numFramesPerVolumeWithFlyback"]) {
            Some(all) => all.saturating_sub(imaged),
            None if discards => {
                settings.count(&["hFastZ.numDiscardFlybackFrames", "fastZNumDiscardFrames"]).unwrap_or(0)
            }
            None => 0,
        };
        let frames_in_slice = (imaged / slices / averaged).max(1);
        let frames_in_volume = slices * frames_in_slice + flyback / averaged;
        Self { slices, frames_in_slice, frames_in_volume, is_continuous: frames_in_slice == 1 }
    }
}

/// The settings of a file that ScanImage wrote. Before 2016 they are in the description.
pub(super) fn settings(first: &Directory, description: &str) -> Result<Option<String>> {
    let software = first.text(tags::SOFTWARE)?;
    let is_ours = software.starts_with("SI.")
        || description.starts_with("state.")
        || (description.contains("scanimage.SI") && !description.starts_with("ImageJ="));
    Ok(is_ours.then(|| format!("{software}\n{description}")))
}

/// The pages of an acquisition, which may go on through several files.
struct Pages {
    files: Vec<PathBuf>,
    /// The file and the directory of each.
    places: Vec<PagePlace>,
    /// The number of the first frame in the acquisition, from 0.
    first_frame: usize,
    is_cut: bool,
}

/// Where the directory of a page is.
#[derive(Clone, Copy)]
struct PagePlace {
    file: usize,
    offset: u64,
}

impl Pages {
    /// Files that each hold whole volumes are left to be joined as any series is.
    fn of(first: &Directory, settings: &Settings, scan: &Scan) -> Result<Self> {
        let own = &first.tiff.file;
        let mut files = vec![own.path().to_owned()];
        let frames_in_file = settings.count(&["logFramesPerFile"]);
        let splits_volumes =
            frames_in_file.is_some_and(|frames| !frames.is_multiple_of(scan.frames_in_volume));
        let name = own.path().file_name().unwrap_or_default().to_string_lossy();
        let numbered = name.rsplit_once('_').and_then(|(stem, rest)| Some((stem, rest.split_once('.')?)));
        if let Some((stem, (digits, ending))) = numbered.filter(|_| splits_volumes)
            && let Ok(number) = digits.parse::<u32>()
        {
            let path =
                |number: u32| own.sibling(&format!("{stem}_{number:0width$}.{ending}", width = digits.len()));
            let exists = |path: &PathBuf| DataFile::exists(path);
            files = (1..number).rev().map(path).take_while(exists).collect();
            files.reverse();
            files.push(own.path().to_owned());
            files.extend((number..u32::MAX).skip(1).map(path).take_while(exists));
        }
        let mut pages = Self { files, places: Vec::new(), first_frame: 0, is_cut: false };
        for (file, path) in pages.files.iter().enumerate() {
            let tiff = TiffFile::new(DataFile::open(path)?)?;
            if file == 0 && splits_volumes {
                let own = Settings(tiff.first()?.text(tags::IMAGE_DESCRIPTION)?);
                let number = own.count(&["frameNumberAcquisition", "frameNumbers"]).unwrap_or(1);
                pages.first_frame = (number - 1) / settings.averaged();
            }
            let WrittenPages { offsets, is_cut } =
                tiff.written_pages(|_| Ok(())).map_err(|fault| fault.of(path))?;
            pages.is_cut |= is_cut;
            let due = frames_in_file.filter(|_| file + 1 < pages.files.len()).unwrap_or(0)
                * settings.channels().len();
            if offsets.len() < due {
                return Err(invalid!("it has {} pages, and needs {due}", offsets.len()).of(path).into());
            }
            pages.places.extend(offsets.into_iter().map(|offset| PagePlace { file, offset }));
        }
        Ok(pages)
    }
}

pub(super) fn open(first: &Directory, settings: String) -> Result<Variable> {
    let settings = Settings(settings);
    let channels = settings.channels();
    let mut scan = Scan::of(&settings);
    let Pages { files, places, first_frame, is_cut } = Pages::of(first, &settings, &scan)?;
    let skipped = first_frame.next_multiple_of(scan.frames_in_volume) - first_frame;
    let frames = (places.len() / channels.len()).saturating_sub(skipped);
    let flyback = scan.frames_in_volume - scan.slices * scan.frames_in_slice;
    let mut volumes = (frames + flyback) / scan.frames_in_volume;
    let mut notes = Vec::new();
    if volumes == 0 {
        let whole = frames / scan.frames_in_slice;
        if whole == 0 {
            return Err(invalid!("its {} pages do not make one slice of ScanImage's", places.len()));
        }
        notes.push(format!(
            "the acquisition was stopped early: {whole} of its {} slices are read",
            scan.slices
        ));
        scan.slices = whole;
        volumes = 1;
    } else if is_cut || places.len() > volumes * scan.frames_in_volume * channels.len() {
        notes.push(format!(
            "the acquisition was stopped early, or cut short: its {volumes} whole volumes are read"
        ));
    }

    let Scan { slices, frames_in_slice, frames_in_volume, .. } = scan;
    let count = channels.len();
    let lens = [(Role::Time, volumes * frames_in_slice), (Role::Z, slices), (Role::Channel, count)];
    let outer =
        lens.into_iter().filter(|(_, len)| *len > 1).map(|(role, len)| Dimension::new(role, len)).collect();
    let paths = files.clone();
    let recent = RecentlyOpened::new(4);
    let mut variable = stack(first, outer, move |plane| {
        let step = plane / count / slices;
        let slice = plane / count % slices;
        let frame =
            step / frames_in_slice * frames_in_volume + slice * frames_in_slice + step % frames_in_slice;
        let PagePlace { file, offset } = places[(skipped + frame) * count + plane % count];
        recent.get(file, || Ok(Arc::new(TiffFile::new(DataFile::open(&paths[file])?)?)))?.directory(offset)
    })?;
    variable.findings.format = "ScanImage TIFF";
    variable.findings.files = files;
    variable.findings.notes.extend(notes);
    calibrate(&settings, &scan, &mut variable);
    let names: Vec<&str> = settings.get(&["hChannels.channelName"]).unwrap_or_default().split('\'').collect();
    // The names stand between every other pair of quotes.
    let name =
        |&number: &usize| names.get(number.saturating_mul(2).wrapping_sub(1)).copied().unwrap_or_default();
    variable.name_channels(channels.iter().map(name));
    Ok(variable)
}

fn calibrate(settings: &Settings, scan: &Scan, variable: &mut Variable) {
    let has_regions = settings.is_on(&["hRoiManager.mroiEnable"]) == Some(true);
    if has_regions {
        variable.note("ScanImage's regions of interest lie one below the other, as they were saved");
    }
    let side = |from: [f64; 2], to: [f64; 2]| (to[0] - from[0]).hypot(to[1] - from[1]);
    let [width, height] = match settings.numbers(&["hRoiManager.imagingFovUm"]).as_chunks().0 {
        &[a, b, c, _] if !has_regions => [side(a, b), side(b, c)],
        _ => [0.0; 2],
    };
    let frame_period = settings.number(&["hRoiManager.scanFramePeriod", "scanFramePeriod"]).unwrap_or(0.0);
    let depths = settings.numbers(&["hStackManager.zs"]);
    let depths: Vec<f64> = depths.chunk_by(|a, b| a == b).map(|same| same[0]).take(scan.slices).collect();
    let has_depths = depths.len() == scan.slices
        && (depths.is_sorted_by(|a, b| a < b) || depths.is_sorted_by(|a, b| a > b));
    let step_names = ["hStackManager.actualStackZStepSize", "stackZStepSize", "acq.zStepSize"];
    for dimension in &mut variable.dimensions {
        let len = dimension.len as f64;
        match dimension.role {
            Some(Role::X) => dimension.space(0.0, width / len, "µm"),
            Some(Role::Y) => dimension.space(0.0, height / len, "µm"),
            // A depth means nothing beside pixels of unknown size.
            Some(Role::Z) if width == 0.0 => {}
            Some(Role::Z) if has_depths => {
                dimension.axis.coordinates = Coordinates::Listed(depths.clone());
                dimension.axis.units = "µm".into();
            }
            Some(Role::Z) => dimension.space(0.0, settings.number(&step_names).unwrap_or(0.0), "µm"),
            Some(Role::Time) if scan.is_continuous => {
                let start = settings.number(&["frameTimestamps_sec"]).unwrap_or(0.0);
                let frames = scan.frames_in_volume as f64 * settings.averaged() as f64;
                dimension.space(start, frame_period * frames, "s");
            }
            _ => {}
        }
    }
}
