//! Dense arrays whose sample type is known only at run time.

use crate::{Sample, SampleType};
use ndarray::{ArrayView3, ArrayViewMut3};

/// A borrowed (z, y, x) array in standard layout, for a [`Source`](crate::Source) to fill.
#[derive(Debug)]
pub struct VoxelsMut<'a> {
    sample_type: SampleType,
    shape: [usize; 3],
    bytes: &'a mut [u8],
}

impl<'a> VoxelsMut<'a> {
    /// Borrows `view`.
    ///
    /// # Panics
    /// If `view` is not in standard layout.
    pub fn new<T: Sample>(view: ArrayViewMut3<'a, T>) -> Self {
        let shape = view.dim().into();
        let samples = view.into_slice().expect("voxels are in standard layout");
        Self { sample_type: T::TYPE, shape, bytes: bytemuck::cast_slice_mut(samples) }
    }

    /// The type of the samples.
    pub fn sample_type(&self) -> SampleType {
        self.sample_type
    }

    /// The size along z, y and x.
    pub fn shape(&self) -> [usize; 3] {
        self.shape
    }

    /// The same voxels, for a shorter time.
    pub fn reborrow(&mut self) -> VoxelsMut<'_> {
        VoxelsMut { sample_type: self.sample_type, shape: self.shape, bytes: self.bytes }
    }

    /// The first `slices` slices, and the rest.
    pub fn split_at(self, slices: usize) -> (Self, Self) {
        let Self { sample_type, shape: [nz, ny, nx], bytes } = self;
        let (low, high) = bytes.split_at_mut(slices * ny * nx * sample_type.size());
        (
            Self { sample_type, shape: [slices, ny, nx], bytes: low },
            Self { sample_type, shape: [nz - slices, ny, nx], bytes: high },
        )
    }

    /// The samples as bytes, in this machine's byte order.
    pub fn into_bytes(self) -> &'a mut [u8] {
        self.bytes
    }

    /// The samples as an array.
    ///
    /// # Panics
    /// If they are not of type `T`.
    pub fn into_view<T: Sample>(self) -> ArrayViewMut3<'a, T> {
        assert_eq!(self.sample_type, T::TYPE);
        ArrayViewMut3::from_shape(self.shape, bytemuck::cast_slice_mut(self.bytes)).expect("shape fits")
    }
}

/// An owned (z, y, x) array that keeps its allocation when it is reshaped.
#[derive(Clone, Debug)]
pub struct Voxels {
    sample_type: SampleType,
    shape: [usize; 3],
    /// Words keep every sample type aligned.
    words: Vec<u64>,
}

/// Lets Linux back a large buffer with huge pages. Faulting it in by small ones takes longer than filling it.
#[allow(unsafe_code, reason = "the standard library gives no such advice")]
fn ask_for_huge_pages(words: &mut [u64]) {
    #[cfg(target_os = "linux")]
    {
        const HUGE_PAGE: usize = 2 << 20;
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(words);
        let before = bytes.as_ptr().align_offset(HUGE_PAGE).min(bytes.len());
        let (pages, _) = bytes[before..].as_chunks_mut::<HUGE_PAGE>();
        if !pages.is_empty() {
            // SAFETY: the range lies in `words`, and this advice changes no byte. A refusal costs only speed.
            unsafe { libc::madvise(pages.as_mut_ptr().cast(), size_of_val(pages), libc::MADV_HUGEPAGE) };
        }
    }
    #[cfg(not(target_os = "linux"))]
    let _ = words;
}

impl Default for Voxels {
    /// An empty array, to be reshaped.
    fn default() -> Self {
        Self::zeros(SampleType::U8, [0; 3])
    }
}

impl Voxels {
    /// An array of zeros.
    pub fn zeros(sample_type: SampleType, shape: [usize; 3]) -> Self {
        let mut voxels = Self { sample_type, shape, words: Vec::new() };
        voxels.reshape(sample_type, shape);
        voxels
    }

    /// Changes the type and shape, leaving arbitrary values.
    pub fn reshape(&mut self, sample_type: SampleType, shape: [usize; 3]) {
        (self.sample_type, self.shape) = (sample_type, shape);
        let words = self.byte_len().div_ceil(8);
        if words > self.words.len() {
            // Freed first, so that the two never count against a budget together.
            self.words = Vec::new();
            self.words = vec![0; words];
            ask_for_huge_pages(&mut self.words);
        }
    }

    fn byte_len(&self) -> usize {
        self.shape.iter().product::<usize>() * self.sample_type.size()
    }

    /// The type of the samples.
    pub fn sample_type(&self) -> SampleType {
        self.sample_type
    }

    /// The size along z, y and x.
    pub fn shape(&self) -> [usize; 3] {
        self.shape
    }

    /// The samples as bytes, in this machine's byte order.
    pub fn bytes(&self) -> &[u8] {
        &bytemuck::cast_slice(&self.words)[..self.byte_len()]
    }

    /// The samples as an array.
    ///
    /// # Panics
    /// If they are not of type `T`.
    pub fn view<T: Sample>(&self) -> ArrayView3<'_, T> {
        assert_eq!(self.sample_type, T::TYPE);
        ArrayView3::from_shape(self.shape, bytemuck::cast_slice(self.bytes())).expect("shape fits")
    }

    /// The samples, to be filled.
    pub fn as_mut(&mut self) -> VoxelsMut<'_> {
        let len = self.byte_len();
        let bytes = &mut bytemuck::cast_slice_mut(&mut self.words)[..len];
        VoxelsMut { sample_type: self.sample_type, shape: self.shape, bytes }
    }
}
