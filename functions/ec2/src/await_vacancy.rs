//! Waits until a doomed VPC holds nothing but the parts that its plan deletes.

use stepback_action::{Action, Context, JobInput, Pause, Spec, Turn};
use stepback_model::effect::Resource;
use stepback_model::error::{Error, Result};
use stepback_model::inventory::{Item, Presence};
use stepback_model::network_op as op;
use stepback_model::text::listed;
use stepback_model::time::Seconds;

use crate::read::{gateways, listing, routing, vpcs};

pub struct AwaitVacancy;

impl Action for AwaitVacancy {
    const SPEC: Spec =
        Spec::new("AwaitVacancy", "Waits for lingering interfaces, and checks that nothing new has come")
            .needs(&[
                listing::CONTENT_PERMISSIONS,
                listing::VPC_PERMISSIONS,
                vpcs::PERMISSIONS,
                gateways::PERMISSIONS,
                stepback_lookup::SUBNET_USER_PERMISSIONS,
                routing::SUBNET_PERMISSIONS,
                routing::TABLE_PERMISSIONS,
            ])
            .slow();
    type Input = JobInput;
    type Output = Pause;

    async fn run(cx: &Context, input: JobInput) -> Result<Pause> {
        Turn::take(cx, input, await_vacancy).await
    }
}

async fn await_vacancy(turn: Turn<'_>) -> Result<Pause> {
    // A resumed change has been through this.
    if turn.journal.point_of_no_return().is_some() {
        return Ok(Pause::default());
    }
    let cx = turn.cx;
    let op::AwaitVacancy { vpc, parts, timeout } = turn.op()?;
    let gateways = gateways::in_vpc(cx, &vpc).await?;
    let types = [&[Resource::Subnet, Resource::RouteTable][..], &vpcs::PARTS].concat();
    let (mut obstacles, mut present) =
        futures::try_join!(vpcs::obstacles(cx, &vpc, &gateways), vpcs::parts(cx, &vpc, &types))?;
    // These reads are long, so they are left for the last look.
    if obstacles.is_empty() {
        let ids = |resource| Vec::from_iter(present.iter().filter(|one| one.resource == resource).map(|one| &*one.id));
        let (subnets, groups) = (ids(Resource::Subnet), ids(Resource::SecurityGroup));
        let (users, associations) =
            futures::try_join!(stepback_lookup::subnet_users(cx, &subnets), vpcs::associations_of(cx, &groups))?;
        obstacles = [users, associations].concat();
    }
    let live = gateways.iter().filter(|gateway| gateway.is_live());
    present.extend(
        live.map(|gateway| Item { marks: gateway.marks.clone(), ..Item::new(Resource::NatGateway, &gateway.id) }),
    );
    let whole = listing::by_id(cx, Resource::Vpc, vpc.as_str()).await?;
    whole.iter().chain(&present).try_for_each(|item| turn.check_deletable(&item.id, &item.marks))?;
    let unplanned = present.iter().find(|part| !part.is_default && !parts.contains(&part.id));
    if let Some(new) = unplanned.or(obstacles.iter().find(|item| item.presence != Presence::Going)) {
        return Err(turn.drift(&format!("`{vpc}` is now in use by {}", new.as_obstacle())));
    } else if obstacles.is_empty() {
        return Ok(Pause::default());
    }
    let lingering = listed(obstacles.iter().take(5).map(|item| &item.id));
    let waited = Seconds::between(turn.planned_at(), turn.began);
    if waited >= timeout {
        let error =
            Error::conflict("StillLingering", format!("AWS has not removed {lingering} from `{vpc}` in {timeout}"));
        return Err(error.hint("Delete those interfaces, or ask AWS Support to, then try again"));
    }
    Ok(Pause { wait: (waited.0 / 4).clamp(5, 60), note: format!("AWS is still removing {lingering}") })
}
