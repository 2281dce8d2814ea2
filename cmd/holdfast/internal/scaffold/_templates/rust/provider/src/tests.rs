use super::*;

fn hello() -> Value {
    let task = json!({"role": "user", "parts": [{"kind": "text", "text": "hello"}]});
    json!({"kind": "start", "turn": {"messages": [task]}})
}

/// Gives the provider events as the host would, and returns its last actions.
fn play(config: &str, events: &[Value]) -> Value {
    let mut last = json!({"state": ""});
    for event in events {
        let step = json!({"state": last["state"], "event": event});
        let request = json!({"op": "step", "config": config, "step": step});
        let reply = abi::serve(request.to_string().as_bytes()).unwrap();
        let mut reply: Value = serde_json::from_slice(&reply).unwrap();
        assert_eq!(reply["error"], Value::Null);
        last = reply["step"].take();
    }
    last["actions"].take()
}

#[test]
fn answers_by_itself_with_no_model() {
    let actions = play("", &[hello()]);
    assert_eq!(actions[0]["delta"]["part"]["text"], "You said: hello");
}

#[test]
fn passes_on_the_models_answer() {
    let body = Bytes(br#"{"choices": [{"message": {"content": "Hi."}}]}"#.into());
    let events = [
        hello(),
        json!({"kind": "response", "response": {"status": 200}}),
        json!({"kind": "frames", "frames": [{"data": body}]}),
    ];
    let actions = play(r#"{"model": "small"}"#, &events);
    assert_eq!(actions[0]["delta"]["part"]["text"], "Hi.");
}
