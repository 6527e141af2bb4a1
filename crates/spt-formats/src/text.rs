//! Lines and numbers of text headers.

use crate::fault::{Result, invalid};
use std::io::{BufRead, Read};
use std::str::FromStr;

/// No header has a longer line, so one that seems to is binary data.
const MAX_LINE: u64 = 1 << 20;

pub(crate) fn without_bom(text: &str) -> &str {
    text.trim_start_matches('\u{feff}')
}

/// The next line, without white space at its ends, or `None` at the end of the file.
pub(crate) fn read_line(reader: &mut impl BufRead) -> Result<Option<String>> {
    let mut line = Vec::new();
    match reader.take(MAX_LINE).read_until(b'\n', &mut line)? as u64 {
        0 => Ok(None),
        MAX_LINE => Err(invalid!("its header runs into binary data")),
        _ => Ok(Some(without_bom(&String::from_utf8_lossy(&line)).trim().to_owned())),
    }
}

/// The number that is the value of `field`.
pub(crate) fn number<T: FromStr>(field: &str, text: &str) -> Result<T> {
    text.trim().parse().map_err(|_| invalid!("`{text}` is not a valid number for {field}"))
}

/// The numbers in the value of `field`, with white space between them.
pub(crate) fn numbers<T: FromStr>(field: &str, text: &str) -> Result<Vec<T>> {
    text.split_whitespace().map(|word| number(field, word)).collect()
}

/// As [`numbers`], where there must be `count`.
pub(crate) fn counted_numbers<T: FromStr>(field: &str, text: &str, count: usize) -> Result<Vec<T>> {
    let found = numbers(field, text)?;
    match found.len() == count {
        true => Ok(found),
        false => Err(invalid!("{field} has {} numbers in `{text}`, and needs {count}", found.len())),
    }
}

/// `items` with `separator` between them.
pub(crate) fn joined<T: ToString>(items: impl IntoIterator<Item = T>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}
