//! The files that an installation is made from.

use std::path::{Path, PathBuf};

use stepback_infra::{TEMPLATE, TEMPLATE_KEY, VERSION, definition_key, zip_key};
use stepback_model::text::sha256;
use stepback_statemachines::{BINARIES, StateMachine};

use crate::error::{Error, Result};

const HOW_TO_GET: &str = "Use the `artifacts` folder of this version's release, or make one with `scripts/build-functions`, and give it as `--artifacts`";

/// A folder that `scripts/build-functions` has made for this version.
pub struct Folder(PathBuf);

pub struct Artifacts {
    /// The folder in the bucket. It changes with the content, which is what makes CloudFormation update.
    pub prefix: String,
    /// By their keys below the prefix.
    pub files: Vec<(String, Vec<u8>)>,
}

impl Folder {
    pub fn find(given: Option<PathBuf>) -> Result<Self> {
        let program = std::env::current_exe().and_then(std::fs::canonicalize).ok();
        let near_program = program
            .iter()
            .flat_map(|program| program.ancestors().skip(1).take(2))
            .map(|folder| folder.join("artifacts"));
        let mut usual = near_program.chain([PathBuf::from("target/artifacts")]);
        let folder = given.or_else(|| usual.find(|folder| folder.join("VERSION").is_file()));
        let folder = Self(folder.ok_or_else(|| Error::usage("The functions' zips were not found", HOW_TO_GET))?);
        let version = String::from_utf8_lossy(&folder.read("VERSION")?).trim().to_owned();
        // The definitions and the template are this program's own, and must be those that the functions were built with.
        let is_current = |(key, bytes): &(String, Vec<u8>)| folder.read(key).is_ok_and(|found| found == *bytes);
        if version != VERSION || !own_files().iter().all(is_current) {
            let message = format!(
                "The artifacts in `{}` (version {version}) were not built with this program (version {VERSION})",
                folder.0.display()
            );
            return Err(Error::usage(message, HOW_TO_GET));
        }
        Ok(folder)
    }

    fn read(&self, key: impl AsRef<Path>) -> Result<Vec<u8>> {
        let path = self.0.join(key);
        std::fs::read(&path)
            .map_err(|error| Error::usage(format!("`{}` cannot be read: {error}", path.display()), HOW_TO_GET))
    }

    pub fn has(&self, architecture: &str) -> bool {
        BINARIES.iter().all(|(binary, _)| self.0.join(zip_key(architecture, binary)).is_file())
    }

    pub fn load(&self, architecture: &str) -> Result<Artifacts> {
        let mut files = own_files();
        for key in BINARIES.iter().map(|(binary, _)| zip_key(architecture, binary)) {
            let bytes = self.read(&key)?;
            files.push((key, bytes));
        }
        let digest = sha256(files.iter().map(|(_, bytes)| sha256(bytes)).collect::<String>());
        Ok(Artifacts { prefix: format!("{VERSION}-{}", &digest[..16]), files })
    }
}

fn own_files() -> Vec<(String, Vec<u8>)> {
    let definitions = StateMachine::all().map(|machine| (definition_key(machine), machine.definition().into()));
    definitions.chain([(TEMPLATE_KEY.to_owned(), TEMPLATE.into())]).collect()
}
