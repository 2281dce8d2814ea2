//! An adapter's messages. A field that is absent is zero, false or empty, and
//! one that is unknown is ignored.

use crate::abi::{Bytes, Error, Manifest};
use serde::{Deserialize, Serialize};

#[derive(Debug, Deserialize)]
#[serde(tag = "op", rename_all = "snake_case")]
pub enum Request {
    Describe,
    Decode {
        #[serde(default)]
        config: String,
        decode: Decode,
    },
    Encode {
        encode: Encode,
    },
    #[serde(other)]
    Unknown,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Reply {
    Error(Error),
    Describe(Manifest),
    Decode(Decoded),
    Encode(ClientReply),
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Decode {
    pub agent: Agent,
    pub list_tools: bool,
    pub call: Option<ToolCall>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Agent {
    pub name: String,
    pub description: String,
    pub capabilities: Vec<String>,
    pub exclusions: Vec<String>,
    pub required_context: Vec<String>,
    pub needs_confirmation: bool,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct ToolCall {
    pub name: String,
    pub arguments: String,
    pub meta: String,
}

#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum Decoded {
    /// The state comes back in [`Encode`].
    Command {
        command: Command,
        state: Bytes,
    },
    Reply {
        reply: ClientReply,
    },
}

#[derive(Debug, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Command {
    Submit(Submit),
    Get { run_id: String, wait_millis: u64 },
    Pending,
}

#[derive(Debug, Default, Serialize)]
pub struct Submit {
    pub key: String,
    pub task: String,
    pub context: String,
    pub confirm_writes: bool,
    pub wait_millis: u64,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Encode {
    pub state: Bytes,
    pub run: Option<Run>,
    pub runs: Vec<Run>,
    pub omitted: u64,
    pub problem: Option<Problem>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Run {
    pub id: String,
    pub state: String,
    pub note: String,
    pub task: String,
    pub output: String,
    pub error: Option<Problem>,
    pub created_at: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Problem {
    pub code: String,
    pub message: String,
}

#[derive(Debug, Default, Serialize)]
pub struct ClientReply {
    pub tools: Vec<Tool>,
    pub text: String,
    pub structured: String,
    pub is_error: bool,
}

#[derive(Debug, Serialize)]
pub struct Tool {
    pub name: &'static str,
    pub description: String,
    pub schema: &'static str,
}
