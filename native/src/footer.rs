//! A file's footer, parsed by the parquet crate and handed over a column at a time.

use parquet::basic::{ColumnOrder, Compression};
use parquet::file::metadata::{
    ColumnChunkMetaData, ParquetMetaData, ParquetMetaDataOptions, ParquetMetaDataReader,
    ParquetStatisticsPolicy,
};
use pyo3::{prelude::*, types::PyBytes};

use crate::checks::check_footer;
use crate::declined::{decline, guarded, require};
use crate::header::{Encoded, push_encoded};
use crate::thrift::{Cursor, LIST};

/// Shorter footers are parsed in less time than it takes to give up the GIL and get it back.
const LONG_FOOTER_BYTES: usize = 4096;

/// The encoded list of schema elements. Encrypted files are declined: the crate would not notice.
#[pyfunction]
pub fn find_schema(footer: &[u8]) -> PyResult<&[u8]> {
    guarded(|| {
        let mut schemas = vec![];
        Cursor::new(footer).fields(|cursor, number, kind| {
            require(number != 8, "the file is encrypted")?;
            let start = cursor.at;
            cursor.skip(kind)?;
            if (number, kind) == (2, LIST) {
                schemas.push(&footer[start..cursor.at]);
            }
            Ok(())
        })?;
        require(schemas.len() == 1, "not one schema")?;
        Ok(schemas[0])
    })
}

/// A parsed schema, which the files of a dataset share.
#[pyclass(frozen)]
pub struct Schema(ParquetMetaDataOptions);

#[pymethods]
impl Schema {
    /// The crate recurses into the schema, so Python must have checked its depth.
    #[new]
    fn new(footer: &[u8]) -> PyResult<Self> {
        guarded(|| {
            let options = ParquetMetaDataOptions::new()
                .with_schema(ParquetMetaDataReader::decode_schema(footer)?)
                .with_encoding_stats_policy(ParquetStatisticsPolicy::SkipAll);
            Ok(Self(options))
        })
    }
}

/// Whether it is in another file, then the codec, values, sizes and offsets, with -1 for absent.
type StatedChunk = (bool, i64, i64, i64, i64, i64, i64, i64, i64, i64, i64);

#[pyclass(frozen)]
pub struct Footer(ParquetMetaData);

#[pymethods]
impl Footer {
    #[new]
    fn new(py: Python<'_>, footer: &[u8], schema: &Schema) -> PyResult<Self> {
        let parse = || {
            guarded(|| {
                let parsed =
                    ParquetMetaDataReader::decode_metadata_with_options(footer, Some(&schema.0))?;
                check_footer(footer, &parsed)?;
                Ok(parsed)
            })
        };
        let long = footer.len() > LONG_FOOTER_BYTES;
        Ok(Self(if long { py.detach(parse) } else { parse() }?))
    }

    #[getter]
    fn writer(&self) -> &[u8] {
        self.0.file_metadata().created_by().unwrap_or("").as_bytes()
    }

    #[getter]
    fn key_values<'py>(&self, py: Python<'py>) -> Vec<(Bound<'py, PyBytes>, Bound<'py, PyBytes>)> {
        let bytes = |text: &str| PyBytes::new(py, text.as_bytes());
        let pairs = self
            .0
            .file_metadata()
            .key_value_metadata()
            .into_iter()
            .flatten();
        pairs
            .filter_map(|pair| Some((bytes(&pair.key), bytes(pair.value.as_ref()?))))
            .collect()
    }

    /// For each leaf, the number of its order in Parquet's `ColumnOrder` union.
    #[getter]
    fn orders(&self) -> PyResult<Vec<i32>> {
        let number = |order: &ColumnOrder| match order {
            ColumnOrder::TYPE_DEFINED_ORDER(_) => Ok(1),
            ColumnOrder::IEEE_754_TOTAL_ORDER => Ok(2),
            ColumnOrder::INT96_TIMESTAMP_ORDER => Ok(3),
            _ => decline("an unknown column order"),
        };
        guarded(|| {
            self.0
                .file_metadata()
                .column_orders()
                .into_iter()
                .flatten()
                .map(number)
                .collect()
        })
    }

    #[getter]
    fn rows(&self) -> Vec<i64> {
        self.0
            .row_groups()
            .iter()
            .map(|group| group.num_rows())
            .collect()
    }

    /// For each row group, the larger of its stated size and the size of its decoded text.
    #[getter]
    fn decoded_sizes(&self) -> Vec<i64> {
        let text = ColumnChunkMetaData::unencoded_byte_array_data_bytes;
        let groups = self.0.row_groups().iter();
        groups
            .map(|group| {
                let sizes = group.columns().iter().filter_map(text);
                sizes
                    .fold(0, i64::saturating_add)
                    .max(group.total_byte_size())
            })
            .collect()
    }

    fn values(&self, leaf: usize) -> PyResult<Vec<i64>> {
        guarded(|| {
            Ok(self
                .column(leaf)
                .map(ColumnChunkMetaData::num_values)
                .collect())
        })
    }

    fn chunks(&self, leaf: usize) -> PyResult<Vec<StatedChunk>> {
        guarded(|| Ok(self.column(leaf).map(stated).collect()))
    }

    fn statistics<'py>(
        &self,
        py: Python<'py>,
        leaf: usize,
        legacy: bool,
    ) -> PyResult<Encoded<'py>> {
        guarded(|| {
            let mut encoded = Encoded::default();
            for stated in self.column(leaf).map(ColumnChunkMetaData::statistics) {
                let bounds = match stated {
                    Some(stated) if legacy || !stated.is_min_max_deprecated() => {
                        [stated.min_bytes_opt(), stated.max_bytes_opt()]
                    }
                    _ => [None, None],
                };
                let nulls = stated.and_then(|stated| stated.null_count_opt()?.try_into().ok());
                push_encoded(py, &mut encoded, bounds, nulls);
            }
            Ok(encoded)
        })
    }
}

impl Footer {
    fn column(&self, leaf: usize) -> impl Iterator<Item = &ColumnChunkMetaData> {
        self.0
            .row_groups()
            .iter()
            .map(move |group| group.column(leaf))
    }
}

fn stated(chunk: &ColumnChunkMetaData) -> StatedChunk {
    (
        chunk.file_path().is_some_and(|path| !path.is_empty()),
        codec_number(chunk.compression()),
        chunk.num_values(),
        chunk.uncompressed_size(),
        chunk.compressed_size(),
        chunk.data_page_offset(),
        chunk.dictionary_page_offset().unwrap_or(-1),
        chunk.offset_index_offset().unwrap_or(-1),
        chunk.offset_index_length().map_or(-1, i64::from),
        chunk.column_index_offset().unwrap_or(-1),
        chunk.column_index_length().map_or(-1, i64::from),
    )
}

fn codec_number(codec: Compression) -> i64 {
    parquet::basic::CompressionCodec::from(codec) as i64
}
