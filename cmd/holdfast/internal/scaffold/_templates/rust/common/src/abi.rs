//! What every kind of plugin shares: errors, the manifest, and the way to and
//! from the host. Messages are JSON, carried by Extism.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::de::{self, DeserializeOwned};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub type Result<T> = std::result::Result<T, Error>;

/// An error crosses the boundary as a value, in either direction.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Error {
    pub code: Code,
    pub message: String,
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    Unsupported,
    Invalid,
    Denied,
    TooLarge,
    Unavailable,
    #[default]
    #[serde(other)]
    Internal,
}

impl Error {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        let message = message.into();
        Self { code, message }
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::new(Code::Invalid, error.to_string())
    }
}

/// The reply to `describe`.
#[derive(Debug, Serialize)]
pub struct Manifest {
    pub abi: u32,
    pub plugins: &'static [PluginInfo],
}

#[derive(Debug, Serialize)]
pub struct PluginInfo {
    pub kind: &'static str,
    pub name: &'static str,
    pub version: &'static str,
    /// A JSON Schema, or empty if the plugin takes no config.
    pub config_schema: &'static str,
    pub capabilities: &'static [&'static str],
}

/// A byte field, which is base64 on the wire.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Bytes(pub Vec<u8>);

impl Serialize for Bytes {
    fn serialize<S: Serializer>(&self, to: S) -> std::result::Result<S::Ok, S::Error> {
        to.serialize_str(&BASE64_STANDARD.encode(&self.0))
    }
}

impl<'de> Deserialize<'de> for Bytes {
    fn deserialize<D: Deserializer<'de>>(from: D) -> std::result::Result<Self, D::Error> {
        let bytes = BASE64_STANDARD.decode(String::deserialize(from)?);
        bytes.map(Self).map_err(de::Error::custom)
    }
}

/// Answers one encoded request. A failure is a reply like any other.
pub fn serve(request: &[u8]) -> serde_json::Result<Vec<u8>> {
    let request = serde_json::from_slice(request).map_err(Error::from);
    let reply = request.and_then(crate::handle);
    serde_json::to_vec(&reply.unwrap_or_else(crate::messages::Reply::Error))
}

/// Writes a line to the host's log: -4 is debug, 0 info, 4 warn and 8 error.
pub fn log(level: i32, message: &str) {
    let log = serde_json::json!({"level": level, "message": message});
    let request = serde_json::json!({"capability": "log", "log": log});
    let _: Result<de::IgnoredAny> = ask_host(&request);
}

/// Sends the host a request for a capability, and returns its answer.
pub fn ask_host<T: DeserializeOwned>(request: &impl Serialize) -> Result<T> {
    let answer = host::call(serde_json::to_vec(request)?)?;
    Ok(serde_json::from_slice(&answer)?)
}

#[cfg(target_family = "wasm")]
mod host {
    use super::{Code, Error};
    use extism_pdk::{FnResult, host_fn, plugin_fn};

    #[plugin_fn]
    pub fn holdfast(request: Vec<u8>) -> FnResult<Vec<u8>> {
        // This target has no standard error, so a panic's message would be lost.
        std::panic::set_hook(Box::new(|panic| super::log(8, &panic.to_string())));
        Ok(super::serve(&request)?)
    }

    #[host_fn]
    extern "ExtismHost" {
        fn holdfast_call(request: Vec<u8>) -> Vec<u8>;
    }

    pub fn call(request: Vec<u8>) -> super::Result<Vec<u8>> {
        // SAFETY: the host defines the import with the type declared above.
        unsafe { holdfast_call(request) }.map_err(|e| Error::new(Code::Internal, e.to_string()))
    }
}

#[cfg(not(target_family = "wasm"))]
mod host {
    use super::{Code, Error};

    pub fn call(_request: Vec<u8>) -> super::Result<Vec<u8>> {
        Err(Error::new(Code::Denied, "a native build has no host"))
    }
}
