//! A Holdfast provider. With no config it answers by itself, and with a model
//! it asks a Chat Completions service.

pub mod abi;
pub mod messages;
#[cfg(test)]
mod tests;

use abi::{Bytes, Code, Error, Manifest, PluginInfo, Result};
use messages::*;
use serde::Deserialize;
use serde_json::{Value, json};

const MANIFEST: Manifest = Manifest {
    abi: 1,
    plugins: &[PluginInfo {
        kind: "provider",
        name: "PLUGIN_NAME",
        version: env!("CARGO_PKG_VERSION"),
        // `holdfast plugin test` uses the first example as the config.
        config_schema: r#"{
            "type": "object",
            "additionalProperties": false,
            "properties": {"model": {"type": "string", "minLength": 1}},
            "examples": [{"model": "small"}]
        }"#,
        capabilities: &[],
    }],
};

#[derive(Default, Deserialize)]
struct Config {
    model: Option<String>,
}

fn handle(request: Request) -> Result<Reply> {
    match request {
        Request::Describe => Ok(Reply::Describe(MANIFEST)),
        Request::Step { config, step } => advance(&config, step).map(Reply::Step),
        Request::Unknown => Err(Error::new(Code::Unsupported, "unknown operation")),
    }
}

/// Turns one event into actions. The next event may go to another instance, so
/// whatever it will need goes in the state.
fn advance(config: &str, step: Step) -> Result<StepResult> {
    let status = String::from_utf8_lossy(&step.state.0);
    let mut next = StepResult::default();
    match step.event {
        Event::Start { turn } => next.actions = start(config, &turn)?,
        Event::Response { response } => next.state = Bytes(response.status.to_string().into()),
        Event::Frames { frames } if !frames.is_empty() => {
            next.actions = read_answer(&status, &frames[0].data.0);
        }
        Event::End { error: Some(error) } => next.actions = vec![Action::Fail { error }],
        Event::End { error: None } => next.actions = read_answer(&status, b""),
        Event::Cancel => {}
        _ => return Err(Error::new(Code::Unsupported, "unexpected event")),
    }
    Ok(next)
}

fn start(config: &str, turn: &Turn) -> Result<Vec<Action>> {
    let config = match config {
        "" => Config::default(),
        config => serde_json::from_str(config)?,
    };
    let Some(task) = turn.messages.first() else {
        return Err(Error::new(Code::Invalid, "the turn has no task"));
    };
    let Some(model) = config.model else {
        let answer = format!("You said: {}", text_of(task));
        return Ok(finish(answer, Finish::default()));
    };

    let mut messages = Vec::new();
    let system = format!("{}\n\n{}", turn.instructions, turn.context);
    if !system.trim().is_empty() {
        messages.push(json!({"role": "system", "content": system.trim()}));
    }
    for message in &turn.messages {
        messages.push(json!({"role": message.role, "content": text_of(message)}));
    }
    let body = json!({"model": model, "messages": messages});

    // The host sends this to the provider's url, and adds the credential.
    let request = HttpRequest {
        method: "POST",
        path: "/chat/completions".into(),
        headers: vec![Header {
            name: "content-type".into(),
            value: "application/json".into(),
        }],
        body: Bytes(serde_json::to_vec(&body)?),
        framing: Framing::Whole,
    };
    Ok(vec![Action::Request { request }])
}

fn read_answer(status: &str, body: &[u8]) -> Vec<Action> {
    let chat: Value = serde_json::from_slice(body).unwrap_or_default();
    let choice = &chat["choices"][0];
    if status != "200" || choice.is_null() {
        let body = String::from_utf8_lossy(body);
        let message = format!("the service answered {status} with no completion: {body}");
        let error = Error::new(Code::Unavailable, message);
        return vec![Action::Fail { error }];
    }
    let text = choice["message"]["content"].as_str().unwrap_or_default();
    let end = Finish {
        truncated: choice["finish_reason"] != "stop",
        input_tokens: chat["usage"]["prompt_tokens"].as_u64().unwrap_or(0),
        output_tokens: chat["usage"]["completion_tokens"].as_u64().unwrap_or(0),
    };
    finish(text.into(), end)
}

fn finish(text: String, finish: Finish) -> Vec<Action> {
    let part = Part {
        kind: PartKind::Text,
        text,
        ..Part::default()
    };
    let delta = Delta { index: 0, part };
    vec![Action::Delta { delta }, Action::Finish { finish }]
}

fn text_of(message: &Message) -> String {
    let texts = message.parts.iter().filter(|p| p.kind == PartKind::Text);
    texts.map(|part| part.text.as_str()).collect()
}
