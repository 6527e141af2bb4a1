//! Work on other threads, while the caller waits without the GIL.
//!
//! Python handles signals only on its main thread, and a user's array may belong to one thread too. So the caller
//! does no work itself: it watches for Ctrl-C, shows progress, and runs the Python code that the work asks for.

use pyo3::prelude::*;
use rayon::ThreadPool;
use std::any::Any;
use std::ops::ControlFlow;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

const POLL: Duration = Duration::from_millis(100);
/// How long work has to stop after Ctrl-C. If it is waiting for a server or a disk, it then ends unwatched.
const GRACE: Duration = Duration::from_millis(600);

enum Event {
    Call(Box<dyn FnOnce(Python<'_>) -> PyResult<()> + Send>),
    /// What the work returned, or its panic.
    End(std::thread::Result<Box<dyn Any + Send>>),
}

#[derive(Clone, Default)]
struct Status {
    task: String,
    done: u64,
    total: u64,
}

/// The work's line to its caller.
pub struct Caller {
    events: Sender<Event>,
    status: Mutex<Status>,
    is_cancelled: AtomicBool,
}

impl Caller {
    /// Notes how far the work is, and says whether it is to go on.
    pub fn progress(&self, task: &str, done: u64, total: u64) -> ControlFlow<()> {
        let mut status = self.status.lock().unwrap_or_else(PoisonError::into_inner);
        task.clone_into(&mut status.task);
        status.done = done;
        status.total = total;
        if self.is_cancelled.load(Ordering::Relaxed) {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    }

    /// Runs `call` on the caller's thread. `None` means that the work is to stop, and the caller knows why.
    pub fn call<R: Send + 'static>(
        &self,
        call: impl FnOnce(Python<'_>) -> PyResult<R> + Send + 'static,
    ) -> Option<R> {
        let (reply, replies) = mpsc::sync_channel(1);
        let call = move |py: Python<'_>| call(py).map(|result| drop(reply.send(result)));
        self.events.send(Event::Call(Box::new(call))).ok()?;
        replies.recv().ok()
    }
}

/// One piece of work, from the caller's side.
pub struct Job {
    caller: Arc<Caller>,
    events: Receiver<Event>,
}

impl Job {
    pub fn new() -> Self {
        let (sender, events) = mpsc::channel();
        let caller =
            Caller { events: sender, status: Mutex::default(), is_cancelled: AtomicBool::new(false) };
        Self { caller: Arc::new(caller), events }
    }

    pub fn caller(&self) -> Arc<Caller> {
        self.caller.clone()
    }

    /// Does `work` in `pool`. An exception on this thread stops the work, and is returned in place of its result.
    pub fn run<R: Send + 'static>(
        self,
        py: Python<'_>,
        pool: &ThreadPool,
        watcher: Option<&Bound<'_, PyAny>>,
        work: impl FnOnce(&Caller) -> R + Send + 'static,
    ) -> PyResult<R> {
        let caller = self.caller();
        pool.spawn(move || {
            let result = catch_unwind(AssertUnwindSafe(|| Box::new(work(&caller)) as Box<dyn Any + Send>));
            // Nobody is listening if the work was left behind.
            let _ = caller.events.send(Event::End(result));
        });
        Ok(*self.wait(py, watcher)?.downcast().expect("it is the work's own result"))
    }

    fn wait(mut self, py: Python<'_>, watcher: Option<&Bound<'_, PyAny>>) -> PyResult<Box<dyn Any + Send>> {
        let started = Instant::now();
        let mut next_poll = started + POLL;
        loop {
            let served = match self.next(py, next_poll) {
                Some(Event::End(result)) => {
                    let result = result.unwrap_or_else(|panic| resume_unwind(panic));
                    if next_poll > started + POLL {
                        self.show(watcher, started)?;
                    }
                    return Ok(result);
                }
                Some(Event::Call(call)) => call(py),
                None => {
                    next_poll = Instant::now() + POLL;
                    py.check_signals().and_then(|()| self.show(watcher, started))
                }
            };
            if let Err(exception) = served {
                self.cancel(py, &exception);
                return Err(exception);
            }
        }
    }

    /// The next event, unless `deadline` comes first.
    fn next(&mut self, py: Python<'_>, deadline: Instant) -> Option<Event> {
        let events = &mut self.events;
        py.detach(move || events.recv_timeout(deadline.checked_duration_since(Instant::now())?).ok())
    }

    fn show(&self, watcher: Option<&Bound<'_, PyAny>>, started: Instant) -> PyResult<()> {
        self.caller.show(watcher, started.elapsed())
    }

    /// Waits for the work to tidy up and let go of its locks, so that the same call can be made again.
    fn cancel(&mut self, py: Python<'_>, exception: &PyErr) {
        self.caller.is_cancelled.store(true, Ordering::Relaxed);
        let is_urgent = !exception.is_instance_of::<pyo3::exceptions::PyException>(py);
        let started = Instant::now();
        // A call that is dropped tells the work to stop.
        while !matches!(self.next(py, Instant::now() + POLL), Some(Event::End(_))) {
            if (is_urgent && started.elapsed() > GRACE) || py.check_signals().is_err() {
                return;
            }
        }
    }
}

impl Caller {
    /// Tells `watcher` how far the work is, if it has said.
    pub fn show(&self, watcher: Option<&Bound<'_, PyAny>>, elapsed: Duration) -> PyResult<()> {
        let Status { task, done, total } = self.status.lock().unwrap_or_else(PoisonError::into_inner).clone();
        match watcher {
            Some(watcher) if total > 0 => watcher.call1((task, done, total, elapsed.as_secs_f64())).map(drop),
            _ => Ok(()),
        }
    }
}
