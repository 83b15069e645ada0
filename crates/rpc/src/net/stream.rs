//! TCP with a deadline, which trickling bytes do not put off.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream, ToSocketAddrs};
use std::time::{Duration, Instant};

use socket2::{SockRef, TcpKeepalive};

/// For the opening handshake, and for the closing one.
pub const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// How often a wait looks up, to see whether it should go on.
pub const TICK: Duration = Duration::from_millis(100);

/// Asked at each tick of a wait, which its error ends. That is of the kind [`ErrorKind::Other`].
pub type Interrupt = fn() -> io::Result<()>;

pub struct Stream {
    tcp: TcpStream,
    deadline: Option<Instant>,
    pub interrupt: Interrupt,
}

impl Stream {
    /// It starts with the time for a handshake.
    pub fn new(tcp: TcpStream) -> io::Result<Self> {
        tcp.set_nodelay(true)?;
        tcp.set_read_timeout(Some(TICK))?;
        tcp.set_write_timeout(Some(TICK))?;
        // A machine that loses its power or its network says nothing. These probes find that out.
        let gap = Duration::from_secs(10);
        let probes = TcpKeepalive::new().with_time(gap).with_interval(gap).with_retries(3);
        SockRef::from(&tcp).set_tcp_keepalive(&probes)?;
        Ok(Self { tcp, deadline: Some(Instant::now() + HANDSHAKE_TIMEOUT), interrupt: || Ok(()) })
    }

    pub fn connect(authority: &str) -> io::Result<Self> {
        let mut failure = ErrorKind::AddrNotAvailable.into();
        for address in authority.to_socket_addrs()? {
            match TcpStream::connect_timeout(&address, HANDSHAKE_TIMEOUT) {
                Ok(tcp) => return Self::new(tcp),
                Err(error) => failure = error,
            }
        }
        Err(failure)
    }

    /// Sets the deadline. [`Duration::MAX`] is none.
    pub fn allow(&mut self, time: Duration) {
        self.deadline = Instant::now().checked_add(time);
    }

    /// Whether the other side is still there, and has said nothing more.
    pub fn is_quiet(&self) -> bool {
        let peeked = self.tcp.set_nonblocking(true).and_then(|()| self.tcp.peek(&mut [0]));
        self.tcp.set_nonblocking(false).is_ok()
            && peeked.is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
    }

    /// Ends the stream, and discards what still comes. Closing with bytes unread would reset the
    /// connection, and the other side would lose our last words.
    pub fn linger(&mut self) {
        _ = self.tcp.shutdown(Shutdown::Write);
        _ = io::copy(self, &mut io::sink());
    }

    pub fn shut_down(&self) {
        _ = self.tcp.shutdown(Shutdown::Both);
    }

    fn in_time(
        &mut self,
        mut attempt: impl FnMut(&mut TcpStream) -> io::Result<usize>,
    ) -> io::Result<usize> {
        while self.deadline.is_none_or(|deadline| Instant::now() < deadline) {
            match attempt(&mut self.tcp) {
                Err(error)
                    if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) =>
                {
                    (self.interrupt)()?;
                }
                outcome => return outcome,
            }
        }
        Err(ErrorKind::TimedOut.into())
    }
}

impl Read for Stream {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        self.in_time(|tcp| tcp.read(bytes))
    }
}

impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.in_time(|tcp| tcp.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
