//! Page indexes: where a chunk's pages lie, and their statistics.

use parquet::basic::Type;
use parquet::file::page_index::column_index::ColumnIndexMetaData as Index;
use parquet::file::page_index::index_reader::{decode_column_index, decode_offset_index};
use pyo3::prelude::*;

use crate::checks::Part;
use crate::declined::{decline, guarded};
use crate::header::{Encoded, push_encoded};

/// The offset, size and first row of each page.
#[pyfunction]
pub fn offset_index(data: &[u8]) -> PyResult<(Vec<i64>, Vec<i32>, Vec<i64>)> {
    guarded(|| {
        Part::OffsetIndex.check(data)?;
        let index = decode_offset_index(data)?;
        let pages = index.page_locations().iter();
        Ok(pages
            .map(|page| (page.offset, page.compressed_page_size, page.first_row_index))
            .collect())
    })
}

#[pyfunction]
pub fn column_index<'py>(py: Python<'py>, data: &[u8]) -> PyResult<Encoded<'py>> {
    guarded(|| {
        Part::ColumnIndex.check(data)?;
        // As bytes, whatever the column's type: Python decodes all bounds in one place.
        let Index::BYTE_ARRAY(index) = decode_column_index(data, Type::BYTE_ARRAY)? else {
            return decline("a column index of another type");
        };
        let mut encoded = Encoded::default();
        for page in 0..index.num_pages() as usize {
            let bounds = [index.min_value(page), index.max_value(page)];
            push_encoded(py, &mut encoded, bounds, index.null_count(page));
        }
        Ok(encoded)
    })
}
