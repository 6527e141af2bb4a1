//! The memory of a NumPy array, for use without the GIL.

use pyo3::buffer::PyUntypedBuffer;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

/// The bytes of a C-contiguous array, which stays alive and keeps its size while this lives.
pub struct Buffer(PyUntypedBuffer);

impl Buffer {
    pub fn of(array: &Bound<'_, PyAny>) -> PyResult<Self> {
        let buffer = PyUntypedBuffer::get(array)?;
        if buffer.is_c_contiguous() {
            Ok(Self(buffer))
        } else {
            Err(PyValueError::new_err("the array has gaps"))
        }
    }

    /// The shape of an array of four dimensions.
    pub fn shape(&self) -> PyResult<[usize; 4]> {
        self.0.shape().try_into().map_err(|_| PyValueError::new_err("the array has not four dimensions"))
    }

    /// # Safety
    /// The array must be writable, and nothing else may use it meanwhile.
    pub unsafe fn as_mut(&mut self) -> &mut [u8] {
        // SAFETY: the exporter keeps so many contiguous bytes there, and the caller promises that they are ours.
        unsafe { std::slice::from_raw_parts_mut(self.0.buf_ptr().cast(), self.0.len_bytes()) }
    }
}

impl AsRef<[u8]> for Buffer {
    fn as_ref(&self) -> &[u8] {
        // SAFETY: the exporter keeps so many contiguous bytes there. As with NumPy's own functions that release the
        // GIL, a program must not write to an array on one thread while it has it read on another.
        unsafe { std::slice::from_raw_parts(self.0.buf_ptr().cast(), self.0.len_bytes()) }
    }
}
