//! A Holdfast adapter. It offers an agent to MCP clients as the tool `ask`.

pub mod abi;
pub mod messages;
#[cfg(test)]
mod tests;

use abi::{Bytes, Code, Error, Manifest, PluginInfo, Result};
use messages::*;
use serde::Deserialize;

const MANIFEST: Manifest = Manifest {
    abi: 1,
    plugins: &[PluginInfo {
        kind: "adapter",
        name: "PLUGIN_NAME",
        version: env!("CARGO_PKG_VERSION"),
        config_schema: "",
        capabilities: &[],
    }],
};

/// How long a call waits for its run. The run goes on afterwards.
const WAIT_MILLIS: u64 = 25_000;

fn handle(request: Request) -> Result<Reply> {
    match request {
        Request::Describe => Ok(Reply::Describe(MANIFEST)),
        Request::Decode { decode: d, .. } => decode(d).map(Reply::Decode),
        Request::Encode { encode: e } => encode(e).map(Reply::Encode),
        Request::Unknown => Err(Error::new(Code::Unsupported, "unknown operation")),
    }
}

/// Turns a client's request into a command for the host, or answers it.
fn decode(request: Decode) -> Result<Decoded> {
    let reply = match request.call {
        _ if request.list_tools => ClientReply {
            tools: tools(&request.agent),
            ..ClientReply::default()
        },
        Some(call) if call.name == "ask" => return Ok(ask(&call.arguments)),
        Some(_) => refusal("there is no such tool"),
        None => return Err(Error::new(Code::Unsupported, "not an MCP request")),
    };
    Ok(Decoded::Reply { reply })
}

fn tools(Agent { name, .. }: &Agent) -> Vec<Tool> {
    vec![Tool {
        name: "ask",
        description: format!("Give a task to the agent {name}. Each call starts a new run."),
        schema: r#"{"type": "object", "required": ["task"], "properties": {"task": {"type": "string"}}}"#,
    }]
}

fn ask(arguments: &str) -> Decoded {
    #[derive(Deserialize)]
    struct Arguments {
        task: String,
    }

    match serde_json::from_str(arguments) {
        Ok(Arguments { task }) if !task.is_empty() => Decoded::Command {
            command: Command::Submit(Submit {
                task,
                wait_millis: WAIT_MILLIS,
                ..Submit::default()
            }),
            state: Bytes::default(),
        },
        // A reply, not an error, so that the calling model can correct itself.
        _ => Decoded::Reply {
            reply: refusal("ask needs a task, as a string"),
        },
    }
}

/// Turns the outcome of a command into the client's reply.
fn encode(outcome: Encode) -> Result<ClientReply> {
    if let Some(problem) = outcome.problem {
        return Ok(refusal(&problem.message));
    }
    let Some(run) = outcome.run else {
        return Err(Error::new(Code::Invalid, "the outcome has no run"));
    };
    let text = match run.error {
        _ if run.state == "succeeded" => run.output,
        Some(problem) => return Ok(refusal(&problem.message)),
        None => format!("The run {} is {}.", run.id, run.state),
    };
    Ok(ClientReply {
        text,
        ..ClientReply::default()
    })
}

fn refusal(text: &str) -> ClientReply {
    ClientReply {
        text: text.into(),
        is_error: true,
        ..ClientReply::default()
    }
}
