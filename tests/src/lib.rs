//! Tests that need the whole product. They are one binary, since each takes long to link.
#![cfg(test)]
#![recursion_limit = "256"]

mod stage;
mod subjects;
mod sweeps;
