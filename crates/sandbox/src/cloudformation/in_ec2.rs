//! The resources of a stack that really are in EC2: addresses, and NAT gateways in subnets that exist.

use serde_json::{Value, json};

use super::blueprint::stack_name;
use super::resources::StackResource;
use super::template::one_or_many;
use crate::ec2;
use crate::http::Answer;
use crate::params::Params;
use crate::resources::{GatewayState, Tags};
use crate::world::World;

const ADDRESS: &str = "AWS::EC2::EIP";
const GATEWAY: &str = "AWS::EC2::NatGateway";

/// CloudFormation waits out EC2's lag by itself.
fn call(world: &mut World, name: &str, params: &[(&str, &str)]) -> Answer {
    let params = Params(params.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect());
    world.without_lag(|world| ec2::perform(world, name, &params, None))
}

/// As on AWS, the reason has EC2's message and not its code.
fn reason(message: &str) -> String {
    format!(
        "Resource handler returned message: \"{message} (Service: Ec2, Status Code: 400)\" \
         (HandlerErrorCode: GeneralServiceException)"
    )
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The id by which EC2 knows it.
fn ec2_id(resource: &StackResource) -> &str {
    resource.attributes.get("AllocationId").map_or(&resource.physical_id, text)
}

pub fn is_real(world: &World, resource: &StackResource) -> bool {
    let is_in_real_subnet = world.resources().subnets.contains_key(text(&resource.properties["SubnetId"]));
    resource.r#type == ADDRESS || (resource.r#type == GATEWAY && is_in_real_subnet)
}

/// Gives the resource its physical id.
pub fn create(world: &mut World, resource: &mut StackResource) -> Result<(), String> {
    if resource.r#type == ADDRESS {
        let answer = call(world, "AllocateAddress", &[]).map_err(|rejection| reason(&rejection.message))?;
        resource.physical_id = text(&answer["publicIp"]).to_owned();
        resource.attributes.insert("AllocationId".into(), answer["allocationId"].clone());
        resource.attributes.insert("PublicIp".into(), json!(resource.physical_id));
    } else {
        let params = ["SubnetId", "AllocationId"].map(|name| (name, text(&resource.properties[name])));
        let answer = call(world, "CreateNatGateway", &params).map_err(|rejection| reason(&rejection.message))?;
        resource.physical_id = text(&answer["natGateway"]["natGatewayId"]).to_owned();
    }
    Ok(())
}

pub fn tag(world: &mut World, (stack_id, stack_tags): (&str, &Tags), logical_id: &str, resource: &StackResource) {
    let own = one_or_many(&resource.properties["Tags"]).iter();
    let own = own.map(|tag| (text(&tag["Key"]).to_owned(), text(&tag["Value"]).to_owned()));
    let marks = [("stack-id", stack_id), ("stack-name", stack_name(stack_id)), ("logical-id", logical_id)];
    let marks = marks.map(|(key, value)| (format!("aws:cloudformation:{key}"), value.to_owned()));
    if let Some(tags) = world.resources_mut().tags_mut(ec2_id(resource)) {
        tags.extend(stack_tags.clone().into_iter().chain(own).chain(marks));
    }
}

/// How a gateway's creation has ended.
pub fn check_created(world: &World, resource: &StackResource) -> Result<(), String> {
    let gateway = world.resources().nat_gateways.get(&resource.physical_id);
    let failure = gateway.filter(|own| own.state == GatewayState::Failed).and_then(|own| own.failure.as_ref());
    let id = &resource.physical_id;
    failure.map_or(Ok(()), |code| Err(reason(&format!("NatGateway {id} is in state failed: {code}"))))
}

/// What is gone already counts as deleted.
pub fn delete(world: &mut World, resource: &StackResource) -> Result<(), String> {
    let id = ec2_id(resource);
    let answer = match resource.r#type.as_str() {
        _ if !world.resources().contains(id) => return Ok(()),
        ADDRESS => call(world, "ReleaseAddress", &[("AllocationId", id)]),
        GATEWAY => call(world, "DeleteNatGateway", &[("NatGatewayId", id)]),
        _ => return Ok(()),
    };
    answer.map(drop).map_err(|rejection| reason(&rejection.message))
}
