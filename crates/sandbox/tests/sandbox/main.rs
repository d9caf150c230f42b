//! One binary for all of the sandbox's tests.

#![cfg(test)]

mod aws;
mod networks;
mod records;
mod strictness;
