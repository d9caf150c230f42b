//! What each recording says, read off the files. Ids are cut to their last four digits.

#[rustfmt::skip]
pub const FILES: &[(&str, &[&str])] = &[
    ("batch.DescribeComputeEnvironments_1.batch_compute_tag", &[
        r#"test-environment Enabled Invalid {"owner": "c7n"} no-cluster max=4 ec2Configuration,instanceRole,instanceTypes,maxvCpus,minvCpus,securityGroupIds,subnets,type"#,
        "test-fargate Enabled Valid {} max=8 maxvCpus,securityGroupIds,subnets,type",
    ]),
    ("batch.DescribeComputeEnvironments_2.batch_compute_delete", &[
        "c7n-test-env Disabled Deleting {} max=256 ec2KeyPair,instanceRole,instanceTypes,maxvCpus,minvCpus,securityGroupIds,subnets,tags,type",
    ]),
    ("batch.DescribeJobQueues_1.batch_queue_tag", &[r#"test-queue Enabled Valid {"owner": "c7n"} [[1,"test-fargate"]]"#]),
    ("batch.DescribeJobQueues_2.batch_queue_delete", &[r#"test-queue Disabled Deleting {} [[1,"test-fargate"]]"#]),
    ("ec2.DescribeAddresses_1.eip_used_by", &[
        "eipalloc-2954 100.20.250.96 us-west-2 eni-a18a 10.0.1.151",
        "eipalloc-66f5 35.85.26.59 us-west-2 idle",
        "eipalloc-fc28 52.27.14.199 us-west-2 i-8576 eni-3b28 10.0.7.84",
    ]),
    ("ec2.DescribeAddresses_1.elasticip_get_resources", &["eipalloc-fdb0 35.169.63.252 us-east-1 eni-ff24 192.168.0.99 managed"]),
    ("ec2.DescribeAddresses_2.address_disassociate", &[
        "eipalloc-2f9d 107.20.239.31 us-east-1 i-47f7 eni-b878 10.146.96.42",
        "eipalloc-754d 3.216.70.200 us-east-1 eni-536c 10.146.96.24",
        "eipalloc-5a8c 52.86.57.191 us-east-1 eni-b1db 10.146.96.5 managed",
    ]),
    ("ec2.DescribeAddresses_2.release_attached_ec2", &[
        "eipalloc-a5e2 18.205.88.88 eni-c24a 172.31.44.138",
        "eipalloc-a824 34.237.108.203 i-ee24 eni-1fec 172.31.14.6",
    ]),
    ("ec2.DescribeAddresses_3.release_attached_ec2", &["NotFound InvalidAllocationID.NotFound"]),
    ("ec2.DescribeNatGateways_1.cross_az_nat_gateway_route_filter", &[
        "nat-3ead Available Ready vpc-1896 subnet-f2b6 eipalloc-4eb0 eni-b889",
        "nat-8799 Available Ready vpc-1896 subnet-7c1f eipalloc-19be eni-a42e managed",
    ]),
    ("ec2.DescribeNatGateways_1.nat_gateways_query", &["nat-0000 Available Ready vpc-0000 subnet-0000 eipalloc-0000 eni-0000"]),
    ("ec2.DescribeNetworkInterfaces_1.eip_used_by", &[
        "eni-a18a Ready of-a-service 100.20.250.96",
        "eni-3b28 Ready i-8576 52.27.14.199 serves",
    ]),
    ("ec2.DescribeNetworkInterfaces_1.interface_detach_primary_nic_2", &[
        "eni-536c Ready of-a-service 3.216.70.200",
        "eni-413e Ready of-a-service",
        "eni-0b1b Ready of-a-service",
        "eni-b1db Ready of-a-service 52.86.57.191",
        "eni-304e Ready i-04f5 100.24.2.186 serves",
        "eni-deda Ready detached unused",
        "eni-d7ba Ready of-a-service",
        "eni-32d7 Ready of-a-service",
        "eni-350f Ready detached unused",
        "eni-b878 Ready i-04f5 54.226.178.1 serves",
        "eni-b43b Ready i-5bbe 34.207.89.111 serves",
    ]),
    ("ec2.DescribeNetworkInterfaces_1.network_location_match_in_mismatch", &[
        "eni-7401 Ready detached unused",
        "eni-5270 Ready detached unused",
        "eni-2ca1 Ready of-a-service 23.20.122.250 serves",
        "eni-0d73 Ready of-a-service",
        "eni-6fff Ready of-a-service",
        "eni-c60f Ready of-a-service",
        "eni-0f34 Ready of-a-service",
        "eni-016f Ready of-a-service",
        "eni-3a64 Ready of-a-service",
        "eni-11c2 Ready of-a-service",
    ]),
    ("ec2.DescribeRouteTables_1.cross_az_nat_gateway_route_filter", &[
        "rtb-7062 subnet-2833 10.0.0.0/21>local 0.0.0.0/0>igw-5a8e pl-4069>vpce-f56d pl-4001>vpce-1bf8 managed",
        "rtb-1f08 subnet-c12f 10.0.0.0/21>local 0.0.0.0/0>nat-8799 pl-4069>vpce-f56d pl-4001>vpce-1bf8 managed",
        "rtb-0a3b subnet-ca66 10.0.0.0/21>local managed",
        "rtb-7141 subnet-a016 10.0.0.0/21>local managed",
        "rtb-7b69 subnet-7c1f 10.0.0.0/21>local 0.0.0.0/0>igw-5a8e pl-4069>vpce-f56d pl-4001>vpce-1bf8 managed",
        "rtb-5600 subnet-e50c 10.0.0.0/21>local 0.0.0.0/0>igw-5a8e pl-4069>vpce-f56d pl-4001>vpce-1bf8 managed",
        "rtb-bd28 subnet-8d34 10.0.0.0/21>local managed",
        "rtb-bd48 subnet-78c9 10.0.0.0/21>local 0.0.0.0/0>igw-5a8e pl-4069>vpce-f56d pl-4001>vpce-1bf8 managed",
        "rtb-1b38 subnet-f2b6 10.0.0.0/21>local 0.0.0.0/0>igw-5a8e pl-4069>vpce-f56d pl-4001>vpce-1bf8 managed",
        "rtb-11b4 main 10.0.0.0/21>local",
        "rtb-ee2c subnet-9094 10.0.0.0/21>local 0.0.0.0/0>igw-5a8e pl-4069>vpce-f56d pl-4001>vpce-1bf8 managed",
        "rtb-6a45 subnet-7c58 10.0.0.0/21>local 0.0.0.0/0>nat-8799 pl-4069>vpce-f56d pl-4001>vpce-1bf8 managed",
        "rtb-e117 subnet-4364 10.0.0.0/21>local 0.0.0.0/0>nat-8799 pl-4069>vpce-f56d pl-4001>vpce-1bf8 managed",
    ]),
    ("ec2.DescribeRouteTables_1.eni_public_subnet", &[
        "rtb-cb7f main 10.0.0.0/28>local",
        "rtb-96bf main 10.0.0.0/16>local",
        "rtb-c991 subnet-1cb2 10.0.0.0/28>local 0.0.0.0/0>igw-39b1",
        "rtb-9b3e subnet-864f subnet-8788 10.0.0.0/16>local 0.0.0.0/0>igw-2fd8",
    ]),
    ("ec2.DescribeRouteTables_1.peer_miss_route_filter_not_found", &[
        "rtb-3d5b main 172.31.0.0/16>local 0.0.0.0/0>igw-3d56",
        "rtb-a368 main 172.20.0.0/16>pcx-6b5f 10.0.0.0/16>local",
        "rtb-328d main subnet-a96e 10.244.1.0/24>eni-c8ce(dead) 10.244.2.0/24>eni-c8f1(dead) 10.244.3.0/24>eni-c912(dead) \
         10.244.4.0/24>eni-c932(dead) 172.20.0.0/16>local 10.0.0.0/16>pcx-6b5f 0.0.0.0/0>igw-113e",
        "rtb-a369 subnet-cdb0 10.0.0.0/16>local 0.0.0.0/0>igw-2b82 pl-4001>vpce-3e1a",
    ]),
    ("ec2.DescribeSecurityGroups_1.security_group_stale", &["sg-34ac vpc-76de"]),
    ("ec2.DescribeSecurityGroups_1.security_group_used", &[
        "sg-8f75 vpc-52b8 default",
        "sg-8cb7 vpc-b823 default",
        "sg-4d9f vpc-f72e default",
        "sg-7312 vpc-f72e",
        "sg-2890 vpc-f72e",
        // These two have a stack's `logical-id` tag, but not its `stack-name`.
        "sg-186c vpc-e277 managed",
        "sg-31c1 vpc-e277 managed",
    ]),
    ("ec2.DescribeVpcEndpoints_1.endpoint_policy_filter", &[
        "vpce-8b82 Ready vpc-ef72 gateway rtb-e141 rtb-85a9",
        "vpce-c7d1 Ready vpc-8b14 gateway",
    ]),
    ("ec2.DescribeVpcEndpoints_1.subnet_endpoint_filter", &[
        "vpce-966e Ready vpc-16b5",
        "vpce-2db9 Ready vpc-2ace gateway rtb-ddd7 rtb-7580",
        "vpce-10d3 Ready vpc-2ace",
    ]),
    // Each zone is given the records of the last recording.
    ("route53.ListHostedZones_1.route53_filter_query_logging", &[
        "Z0423603VKO3K9HA5YQD test.custodian.net 1.1.1.1",
        "Z10481101M6AKWLAEHU70 test.custodian.net 1.1.1.1",
    ]),
    ("route53.ListResourceRecordSets_1.r53_resourcerecordset_remove", &[
        "subdomain.example.com an alias record",
        "mail.subdomain.example.com a CNAME record",
    ]),
    ("route53.ListResourceRecordSets_1.route53_hostedzone_delete", &["custodian.net", r#"test.custodian.net 300 {"1.1.1.1"}"#]),
];
