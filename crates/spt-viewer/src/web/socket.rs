//! A WebSocket between a page and the session, with a thread for each direction.

use crate::{Connection, Remote};
use sha1::{Digest, Sha1};
use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::sync::{Mutex, PoisonError, Weak};
use std::time::Duration;
use tungstenite::protocol::{Role, WebSocketConfig};
use tungstenite::{Message, WebSocket};

/// From RFC 6455.
const KEY_SUFFIX: &str = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11";
/// Room for a scene file.
const LONGEST_MESSAGE: usize = 1 << 20;
/// A quiet page is pinged so often, which also keeps proxies from closing the socket.
const PING: Duration = Duration::from_secs(15);
/// A page that has said nothing for so long has vanished.
const SILENCE: Duration = Duration::from_secs(45);

/// The half of a stream that reads. What tungstenite would answer by itself must not land inside the other half's message.
struct ReadHalf<'a>(&'a TcpStream);

impl Read for ReadHalf<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer)
    }
}

impl Write for ReadHalf<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct Writer<'a>(Mutex<WebSocket<&'a TcpStream>>);

impl Writer<'_> {
    /// Returns whether it could be sent.
    fn send(&self, message: Message) -> bool {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).send(message).is_ok()
    }

    fn send_all(&self, messages: &Receiver<Vec<u8>>) {
        loop {
            let message = match messages.recv_timeout(PING) {
                Ok(bytes) => Message::binary(bytes),
                Err(RecvTimeoutError::Timeout) => Message::Ping(Default::default()),
                Err(RecvTimeoutError::Disconnected) => Message::Close(None),
            };
            let is_last = message.is_close();
            if !self.send(message) || is_last {
                return;
            }
        }
    }
}

/// Accepts the request whose `key` has been read, and carries messages until either end has gone.
pub(super) fn serve(mut stream: &TcpStream, key: &str, remote: &Weak<Remote>) -> io::Result<()> {
    let Some((connection, messages)) = remote.upgrade().map(|remote| remote.connect()) else { return Ok(()) };
    let accept = data_encoding::BASE64.encode(&Sha1::digest(format!("{key}{KEY_SUFFIX}")));
    let upgrade = "HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n";
    stream.write_all(format!("{upgrade}Sec-WebSocket-Accept: {accept}\r\n\r\n").as_bytes())?;
    stream.set_read_timeout(Some(SILENCE))?;
    let writer = &Writer(Mutex::new(WebSocket::from_raw_socket(stream, Role::Server, None)));
    std::thread::scope(|scope| {
        std::thread::Builder::new().spawn_scoped(scope, move || {
            writer.send_all(&messages);
            drop(stream.shutdown(Shutdown::Write));
        })?;
        receive_all(stream, connection, writer);
        Ok(())
    })
}

fn receive_all(stream: &TcpStream, connection: Connection, writer: &Writer<'_>) {
    let limit = Some(LONGEST_MESSAGE);
    let config = WebSocketConfig::default().max_message_size(limit).max_frame_size(limit);
    let mut reader = WebSocket::from_raw_socket(ReadHalf(stream), Role::Server, Some(config));
    while let Ok(message) = reader.read() {
        match message {
            Message::Text(text) => connection.send(&text),
            Message::Ping(bytes) => _ = writer.send(Message::Pong(bytes)),
            Message::Close(_) => return,
            _ => {}
        }
    }
}
