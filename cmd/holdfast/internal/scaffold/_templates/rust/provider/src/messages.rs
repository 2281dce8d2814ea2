//! A provider's messages. A field that is absent is zero, false or empty, and
//! one that is unknown is ignored.

use crate::abi::{Bytes, Error, Manifest};
use serde::{Deserialize, Serialize};

#[derive(Debug, Deserialize)]
#[serde(tag = "op", rename_all = "snake_case")]
pub enum Request {
    Describe,
    Step {
        #[serde(default)]
        config: String,
        step: Step,
    },
    #[serde(other)]
    Unknown,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Reply {
    Error(Error),
    Describe(Manifest),
    Step(StepResult),
}

#[derive(Debug, Deserialize)]
pub struct Step {
    #[serde(default)]
    pub state: Bytes,
    pub event: Event,
}

#[derive(Debug, Default, Serialize)]
pub struct StepResult {
    pub state: Bytes,
    pub actions: Vec<Action>,
}

#[derive(Debug, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Event {
    Start {
        turn: Turn,
    },
    Response {
        response: Response,
    },
    Frames {
        frames: Vec<Frame>,
    },
    End {
        error: Option<Error>,
    },
    Timer {
        turn: Turn,
    },
    Cancel,
    #[serde(other)]
    Unknown,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Turn {
    pub instructions: String,
    pub context: String,
    pub messages: Vec<Message>,
    pub tools: Vec<Tool>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Message {
    pub role: String,
    pub parts: Vec<Part>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Part {
    pub kind: PartKind,
    pub text: String,
    pub call_id: String,
    pub name: String,
    pub is_error: bool,
    pub opaque: Bytes,
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PartKind {
    #[default]
    Text,
    ToolCall,
    ToolResult,
    Opaque,
    #[serde(other)]
    Unknown,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Tool {
    pub name: String,
    pub description: String,
    pub schema: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Response {
    pub status: u16,
    pub headers: Vec<Header>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Header {
    pub name: String,
    pub value: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Frame {
    pub event: String,
    pub data: Bytes,
}

#[derive(Debug, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Action {
    Delta { delta: Delta },
    Request { request: HttpRequest },
    Sleep { millis: u64 },
    Finish { finish: Finish },
    Fail { error: Error },
}

#[derive(Debug, Serialize)]
pub struct Delta {
    pub index: u32,
    pub part: Part,
}

#[derive(Debug, Serialize)]
pub struct HttpRequest {
    pub method: &'static str,
    pub path: String,
    pub headers: Vec<Header>,
    pub body: Bytes,
    pub framing: Framing,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Framing {
    Whole,
    Sse,
    Lines,
    Raw,
}

#[derive(Debug, Default, Serialize)]
pub struct Finish {
    pub truncated: bool,
    pub input_tokens: u64,
    pub output_tokens: u64,
}
