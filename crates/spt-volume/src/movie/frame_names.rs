//! Output names with a place for the frame's number.

use std::path::{Path, PathBuf};

/// A name in which `%d` or `%04d` stands for a number, and `%%` for a percent sign.
#[derive(Clone, Debug)]
pub(super) enum FrameNames {
    Plain(PathBuf),
    Numbered { before: String, least_digits: usize, after: String },
}

impl FrameNames {
    /// Gives nothing if `pattern` has more than one number. One that is not Unicode is taken as it is.
    pub fn new(pattern: &Path) -> Option<Self> {
        let Some(pattern) = pattern.to_str() else { return Some(Self::Plain(pattern.into())) };
        let (before, field) = up_to_field(pattern);
        let Some(Field { least_digits, rest }) = field else { return Some(Self::Plain(before.into())) };
        let (after, second_field) = up_to_field(rest);
        second_field.is_none().then_some(Self::Numbered { before, least_digits, after })
    }

    pub fn is_numbered(&self) -> bool {
        matches!(self, Self::Numbered { .. })
    }

    pub fn name(&self, number: usize) -> PathBuf {
        match self {
            Self::Plain(path) => path.clone(),
            Self::Numbered { before, least_digits, after } => {
                format!("{before}{number:0least_digits$}{after}").into()
            }
        }
    }
}

/// A `%d` in a pattern.
struct Field<'a> {
    least_digits: usize,
    /// The pattern after it.
    rest: &'a str,
}

/// The text that `pattern` stands for up to its first field, and that field if it has one.
fn up_to_field(mut pattern: &str) -> (String, Option<Field<'_>>) {
    let mut text = String::new();
    while let Some(first) = pattern.chars().next() {
        if let Some((digits, rest)) = pattern.strip_prefix('%').and_then(|field| field.split_once('d'))
            && digits.len() < 3
            && digits.bytes().all(|byte| byte.is_ascii_digit())
        {
            return (text, Some(Field { least_digits: digits.parse().unwrap_or(0), rest }));
        }
        text.push(first);
        pattern = pattern.strip_prefix("%%").unwrap_or(&pattern[first.len_utf8()..]);
    }
    (text, None)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_number_field_is_replaced() {
        let names = ["f_%04d.png", "%d.png", "1%_dense_é.png", "%%d_%2d.png"]
            .map(|text| FrameNames::new(Path::new(text)).unwrap().name(7));
        assert_eq!(names, ["f_0007.png", "7.png", "1%_dense_é.png", "%d_07.png"].map(PathBuf::from));
        assert!(FrameNames::new(Path::new("%d_%d.png")).is_none());
    }
}
