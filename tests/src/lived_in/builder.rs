//! Adds resources to an account, one at a time, with ids and IPs of their own.

use stepback_sandbox::resources::*;
use stepback_sandbox::sample::REGION;

pub const ZONE: &str = "Z0EXAMPLE000000000001";

pub struct Builder {
    pub all: Resources,
    pub random: fastrand::Rng,
    serial: u32,
}

pub fn tagged(pairs: &[(&str, &str)]) -> Tags {
    pairs.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect()
}

pub fn record(name: &str, kind: &str, values: &[&str]) -> RecordSet {
    let values = values.iter().map(ToString::to_string).collect();
    RecordSet { name: format!("{name}.example.com."), r#type: kind.into(), ttl: 60, values, ..RecordSet::default() }
}

impl Builder {
    pub fn new(seed: u64) -> Self {
        let mut all = Resources::default();
        all.hosted_zones.insert(ZONE.into(), HostedZone { name: "example.com.".into(), ..HostedZone::default() });
        // The first numbers of neighbouring seeds are alike.
        Self { all, random: fastrand::Rng::with_seed(seed).fork(), serial: 0 }
    }

    pub fn chance(&mut self, percent: u8) -> bool {
        self.random.u8(..100) < percent
    }

    pub fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.random.usize(..items.len())].clone()
    }

    /// Ids do not sort in the order of their creation.
    pub fn id(&mut self, prefix: &str) -> String {
        self.serial += 1;
        format!("{prefix}-0{:08x}{:08x}", self.random.u32(..), self.serial)
    }

    /// From a block that the sandbox does not allocate from.
    pub fn public_ip(&mut self) -> String {
        self.serial += 1;
        format!("198.18.{}.{}", self.serial / 200, self.serial % 200 + 1)
    }

    pub fn tag(&mut self, id: &str, key: &str, value: &str) {
        self.all.tags_mut(id).unwrap().insert(key.into(), value.into());
    }

    /// The VPC and its main table.
    pub fn vpc(&mut self, name: &str, cidr: &str) -> (String, String) {
        let id = self.id("vpc");
        self.all.vpcs.insert(id.clone(), Vpc { cidr: cidr.into(), tags: tagged(&[("Name", name)]), ..Vpc::default() });
        let main = self.table(&id, "main");
        self.table_mut(&main).main = true;
        (id, main)
    }

    pub fn internet_gateway(&mut self, vpc: &str) -> String {
        let id = self.id("igw");
        self.all.vpcs.get_mut(vpc).unwrap().internet_gateway = Some(id.clone());
        id
    }

    pub fn subnet(&mut self, vpc: &str, name: &str, zone: &str) -> String {
        let (id, own) = (self.id("subnet"), &self.all.vpcs[vpc]);
        let number = self.all.subnets.len();
        let subnet = Subnet {
            vpc: vpc.into(),
            zone: format!("{REGION}{zone}"),
            cidr: own.cidr.replace("0.0/16", &format!("{number}.0/24")),
            ipv6_cidr: own.ipv6_cidr.as_ref().map(|cidr| cidr.replace("00::/56", &format!("{number:02x}::/64"))),
            free_ips: 200,
            tags: tagged(&[("Name", &format!("{name}-{zone}"))]),
            ..Subnet::default()
        };
        self.all.subnets.insert(id.clone(), subnet);
        id
    }

    pub fn table(&mut self, vpc: &str, name: &str) -> String {
        let (id, routes) = (self.id("rtb"), [(self.all.vpcs[vpc].cidr.clone(), LOCAL.to_owned())].into());
        let table = RouteTable { vpc: vpc.into(), routes, tags: tagged(&[("Name", name)]), ..RouteTable::default() };
        self.all.route_tables.insert(id.clone(), table);
        id
    }

    pub fn table_mut(&mut self, id: &str) -> &mut RouteTable {
        self.all.route_tables.get_mut(id).unwrap()
    }

    pub fn associate(&mut self, table: &str, subnet: &str) {
        let id = self.id("rtbassoc");
        self.table_mut(table).associations.insert(subnet.into(), id);
    }

    pub fn route(&mut self, table: &str, destination: &str, target: &str) {
        self.table_mut(table).routes.insert(destination.into(), target.into());
    }

    pub fn interface(&mut self, subnet: &str, instance: Option<&str>) -> String {
        let (id, host) = (self.id("eni"), 10 + self.all.interfaces.len());
        let interface = Interface {
            subnet: subnet.into(),
            private_ip: self.all.subnets[subnet].cidr.replace("0/24", &host.to_string()),
            instance: instance.map(str::to_owned),
            device_index: instance.map_or(0, |instance| self.all.interfaces_of(instance).count() as u32),
            ..Interface::default()
        };
        self.all.interfaces.insert(id.clone(), interface);
        id
    }

    pub fn interface_mut(&mut self, id: &str) -> &mut Interface {
        self.all.interfaces.get_mut(id).unwrap()
    }

    /// The instance and its interface.
    pub fn server(&mut self, name: &str, subnet: &str) -> (String, String) {
        let id = self.id("i");
        self.all.instances.insert(id.clone(), Instance { tags: tagged(&[("Name", name)]), ..Instance::default() });
        let interface = self.interface(subnet, Some(&id));
        (id, interface)
    }

    pub fn auto_assign(&mut self, interface: &str) -> String {
        let ip = self.public_ip();
        let interface = self.interface_mut(interface);
        (interface.auto_assigns, interface.auto_public_ip) = (true, Some(ip.clone()));
        ip
    }

    /// Its id and its IP.
    pub fn address(&mut self, name: &str, interface: Option<&str>) -> (String, String) {
        let (id, ip) = (self.id("eipalloc"), self.public_ip());
        let association =
            interface.map(|own| Association { id: self.id("eipassoc"), interface: own.into(), private_ip: None });
        let address = Address { ip: ip.clone(), association, tags: tagged(&[("Name", name)]), ..Address::default() };
        self.all.addresses.insert(id.clone(), address);
        (id, ip)
    }

    pub fn nat_gateway(&mut self, subnet: &str) -> String {
        let (id, interface) = (self.id("nat"), self.interface(subnet, None));
        self.interface_mut(&interface).managed_as = Some("nat_gateway".into());
        let gateway = NatGateway {
            vpc: self.all.subnets[subnet].vpc.clone(),
            subnet: subnet.into(),
            address: self.address("nat", Some(&interface)).0,
            interface,
            state: GatewayState::Available,
            until: None,
            failure: None,
            tags: Tags::new(),
        };
        self.all.nat_gateways.insert(id.clone(), gateway);
        id
    }

    pub fn gateway_endpoint(&mut self, vpc: &str, service: &str, tables: &[String]) -> String {
        let (id, service) = (self.id("vpce"), format!("com.amazonaws.{REGION}.{service}"));
        let route_tables = tables.iter().cloned().collect();
        self.all
            .endpoints
            .insert(id.clone(), Endpoint { vpc: vpc.into(), service, route_tables, ..Endpoint::default() });
        id
    }

    pub fn firewall_endpoint(&mut self, subnet: &str) -> String {
        let (id, interface) = (self.id("vpce"), self.interface(subnet, None));
        self.interface_mut(&interface).managed_as = Some("gateway_load_balancer_endpoint".into());
        let endpoint = Endpoint {
            vpc: self.all.subnets[subnet].vpc.clone(),
            service: format!("com.amazonaws.vpce.{REGION}.vpce-svc-0f000000000000001"),
            interfaces: [interface].into(),
            is_load_balancer: true,
            tags: tagged(&[("AWSNetworkFirewallManaged", "true")]),
            ..Endpoint::default()
        };
        self.all.endpoints.insert(id.clone(), endpoint);
        id
    }

    pub fn egress_only_gateway(&mut self, vpc: &str) -> String {
        let id = self.id("eigw");
        self.all.egress_only_gateways.insert(id.clone(), EgressOnlyGateway { vpc: vpc.into(), tags: Tags::new() });
        id
    }

    pub fn add_record(&mut self, set: RecordSet) {
        self.all.hosted_zones.get_mut(ZONE).unwrap().records.insert(set);
    }
}
