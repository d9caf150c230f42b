# A VPC with a public and a private subnet. Each subnet gets a route table of its own.
workflow: network-create
name: staging
cidr: 10.20.0.0/16
subnets:
  - { name: public-a, cidr: 10.20.0.0/24, availability_zone: us-east-1a, public: true }
  - { name: private-a, cidr: 10.20.1.0/24, availability_zone: us-east-1a }
expires: 7d
