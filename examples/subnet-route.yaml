# Moves a subnet from the main route table to another.
workflow: subnet-route
subnet_id: subnet-0a000000000000003
route_table_id: rtb-0a000000000000002
