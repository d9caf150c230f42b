//! The `set` of `batch-replace`: Batch's compute-resource fields, which a request writes in snake case.

use serde_json::{Value, json};

use super::fields::Fields;
use crate::batch::{ALLOCATION_STRATEGIES, Settings};
use crate::ids::SubnetId;
use crate::text::{listed, nearest};

#[derive(Clone, Copy)]
enum Shape {
    Text,
    Count,
    Word(&'static [&'static str]),
    Texts,
    Subnets,
    Groups,
    Tags,
    Object(&'static [Field]),
    Objects(&'static [Field]),
}

/// Its name in a request, its name in Batch's API, and what it holds.
type Field = (&'static str, &'static str, Shape);

const TEMPLATE_ID: Field = ("launch_template_id", "launchTemplateId", Shape::Text);
const TEMPLATE_NAME: Field = ("launch_template_name", "launchTemplateName", Shape::Text);
const VERSION: Field = ("version", "version", Shape::Text);
const USER_DATA: Field = ("userdata_type", "userdataType", Shape::Text);
const OVERRIDE: &[Field] =
    &[TEMPLATE_ID, TEMPLATE_NAME, VERSION, ("target_instance_types", "targetInstanceTypes", Shape::Texts), USER_DATA];
const TEMPLATE: &[Field] =
    &[TEMPLATE_ID, TEMPLATE_NAME, VERSION, ("overrides", "overrides", Shape::Objects(OVERRIDE)), USER_DATA];
const IMAGE: &[Field] =
    &[("image_type", "imageType", Shape::Text), ("image_id_override", "imageIdOverride", Shape::Text)];
const SCALING: &[Field] = &[("min_scale_down_delay_minutes", "minScaleDownDelayMinutes", Shape::Count)];

const FIELDS: &[Field] = &[
    ("type", "type", Shape::Word(&["EC2", "SPOT", "FARGATE", "FARGATE_SPOT"])),
    ("allocation_strategy", "allocationStrategy", Shape::Word(ALLOCATION_STRATEGIES)),
    ("min_vcpus", "minvCpus", Shape::Count),
    ("max_vcpus", "maxvCpus", Shape::Count),
    ("instance_types", "instanceTypes", Shape::Texts),
    ("image_id", "imageId", Shape::Text),
    ("subnets", "subnets", Shape::Subnets),
    ("security_group_ids", "securityGroupIds", Shape::Groups),
    ("ec2_key_pair", "ec2KeyPair", Shape::Text),
    ("instance_role", "instanceRole", Shape::Text),
    ("tags", "tags", Shape::Tags),
    ("placement_group", "placementGroup", Shape::Text),
    ("bid_percentage", "bidPercentage", Shape::Count),
    ("spot_iam_fleet_role", "spotIamFleetRole", Shape::Text),
    ("launch_template", "launchTemplate", Shape::Object(TEMPLATE)),
    ("ec2_configuration", "ec2Configuration", Shape::Objects(IMAGE)),
    ("scaling_policy", "scalingPolicy", Shape::Object(SCALING)),
];

/// A field's name in a request.
pub fn written_name(api_name: &str) -> &str {
    FIELDS.iter().find(|(_, name, _)| *name == api_name).map_or(api_name, |(written, ..)| written)
}

pub(super) fn read(fields: &mut Fields<'_>, may_be_empty: bool) -> Option<Settings> {
    let mut set = read_all(fields, FIELDS);
    set.extend(
        FIELDS
            .iter()
            .filter(|(name, ..)| fields.is_null(name))
            .map(|(_, api_name, _)| ((*api_name).to_owned(), Value::Null)),
    );
    if fields.is_blank() && !may_be_empty {
        fields.problem("`set` is empty", "Name a field, as in `set: { max_vcpus: 64 }`");
    }
    set.sort_keys();
    Some(set)
}

fn read_all(fields: &mut Fields<'_>, known: &'static [Field]) -> Settings {
    known
        .iter()
        .filter_map(|(name, api_name, shape)| Some(((*api_name).to_owned(), read_one(fields, name, *shape)?)))
        .collect()
}

fn parse_text(text: &str) -> Result<String, String> {
    if text.len() <= 2048 && !text.contains(char::is_control) {
        Ok(text.to_owned())
    } else {
        Err("write one line of text".into())
    }
}

fn parse_group(text: &str) -> Result<String, String> {
    let digits = text
        .to_ascii_lowercase()
        .strip_prefix("sg-")
        .filter(|digits| crate::ids::is_id_digits(digits))
        .map(str::to_owned);
    digits
        .map(|digits| format!("sg-{digits}"))
        .ok_or_else(|| "write the id of a security group: `sg-` and 8 or 17 hexadecimal digits".into())
}

fn read_one(fields: &mut Fields<'_>, name: &'static str, shape: Shape) -> Option<Value> {
    let raw = fields.raw(name)?;
    Some(match shape {
        Shape::Text => json!(fields.optional_with(name, parse_text)?),
        Shape::Count => json!(fields.optional_with(name, |text| {
            text.trim_end_matches(".0")
                .parse::<u32>()
                .ok()
                .filter(|count| *count <= 10_000_000)
                .ok_or_else(|| "write a whole number".into())
        })?),
        Shape::Word(words) => {
            let word = fields.optional_with(name, parse_text)?.to_ascii_uppercase().replace('-', "_");
            if !words.contains(&word.as_str()) {
                let fix = nearest(&word, words.iter().copied())
                    .map_or(format!("write one of {}", listed(words)), |meant| format!("did you mean `{meant}`?"));
                fields.bad_value(name, raw, &fix);
            }
            json!(word)
        }
        Shape::Texts => json!(fields.list(name, parse_text)),
        Shape::Subnets => json!(fields.list(name, str::parse::<SubnetId>)),
        Shape::Groups => json!(fields.list(name, parse_group)),
        Shape::Tags => json!(super::common::read_tags(fields)),
        Shape::Object(known) => fields.object(name, "{ … }", |inner| Some(read_all(inner, known)))?.into(),
        Shape::Objects(known) => fields.objects(name, |inner| Some(Value::from(read_all(inner, known)))).into(),
    })
}

/// The settings as a request writes them.
pub(super) fn written(set: &Settings) -> Value {
    renamed(&Value::from(set.clone()), FIELDS)
}

fn renamed(value: &Value, known: &[Field]) -> Value {
    let rename = |(name, api_name, shape): &Field| {
        let inner = value.get(api_name)?;
        Some((
            *name,
            if let Shape::Object(known) | Shape::Objects(known) = shape {
                renamed(inner, known)
            } else {
                inner.clone()
            },
        ))
    };
    match value {
        Value::Array(items) => items.iter().map(|item| renamed(item, known)).collect(),
        Value::Object(_) => known.iter().filter_map(rename).collect(),
        other => other.clone(),
    }
}
