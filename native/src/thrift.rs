//! Enough of Thrift's compact protocol to look into page headers, which the parquet crate keeps
//! private, and to check the types in a footer, which it ignores.
//!
//! Bytes that end too soon give `ParquetError::EOF`.

use parquet::errors::{ParquetError, Result};

use crate::declined::{decline, require};

pub const TRUE: u8 = 1;
pub const FALSE: u8 = 2;
pub const BYTE: u8 = 3;
const I16: u8 = 4;
pub const I32: u8 = 5;
pub const I64: u8 = 6;
const DOUBLE: u8 = 7;
pub const BINARY: u8 = 8;
pub const LIST: u8 = 9;
pub const STRUCT: u8 = 12;

const MAX_DEPTH: u8 = 24;

pub struct Cursor<'a> {
    data: &'a [u8],
    pub at: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(data: &'a [u8]) -> Self {
        Self { data, at: 0 }
    }

    /// Calls `visit` with the number and kind of each field of a struct. It must pass the value.
    pub fn fields(
        &mut self,
        mut visit: impl FnMut(&mut Self, i64, u8) -> Result<()>,
    ) -> Result<()> {
        let mut number = 0;
        loop {
            let byte = self.take(1)?[0];
            if byte == 0 {
                return Ok(());
            }
            number = match byte >> 4 {
                0 => self.integer()?,
                step => number + i64::from(step),
            };
            visit(self, number, byte & 15)?;
        }
    }

    /// Calls `visit` with the kind of each item of a list. It must pass the item.
    pub fn items(&mut self, mut visit: impl FnMut(&mut Self, u8) -> Result<()>) -> Result<()> {
        let byte = self.take(1)?[0];
        let count = match byte >> 4 {
            15 => self.varint()?,
            count => count.into(),
        };
        // Unlike a boolean field, a boolean in a list takes a byte.
        let kind = match byte & 15 {
            TRUE | FALSE => BYTE,
            kind => kind,
        };
        (0..count).try_for_each(|_| visit(self, kind))
    }

    pub fn integer(&mut self) -> Result<i64> {
        let value = self.varint()?;
        Ok((value >> 1) as i64 ^ -((value & 1) as i64))
    }

    pub fn binary(&mut self) -> Result<&'a [u8]> {
        let length = self.varint()?;
        self.take(length.try_into()?)
    }

    pub fn skip(&mut self, kind: u8) -> Result<()> {
        self.skip_within(kind, MAX_DEPTH)
    }

    fn skip_within(&mut self, kind: u8, depth: u8) -> Result<()> {
        require(depth > 0, "metadata nests too deep")?;
        match kind {
            TRUE | FALSE => Ok(()),
            BYTE => self.take(1).map(drop),
            I16..=I64 => self.varint().map(drop),
            DOUBLE => self.take(8).map(drop),
            BINARY => self.binary().map(drop),
            STRUCT => self.fields(|cursor, _, kind| cursor.skip_within(kind, depth - 1)),
            LIST => self.items(|cursor, kind| cursor.skip_within(kind, depth - 1)),
            _ => decline("metadata holds a value of an unexpected type"),
        }
    }

    pub fn varint(&mut self) -> Result<u64> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.take(1)?[0];
            value |= u64::from(byte & 127) << shift;
            if byte < 128 && (shift < 63 || byte < 2) {
                return Ok(value);
            }
        }
        decline("a number is too long")
    }

    fn take(&mut self, length: usize) -> Result<&'a [u8]> {
        let Some(bytes) = self.data[self.at..].get(..length) else {
            return Err(ParquetError::EOF(String::new()));
        };
        self.at += length;
        Ok(bytes)
    }
}
