//! The conversation with one server: redirects, refusals, and when to ask again.

use super::RemoteOptions;
use super::address::{Address, is_web};
use super::proxy::Proxies;
use spt_core::lock;
use std::io::{self, ErrorKind, Read};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant, SystemTime};
use ureq::http::StatusCode;
use ureq::tls::{RootCerts, TlsConfig};
use url::Url;

const MOST_REDIRECTS: usize = 20;
/// The longest wait that a server may ask for with `Retry-After`.
const LONGEST_PAUSE: Duration = Duration::from_secs(120);
/// What is read of the page that explains a refusal.
const EXPLANATION_BYTES: u64 = 16 << 10;

pub(super) type Reply = ureq::http::Response<ureq::Body>;

/// Why a request failed.
pub(super) enum Failure {
    /// Asking again may help, after the `pause` if the server names one.
    Passing {
        why: String,
        pause: Option<Duration>,
    },
    /// Nothing came in time.
    Silence,
    Lasting(io::Error),
}

impl Failure {
    pub(super) fn passing(why: impl ToString) -> Self {
        Self::Passing { why: why.to_string(), pause: None }
    }

    pub(super) fn lasting(why: impl ToString) -> Self {
        Self::Lasting(io::Error::other(why.to_string()))
    }
}

impl From<ureq::Error> for Failure {
    fn from(error: ureq::Error) -> Self {
        use ureq::Error::*;
        match error {
            // That is how a refused certificate arrives.
            Io(error) if error.kind() == ErrorKind::InvalidData => Self::lasting(error),
            Io(error) => Self::passing(error),
            Timeout(_) | BodyStalled => Self::Silence,
            ConnectionFailed => Self::passing(error),
            HostNotFound | InvalidProxyUrl | Tls(_) | Rustls(_) => Self::lasting(error),
            ConnectProxyFailed(_) => Self::passing("the proxy did not connect to the server"),
            // The other messages may quote a URL, with its credentials.
            _ => Self::passing("the server's reply is not valid HTTP"),
        }
    }
}

/// A request that has used up its retries. The others need not repeat them.
struct Outage {
    noticed: Instant,
    why: String,
}

/// Connections to a server, and what is known of it.
pub(super) struct Client {
    agent: ureq::Agent,
    proxies: Proxies,
    options: RemoteOptions,
    replies: AtomicU64,
    outage: Mutex<Option<Outage>>,
    /// The time of the first reply, by the server's own clock.
    began: OnceLock<Option<SystemTime>>,
}

pub(super) fn header<'a>(reply: &'a Reply, name: &str) -> Option<&'a str> {
    reply.headers().get(name)?.to_str().ok().map(str::trim)
}

fn date(reply: &Reply, name: &str) -> Option<SystemTime> {
    httpdate::parse_http_date(header(reply, name)?).ok()
}

/// The server's time. A cache repeats an old `Date`, and says how old.
fn time_of(reply: &Reply) -> Option<SystemTime> {
    let age = header(reply, "Age").and_then(|seconds| seconds.parse().ok());
    date(reply, "Date")?.checked_add(Duration::from_secs(age.unwrap_or(0)))
}

/// The wait that `Retry-After` asks for, in seconds or until a date.
fn pause_of(reply: &Reply) -> Option<Duration> {
    let until =
        || date(reply, "Retry-After")?.duration_since(time_of(reply).unwrap_or(SystemTime::now())).ok();
    header(reply, "Retry-After")?.parse().ok().map(Duration::from_secs).or_else(until)
}

/// `text`, if it is a short word that is safe to show.
fn word(text: &str) -> Option<&str> {
    let is_plain = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte));
    (is_plain && (1..=64).contains(&text.len())).then_some(text)
}

/// A reply that brings none of the file.
struct Refusal {
    status: StatusCode,
    pause: Option<Duration>,
    /// S3's name for the error. Its longer message may quote a key, and is left out.
    code: Option<String>,
    /// Where S3 says that the bucket is.
    region: Option<String>,
}

impl Refusal {
    fn read(mut reply: Reply) -> Self {
        let mut page = Vec::new();
        // The status stands even if its explanation is cut short.
        let _ = reply.body_mut().as_reader().take(EXPLANATION_BYTES).read_to_end(&mut page);
        let page = String::from_utf8_lossy(&page);
        let element = |tag: &str| word(page.split_once("<Error")?.1.split_once(tag)?.1.split_once('<')?.0);
        let region = header(&reply, "x-amz-bucket-region").and_then(word).or_else(|| element("<Region>"));
        Self {
            status: reply.status(),
            pause: pause_of(&reply),
            code: element("<Code>").map(Into::into),
            region: region.map(Into::into),
        }
    }

    fn into_failure(self) -> Failure {
        let mut why = format!("the server answered {}", self.status);
        why.extend(self.code.map(|code| format!(" ({code})")));
        let region = self.region.filter(|_| matches!(self.status.as_u16(), 301 | 400));
        why.extend(region.map(|region| format!(", and that the bucket is in the region {region}")));
        match (self.status.as_u16(), self.pause) {
            (404, _) => Failure::Lasting(io::Error::new(ErrorKind::NotFound, why)),
            (403, _) => Failure::Lasting(io::Error::new(ErrorKind::PermissionDenied, why)),
            (408 | 429 | 500.., Some(pause)) if pause > LONGEST_PAUSE => {
                Failure::lasting(format!("{why}, and asks to try again in {} s", pause.as_secs()))
            }
            (408 | 429 | 500.., pause) => Failure::Passing { why, pause },
            _ => Failure::lasting(why),
        }
    }
}

/// Where a redirect from `url` leads. The user and password of the `first` request go only to its own origin.
fn redirected(first: &Url, url: &Url, location: &str) -> Result<Url, Failure> {
    let next = url.join(location).ok().filter(is_web);
    let mut next =
        next.ok_or_else(|| Failure::lasting("the server redirects to what is not a web address"))?;
    if next.origin() == first.origin() && next.username().is_empty() && next.password().is_none() {
        // Only a URL with no host refuses these.
        let _ = next.set_username(first.username());
        let _ = next.set_password(first.password());
    }
    next.set_fragment(None);
    Ok(next)
}

impl Client {
    pub(super) fn new(options: &RemoteOptions) -> Self {
        let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier);
        let idle = 2 * options.connections;
        let config = ureq::Agent::config_builder()
            .tls_config(tls.build())
            .user_agent(concat!("spt/", env!("CARGO_PKG_VERSION")))
            .http_status_as_error(false)
            .max_redirects(0)
            .input_buffer_size(64 << 10)
            .output_buffer_size(16 << 10)
            .max_idle_connections(idle)
            .max_idle_connections_per_host(idle);
        Self {
            agent: config.build().new_agent(),
            proxies: Proxies::from_env(),
            options: options.clone(),
            replies: AtomicU64::new(0),
            outage: Mutex::default(),
            began: OnceLock::new(),
        }
    }

    /// Calls `attempt`, with the time that it may wait, until it succeeds or the server is given up on.
    pub(super) fn with_retries(
        &self,
        mut attempt: impl FnMut(Duration) -> Result<(), Failure>,
    ) -> io::Result<()> {
        let RemoteOptions { retries, mut backoff, timeout, .. } = self.options;
        // One stuck connection is soon replaced, and the next try has the rest of the time.
        let mut silence = timeout / 4;
        let mut is_suspect = false;
        let mut tries = 0;
        loop {
            self.require_no_outage()?;
            tries += 1;
            let replies_before = self.replies.load(Relaxed);
            let mut is_dead = false;
            let (why, pause) = match attempt(silence) {
                Ok(()) => return Ok(()),
                Err(Failure::Lasting(error)) => return Err(error),
                Err(Failure::Passing { why, pause }) => (why, pause),
                Err(Failure::Silence) => {
                    is_dead = is_suspect && self.replies.load(Relaxed) == replies_before;
                    is_suspect = true;
                    silence = timeout - timeout / 4;
                    ("the server did not answer in time".into(), None)
                }
            };
            if is_dead || tries > retries {
                let why = format!("{why} (tried {tries} times)");
                let outage = Outage { noticed: Instant::now(), why: why.clone() };
                *lock(&self.outage) = Some(outage);
                return Err(io::Error::other(why));
            }
            std::thread::sleep(backoff.max(pause.unwrap_or_default()));
            backoff = backoff.saturating_mul(2);
        }
    }

    /// After an outage all requests fail at once, for about as long as the retries took. Then a viewer can try again.
    fn require_no_outage(&self) -> io::Result<()> {
        let RemoteOptions { retries, backoff, .. } = self.options;
        match &*lock(&self.outage) {
            Some(outage)
                if outage.noticed.elapsed() < backoff.saturating_mul(2u32.saturating_pow(retries)) =>
            {
                Err(io::Error::other(outage.why.clone()))
            }
            _ => Ok(()),
        }
    }

    /// Asks for a `range`, wherever the server says that the file is. The reply is a 200, a 206 or a 416.
    pub(super) fn get(&self, address: &Address, range: &str, silence: Duration) -> Result<Reply, Failure> {
        let first = address.url();
        let mut url = first.clone();
        for _ in 0..=MOST_REDIRECTS {
            let reply = self.send(&url, range, silence)?;
            let location = match reply.status().as_u16() {
                200 | 206 | 416 => return Ok(reply),
                301..=303 | 307 | 308 => header(&reply, "Location").map(str::to_owned),
                _ => None,
            };
            let refusal = Refusal::read(reply);
            url = match (&refusal.region, location) {
                (Some(region), _) if address.move_to(region, &url) => address.url(),
                (_, Some(location)) => redirected(&first, &url, &location)?,
                _ => return Err(refusal.into_failure()),
            };
        }
        Err(Failure::lasting("the server redirects too many times"))
    }

    fn send(&self, url: &Url, range: &str, silence: Duration) -> Result<Reply, ureq::Error> {
        let request =
            self.agent.get(url.as_str()).header("Accept-Encoding", "identity").header("Range", range);
        let config = request
            .config()
            .proxy(self.proxies.for_url(url)?)
            .timeout_resolve(Some(silence))
            .timeout_connect(Some(silence))
            .timeout_per_read(Some(silence))
            .timeout_per_write(Some(silence));
        let reply = config.build().call()?;
        self.began.get_or_init(|| time_of(&reply));
        Ok(reply)
    }

    /// Notes that some of a file has come, so the server is alive.
    pub(super) fn heard(&self) {
        self.replies.fetch_add(1, Relaxed);
    }

    /// Whether the file in `reply` was written after this client first heard from the server.
    pub(super) fn is_newer(&self, reply: &Reply) -> bool {
        match (self.began.get(), date(reply, "Last-Modified"), time_of(reply)) {
            // A date in the future is only a wrong clock.
            (Some(&Some(began)), Some(written), Some(now)) => began < written && written <= now,
            _ => false,
        }
    }
}
