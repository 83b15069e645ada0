//! A WebSocket that carries binary messages, within the protocol's limit and a given time.

use std::time::Duration;

use tungstenite::protocol::frame::coding::CloseCode;
use tungstenite::protocol::{CloseFrame, Role as Side, WebSocketConfig};
use tungstenite::{Bytes, HandshakeError, Message, WebSocket};

use super::stream::{HANDSHAKE_TIMEOUT, Interrupt, Stream};
use super::{Address, Error, Role};
use crate::protocol::MAX_MESSAGE_BYTES;

/// RFC 6455 gives a closing frame 125 bytes, of which the code takes two.
const MAX_REASON_BYTES: usize = 123;

pub struct Link(WebSocket<Stream>);

impl Link {
    pub fn open(address: &Address, role: Role, interrupt: Interrupt) -> Result<Self, Error> {
        let mut stream = Stream::connect(&address.authority)
            .map_err(|cause| Error::Unreachable { authority: address.authority.clone(), cause })?;
        stream.interrupt = interrupt;
        let url = address.socket_url(role);
        match tungstenite::client::client_with_config(url, stream, Some(config())) {
            Ok((socket, _)) => Ok(Self(socket)),
            Err(HandshakeError::Failure(error)) => Err(error.into()),
            Err(HandshakeError::Interrupted(_)) => Err(Error::TimedOut),
        }
    }

    /// The proxy's end, once it has answered the handshake.
    pub fn accepted(stream: Stream) -> Self {
        Self(WebSocket::from_raw_socket(stream, Side::Server, Some(config())))
    }

    pub fn receive(&mut self, time: Duration) -> Result<Bytes, Error> {
        self.0.get_mut().allow(time);
        self.next_message()
    }

    /// Sends a message, and receives the next. The time is for both.
    pub fn exchange(&mut self, message: impl Into<Bytes>, time: Duration) -> Result<Bytes, Error> {
        self.0.get_mut().allow(time);
        self.0.send(Message::binary(message))?;
        self.next_message()
    }

    /// Whether a side that is waiting for its turn is still there.
    pub fn is_waiting(&self) -> bool {
        self.0.get_ref().is_quiet()
    }

    /// Tells the other side why, if it still listens.
    pub fn close(mut self, reason: &str) {
        let reason = reason[..reason.floor_char_boundary(MAX_REASON_BYTES)].into();
        self.0.get_mut().allow(HANDSHAKE_TIMEOUT);
        _ = self.0.close(Some(CloseFrame { code: CloseCode::Normal, reason }));
        self.0.get_mut().linger();
    }

    /// Ends the connection at once, even if a child process has a copy of the socket.
    pub fn hang_up(self) {
        self.0.get_ref().shut_down();
    }

    fn next_message(&mut self) -> Result<Bytes, Error> {
        loop {
            match self.0.read()? {
                Message::Binary(message) => return Ok(message),
                Message::Text(_) => return Err(Error::Protocol("a message was text".into())),
                Message::Close(Some(CloseFrame { reason, .. })) if !reason.is_empty() => {
                    return Err(Error::Closed(reason.replace(char::is_control, " ")));
                }
                Message::Close(_) => return Err(Error::Lost),
                Message::Ping(_) | Message::Pong(_) | Message::Frame(_) => {}
            }
        }
    }
}

fn config() -> WebSocketConfig {
    let limit = Some(MAX_MESSAGE_BYTES);
    WebSocketConfig::default().max_message_size(limit).max_frame_size(limit)
}
