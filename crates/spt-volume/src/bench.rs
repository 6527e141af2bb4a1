//! Timing a back end on generated data, and checking its pictures against the CPU's.

use crate::demo::Waves;
use crate::stream::FileOptions;
use crate::wavelet::{self, Recipe};
use crate::{BackendChoice, BackendOptions, Bound, Error, Volume};
use spt_core::{
    ChannelKind, Hints, Progress, ReadError, Region, SampleType, Source, SourceExt, Tolerance, VolumeInfo,
    VoxelsMut,
};
use spt_formats::WriteOptions;
use spt_render::{Accuracy, ChannelStyle, RenderOptions, Scene, TransferPoint};
use std::path::{Path, PathBuf};

/// The steps of a series, and the frames that are drawn of anything.
const FRAMES: usize = 12;
/// [`Waves`] lie within this of zero.
const AMPLITUDE: f64 = 2.0;

/// What is timed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Trial {
    /// An orbit of a dense volume whose finest bricks stay in the pool.
    Resident,
    /// A dense series with half the side, played from an `.spt` store within 1%.
    Playback,
    /// That series from a `.tvp` file within 1%, which a GPU decodes itself.
    Stream,
    /// That series from raw floats, which are uploaded whole.
    RawUpload,
    /// An orbit of a `.wvt` file, in pictures four times as wide and as high.
    WaveletTree,
}

impl Trial {
    /// All of them.
    pub const ALL: [Self; 5] =
        [Self::Resident, Self::Playback, Self::Stream, Self::RawUpload, Self::WaveletTree];
}

/// The size of the trials, and what they may use.
#[derive(Clone, Debug)]
pub struct Bench {
    /// What is timed.
    pub backend: BackendOptions,
    /// Voxels along the edge of a still volume.
    pub side: usize,
    /// The pictures' width and height.
    pub size: [usize; 2],
    /// The most bytes of host memory to hold.
    pub memory: u64,
    /// Where each trial's file lies while it runs. The largest takes 6 × `side`³ bytes.
    pub scratch: PathBuf,
}

/// What a [`Trial`] found.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Timing {
    /// Voxels along the volume's edge.
    pub side: usize,
    /// The pictures' width and height.
    pub size: [usize; 2],
    /// The median of the frames after the first, with all reading, decoding and reading back.
    pub milliseconds: f64,
    /// The PSNR of a small picture against the CPU's, in decibels.
    pub agreement: f64,
}

impl Bench {
    /// Makes the data of `trial`, and times it. Progress is in bytes while it builds, and then in frames.
    ///
    /// # Errors
    /// If the data cannot be written or drawn, or `progress` breaks.
    pub fn run(&self, trial: Trial, progress: Progress<'_>) -> Result<Timing, Error> {
        // An output that is never committed, so that it is tidied away however the run ends.
        let folder = spt_io::Staged::new(&self.scratch.join("spt-bench"), false)?;
        std::fs::create_dir(folder.path()).map_err(|error| Error::write(&self.scratch, error))?;
        let is_still = matches!(trial, Trial::Resident | Trial::WaveletTree);
        let side = if is_still { self.side } else { self.side.div_ceil(2) };
        let steps = if is_still { 1 } else { FRAMES };
        let path = self.write(trial, Waves::new(steps, [side; 3]), &folder.path(), progress)?;
        let volume = Volume::open_within(path, self.memory)?;

        let (scene, size) = match trial {
            Trial::WaveletTree => (Scene::default(), self.size.map(|side| side.saturating_mul(4))),
            _ => (fog(side), self.size),
        };
        let accuracy = match trial {
            Trial::Resident => Accuracy::Exact,
            Trial::WaveletTree => Accuracy::Invisible,
            _ => Accuracy::Within(vec![Tolerance::total(AMPLITUDE / 50.0)]),
        };
        let memory = self.memory.saturating_sub(volume.memory());
        let playing = (!is_still).then_some(0..steps);
        let options = RenderOptions { size, memory, accuracy, playing, ..Default::default() };
        let mut renderer = volume.renderer_on(self.backend.clone(), options.clone())?;
        let mut times = Vec::new();
        let shots = (0..FRAMES).map(|frame| (scene.orbited(3.0 * frame as f64), frame % steps));
        renderer.play(shots, |frame| {
            times.push(frame.stats.ms);
            match progress(times.len() as u64, FRAMES as u64).is_break() {
                true => Err(Error::from(ReadError::Cancelled)),
                false => Ok(()),
            }
        })?;
        drop(renderer);
        let milliseconds = *times[1..].select_nth_unstable_by(FRAMES / 2 - 1, f64::total_cmp).1;

        // Levels of detail are left out, since the two back ends may choose them differently.
        let small = RenderOptions { size: [160, 90], accuracy: Accuracy::Exact, playing: None, ..options };
        let picture = |backend| {
            Ok::<_, Error>(volume.renderer_on(backend, small.clone())?.render(&scene, steps - 1)?.image)
        };
        let own = picture(self.backend.clone())?;
        let truth = picture(BackendOptions { choice: BackendChoice::Cpu, ..Default::default() })?;
        let squares: f64 = own.iter().zip(&truth).map(|(a, b)| f64::from(a.abs_diff(*b)).powi(2)).sum();
        Ok(Timing {
            side,
            size,
            milliseconds,
            agreement: 10.0 * (255.0 * 255.0 * own.len() as f64 / squares).log10(),
        })
    }

    /// Writes the file of `trial` into `folder`.
    fn write(
        &self,
        trial: Trial,
        waves: Waves,
        folder: &Path,
        progress: Progress<'_>,
    ) -> Result<PathBuf, Error> {
        let path = folder.join(match trial {
            Trial::Resident | Trial::Playback => "waves.spt",
            Trial::Stream => "waves.tvp",
            Trial::RawUpload => "waves.npy",
            Trial::WaveletTree => "waves.wvt",
        });
        match trial {
            Trial::Resident | Trial::Playback => {
                let mut options = ooc_build::BuildOptions::default();
                (options.max_error, options.memory) = (Some(Bound::Absolute(AMPLITUDE / 250.0)), self.memory);
                ooc_build::build(&waves, &path, &options, progress)?;
            }
            Trial::Stream => {
                let mut options = FileOptions::default();
                (options.max_error, options.memory) = (Some(Bound::Absolute(AMPLITUDE / 50.0)), self.memory);
                tvpredict::build(&waves, &path, &options, progress)?;
            }
            Trial::RawUpload => {
                spt_formats::write(
                    &waves,
                    &path,
                    &WriteOptions { memory: self.memory / 2, ..Default::default() },
                    progress,
                )?;
            }
            Trial::WaveletTree => {
                let mut options =
                    wavelet::BuildOptions::from(Recipe { psnr: Some(45.0), ..Recipe::default() });
                options.memory = self.memory / 2;
                wavelet::build(&Marble::new(waves.info().shape), &path, &options, progress)?;
            }
        }
        Ok(path)
    }
}

/// A scene in which nothing is empty and few rays end early, with a sample for each voxel.
pub fn fog(side: usize) -> Scene {
    let point =
        |value, rgb, opacity: f64| TransferPoint { value, rgb, opacity: (opacity / side as f64).min(1.0) };
    let transfer =
        Some(vec![point(-AMPLITUDE, [0.1, 0.2, 0.9], 0.3), point(AMPLITUDE, [1.0, 0.8, 0.2], 4.0)]);
    let channels = vec![ChannelStyle { transfer, ..Default::default() }];
    Scene { channels, shading: Some(false), step: Some(1.0), ..Scene::default() }
}

/// Steps of [`Waves`] as red, green and blue.
struct Marble {
    waves: Waves,
    info: VolumeInfo,
}

impl Marble {
    fn new(shape: [usize; 3]) -> Self {
        let mut info = VolumeInfo::new(1, shape, SampleType::U8);
        (info.channels, info.channel_kind) = (vec![Default::default(); 3], ChannelKind::Colour);
        Self { waves: Waves::new(3, shape), info }
    }
}

impl Source for Marble {
    fn info(&self) -> &VolumeInfo {
        &self.info
    }

    fn hints(&self) -> Hints<'_> {
        Hints::default()
    }

    fn read(&self, _: usize, channel: usize, region: Region, out: VoxelsMut<'_>) -> Result<(), ReadError> {
        let values = self.waves.read_array::<f32>(channel, 0, region)?;
        out.into_view().zip_mut_with(&values, |byte: &mut u8, value| {
            *byte = (127.5 + value * (127.5 / AMPLITUDE) as f32) as u8
        });
        Ok(())
    }
}
