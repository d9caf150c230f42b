//! The tags by which other tools claim a resource, however people spell them.

/// The letters and digits of `text`, in lower case. So `managed-by`, `Managed_By` and `ManagedBy` are one key.
pub fn plain(text: &str) -> String {
    text.chars().filter(|one| one.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// These count wherever they stand in a key, or in the value of a key that names a tool.
const TOOLS: [&str; 11] = [
    "terraform",
    "terragrunt",
    "opentofu",
    "pulumi",
    "cloudformation",
    "crossplane",
    "eksctl",
    "awscdk",
    "cdktf",
    "controltower",
    "kopsk8sio",
];
/// These count only as the whole value of a key that names a tool, since they are parts of other words.
const SHORT_NAMES: [&str; 8] = ["kops", "clusterapi", "capa", "cdk", "cfn", "tf", "tofu", "ansible"];
/// The ends of keys whose value names a tool.
const NAMING_KEYS: [&str; 9] = [
    "managedby",
    "managedwith",
    "provisionedby",
    "provisioner",
    "createdby",
    "deployedby",
    "automation",
    "iac",
    "tool",
];
const NEGATIONS: [&str; 5] = ["false", "no", "0", "off", "none"];

/// An installation's list of such tags, each `Key=value` or a bare `Key`. It adds to the well-known ones.
#[derive(Clone, Debug)]
pub struct ManagedTags(Vec<(String, Option<String>)>);

impl ManagedTags {
    pub const DEFAULT: &str = "ManagedBy=terraform,ManagedBy=opentofu,ManagedBy=pulumi";

    pub fn parse(list: &str) -> Self {
        let rule = |text: &str| match text.split_once('=') {
            Some((key, value)) => (plain(key), Some(plain(value))),
            None => (plain(text), None),
        };
        Self(list.split(',').map(rule).filter(|(key, _)| !key.is_empty()).collect())
    }

    pub(super) fn claims(&self, key: &str, value: &str) -> bool {
        let (key, value) = (plain(key), plain(value));
        let is_listed = |(own, wanted): &(String, Option<String>)| {
            *own == key && wanted.as_ref().is_none_or(|wanted| *wanted == value)
        };
        self.0.iter().any(is_listed) || is_well_known(&key, &value)
    }
}

fn is_well_known(key: &str, value: &str) -> bool {
    let names_tool = |text: &str| TOOLS.iter().any(|word| text.contains(word));
    match key {
        // `shared` means that the cluster only uses the resource.
        _ if key.starts_with("kubernetesiocluster") || key.starts_with("sigsk8sioclusterapiproviderawscluster") => {
            value == "owned"
        }
        "kubernetescluster" | "userstack" => true,
        _ if key == "name" || key.starts_with("stepback") => false,
        _ if names_tool(key) => !NEGATIONS.contains(&value),
        _ if NAMING_KEYS.iter().any(|end| key.ends_with(end)) => names_tool(value) || SHORT_NAMES.contains(&value),
        _ => TOOLS.contains(&value),
    }
}
