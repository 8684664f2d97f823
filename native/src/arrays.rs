//! Turns a column's pages into Arrow arrays, and hands those to Python.

use std::sync::Arc;

use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema};
use arrow_array::{ArrayRef, RecordBatchReader};
use arrow_schema::{Field, FieldRef, Fields};
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, RowGroups};
use parquet::arrow::{FieldLevels, ProjectionMask, parquet_to_arrow_field_levels};
use parquet::column::page::{Page, PageIterator, PageMetadata, PageReader};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader, RowGroupMetaData};
use parquet::schema::types::ColumnDescPtr;
use pyo3::{prelude::*, types::PyCapsule};

use crate::declined::{decline, guarded, require};

/// The decompressed pages of one column chunk, or some of them.
pub type Pages = Box<dyn Iterator<Item = Result<Page>> + Send>;

/// A top-level column, and the Arrow type that pyarrow gives it.
#[pyclass(frozen)]
pub struct Column {
    metadata: ParquetMetaData,
    levels: FieldLevels,
    field: FieldRef,
}

#[pymethods]
impl Column {
    /// `footer` is that of a file with only this column, and `field` an Arrow schema capsule.
    #[new]
    fn new(footer: &[u8], field: &Bound<'_, PyCapsule>) -> PyResult<Self> {
        let pointer = field.pointer_checked(Some(c"arrow_schema"))?;
        // SAFETY: a capsule of this name holds an ArrowSchema, which lives as long as it does.
        let field = unsafe { pointer.cast::<FFI_ArrowSchema>().as_ref() };
        guarded(|| {
            let field = Arc::new(Field::try_from(field)?);
            let metadata = ParquetMetaDataReader::decode_metadata(footer)?;
            let schema = metadata.file_metadata().schema_descr();
            // The crate makes rows out of damaged levels that pyarrow refuses.
            let has_lists = schema.columns().iter().any(|leaf| leaf.max_rep_level() > 0);
            require(!has_lists, "lists are left to pyarrow")?;
            let hint = Fields::from([field.clone()]);
            let levels = parquet_to_arrow_field_levels(schema, ProjectionMask::all(), Some(&hint))?;
            Ok(Self {
                metadata,
                levels,
                field,
            })
        })
    }
}

impl Column {
    pub fn leaves(&self) -> &[ColumnDescPtr] {
        self.metadata.file_metadata().schema_descr().columns()
    }

    /// `chunks` has, for each leaf, the pages of each of its chunks.
    pub fn decoder(&self, chunks: Vec<Vec<Pages>>, batch_rows: usize) -> Result<Decoder> {
        let groups = Groups {
            metadata: &self.metadata,
            chunks: chunks.into_iter().map(|leaf| Some(leaf).into()).collect(),
        };
        let batches = ParquetRecordBatchReader::try_new_with_row_groups(
            &self.levels,
            &groups,
            batch_rows,
            None,
        )?;
        let schema = batches.schema();
        let same = schema
            .field(0)
            .data_type()
            .equals_datatype(self.field.data_type());
        require(same, "the crate reads another type than pyarrow does")?;
        Ok(Decoder {
            batches,
            field: self.field.clone(),
        })
    }
}

pub struct Decoder {
    batches: ParquetRecordBatchReader,
    field: FieldRef,
}

impl Decoder {
    /// The next batch, which must have so many rows.
    pub fn next(&mut self, rows: usize) -> Result<Decoded> {
        match self.batches.next().transpose()? {
            Some(batch) if batch.num_rows() == rows => Ok(Decoded {
                values: batch.column(0).clone(),
                field: self.field.clone(),
            }),
            _ => decline("the pages hold another number of rows"),
        }
    }

    pub fn finish(&mut self) -> Result<()> {
        require(
            self.batches.next().is_none(),
            "the pages hold too many rows",
        )
    }
}

/// An array for `pyarrow.array` to take over, without a copy.
#[pyclass(frozen)]
pub struct Decoded {
    values: ArrayRef,
    field: FieldRef,
}

#[pymethods]
impl Decoded {
    #[pyo3(signature = (requested_schema=None))]
    fn __arrow_c_array__<'py>(
        &self,
        py: Python<'py>,
        #[allow(unused_variables)] requested_schema: Option<Bound<'py, PyAny>>,
    ) -> PyResult<(Bound<'py, PyCapsule>, Bound<'py, PyCapsule>)> {
        let schema = guarded(|| Ok(FFI_ArrowSchema::try_from(self.field.as_ref())?))?;
        let array = FFI_ArrowArray::new(&self.values.to_data());
        Ok((
            PyCapsule::new_with_value(py, schema, c"arrow_schema")?,
            PyCapsule::new_with_value(py, array, c"arrow_array")?,
        ))
    }
}

// The rest adapts `Pages` to the traits through which the crate takes pages.

struct Groups<'a> {
    metadata: &'a ParquetMetaData,
    chunks: Vec<std::cell::Cell<Option<Vec<Pages>>>>,
}

impl RowGroups for Groups<'_> {
    fn num_rows(&self) -> usize {
        0 // Asked only when no column is read.
    }

    fn column_chunks(&self, leaf: usize) -> Result<Box<dyn PageIterator>> {
        let chunks = self.chunks[leaf].take().unwrap_or_default();
        Ok(Box::new(Chunks(chunks.into_iter())))
    }

    fn row_groups(&self) -> Box<dyn Iterator<Item = &RowGroupMetaData> + '_> {
        Box::new(std::iter::empty())
    }

    fn metadata(&self) -> &ParquetMetaData {
        self.metadata
    }
}

struct Chunks(std::vec::IntoIter<Pages>);

impl Iterator for Chunks {
    type Item = Result<Box<dyn PageReader>>;

    fn next(&mut self) -> Option<Self::Item> {
        Some(Ok(Box::new(ChunkPages(self.0.next()?.peekable()))))
    }
}

impl PageIterator for Chunks {}

struct ChunkPages(std::iter::Peekable<Pages>);

impl Iterator for ChunkPages {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.next()
    }
}

impl PageReader for ChunkPages {
    fn get_next_page(&mut self) -> Result<Option<Page>> {
        self.0.next().transpose()
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>> {
        match self.0.peek() {
            Some(Ok(page)) => Ok(Some(PageMetadata {
                num_rows: None,
                num_levels: Some(page.num_values() as usize),
                is_dict: page.is_dictionary_page(),
            })),
            Some(Err(error)) => Err(ParquetError::General(error.to_string())),
            None => Ok(None),
        }
    }

    fn skip_next_page(&mut self) -> Result<()> {
        self.get_next_page().map(drop)
    }
}
