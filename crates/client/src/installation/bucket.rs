//! The bucket that CloudFormation and Lambda read the artifacts from.

use aws_sdk_s3::types::CreateBucketConfiguration;
use stepback_aws::{Classify, unless_code};
use stepback_infra::keys;
use stepback_model::place::Place;

use super::artifacts::Upload;
use crate::client::Client;
use crate::error::{Error, Result};
use crate::event::{Event, InstallEvent};

pub fn usual_name(place: &Place) -> String {
    place.name(format!("artifacts-{}-{}", place.account, place.region))
}

/// Returns the template's URL.
pub async fn upload(client: &Client, bucket: &str, upload: &Upload) -> Result<String> {
    let place = &client.place;
    let settings =
        aws_sdk_s3::config::Builder::from(&client.config).force_path_style(client.config.endpoint_url().is_some());
    let s3 = aws_sdk_s3::Client::from_conf(settings.build());
    // Anybody can create a bucket with the usual name, and would then supply the functions' code.
    let owner = (bucket == usual_name(place)).then(|| place.account.clone());
    if owner.is_some() {
        create_if_absent(client, &s3, bucket).await?;
    }
    let (files, prefix) = (upload.files.len(), upload.prefix.clone());
    client.notify(Event::Install(InstallEvent::Uploading { files, bucket: bucket.to_owned(), prefix }));
    for (key, bytes) in &upload.files {
        let call = s3
            .put_object()
            .bucket(bucket)
            .key(format!("{}/{key}", upload.prefix))
            .set_expected_bucket_owner(owner.clone());
        call.body(bytes.clone().into()).send().await.classify().map_err(|error| unusable(bucket, &error))?;
    }
    Ok(format!("https://{}/{bucket}/{}/{}", host(place), upload.prefix, keys::TEMPLATE))
}

fn host(place: &Place) -> String {
    let domain = match place.partition.as_str() {
        "aws-cn" => "amazonaws.com.cn",
        "aws-iso" => "c2s.ic.gov",
        "aws-iso-b" => "sc2s.sgov.gov",
        "aws-iso-e" => "cloud.adc-e.uk",
        "aws-iso-f" => "csp.hci.ic.gov",
        "aws-eusc" => "amazonaws.eu",
        _ => "amazonaws.com",
    };
    format!("s3.{}.{domain}", place.region)
}

fn unusable(bucket: &str, error: &stepback_model::error::Error) -> Error {
    Error::new(
        format!("Bucket `{bucket}` cannot be used"),
        "Check who owns it and what you may do in it, or name another with `--bucket`",
    )
    .detail(error)
}

/// S3 makes a new bucket private and encrypted.
async fn create_if_absent(client: &Client, s3: &aws_sdk_s3::Client, bucket: &str) -> Result<()> {
    let place = &client.place;
    match s3.head_bucket().bucket(bucket).expected_bucket_owner(&place.account).send().await {
        Err(error) if error.as_service_error().is_some_and(|error| error.is_not_found()) => {}
        reply => return reply.classify().map(drop).map_err(|error| unusable(bucket, &error)),
    }
    client.notify(Event::Install(InstallEvent::CreatingBucket { bucket: bucket.to_owned() }));
    // S3 rejects the name of its first region here.
    let location = (place.region != "us-east-1")
        .then(|| CreateBucketConfiguration::builder().location_constraint(place.region.as_str().into()).build());
    let reply = s3.create_bucket().bucket(bucket).set_create_bucket_configuration(location).send().await.classify();
    unless_code(reply, "BucketAlreadyOwnedByYou").map(drop).map_err(|error| unusable(bucket, &error))
}

#[test]
fn the_template_is_read_from_its_own_partition() {
    let hosts = [("aws-us-gov", "us-gov-west-1"), ("aws-cn", "cn-north-1"), ("aws-eusc", "eusc-de-east-1")].map(
        |(partition, region)| host(&Place::of_arn(&format!("arn:{partition}:sts:{region}:123456789012:x"), "stepback")),
    );
    assert_eq!(
        hosts,
        ["s3.us-gov-west-1.amazonaws.com", "s3.cn-north-1.amazonaws.com.cn", "s3.eusc-de-east-1.amazonaws.eu"]
    );
}
