//! The one address that a browser, a client and a native peer are all given.

use std::str::FromStr;
use std::{env, fmt};

use tungstenite::http::Uri;

use super::{Error, Role};

/// Stands for a token that the address lacks, since other users can read a command's arguments.
const TOKEN_VARIABLE: &str = "DFTOPS_RPC_TOKEN";

/// `http://HOST:PORT/#TOKEN`. A browser keeps what follows `#` out of its requests for files.
#[derive(Clone)]
pub struct Address {
    pub(super) authority: String,
    pub(super) token: String,
}

impl Address {
    /// The shell's line that joins as a peer, with the token kept out of the arguments.
    pub fn join_command(&self) -> String {
        format!("{TOKEN_VARIABLE}={} dftops rpc --join 'http://{}/'", self.token, self.authority)
    }

    pub(super) fn socket_url(&self, role: Role) -> String {
        format!("ws://{}{}?token={}", self.authority, role.path(), self.token)
    }
}

impl FromStr for Address {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let (page, token) = match text.trim().split_once('#') {
            Some((page, token)) => (page, token.into()),
            None => (text.trim(), env::var(TOKEN_VARIABLE).map_err(|_| Error::Address)?),
        };
        let page: Uri = page.parse().map_err(|_| Error::Address)?;
        let is_token = !token.is_empty() && token.chars().all(|it| it.is_ascii_alphanumeric());
        match (page.scheme_str(), page.host(), page.port_u16()) {
            (Some("http"), Some(host), Some(port)) if is_token => {
                Ok(Self { authority: format!("{host}:{port}"), token })
            }
            _ => Err(Error::Address),
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "http://{}/#{}", self.authority, self.token)
    }
}
