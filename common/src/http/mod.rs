//! The checks in front of every HTTP server, and the forms of their answers.

pub mod html;
pub mod json;
mod parameters;

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use axum::extract::connect_info::Connected;
use axum::extract::{ConnectInfo, Query, Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, Method, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::serve::IncomingStream;
use axum::{Json, Router};
use tokio::net::TcpListener;

pub use self::parameters::Parameters;
use crate::security::Caller;

/// The header with which a proxy marks its requests. Their socket is the proxy's, so a daemon that
/// served them would lend its owner's identity to whoever chose the address.
pub const PROXY_MARK: &str = "heddle-proxied";
/// The header in which a proxy names the user whom it has verified. It names none for a browser.
pub const PROXY_VIEWER: &str = "heddle-viewer";

#[derive(Clone, Copy, PartialEq)]
enum Server {
    Daemon,
    Application,
}

#[derive(Clone)]
struct Ends {
    local: Option<SocketAddr>,
    peer: SocketAddr,
}

impl Connected<IncomingStream<'_, TcpListener>> for Ends {
    fn connect_info(stream: IncomingStream<'_, TcpListener>) -> Self {
        Self { local: stream.io().local_addr().ok(), peer: *stream.remote_addr() }
    }
}

/// Serves `router` to verified callers, whom handlers receive as `Extension<Arc<Caller>>`.
pub async fn serve(listener: TcpListener, router: Router) -> io::Result<()> {
    serve_as(Server::Daemon, listener, router).await
}

/// Like [`serve`], but also answers the web proxy's `GET`s. One that is made for nobody in particular has no
/// `Caller`, and must be shown only what every user may see.
pub async fn serve_application(listener: TcpListener, router: Router) -> io::Result<()> {
    serve_as(Server::Application, listener, router).await
}

async fn serve_as(server: Server, listener: TcpListener, router: Router) -> io::Result<()> {
    let guarded = router.layer(middleware::from_fn_with_state(server, admit));
    axum::serve(listener, guarded.into_make_service_with_connect_info::<Ends>()).await
}

async fn admit(
    State(server): State<Server>,
    ConnectInfo(ends): ConnectInfo<Ends>,
    Query(query): Query<HashMap<String, String>>,
    mut request: Request,
    next: Next,
) -> Response {
    match identify(server, &ends, &request, query.get("user.name").map(String::as_str)) {
        Ok(caller) => {
            if let Some(caller) = caller {
                request.extensions_mut().insert(Arc::new(caller));
            }
            next.run(request).await
        }
        Err(reason) => (StatusCode::FORBIDDEN, reason + "\n").into_response(),
    }
}

fn identify(
    server: Server,
    ends: &Ends,
    request: &Request,
    claimed: Option<&str>,
) -> Result<Option<Caller>, String> {
    let headers = request.headers();
    check_site(headers)?;
    let local = ends.local.ok_or("the connection has closed")?;
    let caller = |claimed| Caller::of_socket(local, ends.peer, claimed).map_err(|error| error.message);
    if !headers.contains_key(PROXY_MARK) {
        return caller(claimed).map(Some);
    }
    if server == Server::Daemon || request.method() != Method::GET {
        return Err("daemons do not answer through the web proxy; call this address directly".to_owned());
    }
    // The socket is the proxy's, so neither its owner nor `user.name` says who is asking.
    let viewer = headers.get(PROXY_VIEWER).and_then(|name| str::from_utf8(name.as_bytes()).ok());
    let is_believed = caller(None)?.is_trusted;
    viewer.filter(|name| is_believed && !name.is_empty()).map(|name| caller(Some(name))).transpose()
}

/// A browser's socket belongs to its user, so a page from elsewhere must not be able to call through it:
/// neither across origins nor by pointing a name of its own at this host.
fn check_site(headers: &HeaderMap) -> Result<(), String> {
    let text = |name| headers.get(name).map(|value| String::from_utf8_lossy(value.as_bytes()));
    let host = text(header::HOST).unwrap_or_default();
    if !host.parse::<Authority>().is_ok_and(|authority| is_own_name(authority.host())) {
        return Err(format!("the Host header {host:?} is not this machine's name; use its address"));
    }
    match text(header::ORIGIN) {
        Some(origin) if origin.strip_prefix("http://") != Some(&host) => {
            Err(format!("pages from {origin:?} may not call this server"))
        }
        _ => Ok(()),
    }
}

/// A refusal, which is answered with the `RemoteException` body of YARN's REST APIs.
#[derive(Debug)]
pub enum RestError {
    BadRequest(String),
    Forbidden(String),
    NotFound(String),
    Unavailable(String),
}

impl IntoResponse for RestError {
    fn into_response(self) -> Response {
        let (status, package, exception, message) = match self {
            Self::BadRequest(message) => (StatusCode::BAD_REQUEST, "webapp", "BadRequestException", message),
            Self::Forbidden(message) => (StatusCode::FORBIDDEN, "webapp", "ForbiddenException", message),
            Self::NotFound(message) => (StatusCode::NOT_FOUND, "webapp", "NotFoundException", message),
            Self::Unavailable(message) => {
                (StatusCode::SERVICE_UNAVAILABLE, "exceptions", "YarnException", message)
            }
        };
        let class = format!("org.apache.hadoop.yarn.{package}.{exception}");
        let fields = [("exception", exception), ("message", &message), ("javaClassName", &class)];
        (status, Json(BTreeMap::from([("RemoteException", BTreeMap::from(fields))]))).into_response()
    }
}

pub fn redirect(location: &str) -> Response {
    (StatusCode::FOUND, [(header::LOCATION, location)]).into_response()
}

fn is_own_name(host: &str) -> bool {
    host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
        || host.eq_ignore_ascii_case("localhost")
        || nix::unistd::gethostname().is_ok_and(|name| name.eq_ignore_ascii_case(host))
}

#[cfg(test)]
mod tests {
    use axum::Extension;
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    use super::*;

    #[tokio::test]
    async fn local_callers_get_in_and_foreign_pages_do_not() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let whoami = axum::routing::get(async |caller: Extension<Arc<Caller>>| caller.user.clone());
        tokio::spawn(serve(listener, Router::new().route("/", whoami)));

        for (headers, status) in [
            ("Host: localhost:1", "200"),
            ("Host: [::1]:1\r\nOrigin: http://[::1]:1", "200"),
            ("Host: rebound.example:1", "403"),
            ("Host: localhost:1\r\nOrigin: http://other.example", "403"),
            ("Host: localhost:1\r\nOrigin: null", "403"),
            ("Host: localhost:1\r\nHeddle-Proxied: 1", "403"),
        ] {
            let mut stream = tokio::net::TcpStream::connect(address).await.unwrap();
            let request = format!("GET /?user.name=etl HTTP/1.1\r\n{headers}\r\nConnection: close\r\n\r\n");
            stream.write_all(request.as_bytes()).await.unwrap();
            let mut response = String::new();
            stream.read_to_string(&mut response).await.unwrap();
            assert!(response.starts_with(&format!("HTTP/1.1 {status}")), "{headers}: {response}");
            assert_eq!(response.ends_with("\r\netl"), status == "200");
        }
    }
}
