//! One request and its answer.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

/// Room for the cookies that other programs on the same host have set.
const LONGEST_REQUEST: usize = 64 << 10;

/// The page may load its own scripts and open its own socket, and nothing else. Its address is never passed on.
const SAFEGUARDS: &str = "Content-Security-Policy: default-src 'none'; script-src 'self'; connect-src 'self'; \
    img-src data:; base-uri 'none'; frame-ancestors 'self'\r\n\
    Referrer-Policy: no-referrer\r\nX-Content-Type-Options: nosniff\r\nCache-Control: no-store\r\n";

pub(super) struct Request {
    /// With no query.
    pub path: String,
    pub socket_key: Option<String>,
    origin: Option<String>,
    /// The names by which the client and any proxies know the server.
    hosts: Vec<String>,
}

impl Request {
    /// Nothing, unless it is a well-formed `GET`.
    pub fn read(mut stream: &TcpStream, patience: Duration) -> io::Result<Option<Self>> {
        let deadline = Instant::now() + patience;
        let mut bytes = vec![0; LONGEST_REQUEST];
        let mut length = 0;
        loop {
            // No time at all is an error.
            stream.set_read_timeout(Some(deadline.saturating_duration_since(Instant::now())))?;
            let added = stream.read(&mut bytes[length..])?;
            length += added;
            let mut headers = [httparse::EMPTY_HEADER; 100];
            let mut parsed = httparse::Request::new(&mut headers);
            match parsed.parse(&bytes[..length]) {
                Ok(status) if status.is_partial() && added > 0 => {}
                Ok(status) if status.is_complete() && parsed.method == Some("GET") => {
                    return Ok(Some(Self::new(&parsed)));
                }
                _ => return Ok(None),
            }
        }
    }

    fn new(parsed: &httparse::Request<'_, '_>) -> Self {
        let header = |name: &str| {
            let found = parsed.headers.iter().find(|header| header.name.eq_ignore_ascii_case(name));
            found.map(|header| String::from_utf8_lossy(header.value).into_owned())
        };
        let hosts = ["Host", "X-Forwarded-Host"].map(header).into_iter().flatten();
        Self {
            path: parsed.path.and_then(|path| path.split('?').next()).unwrap_or_default().into(),
            socket_key: header("Sec-WebSocket-Key"),
            origin: header("Origin"),
            hosts: hosts
                .flat_map(|list| list.split(',').map(|host| host.trim().to_owned()).collect::<Vec<_>>())
                .collect(),
        }
    }

    /// Whether no other site's page made it. Browsers always name the page that opens a socket.
    pub fn is_from_own_origin(&self) -> bool {
        self.origin.as_deref().is_none_or(|origin| {
            let site = origin.strip_prefix("http://").or(origin.strip_prefix("https://"));
            site.is_some_and(|site| self.hosts.iter().any(|host| host.eq_ignore_ascii_case(site)))
        })
    }
}

/// `headers` are whole lines.
pub(super) fn respond(
    mut stream: &TcpStream,
    status: &str,
    headers: &str,
    kind: &str,
    body: &str,
) -> io::Result<()> {
    let content = format!("Content-Type: {kind}; charset=utf-8\r\nContent-Length: {}\r\n", body.len());
    let answer =
        format!("HTTP/1.1 {status}\r\n{headers}{content}{SAFEGUARDS}Connection: close\r\n\r\n{body}");
    stream.write_all(answer.as_bytes())
}
