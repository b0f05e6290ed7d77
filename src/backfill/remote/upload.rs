//! Sending a run's chunks request by request, so that no request holds up the rest and none is lost
//! unnoticed.
//!
//! A refused request stays in the manifest, and the next run tries it again. The hard case is a reply of
//! "out of order". It means that the server has either these very samples or newer ones. We take the
//! request as stored only if an earlier try may have stored it and no later request has been accepted.

use std::path::Path;
use std::time::{Duration, Instant};

use super::client::RemoteWrite;
use super::reply::{WriteReply, WriteVerdict};
use super::{message, progress};
use crate::backfill::manifest::{Chunk, Manifest, Progress, Refusal, Sent, Unsent};
use crate::error::{Message, Result};
use crate::exec::Executor;
use crate::series::SeriesSet;

/// After this many refusals in a row, the server is taken to refuse everything.
const MOST_REFUSALS_IN_A_ROW: usize = 10;

/// A request that fails through all its retries has taken minutes, so two of those end a run.
const REFUSALS_PER_FAILURE: usize = MOST_REFUSALS_IN_A_ROW / 2;

const LONGEST_BACKOFF: Duration = Duration::from_secs(60);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(3_600);

/// How long a wait may leave a cancellation unnoticed.
const CANCELLATION_POLL: Duration = Duration::from_millis(100);

pub(in crate::backfill) struct Upload<'a> {
    remote: &'a RemoteWrite,
    executor: &'a Executor,
    /// Tells the user what is going on.
    announce: &'a dyn Fn(&Message),
    /// The start of the latest chunk of which an earlier run had a request accepted.
    latest_accepted_ms: Option<i64>,
    refusals_in_a_row: usize,
    has_announced_a_refusal: bool,
}

impl<'a> Upload<'a> {
    pub(in crate::backfill) fn new(
        remote: &'a RemoteWrite,
        manifest: &Manifest,
        executor: &'a Executor,
        announce: &'a dyn Fn(&Message),
    ) -> Self {
        let to = remote.destination();
        let has_accepted = |chunk: &&Chunk| match chunk.progress_to(&to) {
            Some(progress) => progress.last_accepted.is_some(),
            None => chunk.is_sent_to(&to) && chunk.rules.iter().any(|rule| rule.points > 0),
        };
        let latest_accepted_ms = manifest.chunks.values().rfind(has_accepted).map(|chunk| chunk.start_ms);
        Self {
            remote,
            executor,
            announce,
            latest_accepted_ms,
            refusals_in_a_row: 0,
            has_announced_a_refusal: false,
        }
    }

    /// Sends what the database lacks of `chunk`, whose file is at `path`, and records the outcome in
    /// `manifest`. It fails if the run cannot go on.
    pub(in crate::backfill) fn send(
        &mut self,
        mut chunk: Chunk,
        path: &Path,
        series: &SeriesSet,
        manifest: &mut Manifest,
    ) -> Result<()> {
        let to = self.remote.destination();
        if chunk.is_sent_to(&to) {
            return manifest.record_chunk(chunk);
        }
        let mut progress = progress::resume(path, &to, series, chunk.progress_to(&to).cloned());
        let is_overtaken = self.latest_accepted_ms > Some(chunk.start_ms);
        let outcome = self.send_requests(series, path, &mut progress, is_overtaken);
        chunk.unsent.retain(|unsent| unsent.to != to);
        if outcome.is_ok() && progress.refused.is_empty() {
            chunk.sent.push(Sent { to, doubtful_requests: progress.doubtful_requests });
        } else {
            chunk.unsent.push(Unsent { to, progress });
        }
        manifest.record_chunk(chunk)?;
        progress::forget(path);
        outcome
    }

    /// The chunk `is_overtaken` if the database has accepted samples of a later one.
    fn send_requests(
        &mut self,
        series: &SeriesSet,
        path: &Path,
        progress: &mut Progress,
        is_overtaken: bool,
    ) -> Result<()> {
        for (number, request) in message::requests(series).enumerate() {
            let Some(mut may_be_stored) = progress.may_be_stored_if_pending(number) else { continue };
            let body = snap::raw::Encoder::new()
                .compress_vec(&request)
                .map_err(|error| self.remote.failed(error))?;
            // From here on, a kill leaves it unknown whether the request was stored.
            progress.set_may_be_stored(number, true);
            progress::save(path, progress)?;
            let reply = self.post_with_retries(&body, &mut may_be_stored);
            progress.set_may_be_stored(number, may_be_stored);
            let reply = reply?;

            let is_overtaken = is_overtaken || progress.last_accepted > Some(number);
            let was_stored_before = reply.verdict == WriteVerdict::Repeat && may_be_stored && !is_overtaken;
            if matches!(reply.verdict, WriteVerdict::Unavailable | WriteVerdict::Misdirected) {
                return Err(self.remote.failed(reply.reason));
            }
            let was_refused = progress.mark_answered(number);
            if reply.verdict == WriteVerdict::Stored {
                progress.last_accepted = progress.last_accepted.max(Some(number));
                self.refusals_in_a_row = 0;
            } else if was_stored_before {
                progress.doubtful_requests += 1;
                self.refusals_in_a_row = 0;
            } else {
                progress.refused.insert(number, Refusal { may_be_stored, reason: reply.reason.clone() });
                self.count_refusal(&reply, was_refused)?;
            }
        }
        Ok(())
    }

    /// Fails once everything seems to be refused.
    fn count_refusal(&mut self, reply: &WriteReply, was_refused: bool) -> Result<()> {
        if !self.has_announced_a_refusal {
            self.has_announced_a_refusal = true;
            let note = format!("{}: {}; going on with the other requests", self.remote, reply.reason);
            (self.announce)(&note.into());
        }
        self.refusals_in_a_row += match reply.verdict {
            // Counting these would stop every later run at the same place.
            _ if was_refused => 0,
            // One bad series may be in every request, and the others must still get through.
            WriteVerdict::BadSeries => 0,
            WriteVerdict::Failed => REFUSALS_PER_FAILURE,
            _ => 1,
        };
        if self.refusals_in_a_row < MOST_REFUSALS_IN_A_ROW {
            return Ok(());
        }
        Err(self
            .remote
            .failed(format_args!("stopped, since every request is being refused: {}", reply.reason)))
    }

    /// Repeats a request while that may help, and gives the last reply.
    fn post_with_retries(&self, body: &[u8], may_be_stored: &mut bool) -> Result<WriteReply> {
        let retries = self.remote.retries;
        let mut backoff = self.remote.first_wait;
        let mut retry = 0;
        loop {
            self.executor.check()?;
            let reply = self.remote.post(body);
            *may_be_stored |= reply.may_be_stored;
            if retry == retries || !matches!(reply.verdict, WriteVerdict::Failed | WriteVerdict::Unavailable)
            {
                return Ok(reply);
            }
            retry += 1;
            let wait = reply.wait.min(LONGEST_RETRY_AFTER).max(backoff.min(LONGEST_BACKOFF));
            let note = format!("{}: {}; retry {retry} of {retries} in {wait:.1?}", self.remote, reply.reason);
            (self.announce)(&note.into());
            self.sleep(wait)?;
            backoff = backoff.saturating_mul(2);
        }
    }

    /// Waits, but fails as soon as the run is stopped.
    fn sleep(&self, duration: Duration) -> Result<()> {
        let until = Instant::now() + duration;
        while let Some(left) = until.checked_duration_since(Instant::now()) {
            self.executor.check()?;
            std::thread::sleep(left.min(CANCELLATION_POLL));
        }
        Ok(())
    }
}

impl Progress {
    /// `None` if the request needs no sending. Otherwise, whether an earlier try may have stored it.
    fn may_be_stored_if_pending(&self, request: usize) -> Option<bool> {
        match self.refused.get(&request) {
            Some(refusal) => Some(refusal.may_be_stored),
            None => (request >= self.sent_requests).then_some(self.is_next_in_doubt),
        }
    }

    fn set_may_be_stored(&mut self, request: usize, may_be_stored: bool) {
        match self.refused.get_mut(&request) {
            Some(refusal) => refusal.may_be_stored = may_be_stored,
            None => self.is_next_in_doubt = may_be_stored,
        }
    }

    /// Marks a request as answered, and says whether an earlier run had it refused.
    fn mark_answered(&mut self, request: usize) -> bool {
        let was_refused = self.refused.remove(&request).is_some();
        if !was_refused {
            self.sent_requests = request + 1;
            self.is_next_in_doubt = false;
        }
        was_refused
    }
}
