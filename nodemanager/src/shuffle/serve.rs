//! The two ways to answer a request. Each connection carries one.

use std::io::{self, Write};
use std::net::TcpStream;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::Duration;

use heddle_common::handover;
use heddle_common::writable::put_vlong;
use heddle_yarn::shuffle::{Refusal, is_whole_head};
use nix::errno::Errno;
use nix::sys::sendfile::sendfile;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, UnixListener};
use tokio::sync::Semaphore;
use tokio::task::{JoinSet, spawn_blocking};
use tokio::time::{sleep, timeout};

use super::outputs::{Authorized, Outputs, Segment};

/// Each holds a thread and a request's open files. Further requests wait their turn.
const MOST_TRANSFERS: usize = 32;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
/// A reducer stops reading while it merges to disk.
const SEND_TIMEOUT: Duration = Duration::from_secs(180);
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

pub async fn over_http(listener: TcpListener, outputs: Arc<Outputs>) {
    let accept = || listener.accept();
    serve_each(accept, |(stream, _), turns| answer_http(stream, outputs.clone(), turns)).await
}

pub async fn by_handover(listener: UnixListener, outputs: Arc<Outputs>) {
    let accept = || listener.accept();
    serve_each(accept, |(stream, _), turns| answer_locally(stream, outputs.clone(), turns)).await
}

async fn serve_each<C, Accept, Answer>(
    accept: impl Fn() -> Accept,
    answer: impl Fn(C, Arc<Semaphore>) -> Answer,
) where
    Accept: Future<Output = io::Result<C>>,
    Answer: Future<Output = io::Result<()>> + Send + 'static,
{
    let turns = Arc::new(Semaphore::new(MOST_TRANSFERS));
    let mut connections = JoinSet::new();
    loop {
        match accept().await {
            Ok(connection) => _ = connections.spawn(answer(connection, turns.clone())),
            Err(error) => {
                tracing::warn!(%error, "cannot accept a shuffle connection");
                sleep(ACCEPT_PAUSE).await;
                continue;
            }
        }
        while let Some(ended) = connections.try_join_next() {
            if let Ok(Err(error)) = ended {
                tracing::debug!(%error, "a shuffle connection failed");
            }
        }
    }
}

async fn answer_http(
    mut stream: tokio::net::TcpStream,
    outputs: Arc<Outputs>,
    turns: Arc<Semaphore>,
) -> io::Result<()> {
    let mut head = Vec::with_capacity(1024);
    let read_head = async {
        while !is_whole_head(&head) && stream.read_buf(&mut head).await? > 0 {}
        io::Result::Ok(())
    };
    timeout(REQUEST_TIMEOUT, read_head).await??;
    let authorized = match outputs.authorize(&head) {
        Ok(authorized) => authorized,
        Err(refusal) => return stream.write_all(&refuse(refusal)).await,
    };
    let _turn = turns.acquire().await;
    let stream = stream.into_std()?;
    spawn_blocking(move || send_segments(stream, &authorized)).await?
}

fn send_segments(mut stream: TcpStream, authorized: &Authorized) -> io::Result<()> {
    stream.set_nonblocking(false)?;
    stream.set_write_timeout(Some(SEND_TIMEOUT))?;
    let segments = match authorized.open() {
        Ok(segments) => segments,
        Err(refusal) => return stream.write_all(&refuse(refusal)),
    };
    let lengths = segments.iter().map(|segment| segment.header.len() as u64 + segment.entry.stored_length);
    stream.write_all(&authorized.reply_head(lengths.fold(0, u64::saturating_add)))?;
    for Segment { header, file, entry } in segments {
        stream.write_all(&header)?;
        let (mut offset, end) = (entry.offset as i64, (entry.offset + entry.stored_length) as i64);
        while let left @ 1.. = end - offset {
            match sendfile(&stream, &file, Some(&mut offset), left as usize) {
                Ok(0) => return Err(io::ErrorKind::UnexpectedEof.into()),
                Ok(_) | Err(Errno::EINTR) => {}
                Err(errno) => return Err(errno.into()),
            }
        }
    }
    Ok(())
}

async fn answer_locally(
    stream: tokio::net::UnixStream,
    outputs: Arc<Outputs>,
    turns: Arc<Semaphore>,
) -> io::Result<()> {
    timeout(REQUEST_TIMEOUT, stream.readable()).await??;
    let _turn = turns.acquire().await;
    let stream = stream.into_std()?;
    spawn_blocking(move || hand_over(&stream, &outputs)).await?
}

fn hand_over(stream: &UnixStream, outputs: &Outputs) -> io::Result<()> {
    stream.set_nonblocking(false)?;
    stream.set_read_timeout(Some(REQUEST_TIMEOUT))?;
    stream.set_write_timeout(Some(REQUEST_TIMEOUT))?;
    let (head, _) = handover::receive(stream)?;
    let (segments, authorized) = match outputs.authorize(&head).and_then(|it| Ok((it.open()?, it))) {
        Ok(granted) => granted,
        Err(refusal) => return handover::send(stream, &refuse(refusal), &[]),
    };
    let mut body = Vec::new();
    for segment in &segments {
        body.extend(&segment.header);
        put_vlong(&mut body, segment.entry.offset as i64);
    }
    let files: Vec<_> = segments.iter().map(|segment| segment.file.as_fd()).collect();
    handover::send(stream, &[authorized.reply_head(body.len() as u64), body].concat(), &files)
}

fn refuse(refusal: Refusal) -> Vec<u8> {
    match refusal {
        Refusal::Unavailable { .. } => tracing::warn!(%refusal, "refused a shuffle request"),
        // Anyone can send these, and must not be able to fill the log.
        Refusal::BadRequest(_) | Refusal::Unauthorized => {
            tracing::debug!(%refusal, "refused a shuffle request")
        }
    }
    refusal.reply()
}
