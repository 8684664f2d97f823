//! Decodes all the rows of some columns in consecutive row groups, a batch at a time.

use std::sync::Mutex;

use bytes::Bytes;
use parquet::column::page::Page;
use parquet::errors::{ParquetError, Result};
use parquet::schema::types::ColumnDescPtr;
use pyo3::prelude::*;

use crate::arrays::{Column, Decoded, Decoder, Pages};
use crate::declined::{decline, require};
use crate::header::{Chunk, Header, Limits};
use crate::pages::decompress;
use crate::source::{Range, Source};

/// A column with, for each of its leaves, its chunk in each row group.
type ColumnChunks = (Py<Column>, Vec<Vec<Chunk>>);

#[pyclass(frozen)]
pub struct Stream {
    source: Source,
    columns: Vec<ColumnChunks>,
    limits: Limits,
    batch_rows: usize,
    piece_bytes: u64,
    decoders: Mutex<Option<Vec<Decoder>>>,
}

#[pymethods]
impl Stream {
    /// A chunk is fetched `piece_bytes` at a time.
    #[new]
    fn new(
        source: Source,
        columns: Vec<ColumnChunks>,
        limits: Limits,
        batch_rows: usize,
        piece_bytes: u64,
    ) -> Self {
        let decoders = Mutex::new(None);
        Self {
            source,
            columns,
            limits,
            batch_rows,
            piece_bytes,
            decoders,
        }
    }

    /// The next `rows` rows of each column. After the `last` batch, nothing may be left.
    fn next_batch(&self, py: Python<'_>, rows: usize, last: bool) -> PyResult<Vec<Decoded>> {
        self.source.run(py, || {
            let Ok(mut started) = self.decoders.lock() else {
                return decline("an earlier batch failed");
            };
            let decoders = match &mut *started {
                Some(decoders) => decoders,
                None => started.insert(self.start()?),
            };
            let batch = decoders
                .iter_mut()
                .map(|decoder| decoder.next(rows))
                .collect();
            if last {
                decoders
                    .drain(..)
                    .try_for_each(|mut decoder| decoder.finish())?;
            }
            batch
        })
    }
}

impl Stream {
    fn start(&self) -> Result<Vec<Decoder>> {
        // In one call, so that a remote store is asked for them all at once.
        let chunks = self.columns.iter().flat_map(|(_, leaves)| leaves).flatten();
        let first_pieces: Vec<Range> = chunks
            .map(|chunk| (chunk.start, chunk.size.min(self.piece_bytes)))
            .collect();
        let mut fetched = self.source.fetch(&first_pieces)?.into_iter();
        let mut pages_of = |leaf: &ColumnDescPtr, chunk: &Chunk| -> Pages {
            let unread = fetched.next().unwrap_or_default();
            let mut pages = ChunkPages {
                source: self.source.clone(),
                leaf: leaf.clone(),
                chunk: *chunk,
                limits: self.limits,
                piece_bytes: self.piece_bytes,
                fetched_bytes: unread.len() as u64,
                unread,
                values: 0,
            };
            Box::new(std::iter::from_fn(move || pages.next_page().transpose()))
        };
        let mut decoders = vec![];
        for (column, leaves) in &self.columns {
            let column = column.get();
            let pages =
                column.leaves().iter().zip(leaves).map(|(leaf, chunks)| {
                    chunks.iter().map(|chunk| pages_of(leaf, chunk)).collect()
                });
            decoders.push(column.decoder(pages.collect(), self.batch_rows)?);
        }
        Ok(decoders)
    }
}

struct ChunkPages {
    source: Source,
    leaf: ColumnDescPtr,
    chunk: Chunk,
    limits: Limits,
    piece_bytes: u64,
    fetched_bytes: u64,
    unread: Bytes,
    values: i64,
}

impl ChunkPages {
    fn next_page(&mut self) -> Result<Option<Page>> {
        loop {
            if self.unread.is_empty() && self.fetched_bytes == self.chunk.size {
                require(self.values == self.chunk.values, "the pages do not add up")?;
                return Ok(None);
            }
            let header = match Header::parse(&self.unread, &self.chunk, &self.limits) {
                Err(ParquetError::EOF(_)) if self.unread.len() < self.limits.header_bytes => {
                    self.fetch_more(1)?;
                    continue;
                }
                header => header?,
            };
            let (length, values) = (header.page_length(), header.values);
            if length > self.unread.len() {
                self.fetch_more((length - self.unread.len()) as u64)?;
                continue;
            }
            header.check_body(&self.unread[..length], &self.chunk)?;
            let is_dictionary = header.is_dictionary();
            let is_first = self.unread.len() as u64 == self.fetched_bytes;
            require(
                is_first || !is_dictionary,
                "a dictionary page is out of place",
            )?;
            let page = self.unread.split_to(length);
            if !is_dictionary {
                self.values += values;
            }
            if is_dictionary || values > 0 {
                return decompress(page, &self.leaf, self.chunk.codec).map(Some);
            }
        }
    }

    fn fetch_more(&mut self, needed: u64) -> Result<()> {
        let left = self.chunk.size - self.fetched_bytes;
        require(needed <= left, "a page runs past the end of its chunk")?;
        let length = needed.max(self.piece_bytes).min(left);
        let more = self
            .source
            .fetch_one((self.chunk.start + self.fetched_bytes, length))?;
        self.fetched_bytes += length;
        self.unread = [&self.unread[..], &more[..]].concat().into();
        Ok(())
    }
}
