//! Lists the account into the ledger, as much at a time as one invocation can.

use serde::{Deserialize, Serialize};
use stepback_action::{Action, Context, LedgerAccess, Permission, Spec};
use stepback_model::change::Change;
use stepback_model::effect::Resource::{self, *};
use stepback_model::error::{Kind, Result};
use stepback_model::janitor::Found;
use stepback_model::request::Janitor;
use stepback_model::text::shortened;
use stepback_model::time::Seconds;

use crate::request_of;

/// What uses is read after what is used, so that nothing new escapes both reads.
const TYPES: [Resource; 23] = [
    Vpc,
    Subnet,
    InternetGateway,
    SecurityGroup,
    NetworkAcl,
    Address,
    NatGateway,
    RouteTable,
    Interface,
    Endpoint,
    Peering,
    VpnGateway,
    EgressOnlyGateway,
    GatewayEndpoint,
    CarrierGateway,
    LocalGatewayAssociation,
    SecurityGroupAssociation,
    LambdaFunction,
    AutoScalingGroup,
    EcsService,
    DbSubnetGroup,
    ComputeEnvironment,
    JobQueue,
];
/// One more call, and saving what has been read, must fit in the rest of the function's time.
const BUDGET: Seconds = Seconds(25);
const MOST_AT_ONCE: usize = 5000;

const READS: &[Permission] = &[
    stepback_ec2::SURVEY_PERMISSIONS,
    stepback_ec2::CONTENT_PERMISSIONS,
    stepback_batch::SURVEY_PERMISSIONS,
    stepback_lookup::SUBNET_USER_PERMISSIONS,
];

/// How far the survey has come.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Cursor {
    position: usize,
    token: Option<String>,
    /// The ledger's pages that it has filled.
    pub(crate) pages: usize,
    pub(crate) unread: Vec<(Resource, String)>,
    is_through: bool,
}

impl Cursor {
    /// Reads one page. It stays where it is after an error that may pass.
    async fn advance(&mut self, cx: &Context, request: &Janitor) -> Result<Vec<Found>> {
        let Some(resource) = TYPES.get(self.position).copied() else { return Ok(Vec::new()) };
        let page = match resource {
            ComputeEnvironment | JobQueue => stepback_batch::survey(cx, request, resource, self.token.as_deref()).await,
            _ if Resource::SUBNET_USERS.contains(&resource) => {
                stepback_lookup::subnet_users_page(cx, resource, self.token.clone()).await
            }
            _ => stepback_ec2::page(cx, resource, self.token.clone()).await,
        };
        let (items, token) = match page {
            Err(error) if matches!(error.kind, Kind::Throttled | Kind::OutcomeUnknown | Kind::NotReady) => {
                return Err(error);
            }
            Err(error) => {
                self.unread.push((resource, shortened(&error.to_string(), 300)));
                Default::default()
            }
            Ok(page) => page,
        };
        self.position += usize::from(token.is_none());
        (self.token, self.is_through) = (token, self.position == TYPES.len());
        Ok(items.into_iter().map(|item| Found::new(request, item)).collect())
    }

    /// Everything in one go, for a plan, which may not write to the ledger.
    pub(crate) async fn read_all(&mut self, cx: &Context, request: &Janitor) -> Result<Vec<Found>> {
        let mut found = Vec::new();
        while !self.is_through {
            found.extend(self.advance(cx, request).await?);
        }
        Ok(found)
    }
}

pub struct Survey;

#[derive(Deserialize)]
pub struct Input {
    change: Change,
    cursor: Cursor,
}

impl Action for Survey {
    const SPEC: Spec = Spec::new("Survey", "Lists the next part of the account into the ledger")
        .needs(READS)
        .ledger(LedgerAccess::Write)
        .slow();
    type Input = Input;
    type Output = Cursor;

    async fn run(cx: &Context, Input { change, mut cursor }: Input) -> Result<Cursor> {
        let (request, deadline) = (request_of(&change)?, BUDGET.after(cx.now()));
        cx.ledger.fence(&change).await?.check_may_go_on(cx.now())?;
        let (mut found, mut has_advanced) = (Vec::new(), false);
        while !cursor.is_through && found.len() < MOST_AT_ONCE && cx.now() < deadline {
            match cursor.advance(cx, request).await {
                Ok(more) => found.extend(more),
                Err(error) if !has_advanced => return Err(error),
                // What has been read is kept, and the next invocation meets the error again.
                Err(_) => break,
            }
            has_advanced = true;
        }
        cursor.pages = cx.ledger.save_survey(cursor.pages, &found).await?;
        Ok(cursor)
    }
}
