//! What pyarrow demands of metadata and the parquet crate does not. A gate must not release a file
//! that its users' reader refuses.

use parquet::basic::Type;
use parquet::errors::Result;
use parquet::file::metadata::{ColumnChunkMetaData, LevelHistogram, ParquetMetaData};

use crate::declined::require;
use crate::thrift::{BINARY, BYTE, Cursor, I32, I64, LIST, STRUCT};

/// The structs of parquet.thrift whose fields are read.
#[derive(Clone, Copy)]
pub enum Part {
    File,
    SchemaElement,
    RowGroup,
    Chunk,
    Details,
    Statistics,
    Sizes,
    KeyValue,
    OffsetIndex,
    PageLocation,
    ColumnIndex,
}

#[derive(Clone, Copy)]
enum Expected {
    Value(u8),
    Values(u8),
    Struct(Part),
    Structs(Part),
}

impl Part {
    /// Whether each field has its proper type. The crate reads a field whatever its type.
    pub fn check(self, data: &[u8]) -> Result<()> {
        self.check_at(&mut Cursor::new(data), &mut vec![])
    }

    fn field(self, number: i64) -> Option<Expected> {
        use {Expected::*, Part::*};
        Some(match (self, number) {
            (File, 2) => Structs(SchemaElement),
            (File, 4) => Structs(RowGroup),
            (File, 5) => Structs(KeyValue),
            (File, 6) | (SchemaElement, 4) | (Chunk, 1) | (KeyValue, 1 | 2) => Value(BINARY),
            (File, 7) => Values(STRUCT),
            (SchemaElement, 1..=3 | 5..=9) | (Chunk, 5 | 7) | (Details, 1 | 4) => Value(I32),
            (SchemaElement, 10) => Value(STRUCT),
            (RowGroup, 1) => Structs(Chunk),
            (RowGroup, 2 | 3) | (Chunk, 4 | 6) | (Details, 5..=7 | 9 | 11) => Value(I64),
            (Chunk, 3) => Struct(Details),
            (Details, 12) => Struct(Statistics),
            (Details, 16) => Struct(Sizes),
            (Statistics, 1 | 2 | 5 | 6) => Value(BINARY),
            (Statistics, 3) | (Sizes, 1) | (PageLocation, 1 | 3) => Value(I64),
            (Sizes, 2 | 3) | (ColumnIndex, 5) => Values(I64),
            (OffsetIndex, 1) => Structs(PageLocation),
            (PageLocation, 2) => Value(I32),
            (ColumnIndex, 1) => Values(BYTE),
            (ColumnIndex, 2 | 3) => Values(BINARY),
            _ => return None,
        })
    }

    /// Also collects the physical type that each chunk states.
    fn check_at(self, cursor: &mut Cursor<'_>, types: &mut Vec<i64>) -> Result<()> {
        let is = |kind, expected| require(kind == expected, "a field has the wrong type");
        cursor.fields(|cursor, number, kind| match self.field(number) {
            None => cursor.skip(kind),
            Some(Expected::Value(expected)) => {
                is(kind, expected)?;
                match (self, number) {
                    (Self::Details, 1) => cursor.integer().map(|stated| types.push(stated)),
                    _ => cursor.skip(kind),
                }
            }
            Some(Expected::Values(expected)) => {
                is(kind, LIST)?;
                cursor.items(|cursor, kind| is(kind, expected).and_then(|()| cursor.skip(kind)))
            }
            Some(Expected::Struct(inner)) => {
                is(kind, STRUCT).and_then(|()| inner.check_at(cursor, types))
            }
            Some(Expected::Structs(inner)) => {
                is(kind, LIST)?;
                cursor.items(|cursor, kind| {
                    is(kind, STRUCT).and_then(|()| inner.check_at(cursor, types))
                })
            }
        })
    }
}

pub fn check_footer(footer: &[u8], parsed: &ParquetMetaData) -> Result<()> {
    let mut types = vec![];
    Part::File.check_at(&mut Cursor::new(footer), &mut types)?;
    let chunks = || parsed.row_groups().iter().flat_map(|group| group.columns());
    let same_types = chunks().map(|chunk| chunk.column_type() as i64).eq(types);
    require(
        same_types && chunks().all(sizes_fit),
        "a chunk does not fit its column",
    )
}

fn sizes_fit(chunk: &ColumnChunkMetaData) -> bool {
    let fits = |histogram: Option<&LevelHistogram>, max_level: i16| {
        histogram.is_none_or(|counts| counts.is_empty() || counts.len() == max_level as usize + 1)
    };
    let column = chunk.column_descr();
    fits(chunk.repetition_level_histogram(), column.max_rep_level())
        && fits(chunk.definition_level_histogram(), column.max_def_level())
        && (chunk.unencoded_byte_array_data_bytes().is_none()
            || chunk.column_type() == Type::BYTE_ARRAY)
}
