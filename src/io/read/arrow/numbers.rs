//! Arrays of any numeric type, as floats or as text.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrayRef, Float64Array, StringArray, downcast_integer_array};
use arrow_schema::DataType;
use windrow_kernels::pointwise::format_plain;

use super::encoded::{as_dictionary, look_up};
use super::refusal::ArrayRefusal;
use crate::error::{Message, Setting};
use crate::io::read::cells::{CellScan, DecimalMark, NumberParser};
use crate::io::read::options::Options;
use crate::series::arrow_labels::label_column;

/// The values in `array`. Floats of 64 bits are not copied.
pub(super) fn floats(array: &ArrayRef, options: &Options) -> Result<Float64Array, ArrayRefusal> {
    if let Some(dictionary) = as_dictionary(array).filter(|array| label_column(array).is_none()) {
        let values =
            floats(dictionary.as_any_dictionary().values(), options).map_err(ArrayRefusal::without_row)?;
        return Ok(look_up(&dictionary, &values));
    }
    Ok(downcast_integer_array! {
        array => array.unary(|whole| whole as f64),
        DataType::Float64 => array.as_primitive().clone(),
        DataType::Float32 => array.as_primitive::<Float32Type>().unary(f64::from),
        DataType::Float16 => array.as_primitive::<Float16Type>().unary(f64::from),
        _ => parse_floats(array, options)?,
    })
}

/// Reads the values as text. Through its digits, a decimal becomes the nearest float.
fn parse_floats(array: &ArrayRef, options: &Options) -> Result<Float64Array, ArrayRefusal> {
    let mark = if array.data_type().is_numeric() { Some(DecimalMark::Point) } else { options.decimal_mark };
    with_cells(array, |cell, scan| {
        let numbers = NumberParser::new(mark, DecimalMark::Point, scan);
        let parse = |row| numbers.parse(cell(row)).map_err(|reason| ArrayRefusal::of_row(row, reason));
        (0..array.len()).map(parse).collect()
    })
}

/// Gives `read` the text of each row of `array`, and a scan over all rows.
pub(super) fn with_cells<T>(
    array: &ArrayRef,
    read: impl for<'a> FnOnce(&dyn Fn(usize) -> &'a str, CellScan<'a>) -> Result<T, ArrayRefusal>,
) -> Result<T, ArrayRefusal> {
    let texts = texts(array)?;
    let cells = label_column(&texts).ok_or_else(|| unreadable(array))?;
    let scan = |visit: &mut dyn FnMut(&str) -> bool| {
        (0..texts.len()).any(|row| visit(cells.value(row)));
    };
    read(&|row| cells.value(row), &scan)
}

pub(super) fn unreadable(array: &dyn Array) -> ArrayRefusal {
    let reason = format!("its type {} cannot be read in this role; ", array.data_type());
    ArrayRefusal::of_array(Message::naming(reason, Setting::IgnoreColumn).and(" leaves it out"))
}

/// `array` as strings, or as a dictionary of them.
pub(super) fn texts(array: &ArrayRef) -> Result<ArrayRef, ArrayRefusal> {
    let spelled = |spell: &dyn Fn(usize) -> String| -> ArrayRef {
        Arc::new((0..array.len()).map(|row| array.is_valid(row).then(|| spell(row))).collect::<StringArray>())
    };
    let utf8 = |cells: &mut dyn Iterator<Item = Option<&[u8]>>| -> Result<ArrayRef, ArrayRefusal> {
        let decode = |(row, cell): (usize, Option<_>)| {
            cell.map(str::from_utf8)
                .transpose()
                .map_err(|_| ArrayRefusal::of_row(row, "the text is not UTF-8"))
        };
        Ok(Arc::new(cells.enumerate().map(decode).collect::<Result<StringArray, _>>()?))
    };
    Ok(downcast_integer_array! {
        array => spelled(&|row| array.value(row).to_string()),
        DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View => Arc::clone(array),
        DataType::Dictionary(..) | DataType::RunEndEncoded(..) => {
            let encoded = as_dictionary(array).ok_or_else(|| unreadable(array))?;
            let dictionary = encoded.as_any_dictionary();
            dictionary.with_values(texts(dictionary.values()).map_err(ArrayRefusal::without_row)?)
        }
        DataType::Null => Arc::new(StringArray::new_null(array.len())),
        DataType::Boolean => spelled(&|row| array.as_boolean().value(row).to_string()),
        DataType::Float64 => spelled(&|row| format_plain(array.as_primitive::<Float64Type>().value(row))),
        DataType::Float32 => spelled(&|row| {
            let number = array.as_primitive::<Float32Type>().value(row);
            if number.is_finite() { number.to_string() } else { format_plain(number.into()) }
        }),
        DataType::Decimal32(..) => spelled(&|row| array.as_primitive::<Decimal32Type>().value_as_string(row)),
        DataType::Decimal64(..) => spelled(&|row| array.as_primitive::<Decimal64Type>().value_as_string(row)),
        DataType::Decimal128(..) => {
            spelled(&|row| array.as_primitive::<Decimal128Type>().value_as_string(row))
        }
        DataType::Decimal256(..) => {
            spelled(&|row| array.as_primitive::<Decimal256Type>().value_as_string(row))
        }
        DataType::Binary => utf8(&mut array.as_binary::<i32>().iter())?,
        DataType::LargeBinary => utf8(&mut array.as_binary::<i64>().iter())?,
        DataType::BinaryView => utf8(&mut array.as_binary_view().iter())?,
        _ => return Err(unreadable(array)),
    })
}
