//! Waits until a VPC that is to be deleted holds nothing but the parts that its plan deletes.

use serde::{Deserialize, Serialize};
use stepback_core::{Action, Attempt, Context, JobInput, Pause, Spec};
use stepback_model::error::{Error, Result};
use stepback_model::op::Operation;
use stepback_model::text::listed;
use stepback_model::time::Seconds;

use crate::facts::{Item, Presence};
use crate::ids::VpcId;
use crate::property::Resource;
use crate::read::{gateways, listing, routing, subnet_users, vpcs};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AwaitVacancyOp {
    pub vpc: VpcId,
    pub parts: Vec<String>,
    pub timeout: Seconds,
}

impl Operation for AwaitVacancyOp {
    const NAME: &str = "AwaitVacancy";
}

/// A timer that runs while AWS removes the last interfaces. It fails if something new has come into the VPC.
pub struct AwaitVacancy;

impl Action for AwaitVacancy {
    const SPEC: Spec =
        Spec::new("AwaitVacancy", "Waits for lingering interfaces, and checks that nothing new has come")
            .needs(&[
                listing::CONTENT_PERMISSIONS,
                listing::VPC_PERMISSIONS,
                vpcs::PERMISSIONS,
                gateways::PERMISSIONS,
                subnet_users::PERMISSIONS,
                routing::SUBNET_PERMISSIONS,
                routing::TABLE_PERMISSIONS,
            ])
            .slow();
    type Input = JobInput<AwaitVacancyOp>;
    type Output = Pause;

    async fn run(cx: &Context, input: Self::Input) -> Result<Pause> {
        Attempt::take(cx, input, await_vacancy).await
    }
}

async fn await_vacancy(attempt: Attempt<'_>, op: AwaitVacancyOp) -> Result<Pause> {
    // A change that is resumed after its first deletion has passed this check already.
    if attempt.journal.point_of_no_return().is_some() {
        return Ok(Pause::default());
    }
    let cx = attempt.cx;
    let AwaitVacancyOp { vpc, parts, timeout } = op;
    let gateways = gateways::in_vpc(cx, &vpc).await?;
    let types = [&[Resource::Subnet, Resource::RouteTable][..], &vpcs::PARTS].concat();
    let (mut obstacles, mut present) =
        futures::try_join!(vpcs::obstacles(cx, &vpc, &gateways), vpcs::parts(cx, &vpc, &types))?;
    // These reads take long, so they are made only once nothing else is in the way.
    if obstacles.is_empty() {
        let ids = |resource| Vec::from_iter(present.iter().filter(|one| one.resource == resource).map(|one| &*one.id));
        let (subnets, groups) = (ids(Resource::Subnet), ids(Resource::SecurityGroup));
        let (users, associations) =
            futures::try_join!(subnet_users::of(cx, &subnets), vpcs::associations_of(cx, &groups))?;
        obstacles = [users, associations].concat();
    }
    let live = gateways.iter().filter(|gateway| gateway.is_live());
    present.extend(
        live.map(|gateway| Item { marks: gateway.marks.clone(), ..Item::new(Resource::NatGateway, &gateway.id) }),
    );
    let whole = listing::by_id(cx, Resource::Vpc, vpc.as_str()).await?;
    whole.iter().chain(&present).try_for_each(|item| attempt.check_deletable(&item.id, &item.marks))?;
    let unplanned = present.iter().find(|part| !part.is_default && !parts.contains(&part.id));
    if let Some(new) = unplanned.or(obstacles.iter().find(|item| item.presence != Presence::Going)) {
        return Err(attempt.drift(&format!("`{vpc}` is now in use by {}", new.as_obstacle())));
    } else if obstacles.is_empty() {
        return Ok(Pause::default());
    }
    let lingering = listed(obstacles.iter().take(5).map(|item| &item.id));
    let waited = Seconds::between(attempt.planned_at(), attempt.began);
    if waited >= timeout {
        let error =
            Error::conflict("StillLingering", format!("AWS has not removed {lingering} from `{vpc}` in {timeout}"));
        return Err(error.hint("Delete those interfaces, or ask AWS Support to, then try again"));
    }
    Ok(Pause { wait: (waited.0 / 4).clamp(5, 60), note: format!("AWS is still removing {lingering}") })
}
