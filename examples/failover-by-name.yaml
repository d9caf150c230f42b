# Fails a service over to its standby, in any account. `--var service=NAME` chooses another service.
workflow: eip-attach
vars: { service: api }
address: { tags: { Name: "${vars.service}" } }
from: { tags: { Name: "${vars.service}" } }
target: { tags: { Name: "${vars.service}-standby" } }
on_failure: hold
