//! Tags on environments and queues that exist.

use serde_json::json;

use super::{Call, refuse, short};
use crate::http::Answer;
use crate::resources::Tags;
use crate::resources::batch::Life;

pub fn check(tags: &Tags) -> Answer<()> {
    if tags.len() > 50 || tags.keys().any(|key| key.starts_with("aws:")) {
        return refuse("There are too many tags, or a key is reserved");
    }
    Ok(())
}

fn edit(call: &mut Call<'_>, edit: impl FnOnce(&mut Tags)) -> Answer {
    let body = call.body;
    let (arn, name) = (body["resourceArn"].as_str().unwrap_or_default(), short(&body["resourceArn"]));
    let batch = call.batch_mut();
    let life: Option<&mut Life> = if arn.contains(":job-queue/") {
        batch.queues.get_mut(name).map(|queue| &mut queue.life)
    } else {
        batch.environments.get_mut(name).map(|environment| &mut environment.life)
    };
    let Some(life) = life.filter(|life| life.is_there()) else { return refuse(format!("{arn} does not exist")) };
    let mut tags = life.tags.clone();
    edit(&mut tags);
    // Tags that AWS has set do not count towards the limit.
    check(&tags.clone().into_iter().filter(|(key, _)| !key.starts_with("aws:")).collect())?;
    life.tags = tags;
    Ok(json!({}))
}

pub fn add(call: &mut Call<'_>) -> Answer {
    let new: Tags = serde_json::from_value(call.body["tags"].clone()).unwrap_or_default();
    check(&new)?;
    edit(call, |tags| tags.extend(new))
}

pub fn remove(call: &mut Call<'_>) -> Answer {
    let keys: Vec<String> = serde_json::from_value(call.body["tagKeys"].clone()).unwrap_or_default();
    edit(call, |tags| tags.retain(|key, _| !keys.contains(key)))
}
