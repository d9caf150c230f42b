//! The `set` of `batch-replace`: the compute resources of an environment.
//!
//! A request writes and stores their names in snake case. [`Settings`] has them as Batch's API spells them.

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Value, json};
use stepback_ec2::ids::{SecurityGroupId, SubnetId};
use stepback_model::declare;
use stepback_model::request::{Declared, Field, FieldDeclaration, FieldType, Flattened, Format, format};
use stepback_model::tags::Tags;

use crate::settings::Settings;

const ALLOCATION_STRATEGIES: &[&str] = &[
    "BEST_FIT",
    "BEST_FIT_PROGRESSIVE",
    "BEST_FIT_PROGRESSIVE_ORDERED",
    "SPOT_CAPACITY_OPTIMIZED",
    "SPOT_CAPACITY_OPTIMIZED_PRIORITIZED",
    "SPOT_PRICE_CAPACITY_OPTIMIZED",
];
const LARGEST_COUNT: u32 = 10_000_000;

declare! {
    /// The settings as a request writes them.
    struct WrittenSettings {
        /// The kind of capacity: `EC2`, `SPOT`, `FARGATE` or `FARGATE_SPOT`.
        kind: Option<String> = word(&["EC2", "SPOT", "FARGATE", "FARGATE_SPOT"]).named("type"),
        /// How Batch chooses among instance types.
        allocation_strategy: Option<String> = word(ALLOCATION_STRATEGIES),
        /// The vCPUs that run even without jobs.
        min_vcpus: Option<u32> = count(),
        /// The most vCPUs that may run.
        max_vcpus: Option<u32> = count().example("64"),
        /// Instance types or families.
        instance_types: Option<Vec<String>> = Field::optional().format(format::list(line())),
        /// The instances' AMI.
        image_id: Option<String> = text(),
        /// The subnets in which jobs run.
        subnets: Option<Vec<SubnetId>> = Field::optional(),
        /// The instances' or tasks' security groups.
        security_group_ids: Option<Vec<SecurityGroupId>> = Field::optional(),
        /// The instances' key pair.
        ec2_key_pair: Option<String> = text(),
        /// An instance profile's name or ARN.
        instance_role: Option<String> = text(),
        /// Tags for the instances.
        tags: Option<Tags> = Field::optional(),
        /// The instances' placement group.
        placement_group: Option<String> = text(),
        /// The highest Spot price, as a percentage of the On-Demand price.
        bid_percentage: Option<u32> = count(),
        /// The ARN of Spot Fleet's role.
        spot_iam_fleet_role: Option<String> = text(),
        /// The instances' launch template.
        launch_template: Option<Template> = Field::optional(),
        /// A list that chooses the instances' images.
        ec2_configuration: Option<Vec<Image>> = Field::optional(),
        /// When instances are taken away.
        scaling_policy: Option<Scaling> = Field::optional(),
    }
}

declare! {
    /// A launch template for all instances.
    struct Template {
        /// The template and its version.
        which: TemplateVersion = Flattened,
        /// A list of other templates, each for some instance types.
        overrides: Option<Vec<Override>> = Field::optional(),
        /// For EKS, the kind of user data.
        userdata_type: Option<String> = text(),
    }
}

declare! {
    /// A launch template for some instance types.
    struct Override {
        /// The template and its version.
        which: TemplateVersion = Flattened,
        /// The instance types that use it.
        target_instance_types: Option<Vec<String>> = Field::optional().format(format::list(line())),
        /// For EKS, the kind of user data.
        userdata_type: Option<String> = text(),
    }
}

declare! {
    /// Names a version of a launch template.
    struct TemplateVersion {
        /// The template's id.
        launch_template_id: Option<String> = text(),
        /// Instead of its id: its name.
        launch_template_name: Option<String> = text(),
        /// A number, `$Latest` or `$Default`.
        version: Option<String> = text(),
    }
}

declare! {
    /// The image for one type of instance.
    struct Image {
        /// The type of image, such as `ECS_AL2023`.
        image_type: Option<String> = text(),
        /// The AMI for that type.
        image_id_override: Option<String> = text(),
    }
}

declare! {
    /// When instances are taken away.
    struct Scaling {
        /// How many minutes an idle instance is kept.
        min_scale_down_delay_minutes: Option<u32> = count(),
    }
}

fn line() -> Format<String> {
    format::text_if(|text| text.len() <= 2048 && !text.contains(char::is_control), "write one line of text")
}

fn text() -> Field<Option<String>> {
    Field::optional().format(line())
}

fn word(words: &[&'static str]) -> Field<Option<String>> {
    Field::optional().format(format::word(words).map(str::to_owned))
}

fn count() -> Field<Option<u32>> {
    Field::optional().format(format::integer(0..=LARGEST_COUNT, |text| {
        let count = text.trim_end_matches(".0").parse().ok();
        count.filter(|count| *count <= LARGEST_COUNT).ok_or_else(|| "write a whole number".into())
    }))
}

/// The format of `set`. Here, unlike in other objects, null is a value: it takes a setting away.
pub fn format() -> Format<Settings> {
    WrittenSettings::format().with_schema(json!({ "minProperties": 1 })).and_then(|read, _, _, written| {
        let mut set = json!(read);
        for (name, _) in written.as_object()?.iter().filter(|(_, value)| value.is_null()) {
            set[name] = Value::Null;
        }
        Some(in_api_spelling(&set))
    })
}

/// Stores settings as a request writes them.
pub fn serialize<S: Serializer>(settings: &Settings, serializer: S) -> Result<S::Ok, S::Error> {
    renamed(&json!(settings), &WrittenSettings::declaration().fields, api_name, str::to_owned).serialize(serializer)
}

/// Reads what [`serialize`] has stored.
pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Settings, D::Error> {
    Ok(in_api_spelling(&Settings::deserialize(deserializer)?.into()))
}

/// The name that a request has for one of the API's settings.
pub fn written_name(name_in_api: &str) -> &str {
    let mut names = WrittenSettings::declaration().fields.iter().map(|field| field.name);
    names.find(|name| api_name(name) == name_in_api).unwrap_or(name_in_api)
}

/// The API's name for a setting. It is camel case, except that Batch writes `minvCpus` and `maxvCpus`.
fn api_name(written: &str) -> String {
    let written = written.replace("_vcpus", "v_cpus");
    let mut words = written.split('_');
    let first = words.next().unwrap_or_default().to_owned();
    words.fold(first, |name, word| name + &word[..1].to_uppercase() + &word[1..])
}

fn in_api_spelling(written: &Value) -> Settings {
    let settings = renamed(written, &WrittenSettings::declaration().fields, str::to_owned, api_name);
    let mut settings = settings.as_object().cloned().unwrap_or_default();
    settings.sort_keys();
    settings
}

/// `value` with its declared fields in their declared order, each renamed from one spelling to another.
fn renamed(value: &Value, declared: &[FieldDeclaration], from: fn(&str) -> String, to: fn(&str) -> String) -> Value {
    let rename = |field: &FieldDeclaration| {
        Some((to(field.name), renamed(value.get(from(field.name))?, &field.inner, from, to)))
    };
    match value {
        Value::Array(entries) => entries.iter().map(|entry| renamed(entry, declared, from, to)).collect(),
        Value::Object(_) if !declared.is_empty() => declared.iter().filter_map(rename).collect(),
        other => other.clone(),
    }
}
