//! One request to a server. Its samples count only if its reply is whole.

use std::io::{BufRead, BufReader, Read};
use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use flate2::bufread::MultiGzDecoder;
use prost::Message;
use ureq::Body;
use ureq::http::header::{CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE, SERVER, TRANSFER_ENCODING, VIA};
use ureq::http::{HeaderMap, Response};
use windrow_kernels::STALE_MARKER;

use super::bodies::{TOO_LARGE, read_frames, read_samples};
use crate::error::{Error, Result};
use crate::http::{Endpoint, is_about_the_certificate, retry_after};
use crate::io::protocol::{LabelMatcher, ReadQuery, ReadRequest, SAMPLES, STREAMED_CHUNKS};
use crate::io::read::collect::CollectingSink;
use crate::io::read::json;
use crate::io::read::options::Options;
use crate::io::read::paths::InputFile;
use crate::io::read::progress::ReadProgress;
use crate::io::read::reading::FileReading;
use crate::labels::{METRIC_NAME, MatchOperator, Matcher};
use crate::limits::MAX_REPLY_BYTES;
use crate::series::SeriesSet;

const TIMEOUT: Duration = Duration::from_secs(300);

/// The most of a compressed error message that is unpacked.
const MOST_ERROR_BYTES: u64 = 1 << 16;
const READ_BUFFER_BYTES: usize = 1 << 16;

/// Each wait is twice the last, so a server that is down is given up after three seconds.
const RETRIES: u32 = 4;
const FIRST_WAIT: Duration = Duration::from_millis(200);
const LONGEST_WAIT: Duration = Duration::from_secs(60);

#[derive(Clone, Copy)]
pub(super) enum Protocol {
    RemoteRead,
    Export,
}

pub(super) struct Server {
    pub(super) endpoint: Endpoint,
    pub(super) protocol: Protocol,
    /// Whether its last reply came straight from a VictoriaMetrics on this machine.
    is_local: AtomicBool,
}

/// Why a request gave no samples, and what may help.
pub(super) struct FetchFailure {
    pub(super) error: Box<Error>,
    pub(super) remedy: Remedy,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Remedy {
    ShorterTime,
    /// After this long at least.
    Repeat(Duration),
    None,
}

impl Remedy {
    const REPEAT: Self = Self::Repeat(Duration::ZERO);

    fn for_error(self, error: Error) -> FetchFailure {
        FetchFailure { error: Box::new(error), remedy: self }
    }
}

impl Server {
    pub(super) fn new(url: &str, options: &Options) -> Result<Self> {
        let invalid = || {
            let reason = "expected one that ends in /api/v1/read for Prometheus, or in /api/v1/export \
                          for VictoriaMetrics";
            Error::input("a URL", reason)
        };
        let mut endpoint = Endpoint::new(url, TIMEOUT, invalid)?;
        let protocol = match endpoint.to_string().trim_end_matches('/').rsplit_once("/api/v1/") {
            Some((_, "read")) => Protocol::RemoteRead,
            Some((_, "export")) => Protocol::Export,
            _ => return Err(invalid()),
        };
        for header in &options.headers {
            let invalid = Error::input(&endpoint, "a header has a character that HTTP does not allow");
            endpoint = endpoint.with_header(&header.name, &header.value).ok_or(invalid)?;
        }
        Ok(Self { endpoint, protocol, is_local: AtomicBool::new(false) })
    }

    /// At least the samples at `times` of the series that `selectors` match. Tells `retried` why it tries
    /// again.
    pub(super) fn fetch(
        &self,
        selectors: &[&[Matcher]],
        times: &RangeInclusive<i64>,
        retried: &dyn Fn(&Error),
    ) -> Result<SeriesSet, FetchFailure> {
        for retry in 0..RETRIES {
            match self.fetch_once(selectors, times) {
                Err(FetchFailure { error, remedy: Remedy::Repeat(wait) }) => {
                    retried(&error);
                    std::thread::sleep(wait.clamp(FIRST_WAIT * (1 << retry), LONGEST_WAIT));
                }
                outcome => return outcome,
            }
        }
        self.fetch_once(selectors, times)
    }

    fn fetch_once(
        &self,
        selectors: &[&[Matcher]],
        times: &RangeInclusive<i64>,
    ) -> Result<SeriesSet, FetchFailure> {
        // Neither server takes a selector without a matcher.
        let everything = [Matcher::regex(METRIC_NAME, ".*").map_err(|error| Remedy::None.for_error(error))?];
        let selectors =
            selectors.iter().map(|&matchers| if matchers.is_empty() { &everything } else { matchers });
        let sent = match self.protocol {
            Protocol::RemoteRead => self.ask_for_chunks(selectors, times),
            Protocol::Export => self.ask_for_export(selectors, times),
        };
        let reply = sent.map_err(|error| {
            let failed = self.endpoint.failed(self.endpoint.printable(&error.to_string()));
            if is_about_the_certificate(&error) {
                Remedy::None.for_error(failed)
            } else {
                Remedy::REPEAT.for_error(failed)
            }
        })?;
        if reply.status() != 200 {
            return Err(self.refusal(reply));
        }
        self.is_local.store(is_from_this_machine(reply.headers()), Ordering::Relaxed);
        self.read(reply).map_err(|error| match error {
            Error::Limit { .. } => Remedy::ShorterTime.for_error(self.endpoint.failed(error)),
            // A reply may repeat a credential, and an error may quote the reply.
            Error::Input { place, reason, .. } => {
                Remedy::REPEAT.for_error(Error::input(place, self.endpoint.printable(&reason)))
            }
            error => Remedy::REPEAT.for_error(error),
        })
    }

    fn ask_for_chunks<'a>(
        &self,
        selectors: impl Iterator<Item = &'a [Matcher]>,
        times: &RangeInclusive<i64>,
    ) -> Result<Response<Body>, ureq::Error> {
        let queries = selectors.map(|matchers| ReadQuery {
            start_ms: *times.start(),
            end_ms: *times.end(),
            matchers: matchers.iter().map(encode_matcher).collect(),
        });
        let request =
            ReadRequest { queries: queries.collect(), accepted_replies: vec![STREAMED_CHUNKS, SAMPLES] };
        let body =
            snap::raw::Encoder::new().compress_vec(&request.encode_to_vec()).map_err(std::io::Error::from)?;
        (self.endpoint.post())
            .header("Content-Encoding", "snappy")
            .header("Content-Type", "application/x-protobuf")
            .header("X-Prometheus-Remote-Read-Version", "0.1.0")
            .send(&body)
    }

    fn ask_for_export<'a>(
        &self,
        selectors: impl Iterator<Item = &'a [Matcher]>,
        times: &RangeInclusive<i64>,
    ) -> Result<Response<Body>, ureq::Error> {
        // Whole seconds, since older versions read a fraction as a float and may lose a millisecond.
        let start = times.start().div_euclid(1_000).max(0);
        let end = (times.end().div_euclid(1_000) + 1).max(1);
        let selectors = selectors.map(|matchers| ("match[]", Matcher::format_all(matchers)));
        let form = selectors.chain([("start", start.to_string()), ("end", end.to_string())]);
        // A proxy may turn a broken reply into one that ends cleanly, but it cannot end the compression.
        // Where there is neither a proxy nor a network, compressing would only take most of the server's
        // time.
        let encoding = if self.is_local.load(Ordering::Relaxed) { "identity" } else { "gzip" };
        self.endpoint.post().header("Accept-Encoding", encoding).send_form(form)
    }

    fn refusal(&self, mut reply: Response<Body>) -> FetchFailure {
        let status = reply.status().as_u16();
        let mut text = reply.body_mut().read_to_vec().unwrap_or_default();
        if reply.headers().get(CONTENT_ENCODING).is_some_and(|encoding| encoding == "gzip") {
            let compressed = std::mem::take(&mut text);
            let _ = MultiGzDecoder::new(&compressed[..]).take(MOST_ERROR_BYTES).read_to_end(&mut text);
        }
        let text = String::from_utf8_lossy(&text);
        let error = self
            .endpoint
            .failed(format_args!("the server replied {status}: {}", self.endpoint.printable(&text)));
        let names_a_limit = ["sample limit", "maxSamplesPer"].iter().any(|words| text.contains(words));
        match status {
            _ if names_a_limit => Remedy::ShorterTime.for_error(error),
            408 | 429 | 500 | 502..=504 => {
                Remedy::Repeat(retry_after(reply.headers()).unwrap_or_default()).for_error(error)
            }
            _ => Remedy::None.for_error(error),
        }
    }

    fn read(&self, reply: Response<Body>) -> Result<SeriesSet> {
        let name = self.endpoint.to_string();
        let (head, body) = reply.into_parts();
        let header = |name| head.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
        let is_gzip = header(CONTENT_ENCODING) == "gzip";
        let is_snappy = header(CONTENT_TYPE).starts_with("application/x-protobuf");
        if header(CONTENT_TYPE).starts_with("text/html") {
            return Err(Error::input(name, "the reply is a web page, perhaps of a proxy that wants a login"));
        }
        let has_end = !header(CONTENT_LENGTH).is_empty() || header(TRANSFER_ENCODING).contains("chunked");
        if !has_end && !is_gzip && !is_snappy {
            return Err(Error::input(
                name,
                "the reply has neither a length nor chunks, so a break in it would not show",
            ));
        }
        let mut body = BufReader::with_capacity(READ_BUFFER_BYTES, body.into_reader());
        let is_empty = body.fill_buf().map_err(|cause| Error::io(&name, cause))?.is_empty();
        let body: Box<dyn Read> = if is_gzip && !(is_empty && has_end) {
            Box::new(MultiGzDecoder::new(body))
        } else {
            Box::new(body)
        };
        match self.protocol {
            Protocol::RemoteRead if is_snappy => read_samples(&name, &read_whole(&name, body)?),
            Protocol::RemoteRead => read_frames(&name, BufReader::new(body)),
            Protocol::Export => read_export(&name, &read_whole(&name, body)?),
        }
    }
}

/// Prometheus adds its external labels only after it has matched the series, except for `=`. So any other
/// matcher that needs a label must let through the series that lack it. The reader matches them again.
fn encode_matcher(matcher: &Matcher) -> LabelMatcher {
    let needs_label = !matcher.is_equality() && !matcher.matches("") && matcher.label() != METRIC_NAME;
    let value = matcher.value().to_owned();
    let (operator, value) = match matcher.operator() {
        MatchOperator::Regex if needs_label => (LabelMatcher::REGEX, format!("|{value}")),
        _ if needs_label => (LabelMatcher::REGEX, ".*".to_owned()),
        MatchOperator::Equal => (LabelMatcher::EQUAL, value),
        MatchOperator::NotEqual => (LabelMatcher::NOT_EQUAL, value),
        MatchOperator::Regex => (LabelMatcher::REGEX, value),
        MatchOperator::NotRegex => (LabelMatcher::NOT_REGEX, value),
    };
    LabelMatcher { operator, name: matcher.label().to_owned(), value }
}

/// VictoriaMetrics names its host in a reply. Its proxy, vmauth, adds its own, and others add `Server` or
/// `Via`.
fn is_from_this_machine(headers: &HeaderMap) -> bool {
    let own_name = std::fs::read_to_string("/proc/sys/kernel/hostname");
    let names = headers.get_all("x-server-hostname");
    own_name.is_ok_and(|own| names.iter().eq([own.trim()]))
        && !headers.contains_key(SERVER)
        && !headers.contains_key(VIA)
}

fn read_whole(name: &str, body: impl Read) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = body.take(MAX_REPLY_BYTES as u64 + 1).read_to_end(&mut bytes);
    read.map_err(|cause| Error::input(name, format_args!("the reply breaks off: {cause}")))?;
    if bytes.len() > MAX_REPLY_BYTES { Err(TOO_LARGE) } else { Ok(bytes) }
}

/// The samples in the JSON lines of VictoriaMetrics.
fn read_export(name: &str, body: &[u8]) -> Result<SeriesSet> {
    let text = str::from_utf8(body).map_err(|reason| Error::input(name, reason))?;
    let options = Options::default();
    let file = InputFile::unnamed(name);
    let collector = CollectingSink::default();
    let progress = ReadProgress::new(1, None);
    json::read(&mut FileReading::new(&options, &file, 0, &collector, &progress), text)?;
    let exported = collector.finish()?;
    if (0..exported.len()).all(|series| !exported.facts(series).has_nans()) {
        return Ok(exported);
    }
    // VictoriaMetrics stores no NaN but staleness markers, which older versions export as NaN.
    let mut builder = SeriesSet::builder(exported.unit());
    for series in 0..exported.len() {
        let id = builder.sorted_series(exported.label_table().row(series).iter());
        let samples = exported.runs(series).flat_map(|run| run.timestamps().iter().zip(run.values()));
        for (&time, &value) in samples {
            builder.push(id, time, if value.is_nan() { STALE_MARKER } else { value })?;
        }
    }
    builder.build()
}
