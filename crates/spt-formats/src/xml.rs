//! XML as a tree of elements, with long text left in the file.

use crate::fault::{Fault, Result, invalid};
use crate::text::number;
use quick_xml::XmlVersion;
use quick_xml::escape::{resolve_predefined_entity, unescape_with};
use quick_xml::events::{BytesStart, Event};
use std::collections::HashMap;
use std::io::BufRead;
use std::ops::Range;
use std::str::FromStr;

/// The most text that is kept of an element.
const MAX_TEXT: usize = 1024;
/// The longest value of an entity that a document declares.
const MAX_ENTITY: usize = 256;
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
        let mut open = Vec::<Self>::new();
        let mut buffer = Vec::new();
        let mut entities = Entities::default();
        loop {
            buffer.clear();
            let mut closing = 0;
            let mut stopped = false;
            match reader
                .read_event_into(&mut buffer)
                .map_err(|error| invalid!("its XML is malformed: {error}"))?
            {
                Event::Start(tag) if open.len() < MAX_DEPTH => {
                    stopped = tag.local_name().as_ref() == stop;
                    open.push(Self::of(&tag, &entities)?);
                }
                Event::Empty(tag) => {
                    open.push(Self::of(&tag, &entities)?);
                    closing = 1;
                }
                Event::DocType(declarations) => entities.declare(&declarations),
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
                current.pass_text(&mut reader.stream(), position, &entities)?;
            }
        }
    }

    fn of(tag: &BytesStart<'_>, entities: &Entities) -> Result<Self> {
        let mut element = Self { name: tag.local_name().to_string(), ..Self::default() };
        for attribute in tag.attributes() {
            let attribute = attribute.map_err(Fault::corrupt)?;
            let value = attribute
                .normalized_value_with(XmlVersion::Implicit1_0, 2, |name| entities.get(name))
                .map_err(Fault::corrupt)?;
            element.attributes.push((attribute.key.local_name().to_string(), value.into_owned()));
        }
        Ok(element)
    }

    /// Moves `source` from `position` to the next tag.
    fn pass_text(&mut self, source: &mut impl BufRead, position: u64, entities: &Entities) -> Result<()> {
        let mut text = Vec::new();
        let mut range = position..position;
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
            self.text = entities.replace_in(String::from_utf8_lossy(&text).trim_end());
            self.text_range = range;
        }
        Ok(())
    }

    /// Whether [`Element::text`] is all of the run.
    pub fn has_whole_text(&self) -> bool {
        self.text_range.end - self.text_range.start <= MAX_TEXT as u64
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

/// The entities that a document declares with a value of their own, such as `<!ENTITY data "run.h5">`.
#[derive(Default)]
struct Entities(HashMap<String, String>);

impl Entities {
    fn declare(&mut self, declarations: &str) {
        for declaration in declarations.split("<!ENTITY").skip(1) {
            let Some((name, rest)) = declaration.trim_start().split_once(char::is_whitespace) else {
                continue;
            };
            let quoted = |quote: char| Some(rest.trim_start().strip_prefix(quote)?.split_once(quote)?.0);
            let value = quoted('"').or_else(|| quoted('\'')).map(|value| self.replace_in(value));
            // The limit stops entities that are made of each other from growing without end.
            let value = value.filter(|value| value.len() <= MAX_ENTITY && !value.contains('&'));
            self.0.extend(value.map(|value| (name.to_owned(), value)));
        }
    }

    fn get(&self, name: &str) -> Option<&str> {
        resolve_predefined_entity(name).or_else(|| self.0.get(name).map(String::as_str))
    }

    /// `text` with its entities replaced, or as it is if one is not known.
    fn replace_in(&self, text: &str) -> String {
        unescape_with(text, |name| self.get(name)).map_or_else(|_| text.to_owned(), String::from)
    }
}

/// `text` as the value of an attribute. XML cannot hold control characters, so they become spaces.
pub(crate) fn escape(text: &str) -> String {
    quick_xml::escape::escape(text.replace(char::is_control, " ")).into_owned()
}
