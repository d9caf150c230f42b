//! Chooses the AWS profile as the AWS CLI does.
//!
//! Left to itself, the SDK prefers keys in the environment to a named profile, and falls back on other credentials
//! if the profile does not exist. Either would run a change in the wrong account.

use std::time::Duration;

use aws_config::profile::{ProfileFileCredentialsProvider, ProfileSet};
use aws_config::provider_config::ProviderConfig;
use aws_config::{Region, SdkConfig, timeout::TimeoutConfig};
use stepback_model::text::nearest;

use crate::error::{Error, Result};
use crate::settings::Settings;

pub struct Profile {
    /// Every profile, with this one selected. It is `None` if the files cannot be read and no profile is named.
    all: Option<ProfileSet>,
}

impl Profile {
    /// Finds the profile that `--profile` or `AWS_PROFILE` names, or else the default one.
    pub async fn find(settings: &Settings) -> Result<Self> {
        let name = settings.profile.clone().or_else(|| std::env::var("AWS_PROFILE").ok());
        let (files, environment, paths) = Default::default();
        let all = aws_config::profile::load(&files, &environment, &paths, name.clone().map(Into::into)).await;
        // The default profile need not be written down.
        let Some(name) = name.filter(|name| settings.profile.is_some() || name != "default") else {
            return Ok(Self { all: all.ok() });
        };
        let all = all.map_err(|error| {
            let cause = std::error::Error::source(&error).map_or_else(|| error.to_string(), ToString::to_string);
            Error::new("The AWS profiles cannot be read", "Correct `~/.aws/config` or `~/.aws/credentials`")
                .detail(cause)
        })?;
        if all.get_profile(&name).is_none() {
            let hint = nearest(&name, all.profiles())
                .map_or("`aws configure list-profiles` shows the profiles".into(), |meant| {
                    format!("Did you mean `{meant}`?")
                });
            return Err(Error::new(format!("There is no AWS profile `{name}`"), hint));
        }
        Ok(Self { all: Some(all) })
    }

    /// Loads the SDK's settings. With `--profile`, credentials come from that profile or from nowhere.
    pub async fn config(settings: &Settings) -> SdkConfig {
        let timeouts = TimeoutConfig::builder()
            .connect_timeout(Duration::from_secs(5))
            .read_timeout(Duration::from_secs(60))
            .build();
        let loader = || {
            let mut loader = stepback_core::sdk_defaults().timeout_config(timeouts.clone());
            if let Some(profile) = &settings.profile {
                loader = loader.profile_name(profile);
            }
            match &settings.region {
                Some(region) => loader.region(Region::new(region.clone())),
                None => loader,
            }
        };
        let config = loader().load().await;
        let Some(name) = &settings.profile else { return config };
        let provider = ProviderConfig::without_region()
            .with_region(config.region().cloned())
            .with_use_fips(config.use_fips())
            .with_use_dual_stack(config.use_dual_stack())
            .with_behavior_version(Some(stepback_core::behavior_version()))
            .with_timeout_config(timeouts.clone());
        let credentials = ProfileFileCredentialsProvider::builder().configure(&provider).profile_name(name).build();
        loader().credentials_provider(credentials).load().await
    }

    /// Says how to sign in, for the kinds of profile that need a step of their own.
    pub fn sign_in_hint(&self) -> Option<String> {
        let all = self.all.as_ref()?;
        let (name, has) = (all.selected_profile(), |key: &str| all.get(key).is_some());
        if has("mfa_serial") {
            Some(format!(
                "Profile `{name}` has `mfa_serial`, and stepback cannot ask for a code. Run `eval \"$(aws configure export-credentials --profile {name} --format env)\"`, then run stepback without `--profile`"
            ))
        } else if has("login_session") {
            Some(format!("Run `aws login --profile {name}`"))
        } else {
            (has("sso_session") || has("sso_start_url")).then(|| format!("Run `aws sso login --profile {name}`"))
        }
    }
}
