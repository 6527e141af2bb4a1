//! The server of `spt view --web`. It serves a page that is part of the program, and one WebSocket: never a file.

mod http;
mod socket;

use crate::{Remote, ViewerError, ViewerOptions};
use http::Request;
use spt_volume::{Error, Volume};
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Weak};
use std::time::Duration;
use subtle::ConstantTimeEq;

/// More connections than this at once are closed.
const MOST_CONNECTIONS: usize = 64;
/// How long a client may take to send its request or to take a message.
const PATIENCE: Duration = Duration::from_secs(20);

const HTML: &str = "text/html";
const SCRIPT: &str = "text/javascript";
/// The name, type and text of each part of the page.
const PAGE: [(&str, &str, &str); 6] = [
    ("", HTML, include_str!("page/index.html")),
    ("page.js", SCRIPT, include_str!("page/page.js")),
    ("input.js", SCRIPT, include_str!("page/input.js")),
    ("controls.js", SCRIPT, include_str!("page/controls.js")),
    ("screen.js", SCRIPT, include_str!("page/screen.js")),
    ("viewer.js", SCRIPT, include_str!("page/viewer.js")),
];

/// The module of an [anywidget](https://anywidget.dev) that shows a [`Remote`] over a notebook's messages.
///
/// The view sends `{"connect": ID}`, `{"view": ID, "input": TEXT}` and `{"disconnect": ID}`, and takes each message
/// as the one buffer of `{"view": ID}`.
pub fn widget_script() -> String {
    // A widget is one module, so the others take the place of its imports.
    let modules = PAGE[2..].iter().map(|(_, _, text)| *text).chain([include_str!("page/widget.js")]);
    let lines = modules.flat_map(str::lines).filter(|line| !line.starts_with("import "));
    lines.collect::<Vec<_>>().join("\n")
}

/// Shows a volume to the browser that has its [URL](Server::url), until it is dropped.
///
/// ```
/// use spt_volume::{Volume, demo::Waves};
///
/// let volume = Volume::from_source(Waves::new(4, [16; 3]))?;
/// let server = spt_viewer::Server::start(volume, Default::default(), "127.0.0.1:0")?;
/// assert!(server.url().starts_with("http://127.0.0.1:"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Server {
    remote: Option<Arc<Remote>>,
    address: SocketAddr,
    token: Arc<str>,
}

impl Server {
    /// Listens at `address`, which is `HOST:PORT`. The port 0 is any free one.
    ///
    /// # Errors
    /// If it cannot listen there.
    pub fn start(volume: Volume, options: ViewerOptions, address: &str) -> Result<Self, ViewerError> {
        let failed = |cause: io::Error| ViewerError::Listen { address: address.into(), cause };
        let listener = TcpListener::bind(address).map_err(failed)?;
        let address = listener.local_addr().map_err(failed)?;
        let mut secret = [0; 16];
        getrandom::fill(&mut secret).map_err(|error| failed(io::Error::other(error.to_string())))?;
        let token: Arc<str> = data_encoding::HEXLOWER.encode(&secret).into();
        let remote = Arc::new(Remote::start(volume, options));
        let site = Site { remote: Arc::downgrade(&remote), token: token.clone() };
        std::thread::Builder::new().spawn(move || Arc::new(site).accept(&listener)).map_err(failed)?;
        Ok(Self { remote: Some(remote), address, token })
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The address of the page from this machine. Its path is the secret token.
    pub fn url(&self) -> String {
        format!("http://{}/{}/", self.local_address(), self.token)
    }

    /// As [`Remote::take_failure`].
    pub fn take_failure(&self) -> Option<Error> {
        self.remote.as_ref()?.take_failure()
    }

    fn local_address(&self) -> SocketAddr {
        let port = self.address.port();
        match self.address {
            address if !address.ip().is_unspecified() => address,
            SocketAddr::V4(_) => (Ipv4Addr::LOCALHOST, port).into(),
            SocketAddr::V6(_) => (Ipv6Addr::LOCALHOST, port).into(),
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.remote = None;
        // This wakes the listener, which then finds that the session has gone.
        drop(TcpStream::connect_timeout(&self.local_address(), Duration::from_secs(1)));
    }
}

/// What the thread of each connection holds.
struct Site {
    remote: Weak<Remote>,
    token: Arc<str>,
}

impl Site {
    fn accept(self: Arc<Self>, listener: &TcpListener) {
        for stream in listener.incoming().take_while(|_| self.remote.strong_count() > 0) {
            match stream {
                Ok(stream) if Arc::strong_count(&self) <= MOST_CONNECTIONS => {
                    let site = self.clone();
                    // A client's failure is its own.
                    drop(std::thread::Builder::new().spawn(move || {
                        drop(site.answer(&stream));
                        drop(stream.shutdown(Shutdown::Both));
                    }));
                }
                Ok(_) => {}
                Err(_) => std::thread::sleep(Duration::from_millis(50)),
            }
        }
    }

    fn answer(&self, stream: &TcpStream) -> io::Result<()> {
        stream.set_nodelay(true)?;
        stream.set_write_timeout(Some(PATIENCE))?;
        let refuse = |status, text| http::respond(stream, status, "", "text/plain", text);
        let Some(request) = Request::read(stream, PATIENCE)? else {
            return refuse("400 Bad Request", "Only GET requests are answered.\n");
        };
        // A proxy may leave its own prefix before the token.
        let mut segments = request.path.split('/');
        if !segments.any(|segment| segment.as_bytes().ct_eq(self.token.as_bytes()).into()) {
            return refuse(
                "403 Forbidden",
                "Open the whole address that `spt view` printed: it ends with a token.\n",
            );
        }
        if !request.is_from_own_origin() {
            return refuse("403 Forbidden", "Only the viewer's own page may use it.\n");
        }
        let name = segments.next().filter(|_| segments.next().is_none());
        if let Some((_, kind, text)) = PAGE.iter().find(|(own, ..)| name == Some(own)) {
            return http::respond(stream, "200 OK", "", kind, text);
        }
        match (name, &request.socket_key) {
            (Some("socket"), Some(key)) => socket::serve(stream, key, &self.remote),
            // The page's own addresses are relative, so its path must end with a slash.
            (None, _) if request.path.ends_with(&*self.token) => {
                http::respond(stream, "302 Found", &format!("Location: {}/\r\n", self.token), HTML, "")
            }
            _ => refuse("404 Not Found", "There is nothing here.\n"),
        }
    }
}
