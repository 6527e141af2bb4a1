//! Where a remote file is. An address may hold credentials, so it cannot be printed.

#[cfg(feature = "s3")]
use rusty_s3::{Bucket, Credentials, S3Action, UrlStyle};

#[derive(Clone)]
pub(super) enum Address {
    Web {
        /// The URL up to the end of its path.
        path: String,
        /// With its `?`, or empty.
        query: String,
    },
    #[cfg(feature = "s3")]
    S3 { bucket: Box<Bucket>, credentials: Option<Credentials>, key: String },
}

/// Which S3 service to ask, and as whom.
#[cfg(feature = "s3")]
#[derive(Clone, Default)]
pub struct S3Options {
    /// The URL of a service other than Amazon's. Buckets are then addressed by path.
    pub endpoint: Option<String>,
    /// The bucket's region; by default `us-east-1`.
    pub region: Option<String>,
    /// The access key and its secret. With none, requests are anonymous.
    pub keys: Option<[String; 2]>,
    /// The token that goes with temporary keys.
    pub session_token: Option<String>,
}

#[cfg(feature = "s3")]
impl S3Options {
    /// From `AWS_ENDPOINT_URL_S3` or `AWS_ENDPOINT_URL`, `AWS_REGION` or `AWS_DEFAULT_REGION`, `AWS_ACCESS_KEY_ID`,
    /// `AWS_SECRET_ACCESS_KEY` and `AWS_SESSION_TOKEN`. Nothing else is consulted.
    pub fn from_env() -> Self {
        let set = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        Self {
            endpoint: set("AWS_ENDPOINT_URL_S3").or(set("AWS_ENDPOINT_URL")),
            region: set("AWS_REGION").or(set("AWS_DEFAULT_REGION")),
            keys: set("AWS_ACCESS_KEY_ID").zip(set("AWS_SECRET_ACCESS_KEY")).map(Into::into),
            session_token: set("AWS_SESSION_TOKEN"),
        }
    }
}

impl Address {
    pub(super) fn web(url: &str) -> Result<Self, &'static str> {
        let url = url.split('#').next().unwrap_or(url);
        let is_valid = url.parse::<ureq::http::Uri>().is_ok_and(|uri| uri.host().is_some());
        let (path, query) = url.split_at(url.find('?').unwrap_or(url.len()));
        is_valid
            .then(|| Self::Web { path: path.into(), query: query.into() })
            .ok_or("this is not a valid URL; spaces and the like must be written as %20")
    }

    #[cfg(feature = "s3")]
    pub(super) fn s3(url: &str, options: &S3Options) -> Result<Self, &'static str> {
        let is_name = |text: &str| {
            !text.is_empty()
                && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte))
        };
        let place = url.strip_prefix("s3://").and_then(|rest| rest.split_once('/'));
        let (bucket, key) = place
            .filter(|(bucket, key)| is_name(bucket) && !key.is_empty())
            .ok_or("this is not s3://BUCKET/KEY")?;
        let region = options.region.as_deref().unwrap_or("us-east-1");
        if !is_name(region) {
            return Err("the S3 region is not a name such as eu-west-1");
        }
        // Amazon's certificate does not cover a host name with a dotted bucket in it.
        let style = match options.endpoint.is_some() || bucket.contains('.') {
            true => UrlStyle::Path,
            false => UrlStyle::VirtualHost,
        };
        let endpoint =
            options.endpoint.clone().unwrap_or_else(|| format!("https://s3.{region}.amazonaws.com"));
        let bucket = endpoint
            .parse()
            .ok()
            .and_then(|at| Bucket::new(at, style, bucket.to_owned(), region.to_owned()).ok());
        let credentials = options.keys.as_ref().map(|[key, secret]| match &options.session_token {
            Some(token) => Credentials::new_with_token(key, secret, token),
            None => Credentials::new(key, secret),
        });
        let bucket = Box::new(bucket.ok_or("the S3 endpoint is not an http:// or https:// URL")?);
        Ok(Self::S3 { bucket, credentials, key: key.into() })
    }

    /// The URL for one request.
    pub(super) fn url(&self) -> String {
        match self {
            Self::Web { path, query } => format!("{path}{query}"),
            #[cfg(feature = "s3")]
            Self::S3 { bucket, credentials, key } => {
                bucket.get_object(credentials.as_ref(), key).sign(std::time::Duration::from_secs(900)).into()
            }
        }
    }

    pub(super) fn beside(&self, suffix: &str) -> Self {
        let mut other = self.clone();
        match &mut other {
            Self::Web { path, .. } => *path += suffix,
            #[cfg(feature = "s3")]
            Self::S3 { key, .. } => *key += suffix,
        }
        other
    }
}
