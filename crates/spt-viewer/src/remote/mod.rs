//! A session that runs beside the data, and is shown by a page somewhere else.
//!
//! The page sends what the user does, and gets back rectangles of pixels: the pictures, and over them the controls.

mod accessibility;
mod flow;
mod input;
mod overlay;
mod pictures;
mod raster;
mod runner;
mod update;

use crate::ViewerOptions;
use runner::{Command, Runner};
use spt_volume::{Error, Volume};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, PoisonError, mpsc};
use std::thread::JoinHandle;

/// The viewer with no window, for any channel that carries text one way and bytes the other.
///
/// [`Server`](crate::Server) shows it over a WebSocket, and [`widget_script`](crate::widget_script) over a notebook's
/// messages. It does no work while no page is connected, and ends when it is dropped.
pub struct Remote {
    commands: mpsc::Sender<Command>,
    connections: AtomicU64,
    thread: Mutex<Option<JoinHandle<Result<(), Error>>>>,
}

/// The way from one page to a [`Remote`]. Dropping it disconnects that page.
pub struct Connection {
    number: u64,
    commands: mpsc::Sender<Command>,
}

impl Remote {
    /// Starts a session on a thread of its own. The work is done on the global rayon pool.
    pub fn start(volume: Volume, options: ViewerOptions) -> Self {
        let (commands, received) = mpsc::channel();
        let waker = commands.clone();
        let thread = std::thread::spawn(move || Runner::new(volume, options, waker).run(&received));
        Self { commands, connections: AtomicU64::new(0), thread: Mutex::new(Some(thread)) }
    }

    /// Connects a page in place of the last one, and returns the messages for it. They end when it is disconnected.
    pub fn connect(&self) -> (Connection, mpsc::Receiver<Vec<u8>>) {
        let number = self.connections.fetch_add(1, Ordering::Relaxed);
        // There is also room for the last message, which says why it is the last.
        let (outbox, messages) = mpsc::sync_channel(flow::MOST_MESSAGES + 1);
        let _ = self.commands.send(Command::Connect { number, outbox });
        (Connection { number, commands: self.commands.clone() }, messages)
    }

    /// Why the session has ended by itself, the first time that this is asked: no picture could be drawn at all.
    pub fn take_failure(&self) -> Option<Error> {
        let mut thread = self.thread.lock().unwrap_or_else(PoisonError::into_inner);
        let outcome = thread.take_if(|thread| thread.is_finished())?.join();
        outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic)).err()
    }
}

impl Drop for Remote {
    fn drop(&mut self) {
        let _ = self.commands.send(Command::Stop);
        drop(self.thread.get_mut().ok().and_then(Option::take).map(JoinHandle::join));
    }
}

impl Connection {
    /// Passes on a message from the page. One that makes no sense is ignored.
    pub fn send(&self, message: &str) {
        if let Ok(input) = serde_json::from_str(message) {
            let _ = self.commands.send(Command::Input { number: self.number, input });
        }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        let _ = self.commands.send(Command::Disconnect { number: self.number });
    }
}
