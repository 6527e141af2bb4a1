//! XML as a tree of elements, with long text left in the file.

use crate::fault::{Fault, Result, invalid};
use crate::text::number;
use quick_xml::XmlVersion;
use quick_xml::events::{BytesStart, Event};
use std::io::BufRead;
use std::ops::Range;
use std::str::FromStr;

/// The most text that is kept of an element.
const MAX_TEXT: usize = 256;
/// No format here nests deeper.
const MAX_DEPTH: usize = 64;

#[derive(Debug, Default)]
pub(crate) struct Element {
    /// Without its namespace.
    pub name: String,
    attributes: Vec<(String, String)>,
    pub children: Vec<Element>,
    /// The start of its longest run of text, and where that run lies from its first visible character on.
    pub text: String,
    pub text_range: Range<u64>,
}

impl Element {
    /// Parses up to the end of the root, or up to the start of the content of the element named `stop`.
    pub fn parse(mut source: impl BufRead, stop: &str) -> Result<Self> {
        // The parser does not count a byte-order mark in its positions.
        let mark = if source.fill_buf()?.starts_with("\u{feff}".as_bytes()) { 3 } else { 0 };
        source.consume(mark);
        let mut reader = quick_xml::Reader::from_reader(source);
        let (mut open, mut buffer) = (Vec::<Self>::new(), Vec::new());
        loop {
            buffer.clear();
            let (mut closing, mut stopped) = (0, false);
            match reader
                .read_event_into(&mut buffer)
                .map_err(|error| invalid!("its XML is malformed: {error}"))?
            {
                Event::Start(tag) if open.len() < MAX_DEPTH => {
                    stopped = tag.local_name().as_ref() == stop;
                    open.push(Self::of(&tag)?);
                }
                Event::Empty(tag) => {
                    open.push(Self::of(&tag)?);
                    closing = 1;
                }
                Event::End(_) => closing = 1,
                Event::Start(_) => return Err(invalid!("its XML is nested too deeply")),
                Event::Eof => return Err(invalid!("the file is truncated: its XML does not end")),
                _ => {}
            }
            let position = reader.buffer_position() + mark as u64;
            if let Some(last) = open.last_mut().filter(|_| stopped) {
                last.text_range = position..position;
                closing = open.len();
            }
            for _ in 0..closing {
                let done = open.pop().ok_or_else(|| invalid!("its XML ends an element that never began"))?;
                match open.last_mut() {
                    Some(parent) => parent.children.push(done),
                    None => return Ok(done),
                }
            }
            if let Some(current) = open.last_mut() {
                current.pass_text(&mut reader.stream(), position)?;
            }
        }
    }

    fn of(tag: &BytesStart<'_>) -> Result<Self> {
        let mut element = Self { name: tag.local_name().to_string(), ..Self::default() };
        for attribute in tag.attributes() {
            let attribute = attribute.map_err(Fault::corrupt)?;
            let value = attribute.normalized_value(XmlVersion::Implicit1_0).map_err(Fault::corrupt)?;
            element.attributes.push((attribute.key.local_name().to_string(), value.into_owned()));
        }
        Ok(element)
    }

    /// Moves `source` from `position` to the next tag.
    fn pass_text(&mut self, source: &mut impl BufRead, position: u64) -> Result<()> {
        let (mut text, mut range) = (Vec::new(), position..position);
        loop {
            let available = source.fill_buf()?;
            let run = &available[..memchr::memchr(b'<', available).unwrap_or(available.len())];
            let visible = if text.is_empty() { run.trim_ascii_start() } else { run };
            range = range.start + (run.len() - visible.len()) as u64..range.end + run.len() as u64;
            text.extend(visible.iter().take(MAX_TEXT - text.len()));
            match run.len() {
                0 => break,
                len => source.consume(len),
            }
        }
        if range.end - range.start > self.text_range.end - self.text_range.start {
            (self.text, self.text_range) = (String::from_utf8_lossy(&text).trim_end().to_owned(), range);
        }
        Ok(())
    }

    pub fn get(&self, attribute: &str) -> Option<&str> {
        self.attributes.iter().find(|(name, _)| name == attribute).map(|(_, value)| value.as_str())
    }

    pub fn require(&self, attribute: &str) -> Result<&str> {
        self.get(attribute).ok_or_else(|| invalid!("its <{}> has no {attribute}", self.name))
    }

    pub fn number<T: FromStr>(&self, attribute: &str) -> Result<Option<T>> {
        self.get(attribute).map(|text| number(attribute, text)).transpose()
    }

    pub fn all<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Self> {
        self.children.iter().filter(move |child| child.name == name)
    }

    pub fn child(&self, name: &str) -> Result<&Self> {
        let found = self.children.iter().find(|child| child.name == name);
        found.ok_or_else(|| invalid!("its <{}> has no <{name}>", self.name))
    }
}

/// `text` as the value of an attribute. XML cannot hold control characters, so they become spaces.
pub(crate) fn escape(text: &str) -> String {
    quick_xml::escape::escape(text.replace(char::is_control, " ")).into_owned()
}
