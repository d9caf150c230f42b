//! Calls of CloudFormation, and templates that several tests use.

use stepback_sandbox::resources::stacks::{Stack, StackStatus};
use stepback_sandbox::{Account, Caller};

use crate::aws::Aws;

/// It has a load balancer while `Web` names a workload, and two addresses and a gateway while `Nat` does.
pub const ENVIRONMENT: &str = r#"
Metadata: { Version: v1.2.0 }
Parameters:
  Web: { Type: String, Default: "" }
  Nat: { Type: CommaDelimitedList, Default: "" }
  Scheme: { Type: String, Default: internal }
  Note: { Type: String, Default: "" }
  Unused: { Type: String, Default: "", NoEcho: true }
Conditions:
  HasWeb: !Not [!Equals [!Ref Web, ""]]
  HasNat: !Not [!Equals [!Join ["", !Ref Nat], ""]]
  HasBoth: !And [!Condition HasWeb, !Condition HasNat]
Resources:
  Role: { Type: AWS::IAM::Role }
  Balancer:
    Type: AWS::ElasticLoadBalancingV2::LoadBalancer
    Condition: HasWeb
    Properties:
      Scheme: !Ref Scheme
      Zone: !Select [1, !GetAZs ""]
      Exit: !If [HasBoth, present, !Ref AWS::NoValue]
  Listener:
    Type: AWS::ElasticLoadBalancingV2::Listener
    Condition: HasWeb
    Properties: { LoadBalancerArn: !Ref Balancer, Port: 80 }
  First: { Type: AWS::EC2::EIP, Condition: HasNat }
  Second: { Type: AWS::EC2::EIP, Condition: HasNat }
  Gateway:
    Type: AWS::EC2::NatGateway
    Condition: HasNat
    Properties: { SubnetId: subnet-0a000000000000001, AllocationId: !GetAtt First.AllocationId }
Outputs:
  Note:
    Value: !Sub "${AWS::StackName}:${Note}:${!Literal}"
    Export: { Name: !Sub "${AWS::StackName}-Note" }
  Host: { Condition: HasWeb, Value: !GetAtt Balancer.DNSName }
"#;

pub type Pairs<'a> = &'a [(&'a str, &'a str)];

impl Aws {
    pub fn with_environment(parameters: Pairs<'_>) -> Self {
        let mut aws = Self::lagging(20);
        aws.create("env", ENVIRONMENT, parameters).unwrap();
        assert_eq!(aws.settle("env"), StackStatus::CreateComplete);
        aws
    }

    pub fn cfn(&mut self, action: &str, params: Pairs<'_>) -> Result<String, String> {
        self.sandbox.call(self.now, &Caller::default(), "cloudformation", action, params)
    }

    /// A call that gives a stack's parameters, and acknowledges its IAM resources.
    pub fn deploy(&mut self, action: &str, params: Pairs<'_>, parameters: Pairs<'_>) -> Result<String, String> {
        let names: Vec<_> = (1..=parameters.len())
            .map(|index| ["Key", "Value"].map(|part| format!("Parameters.member.{index}.Parameter{part}")))
            .collect();
        let pairs = names.iter().zip(parameters).flat_map(|([k, v], (key, value))| [(k.as_str(), *key), (v, value)]);
        let all: Vec<_> =
            pairs.chain(params.iter().copied()).chain([("Capabilities.member.1", "CAPABILITY_IAM")]).collect();
        self.cfn(action, &all)
    }

    pub fn create(&mut self, name: &str, template: &str, parameters: Pairs<'_>) -> Result<String, String> {
        self.deploy("CreateStack", &[("StackName", name), ("TemplateBody", template)], parameters)
    }

    pub fn update(&mut self, name: &str, parameters: Pairs<'_>) -> Result<String, String> {
        self.deploy("UpdateStack", &[("StackName", name), ("UsePreviousTemplate", "true")], parameters)
    }

    /// The stack of this name, even if it is deleted.
    pub fn stack(&mut self, name: &str) -> Stack {
        self.account().resources.stacks.values().find(|stack| stack.name == name).unwrap().clone()
    }

    /// Moves on to the next thing that AWS does, by way of the stored form of the account.
    pub fn tick(&mut self) {
        let account = self.account();
        assert_eq!(Account::from_json(account.to_json().as_bytes()).unwrap(), *account);
        self.now = self.sandbox.next_due().expect("something to wait for");
        self.account();
    }

    pub fn settle(&mut self, name: &str) -> StackStatus {
        while self.stack(name).status.is_in_progress() {
            self.sandbox.take_invocations(self.now);
            self.tick();
        }
        self.stack(name).status
    }

    /// Each as `logical id, status, reason`, oldest first.
    pub fn events(&mut self, name: &str) -> Vec<String> {
        let (_, events) = self.account().stack_events.iter().find(|(id, _)| id.contains(&format!("/{name}/"))).unwrap();
        events
            .iter()
            .map(|own| format!("{} {} {}", own.logical_id, own.status, own.reason.as_deref().unwrap_or("")))
            .collect()
    }

    /// Checks that events which start like these came in this order.
    #[track_caller]
    pub fn assert_events(&mut self, name: &str, expected: &[&str]) {
        let events = self.events(name);
        let mut rest = events.iter();
        for start in expected {
            assert!(rest.any(|event| event.starts_with(start)), "no `{start}` in its place in {events:#?}");
        }
    }
}
