//! Patterns such as `run_*/img_t{t}_ch{c}.tif`.

use super::names::{Name, short};
use crate::formats::folders::{entries, is_clutter};
use crate::options::Role;
use std::cmp::Ordering;
use std::io;
use std::path::{Path, PathBuf};

/// What stood for a placeholder in one name. Numbers compare by value, and other text in natural order.
#[derive(Clone, Debug)]
pub(crate) struct Label {
    pub text: String,
}

impl Label {
    pub fn number(&self) -> Option<f64> {
        self.text.parse().ok().filter(|number: &f64| number.is_finite())
    }
}

impl Ord for Label {
    fn cmp(&self, other: &Self) -> Ordering {
        match (self.number(), other.number()) {
            (Some(a), Some(b)) => a.total_cmp(&b),
            (None, None) => Name::parse(&self.text).cmp(&Name::parse(&other.text)),
            (a, b) => b.is_some().cmp(&a.is_some()),
        }
    }
}

impl PartialOrd for Label {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Label {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Label {}

/// The labels of one file along t, c and z. An axis that is named twice has two, the slower first.
pub(crate) type Labels = [Vec<Label>; 3];

/// The axis of the placeholder that `pattern` starts with.
fn placeholder(pattern: &str) -> Option<Role> {
    let [b'{', letter, b'}', ..] = *pattern.as_bytes() else { return None };
    Role::from_letter(letter.into()).filter(|&role| role <= Role::Z)
}

pub(super) fn is_pattern(text: &str) -> bool {
    text.contains(['*', '?']) || text.char_indices().any(|(i, _)| placeholder(&text[i..]).is_some())
}

/// The files and folders that fit `pattern`, with their labels.
pub(super) fn expand(pattern: &Path) -> io::Result<Vec<(PathBuf, Labels)>> {
    let mut found = vec![(PathBuf::new(), Labels::default())];
    for part in pattern.components() {
        let text = part.as_os_str().to_string_lossy();
        let mut next = Vec::new();
        for (folder, labels) in found {
            if !is_pattern(&text) {
                next.push((folder.join(part), labels));
            } else if folder.join(".").is_dir() {
                for entry in entries(&folder.join("."))?.iter().filter(|entry| !is_clutter(entry)) {
                    let mut labels = labels.clone();
                    if fits(&text, &short(entry), &mut labels) {
                        next.push((folder.join(entry.file_name().unwrap_or_default()), labels));
                    }
                }
            }
        }
        found = next;
    }
    found.retain(|(path, _)| path.exists());
    Ok(found)
}

/// Whether `name` fits `pattern`. `{t}` and `{z}` take a number, and `{c}` any text.
fn fits(pattern: &str, name: &str, labels: &mut Labels) -> bool {
    let cuts = || (0..=name.len()).filter(|&cut| name.is_char_boundary(cut));
    if let Some(role) = placeholder(pattern) {
        let slot = labels[role as usize].len();
        return cuts().skip(1).any(|cut| {
            let label = Label { text: name[..cut].to_owned() };
            let decimal = label.text.bytes().all(|b| b.is_ascii_digit() || b == b'.' || b == b'-');
            let whole = !name[cut..].starts_with(|c: char| c.is_ascii_digit());
            let taken = whole
                && (role == Role::Channel || (decimal && label.number().is_some()))
                && fits(&pattern[3..], &name[cut..], labels);
            if taken {
                labels[role as usize].insert(slot, label);
            }
            taken
        });
    }
    let mut wanted = pattern.chars();
    let mut found = name.chars();
    match (wanted.next(), found.next()) {
        (Some('*'), _) => cuts().any(|cut| fits(wanted.as_str(), &name[cut..], labels)),
        (Some(w), Some(f)) => {
            (w == '?' || w.eq_ignore_ascii_case(&f)) && fits(wanted.as_str(), found.as_str(), labels)
        }
        (w, f) => w == f,
    }
}
