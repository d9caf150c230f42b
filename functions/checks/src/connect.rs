//! Opens a connection to an address that has been vetted.

use std::net::SocketAddr;

use stepback_model::destination::{Destination, Loopback};
use stepback_model::error::Result;
use tokio::net::{TcpStream, lookup_host};

/// Connects, or says why that failed. The outer error is for an address that a check may not connect to.
///
/// The name is resolved once, so DNS cannot give another answer between the vetting and the connection. No proxy is
/// used, since a proxy would resolve the name again.
pub async fn connect(destination: &Destination, loopback: Loopback) -> Result<Result<TcpStream, String>> {
    let Destination { host, port } = destination;
    let addresses: Vec<SocketAddr> = match destination.address() {
        Some(address) => vec![(address, *port).into()],
        None => match lookup_host((host.to_string(), *port)).await {
            Ok(addresses) => addresses.collect(),
            Err(error) => return Ok(Err(format!("`{host}` does not resolve ({error})"))),
        },
    };
    addresses.iter().try_for_each(|address| destination.vet(address.ip(), loopback))?;
    let stream = TcpStream::connect(addresses.as_slice()).await;
    Ok(stream.map_err(|error| format!("no connection to `{host}:{port}` opened ({error})")))
}
