//! Where the bytes come from. Python opens the file, and counts what was read.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use parquet::errors::Result;
use pyo3::{prelude::*, pybacked::PyBackedBytes};

use crate::declined::{decline, guarded, require};

/// An offset and a length.
pub type Range = (u64, u64);

#[pyclass(frozen, from_py_object)]
#[derive(Clone)]
pub struct Source(Arc<Shared>);

struct Shared {
    /// Python's `read_many`, which fetches, retries and counts.
    read_many: Py<PyAny>,
    /// An open local file, which is read without the GIL instead.
    descriptor: Option<i32>,
    file_size: u64,
    bytes_read: AtomicU64,
    reads: AtomicU64,
    /// What `read_many` raised. It cannot pass through the parquet crate as it is.
    raised: Mutex<Option<PyErr>>,
}

#[pymethods]
impl Source {
    #[new]
    fn new(read_many: Py<PyAny>, descriptor: Option<i32>, file_size: u64) -> Self {
        Self(Arc::new(Shared {
            read_many,
            descriptor: descriptor.filter(|_| cfg!(unix)),
            file_size,
            bytes_read: AtomicU64::new(0),
            reads: AtomicU64::new(0),
            raised: Mutex::new(None),
        }))
    }

    /// The bytes and requests that went to the descriptor since the last call.
    fn take_counts(&self) -> (u64, u64) {
        (
            self.0.bytes_read.swap(0, Relaxed),
            self.0.reads.swap(0, Relaxed),
        )
    }
}

impl Source {
    /// Runs `work` without the GIL. An error in fetching is raised as Python raised it.
    pub fn run<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce() -> Result<T> + Send,
    ) -> PyResult<T> {
        py.detach(|| guarded(work)).map_err(|declined| {
            let raised = self.0.raised.lock().ok().and_then(|mut slot| slot.take());
            raised.unwrap_or(declined)
        })
    }

    pub fn fetch_one(&self, range: Range) -> Result<Bytes> {
        Ok(self.fetch(&[range])?.remove(0))
    }

    pub fn fetch(&self, ranges: &[Range]) -> Result<Vec<Bytes>> {
        let inside = |&(offset, length): &Range| offset.saturating_add(length) <= self.0.file_size;
        require(ranges.iter().all(inside), "a range lies outside the file")?;
        match self.0.descriptor {
            Some(descriptor) => ranges
                .iter()
                .map(|&range| self.pread(descriptor, range))
                .collect(),
            None => self.ask_python(ranges),
        }
    }

    fn ask_python(&self, ranges: &[Range]) -> Result<Vec<Bytes>> {
        let answer = Python::attach(|py| {
            let found = self.0.read_many.bind(py).call1((ranges,))?;
            found.extract::<Vec<PyBackedBytes>>()
        });
        match answer {
            Ok(found) => Ok(found.into_iter().map(Bytes::from_owner).collect()),
            Err(error) => {
                if let Ok(mut slot) = self.0.raised.lock() {
                    *slot = Some(error);
                }
                decline("the bytes could not be fetched")
            }
        }
    }

    #[cfg(unix)]
    fn pread(&self, descriptor: i32, (offset, length): Range) -> Result<Bytes> {
        use std::os::{fd::FromRawFd, unix::fs::FileExt};
        // SAFETY: Python keeps the descriptor open during each call, and it is not closed here.
        let file = std::mem::ManuallyDrop::new(unsafe { std::fs::File::from_raw_fd(descriptor) });
        let mut buffer = vec![0; length.try_into()?];
        self.0.bytes_read.fetch_add(length, Relaxed);
        self.0.reads.fetch_add(1, Relaxed);
        file.read_exact_at(&mut buffer, offset)?;
        Ok(buffer.into())
    }

    #[cfg(not(unix))]
    fn pread(&self, _: i32, range: Range) -> Result<Bytes> {
        Ok(self.ask_python(&[range])?.remove(0))
    }
}
