//! Finds the pages of a column chunk that has no page index, by reading each header in turn.

use bytes::Bytes;
use parquet::errors::{ParquetError, Result};
use pyo3::prelude::*;

use crate::declined::{guarded, require};
use crate::header::{Chunk, Encoded, Header, Limits, push_encoded};
use crate::source::{Range, Source};

const PROBE_BYTES: u64 = 256;

#[pyclass(frozen)]
pub struct Walk {
    /// The first value of each data page that holds any, then the count of all.
    #[pyo3(get)]
    starts: Vec<i64>,
    #[pyo3(get)]
    ranges: Vec<Range>,
    #[pyo3(get)]
    dictionary: Option<Range>,
    headers: Vec<Bytes>,
    chunk: Chunk,
    limits: Limits,
}

#[pymethods]
impl Walk {
    #[new]
    fn new(py: Python<'_>, source: Source, chunk: Chunk, limits: Limits) -> PyResult<Self> {
        source.run(py, || Self::through(&source, chunk, limits))
    }

    fn statistics<'py>(&self, py: Python<'py>, legacy: bool) -> PyResult<Encoded<'py>> {
        guarded(|| {
            let mut encoded = Encoded::default();
            for header in &self.headers {
                let stated = Header::parse(header, &self.chunk, &self.limits)?.statistics;
                let bounds = match stated.bounds {
                    [None, None] if legacy => stated.legacy_bounds,
                    bounds => bounds,
                };
                push_encoded(py, &mut encoded, bounds, stated.nulls);
            }
            Ok(encoded)
        })
    }
}

impl Walk {
    fn through(source: &Source, chunk: Chunk, limits: Limits) -> Result<Self> {
        let mut walk = Self {
            starts: vec![0],
            ranges: vec![],
            dictionary: None,
            headers: vec![],
            chunk,
            limits,
        };
        let (mut position, end) = (chunk.start, chunk.start + chunk.size);
        let (mut probe, mut values) = (PROBE_BYTES, 0);
        while position < end {
            let data = source.fetch_one((position, probe.min(end - position)))?;
            let may_grow = probe < (end - position).min(limits.header_bytes as u64);
            let header = match Header::parse(&data, &chunk, &limits) {
                Err(ParquetError::EOF(_)) if may_grow => {
                    probe *= 4;
                    continue;
                }
                header => header?,
            };
            let range = (position, header.page_length() as u64);
            if header.is_dictionary() {
                require(position == chunk.start, "a dictionary page is out of place")?;
                walk.dictionary = Some(range);
            } else if header.values > 0 {
                values += header.values;
                walk.starts.push(values);
                walk.ranges.push(range);
                walk.headers.push(data.slice(..header.length));
            }
            position += range.1;
        }
        require(
            position == end && values == chunk.values,
            "the pages do not add up",
        )?;
        Ok(walk)
    }
}
