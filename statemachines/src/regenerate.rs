//! Writes the generated files of the workspace in the current folder.

use stepback_infra::{Contents, generated_files};

fn main() -> std::io::Result<()> {
    let contents = Contents::of(stepback_statemachines::distribution().registry());
    generated_files(&contents).into_iter().try_for_each(|(path, text)| std::fs::write(path, text))
}
