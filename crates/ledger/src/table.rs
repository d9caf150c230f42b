//! Makes the table.

use aws_sdk_dynamodb::types::{
    AttributeDefinition, BillingMode, KeySchemaElement, KeyType, PointInTimeRecoverySpecification, ScalarAttributeType,
    TableStatus,
};
use stepback_aws::{Classify, unless_code};
use stepback_model::error::{Kind, Result};

use crate::item::unbuilt;
use crate::{Ledger, NO_TABLE};

impl Ledger {
    /// Whether the table can be used. Absent if there is none.
    pub async fn is_ready(&self) -> Result<Option<bool>> {
        let reply = self.client.describe_table().table_name(&self.table).send().await.classify();
        let status = unless_code(reply, NO_TABLE)?.map(|reply| reply.table.and_then(|table| table.table_status));
        Ok(status.map(|status| matches!(status, Some(TableStatus::Active | TableStatus::Updating))))
    }

    /// Starts to create the table, unless it exists.
    pub async fn create(&self) -> Result<()> {
        let mut call = self.client.create_table().table_name(&self.table).billing_mode(BillingMode::PayPerRequest);
        for (name, role) in [("pk", KeyType::Hash), ("sk", KeyType::Range)] {
            let attribute =
                AttributeDefinition::builder().attribute_name(name).attribute_type(ScalarAttributeType::S).build();
            let key = KeySchemaElement::builder().attribute_name(name).key_type(role).build();
            call = call.attribute_definitions(attribute.map_err(unbuilt)?).key_schema(key.map_err(unbuilt)?);
        }
        unless_code(call.send().await.classify(), "ResourceInUseException").map(drop)
    }

    /// Turns point-in-time recovery on. A new table answers `NotReady` for a while.
    pub async fn keep_backups(&self) -> Result<()> {
        let on = PointInTimeRecoverySpecification::builder().point_in_time_recovery_enabled(true).build();
        let call = self.client.update_continuous_backups().table_name(&self.table);
        match call.point_in_time_recovery_specification(on.map_err(unbuilt)?).send().await.classify() {
            Err(error) if error.code == "ContinuousBackupsUnavailableException" => Err(error.into_kind(Kind::NotReady)),
            reply => reply.map(drop),
        }
    }
}
