//! Reading and writing the small fields of a payload.

/// Why a payload could not be decoded.
#[derive(Debug, thiserror::Error, PartialEq, Eq)]
#[non_exhaustive]
pub enum DecodeError {
    /// It ends too soon.
    #[error("a brick is cut short")]
    Truncated,
    /// It holds something that no encoder writes.
    #[error("a brick has {0}")]
    Malformed(&'static str),
}

/// Splits `len` bytes off the front of `input`.
pub(crate) fn take<'a>(input: &mut &'a [u8], len: usize) -> Result<&'a [u8], DecodeError> {
    input.split_off(..len).ok_or(DecodeError::Truncated)
}

/// Splits an array off the front of `input`.
#[inline(always)]
pub(crate) fn take_array<const N: usize>(input: &mut &[u8]) -> Result<[u8; N], DecodeError> {
    let (head, rest) = input.split_first_chunk().ok_or(DecodeError::Truncated)?;
    *input = rest;
    Ok(*head)
}

/// Checks that nothing is left of `input`.
pub(crate) fn finish(input: &[u8]) -> Result<(), DecodeError> {
    if input.is_empty() { Ok(()) } else { Err(DecodeError::Malformed("bytes after its end")) }
}

/// Appends `value` as LEB128.
pub(crate) fn put_number(out: &mut Vec<u8>, mut value: u32) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

/// Undoes [`put_number`].
#[inline(always)]
pub(crate) fn take_number(input: &mut &[u8]) -> Result<u32, DecodeError> {
    let mut value = 0;
    for shift in (0..32).step_by(7) {
        let [byte] = take_array(input)?;
        value |= u32::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Ok(value);
        }
    }
    Err(DecodeError::Malformed("an endless number"))
}
