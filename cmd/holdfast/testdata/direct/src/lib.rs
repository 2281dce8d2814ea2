//! A provider on the direct convention, far smaller than one from the Go SDK.
//! It posts its task to `/shout`, logs the status, and answers with the body.

use rmpv::Value;
use std::cell::RefCell;

thread_local! {
    static REQUEST: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
    static REPLY: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

macro_rules! map {
    ($($name:ident: $value:expr),*) => {
        Value::Map(vec![$((stringify!($name).into(), $value.into())),*])
    };
}

#[link(wasm_import_module = "holdfast")]
unsafe extern "C" {
    fn call(request: *const u8, length: usize, buffer: *mut u8, capacity: usize) -> usize;
}

#[unsafe(no_mangle)]
pub extern "C" fn holdfast_buffer(size: usize) -> *mut u8 {
    REQUEST.with_borrow_mut(|buffer| {
        buffer.resize(size, 0);
        buffer.as_mut_ptr()
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn holdfast_call(length: usize) -> u64 {
    let request = REQUEST.with_borrow(|buffer| decode(&buffer[..length]));
    REPLY.set(encode(&handle(&request)));
    REPLY.with_borrow(|reply| (reply.as_ptr() as u64) << 32 | reply.len() as u64)
}

fn handle(request: &Value) -> Value {
    match request["op"].as_str() {
        Some("describe") => {
            let plugin =
                map! {kind: "provider", name: "direct", version: env!("CARGO_PKG_VERSION")};
            map! {describe: map! {abi: 1, plugins: vec![plugin]}}
        }
        Some("step") => step(&request["step"]["state"], &request["step"]["event"]),
        _ => map! {error: map! {code: "unsupported", message: "unknown operation"}},
    }
}

fn step(state: &Value, event: &Value) -> Value {
    let actions = match event["kind"].as_str() {
        Some("start") => {
            let task = bytes(&event["turn"]["messages"][0]["parts"][0]["text"]);
            let request = map! {method: "POST", path: "/shout", body: task};
            vec![map! {kind: "request", request: request}]
        }
        Some("response") => {
            let status = event["response"]["status"].as_u64().unwrap_or(0);
            let line = map! {level: 0, message: format!("the service answered {status}")};
            assert!(ask_host(&map! {capability: "log", log: line})["error"].is_nil());
            return map! {step: map! {state: status.to_string().into_bytes()}};
        }
        Some("frames") if bytes(state) == b"200" => {
            let text = String::from_utf8_lossy(bytes(&event["frames"][0]["data"]));
            let delta = map! {part: map! {kind: "text", text: text}};
            vec![
                map! {kind: "delta", delta: delta},
                map! {kind: "finish", finish: map! {output_tokens: 1}},
            ]
        }
        Some("frames" | "end") => {
            let error = map! {code: "unavailable", message: "the service did not shout"};
            vec![map! {kind: "fail", error: error}]
        }
        Some("cancel") => vec![],
        _ => return map! {error: map! {code: "unsupported", message: "unexpected event"}},
    };
    map! {step: map! {actions: actions}}
}

/// Offers no room at first, so that the answer has to be fetched.
fn ask_host(request: &Value) -> Value {
    let request = encode(request);
    let mut answer = Vec::new();
    // SAFETY: each address is that of as many bytes as the host is told.
    unsafe {
        let length = call(request.as_ptr(), request.len(), answer.as_mut_ptr(), 0);
        answer.resize(length, 0);
        call(request.as_ptr(), 0, answer.as_mut_ptr(), length);
    }
    decode(&answer)
}

fn bytes(value: &Value) -> &[u8] {
    value.as_slice().unwrap_or_default()
}

fn encode(message: &Value) -> Vec<u8> {
    let mut encoded = Vec::new();
    rmpv::encode::write_value(&mut encoded, message).expect("a Vec takes any bytes");
    encoded
}

fn decode(mut encoded: &[u8]) -> Value {
    rmpv::decode::read_value(&mut encoded).expect("the host sends MessagePack")
}
