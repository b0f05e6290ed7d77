//! A scheduler and two executors, as processes on loopback.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::DirEntry;
use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::path::Path;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use tempfile::TempDir;
use tokio::net::TcpSocket;

/// Long enough for any machine. It only turns a hang into a failure.
pub const PATIENCE: Duration = Duration::from_secs(300);

pub struct Cluster {
    pub executors: [Executor; 2],
    pub scheduler: Server,
}

pub struct Executor {
    pub server: Server,
    work_dir: TempDir,
}

pub struct Server {
    process: Child,
    pub port: u16,
    /// Bound but not listening: the server can share the port, and the system gives it to no one else.
    _reservation: TcpSocket,
}

impl Cluster {
    pub async fn start(executor_timeout_seconds: u64) -> Self {
        let mut command = Command::new(env!("CARGO_BIN_EXE_windrow-scheduler"));
        command.arg(format!("--executor-timeout-seconds={executor_timeout_seconds}"));
        let scheduler = Server::start(command);
        let port = scheduler.port;
        until(|| readiness(port).ok()).await;

        let executors = [(); 2].map(|()| {
            let mut command = Command::new(env!("CARGO_BIN_EXE_windrow-executor"));
            let work_dir = TempDir::new().unwrap();
            command.args(["--vcores=1", &format!("--scheduler-port={port}")]);
            command.arg("--work-dir").arg(work_dir.path());
            Executor { server: Server::start(command), work_dir }
        });
        until(|| readiness(port).ok().filter(|answer| answer.contains("ready: 2 executors"))).await;
        for port in executors.iter().map(|executor| executor.server.port) {
            until(|| TcpStream::connect((Ipv4Addr::LOCALHOST, port)).ok()).await;
        }
        Self { executors, scheduler }
    }

    pub fn url(&self) -> String {
        format!("df://127.0.0.1:{}", self.scheduler.port)
    }

    /// How much the executors have written for each job.
    pub fn bytes_by_job(&self) -> BTreeMap<OsString, u64> {
        let mut bytes = BTreeMap::new();
        for job in self.executors.iter().flat_map(Executor::jobs) {
            *bytes.entry(job.file_name()).or_default() += bytes_below(&job);
        }
        bytes
    }

    /// The CPU time of all three processes so far.
    #[allow(dead_code, reason = "only the bench asks")]
    pub fn cpu_seconds(&self) -> f64 {
        let servers = self.executors.iter().map(|executor| &executor.server).chain([&self.scheduler]);
        let hundredths = servers.map(|server| {
            let status = std::fs::read_to_string(format!("/proc/{}/stat", server.process.id())).unwrap();
            // The user and the system time.
            status.split(' ').skip(13).take(2).map(|field| field.parse::<f64>().unwrap()).sum::<f64>()
        });
        hundredths.sum::<f64>() / 100.0
    }
}

impl Executor {
    /// The folders that tasks have made here, one per job.
    fn jobs(&self) -> impl Iterator<Item = DirEntry> {
        let is_job = |entry: &DirEntry| !entry.file_name().to_string_lossy().starts_with("datafusion-");
        entries(self.work_dir.path()).filter(is_job)
    }

    pub fn has_worked(&self) -> bool {
        self.jobs().next().is_some()
    }

    /// Whether it has begun to write the output of this stage or a later one.
    pub fn has_reached(&self, stage: u32) -> bool {
        let number = |entry: DirEntry| entry.file_name().to_str()?.parse::<u32>().ok();
        self.jobs().any(|job| entries(&job.path()).filter_map(number).any(|written| written >= stage))
    }
}

fn bytes_below(entry: &DirEntry) -> u64 {
    match entry.metadata() {
        Ok(metadata) if metadata.is_file() => metadata.len(),
        _ => entries(&entry.path()).map(|entry| bytes_below(&entry)).sum(),
    }
}

/// None, if the executor has just removed the folder.
fn entries(folder: &Path) -> impl Iterator<Item = DirEntry> + use<> {
    folder.read_dir().into_iter().flatten().flatten()
}

impl Server {
    fn start(mut command: Command) -> Self {
        let reservation = TcpSocket::new_v4().unwrap();
        reservation.bind((Ipv4Addr::LOCALHOST, 0).into()).unwrap();
        reservation.set_reuseaddr(true).unwrap();
        let port = reservation.local_addr().unwrap().port();
        let process = command.arg(format!("--bind-port={port}")).env("RUST_LOG", "error").spawn().unwrap();
        Self { process, port, _reservation: reservation }
    }

    pub fn kill(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
    }
}

fn readiness(port: u16) -> std::io::Result<String> {
    let mut connection = TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
    let mut answer = String::new();
    connection.write_all(b"GET /readyz HTTP/1.0\r\n\r\n")?;
    connection.read_to_string(&mut answer)?;
    Ok(answer)
}

pub async fn until<T>(attempt: impl Fn() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(success) = attempt() {
            return success;
        }
        assert!(started.elapsed() < PATIENCE, "the cluster does not get on");
        tokio::time::sleep(Duration::from_millis(2)).await;
    }
}
