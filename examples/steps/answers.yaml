# How the targets of request.yaml answer in the sandbox: stepback run request.yaml --answers answers.yaml
take-snapshot: { reply: { snapshot: orders-0042 }, takes: 10m }
drop-snapshot: { takes: 20s }
