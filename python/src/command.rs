//! The `spt` command: as the whole program, and as a call.

use crate::arrays::{self, Arrays};
use crate::buffer::Buffer;
use crate::exceptions::exception;
use crate::job::{Caller, Job};
use crate::process::new_pool;
use crate::viewer::{Lend, Viewer};
use crate::volume::Volume;
use ndarray::ArrayView4;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyByteArray;
use spt_cli::{Host, Unit};
use spt_volume::formats::ExternalArrays;
use spt_volume::{BuildReport, Error, Frame, InputOptions, Scene};
use std::collections::HashMap;
use std::ffi::OsString;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

/// What Python holds with no NumPy loaded, and a little more.
const INTERPRETER_BYTES: u64 = 12 << 20;

/// Runs a command line as the program does, and returns its exit status.
#[pyfunction]
pub fn main(py: Python<'_>, words: Vec<OsString>) -> u8 {
    py.detach(|| spt_cli::main_beside(words, INTERPRETER_BYTES))
}

#[pyclass(frozen, get_all, module = "spt_volume._native")]
pub struct Flag {
    name: String,
    form: String,
    repeats: bool,
}

#[pyfunction]
pub fn flags(command: &str) -> PyResult<HashMap<String, Flag>> {
    let flags = spt_cli::embedded::flags(command).ok_or_else(|| PyValueError::new_err("no such command"))?;
    let entry =
        |spt_cli::embedded::Flag { name, form, repeats }| (name.clone(), Flag { name, form, repeats });
    Ok(flags.into_iter().map(entry).collect())
}

/// All that a command said and made.
#[pyclass(module = "spt_volume._native")]
#[derive(Default)]
pub struct Outcome {
    #[pyo3(get)]
    messages: Vec<String>,
    #[pyo3(get)]
    notes: Vec<String>,
    /// The rows, columns and components of each frame.
    #[pyo3(get)]
    frame_shape: Vec<usize>,
    /// Those of each frame, as JSON.
    #[pyo3(get)]
    stats: Vec<String>,
    pixels: Vec<u8>,
    built: BuildReport,
}

#[pymethods]
impl Outcome {
    #[getter]
    fn pixels<'py>(&self, py: Python<'py>) -> Bound<'py, PyByteArray> {
        PyByteArray::new(py, &self.pixels)
    }

    /// The fields of Python's `BuildReport`, in order.
    #[getter]
    fn built(&self) -> (usize, usize, u64, Option<f64>) {
        (self.built.added, self.built.already_held, self.built.store_bytes, self.built.psnr)
    }
}

/// What stands in for the command's paths.
enum Given {
    Nothing,
    Volume(Box<spt_volume::Volume>),
    Arrays(ExternalArrays),
}

struct PythonHost {
    caller: Arc<Caller>,
    given: Given,
    scene: Option<Scene>,
    outcome: Arc<Mutex<Outcome>>,
    keep_frame: Box<dyn Fn(Frame) + Send + Sync>,
    viewer: Option<Lend>,
}

impl PythonHost {
    /// A viewer runs for long, so what it says is printed at once. Returns whether it was.
    fn print_if_viewing(&self, line: &str) -> bool {
        let line = line.replace(char::is_control, " ");
        let print = move |py: Python<'_>| {
            let stdout = py.import("sys")?.getattr("stdout")?;
            stdout.call_method1("write", (line + "\n",))?;
            stdout.call_method0("flush").map(drop)
        };
        self.viewer.is_some() && self.caller.call(print).is_some()
    }
}

fn lock(outcome: &Mutex<Outcome>) -> MutexGuard<'_, Outcome> {
    outcome.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Host for PythonHost {
    fn say(&self, message: &str) {
        if !self.print_if_viewing(message) {
            lock(&self.outcome).messages.push(message.into());
        }
    }

    fn note(&self, message: &str) {
        let note = format!("note: {message}");
        if !self.print_if_viewing(&note) {
            lock(&self.outcome).notes.push(note);
        }
    }

    fn warn(&self, message: &str) {
        lock(&self.outcome).notes.push(format!("warning: {message}"));
    }

    fn print(&self, result: &str) -> std::io::Result<()> {
        self.say(result);
        Ok(())
    }

    fn progress(&self, task: &str, _: Unit, done: u64, total: u64) -> ControlFlow<()> {
        self.caller.progress(task, done, total)
    }

    fn open(&self, paths: &[PathBuf], options: &InputOptions) -> Result<spt_volume::Volume, Error> {
        let plain =
            InputOptions { memory: options.memory, scratch: options.scratch.clone(), ..Default::default() };
        match &self.given {
            Given::Nothing => spt_volume::Volume::open_with(paths, options),
            Given::Arrays(given) => arrays::open(given, options),
            Given::Volume(_) if *options != plain => Err(Error::Options {
                name: paths[0].display().to_string(),
                cause: "it is open already, so input options belong in the call that opens it".into(),
            }),
            Given::Volume(volume) if volume.budget() == options.memory => Ok((**volume).clone()),
            Given::Volume(volume) => Ok(volume.with_budget(options.memory)),
        }
    }

    fn scene(&self) -> Option<Scene> {
        self.scene.clone()
    }

    fn frames(&self) -> Option<&(dyn Fn(Frame) + Sync)> {
        Some(&*self.keep_frame)
    }

    fn viewer(&self) -> Option<&(dyn Fn(spt_volume::Volume, spt_viewer::ViewerOptions) + Sync)> {
        Some(&**self.viewer.as_ref()?)
    }

    fn built(&self, report: &BuildReport) {
        lock(&self.outcome).built = *report;
    }
}

/// Runs one command, on the volume or the arrays that are `given` or else on its paths.
#[pyfunction]
#[pyo3(signature = (words, given, scene, watcher, viewer=None))]
pub fn run(
    py: Python<'_>,
    words: Vec<OsString>,
    given: Option<&Bound<'_, PyAny>>,
    scene: Option<&str>,
    watcher: Option<&Bound<'_, PyAny>>,
    viewer: Option<&Viewer>,
) -> PyResult<Outcome> {
    let started = Instant::now();
    let job = Job::new();
    let caller = job.caller();
    let given = match given {
        None => Given::Nothing,
        Some(given) => match given.cast::<Volume>() {
            Ok(volume) => Given::Volume(Box::new(volume.get().get()?.clone())),
            Err(_) => Given::Arrays(given.extract::<Arrays>()?.read_by(&caller)),
        },
    };
    let outcome = Arc::new(Mutex::new(Outcome::default()));
    let with_frames = outcome.clone();
    let keep_frame = move |frame: Frame| {
        let mut outcome = lock(&with_frames);
        outcome.frame_shape = frame.image.shape().into();
        outcome
            .pixels
            .extend_from_slice(frame.image.as_standard_layout().as_slice().expect("standard layout"));
        outcome.stats.push(serde_json::json!(frame.stats).to_string());
    };
    let host = Arc::new(PythonHost {
        caller: caller.clone(),
        given,
        scene: scene.map(Scene::from_json).transpose().map_err(exception)?,
        outcome: outcome.clone(),
        keep_frame: Box::new(keep_frame),
        viewer: viewer.map(Viewer::lender),
    });
    job.run(py, &new_pool(None)?, watcher, move |_| spt_cli::run(&words, host))?.map_err(exception)?;
    // Short work has not been shown at all yet.
    caller.show(watcher, started.elapsed())?;
    Ok(std::mem::take(&mut *lock(&outcome)))
}

/// Frames (frame, row, column, component) as a PNG file, which is animated if there are several.
#[pyfunction]
pub fn encode_png(py: Python<'_>, frames: &Bound<'_, PyAny>, fps: u16) -> PyResult<Vec<u8>> {
    let buffer = Buffer::of(frames)?;
    let frames = ArrayView4::from_shape(buffer.shape()?, buffer.as_ref());
    let frames = frames.map_err(|_| PyValueError::new_err("a picture holds bytes"))?;
    py.detach(|| {
        let folder = tempfile::tempdir()?;
        let path = folder.path().join("picture.png");
        let saved = match frames.dim() {
            (1, ..) => spt_volume::save_png(frames.index_axis(ndarray::Axis(0), 0), &path),
            (_, height, width, _) => {
                let images = frames.outer_iter().map(|image| Ok::<_, Error>(image.to_owned()));
                spt_volume::save_animation(images, [width, height], fps, &path)
            }
        };
        saved.map_err(exception)?;
        Ok(std::fs::read(path)?)
    })
}
