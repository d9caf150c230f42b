# Adds a security group. A copy of the environment takes over its queues, and no job is ended.
workflow: batch-replace
compute_environment: etl # This name keeps working, although the copy has another.
set:
  security_group_ids:
    - sg-0c000000000000001
    - sg-0c000000000000002
canary: smoke-test
drain_timeout: 12h
