//! Writes the generated files of the workspace in the current folder.

fn main() -> std::io::Result<()> {
    stepback_infra::generated_files().into_iter().try_for_each(|file| std::fs::write(file.path, file.fresh))
}
