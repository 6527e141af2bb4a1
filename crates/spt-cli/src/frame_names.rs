//! Output names with a place for the frame's number.

use std::path::PathBuf;
use std::str::FromStr;

/// A name in which `%d` or `%04d` stands for a number, and `%%` for a percent sign.
#[derive(Clone, Debug)]
pub struct FrameNames {
    before: String,
    /// The least digits, and the text after them.
    number: Option<(usize, String)>,
}

impl FromStr for FrameNames {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (mut names, mut rest) = (Self { before: String::new(), number: None }, text);
        while let Some(first) = rest.chars().next() {
            let field = rest.strip_prefix('%').and_then(|field| field.split_once('d'));
            if let Some((digits, after)) =
                field.filter(|(digits, _)| digits.len() < 3 && digits.bytes().all(|b| b.is_ascii_digit()))
            {
                if names.number.replace((digits.parse().unwrap_or(0), String::new())).is_some() {
                    return Err(format!("`{text}` has more than one %d"));
                }
                rest = after;
            } else {
                names.number.as_mut().map_or(&mut names.before, |(_, after)| after).push(first);
                rest = rest.strip_prefix("%%").unwrap_or(&rest[first.len_utf8()..]);
            }
        }
        Ok(names)
    }
}

impl FrameNames {
    pub fn is_numbered(&self) -> bool {
        self.number.is_some()
    }

    pub fn name(&self, frame: usize) -> PathBuf {
        let rest = self.number.as_ref().map(|(digits, after)| format!("{frame:0digits$}{after}"));
        (self.before.clone() + &rest.unwrap_or_default()).into()
    }
}

#[cfg(test)]
mod tests {
    use super::FrameNames;

    #[test]
    fn only_a_number_field_is_replaced() {
        let names = ["f_%04d.png", "%d.png", "1%_dense_é.png", "%%d_%2d.png"]
            .map(|text| text.parse::<FrameNames>().unwrap().name(7));
        assert_eq!(
            names,
            ["f_0007.png", "7.png", "1%_dense_é.png", "%d_07.png"].map(std::path::PathBuf::from)
        );
        assert!("%d_%d.png".parse::<FrameNames>().is_err());
    }
}
