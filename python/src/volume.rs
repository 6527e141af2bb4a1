//! An open volume.

use crate::buffer::Buffer;
use crate::exceptions::exception;
use crate::job::Job;
use crate::process::{ProcessLocal, shared_pool, work_on_this_thread};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyRange, PyRangeMethods};
use spt_cli::embedded::{self, Opened};
use spt_volume::core::BrickSource;
use spt_volume::render::Mode;
use spt_volume::store::Store;
use spt_volume::wrappers::Physical;
use spt_volume::{Error, Indices, ReadOptions, Scene, Source, no_progress};
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

/// What to call a path or a URL. It holds no credentials.
#[pyfunction]
pub fn name_of(location: PathBuf) -> OsString {
    let is_url = location.to_str().is_some_and(|text| text.contains("://"));
    if is_url { spt_volume::io::name_of(&location).into() } else { location.into() }
}

#[pyclass(frozen, module = "spt_volume._native")]
pub struct Volume(ProcessLocal<Arc<Opened>>);

impl Volume {
    pub fn get(&self) -> PyResult<&spt_volume::Volume> {
        Ok(&self.0.get()?.volume)
    }

    /// Does what may have to wait for a disk or a server.
    fn ask<R: Send + 'static>(
        &self,
        py: Python<'_>,
        question: impl FnOnce(&Opened) -> Result<R, Error> + Send + 'static,
    ) -> PyResult<R> {
        let opened = self.0.get()?.clone();
        Job::new()
            .run(py, &*shared_pool(py, opened.threads)?, None, move |_| question(&opened))?
            .map_err(exception)
    }
}

#[pymethods]
impl Volume {
    #[new]
    fn new(py: Python<'_>, words: Vec<OsString>) -> PyResult<Self> {
        let opened = Job::new().run(py, &*shared_pool(py, None)?, None, move |_| embedded::open(&words))?;
        Ok(Self(ProcessLocal::new(Arc::new(opened.map_err(exception)?))))
    }

    #[getter]
    fn steps(&self) -> PyResult<usize> {
        Ok(self.get()?.info().steps)
    }

    #[getter]
    fn levels(&self, py: Python<'_>) -> PyResult<usize> {
        self.ask(py, |opened| opened.volume.levels())
    }

    #[getter]
    fn is_store(&self) -> PyResult<bool> {
        Ok(self.get()?.input().is_none())
    }

    #[getter]
    fn notes(&self) -> PyResult<Vec<String>> {
        Ok(self.0.get()?.notes.clone())
    }

    /// The `VolumeInfo` of what is read, as JSON.
    fn describe(&self) -> PyResult<String> {
        let Opened { volume, tolerances, .. } = &**self.0.get()?;
        let physical =
            if volume.info().has_separate_variables() { Physical::by_channel } else { Physical::new };
        Ok(serde_json::json!(physical(volume.source(tolerances)).info()).to_string())
    }

    fn fingerprint(&self, py: Python<'_>) -> PyResult<Option<String>> {
        self.ask(py, |opened| Ok(opened.volume.identity().map(|identity| format!("{identity:032x}"))))
    }

    fn level(&self, py: Python<'_>, level: usize) -> PyResult<Self> {
        if level == 0 {
            return Ok(Self(ProcessLocal::new(self.0.get()?.clone())));
        }
        let coarse = move |finest: &Opened| {
            let volume = finest.volume.level(level)?;
            Ok(Opened { volume, tolerances: Vec::new(), notes: Vec::new(), threads: finest.threads })
        };
        Ok(Self(ProcessLocal::new(Arc::new(self.ask(py, coarse)?))))
    }

    /// The automatic style of each channel in a slice, as JSON.
    fn looks(&self, py: Python<'_>) -> PyResult<String> {
        self.ask(py, |opened| {
            let scene = Scene { mode: Some(Mode::Slice), ..Scene::default() };
            Ok(serde_json::json!(scene.resolve(&*opened.volume.bricks(), [1; 2])?.channels).to_string())
        })
    }

    /// Fills the new array `out` with every combination of the `picks` along t, z, y, x and c.
    fn read(
        &self,
        out: &Bound<'_, PyAny>,
        picks: [Bound<'_, PyAny>; 5],
        watcher: &Bound<'_, PyAny>,
    ) -> PyResult<()> {
        let py = out.py();
        let opened = self.0.get()?.clone();
        let [steps, z, y, x, channels] = picks.each_ref().map(indices);
        let tolerances = opened.tolerances.clone();
        let options =
            ReadOptions { steps: steps?, z: z?, y: y?, x: x?, channels: channels?, level: 0, tolerances };
        // One variable among several is read in its own type.
        let sample_type = match opened.volume.info().has_separate_variables() {
            true => {
                out.getattr("dtype")?.str()?.to_cow()?.parse().map_err(PyValueError::new_err::<String>)?
            }
            false => opened.volume.value_type(),
        };
        let mut out = Buffer::of(out)?;
        if is_in_one_local_brick(&opened.volume, &options) && work_on_this_thread() {
            // SAFETY: as below.
            let bytes = unsafe { out.as_mut() };
            return py
                .detach(|| opened.volume.read_as(sample_type, &options, bytes, &no_progress))
                .map_err(exception);
        }
        let (outcome, _out) =
            Job::new().run(py, &*shared_pool(py, opened.threads)?, Some(watcher), move |caller| {
                // SAFETY: `_volume.py` has just made the array, and hands it out only once this has returned.
                let bytes = unsafe { out.as_mut() };
                let outcome = opened.volume.read_as(sample_type, &options, bytes, &|done, all| {
                    caller.progress("reading", done, all)
                });
                // Releasing a buffer takes the GIL, so it goes back to the thread that will have that anyway.
                (outcome, out)
            })?;
        outcome.map_err(exception)
    }
}

fn indices(picks: &Bound<'_, PyAny>) -> PyResult<Indices> {
    Ok(match picks.cast::<PyRange>() {
        Ok(run) => Indices::Range {
            range: run.start()? as usize..run.stop()? as usize,
            stride: run.step()? as usize,
        },
        Err(_) => Indices::List(picks.extract()?),
    })
}

/// Such a read is over too soon to interrupt, and handing it to another thread would take as long as doing it.
fn is_in_one_local_brick(volume: &spt_volume::Volume, options: &ReadOptions) -> bool {
    // Only a store on a server looks further ahead than the next step.
    let Some(store) = volume.downcast::<Store>().filter(|store| store.lookahead() == 1) else { return false };
    let is_in_one = |indices: &Indices, cell: usize| matches!(indices, Indices::Range { range, .. } if range.start / cell == range.end.saturating_sub(1) / cell);
    [&options.steps, &options.channels].into_iter().all(|indices| is_in_one(indices, 1))
        && [&options.z, &options.y, &options.x]
            .into_iter()
            .all(|indices| is_in_one(indices, store.octree().brick_cells()))
}
