//! The app and the API over TCP. No port is open until the user asks for one.

mod app;
mod keyring;
pub mod push;
mod site;

use std::io::ErrorKind;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::extract::ConnectInfo;
use axum::{Extension, Router, middleware};
use cotter_api::{Code, Front, Invitation, Problem, Serving};
use cotter_session::Home;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
pub use keyring::{Keyring, Limits, random_word};
use site::Site;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_util::sync::{CancellationToken, DropGuard};
use tower_http::CompressionLevel;
use tower_http::compression::CompressionLayer;
use tower_layer::Layer;

use crate::http::{self, Peer};
use crate::{Daemon, Result, locked};

const USUAL: SocketAddr = SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), 7411);
const MOST_CONNECTIONS: usize = 512;
/// For a handshake or a request's head, and so also between two requests.
const PATIENCE: Duration = Duration::from_secs(30);
const FULL: &str = r#"{"error":"too_many","message":"cotter has 512 connections open; close some, and try again"}"#;

pub struct Web {
    pub keyring: Keyring,
    /// An error says why it is not served.
    door: Mutex<Option<Result<Door>>>,
}

struct Door {
    site: Arc<Site>,
    listener: Arc<TcpListener>,
    /// Closes every connection.
    _open: DropGuard,
}

/// It lives as long as its socket, also where that has become a WebSocket.
pub struct Connection {
    pub closing: CancellationToken,
    _place: OwnedSemaphorePermit,
}

fn acceptor(cert: &Path, key: &Path) -> Result<TlsAcceptor> {
    let unsound = |file: &Path, what: &str, error: &dyn std::error::Error| {
        Problem::new(Code::Invalid, format!("cannot read {} as {what}: {error}", file.display()))
    };
    let chain = CertificateDer::pem_file_iter(cert).and_then(Iterator::collect);
    let chain = chain.map_err(|error| unsound(cert, "a certificate in PEM", &error))?;
    let secret = PrivateKeyDer::from_pem_file(key)
        .map_err(|error| unsound(key, "an unencrypted key in PEM", &error))?;
    let builder = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into())
        .with_safe_default_protocol_versions();
    let config =
        builder.and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, secret));
    Ok(Arc::new(config.map_err(|error| unsound(cert, "the certificate of that key", &error))?)
        .into())
}

fn bind(address: SocketAddr) -> std::io::Result<Arc<TcpListener>> {
    let listener = std::net::TcpListener::bind(address)?;
    listener.set_nonblocking(true)?;
    TcpListener::from_std(listener).map(Arc::new)
}

impl Web {
    pub fn new(home: Home) -> Arc<Self> {
        Arc::new(Self { keyring: Keyring::open(home), door: Mutex::default() })
    }

    /// As it was before the last daemon went.
    pub fn resume(&self, daemon: &Arc<Daemon>) {
        let serving = self.keyring.read(|stored| stored.serving.clone()).transpose();
        if let Some(Err(problem)) = serving.map(|serving| self.start(daemon, serving?)) {
            crate::log(&problem);
            *locked(&self.door) = Some(Err(problem));
        }
    }

    /// If it fails, all stays as it was.
    pub fn start(&self, daemon: &Arc<Daemon>, asked: Serving) -> Result<()> {
        let before = self.keyring.read(|stored| stored.serving.clone())?.unwrap_or_default();
        let mut door = locked(&self.door);
        let open = door.as_ref().and_then(|door| door.as_ref().ok());
        let Serving { listen, front } = match asked {
            Serving { listen: None, front: None } if open.is_some() => return Ok(()),
            Serving { listen: None, front: None } => before,
            // Devices are logged in to one origin, so the port is kept.
            Serving { listen, front } => Serving { listen: listen.or(before.listen), front },
        };
        let wanted = listen.unwrap_or(USUAL);
        Site::new(wanted, front.as_ref())?;
        let tls = match &front {
            Some(Front::Tls { cert, key, .. }) => Some(acceptor(cert, key)?),
            _ => None,
        };
        let kept =
            open.filter(|door| door.site.address == wanted).map(|door| door.listener.clone());
        let listener = match kept.map_or_else(|| bind(wanted), Ok) {
            Err(error) if error.kind() == ErrorKind::AddrInUse && listen.is_none() => {
                bind(SocketAddr::new(USUAL.ip(), 0))
            }
            bound => bound,
        };
        let listener = listener.map_err(|error| {
            Problem::new(Code::Conflict, format!("cannot listen on {wanted}: {error}; give another with --listen, or run `cotter web stop` first"))
        })?;
        let site = Arc::new(Site::new(listener.local_addr()?, front.as_ref())?);
        self.keyring.change(|stored| {
            Ok(stored.serving.replace(Serving { listen: Some(site.address), front }))
        })?;

        let router = http::router(daemon.clone())
            .fallback(app::file)
            .layer(CompressionLayer::new().quality(CompressionLevel::Precise(2)))
            .layer(middleware::from_fn_with_state(site.clone(), app::screen));
        let closing = CancellationToken::new();
        tokio::spawn(closing.clone().run_until_cancelled_owned(accept(
            listener.clone(),
            tls,
            router,
            closing.clone(),
        )));
        *door = Some(Ok(Door { site, listener, _open: closing.drop_guard() }));
        Ok(())
    }

    pub fn stop(&self) -> Result<()> {
        self.keyring.change(|stored| Ok(stored.serving.take()))?;
        *locked(&self.door) = None;
        Ok(())
    }

    pub fn status(&self) -> cotter_api::Web {
        match &*locked(&self.door) {
            Some(Ok(Door { site, .. })) => cotter_api::Web {
                url: Some(site.origin.clone()),
                listen: Some(site.address),
                problem: None,
            },
            Some(Err(problem)) => {
                cotter_api::Web { problem: Some(problem.message.clone()), ..Default::default() }
            }
            None => cotter_api::Web::default(),
        }
    }

    pub fn invite(&self) -> Result<Invitation> {
        let url = self.status().url.ok_or_else(|| {
            Problem::new(Code::Conflict, "the web app is not served; `cotter web` starts it")
        })?;
        let (code, expires_at) = self.keyring.invite()?;
        // A fragment reaches no server, so no log and no referrer has it.
        let login_url = format!("{url}/#login={code}");
        let picture =
            qrcode::QrCode::new(&login_url).map_err(|error| Problem::new(Code::Failed, error))?;
        let qr = picture.render().quiet_zone(false).light_color('.').dark_color('#').build();
        Ok(Invitation {
            url,
            login_url,
            code,
            expires_at,
            qr: qr.lines().map(Into::into).collect(),
        })
    }
}

async fn accept(
    listener: Arc<TcpListener>,
    tls: Option<TlsAcceptor>,
    router: Router,
    closing: CancellationToken,
) {
    let places = Arc::new(Semaphore::new(MOST_CONNECTIONS));
    loop {
        let Ok((socket, _)) = listener.accept().await else {
            // It has run out of descriptors.
            sleep(Duration::from_millis(100)).await;
            continue;
        };
        let connection = places
            .clone()
            .try_acquire_owned()
            .ok()
            .map(|_place| Connection { closing: closing.clone(), _place });
        tokio::spawn(closing.clone().run_until_cancelled_owned(greet(
            socket,
            tls.clone(),
            router.clone(),
            connection,
        )));
    }
}

async fn greet(
    socket: TcpStream,
    tls: Option<TlsAcceptor>,
    router: Router,
    connection: Option<Connection>,
) -> Option<()> {
    let patience = if connection.is_some() { PATIENCE } else { Duration::from_secs(1) };
    socket.set_nodelay(true).ok()?;
    match tls {
        Some(tls) => {
            serve(timeout(patience, tls.accept(socket)).await.ok()?.ok()?, router, connection).await
        }
        None => serve(socket, router, connection).await,
    }
}

async fn serve(
    mut socket: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    router: Router,
    connection: Option<Connection>,
) -> Option<()> {
    let Some(connection) = connection else {
        let head = format!(
            "HTTP/1.1 503 Service Unavailable\r\nretry-after: 5\r\nconnection: close\r\ncontent-length: {}",
            FULL.len()
        );
        socket.write_all(format!("{head}\r\n\r\n{FULL}").as_bytes()).await.ok()?;
        // To close with its request unread would reset the connection, and lose the answer.
        return timeout(Duration::from_secs(1), socket.read(&mut [0; 4096])).await.ok().map(drop);
    };
    let service = Extension(ConnectInfo(Peer::Network(Arc::new(connection)))).layer(router);
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(PATIENCE);
    builder
        .serve_connection(TokioIo::new(socket), TowerToHyperService::new(service))
        .with_upgrades()
        .await
        .ok()
}
