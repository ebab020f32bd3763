use std::io::{Read, Write};
use std::time::Duration;

use tokio::runtime::Runtime;
use tokio::sync::Notify;

use super::*;
use crate::Config;
use crate::net::{Address, Dialer, listen};
use crate::proto::UserInformation as Text;
use crate::security::{SecretKey, Token};

crate::rpc_methods! { "test.Protocol";
    WHO_AM_I = "whoAmI": Text => Text;
    WAIT = "wait": Text => Text;
    WAKE = "wake": Text => Text;
    PANIC = "panic": Text => Text;
    UNSERVED = "unserved": Text => Text;
}

struct Signer(SecretKey);

impl TokenVerifier for Signer {
    fn verify(&self, identifier: &[u8]) -> Result<TokenGrant, RemoteError> {
        Ok(TokenGrant { user: String::from_utf8_lossy(identifier).into(), password: self.0.sign(identifier) })
    }
}

fn key() -> SecretKey {
    SecretKey::from_bytes("key")
}

/// The server stops when the runtime is dropped.
fn start(port: u16) -> (Runtime, Address) {
    let runtime = Runtime::new().unwrap();
    let listener = runtime.block_on(listen(&Address::new("127.0.0.1", port), "test")).unwrap();
    let address = listener.local_addr().unwrap().into();
    let router = Router::new(Arc::new(Notify::new()))
        .route(&WHO_AM_I, async |_, call: Call, _| {
            Ok(Text { effective_user: Some(call.caller.user.clone()) })
        })
        .route(&WAIT, async |signal: Arc<Notify>, _, text| {
            signal.notified().await;
            Ok(text)
        })
        .route(&WAKE, async |signal: Arc<Notify>, _, text| {
            signal.notify_one();
            Ok(text)
        })
        .route(&PANIC, async |_, _, _| panic!("a bug"))
        .tokens(Arc::new(Signer(key())));
    runtime.spawn(router.serve(listener));
    (runtime, address)
}

fn client(address: &Address, identity: Identity) -> Client {
    Client::new(address.clone(), identity, Dialer::from_config(&Config::new()).unwrap())
}

fn who_am_i(client: &Client) -> Result<String, CallError> {
    Ok(client.call(&WHO_AM_I, &Text::default())?.effective_user.unwrap())
}

#[test]
fn a_token_names_its_holder_and_a_wrong_password_is_refused() {
    let (_server, address) = start(0);
    let token = Token { identifier: b"ann".into(), password: key().sign(b"ann"), ..Token::default() };
    assert_eq!(who_am_i(&client(&address, Identity::Token(token.clone()))).unwrap(), "ann");
    let forged = client(&address, Identity::Token(Token { identifier: b"root".into(), ..token }));
    assert!(who_am_i(&forged).unwrap_err().is_class(RemoteError::INVALID_TOKEN));
}

#[test]
fn a_failed_call_leaves_the_client_usable() {
    let (_server, address) = start(0);
    let client = client(&address, Identity::User("etl".into()));
    assert!(client.call(&UNSERVED, &Text::default()).unwrap_err().is_no_such_method());
    assert!(client.call(&PANIC, &Text::default()).unwrap_err().is_class(RemoteError::SERVER_FAULT));
    assert!(
        client
            .call_with_timeout(&WAIT, &Text::default(), Duration::from_millis(10))
            .unwrap_err()
            .is_transient()
    );
    assert_eq!(who_am_i(&client).unwrap(), "etl");
}

#[test]
fn a_long_poll_holds_up_no_other_call() {
    let (_server, address) = start(0);
    let client = client(&address, Identity::current());
    let large = Text { effective_user: Some("x".repeat(1 << 20)) };
    std::thread::scope(|scope| {
        scope.spawn(|| assert_eq!(client.call(&WAIT, &large).unwrap(), large));
        client.call(&WAKE, &Text::default()).unwrap();
    });
}

#[test]
fn a_client_outlives_its_server() {
    let (server, address) = start(0);
    let client = client(&address, Identity::User("etl".into()));
    who_am_i(&client).unwrap();
    drop(server);
    assert!(matches!(who_am_i(&client), Err(CallError::Connect { .. })));
    let _server = start(address.port);
    assert_eq!(who_am_i(&client).unwrap(), "etl");
}

#[test]
fn garbage_ends_only_its_own_connection() {
    let (_server, address) = start(0);
    for garbage in
        [&b"GET / HTTP/1.1\r\n\r\n"[..], b"hrpc\x09\0\0\xff\xff\xff\xff", b"hrpc\x09\0\xdf\0\0\0\x01\xff"]
    {
        let mut stream = std::net::TcpStream::connect(address.resolve().unwrap()).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(20))).unwrap();
        stream.write_all(garbage).unwrap();
        stream.read_to_end(&mut Vec::new()).unwrap();
    }
    assert!(who_am_i(&client(&address, Identity::current())).is_ok());
}
