//! From settings to a running server, and to its orderly end.

use std::net::{SocketAddr, TcpListener};
use std::time::Duration;

use axum::Router;
use axum_server::Handle;
use axum_server::accept::NoDelayAcceptor;
use axum_server::tls_rustls::{RustlsAcceptor, RustlsConfig};
use futures::future::{join, try_join};
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::sleep;

use crate::error::{Error, Result};
use crate::monitor::Log;
use crate::service::users;
use crate::store::{Token, TokenKind, User, sql};
use crate::{App, KeySource, Settings, Tls, executor, http, jobs};

/// Stored HCL is parsed with recursion. Only the pages in use cost memory.
const STACK_SIZE: usize = 64 << 20;
/// For requests that are under way when the server stops.
const LAST_REQUESTS: Duration = Duration::from_secs(20);
/// From a new connection to its first request's headers.
const FIRST_REQUEST: Duration = Duration::from_secs(15);
/// From one request to the next one's headers. Longer than load balancers keep a connection, so that they close it.
const IDLE: Duration = Duration::from_secs(75);

pub(crate) fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    // One may be waiting for SQLite.
    runtime.worker_threads(std::thread::available_parallelism().map_or(2, |cores| cores.get().max(2)));
    runtime.enable_all().thread_stack_size(STACK_SIZE).max_blocking_threads(32);
    let runtime = runtime.build().map_err(Error::internal)?;
    let result = runtime.block_on(work);
    // A bucket that hangs must not keep the process.
    runtime.shutdown_timeout(Duration::from_secs(1));
    result
}

/// Serves until SIGINT or SIGTERM, and then until its runs have ended or a second signal comes.
/// `tell` gets what the operator must see.
pub fn serve(settings: Settings, mut worker: oxisol_worker::Settings, tell: &mut dyn FnMut(&str)) -> Result<()> {
    let _log = Log::start(settings.logs_requests);
    let _lock = settings.storage.lock_folder()?;
    block_on(async {
        let (listener, bound) = bind(settings.listen)?;
        let tls = match &settings.tls {
            Some(tls) => Some(load_tls(tls).await?),
            None => None,
        };
        worker.hidden.extend(settings.tls.iter().map(|tls| tls.key.clone()));
        if let KeySource::File(file) = &settings.storage.key {
            worker.hidden.push(file.clone());
        }
        let app = App::open(settings, bound, executor::refusal(&worker)).await?;
        jobs::end_copied_runs(&app).await?;
        app.refusal_of_runs.iter().for_each(|refusal| tell(refusal));
        let [interrupt, terminate] = [SignalKind::interrupt(), SignalKind::terminate()].map(signal);
        let (mut interrupt, mut terminate) = (interrupt.map_err(Error::internal)?, terminate.map_err(Error::internal)?);
        if app.db.count::<User>(sql!("WHERE is_administrator = 1")).await? == 0 {
            // The links of replicas that start together all work, until one is used.
            if app.settings.storage.database.is_none() {
                app.db.delete_all::<Token>(sql!("WHERE kind = ? AND user_id IS NULL", TokenKind::Invitation)).await?;
            }
            let link = users::invitation(&app.db, &app.url, None).await?;
            tell(&format!("Create the administrator with this link, which works once:\n\n  {link}\n"));
        }
        tell(&format!("Oxisol is serving {} on {bound}.", app.url));

        let handle = Handle::new();
        let two_signals = async {
            for _ in 0..2 {
                tokio::select! {
                    _ = interrupt.recv() => {}
                    _ = terminate.recv() => {}
                }
                app.stop.cancel();
                app.db.news().wake_all();
            }
        };
        let drained = async {
            app.stop.cancelled().await;
            tracing::info!("stopping once the running jobs have ended; a second signal stops at once");
            sleep(app.settings.drain).await;
            Ok(())
        };
        let until_stopped = async {
            let patience = tokio::select! {
                ended = try_join(executor::run(&app, worker), drained) => ended.map(|_| LAST_REQUESTS)?,
                () = two_signals => Duration::ZERO,
                _ = join(jobs::watch_leases(&app), jobs::keep_tidy(&app)) => Duration::ZERO,
            };
            app.db.news().close();
            handle.graceful_shutdown(Some(patience));
            Ok(())
        };
        tokio::try_join!(listen(listener, tls, http::router(&app, http::all_routes()), handle.clone()), until_stopped)?;
        app.db.close().await;
        Ok(())
    })
}

pub(crate) fn bind(address: SocketAddr) -> Result<(TcpListener, SocketAddr)> {
    let bound = TcpListener::bind(address).and_then(|listener| {
        listener.set_nonblocking(true)?;
        listener.local_addr().map(|bound| (listener, bound))
    });
    bound.map_err(|error| Error::internal(format!("Cannot listen on {address}: {error}.")))
}

async fn load_tls(Tls { certificates, key }: &Tls) -> Result<RustlsConfig> {
    let failed =
        |error| Error::internal(format!("Cannot use {} and {}: {error}.", certificates.display(), key.display()));
    RustlsConfig::from_pem_file(certificates, key).await.map_err(failed)
}

pub(crate) async fn listen(
    listener: TcpListener,
    tls: Option<RustlsConfig>,
    router: Router,
    handle: Handle<SocketAddr>,
) -> Result<()> {
    let mut server =
        axum_server::from_tcp(listener).map_err(Error::internal)?.handle(handle).first_request_timeout(FIRST_REQUEST);
    server.http_builder().http1().header_read_timeout(IDLE);
    server.http_builder().http2().keep_alive_interval(IDLE);
    let service = router.into_make_service_with_connect_info::<SocketAddr>();
    let served = match tls {
        Some(tls) => server.acceptor(RustlsAcceptor::new(tls).acceptor(NoDelayAcceptor::new())).serve(service).await,
        None => server.acceptor(NoDelayAcceptor::new()).serve(service).await,
    };
    served.map_err(Error::internal)
}
