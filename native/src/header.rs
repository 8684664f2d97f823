//! Page headers. Each is checked here before the parquet crate allocates what it states.

use parquet::errors::Result;
use pyo3::{prelude::*, types::PyBytes};

use crate::declined::{decline, require};
use crate::thrift::{BINARY, Cursor, FALSE, I32, I64, STRUCT, TRUE};

const DATA: i64 = 0;
const DICTIONARY: i64 = 2;
const DATA_V2: i64 = 3;
const UNCOMPRESSED: i32 = 0;
const SNAPPY: i32 = 1;
const DICTIONARY_ENCODINGS: [i64; 2] = [2, 8];
/// The crate allocates whatever count these pages state in their body, so pyarrow decodes them.
const DELTA_TEXT_ENCODINGS: [i64; 2] = [6, 7];

/// A page may be this large whatever its chunk says, since writers misstate the chunk's size.
const TRUSTED_PAGE_BYTES: i64 = 16 << 20;

/// The first fields of the `Chunk` in `chunks.py`.
#[derive(Clone, Copy, FromPyObject)]
pub struct Chunk {
    #[pyo3(item(0))]
    pub start: u64,
    #[pyo3(item(1))]
    pub size: u64,
    #[pyo3(item(2))]
    pub codec: i32,
    #[pyo3(item(3))]
    pub values: i64,
    #[pyo3(item(4))]
    pub uncompressed_size: i64,
}

/// The most that a header may take, and a page may hold. Python states them.
#[derive(Clone, Copy, FromPyObject)]
pub struct Limits {
    #[pyo3(item(0))]
    pub header_bytes: usize,
    #[pyo3(item(1))]
    page_bytes: i64,
    #[pyo3(item(2))]
    page_values: i64,
}

/// The encoded minima, maxima and null counts of some pages or row groups. -1 is no count.
pub type Encoded<'py> = (
    Vec<Option<Bound<'py, PyBytes>>>,
    Vec<Option<Bound<'py, PyBytes>>>,
    Vec<i64>,
);

pub fn push_encoded<'py>(
    py: Python<'py>,
    encoded: &mut Encoded<'py>,
    [low, high]: [Option<&[u8]>; 2],
    nulls: Option<i64>,
) {
    encoded.0.push(low.map(|bytes| PyBytes::new(py, bytes)));
    encoded.1.push(high.map(|bytes| PyBytes::new(py, bytes)));
    encoded.2.push(nulls.unwrap_or(-1));
}

#[derive(Default)]
pub struct Statistics<'a> {
    pub bounds: [Option<&'a [u8]>; 2],
    /// The old fields, which are always in signed order.
    pub legacy_bounds: [Option<&'a [u8]>; 2],
    pub nulls: Option<i64>,
}

#[derive(Default)]
pub struct Header<'a> {
    /// The bytes of the header itself.
    pub length: usize,
    pub values: i64,
    pub statistics: Statistics<'a>,
    kind: i64,
    size: i64,
    stored_size: i64,
    encoding: i64,
    stored_as_is: bool,
    /// A V2 page begins with these, which are never compressed.
    level_bytes: i64,
}

impl<'a> Header<'a> {
    pub fn parse(data: &'a [u8], chunk: &Chunk, limits: &Limits) -> Result<Self> {
        let mut header = Self {
            kind: -1,
            size: -1,
            stored_size: -1,
            values: -1,
            ..Self::default()
        };
        let mut cursor = Cursor::new(data);
        let mut details_of = None;
        cursor.fields(|cursor, number, kind| {
            match (number, kind) {
                (1, I32) => header.kind = cursor.integer()?,
                (2, I32) => header.size = cursor.integer()?,
                (3, I32) => header.stored_size = cursor.integer()?,
                (4, I32) => cursor.skip(kind)?,
                (5 | 7 | 8, STRUCT) if details_of.is_none() => {
                    let page = *details_of.insert(number - 5);
                    cursor
                        .fields(|cursor, number, kind| header.detail(cursor, page, number, kind))?
                }
                _ => decline("a page header has an unexpected field")?,
            }
            Ok(())
        })?;
        header.length = cursor.at;
        require(
            details_of == Some(header.kind),
            "a page of an unexpected kind",
        )?;
        header.check_sizes(chunk, limits)?;
        Ok(header)
    }

    pub fn is_dictionary(&self) -> bool {
        self.kind == DICTIONARY
    }

    pub fn uses_dictionary(&self) -> bool {
        DICTIONARY_ENCODINGS.contains(&self.encoding)
    }

    /// Declines a page that the crate would not refuse when it should.
    pub fn check_body(&self, page: &[u8], chunk: &Chunk) -> Result<()> {
        let left_to_pyarrow = DELTA_TEXT_ENCODINGS.contains(&self.encoding);
        require(!left_to_pyarrow, "an encoding that is left to pyarrow")?;
        // The crate pads a Snappy page that is too short with zeros.
        if chunk.codec == SNAPPY && !self.stored_as_is && self.size > self.level_bytes {
            let body = page
                .get(self.length + self.level_bytes as usize..)
                .unwrap_or_default();
            let size = Cursor::new(body).varint()?;
            require(
                size == (self.size - self.level_bytes) as u64,
                "a page of another size",
            )?;
        }
        Ok(())
    }

    /// The bytes of the header and its body.
    pub fn page_length(&self) -> usize {
        self.length + self.stored_size as usize
    }

    fn detail(&mut self, cursor: &mut Cursor<'a>, page: i64, number: i64, kind: u8) -> Result<()> {
        match (page, number, kind) {
            (_, 1, I32) => self.values = cursor.integer()?,
            (DATA | DICTIONARY, 2, I32) | (DATA_V2, 4, I32) => self.encoding = cursor.integer()?,
            (DATA, 3 | 4, I32) | (DATA_V2, 2 | 3, I32) => cursor.skip(kind)?,
            (DATA_V2, 5 | 6, I32) => {
                self.level_bytes += i64::from(u32::try_from(cursor.integer()?)?)
            }
            (DICTIONARY, 3, TRUE | FALSE) => {}
            (DATA_V2, 7, TRUE | FALSE) => self.stored_as_is = kind == FALSE,
            (DATA, 5, STRUCT) | (DATA_V2, 8, STRUCT) => self.statistics = statistics(cursor)?,
            _ => decline("a page header has an unexpected field")?,
        }
        Ok(())
    }

    fn check_sizes(&self, chunk: &Chunk, limits: &Limits) -> Result<()> {
        let most_bytes = TRUSTED_PAGE_BYTES.max(chunk.uncompressed_size);
        let most_values = if self.is_dictionary() {
            self.size
        } else {
            chunk.values
        };
        let as_is = self.stored_as_is || chunk.codec == UNCOMPRESSED;
        require(
            self.length <= limits.header_bytes
                && (0..=most_bytes.min(limits.page_bytes)).contains(&self.size)
                && (0..=most_values.min(limits.page_values)).contains(&self.values)
                && (0..=i64::from(i32::MAX)).contains(&self.stored_size)
                && (!as_is || self.size == self.stored_size),
            "a page header states an impossible size",
        )
    }
}

fn statistics<'a>(cursor: &mut Cursor<'a>) -> Result<Statistics<'a>> {
    let mut found = Statistics::default();
    cursor.fields(|cursor, number, kind| {
        match (number, kind) {
            (1, BINARY) => found.legacy_bounds[1] = Some(cursor.binary()?),
            (2, BINARY) => found.legacy_bounds[0] = Some(cursor.binary()?),
            (3, I64) => found.nulls = Some(cursor.integer()?),
            (5, BINARY) => found.bounds[1] = Some(cursor.binary()?),
            (6, BINARY) => found.bounds[0] = Some(cursor.binary()?),
            (4 | 7.., _) => cursor.skip(kind)?,
            _ => decline("statistics have an unexpected field")?,
        }
        Ok(())
    })?;
    Ok(found)
}
