Feature: Answering a task

  Scenario: With no model, it answers by itself
    Given the config is {}
    When the task is "hello"
    Then the reply is "You said: hello"

  Scenario: With a model, it asks the service
    Given the config is {"model": "small"}
    And the instructions are "Be brief."
    When the task is "hello"
    Then it sends POST "/chat/completions"
    And the request's body is:
      """
      {
        "model": "small",
        "messages": [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "hello"}]
      }
      """
    When the service answers 200 with:
      """
      {
        "choices": [{"message": {"role": "assistant", "content": "Hi."}, "finish_reason": "stop"}],
        "usage": {"prompt_tokens": 9, "completion_tokens": 2}
      }
      """
    Then the reply is "Hi."
    And the usage is 9 tokens in and 2 out

  Scenario Outline: A response with no completion fails the call
    Given the config is {"model": "small"}
    When the task is "hello"
    And the service answers <status> with "<body>"
    Then it fails with "<status> with no completion: <body>"

    Examples:
      | status | body         |
      | 401    | unknown key  |
      | 200    | <html>Log in |
      | 502    |              |
