# Takes a snapshot, fails over, and drops the snapshot again if the failover goes wrong.
workflow: transaction
steps:
  - step: snapshot
    workflow: call
    function: take-snapshot
    input: { database: orders }
    undo: { function: drop-snapshot }
  - step: pause
    workflow: wait
    for: 2m
  - step: move
    workflow: eip-attach
    address: 203.0.113.10
    from: any
    target: i-0b000000000000001
    tags: { snapshot: "${snapshot.snapshot}" }
