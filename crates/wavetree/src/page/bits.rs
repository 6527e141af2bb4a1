//! Fields of any width, packed from the lowest bit of the first byte up.

/// The most bits that are read or written at once.
pub(super) const WINDOW: u32 = 56;

/// At least [`WINDOW`] bits from bit `at` on. Past the end they are zero, so no address can do harm.
#[inline(always)]
pub(super) fn window(bytes: &[u8], at: u32) -> u64 {
    #[cold]
    fn tail(rest: &[u8]) -> [u8; 8] {
        std::array::from_fn(|i| rest.get(i).copied().unwrap_or(0))
    }
    let rest = bytes.get(at as usize / 8..).unwrap_or_default();
    u64::from_le_bytes(rest.first_chunk().copied().unwrap_or_else(|| tail(rest))) >> (at % 8)
}

/// The `width` low bits of `bits`, which are up to 32.
#[inline(always)]
pub(super) fn low(bits: u64, width: u32) -> u32 {
    (bits & ((1 << width) - 1)) as u32
}

/// The field of up to 32 bits at bit `at`.
#[inline(always)]
pub(super) fn field(bytes: &[u8], at: u32, width: u32) -> u32 {
    low(window(bytes, at), width)
}

/// The 64 bits at bit `at`.
#[inline(always)]
pub(super) fn long(bytes: &[u8], at: u32) -> u64 {
    u64::from(field(bytes, at, 32)) | window(bytes, at.wrapping_add(32)) << 32
}

/// Writes fields one after another.
#[derive(Default)]
pub(super) struct BitWriter {
    /// Longer than what has been written, so that whole words can be stored.
    bytes: Vec<u8>,
    len: u32,
    /// The bits of the last, unfinished byte.
    pending: u64,
}

impl BitWriter {
    /// Starts again, with room for `bits`.
    pub fn reset(&mut self, bits: usize) {
        self.bytes.resize(self.bytes.len().max(bits / 8 + 16), 0);
        self.len = 0;
        self.pending = 0;
    }

    pub fn position(&self) -> u32 {
        self.len
    }

    /// Appends `value`, which fits in `width` bits, up to [`WINDOW`].
    #[inline(always)]
    pub fn put(&mut self, value: u64, width: u32) {
        let start = self.len as usize / 8;
        let used = self.len % 8;
        let word = self.pending | value << used;
        self.bytes[start..start + 8].copy_from_slice(&word.to_le_bytes());
        self.len += width;
        self.pending = word >> ((used + width) & !7);
    }

    pub fn put_long(&mut self, value: u64) {
        self.put(value & 0xffff_ffff, 32);
        self.put(value >> 32, 32);
    }

    /// Fills in a field of up to 32 bits that was written as zero, once all the rest has been put.
    pub fn patch(&mut self, at: u32, value: u32) {
        let word = self.bytes[at as usize / 8..].first_chunk_mut().expect("there is room to spare");
        *word = (u64::from_le_bytes(*word) | u64::from(value) << (at % 8)).to_le_bytes();
    }

    /// What was written, padded with zeros to whole words of 32 bits, as a shader reads it.
    pub fn finish(&self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(self.len.div_ceil(32) as usize * 4);
        let len = self.len.div_ceil(8);
        bytes.extend_from_slice(&self.bytes[..len as usize]);
        bytes.resize(bytes.len().next_multiple_of(4), 0);
        bytes
    }
}
