//! A server as a [`Feed`].

use super::token_file;
use super::wire::{Hello, MAGIC, Request, Token, VERSION, read_reply};
use crate::Stream;
use crate::description::Description;
use crate::feed::{Address, Feed, Held};
use crate::memory::Shares;
use crate::packet::{Entry, Payload, max_payload};
use spt_core::{ReadError, VolumeInfo, lock};
use std::collections::VecDeque;
use std::io::{self, BufReader, ErrorKind, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;
use zerocopy::{FromBytes, IntoBytes};

const SCHEME: &str = "tvp://";
const NO_TOKEN: &str = "the URL must end with the token of 32 digits that the server printed";
/// How long a server may take to let a client in, and then to answer, for which it may have to encode.
const CONNECTING: Duration = Duration::from_secs(10);
const ANSWERING: Duration = Duration::from_secs(300);
/// The most requests under way. They fit in a socket's buffer, so sending one never waits for the server.
const MAX_PENDING: usize = 512;

/// Whether `location` starts with `tvp://`.
pub fn is_url(location: &Path) -> bool {
    let start = location.as_os_str().as_encoded_bytes().get(..SCHEME.len());
    start.is_some_and(|start| start.eq_ignore_ascii_case(SCHEME.as_bytes()))
}

struct Client {
    /// The URL without its token.
    name: String,
    /// Unless it is to be found on this machine.
    token: Option<Token>,
    memory: u64,
    /// Known once the stream has been described.
    limits: OnceLock<Limits>,
    connection: Mutex<Option<Connection>>,
}

#[derive(Clone, Copy, Default)]
struct Limits {
    /// The most bytes in a payload.
    payload: u64,
    /// The most bytes of payloads that are kept because they came before they were needed.
    early: u64,
}

struct Connection {
    socket: BufReader<TcpStream>,
    /// In the order of their replies.
    pending: VecDeque<Request>,
    early: VecDeque<(Request, Vec<u8>)>,
}

impl Stream {
    /// Connects to the [`Server`](crate::Server) at `url`, which is `tvp://HOST:PORT/TOKEN`. It holds at most about
    /// `memory` bytes, whatever the server sends. The token may be left out for one that this user runs on this machine.
    ///
    /// # Errors
    /// If the server cannot be reached, refuses the token, or is not that of a stream. No message holds the token.
    pub fn connect(url: &str, memory: u64) -> Result<Self, ReadError> {
        let rest = url.get(SCHEME.len()..).filter(|_| is_url(Path::new(url))).unwrap_or("");
        let (address, token) = rest.split_once('/').unwrap_or((rest, ""));
        let name = format!("{SCHEME}{address}");
        let token = token.trim_end_matches('/');
        let parsed = u128::from_str_radix(token, 16).ok().filter(|_| token.len() == 32);
        if parsed.is_none() && !token.is_empty() {
            return Err(ReadError::invalid(name, NO_TOKEN));
        }
        let client = Client {
            name,
            token: parsed.map(u128::to_be_bytes),
            memory,
            limits: OnceLock::new(),
            connection: Mutex::default(),
        };
        Self::of_feed(Arc::new(client), memory)
    }
}

impl Client {
    fn open(&self) -> io::Result<Connection> {
        let mut socket = Err(io::Error::new(ErrorKind::NotFound, "the host has no address"));
        for address in self.name[SCHEME.len()..].to_socket_addrs()? {
            socket = socket.or_else(|_| TcpStream::connect_timeout(&address, CONNECTING));
        }
        let mut socket = socket?;
        socket.set_nodelay(true)?;
        socket.set_write_timeout(Some(CONNECTING))?;
        socket.set_read_timeout(Some(CONNECTING))?;
        let token = self.token.or_else(|| token_file::find(&socket));
        let token = token.ok_or_else(|| io::Error::new(ErrorKind::PermissionDenied, NO_TOKEN))?;
        socket.write_all(Hello { magic: MAGIC, version: VERSION.into(), token }.as_bytes())?;
        read_reply(&mut socket, 0, 0)?
            .map_err(|refusal| io::Error::new(ErrorKind::PermissionDenied, refusal))?;
        socket.set_read_timeout(Some(ANSWERING))?;
        Ok(Connection { socket: BufReader::new(socket), pending: VecDeque::new(), early: VecDeque::new() })
    }

    fn limits(&self) -> Limits {
        self.limits.get().copied().unwrap_or_default()
    }

    /// The most bytes in the answer to `request`.
    fn limit(&self, request: Request) -> u64 {
        match request {
            // Parsed, JSON takes several times its size.
            Request::Describe => (self.memory / 16).clamp(1 << 20, 256 << 20),
            Request::Held(_) => 16,
            Request::Entries(_) => (2 * VolumeInfo::MAX_CHANNELS * size_of::<Entry>()) as u64,
            Request::Payload(_) => self.limits().payload,
        }
    }

    fn exchange(&self, connection: &mut Connection, request: Request) -> io::Result<Result<Vec<u8>, String>> {
        if let Some(index) = connection.early.iter().position(|(early, _)| *early == request) {
            return Ok(Ok(connection.early.remove(index).expect("it was just found").1));
        }
        connection.send(&[request])?;
        loop {
            let next = connection.pending.pop_front().expect("the request is pending");
            let answer = read_reply(&mut connection.socket, next.checksum(), self.limit(next))?;
            if next == request {
                return Ok(answer);
            }
            // What was refused is asked for again if it is needed.
            connection.early.extend(answer.map(|body| (next, body)));
            let bytes =
                |early: &VecDeque<(_, Vec<u8>)>| early.iter().map(|(_, body)| body.len() as u64).sum::<u64>();
            while connection.early.len() > MAX_PENDING || bytes(&connection.early) > self.limits().early {
                connection.early.pop_front();
            }
        }
    }

    /// The answer to `request`. A connection that has been lost, as an idle one is, is made again once.
    fn ask(&self, request: Request) -> Result<Vec<u8>, ReadError> {
        let mut kept = lock(&self.connection);
        let attempt = |old: Option<Connection>| {
            let mut connection = old.map_or_else(|| self.open(), Ok)?;
            let answer = self.exchange(&mut connection, request)?;
            io::Result::Ok((connection, answer))
        };
        let is_lost = |error: &io::Error| {
            !matches!(error.kind(), ErrorKind::InvalidData | ErrorKind::TimedOut | ErrorKind::WouldBlock)
        };
        let outcome = match kept.take() {
            Some(old) => {
                attempt(Some(old)).or_else(|error| if is_lost(&error) { attempt(None) } else { Err(error) })
            }
            None => attempt(None),
        };
        let (connection, answer) = outcome.map_err(|error| match error.kind() {
            ErrorKind::UnexpectedEof => self.invalid("the server's reply is cut short"),
            ErrorKind::TimedOut | ErrorKind::WouldBlock => self.invalid("the server does not answer"),
            _ => ReadError::io(&self.name, error),
        })?;
        *kept = Some(connection);
        answer.map_err(|refusal| self.invalid(refusal))
    }

    fn invalid(&self, cause: impl std::fmt::Display) -> ReadError {
        ReadError::invalid(&self.name, cause)
    }
}

impl Connection {
    /// Sends those of `requests` that are not under way or answered.
    fn send(&mut self, requests: &[Request]) -> io::Result<()> {
        let mut bytes = Vec::new();
        for &request in requests {
            if !self.pending.contains(&request) && !self.early.iter().any(|(early, _)| *early == request) {
                self.pending.push_back(request);
                bytes.extend(request.to_bytes());
            }
        }
        self.socket.get_mut().write_all(&bytes)
    }
}

impl Feed for Client {
    fn name(&self) -> &str {
        &self.name
    }

    fn describe(&self) -> Result<Description, ReadError> {
        let description = serde_json::from_slice::<Description>(&self.ask(Request::Describe)?)
            .map_err(|error| error.to_string());
        let description = description.and_then(|description| description.validate().map(|()| description));
        let description = description
            .map_err(|why| self.invalid(format_args!("the server's stream makes no sense: {why}")))?;
        self.limits.get_or_init(|| Limits {
            payload: max_payload(&description.info).min(self.memory),
            early: Shares::of(&description.info, true, self.memory).early,
        });
        Ok(description)
    }

    fn held(&self, end: usize) -> Result<Held, ReadError> {
        Held::from_bytes(&self.ask(Request::Held(end))?)
            .ok_or_else(|| self.invalid("the server's steps make no sense"))
    }

    fn entries(&self, step: usize) -> Result<Vec<Entry>, ReadError> {
        let bytes = self.ask(Request::Entries(step))?;
        <[Entry]>::ref_from_bytes(&bytes)
            .map(Vec::from)
            .map_err(|_| self.invalid("the server's entries are cut short"))
    }

    fn payload(&self, address: Address) -> Result<Payload, ReadError> {
        self.ask(Request::Payload(address)).map(Arc::new)
    }

    fn is_served(&self) -> bool {
        true
    }

    fn prefetch(&self, addresses: &[Address]) {
        // A hint must not wait for another thread's reply.
        let Ok(mut kept) = self.connection.try_lock() else { return };
        kept.take_if(|connection| {
            let room = MAX_PENDING.saturating_sub(connection.pending.len());
            connection
                .send(
                    &addresses
                        .iter()
                        .take(room)
                        .map(|&address| Request::Payload(address))
                        .collect::<Vec<_>>(),
                )
                .is_err()
        });
    }
}
