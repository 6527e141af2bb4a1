//! Keeping credentials out of messages.

/// `url` without the parts that may hold credentials: a user and password, and a query.
pub(crate) fn without_secrets(url: &str) -> String {
    let (scheme, rest) = url.split_once("://").unwrap_or(("", url));
    let scheme = scheme.to_ascii_lowercase();
    if scheme == "s3" && !rest.split('/').next().is_some_and(|bucket| bucket.contains(':')) {
        return format!("s3://{rest}");
    }
    // A password that was not escaped may hold any of the other separators, so nothing before an @ is shown.
    let (before, after) = rest.rsplit_once('@').unwrap_or(("", rest));
    let shown = if before.contains(['?', '#']) { "" } else { after.split(['?', '#']).next().unwrap_or("") };
    format!("{scheme}://{shown}")
}

#[cfg(test)]
mod tests {
    use super::without_secrets;

    #[test]
    fn names_hold_no_credentials() {
        for (url, name) in [
            ("https://ann:hush@host:8/a.spt?sig=hush#x", "https://host:8/a.spt"),
            ("https://ann:hu/sh@host/a.spt", "https://host/a.spt"),
            ("https://host/a.spt?user=ann@lab&sig=hush", "https://"),
            ("s3://key:hush@bucket/a.spt", "s3://bucket/a.spt"),
            ("s3://bucket/why?@2.spt", "s3://bucket/why?@2.spt"),
        ] {
            assert_eq!(without_secrets(url), name);
        }
    }
}
