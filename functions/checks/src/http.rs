//! Asks for a URL on a new connection, and judges the answer.

use std::error::Error;
use std::io;
use std::pin::pin;
use std::sync::{Arc, LazyLock};

use futures::future::{Either, select};
use http_body_util::{BodyExt, Empty};
use hyper::body::{Bytes, Incoming};
use hyper::header::{ACCEPT, ACCEPT_ENCODING, CONNECTION, HOST, LOCATION, USER_AGENT};
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use stepback_core::APP_NAME;
use stepback_model::destination::{Destination, Loopback};
use stepback_model::error::Result;
use stepback_model::request::Check;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tokio_rustls::rustls::pki_types::ServerName;
use tokio_rustls::rustls::{self, ClientConfig, RootCertStore};
use url::{Position, Url};

use crate::connect::connect;
use crate::finding::{Finding, excerpt};

const MOST_REDIRECTS: usize = 5;
const LONGEST_BODY_BYTES: usize = 1 << 20;
/// Enough of a body for the excerpt that a failure shows.
const EXCERPT_BYTES: usize = 1024;

/// What has arrived of an answer. The caller keeps it, so that it can still judge an answer whose body never ends.
#[derive(Default)]
pub struct Answer {
    pub status: Option<u16>,
    pub body: Vec<u8>,
    /// Where the last redirect has led.
    pub redirected_to: Option<Url>,
}

impl Answer {
    /// Whether it passes the check. It gives `None` if not even the status has arrived.
    pub fn judge(&self, check: &Check) -> Option<Finding> {
        let status = self.status?;
        let lack = match &check.contains {
            _ if !check.accepts(status) => "",
            Some(text) if !holds(&self.body, text) => " without that text",
            _ => return Some(Ok(())),
        };
        let from = self
            .redirected_to
            .as_ref()
            .map(|url| format!("after a redirect to {}, ", excerpt(url.as_str().as_bytes())));
        let body =
            if self.body.is_empty() { "an empty body".into() } else { format!("the body {}", excerpt(&self.body)) };
        Some(Err(format!("{}it answered {status}{lack}, with {body}", from.unwrap_or_default())))
    }
}

fn holds(body: &[u8], text: &str) -> bool {
    text.is_empty() || body.windows(text.len()).any(|window| window == text.as_bytes())
}

/// Fills in `answer`, or says why there is none. The outer error is for an address that a check may not connect to.
pub async fn get(check: &Check, mut url: Url, loopback: Loopback, answer: &mut Answer) -> Result<Finding> {
    for _ in 0..=MOST_REDIRECTS {
        let Ok(destination) = Destination::of_url(&url) else {
            return Ok(Err("it redirects to a URL that has a user or a password, or is not HTTP".into()));
        };
        let stream = match connect(&destination, loopback).await? {
            Ok(stream) => stream,
            Err(why) => return Ok(Err(why)),
        };
        let location = if url.scheme() == "https" {
            match secure(stream, &destination).await {
                Ok(stream) => exchange(stream, check, &url, answer).await,
                Err(error) => return Ok(Err(format!("TLS with `{}` failed ({})", destination.host, causes(&error)))),
            }
        } else {
            exchange(stream, check, &url, answer).await
        };
        match location {
            Ok(Some(next)) => (answer.redirected_to, url) = (Some(next.clone()), next),
            Ok(None) => return Ok(Ok(())),
            Err(error) => return Ok(Err(format!("it gave no HTTP answer ({})", causes(&*error)))),
        }
    }
    Ok(Err(format!("it redirects more than {MOST_REDIRECTS} times")))
}

/// Trusts the system's roots, or those that `SSL_CERT_FILE` or `SSL_CERT_DIR` names.
static TLS: LazyLock<Result<TlsConnector, rustls::Error>> = LazyLock::new(|| {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    let builder = ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
    let mut config = builder.with_safe_default_protocol_versions()?.with_root_certificates(roots).with_no_client_auth();
    // A resumed session would skip the certificate, which may be what the change has broken.
    config.resumption = rustls::client::Resumption::disabled();
    Ok(Arc::new(config).into())
});

async fn secure(stream: TcpStream, destination: &Destination) -> io::Result<TlsStream<TcpStream>> {
    let name = match destination.address() {
        Some(address) => ServerName::from(address),
        None => ServerName::try_from(destination.host.to_string()).map_err(io::Error::other)?,
    };
    TLS.clone().map_err(io::Error::other)?.connect(name, stream).await
}

/// Sends the request. It gives where a redirect leads, or else reads the answer.
async fn exchange(
    stream: impl AsyncRead + AsyncWrite + Unpin + 'static,
    check: &Check,
    url: &Url,
    answer: &mut Answer,
) -> Result<Option<Url>, Box<dyn Error>> {
    let request = Request::get(&url[Position::BeforePath..Position::AfterQuery])
        .header(HOST, &url[Position::BeforeHost..Position::AfterPort])
        .header(USER_AGENT, APP_NAME)
        .header(ACCEPT, "*/*")
        .header(ACCEPT_ENCODING, "identity")
        .header(CONNECTION, "close")
        .body(Empty::<Bytes>::new())?;
    let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
    let reading = pin!(async {
        let response = sender.send_request(request).await?;
        let next = redirect(check, url, &response);
        if next.is_none() {
            read(check, response, answer).await;
        }
        Ok::<_, Box<dyn Error>>(next)
    });
    // The connection is driven here and not in a task of its own, so that it closes when the try ends.
    match select(reading, Box::pin(connection)).await {
        Either::Left((result, _)) => result,
        Either::Right((_, reading)) => reading.await,
    }
}

/// A redirect is followed, unless it is the answer that the check wants.
fn redirect(check: &Check, url: &Url, response: &Response<Incoming>) -> Option<Url> {
    let status = response.status().as_u16();
    let is_followed = matches!(status, 301..=303 | 307 | 308) && !check.accepts(status);
    url.join(&String::from_utf8_lossy(response.headers().get(LOCATION).filter(|_| is_followed)?.as_bytes())).ok()
}

/// Reads only as much of the body as the verdict needs. A body that breaks off is judged by what has arrived.
async fn read(check: &Check, response: Response<Incoming>, answer: &mut Answer) {
    let status = response.status().as_u16();
    answer.status = Some(status);
    let (most, wanted) = match &check.contains {
        _ if !check.accepts(status) => (EXCERPT_BYTES, None),
        Some(text) => (LONGEST_BODY_BYTES, Some(text)),
        None => return,
    };
    let (mut incoming, body) = (response.into_body(), &mut answer.body);
    while body.len() < most
        && let Some(Ok(frame)) = incoming.frame().await
    {
        let (data, known) = (frame.into_data().unwrap_or_default(), body.len());
        body.extend_from_slice(&data[..data.len().min(most - known)]);
        if wanted.is_some_and(|text| holds(&body[known.saturating_sub(text.len())..], text)) {
            break;
        }
    }
}

fn causes(error: &(dyn Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |&error| error.source());
    // A certificate's names are the server's own text.
    excerpt(Vec::from_iter(chain.map(ToString::to_string)).join(": ").as_bytes())
}
