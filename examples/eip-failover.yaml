# Moves a live address to the standby. If a step fails, it does not move back to the broken primary.
workflow: eip-attach
address: 203.0.113.10
from: i-0a000000000000001
target: i-0b000000000000001
on_failure: hold
