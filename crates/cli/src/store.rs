//! The file in which the sandbox keeps its account between commands.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;
use jiff::Timestamp;
use stepback_client::{Error, Result, Settings};
use stepback_ledger::Ledger;
use stepback_local::Simulation;
use stepback_model::time::Seconds;
use stepback_sandbox::Account;

const FOLDER_VARIABLE: &str = "STEPBACK_SANDBOX";
const STATE: &str = "sandbox.json";
const LOCK: &str = "sandbox.lock";

/// This file holds the address of the server, while one has the lock.
const SERVER: &str = "sandbox.server";

/// At least this much simulated time passes between two commands, so that reads have caught up.
const PAUSE: Seconds = Seconds::minutes(5);

fn folder() -> Result<PathBuf> {
    if let Some(folder) = std::env::var_os(FOLDER_VARIABLE).filter(|folder| !folder.is_empty()) {
        return Ok(folder.into());
    }
    let home = etcetera::choose_base_strategy().map_err(|_| {
        Error::new("There is no home folder for the sandbox", format!("Set `{FOLDER_VARIABLE}` to a folder"))
    })?;
    Ok(home.state_dir().unwrap_or_else(|| home.data_dir()).join("stepback"))
}

fn trouble(path: &Path, error: &io::Error) -> Error {
    Error::new(
        format!("The sandbox cannot use `{}`: {error}", path.display()),
        format!("Set `{FOLDER_VARIABLE}` to a folder that you can write to"),
    )
}

pub fn whole_second(time: Timestamp) -> Timestamp {
    Timestamp::from_second(time.as_second()).unwrap_or(time)
}

/// Loads the saved account, or else the sample. The file is only ever replaced whole, so this needs no lock.
pub fn load(settings: &Settings, now: Timestamp) -> Result<Account> {
    let path = folder()?.join(STATE);
    let bytes = match fs::read(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return settings.sample_account(now),
        bytes => bytes.map_err(|error| trouble(&path, &error))?,
    };
    let mut account = Account::from_json(&bytes).map_err(|why| {
        Error::new(
            format!("The sandbox's state in `{}` cannot be read: {why}", path.display()),
            "It is left as it is. The command `sandbox reset` replaces it",
        )
    })?;
    account.clock = whole_second(PAUSE.after(account.clock).max(now));
    Ok(account)
}

/// The lock that a command must hold to save the sandbox.
pub struct Store {
    folder: PathBuf,
    _lock: File,
}

impl Store {
    pub fn lock() -> Result<Self> {
        let folder = folder()?;
        let lock = fs::create_dir_all(&folder)
            .and_then(|()| File::create(folder.join(LOCK)))
            .map_err(|error| trouble(&folder, &error))?;
        while let Err(refusal) = lock.try_lock() {
            if let TryLockError::Error(error) = refusal {
                return Err(trouble(&folder, &error));
            } else if let Ok(url) = fs::read_to_string(folder.join(SERVER)) {
                let hint = format!(
                    "Stop that first, or go through it: `AWS_ENDPOINT_URL={url}` with `--engine stepfunctions`"
                );
                return Err(Error::new("`sandbox serve` has the sandbox", hint));
            }
            std::thread::sleep(std::time::Duration::from_millis(50));
        }
        // A server that was killed has left this behind.
        drop(fs::remove_file(folder.join(SERVER)));
        Ok(Self { folder, _lock: lock })
    }

    /// Tells the simulation that the executions of open changes have ended: while we hold the lock, no other
    /// process can be running them. Returns whether any of those changes needs recovery.
    pub async fn abort_earlier_executions(&self, simulation: &Simulation, prefix: &str) -> Result<bool> {
        let open = Ledger::new(&simulation.sdk_config(), prefix).open_headers().await?;
        open.iter().for_each(|header| simulation.sandbox().note_execution(&header.owner, "ABORTED"));
        Ok(open.iter().any(|header| header.is_active()))
    }

    pub fn announce_server(&self, url: &str) -> Result<()> {
        fs::write(self.folder.join(SERVER), url).map_err(|error| trouble(&self.folder, &error))
    }

    pub fn save(&self, account: &Account) -> Result<()> {
        let replace = || {
            let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
            file.write_all(account.to_json().as_bytes())?;
            file.as_file().sync_all()?;
            file.persist(self.folder.join(STATE)).map(drop).map_err(io::Error::from)
        };
        replace().map_err(|error| trouble(&self.folder, &error))
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        drop(fs::remove_file(self.folder.join(SERVER)));
    }
}
