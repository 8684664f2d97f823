//! The one way in which the core fails.

use std::panic::{AssertUnwindSafe, catch_unwind};

use parquet::errors::{ParquetError, Result};
use pyo3::{create_exception, exceptions::PyException, prelude::*};

create_exception!(_core, Declined, PyException);

pub fn decline<T>(reason: &str) -> Result<T> {
    Err(ParquetError::General(reason.into()))
}

pub fn require(holds: bool, reason: &str) -> Result<()> {
    if holds { Ok(()) } else { decline(reason) }
}

/// Runs `work`, and turns its errors and panics into `Declined`.
pub fn guarded<T>(work: impl FnOnce() -> Result<T>) -> PyResult<T> {
    match catch_unwind(AssertUnwindSafe(work)) {
        Ok(result) => result.map_err(|error| Declined::new_err(error.to_string())),
        Err(_) => Err(Declined::new_err("the parquet crate panicked")),
    }
}
