//! The `dftops` command. It is a library too, so that the wheel can run it without a second copy
//! of the engines.
//!
//! This crate is internal to dftops: only the command's behaviour is stable.

/// As `println!`, which would panic if the reader has gone.
macro_rules! say {
    ($($format:tt)*) => {{
        use std::io::Write;
        let _ = writeln!(std::io::stdout(), "{}", $crate::printable(format_args!($($format)*)));
    }};
}

mod bench;
mod check;
mod compare;
mod device;
mod doctor;
mod files;
mod inputs;
mod output;
mod plan;
mod profile;
mod rewrite;
mod rpc;
mod run;
mod timings;
mod tune;
mod workload;

use std::ffi::OsString;
use std::io::{self, Write};

use clap::{Parser, Subcommand};
use log::{Level, Log, Metadata, Record};

/// The Fourier transforms of neural networks.
#[derive(Parser)]
#[command(name = "dftops", bin_name = "dftops", version)]
#[command(after_help = "Exit status: 0 good, 1 a wrong result, 2 bad input or usage.")]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run an ONNX model
    Run(run::Options),
    /// Run test cases, and compare with their expected outputs
    Check(check::Options),
    /// Rewrite the transforms of an ONNX model for a host
    Rewrite(rewrite::Options),
    /// Show what is installed, and how to mend what is missing
    Doctor,
    /// Show how a transform would be done, with no need of a GPU
    Plan(plan::Options),
    /// Time transforms
    Bench(bench::Options),
    /// Find the fastest kernels for this GPU, and store them for every host
    Tune(tune::Options),
    /// Let Python use the device of a browser, or of another machine
    Rpc(rpc::Options),
}

#[derive(Clone, Copy)]
enum Status {
    Good = 0,
    WrongResult = 1,
    BadInput = 2,
}

/// Runs the command and returns its exit status. The first argument is the program's name.
pub fn main(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    if log::set_logger(&StandardError).is_ok() {
        log::set_max_level(log::LevelFilter::Info);
    }
    let command = match Arguments::try_parse_from(arguments) {
        Ok(arguments) => arguments.command,
        Err(usage) => {
            let _ = usage.print();
            return usage.exit_code() as u8;
        }
    };
    // A short run should check and time the kernels that a server would come to use.
    if !matches!(command, Command::Rpc(_)) {
        dftops_cuda::never_compile_in_background();
    }
    let outcome = match command {
        Command::Run(options) => run::run(&options).map(|()| Status::Good),
        Command::Check(options) => check::check(&options),
        Command::Rewrite(options) => rewrite::rewrite(&options),
        Command::Doctor => {
            doctor::report();
            Ok(Status::Good)
        }
        Command::Plan(options) => plan::show(&options).map(|()| Status::Good),
        Command::Rpc(options) => rpc::run(&options).map(|()| Status::Good),
        Command::Tune(options) => tune::run(&options),
        Command::Bench(options) => bench::run(&options).map(|()| Status::Good),
    };
    outcome.unwrap_or_else(|error| {
        log::error!("{error:#}");
        let is_wrong = matches!(error.downcast_ref(), Some(dftops_cuda::Error::Unproven { .. }));
        if is_wrong { Status::WrongResult } else { Status::BadInput }
    }) as u8
}

/// Messages quote names from files, which must not drive the terminal.
fn printable(message: impl ToString) -> String {
    let mut text = String::new();
    for letter in message.to_string().chars() {
        match letter.is_control() && letter != '\n' {
            true => text.extend(letter.escape_debug()),
            false => text.push(letter),
        }
    }
    text
}

struct StandardError;

impl Log for StandardError {
    fn enabled(&self, _: &Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &Record<'_>) {
        let kind = match record.level() {
            Level::Error => "error",
            Level::Warn => "warning",
            _ => "note",
        };
        let _ = writeln!(io::stderr(), "{kind}: {}", printable(record.args()));
    }

    fn flush(&self) {}
}
