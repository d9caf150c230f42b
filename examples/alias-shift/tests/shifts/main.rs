//! The example's tests. They use only what any other crate could.

mod command;
mod sandbox;
