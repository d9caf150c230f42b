# Lets the jobs end, then deletes the environment and the queue that has no other.
workflow: batch-delete
compute_environment: etl
delete_queues: true
