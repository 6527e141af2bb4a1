//! The viewer, in a window or for a notebook's widget.
//!
//! `spt view` opens the volume on one Python thread, and stays there to serve its reads of a user's arrays. It lends
//! the volume to a [`Viewer`], which other threads show.

use crate::exceptions::exception;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use spt_cli::Failure;
use spt_viewer::{Remote, ViewerOptions};
use spt_volume::Volume;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, mpsc};

/// Hands a volume to a viewer, and waits until that is closed.
pub type Lend = Box<dyn Fn(Volume, ViewerOptions) + Send + Sync>;

#[derive(Default)]
struct Loan {
    opened: Option<(Volume, ViewerOptions)>,
    remote: Option<Remote>,
    is_closed: bool,
}

#[pyclass(frozen, module = "spt_volume._native")]
#[derive(Default)]
pub struct Viewer {
    loan: Arc<Mutex<Loan>>,
    closing: Arc<Condvar>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn closed() -> PyErr {
    PyValueError::new_err("the viewer is closed")
}

impl Viewer {
    pub fn lender(&self) -> Lend {
        let loan = self.loan.clone();
        let closing = self.closing.clone();
        Box::new(move |volume, options| {
            let mut loan = lock(&loan);
            loan.opened = Some((volume, options)).filter(|_| !loan.is_closed);
            drop(closing.wait_while(loan, |loan| !loan.is_closed));
        })
    }
}

#[pymethods]
impl Viewer {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    /// Whether it has been lent a volume, which it has not yet shown.
    #[getter]
    fn is_open(&self) -> bool {
        lock(&self.loan).opened.is_some()
    }

    fn show_window(&self, py: Python<'_>) -> PyResult<()> {
        let (volume, options) = lock(&self.loan).opened.take().ok_or_else(closed)?;
        py.detach(|| spt_viewer::view(volume, options)).map_err(Failure::of_viewer).map_err(exception)
    }

    fn connect(&self) -> PyResult<Connection> {
        let mut loan = lock(&self.loan);
        if let Some((volume, options)) = loan.opened.take() {
            loan.remote = Some(Remote::start(volume, options));
        }
        let (sender, messages) = loan.remote.as_ref().ok_or_else(closed)?.connect();
        Ok(Connection { sender: Mutex::new(Some(sender)), messages: Mutex::new(messages) })
    }

    fn close(&self, py: Python<'_>) {
        let remote = lock(&self.loan).remote.take();
        // It finishes a picture that it is saving, which may need the user's arrays.
        py.detach(|| drop(remote));
        let ended = std::mem::replace(&mut *lock(&self.loan), Loan { is_closed: true, ..Loan::default() });
        drop(ended);
        self.closing.notify_all();
    }
}

/// One view of a widget.
#[pyclass(frozen, module = "spt_volume._native")]
pub struct Connection {
    sender: Mutex<Option<spt_viewer::Connection>>,
    messages: Mutex<mpsc::Receiver<Vec<u8>>>,
}

#[pymethods]
impl Connection {
    fn send(&self, message: &str) {
        lock(&self.sender).iter().for_each(|sender| sender.send(message));
    }

    /// Waits for the next message to the view. There is none once that has been disconnected.
    fn receive(&self, py: Python<'_>) -> Option<Vec<u8>> {
        py.detach(|| lock(&self.messages).recv().ok())
    }

    fn close(&self) {
        *lock(&self.sender) = None;
    }
}

#[pyfunction]
pub fn widget_script() -> String {
    spt_viewer::widget_script()
}
