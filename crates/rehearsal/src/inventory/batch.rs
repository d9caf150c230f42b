//! The values of Batch that are compared.

use stepback_sandbox::resources::batch::{Batch, Life, Status};

use super::{EXISTENCE, sorted};

/// Each value, after its resource and its aspect.
pub fn inventory(batch: &Batch) -> Vec<(&str, String, String)> {
    let of_life = |life: &Life| {
        let status = (life.status == Status::Deleting).then(|| ("status".to_owned(), "deleting".to_owned()));
        let tags = life.tags.iter().map(|(key, value)| (format!("tag {key}"), value.clone()));
        [(EXISTENCE.to_owned(), "there".to_owned()), ("state".to_owned(), life.state().to_owned())]
            .into_iter()
            .chain(status)
            .chain(tags)
            .collect::<Vec<_>>()
    };
    let mut values = Vec::new();
    for (name, environment) in batch.environments.iter().filter(|(_, environment)| environment.life.is_there()) {
        let own = [("definition".to_owned(), sorted(&environment.definition))];
        values.extend(
            of_life(&environment.life).into_iter().chain(own).map(|(aspect, value)| (name.as_str(), aspect, value)),
        );
    }
    for (name, queue) in batch.queues.iter().filter(|(_, queue)| queue.life.is_there()) {
        let own = [
            ("environments".to_owned(), format!("{:?}", queue.order)),
            ("priority".to_owned(), queue.priority.to_string()),
        ];
        values
            .extend(of_life(&queue.life).into_iter().chain(own).map(|(aspect, value)| (name.as_str(), aspect, value)));
    }
    values
}
