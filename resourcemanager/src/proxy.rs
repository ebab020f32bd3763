//! `/proxy/APPLICATION`: the way to an application's own pages.
//!
//! Those pages are written by users, so they are served from a port of their own, where a browser gives
//! them none of the REST API's rights. Users also choose the address, so requests go only to this host and
//! to the cluster's nodes, and carry a mark that makes daemons refuse them.

use std::net::{SocketAddr, UdpSocket};
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::{StatusCode, Uri, header};
use axum::response::Response;
use axum::{Extension, Router};
use heddle_common::http::{PROXY_MARK, PROXY_VIEWER, redirect};
use heddle_common::ids::ApplicationId;
use heddle_common::net::Address;
use heddle_common::security::Caller;
use heddle_common::{blocking, describe};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;

use crate::shell::Shell;

/// How long a master has to begin its answer.
const PATIENCE: Duration = Duration::from_secs(60);

const PASSED_HEADERS: [header::HeaderName; 5] = [
    header::ACCEPT,
    header::ACCEPT_ENCODING,
    header::ACCEPT_LANGUAGE,
    header::USER_AGENT,
    header::CONTENT_TYPE,
];

/// Browsers send some of these with every request, and a page's scripts cannot take them out.
const BROWSER_HEADERS: [&str; 4] = ["sec-fetch-site", "accept-language", "origin", "referer"];

type Failure = (StatusCode, String);

pub fn router(shell: Arc<Shell>) -> Router {
    Router::new().route("/proxy/{*path}", axum::routing::get(serve)).with_state(shell)
}

/// What the REST port answers for `/proxy`.
pub async fn redirect_here(State(shell): State<Arc<Shell>>, uri: Uri) -> Response {
    redirect(&format!(
        "http://{}{}",
        shell.fixed.proxy_address,
        uri.path_and_query().map_or("/", |it| it.as_str())
    ))
}

async fn serve(
    State(shell): State<Arc<Shell>>,
    Extension(caller): Extension<Arc<Caller>>,
    request: Request,
) -> Result<Response, Failure> {
    // Spark's pages send a browser that came directly to `/proxy/redirect/APPLICATION`.
    let path = request.uri().path().trim_start_matches("/proxy/").trim_start_matches("redirect/");
    let (id, rest) = path.split_once('/').unwrap_or((path, ""));
    let id: ApplicationId = id.parse().map_err(|error| (StatusCode::BAD_REQUEST, describe(&error)))?;
    let report =
        shell.with(|cluster| cluster.report(id)).map_err(|it| (StatusCode::NOT_FOUND, it.to_string()))?;
    let Some(base) = report.tracking_url else {
        return Ok(redirect(&shell.fixed.page_url(id)));
    };
    let target = target(&base, rest, request.uri().query()).ok_or_else(|| {
        (StatusCode::BAD_GATEWAY, format!("the tracking URL of {id}, {base:?}, is no web address"))
    })?;
    // An application that has ended points at a history server.
    if report.state.is_final() || target.scheme_str() == Some("https") {
        return Ok(redirect(&target.to_string()));
    }
    let address = reachable(&shell, &target).await?;
    let fetched = tokio::time::timeout(PATIENCE, fetch(address, &target, request, &caller.user)).await;
    let fetched = fetched.unwrap_or_else(|elapsed| Err(elapsed.into()));
    fetched.map_err(|error| {
        (StatusCode::BAD_GATEWAY, format!("{target} does not answer: {}", describe(&*error)))
    })
}

/// Masters may leave out the scheme.
fn target(base: &str, rest: &str, query: Option<&str>) -> Option<Uri> {
    let base: Uri =
        if base.contains("://") { base.parse() } else { format!("http://{base}").parse() }.ok()?;
    let scheme = base.scheme_str().filter(|scheme| matches!(*scheme, "http" | "https"))?;
    let path = if rest.is_empty() {
        base.path().to_owned()
    } else {
        format!("{}/{rest}", base.path().trim_end_matches('/'))
    };
    let query = query.or(base.query()).map_or_else(String::new, |query| format!("?{query}"));
    format!("{scheme}://{}{path}{query}", base.authority()?).parse().ok()
}

async fn reachable(shell: &Arc<Shell>, target: &Uri) -> Result<SocketAddr, Failure> {
    let host = target.host().unwrap_or_default().trim_matches(['[', ']']);
    let wanted = Address::new(host, target.port_u16().unwrap_or(80));
    let resolved = blocking(move || wanted.resolve()).await;
    let address =
        resolved.map_err(|error| (StatusCode::BAD_GATEWAY, format!("cannot find {host}: {error}")))?;
    // Only this host's own addresses can be bound.
    if UdpSocket::bind((address.ip(), 0)).is_ok() || shell.with(|cluster| cluster.has_node_at(address.ip())) {
        return Ok(address);
    }
    Err((StatusCode::FORBIDDEN, format!("{host} is not part of this cluster; open {target} directly")))
}

async fn fetch(
    address: SocketAddr,
    target: &Uri,
    original: Request,
    user: &str,
) -> Result<Response, Box<dyn std::error::Error + Send + Sync>> {
    let mut request = Request::builder()
        .method(original.method())
        .uri(target.path_and_query().map_or("/", |path| path.as_str()))
        .header(header::HOST, target.authority().map_or("", |authority| authority.as_str()))
        .header(PROXY_MARK, "1");
    // Masters' pages learn from this cookie who is looking.
    if user.chars().all(|it| it.is_ascii_alphanumeric() || "._-@".contains(it)) {
        request = request.header(header::COOKIE, format!("proxy-user={user}"));
    }
    // All applications' pages share this origin, so one could read another's secrets in its viewer's name.
    if !BROWSER_HEADERS.iter().any(|name| original.headers().contains_key(*name)) {
        request = request.header(PROXY_VIEWER, user.as_bytes());
    }
    for (name, value) in original.headers().iter().filter(|(name, _)| PASSED_HEADERS.contains(name)) {
        request = request.header(name, value);
    }
    let request = request.body(Body::empty())?;
    let stream = TokioIo::new(TcpStream::connect(address).await?);
    let (mut sender, connection) = hyper::client::conn::http1::handshake(stream).await?;
    tokio::spawn(connection);
    let mut response = sender.send_request(request).await?.map(Body::new);
    // Cookies know no ports, so a page's would reach the daemons' too.
    for name in [header::CONNECTION, header::TRANSFER_ENCODING, header::SET_COOKIE] {
        response.headers_mut().remove(name);
    }
    *response.version_mut() = original.version();
    Ok(response)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rest_of_the_path_goes_below_the_tracking_url() {
        let joined = |base, rest, query| target(base, rest, query).map(|uri| uri.to_string());
        assert_eq!(joined("am:4040", "jobs/", Some("id=1")).unwrap(), "http://am:4040/jobs/?id=1");
        assert_eq!(joined("https://am/ui/?a=b", "", None).unwrap(), "https://am/ui/?a=b");
        assert_eq!(joined("javascript://alert", "", None), None);
    }
}
