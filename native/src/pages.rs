//! Decodes chosen pages of one column chunk.

use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use parquet::basic::Compression;
use parquet::column::page::{Page, PageReader};
use parquet::errors::Result;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::schema::types::ColumnDescPtr;
use pyo3::prelude::*;

use crate::arrays::{Column, Decoded, Pages};
use crate::declined::{decline, require};
use crate::header::{Chunk, Header, Limits};
use crate::source::{Range, Source};

#[pyclass(frozen)]
pub struct ChunkReader {
    source: Source,
    column: Py<Column>,
    chunk: Chunk,
    limits: Limits,
    dictionary_range: Option<Range>,
    /// Fetched and decompressed when a page first needs it.
    dictionary: OnceLock<Page>,
}

#[pymethods]
impl ChunkReader {
    #[new]
    fn new(
        source: Source,
        column: Py<Column>,
        chunk: Chunk,
        limits: Limits,
        dictionary_range: Option<Range>,
    ) -> Self {
        let dictionary = OnceLock::new();
        Self {
            source,
            column,
            chunk,
            limits,
            dictionary_range,
            dictionary,
        }
    }

    /// The rows of these pages as one array. `rows` has how many each page must hold.
    fn decode(&self, py: Python<'_>, ranges: Vec<Range>, rows: Vec<i64>) -> PyResult<Decoded> {
        self.source.run(py, || {
            let column = self.column.get();
            let leaf = column.leaves()[0].clone();
            let fetched = self.source.fetch(&ranges)?;
            let mut needs_dictionary = false;
            for (page, &rows) in fetched.iter().zip(&rows) {
                let header = self.header_of(page)?;
                require(
                    header.values == rows && !header.is_dictionary(),
                    "not the page that was listed",
                )?;
                needs_dictionary |= header.uses_dictionary();
            }
            let dictionary = needs_dictionary.then(|| self.dictionary(&leaf));
            let codec = self.chunk.codec;
            let data = fetched
                .into_iter()
                .map(move |page| decompress(page, &leaf, codec));
            let pages: Pages = Box::new(dictionary.into_iter().chain(data));
            let total = rows.iter().sum::<i64>().try_into()?;
            let mut decoder = column.decoder(vec![vec![pages]], total)?;
            let decoded = decoder.next(total)?;
            decoder.finish()?;
            Ok(decoded)
        })
    }
}

impl ChunkReader {
    fn header_of<'a>(&self, page: &'a [u8]) -> Result<Header<'a>> {
        let header = Header::parse(page, &self.chunk, &self.limits)?;
        require(
            header.page_length() == page.len(),
            "not the page that was listed",
        )?;
        header.check_body(page, &self.chunk)?;
        Ok(header)
    }

    fn dictionary(&self, leaf: &ColumnDescPtr) -> Result<Page> {
        if let Some(page) = self.dictionary.get() {
            return Ok(page.clone());
        }
        let Some(range) = self.dictionary_range else {
            return decline("a dictionary page is missing");
        };
        let bytes = self.source.fetch_one(range)?;
        require(
            self.header_of(&bytes)?.is_dictionary(),
            "a dictionary page is missing",
        )?;
        let page = decompress(bytes, leaf, self.chunk.codec)?;
        Ok(self.dictionary.get_or_init(|| page).clone())
    }
}

/// One page, from its header and body. The crate verifies its checksum, if it has one.
pub fn decompress(page: Bytes, leaf: &ColumnDescPtr, codec: i32) -> Result<Page> {
    let as_chunk = ColumnChunkMetaData::builder(leaf.clone())
        .set_compression(compression(codec)?)
        .set_data_page_offset(0)
        .set_total_compressed_size(page.len().try_into()?)
        .build()?;
    let mut reader = SerializedPageReader::new(Arc::new(page), &as_chunk, 0, None)?;
    reader
        .get_next_page()?
        .map_or_else(|| decline("no page"), Ok)
}

fn compression(codec: i32) -> Result<Compression> {
    Ok(match codec {
        0 => Compression::UNCOMPRESSED,
        1 => Compression::SNAPPY,
        2 => Compression::GZIP(Default::default()),
        4 => Compression::BROTLI(Default::default()),
        5 => Compression::LZ4,
        6 => Compression::ZSTD(Default::default()),
        7 => Compression::LZ4_RAW,
        _ => decline("an unknown codec")?,
    })
}
