//! Reading and writing files, through the library and through the command.

mod command;
mod damage;
mod defaults;
mod errors;
mod exports;
mod formats;
mod libraries;
mod round_trip;
mod support;
mod tables;
mod text;
