//! From the caller's pointers to references. Every function here needs the [crate's contract](crate)
//! to hold, for as long as its result is used.

use std::ffi::{CStr, c_char};

use crate::status::{Result, WindrowStatus, guard};

pub(crate) fn check<T>(name: &str, pointer: *const T, count: usize) -> Result<()> {
    let fault = if pointer.is_null() {
        "null"
    } else if !pointer.is_aligned() {
        "not aligned"
    } else if std::alloc::Layout::array::<T>(count).is_err() {
        "impossibly long"
    } else {
        return Ok(());
    };
    Err(WindrowStatus::Argument.because(format_args!("`{name}` is {fault}")))
}

pub(crate) unsafe fn shared<'a, T>(name: &str, pointer: *const T) -> Result<&'a T> {
    check(name, pointer, 1)?;
    // SAFETY: it is aligned and not null, so by the contract it is live.
    Ok(unsafe { &*pointer })
}

pub(crate) unsafe fn optional<'a, T>(name: &str, pointer: *const T) -> Result<Option<&'a T>> {
    // SAFETY: the same contract.
    (!pointer.is_null()).then(|| unsafe { shared(name, pointer) }).transpose()
}

pub(crate) unsafe fn exclusive<'a, T>(name: &str, pointer: *mut T) -> Result<&'a mut T> {
    check(name, pointer, 1)?;
    // SAFETY: it is aligned and not null, so by the contract it is live and ours alone.
    Ok(unsafe { &mut *pointer })
}

/// Writes to memory that may not be initialised.
pub(crate) unsafe fn write<T>(name: &str, pointer: *mut T, value: T) -> Result<()> {
    check(name, pointer, 1)?;
    // SAFETY: it is aligned and not null, so by the contract it may be written.
    unsafe { pointer.write(value) };
    Ok(())
}

pub(crate) unsafe fn slice<'a, T>(name: &str, pointer: *const T, count: usize) -> Result<&'a [T]> {
    if count == 0 {
        return Ok(&[]);
    }
    check(name, pointer, count)?;
    // SAFETY: it is aligned, not null and not too long, so by the contract it has `count` live values.
    Ok(unsafe { std::slice::from_raw_parts(pointer, count) })
}

/// Clears memory that may not be initialised, which a Rust slice must be.
pub(crate) unsafe fn zeroed<'a, T: Copy + Default>(
    name: &str,
    pointer: *mut T,
    count: usize,
) -> Result<&'a mut [T]> {
    check(name, pointer, count)?;
    // SAFETY: as in `slice`, and by the contract ours alone. Each value is written before it is viewed.
    unsafe {
        for index in 0..count {
            pointer.add(index).write(T::default());
        }
        Ok(std::slice::from_raw_parts_mut(pointer, count))
    }
}

pub(crate) unsafe fn text<'a>(name: &str, pointer: *const c_char) -> Result<&'a str> {
    check(name, pointer, 1)?;
    // SAFETY: it is not null, so by the contract it ends with a zero byte.
    let bytes = unsafe { CStr::from_ptr(pointer) };
    bytes.to_str().map_err(|_| WindrowStatus::Argument.because(format_args!("`{name}` is not UTF-8")))
}

pub(crate) unsafe fn texts<'a>(
    name: &str,
    pointers: *const *const c_char,
    count: usize,
) -> Result<Vec<&'a str>> {
    // SAFETY: the contract covers the array and each of its strings.
    unsafe { slice(name, pointers, count)?.iter().map(|&pointer| text(name, pointer)).collect() }
}

/// A struct whose first field is its size. A later version that adds fields must accept this size too.
pub(crate) unsafe fn options<'a, T>(pointer: *const T) -> Result<&'a T> {
    // SAFETY: every version of the struct starts with its size.
    let found = *unsafe { shared("options", pointer.cast::<usize>()) }?;
    let known = size_of::<T>();
    if found != known {
        let reason = format_args!("`options.size` is {found}, but this library knows only {known}");
        return Err(WindrowStatus::Argument.because(reason));
    }
    // SAFETY: the struct is as large as ours.
    unsafe { shared("options", pointer) }
}

/// The body of a function that gives the caller a new handle, or null.
pub(crate) unsafe fn create<T>(out: *mut *mut T, make: impl FnOnce() -> Result<T>) -> WindrowStatus {
    // SAFETY: the same contract.
    guard(|| unsafe {
        write("out", out, std::ptr::null_mut())?;
        write("out", out, Box::into_raw(Box::new(make()?)))
    })
}

pub(crate) unsafe fn free<T>(handle: *mut T) {
    guard(|| {
        // SAFETY: by the contract, a handle that is not null came from `create` and is not used again.
        drop((!handle.is_null()).then(|| unsafe { Box::from_raw(handle) }));
        Ok(())
    });
}
