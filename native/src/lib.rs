//! The compiled part of dataspot's Parquet reader. `_core.pyi` is its interface.
//!
//! It reads sound files quickly and explains nothing. Whatever it cannot read, or doubts, it
//! declines. The Python reader then reads that part, or says what is wrong with it.

mod arrays;
mod checks;
mod declined;
mod footer;
mod header;
mod index;
mod pages;
mod source;
mod stream;
mod thrift;
mod walk;

use pyo3::prelude::*;

// The system allocator hands large buffers back at once, so each page would fault in new memory.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[pymodule]
fn _core(module: &Bound<'_, PyModule>) -> PyResult<()> {
    // A panic is caught and declined, so it must not print. The hook is this library's own.
    std::panic::set_hook(Box::new(|_| {}));
    module.add("Declined", module.py().get_type::<declined::Declined>())?;
    module.add_class::<arrays::Column>()?;
    module.add_class::<footer::Footer>()?;
    module.add_class::<footer::Schema>()?;
    module.add_class::<pages::ChunkReader>()?;
    module.add_class::<source::Source>()?;
    module.add_class::<stream::Stream>()?;
    module.add_class::<walk::Walk>()?;
    module.add_function(wrap_pyfunction!(footer::find_schema, module)?)?;
    module.add_function(wrap_pyfunction!(index::column_index, module)?)?;
    module.add_function(wrap_pyfunction!(index::offset_index, module)?)?;
    Ok(())
}
