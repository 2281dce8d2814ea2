use super::*;
use serde_json::{Value, json};

/// Gives the adapter a client's tool call, as the host would.
fn call(tool: &str, arguments: &str) -> Value {
    let call = json!({"name": tool, "arguments": arguments});
    let request = json!({"op": "decode", "decode": {"call": call}});
    let reply = abi::serve(request.to_string().as_bytes()).unwrap();
    let mut reply: Value = serde_json::from_slice(&reply).unwrap();
    assert_eq!(reply["error"], Value::Null);
    reply["decode"].take()
}

#[test]
fn ask_submits_the_task() {
    let decoded = call("ask", r#"{"task": "hello"}"#);
    assert_eq!(decoded["command"]["kind"], "submit");
    assert_eq!(decoded["command"]["task"], "hello");
}

#[test]
fn bad_arguments_start_nothing() {
    for arguments in ["{}", r#"{"task": ""}"#, r#"{"task": 7}"#] {
        let decoded = call("ask", arguments);
        assert_eq!(decoded["command"], Value::Null, "{arguments}");
        assert_eq!(decoded["reply"]["is_error"], true, "{arguments}");
    }
}
