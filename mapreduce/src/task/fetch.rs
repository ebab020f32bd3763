//! Fetches a reducer's segment of every map's output.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use heddle_common::net::Address;
use heddle_common::writable::get_vlong;
use heddle_common::{Backoff, describe, handover};
use heddle_yarn::shuffle::{self, IndexEntry, Request, SegmentHeader};

use super::Task;
use super::error::Fault;
use super::inbox::{Inbox, Undelivered};
use crate::counters::{FAILED_SHUFFLES, REDUCE_SHUFFLE_BYTES, SHUFFLED_MAPS};
use crate::{Counters, Job, MapOutputEvent, TaskAttemptId};

/// The share of a reducer's progress that fetching makes up, as in Hadoop.
pub const FETCH_SHARE: f32 = 1.0 / 3.0;
const TRIES: u32 = 4;
const SOCKET_TIMEOUT: Duration = Duration::from_secs(60);

/// Returns once each of the job's `maps` maps has been fetched exactly once.
pub fn fetch_all<J: Job>(task: Task, maps: u32, inbox: &mut Inbox<J>) -> Result<Counters, Fault> {
    let mut fetcher =
        Fetcher { task, inbox, fetched: vec![false; maps as usize], count: 0, counters: Counters::new() };
    let mut seen = 0;
    while fetcher.count < maps {
        let events = task.link.map_outputs(seen).map_err(Fault::Link)?;
        seen += events.len();
        for (server, attempts) in fetcher.wanted_by_server(events) {
            fetcher.fetch_from(server.as_ref(), &attempts)?;
        }
    }
    fetcher.counters.add_framework(SHUFFLED_MAPS, maps.into());
    Ok(fetcher.counters)
}

struct Fetcher<'a, 'b, J> {
    task: Task<'a>,
    inbox: &'a mut Inbox<'b, J>,
    /// By map.
    fetched: Vec<bool>,
    count: u32,
    counters: Counters,
}

impl<J: Job> Fetcher<'_, '_, J> {
    fn is_wanted(&self, attempt: TaskAttemptId) -> bool {
        self.fetched.get(attempt.task.index as usize) == Some(&false)
    }

    fn wanted_by_server(&self, events: Vec<MapOutputEvent>) -> BTreeMap<Option<Address>, Vec<TaskAttemptId>> {
        let latest: BTreeMap<_, _> =
            events.into_iter().map(|event| (event.attempt.task.index, event)).collect();
        let mut by_server = BTreeMap::<_, Vec<_>>::new();
        for event in latest.into_values().filter(|event| self.is_wanted(event.attempt)) {
            by_server.entry(event.shuffle).or_default().push(event.attempt);
        }
        by_server
    }

    /// Fetches what it can, and reports the rest to the master.
    fn fetch_from(&mut self, server: Option<&Address>, attempts: &[TaskAttemptId]) -> Result<(), Fault> {
        let mut backoff = Backoff::new(Duration::from_millis(10), Duration::from_secs(1));
        let mut wanted = attempts.to_vec();
        for round in 0..TRIES {
            if round > 0 {
                std::thread::sleep(backoff.next_delay());
            }
            // One missing output fails its whole request, so retries ask for one at a time.
            for batch in wanted.chunks(if round == 0 { shuffle::MOST_MAPS } else { 1 }) {
                let error = match self.fetch(server, batch) {
                    Ok(()) => continue,
                    Err(Undelivered::Inbox(error)) => return self.task.on_local_disk(Err(error)),
                    Err(Undelivered::Source(error)) => error,
                };
                let place = server.map_or_else(|| "this container".to_owned(), Address::to_string);
                eprintln!("cannot fetch the output of {} from {place}: {}", batch[0], describe(&error));
                self.counters.add_framework(FAILED_SHUFFLES, 1);
                if is_unreachable(&error) {
                    break;
                }
            }
            wanted.retain(|&attempt| self.is_wanted(attempt));
            if wanted.is_empty() {
                break;
            }
        }
        wanted.into_iter().for_each(|attempt| self.task.link.fetch_failed(attempt));
        Ok(())
    }

    fn fetch(&mut self, server: Option<&Address>, attempts: &[TaskAttemptId]) -> Result<(), Undelivered> {
        let Some(server) = server else {
            return attempts.iter().try_for_each(|&attempt| self.open_own(attempt));
        };
        let environment = &self.task.container.environment;
        let (maps, reduce) =
            (attempts.iter().map(ToString::to_string).collect(), self.task.attempt.task.index);
        let request = Request::new(environment.job.0, reduce, maps, server.port, &environment.shuffle_secret);
        // A stock NodeManager hands over no files, so even on this node it may take HTTP.
        match (server.host == environment.host).then(|| handover::connect(server)) {
            Some(Ok(stream)) => self.take_files(&stream, server, &request, attempts),
            _ => self.download(server, &request, attempts),
        }
    }

    fn open_own(&mut self, attempt: TaskAttemptId) -> Result<(), Undelivered> {
        let dir = Task { attempt, ..self.task }.local_dir().join(shuffle::output_dir(&attempt.to_string()));
        let entry =
            IndexEntry::find(&fs::read(dir.join(shuffle::INDEX_FILE))?, self.task.attempt.task.index)?;
        self.inbox.add_file(&File::open(dir.join(shuffle::DATA_FILE))?, entry)?;
        self.note_fetched(attempt, entry.stored_length);
        Ok(())
    }

    fn take_files(
        &mut self,
        stream: &UnixStream,
        server: &Address,
        request: &Request,
        attempts: &[TaskAttemptId],
    ) -> Result<(), Undelivered> {
        handover::send(stream, &request.head(server), &[])?;
        let (reply, files) = handover::receive(stream)?;
        let mut body = request.check_reply(&reply, &self.task.container.environment.shuffle_secret)?;
        for (&attempt, file) in attempts.iter().zip(files) {
            let SegmentHeader { stored_length, raw_length, .. } = read_header(&mut body, request, attempt)?;
            let offset = get_vlong(&mut body)? as u64;
            self.inbox.add_file(&File::from(file), IndexEntry { offset, raw_length, stored_length })?;
            self.note_fetched(attempt, stored_length);
        }
        Ok(())
    }

    fn download(
        &mut self,
        server: &Address,
        request: &Request,
        attempts: &[TaskAttemptId],
    ) -> Result<(), Undelivered> {
        let mut stream = self.task.container.dialer.connect(server)?;
        stream.set_read_timeout(Some(SOCKET_TIMEOUT))?;
        stream.write_all(&request.head(server))?;
        let mut reply = BufReader::new(stream);
        let mut head = Vec::new();
        while !shuffle::is_whole_head(&head) {
            if reply.by_ref().take(shuffle::LONGEST_HEAD as u64).read_until(b'\n', &mut head)? == 0 {
                break;
            }
        }
        request.check_reply(&head, &self.task.container.environment.shuffle_secret)?;
        for &attempt in attempts {
            let SegmentHeader { stored_length, raw_length, .. } = read_header(&mut reply, request, attempt)?;
            self.inbox.add_stream(&mut reply, raw_length, stored_length)?;
            self.note_fetched(attempt, stored_length);
        }
        Ok(())
    }

    fn note_fetched(&mut self, attempt: TaskAttemptId, len: u64) {
        self.fetched[attempt.task.index as usize] = true;
        self.count += 1;
        self.counters.add_framework(REDUCE_SHUFFLE_BYTES, len);
        self.task.set_progress(FETCH_SHARE * self.count as f32 / self.fetched.len() as f32);
    }
}

fn read_header(
    reply: &mut impl Read,
    request: &Request,
    attempt: TaskAttemptId,
) -> io::Result<SegmentHeader> {
    let header = SegmentHeader::read_from(reply)?;
    if header.map != attempt.to_string() || header.reduce != request.reduce {
        let problem = format!("the reply holds partition {} of {:?}", header.reduce, header.map);
        return Err(io::Error::new(io::ErrorKind::InvalidData, problem));
    }
    Ok(header)
}

/// Whether the server's other outputs would fail in the same way, each perhaps after a long wait.
fn is_unreachable(error: &io::Error) -> bool {
    use io::ErrorKind::{ConnectionRefused, HostUnreachable, NetworkUnreachable, TimedOut, WouldBlock};
    matches!(error.kind(), ConnectionRefused | HostUnreachable | NetworkUnreachable | TimedOut | WouldBlock)
}
