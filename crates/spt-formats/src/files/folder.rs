//! Which files of a folder are its volume.

use super::names::short;
use super::previews::{self, MANY_SLICES, RUN};
use super::scanner;
use crate::fault::{Fault, Result, invalid};
use crate::formats::folders::{FILES_TRIED, PAPERWORK, dicom_below, is_dicom_index, visible_entries};
use crate::formats::foreign::Foreign;
use crate::formats::{self, Format, Recognised, has_ending};
use crate::options::InputOptions;
use crate::text::joined;
use crate::volume::Volume;
use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

/// A file of unknown format that is smaller is not taken for a scan.
const LEAST_SCAN_BYTES: u64 = 64 << 10;

/// The files that are read, and what there is to say of the others.
pub(super) struct Choice {
    pub paths: Vec<PathBuf>,
    pub notes: Vec<String>,
}

/// What a file is.
#[derive(Clone, PartialEq)]
enum Kind {
    Known(Format),
    Foreign(&'static Foreign),
    /// With its ending, less any number in that.
    Unknown(String),
}

/// The files of one kind.
struct FileGroup {
    kind: Kind,
    paths: Vec<PathBuf>,
}

impl Kind {
    fn name(&self) -> &str {
        match self {
            Self::Known(format) => format.name(),
            Self::Foreign(foreign) => foreign.name,
            Self::Unknown(ending) => ending,
        }
    }

    fn by_ending(path: &Path) -> Self {
        let ending = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        Self::Unknown(format!(".{}", ending.trim_matches(|c: char| c.is_ascii_digit())))
    }

    /// What a file is by its content. Where others are named for their formats, a TIFF with another ending is a backup or a draft.
    fn of(path: &Path, others_are_named: bool) -> Option<Self> {
        // XML may be the header of a volume.
        if has_ending(path, PAPERWORK) && (others_are_named || !has_ending(path, "xml")) {
            return None;
        }
        match formats::recognise(path).ok()? {
            Recognised::Known(format) => {
                (!others_are_named || format == Format::Dicom).then_some(Self::Known(format))
            }
            Recognised::Foreign(foreign) if others_are_named && foreign.is_archive() => None,
            Recognised::Foreign(foreign) => Some(Self::Foreign(foreign)),
            Recognised::Unknown => (!has_ending(path, PAPERWORK)).then(|| Self::by_ending(path)),
        }
    }
}

impl FileGroup {
    fn is_known(&self) -> bool {
        matches!(self.kind, Kind::Known(_))
    }

    fn has_picture_format(&self) -> bool {
        matches!(self.kind, Kind::Known(Format::Bmp | Format::Jpeg | Format::Png | Format::Tiff))
    }

    /// Whether its files are single pictures, and not TIFFs of whole stacks.
    fn is_flat(&self) -> bool {
        let is_flat = |path: &PathBuf| {
            let volume = Volume::open(path, &InputOptions::default());
            volume.is_ok_and(|volume| volume.info.shape[0] == 1 && volume.info.steps == 1)
        };
        let largest = || self.paths.iter().max_by_key(|path| previews::bytes_in([*path]));
        self.has_picture_format()
            && (self.kind != Kind::Known(Format::Tiff) || largest().is_some_and(is_flat))
    }

    fn may_be_unread_scan(&self) -> bool {
        match self.kind {
            Kind::Known(_) => false,
            Kind::Foreign(_) => true,
            Kind::Unknown(_) => self.bytes() >= LEAST_SCAN_BYTES,
        }
    }

    fn bytes(&self) -> u64 {
        previews::bytes_in(&self.paths)
    }
}

fn groups(paths: &[PathBuf], mut kind_of: impl FnMut(&Path) -> Option<Kind>) -> Vec<FileGroup> {
    let mut groups = BTreeMap::new();
    for (kind, path) in paths.iter().filter_map(|path| Some((kind_of(path)?, path))) {
        groups
            .entry(kind.name().to_owned())
            .or_insert(FileGroup { kind, paths: Vec::new() })
            .paths
            .push(path.clone());
    }
    groups.into_values().collect()
}

/// The groups of `all`. Files are no longer opened once the first few with their ending have all turned out unknown.
fn recognised(all: &[PathBuf]) -> Vec<FileGroup> {
    let has_named = all.iter().any(|path| Format::of_name(path).is_some());
    // For each ending, how many were unknown, or none if one was not.
    let mut unknown = HashMap::<String, Option<usize>>::new();
    groups(all, |path| {
        if let Some(format) = Format::of_name(path) {
            return Some(Kind::Known(format));
        }
        let by_ending = Kind::by_ending(path);
        let count = unknown.entry(by_ending.name().to_owned()).or_insert(Some(0));
        // DICOM has no ending, or one that is only a number.
        if has_named && by_ending.name() != "." && *count == Some(FILES_TRIED) {
            return Some(by_ending);
        }
        let kind = Kind::of(path, has_named)?;
        *count = count.filter(|_| kind == by_ending).map(|count| count + 1);
        Some(kind)
    })
}

/// Up to three names, and how many more there are.
fn examples<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> String {
    let mut paths = paths.into_iter();
    let first = joined(paths.by_ref().take(3).map(|path| short(path)), ", ");
    match paths.count() {
        0 => first,
        more => format!("{first} and {more} more"),
    }
}

/// Takes the files of the format that the folder has most of, once its previews and projections are set aside.
pub(super) fn choose(folder: &Path, options: &InputOptions) -> Result<Choice> {
    let all = visible_entries(folder)?;
    if options.raw.is_some() {
        return most_numerous(groups(&all, |path| path.is_file().then(|| Kind::by_ending(path))), Vec::new());
    }
    if let Some(foreign) = Foreign::of_folder(folder, &all) {
        return Err(foreign.refusal());
    }
    // Where NDTiff 2 keeps its data, beside the smaller levels.
    let finest = folder.join("Full resolution");
    if finest.join("NDTiff.index").is_file() {
        return choose(&finest, options);
    }
    if all.iter().any(|path| is_dicom_index(path)) {
        return Ok(Choice { paths: dicom_below(folder)?, notes: Vec::new() });
    }
    let mut groups = recognised(&all);
    let mut aside = set_previews_aside(&mut groups, &all)?;
    let subfolders: Vec<PathBuf> =
        all.iter().filter(|path| Format::of_name(path).is_none() && path.is_dir()).cloned().collect();
    refuse_if_reconstructed_below(&groups, &subfolders)?;
    let known = || groups.iter().filter(|group| group.is_known());
    let is_sparse = |group: &FileGroup| previews::longest_run(&group.paths) < RUN && group.is_flat();
    if (!subfolders.is_empty() || !aside.is_empty()) && known().all(is_sparse) {
        // Nothing here looks like a scan.
        if let Ok(paths) = dicom_below(folder) {
            return Ok(Choice { paths, notes: Vec::new() });
        }
        refuse_if_scan_is_elsewhere(&subfolders, &aside, &all)?;
        // Then the names misled, or it is the previews that are wanted.
        if !groups.iter().any(FileGroup::may_be_unread_scan)
            && previews::bytes_in(&aside) > known().map(FileGroup::bytes).sum()
        {
            groups = recognised(&all);
            aside.clear();
        }
    }
    for group in groups.iter_mut().filter(|group| group.has_picture_format()) {
        aside.extend(previews::take_strays(&mut group.paths));
    }
    let note = format!("{} look like previews or projections, and are not read", examples(&aside));
    let mut notes = Vec::from_iter((!aside.is_empty()).then_some(note));
    if !groups.iter().any(FileGroup::is_known) {
        return Err(nothing_to_read(&groups, &aside));
    }
    groups.retain(|group| !matches!(group.kind, Kind::Unknown(_)));
    // XDMF describes the files beside it. Where its grid cannot be read, they still can.
    if let Some(index) =
        groups.iter().position(|group| group.kind == Kind::Known(Format::Xdmf) && groups.len() > 1)
    {
        let described = groups.remove(index).paths;
        let reads = |volume: Volume| volume.findings.files.len() > 1;
        if Volume::open(&described[0], options).is_ok_and(reads) {
            notes.push("it is read through its XDMF files".to_owned());
            return Ok(Choice { paths: described, notes });
        }
    }
    most_numerous(groups, notes)
}

/// A CT scanner leaves its projections in one folder, and the slices that are made of them in a folder inside it.
fn refuse_if_reconstructed_below(groups: &[FileGroup], subfolders: &[PathBuf]) -> Result<()> {
    let has_slices = |inner: &&PathBuf| {
        previews::is_named_reconstruction(inner)
            && previews::has_reconstruction(&visible_entries(inner).unwrap_or_default())
    };
    let may_be_projections =
        |group: &FileGroup| !previews::has_reconstruction(&group.paths) && group.is_flat();
    match subfolders.iter().find(has_slices) {
        Some(inner) if groups.iter().filter(|group| group.is_known()).all(may_be_projections) => {
            Err(invalid!(
                "the reconstructed slices are in its folder {}; name that, or a pattern such as '*.tif' for its own files",
                short(inner)
            ))
        }
        _ => Ok(()),
    }
}

/// Refuses a folder that has no slices, if one of its `subfolders` has or its pictures are known to be projections.
fn refuse_if_scan_is_elsewhere(subfolders: &[PathBuf], aside: &[PathBuf], all: &[PathBuf]) -> Result<()> {
    if let Some(inner) = subfolders.iter().find(|inner| holds_scan(inner)) {
        return Err(invalid!(
            "the folder has no slices of its own, but {} in it has; name that, or the files to be read",
            short(inner)
        ));
    }
    match scanner::record_of(aside, all) {
        Some(record) => Err(invalid!(
            "by {record}, the folder has a scan's X-ray projections ({}) and no reconstructed slices; \
             a pattern such as '*.tif' reads them all the same",
            examples(aside)
        )),
        None => Ok(()),
    }
}

/// The refusal of a folder none of whose `groups` can be read.
fn nothing_to_read(groups: &[FileGroup], aside: &[PathBuf]) -> Fault {
    let rank = |group: &&FileGroup| (matches!(group.kind, Kind::Foreign(_)), group.paths.len());
    if let Some(FileGroup { kind: Kind::Foreign(foreign), paths }) = groups.iter().max_by_key(rank) {
        return foreign.refusal().of(&paths[0]).into();
    }
    let but = if aside.is_empty() { String::new() } else { format!(" but previews ({})", examples(aside)) };
    invalid!("the folder has no file of a known format{but}; files with no header need --raw")
}

/// Removes from `groups` the pictures that only show a scan, and returns them.
fn set_previews_aside(groups: &mut Vec<FileGroup>, all: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let pictures = groups.iter().filter(|group| group.has_picture_format()).flat_map(|group| &group.paths);
    let is_preview = previews::by_name(previews::has_reconstruction(pictures), all);
    let mut aside = Vec::new();
    for group in groups.iter_mut().filter(|group| group.has_picture_format()) {
        aside.extend(group.paths.extract_if(.., |path| is_preview(path)));
    }
    groups.retain(|group| !group.paths.is_empty());
    if groups.len() < 2 {
        return Ok(aside);
    }

    // A few pictures beside something that may be a volume are taken for pictures of that.
    let is_few = |group: &mut FileGroup| previews::longest_run(&group.paths) < MANY_SLICES && group.is_flat();
    for few in groups.extract_if(.., is_few).collect::<Vec<_>>() {
        let bytes = few.bytes();
        let is_run = previews::longest_run(&few.paths) >= RUN;
        let outweighs = |other: &&FileGroup| match other.kind {
            Kind::Known(_) if is_run => !other.is_flat() && other.bytes() > bytes,
            Kind::Known(_) => !other.is_flat() || previews::longest_run(&other.paths) >= RUN,
            Kind::Foreign(_) => other.bytes() > bytes,
            Kind::Unknown(_) => other.bytes() > bytes.max(LEAST_SCAN_BYTES),
        };
        match groups.iter().find(outweighs) {
            None => groups.push(few),
            Some(other) if is_run && other.is_known() => {
                return Err(invalid!(
                    "{} may be slices, or previews of {}; name the files to be read",
                    examples(&few.paths),
                    examples(&other.paths)
                ));
            }
            Some(_) => aside.extend(few.paths),
        }
    }
    Ok(aside)
}

/// The largest group that can be read, or a ParaView collection.
fn most_numerous(mut groups: Vec<FileGroup>, mut notes: Vec<String>) -> Result<Choice> {
    let collection = Kind::Known(Format::VtkCollection);
    let rank = |group: &FileGroup| {
        (group.kind == collection, !matches!(group.kind, Kind::Foreign(_)), group.paths.len())
    };
    groups.sort_by_key(rank);
    let best = groups.pop().ok_or_else(|| invalid!("the folder has no file"))?;
    let kind = best.kind.name();
    if let Some(rival) = groups.last().filter(|rival| rank(rival) == rank(&best)) {
        let rival = rival.kind.name();
        return Err(invalid!("the folder has as many {kind} files as {rival}; name those to be read"));
    }
    if !groups.is_empty() && best.kind != collection {
        let left = examples(groups.iter().flat_map(|group| &group.paths));
        notes.push(format!("only its {kind} files are read, and not {left}"));
    }
    Ok(Choice { paths: best.paths, notes })
}

/// Whether `folder` has a run of slices or a file of a whole volume.
fn holds_scan(folder: &Path) -> bool {
    let all = visible_entries(folder).unwrap_or_default();
    let mut groups = groups(&all, |path| Format::of_name(path).map(Kind::Known));
    set_previews_aside(&mut groups, &all).is_err()
        || groups.iter().any(|group| previews::longest_run(&group.paths) >= RUN || !group.is_flat())
}
