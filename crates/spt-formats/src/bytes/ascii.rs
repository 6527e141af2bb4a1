//! Samples written as decimal text.

use spt_core::{Sample, SampleType, with_sample_type};
use std::io::{self, BufRead, ErrorKind, Read};

/// No number is longer.
const MAX_WORD: usize = 512;

/// Turns numbers with white space or commas between them into samples in this machine's byte order.
pub(crate) struct AsciiSamples<R> {
    text: R,
    sample_type: SampleType,
    word: Vec<u8>,
}

impl<R: BufRead> AsciiSamples<R> {
    pub fn new(text: R, sample_type: SampleType) -> Self {
        Self { text, sample_type, word: Vec::new() }
    }

    /// The next word, which is empty at the end of the text. An XML tag ends it too.
    pub fn next_word(&mut self) -> io::Result<&[u8]> {
        let separates = |byte: &u8| byte.is_ascii_whitespace() || *byte == b',';
        self.word.clear();
        loop {
            let text = self.text.fill_buf()?;
            let start =
                if self.word.is_empty() { text.iter().take_while(|b| separates(b)).count() } else { 0 };
            let len = text[start..].iter().take_while(|&b| !separates(b) && *b != b'<').count();
            self.word.extend_from_slice(&text[start..start + len]);
            let ended = text.is_empty() || start + len < text.len();
            self.text.consume(start + len);
            if ended || self.word.len() > MAX_WORD {
                return Ok(&self.word);
            }
        }
    }
}

fn parse<T: Sample + std::str::FromStr>(word: &str) -> Option<T> {
    // Some writers print integers as `3.0` or `1e+02`.
    let whole = |number: f64| Some(T::from_f64(number)).filter(|sample| sample.to_f64() == number);
    word.parse().ok().or_else(|| whole(word.parse().ok()?))
}

/// `out` must have room for whole samples.
impl<R: BufRead> Read for AsciiSamples<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let sample_type = self.sample_type;
        let mut filled = 0;
        for sample in out.chunks_exact_mut(sample_type.size()) {
            let word = String::from_utf8_lossy(self.next_word()?);
            if word.is_empty() {
                break;
            }
            with_sample_type!(sample_type, T => {
                let bad = || format!("`{:.40}` is not a {sample_type}", word.escape_debug().to_string());
                let value: T = parse(&word).ok_or_else(|| io::Error::new(ErrorKind::InvalidData, bad()))?;
                sample.copy_from_slice(bytemuck::bytes_of(&value));
            });
            filled += sample.len();
        }
        Ok(filled)
    }
}
