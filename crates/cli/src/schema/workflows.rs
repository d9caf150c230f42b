//! Each workflow's own fields.

use serde_json::{Value, json};
use stepback_model::request::{Gateways, LONGEST_TTL, Mode};
use strum::VariantNames;

use super::batch;
use super::common::{add_claim, add_sweep};
use super::values::{
    DURATION, IPV4, Object, count, duration, filled, flag, id, id_pattern, list, list_matching, matching, name, text,
    text_matching, with, word,
};

const DNS_NAME: &str = r"(\*\.)?[A-Za-z0-9_-]{1,63}(\.[A-Za-z0-9_-]{1,63})*\.?";
const SWEPT_TYPES: &[&str] = &["address", "nat-gateway", "internet-gateway", "vpc", "compute-environment", "job-queue"];

pub fn fields(workflow: &str) -> Option<Object> {
    Some(match workflow {
        "eip-attach" => eip_attach(),
        "eip-release" => add_sweep(eip_release()),
        "egress-enable" => egress_enable(),
        "egress-disable" => egress_disable(),
        "network-create" => network_create(),
        "network-delete" => add_sweep(network_delete()),
        "subnet-route" => subnet_route(),
        "batch-replace" => batch::replace(),
        "batch-delete" => add_sweep(batch::delete()),
        "env-join" => add_claim(env_join()),
        "env-leave" => add_claim(on_stack("Takes a workload out of a shared stack.")),
        "janitor" => janitor(),
        "transaction" => transaction(),
        _ => return None,
    })
}

fn address_pattern() -> String {
    format!("{}|{IPV4}", id_pattern("eipalloc"))
}

fn dns() -> Object {
    let ttl = with(count(LONGEST_TTL), json!({ "pattern": matching(&format!(r"[0-9]+(\.0)?|{DURATION}"))["pattern"] }));
    Object::default()
        .required("hosted_zone", matching(&format!("(/hostedzone/)?{DNS_NAME}")), "The hosted zone's name or id.")
        .required("record", matching(DNS_NAME), "The record's full name.")
        .optional("ttl", ttl, "In seconds. Without it, an existing record keeps its own and a new one gets 60.")
}

fn on_address(description: &str, dns: Object) -> Object {
    Object::about(description)
        .optional("name", name(), "The address that is tagged `stepback:name` with this value.")
        .optional("address", matching(&address_pattern()), "Instead of `name`: an allocation id or IP.")
        .exactly_one_of(&["name", "address"])
        .optional(
            "from",
            list_matching(&format!("any|{}", id_pattern("i|eni"))),
            "Instances or interfaces that the address may be taken from, or `any`.",
        )
        .optional("dns", dns, "The `A` record for the address.")
}

fn eip_attach() -> Object {
    let dns = dns().optional("add", flag(), "Adds the IP to the record's values, instead of replacing them.");
    on_address("Puts an Elastic IP on an instance or interface, and points a DNS record at it.", dns)
        .required("target", id("i|eni"), "The instance or network interface that gets the address.")
        .optional(
            "private_ip",
            matching(IPV4),
            "The target's private IP that gets the address. By default, its primary one.",
        )
}

fn eip_release() -> Object {
    on_address("Takes an address out of DNS, waits for caches, and releases it last.", dns())
}

fn subnet_ids() -> Value {
    list_matching(&id_pattern("subnet"))
}

fn egress_enable() -> Object {
    Object::about("Gives private subnets NAT gateways, and switches routes once all are available.")
        .required("subnet_ids", filled(subnet_ids()), "Private subnets of one VPC.")
        .optional("gateways", word(Gateways::VARIANTS), "`per-zone`, the default, or `single`.")
        .optional("public_subnet_ids", subnet_ids(), "Where gateways may stand. By default, any public subnet.")
        .optional("addresses", list_matching(&address_pattern()), "Idle addresses to use, one for each new gateway.")
        .optional("replace_route", flag(), "Allows replacing a default route that works.")
}

fn egress_disable() -> Object {
    Object::about("Removes subnets' routes to NAT gateways, and the gateways that nothing uses any more.")
        .required("subnet_ids", filled(subnet_ids()), "Subnets of one VPC.")
        .optional("release_addresses", flag(), "Also releases the gateways' addresses, which are kept by default.")
}

fn network_create() -> Object {
    let cidr = || matching(&format!("{IPV4}/(1[6-9]|2[0-8])"));
    let subnet = Object::default()
        .required("name", text_matching("[A-Za-z0-9_-]{1,64}"), "Names the subnet within its network.")
        .required("cidr", cidr(), "An IPv4 block within the VPC's.")
        .required("availability_zone", matching("[A-Za-z0-9-]+"), "Such as `us-east-1a`.")
        .optional("public", flag(), "Gives it a route to an internet gateway.");
    Object::about("Creates a VPC with its subnets.")
        .required("name", name(), "Names the network. A second run finds it again by this.")
        .required("cidr", cidr(), "The VPC's IPv4 block, from /16 to /28.")
        .required("subnets", list(subnet.into()), "The VPC's subnets.")
}

fn network_delete() -> Object {
    Object::about("Deletes a VPC with its parts, or one unused gateway.")
        .optional("name", name(), "The network's name.")
        .optional("vpc_id", id("vpc"), "Instead of `name`: the VPC's id.")
        .optional("gateway_id", id("nat|igw"), "Instead of a VPC: an unused NAT gateway or detached internet gateway.")
        .exactly_one_of(&["name", "vpc_id", "gateway_id"])
}

fn subnet_route() -> Object {
    Object::about("Moves a subnet to another route table.").required("subnet_id", id("subnet"), "The subnet.").required(
        "route_table_id",
        id("rtb"),
        "The route table that it should use.",
    )
}

fn on_stack(description: &str) -> Object {
    Object::about(description).required("stack", text(), "The shared CloudFormation stack.").required(
        "workload",
        text(),
        "The workload's name.",
    )
}

fn env_join() -> Object {
    on_stack("Enters a workload in a shared stack, and reads that stack's outputs.")
        .optional("uses", list(text()), "The stack's list parameters that the workload joins.")
        .optional("outputs", list(text()), "The stack's outputs that the workload needs.")
        .optional("aliases", list(text()), "The workload's aliases.")
        .optional("min_version", text(), "Refuse if the stack is older than this version.")
}

fn janitor() -> Object {
    let long_list = |item| with(list(item), json!({ "maxItems": 500 }));
    let values = json!({ "type": ["string", "number", "boolean", "array"], "items": text() });
    let tags = long_list(json!({ "type": ["object", "string"], "additionalProperties": values }));
    let selector = Object::default()
        .optional("tags", tags.clone(), "Tag keys, each with one value, a list, or `*` for any.")
        .optional("types", long_list(word(SWEPT_TYPES)), "Kinds of resource.")
        .optional("ids", long_list(text()), "Resources' ids, or their names in Batch.")
        .optional("tag", tags, "The same as `tags`.")
        .optional("type", long_list(word(SWEPT_TYPES)), "The same as `types`.")
        .optional("id", long_list(text()), "The same as `ids`.");
    let selectors = long_list(with(selector.into(), json!({ "type": ["object", "string"] })));
    Object::about("Finds resources that have expired or were left behind, and reports or deletes them.")
        .optional("mode", word(Mode::VARIANTS), "`report`, the default, or `delete`.")
        .optional("include", selectors.clone(), "Look only at resources that match all of one entry.")
        .optional("exclude", selectors, "Leave alone the resources that match anything in here.")
        .optional("grace", duration(), "How long after its announcement a resource is spared: `1d` by default.")
        .optional("max_deletions", count(1000), "The most deletions in one run: 50 by default.")
        .optional("untagged_after", duration(), "When a resource without `ExpiresBy` is due. It needs `include`.")
}

fn transaction() -> Object {
    let steps = json!({ "type": ["array"], "items": super::step(), "minItems": 1, "maxItems": 10 });
    Object::about("Runs several requests in turn, and undoes the earlier ones if one fails.").required(
        "steps",
        steps,
        "Requests, each with a `step` name.",
    )
}
