//! Lists that are too long for one item.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;
use stepback_model::error::Result;
use stepback_model::ids::ChangeId;

use crate::Ledger;
use crate::item::Key;

/// Well within DynamoDB's 400 KB for an item.
const PAGE_BYTES: usize = 100_000;

#[derive(Serialize, Deserialize)]
struct Page<T> {
    /// Tells the pages of a longer, earlier version apart.
    is_last: bool,
    rows: Vec<T>,
}

fn partition(id: &ChangeId, name: &str) -> String {
    format!("list#{id}#{name}")
}

impl Ledger {
    /// Replaces one of a change's lists.
    pub async fn save_list(&self, id: &ChangeId, name: &str, rows: &[impl Serialize]) -> Result<()> {
        self.save_pages(&partition(id, name), 0, rows).await.map(drop)
    }

    /// Empty if it was never saved.
    pub async fn list<T: DeserializeOwned>(&self, id: &ChangeId, name: &str) -> Result<Vec<T>> {
        let pages = self.query::<Page<T>>(&partition(id, name)).await?;
        let count = pages.iter().position(|(_, page)| page.is_last).map_or(0, |last| last + 1);
        Ok(pages.into_iter().take(count).flat_map(|(_, page)| page.value.rows).collect())
    }

    /// Writes from page `first` on, and gives the number of the page after the last.
    pub async fn save_pages(&self, partition: &str, first: usize, rows: &[impl Serialize]) -> Result<usize> {
        let (mut pages, mut page, mut bytes) = (Vec::new(), Vec::new(), 0);
        for row in rows.iter().map(|row| json!(row)) {
            let length = row.to_string().len();
            if bytes > 0 && bytes + length > PAGE_BYTES {
                pages.push(std::mem::take(&mut page));
                bytes = 0;
            }
            bytes += length;
            page.push(row);
        }
        pages.push(page);
        let end = first + pages.len();
        for (number, rows) in (first..).zip(pages) {
            self.put(Key::new(partition, format!("{number:06}")), &Page { is_last: number + 1 == end, rows }, None)
                .await?;
        }
        Ok(end)
    }

    pub async fn first_pages<T: DeserializeOwned>(&self, partition: &str, count: usize) -> Result<Vec<T>> {
        let pages = self.query::<Page<T>>(partition).await?;
        Ok(pages.into_iter().take(count).flat_map(|(_, page)| page.value.rows).collect())
    }
}
