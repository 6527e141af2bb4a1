//! Serving a stream to many clients, each on a thread of its own.

use super::token_file;
use super::wire::{Hello, MAGIC, Request, Token, VERSION, read, write_reply};
use crate::feed_reader::FeedReader;
use crate::{Error, Stream};
use spt_core::{ReadError, lock};
use std::collections::BTreeMap;
use std::io::{self, BufReader, BufWriter};
use std::net::{Ipv4Addr, Ipv6Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};
use zerocopy::IntoBytes;

/// How long a stranger may be silent before showing the token, and how many may be about to.
const GREETING: Duration = Duration::from_secs(5);
const MAX_STRANGERS: usize = 32;
/// When memory is short, a client that has taken this long over one reply is dropped.
const STALLED: Duration = Duration::from_secs(2);
/// What a client takes while it is idle, which is mostly the stack of its thread.
const CLIENT_BYTES: u64 = 48 << 10;
/// Enough for a few requests, or the head of a reply.
const BUFFER_BYTES: usize = 512;

/// How to serve.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ServerOptions {
    /// Where to listen, as `HOST:PORT`; by default a free port on loopback.
    pub address: String,
    /// The most clients at once; by default 256.
    pub max_clients: usize,
    /// The most bytes for clients and the packets on their way to them, unless that is one packet; by default 256 MiB.
    pub memory: u64,
    /// How long a client may neither ask nor read before it is dropped; by default a minute. One that was only
    /// idle connects again by itself.
    pub patience: Duration,
}

impl Default for ServerOptions {
    fn default() -> Self {
        Self {
            address: "127.0.0.1:0".into(),
            max_clients: 256,
            memory: 256 << 20,
            patience: Duration::from_secs(60),
        }
    }
}

/// Serves a [`Stream`] to all who have its [URL](Server::url), until it is dropped.
///
/// Nothing is queued for a client, so one that is slow or dead holds up no other and takes at most one packet of
/// memory. Traffic is not encrypted.
pub struct Server {
    shared: Arc<Shared>,
    address: SocketAddr,
    accepting: Option<JoinHandle<()>>,
    token_file: Option<tempfile::NamedTempFile>,
}

struct Shared {
    feed_reader: FeedReader,
    token: Token,
    options: ServerOptions,
    peers: Mutex<Peers>,
    /// Signalled when a reply has been sent or a peer has gone.
    changed: Condvar,
}

#[derive(Default)]
struct Peers {
    /// In the order in which they came.
    open: BTreeMap<u64, Peer>,
    is_closed: bool,
}

struct Peer {
    socket: Arc<TcpStream>,
    is_admitted: bool,
    /// The bytes of the payload that it is being sent, and since when.
    sending: Option<(u64, Instant)>,
    /// Since when it has been waited for, if it is admitted and has no request under way.
    idle_since: Option<Instant>,
}

impl Peer {
    /// Ends the connection, upon which its thread removes the peer.
    fn drop_connection(&self) {
        // It fails only if the connection has ended already.
        let _ = self.socket.shutdown(Shutdown::Both);
    }
}

impl Server {
    /// Starts to serve `stream`, with a new random token. Clients get the steps that it gains, too.
    ///
    /// # Errors
    /// [`Error::Listen`] if the address cannot be listened on.
    pub fn start(stream: &Stream, options: ServerOptions) -> Result<Self, Error> {
        let name = options.address.clone();
        let start = || {
            let listener = TcpListener::bind(&options.address)?;
            let mut token = Token::default();
            getrandom::fill(&mut token).map_err(|error| io::Error::other(error.to_string()))?;
            let feed_reader = FeedReader::new(stream.shared.feed_reader.feed.clone(), stream.info());
            let shared = Arc::new(Shared {
                feed_reader,
                token,
                options,
                peers: Mutex::default(),
                changed: Condvar::new(),
            });
            let address = listener.local_addr()?;
            let own = shared.clone();
            let accepting =
                thread::Builder::new().name("tvp server".into()).spawn(move || own.accept(&listener))?;
            // Without it, the URL with the token still works.
            let token_file = token_file::publish(address, &token).ok();
            Ok(Self { shared, address, accepting: Some(accepting), token_file })
        };
        start().map_err(|error| Error::Listen { address: name, error })
    }

    /// The address that it listens on.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// What [`Stream::connect`] takes in this user's processes on this machine. It has no secret, so it is safe on a
    /// command line. There is none if the token could not be left in the temporary folder.
    pub fn local_url(&self) -> Option<String> {
        self.token_file.as_ref().map(|_| format!("tvp://{}", self.reachable()))
    }

    /// What [`Stream::connect`] takes from anyone. It ends with the token, so keep it from strangers.
    pub fn url(&self) -> String {
        format!("tvp://{}/{:032x}", self.reachable(), u128::from_be_bytes(self.shared.token))
    }

    /// How many clients are connected.
    pub fn clients(&self) -> usize {
        lock(&self.shared.peers).open.values().filter(|peer| peer.is_admitted).count()
    }

    fn reachable(&self) -> SocketAddr {
        match self.address {
            SocketAddr::V4(any) if any.ip().is_unspecified() => (Ipv4Addr::LOCALHOST, any.port()).into(),
            SocketAddr::V6(any) if any.ip().is_unspecified() => (Ipv6Addr::LOCALHOST, any.port()).into(),
            address => address,
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let mut peers = lock(&self.shared.peers);
        peers.is_closed = true;
        peers.open.values().for_each(Peer::drop_connection);
        drop(peers);
        // Only a connection wakes a thread that waits for one.
        if TcpStream::connect_timeout(&self.reachable(), GREETING).is_ok() {
            self.accepting.take().map(JoinHandle::join);
        }
    }
}

impl Shared {
    fn accept(self: &Arc<Self>, listener: &TcpListener) {
        for (id, socket) in (0..).zip(listener.incoming()) {
            let mut peers = lock(&self.peers);
            // Strangers who say nothing make way for the next, so that they cannot keep clients out.
            let strangers = |peers: &Peers| peers.open.values().filter(|peer| !peer.is_admitted).count();
            while !peers.is_closed && strangers(&peers) >= MAX_STRANGERS {
                peers.open.values().find(|peer| !peer.is_admitted).map(Peer::drop_connection);
                peers = self.wait(peers);
            }
            if peers.is_closed {
                return;
            }
            let Ok(socket) = socket.map(Arc::new) else {
                // The process may be out of descriptors until a peer goes.
                drop(self.wait(peers));
                continue;
            };
            let shared = self.clone();
            let own = socket.clone();
            let serve = move || {
                // Whatever ends a connection concerns that peer alone.
                let _ = shared.serve(id, &own);
                lock(&shared.peers).open.remove(&id);
                shared.changed.notify_all();
            };
            if thread::Builder::new().name("tvp client".into()).spawn(serve).is_ok() {
                peers.open.insert(id, Peer { socket, is_admitted: false, sending: None, idle_since: None });
            }
        }
    }

    fn wait<'a>(&self, peers: MutexGuard<'a, Peers>) -> MutexGuard<'a, Peers> {
        self.changed.wait_timeout(peers, STALLED / 8).unwrap_or_else(PoisonError::into_inner).0
    }

    fn serve(&self, id: u64, socket: &TcpStream) -> io::Result<()> {
        let mut input = BufReader::with_capacity(BUFFER_BYTES, socket);
        let mut output = BufWriter::with_capacity(BUFFER_BYTES, socket);
        socket.set_nodelay(true)?;
        socket.set_write_timeout(Some(self.options.patience))?;
        socket.set_read_timeout(Some(GREETING))?;
        let admitted = self.admit(id, &read(&mut input)?);
        write_reply(&mut output, 0, admitted.map(|()| &[][..]))?;
        socket.set_read_timeout(Some(self.options.patience))?;
        while admitted.is_ok() {
            let Some(request) = Request::read(&mut input, self.feed_reader.layout.channels.len())? else {
                return write_reply(&mut output, 0, Err("that is not a request"));
            };
            lock(&self.peers).open.entry(id).and_modify(|peer| peer.idle_since = None);
            let answer = self.answer(id, request).map_err(|error| error.to_string());
            write_reply(
                &mut output,
                request.checksum(),
                answer.as_ref().map(|body| &body[..]).map_err(String::as_str),
            )?;
            drop(answer);
            lock(&self.peers).open.entry(id).and_modify(|peer| {
                peer.sending = None;
                peer.idle_since = Some(Instant::now());
            });
            self.changed.notify_all();
        }
        Ok(())
    }

    fn admit(&self, id: u64, hello: &Hello) -> Result<(), &'static str> {
        let open = &mut lock(&self.peers).open;
        if hello.magic != MAGIC {
            Err("this server speaks only to clients of a stream")
        } else if !constant_time_eq::constant_time_eq_n(&hello.token, &self.token) {
            Err("the server refuses the token")
        } else if hello.version != VERSION {
            Err("the server is of another release, with version 1 of the protocol")
        } else if !self.make_way(open) {
            Err("the server has as many clients as it takes")
        } else {
            open.entry(id).and_modify(|peer| {
                peer.is_admitted = true;
                peer.idle_since = Some(Instant::now());
            });
            self.changed.notify_all();
            Ok(())
        }
    }

    /// Whether one more client can be taken. If only memory is short, the one that has been idle longest makes way, and
    /// connects again when it needs to.
    fn make_way(&self, open: &mut BTreeMap<u64, Peer>) -> bool {
        let admitted = open.values().filter(|peer| peer.is_admitted).count();
        if admitted >= self.options.max_clients {
            return false;
        }
        if (admitted as u64) < (self.options.memory / 2 / CLIENT_BYTES).max(MAX_STRANGERS as u64) {
            return true;
        }
        let idle = open.values_mut().filter(|peer| peer.is_admitted && peer.idle_since.is_some());
        let Some(longest) = idle.min_by_key(|peer| peer.idle_since) else { return false };
        longest.drop_connection();
        longest.is_admitted = false;
        true
    }

    fn answer(&self, id: u64, request: Request) -> Result<Arc<Vec<u8>>, ReadError> {
        let feed = &self.feed_reader.feed;
        Ok(Arc::new(match request {
            Request::Describe => serde_json::to_vec(&feed.describe()?).expect("every key is a string"),
            Request::Held(end) => feed.held(end)?.to_bytes(),
            Request::Entries(step) => feed.entries(step)?.as_bytes().into(),
            Request::Payload(address) => {
                self.make_room(
                    id,
                    self.feed_reader.entry(address.step, address.channel)?.bytes(address.layer),
                );
                return feed.payload(address);
            }
        }))
    }

    /// Waits until a payload of `bytes` for the peer `id` fits in memory, at the cost of peers that have stalled.
    fn make_room(&self, id: u64, bytes: u64) {
        let mut peers = lock(&self.peers);
        loop {
            let sending = peers.open.values().filter_map(|peer| Some((peer.sending?, peer)));
            let taken: u64 = sending.clone().map(|((bytes, _), _)| bytes).sum();
            let is_full = taken + bytes + peers.open.len() as u64 * CLIENT_BYTES > self.options.memory;
            match sending.min_by_key(|((_, since), _)| *since).filter(|_| is_full) {
                Some(((_, since), slowest)) if since.elapsed() > STALLED => slowest.drop_connection(),
                Some(_) => {}
                None => break,
            }
            peers = self.wait(peers);
        }
        peers.open.entry(id).and_modify(|peer| peer.sending = Some((bytes, Instant::now())));
    }
}
