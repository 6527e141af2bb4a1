//! The data elements of one file, as far as its pixels (DICOM PS3.5 chapter 7, and PS3.10).

use super::tags;
use crate::bytes::DataFile;
use crate::endian::Endian;
use crate::fault::{Fault, Result, invalid};
use crate::formats::marks;
use std::io::{self, BufRead, BufReader};

const PREAMBLE_BYTES: u64 = 128;
const UNDEFINED_LENGTH: u32 = u32::MAX;
/// No element that is kept is longer. The longest lists a position for each frame.
const MAX_VALUE_BYTES: u32 = 1 << 20;
/// No element of a functional group that is kept is longer.
const MAX_NESTED_BYTES: u32 = 256;
const MAX_DEPTH: usize = 32;
/// The most frames in one file.
pub(super) const MAX_FRAMES: usize = 1 << 17;

const IMPLICIT_LITTLE_ENDIAN: &str = "1.2.840.10008.1.2";
const EXPLICIT_LITTLE_ENDIAN: &str = "1.2.840.10008.1.2.1";
const DEFLATED: &str = "1.2.840.10008.1.2.1.99";
const EXPLICIT_BIG_ENDIAN: &str = "1.2.840.10008.1.2.2";

/// The values of the elements that are kept, from one level of a file.
#[derive(Default)]
pub(super) struct Values(Vec<(u32, Vec<u8>)>);

impl Values {
    pub fn get(&self, tag: u32) -> Option<&[u8]> {
        self.0.iter().find(|(own, _)| *own == tag).map(|(_, bytes)| &bytes[..])
    }
}

/// What a file says before its pixels.
pub(super) struct DataSet {
    pub top: Values,
    /// What the functional groups say of all frames, and of each.
    pub shared: Values,
    pub per_frame: Vec<Values>,
    pub has_modality_lut: bool,
    pub endian: Endian,
    /// Where a deflated data set starts. The offset of its pixels counts the inflated bytes.
    pub deflated_from: Option<u64>,
    pub pixels: Option<PixelElement>,
}

pub(super) struct PixelElement {
    pub tag: u32,
    pub offset: u64,
    /// None if it is a sequence of fragments.
    pub len: Option<u64>,
    /// Whether it is declared as words of 16 bits.
    pub in_words: bool,
}

/// How elements are written.
#[derive(Clone, Copy)]
struct Syntax {
    /// Whether each element names its value representation.
    explicit: bool,
    endian: Endian,
}

struct Header {
    tag: u32,
    representation: [u8; 2],
    len: u32,
}

struct Parser<R> {
    reader: R,
    position: u64,
}

/// The text of a value, without its padding.
pub(super) fn text(bytes: &[u8]) -> &str {
    let valid = bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid());
    valid.trim_matches([' ', '\0'])
}

impl DataSet {
    pub fn read(file: &DataFile) -> Result<Self> {
        let mut parser = Parser { reader: file.reader(0), position: 0 };
        let head = parser.reader.fill_buf()?;
        if marks::is_dicom(head) {
            parser.skip(PREAMBLE_BYTES + 4)?;
        } else if !marks::is_bare_dicom(head) {
            return Err(invalid!("it does not start as a DICOM file does"));
        }
        let mut top = Values::default();
        while let Some(syntax) = parser.meta_syntax()? {
            let header = parser.header(syntax)?;
            parser.keep_or_skip(&header, syntax, &mut top, 0)?;
        }
        let stated = text(top.get(tags::TRANSFER_SYNTAX).unwrap_or_default());
        if stated != DEFLATED {
            return parser.data_set(top);
        }
        let reader = BufReader::new(flate2::bufread::DeflateDecoder::new(parser.reader));
        let set = Parser { reader, position: 0 }.data_set(top)?;
        Ok(Self { deflated_from: Some(parser.position), ..set })
    }

    /// Whether the pixels are stored plainly by its transfer syntax.
    pub fn is_native(&self) -> bool {
        let stated = text(self.top.get(tags::TRANSFER_SYNTAX).unwrap_or_default());
        ["", IMPLICIT_LITTLE_ENDIAN, EXPLICIT_LITTLE_ENDIAN, DEFLATED, EXPLICIT_BIG_ENDIAN].contains(&stated)
    }
}

impl<R: BufRead> Parser<R> {
    fn bytes<const N: usize>(&mut self) -> Result<[u8; N]> {
        let mut bytes = [0; N];
        self.reader.read_exact(&mut bytes)?;
        self.position += N as u64;
        Ok(bytes)
    }

    fn skip(&mut self, len: u64) -> Result<()> {
        let end = self.position + len;
        while self.position < end {
            let available = self.reader.fill_buf()?.len() as u64;
            if available == 0 {
                return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into());
            }
            let step = available.min(end - self.position);
            self.reader.consume(step as usize);
            self.position += step;
        }
        Ok(())
    }

    /// The syntax of the next element by its looks, since files that misstate theirs are common.
    fn next_syntax(&mut self) -> Result<Syntax> {
        Ok(match *self.reader.fill_buf()? {
            [low, high, _, _, a, b, ..] => {
                let explicit = a.is_ascii_uppercase() && b.is_ascii_uppercase();
                Syntax { explicit, endian: Endian::big_if(explicit && low == 0 && high != 0) }
            }
            _ => Syntax { explicit: true, endian: Endian::Little },
        })
    }

    /// The syntax of the next element, if that belongs to the file's meta information.
    fn meta_syntax(&mut self) -> Result<Option<Syntax>> {
        match self.reader.fill_buf()?.starts_with(&[2, 0]) {
            true => self.next_syntax().map(Some),
            false => Ok(None),
        }
    }

    fn header(&mut self, syntax: Syntax) -> Result<Header> {
        let number = |bytes: &[u8]| syntax.endian.unsigned(bytes) as u32;
        let bytes: [u8; 8] = self.bytes()?;
        let tag = number(&bytes[..2]) << 16 | number(&bytes[2..4]);
        if !syntax.explicit || tag >= tags::ITEM {
            return Ok(Header { tag, representation: [0; 2], len: number(&bytes[4..]) });
        }
        let representation = [bytes[4], bytes[5]];
        let len = match &representation {
            [b'O', _] | b"SQ" | b"SV" | b"UC" | b"UN" | b"UR" | b"UT" | b"UV" => number(&self.bytes::<4>()?),
            _ => number(&bytes[6..]),
        };
        Ok(Header { tag, representation, len })
    }

    fn data_set(mut self, top: Values) -> Result<DataSet> {
        let syntax = self.next_syntax()?;
        let mut set = DataSet {
            top,
            shared: Values::default(),
            per_frame: Vec::new(),
            has_modality_lut: false,
            endian: syntax.endian,
            deflated_from: None,
            pixels: None,
        };
        while set.pixels.is_none() && !self.reader.fill_buf()?.is_empty() {
            let header = self.header(syntax)?;
            set.has_modality_lut |= header.tag == tags::MODALITY_LUT && header.len != 0;
            match header.tag {
                tags::PIXEL_DATA | tags::FLOAT_PIXEL_DATA | tags::DOUBLE_PIXEL_DATA => {
                    set.pixels = Some(PixelElement {
                        tag: header.tag,
                        offset: self.position,
                        len: (header.len != UNDEFINED_LENGTH).then_some(header.len.into()),
                        in_words: &header.representation == b"OW",
                    });
                }
                tags::SHARED_GROUPS | tags::DETECTOR_INFORMATION => {
                    self.items(&header, syntax, |parser, len, syntax| {
                        parser.item(len, syntax, Some(&mut set.shared), 1)
                    })?;
                }
                tags::PER_FRAME_GROUPS => self.items(&header, syntax, |parser, len, syntax| {
                    if set.per_frame.len() == MAX_FRAMES {
                        return Err(invalid!("it has more than the limit of {MAX_FRAMES} frames"));
                    }
                    let mut values = Values::default();
                    parser.item(len, syntax, Some(&mut values), 1)?;
                    set.per_frame.push(values);
                    Ok(())
                })?,
                _ => self.keep_or_skip(&header, syntax, &mut set.top, 0)?,
            }
        }
        Ok(set)
    }

    /// Passes the value of an element, and puts it in `values` if it is wanted.
    fn keep_or_skip(
        &mut self,
        header: &Header,
        syntax: Syntax,
        values: &mut Values,
        depth: usize,
    ) -> Result<()> {
        if depth > 0 && tags::FUNCTIONAL_GROUPS.contains(&header.tag) {
            return self.items(header, syntax, |parser, len, syntax| {
                parser.item(len, syntax, Some(values), depth + 1)
            });
        }
        let is_wanted = tags::KEPT.contains(&header.tag) && values.get(header.tag).is_none();
        let limit = if depth == 0 { MAX_VALUE_BYTES } else { MAX_NESTED_BYTES };
        if !is_wanted || !(1..=limit).contains(&header.len) {
            return self.skip_value(header, syntax, depth);
        }
        let mut bytes = vec![0; header.len as usize];
        self.reader.read_exact(&mut bytes)?;
        self.position += u64::from(header.len);
        values.0.push((header.tag, bytes));
        Ok(())
    }

    fn skip_value(&mut self, header: &Header, syntax: Syntax, depth: usize) -> Result<()> {
        match header.len {
            UNDEFINED_LENGTH => {
                self.items(header, syntax, |parser, len, syntax| parser.item(len, syntax, None, depth + 1))
            }
            len => self.skip(len.into()),
        }
    }

    /// Where a value of `len` bytes that starts here ends.
    fn end_of(&self, len: u32) -> u64 {
        if len == UNDEFINED_LENGTH { u64::MAX } else { self.position + u64::from(len) }
    }

    /// Calls `each` with the length and syntax of every item of a sequence.
    fn items(
        &mut self,
        sequence: &Header,
        syntax: Syntax,
        mut each: impl FnMut(&mut Self, u32, Syntax) -> Result<()>,
    ) -> Result<()> {
        // A sequence of unknown representation is always implicit and little-endian inside.
        let syntax = match &sequence.representation {
            b"UN" => Syntax { explicit: false, endian: Endian::Little },
            _ => syntax,
        };
        let end = self.end_of(sequence.len);
        while self.position < end {
            let header = self.header(syntax)?;
            match header.tag {
                tags::ITEM => each(self, header.len, syntax)?,
                tags::SEQUENCE_END => break,
                tag => {
                    return Err(Fault::corrupt(format!(
                        "a sequence has element {tag:08X} in place of an item"
                    )));
                }
            }
        }
        Ok(())
    }

    /// Passes an item of `len` bytes, and keeps what is wanted of it in `values`, if there are any.
    fn item(
        &mut self,
        len: u32,
        syntax: Syntax,
        mut values: Option<&mut Values>,
        depth: usize,
    ) -> Result<()> {
        if depth > MAX_DEPTH {
            return Err(Fault::corrupt("its sequences are nested too deeply"));
        }
        if values.is_none() && len != UNDEFINED_LENGTH {
            return self.skip(len.into());
        }
        let end = self.end_of(len);
        while self.position < end {
            let header = self.header(syntax)?;
            match values.as_deref_mut() {
                _ if header.tag == tags::ITEM_END => break,
                Some(values) => self.keep_or_skip(&header, syntax, values, depth)?,
                None => self.skip_value(&header, syntax, depth)?,
            }
        }
        Ok(())
    }
}

/// The values that hold for one frame: its own, else those that all frames share, else the file's.
#[derive(Clone, Copy)]
pub(super) struct Scope<'a> {
    pub set: &'a DataSet,
    pub frame: usize,
}

impl<'a> Scope<'a> {
    fn bytes(self, tag: u32) -> Option<&'a [u8]> {
        let own = self.set.per_frame.get(self.frame).and_then(|values| values.get(tag));
        own.or_else(|| self.set.shared.get(tag)).or_else(|| self.set.top.get(tag))
    }

    pub fn text(self, tag: u32) -> &'a str {
        text(self.bytes(tag).unwrap_or_default())
    }

    /// The numbers of a value that is written in decimal, as far as they are valid.
    pub fn decimals(self, tag: u32) -> impl Iterator<Item = f64> + 'a {
        // Some writers use the decimal comma of their language.
        let parse = |word: &str| word.parse().or_else(|_| word.replace(',', ".").parse()).ok();
        self.text(tag).split('\\').map_while(move |word| parse(word.trim()).filter(|n: &f64| n.is_finite()))
    }

    pub fn decimal(self, tag: u32) -> Option<f64> {
        self.decimals(tag).next()
    }

    pub fn vector<const N: usize>(self, tag: u32) -> Option<[f64; N]> {
        self.decimals(tag).collect::<Vec<_>>().try_into().ok()
    }

    /// A binary number of 16 or 32 bits.
    pub fn unsigned(self, tag: u32) -> Option<u32> {
        self.bytes(tag).filter(|bytes| bytes.len() <= 4).map(|bytes| self.set.endian.unsigned(bytes) as u32)
    }

    /// A binary float of 64 bits.
    pub fn double(self, tag: u32) -> Option<f64> {
        let bits = self.set.endian.unsigned(self.bytes(tag).filter(|bytes| bytes.len() == 8)?);
        Some(f64::from_bits(bits)).filter(|number| number.is_finite())
    }
}
