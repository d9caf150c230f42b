# Gives two private subnets a way out, through a NAT gateway in each one's zone.
workflow: egress-enable
subnet_ids:
  - subnet-0a000000000000002
  - subnet-0b000000000000002
tags:
  team: shop
