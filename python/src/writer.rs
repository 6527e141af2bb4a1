//! A store or a live stream that takes one step at a time.

use crate::arrays::{self, Arrays};
use crate::buffer::Buffer;
use crate::exceptions::exception;
use crate::job::Job;
use crate::process::{ProcessLocal, new_pool};
use ndarray::ArrayView4;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use rayon::ThreadPool;
use spt_cli::Failure;
use spt_cli::embedded::{self, OpenExample, Published, Started};
use spt_volume::core::{SampleType, with_sample_type};
use spt_volume::{Appender, Error};
use std::ffi::OsString;
use std::sync::{Mutex, PoisonError};

enum Sink {
    Store(Appender),
    Stream(Box<Published>),
}

struct State {
    pool: ThreadPool,
    /// Nothing, once it is closed.
    sink: Mutex<Option<Sink>>,
}

#[pyclass(frozen, module = "spt_volume._native")]
pub struct Writer {
    state: ProcessLocal<State>,
    /// That of a stream.
    #[pyo3(get)]
    url: String,
}

impl Writer {
    fn start(
        py: Python<'_>,
        like: Arrays,
        start: impl FnOnce(OpenExample<'_>) -> Result<Started<Sink>, Failure> + Send + 'static,
    ) -> PyResult<Self> {
        let job = Job::new();
        let like = like.read_by(&job.caller());
        let work = move |_: &_| start(&|options| arrays::open(&like, options));
        let Started { writer, threads } = job.run(py, &new_pool(None)?, None, work)?.map_err(exception)?;
        let url = if let Sink::Stream(stream) = &writer { stream.server.url() } else { String::new() };
        let state = State { pool: new_pool(threads)?, sink: Mutex::new(Some(writer)) };
        Ok(Self { state: ProcessLocal::new(state), url })
    }
}

#[pymethods]
impl Writer {
    #[staticmethod]
    fn appending(py: Python<'_>, words: Vec<OsString>, like: Arrays) -> PyResult<Self> {
        Self::start(py, like, move |example| {
            let Started { writer, threads } = embedded::appender(&words, example)?;
            Ok(Started { writer: Sink::Store(writer), threads })
        })
    }

    #[staticmethod]
    fn publishing(py: Python<'_>, words: Vec<OsString>, like: Arrays) -> PyResult<Self> {
        Self::start(py, like, move |example| {
            let Started { writer, threads } = embedded::publisher(&words, example)?;
            Ok(Started { writer: Sink::Stream(writer.into()), threads })
        })
    }

    /// Adds a step (z, y, x, c). It always waits for the end, since the caller will go on to change the array.
    fn push(&self, py: Python<'_>, step: &Bound<'_, PyAny>, dtype: &str, time: Option<f64>) -> PyResult<()> {
        let state = self.state.get()?;
        let sample_type: SampleType = dtype.parse().map_err(PyValueError::new_err)?;
        let buffer = Buffer::of(step)?;
        let shape = buffer.shape()?;
        py.detach(|| {
            let mut sink = state.sink.lock().unwrap_or_else(PoisonError::into_inner);
            let sink = sink.as_mut().ok_or_else(|| PyValueError::new_err("it is closed"))?;
            state.pool.install(|| sink.push(sample_type, shape, buffer.as_ref(), time))
        })
    }

    fn close(&self, py: Python<'_>) {
        // A forked child leaves its parent's writer alone.
        if let Ok(state) = self.state.get() {
            py.detach(|| drop(state.sink.lock().unwrap_or_else(PoisonError::into_inner).take()));
        }
    }
}

impl Sink {
    fn push(
        &mut self,
        sample_type: SampleType,
        shape: [usize; 4],
        bytes: &[u8],
        time: Option<f64>,
    ) -> PyResult<()> {
        let pushed = with_sample_type!(sample_type, T => {
            let samples = bytemuck::try_cast_slice::<u8, T>(bytes).ok();
            let step = samples.and_then(|samples| ArrayView4::from_shape(shape, samples).ok());
            let step = step.ok_or_else(|| PyValueError::new_err("the step is not an aligned array of its type"))?;
            match self {
                Self::Store(appender) => appender.push_channels(step, time),
                Self::Stream(stream) => stream.publisher.push_channels(step, time).map(drop).map_err(Error::from),
            }
        });
        pushed.map_err(exception)
    }
}
