# A network, its way out, and an address with DNS: all three, or none.
workflow: transaction
tags: { team: shop }
steps:
  - step: network
    workflow: network-create
    name: preview
    cidr: 10.30.0.0/16
    subnets:
      - { name: public-a, cidr: 10.30.0.0/24, availability_zone: us-east-1a, public: true }
      - { name: private-a, cidr: 10.30.1.0/24, availability_zone: us-east-1a }
  - step: egress
    workflow: egress-enable
    subnet_ids:
      - ${network.subnets.private-a}
  - step: address
    workflow: eip-attach
    name: preview
    target: i-0123456789abcdef0
    dns: { hosted_zone: example.com, record: preview.example.com }
