//! A scheduler and two executors, as processes on loopback.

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
    /// Bound but not listening: the server can share them, and the system gives them to no one else.
    ports: Vec<TcpSocket>,
}

impl Cluster {
    pub async fn start(executor_timeout_seconds: u64) -> Self {
        let mut command = Command::new(env!("CARGO_BIN_EXE_windrow-scheduler"));
        command.arg(format!("--executor-timeout-seconds={executor_timeout_seconds}"));
        let scheduler = Server::start(command, &["--bind-port"]);
        let port = scheduler.ports()[0];
        until(|| readiness(port).is_ok()).await;

        let executors = [(); 2].map(|()| {
            let (mut command, work_dir) =
                (Command::new(env!("CARGO_BIN_EXE_windrow-executor")), TempDir::new().unwrap());
            command.args(["--vcores=1", "--heartbeat-seconds=1", &format!("--scheduler-port={port}")]);
            command.arg("--work-dir").arg(work_dir.path());
            Executor { server: Server::start(command, &["--bind-port", "--bind-grpc-port"]), work_dir }
        });
        until(|| readiness(port).is_ok_and(|answer| answer.contains("ready: 2 executors"))).await;
        for port in executors.iter().flat_map(|executor| executor.server.ports()) {
            until(|| TcpStream::connect((Ipv4Addr::LOCALHOST, port)).is_ok()).await;
        }
        Self { executors, scheduler }
    }

    pub fn url(&self) -> String {
        format!("df://127.0.0.1:{}", self.scheduler.ports()[0])
    }
}

impl Executor {
    /// Whether a task has made its job's folder here.
    pub fn has_worked(&self) -> bool {
        let is_job = |path: &Path| path.is_dir() && !path.to_string_lossy().contains("/datafusion-");
        self.work_dir.path().read_dir().unwrap().any(|entry| is_job(&entry.unwrap().path()))
    }
}

impl Server {
    fn start(mut command: Command, port_flags: &[&str]) -> Self {
        let mut reserve = |flag: &&str| {
            let socket = TcpSocket::new_v4().unwrap();
            socket.bind((Ipv4Addr::LOCALHOST, 0).into()).unwrap();
            socket.set_reuseaddr(true).unwrap();
            command.arg(format!("{flag}={}", socket.local_addr().unwrap().port()));
            socket
        };
        let ports = port_flags.iter().map(&mut reserve).collect();
        Self { process: command.env("RUST_LOG", "error").spawn().unwrap(), ports }
    }

    pub fn ports(&self) -> Vec<u16> {
        self.ports.iter().map(|socket| socket.local_addr().unwrap().port()).collect()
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
    let (mut connection, mut answer) = (TcpStream::connect((Ipv4Addr::LOCALHOST, port))?, String::new());
    connection.write_all(b"GET /readyz HTTP/1.0\r\n\r\n")?;
    connection.read_to_string(&mut answer)?;
    Ok(answer)
}

pub async fn until(condition: impl Fn() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < PATIENCE, "the cluster does not get on");
        tokio::time::sleep(Duration::from_millis(2)).await;
    }
}
