# Names every blocker first. Without any, it deletes the VPC with its subnets, tables and gateways.
workflow: network-delete
name: staging
