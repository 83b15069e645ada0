//! `dftops rpc`: the proxy, or a peer that joins one.

use std::env;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::{Args, value_parser};
use dftops_rpc::net::{Address, Page, Proxy, Timeouts, serve_next_client};

use crate::device::DeviceOption;

#[derive(Args)]
#[command(mut_arg("device", |device| device.requires("join")))]
pub struct Options {
    #[command(flatten)]
    proxy: ProxyOptions,
    /// Start no proxy, but lend this machine's device to the one that printed ADDRESS
    #[arg(long, value_name = "ADDRESS", conflicts_with = "ProxyOptions")]
    join: Option<String>,
    #[command(flatten)]
    device: DeviceOption,
}

#[derive(Args)]
struct ProxyOptions {
    /// The address to listen on
    #[arg(long, default_value = "127.0.0.1")]
    host: String,
    /// The port to listen on; 0 is any free one
    #[arg(long, default_value_t = 0)]
    port: u16,
    /// The npm package's `dist`, which has the page [default: $DFTOPS_WEB, or the wheel's copy]
    #[arg(long, value_name = "FOLDER")]
    web: Option<PathBuf>,
    /// How long a peer may take to be free, or to answer
    #[arg(long, value_name = "SECONDS", default_value_t = 600, value_parser = value_parser!(u64).range(1..))]
    timeout: u64,
    /// How long a client may keep a peer and ask nothing
    #[arg(long, value_name = "SECONDS", default_value_t = 3600, value_parser = value_parser!(u64).range(1..))]
    idle_timeout: u64,
}

/// Returns only with an error.
pub fn run(options: &Options) -> Result<()> {
    match &options.join {
        Some(address) => join(&address.parse()?, &options.device),
        None => listen(&options.proxy),
    }
}

fn listen(options: &ProxyOptions) -> Result<()> {
    let ProxyOptions { host, port, web, timeout, idle_timeout } = options;
    let named = env::var_os("DFTOPS_WEB").filter(|it| !it.is_empty()).map(PathBuf::from);
    let page = match web.as_ref().or(named.as_ref()) {
        Some(folder) => Page::read(folder).context("the page for browsers cannot be read")?,
        None => {
            log::info!("{}", Page::MISSING);
            Page::default()
        }
    };
    let [peer, client] = [*timeout, *idle_timeout].map(Duration::from_secs);
    let proxy = Proxy::bind((host.as_str(), *port), page, Timeouts { peer, client })
        .with_context(|| format!("port {port} of {host} cannot be listened on"))?;
    if !proxy.is_on_loopback() {
        log::warn!("other machines can connect, and neither the token nor the data is encrypted");
    }
    say!("address  {}", proxy.address());
    say!("peer     open it in a browser, or run: {}", proxy.address().join_command());
    say!("client   dftops.rpc.connect(ADDRESS)");
    proxy.run()
}

fn join(address: &Address, device: &DeviceOption) -> Result<()> {
    let device = device.open()?;
    loop {
        let ending = serve_next_client(address, &device, || say!("waiting for a client"))?;
        log::info!("{ending}");
    }
}
