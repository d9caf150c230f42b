//! Runs the product's readers on one recording, and writes what they found as a line for each resource.

use std::collections::BTreeSet;

use aws_smithy_runtime_api::client::orchestrator::HttpRequest;
use stepback_core::Context;
use stepback_ec2::Resource;
use stepback_ec2::facts::{Address, Holder, Item, RouteOrigin};
use stepback_ec2::read::{addresses, gateways, listing, routing, targets};
use stepback_model::error::Result;
use stepback_model::tags::Marks;
use stepback_route53::DnsName;

use super::answered;
use super::wire::Recording;

/// A zone with a plain record, for the recorded zones to have.
const RECORDS: &str = "route53.ListResourceRecordSets_1.route53_hostedzone_delete";

pub fn read(name: &str) -> Vec<String> {
    let recording = Recording::load(name);
    let (call, reply, records) = (recording.call.clone(), recording.reply(), Recording::load(RECORDS).reply());
    let answer = move |request: &HttpRequest| match call_of(request) {
        asked if asked.eq_ignore_ascii_case(&call) => reply.clone(),
        asked if asked == "ListResourceRecordSets" => records.clone(),
        // The ledger is empty.
        _ if request.headers().contains_key("x-amz-target") => (200, "{}".to_owned()),
        asked => (200, format!("<{asked}Response></{asked}Response>")),
    };
    let lines = answered(answer, async |cx| match recording.call.as_str() {
        "DescribeAddresses" => addresses(cx).await,
        "DescribeNatGateways" => gateways(cx).await,
        "DescribeNetworkInterfaces" => interfaces(cx).await,
        "DescribeRouteTables" => tables(cx).await,
        "DescribeSecurityGroups" => groups(cx).await,
        "DescribeVpcEndpoints" => endpoints(cx).await,
        "DescribeComputeEnvironments" => environments(cx).await,
        "DescribeJobQueues" => queues(cx).await,
        "ListHostedZones" => zones(cx).await,
        "ListResourceRecordSets" => records_of(cx, &recording).await,
        other => panic!("no reader for {other}"),
    });
    lines.unwrap_or_else(|error| vec![format!("{:?} {}", error.kind, error.code)])
}

fn call_of(request: &HttpRequest) -> String {
    let body = String::from_utf8_lossy(request.body().bytes().unwrap_or_default());
    let path = request.uri().split('?').next().unwrap().trim_end_matches('/');
    match (body.strip_prefix("Action="), path.rsplit('/').next().unwrap()) {
        (Some(form), _) => form.split('&').next().unwrap(),
        (_, "hostedzone") => "ListHostedZones",
        (_, "rrset") => "ListResourceRecordSets",
        (_, batch_call) => batch_call,
    }
    .to_owned()
}

/// `eni-a18a` for `eni-0d4abd825d8d1a18a`.
fn short(id: impl ToString) -> String {
    let id = id.to_string();
    id.split_once('-').map_or(id.clone(), |(kind, digits)| format!("{kind}-{}", &digits[digits.len() - 4..]))
}

fn line(words: impl IntoIterator<Item = Option<String>>) -> String {
    words.into_iter().flatten().filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}

fn all_short<T: ToString>(ids: impl IntoIterator<Item = T>) -> Option<String> {
    Some(line(ids.into_iter().map(|id| Some(short(id)))))
}

fn flag(is_set: bool, word: &str) -> Option<String> {
    is_set.then(|| word.to_owned())
}

fn managed(marks: &Marks) -> Option<String> {
    flag(marks.managed_by.is_some(), "managed")
}

/// As the janitor and `network-delete` see them.
async fn items(cx: &Context, resource: Resource) -> Result<Vec<Item>> {
    Ok(listing::page(cx, resource, None).await?.0)
}

async fn addresses(cx: &Context) -> Result<Vec<String>> {
    let (addresses, items) = (addresses::all(cx).await?, items(cx, Resource::Address).await?);
    let describe = |(address, item): (Address, Item)| {
        let holder = address.holder.map(|holder| match holder {
            Holder::Seat(seat) => line([seat.instance.map(short), Some(short(seat.interface)), seat.private_ip]),
            other => format!("{other:?}"),
        });
        let (id, ip) = (Some(short(&address.id)), address.ip.map(|ip| ip.to_string()));
        line([id, ip, address.border_group, holder, flag(item.user.is_none(), "idle"), managed(&address.marks)])
    };
    Ok(addresses.into_iter().zip(items).map(describe).collect())
}

async fn gateways(cx: &Context) -> Result<Vec<String>> {
    let (gateways, items) = (gateways::all(cx).await?, items(cx, Resource::NatGateway).await?);
    let lines = gateways.iter().zip(items).map(|(gateway, item)| {
        line([
            Some(format!("{} {:?} {:?}", short(&gateway.id), gateway.state, item.presence)),
            all_short(&gateway.vpc),
            all_short(&gateway.subnet),
            all_short(&gateway.addresses),
            all_short(&gateway.interfaces),
            managed(&gateway.marks),
        ])
    });
    Ok(lines.collect())
}

async fn interfaces(cx: &Context) -> Result<Vec<String>> {
    let served = targets::public_ips(&targets::interfaces(cx, "subnet-id", &["subnet-1"]).await?);
    let mut lines = Vec::new();
    for item in items(cx, Resource::Interface).await? {
        let target = targets::interface(cx, &item.id.as_str().into()).await?.unwrap();
        lines.push(line([
            Some(format!("{} {:?}", short(&item.id), item.presence)),
            flag(target.service.is_some(), "of-a-service"),
            target.seat.and_then(|seat| seat.instance).map(short),
            target.public_ip.map(|ip| ip.to_string()),
            flag(served.iter().any(|own| Some(own.ip) == target.public_ip.map(Into::into)), "serves"),
            flag(!target.placement.is_attached, "detached"),
            flag(item.user.is_none(), "unused"),
        ]));
    }
    Ok(lines)
}

async fn tables(cx: &Context) -> Result<Vec<String>> {
    let (tables, items) = (routing::tables(cx, "vpc-id", &["*"]).await?, items(cx, Resource::RouteTable).await?);
    let lines = tables.iter().zip(items).map(|(table, item)| {
        assert_eq!((table.main, table.id.as_str()), (item.is_default, item.id.as_str()));
        let routes = table.routes.iter().map(|route| {
            assert_eq!(route.origin == RouteOrigin::Table, route.target.to_string() == "local", "{route:?}");
            let state = if route.blackhole { "(dead)" } else { "" };
            Some(format!("{}>{}{state}", short(&route.destination), short(&route.target)))
        });
        let start = [
            Some(short(&table.id)),
            flag(table.main, "main"),
            all_short(table.subnets.iter().map(|(subnet, _)| subnet)),
        ];
        line(start.into_iter().chain(routes).chain([managed(&table.marks)]))
    });
    Ok(lines.collect())
}

async fn groups(cx: &Context) -> Result<Vec<String>> {
    let describe = |group: &Item| {
        line([Some(short(&group.id)), all_short(&group.vpcs), flag(group.is_default, "default"), managed(&group.marks)])
    };
    Ok(items(cx, Resource::SecurityGroup).await?.iter().map(describe).collect())
}

async fn endpoints(cx: &Context) -> Result<Vec<String>> {
    let routable = routing::endpoints_in(cx, &"*".into()).await?;
    let describe = |own: &Item| {
        let routed = routable.iter().find(|endpoint| endpoint.id == own.id);
        line([
            Some(format!("{} {:?}", short(&own.id), own.presence)),
            all_short(&own.vpcs),
            flag(routed.is_some(), "gateway"),
            routed.and_then(|endpoint| all_short(BTreeSet::from_iter(&endpoint.tables))),
        ])
    };
    Ok(items(cx, Resource::Endpoint).await?.iter().map(describe).collect())
}

async fn environments(cx: &Context) -> Result<Vec<String>> {
    let environments = stepback_batch::read::environments(cx, None).await?;
    let lines = environments.iter().map(|own| {
        let resources = own.definition["computeResources"].as_object().unwrap();
        let mut fields: Vec<&str> = resources.keys().map(String::as_str).collect();
        fields.sort_unstable();
        line([
            Some(format!("{} {:?} {:?} {:?}", own.name, own.readiness.state, own.readiness.status, own.tags)),
            flag(own.cluster.is_none(), "no-cluster"),
            Some(format!("max={} {}", resources["maxvCpus"], fields.join(","))),
        ])
    });
    Ok(lines.collect())
}

async fn queues(cx: &Context) -> Result<Vec<String>> {
    let queues = stepback_batch::read::queues(cx, None).await?;
    let lines = queues.iter().map(|own| {
        let order = serde_json::json!(own.order);
        format!("{} {:?} {:?} {:?} {order}", own.name, own.readiness.state, own.readiness.status, own.tags)
    });
    Ok(lines.collect())
}

async fn zones(cx: &Context) -> Result<Vec<String>> {
    let query = stepback_route53::DnsQuery { searched_ips: ["1.1.1.1".parse().unwrap()].into(), ..Default::default() };
    let mut search = stepback_route53::DnsSearch::default();
    stepback_route53::advance_search(cx, &query, &mut search).await?;
    Ok(search.found.iter().map(|mention| format!("{} {} {}", mention.zone, mention.name, mention.ip)).collect())
}

async fn records_of(cx: &Context, recording: &Recording) -> Result<Vec<String>> {
    let sets = recording.data["ResourceRecordSets"].as_array().unwrap().iter();
    let mut names: Vec<DnsName> = sets.map(|set| DnsName::from_route53(set["Name"].as_str().unwrap())).collect();
    names.dedup();
    let mut lines = Vec::new();
    for name in names {
        let node = stepback_route53::read::record(cx, &"Z1".into(), &name).await?.unwrap();
        let record = node.record.map(|record| format!("{} {:?}", record.ttl, record.values));
        lines.push(line([Some(name.to_string()), record, node.obstacle]));
    }
    Ok(lines)
}
