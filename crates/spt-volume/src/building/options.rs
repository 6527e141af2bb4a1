//! What a build of any kind of store is asked for.

use crate::{Error, Selection};
use ooc_build::{Bound, Part};
use spt_core::{ReadError, ValueRange};
use spt_store::Metric;
use std::io;
use std::num::NonZeroU16;
use std::path::{Path, PathBuf};

/// The three kinds of store.
///
/// ```
/// use spt_volume::StoreKind;
///
/// assert_eq!(StoreKind::of_name("run.tvp".as_ref()), Some(StoreKind::Tvp));
/// assert_eq!(StoreKind::of_name("run.npy".as_ref()), None);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StoreKind {
    /// An SPT tree, to explore at any time, place and tolerance.
    Spt,
    /// A predictive stream, to play in order.
    Tvp,
    /// A wavelet tree, for one step of colour.
    Wvt,
}

impl StoreKind {
    /// The kind that the extension of `path` names, if it names one.
    pub fn of_name(path: &Path) -> Option<Self> {
        let extension = path.extension()?;
        [Self::Spt, Self::Tvp, Self::Wvt]
            .into_iter()
            .find(|kind| extension.eq_ignore_ascii_case(kind.extension()))
    }

    /// Its extension, with no dot.
    pub fn extension(self) -> &'static str {
        match self {
            Self::Spt => "spt",
            Self::Tvp => "tvp",
            Self::Wvt => "wvt",
        }
    }
}

/// How much of a build one call does.
///
/// ```
/// use spt_volume::{BuildOptions, Task, Volume, no_progress};
///
/// # let folder = tempfile::tempdir()?;
/// let path = folder.path().join("run.spt");
/// let mut options = BuildOptions::default();
/// options.task = Task::Append;
/// for value in [1.0f32, 2.0] {
///     let two_steps = ndarray::Array4::from_elem([2, 8, 8, 8], value);
///     Volume::from_array(two_steps)?.build(&path, &options, &no_progress)?;
/// }
/// assert_eq!(Volume::open(&path)?.info().steps, 4);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Task {
    /// All of it.
    #[default]
    Whole,
    /// The steps that the output does not hold yet, or all of them if it is absent.
    Append,
    /// One part, with no contact with the others.
    Part(Part),
    /// The head that joins so many finished parts.
    Merge(NonZeroU16),
}

/// How to build. What is `None` takes its default in a new store, and the store's own setting in an append.
///
/// By default nothing is lost, not a bit. An option that the kind of store does not take is an error.
///
/// ```
/// use spt_volume::{Bound, BuildOptions, StoreKind};
///
/// let mut options = BuildOptions::default();
/// options.max_error = Some(Bound::Percent(1.0));
/// options.key_interval = Some(16);
/// assert_eq!(options.check("run.tvp".as_ref())?, StoreKind::Tvp);
/// assert!(options.check("run.spt".as_ref()).is_err());
/// # Ok::<(), spt_volume::Error>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct BuildOptions {
    /// The part of the volume to take; by default all.
    pub selection: Selection,
    /// By default the whole build.
    pub task: Task,
    /// The most that a finite voxel may change. One absolute bound is refused for channels of different units.
    pub max_error: Option<Bound>,
    /// The bounds of some channels, each by its name or index, in place of `max_error`.
    pub channel_errors: Vec<(String, Bound)>,
    /// The least peak signal-to-noise ratio, in decibels.
    pub psnr: Option<f64>,
    /// The range that a percentage or a PSNR is of. Without it, a first pass over the input finds each channel's, and
    /// a `.wvt` takes its type's.
    pub range: Option<ValueRange>,

    /// The most memory to use, in bytes, with the volume's own. By default it is the [volume's
    /// budget](crate::Volume::budget), and 1 GiB for an [`Appender`](crate::Appender).
    pub memory: Option<u64>,
    /// Where to put what does not fit in memory; by default beside the output.
    pub scratch: Option<PathBuf>,
    /// Whether to replace whatever the output holds, once the new store is whole.
    pub replace: bool,
    /// Whether nothing is still writing the input, so that an append takes a last step that looks half written.
    pub finished: bool,
    /// Bytes of input between commits, which is about the most that an interrupted build redoes; by default 1 GiB.
    pub checkpoint_bytes: u64,

    /// The error metric of an `.spt`; by default [`Metric::Bound`].
    pub metric: Option<Metric>,
    /// Cells along the edge of an `.spt`'s brick, a power of two from 2 to 128; by default 32.
    pub brick_cells: Option<usize>,
    /// The most steps between a `.tvp`'s key frames; by default 32.
    pub key_interval: Option<usize>,
    /// The paper's mode for a `.tvp`.
    #[cfg(feature = "tvpredict")]
    pub paper: Option<tvpredict::Paper>,
    /// The most that the test of that mode may give.
    pub epsilon: Option<Bound>,
    /// A colour that takes no room in a `.wvt`.
    #[cfg(feature = "wavetree")]
    pub background: Option<wavetree::Background>,
    /// How a `.wvt`'s pages are coded; by default adaptively.
    #[cfg(feature = "wavetree")]
    pub coding: Option<wavetree::Coding>,
}

impl Default for BuildOptions {
    fn default() -> Self {
        Self {
            selection: Selection::default(),
            task: Task::Whole,
            max_error: None,
            channel_errors: Vec::new(),
            psnr: None,
            range: None,
            memory: None,
            scratch: None,
            replace: false,
            finished: false,
            checkpoint_bytes: 1 << 30,
            metric: None,
            brick_cells: None,
            key_interval: None,
            #[cfg(feature = "tvpredict")]
            paper: None,
            epsilon: None,
            #[cfg(feature = "wavetree")]
            background: None,
            #[cfg(feature = "wavetree")]
            coding: None,
        }
    }
}

impl BuildOptions {
    /// The kind of store that these options build at `output`, which is an `.spt` unless it is named as another.
    ///
    /// # Errors
    /// [`Error::Options`] if they do not fit that kind or each other, and an error of the kind
    /// [`NotFound`](crate::ErrorKind::NotFound) if the folder of `output` or the scratch folder is missing.
    pub fn check(&self, output: &Path) -> Result<StoreKind, Error> {
        let kind = StoreKind::of_name(output).unwrap_or(StoreKind::Spt);
        let misfit =
            self.unfit_option(kind).map(|flag| format!("{flag} does not apply to this kind of store"));
        if let Some(cause) = misfit.or_else(|| self.contradiction(output, kind).map(Into::into)) {
            return Err(Error::Options { name: spt_io::name_of(output), cause });
        }
        let mut folders = [spt_io::folder_of(output)].into_iter().chain(self.scratch.as_deref());
        if let Some(missing) = folders.find(|folder| !folder.is_dir()) {
            let error = io::Error::new(io::ErrorKind::NotFound, "there is no such folder");
            return Err(ReadError::io(missing.display(), error).into());
        }
        Ok(kind)
    }

    /// The command's flag for an option that is given, and that `kind` does not take.
    fn unfit_option(&self, kind: StoreKind) -> Option<&'static str> {
        use StoreKind::{Spt, Tvp, Wvt};
        let options: &[(&str, bool, &[StoreKind])] = &[
            ("--append", self.task == Task::Append, &[Spt, Tvp]),
            ("a --max-error for each channel", !self.channel_errors.is_empty(), &[Spt, Tvp]),
            ("--max-error noise", matches!(self.max_error, Some(Bound::Noise(_))), &[Spt, Tvp]),
            ("--metric", self.metric.is_some(), &[Spt]),
            ("--brick", self.brick_cells.is_some(), &[Spt]),
            ("--key-interval", self.key_interval.is_some(), &[Tvp]),
            ("--epsilon", self.epsilon.is_some(), &[Tvp]),
            #[cfg(feature = "tvpredict")]
            ("the paper's mode (--similarity, --block, --sample-every)", self.paper.is_some(), &[Tvp]),
            #[cfg(feature = "wavetree")]
            ("--background", self.background.is_some(), &[Wvt]),
            #[cfg(feature = "wavetree")]
            ("--bits", self.coding.is_some(), &[Wvt]),
        ];
        options.iter().find(|(_, is_given, kinds)| *is_given && !kinds.contains(&kind)).map(|option| option.0)
    }

    fn contradiction(&self, output: &Path, kind: StoreKind) -> Option<&'static str> {
        let has_max_error = self.max_error.is_some() || !self.channel_errors.is_empty();
        let limits = [has_max_error, self.psnr.is_some(), self.epsilon.is_some()];
        let limits = limits.into_iter().filter(|&is_given| is_given).count();
        if spt_io::is_url(output) {
            return Some("a store is built as a local file, to be uploaded");
        }
        if self.psnr.is_some_and(|decibels| !(decibels > 0.0 && decibels.is_finite())) {
            return Some("--psnr is a positive number of decibels");
        }
        if kind != StoreKind::Tvp {
            return None;
        }
        if matches!(self.task, Task::Part(_) | Task::Merge(_)) {
            return Some("a stream is built in order by one process, not in parts");
        }
        #[cfg(feature = "tvpredict")]
        match &self.paper {
            Some(paper) if has_max_error && !paper.bounds_error() => {
                return Some(
                    "of the paper's tests only maxdiff on every voxel keeps to --max-error; give --epsilon",
                );
            }
            Some(_) if limits == 0 && self.task != Task::Append => {
                return Some("paper mode needs --epsilon, or --psnr to search for it");
            }
            None if self.epsilon.is_some() => return Some("--epsilon is for the paper's mode"),
            _ => {}
        }
        (limits > 1).then_some("a stream takes only one of --max-error, --psnr and --epsilon")
    }
}

/// The failure to write steps to a `kind` of store that takes none, or whose cargo feature is off.
pub(super) fn not_taken(output: &Path, kind: StoreKind) -> Error {
    let cause = match kind {
        StoreKind::Wvt if cfg!(feature = "wavetree") => "a wavelet tree holds one step, and takes no more",
        _ => "the cargo feature for this kind of store is off",
    };
    Error::Options { name: spt_io::name_of(output), cause: cause.into() }
}
