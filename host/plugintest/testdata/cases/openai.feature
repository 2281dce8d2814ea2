Feature: The steps for a provider

  Background:
    Given the config is {"model": "small", "max_retries": 1, "max_tokens": 9007199254740993}

  Scenario: Case of a conversation with tools
    Given the instructions are "Be brief."
    And the context is {"city": "Oslo"}
    And the tool "lookup" has the schema {"type": "object"}
    And the tool "lookup" was called with {"day": 1}
    And the tool returned "Rain."
    When the task is:
      """
      And "tomorrow"?
      """
    Then it sends POST "/chat/completions"
    And the request's header "content-type" is "application/json"
    And the request's body has {"tools": [{"function": {"name": "lookup"}}], "max_tokens": 9007199254740993.0}
    And the request's body contains "Be brief."
    And the request's body contains "Oslo"
    And the request's body contains "And \\\"tomorrow\\\"?"
    And the request's body contains "\"tool_call_id\":\"call_1\""
    When the service answers 200 with:
      """
      data: {"choices": [{"delta": {"content": "Let me look."}}]}

      data: {"choices": [{"delta": {"tool_calls": [{"index": 0, "id": "c", "function": {"name": "lookup", "arguments": "{\"day\":"}}]}}]}

      data: {"choices": [{"delta": {"tool_calls": [{"index": 0, "function": {"arguments": "2}"}}]}, "finish_reason": "tool_calls"}]}

      data: {"choices": [], "usage": {"prompt_tokens": 7, "completion_tokens": 3}}

      data: [DONE]
      """
    Then the reply contains "look"
    And the reply calls "lookup" with {"day": 2}
    And the usage is 7 tokens in and 3 out

  Scenario: Case of a retry that voids the text so far
    When the task is "Hello."
    And the service answers 200 and breaks off after "data: {\"choices\": [{\"delta\": {\"content\": \"Void.\"}}]}"
    Then it sleeps
    When the service answers 200 with "data: {\"choices\": [{\"delta\": {\"content\": \"Cut\"}, \"finish_reason\": \"length\"}]}"
    Then the reply is "Cut"
    And the reply is truncated

  Scenario: Case of a limit on rate
    When the task is "Hello."
    And the response's header "Retry-After" is "120"
    And the service answers 429 with "{}"
    Then it sleeps
    When the connection fails
    Then it fails with "connection refused"

  Scenario: Case of a cancel
    When the task is "Hello."
    And the run is cancelled
    Then it sends nothing

  Scenario Outline: Case of a request that fails with <reason>
    When the task is "Hello."
    Then <step>

    Examples:
      | step                                                    | reason                     |
      | it sends GET "/chat/completions"                        | the request differs        |
      | it sends nothing                                        | the provider has sent POST |
      | it sleeps                                               | want a sleep               |
      | the request's header "accept-language" is "en"          | has no header              |
      | the request's header "content-type" is "text/plain"     | the header differs         |
      | the request's body is {"model": "small"}                | the request's body differs |
      | the request's body has {"max_tokens": 9007199254740992} | the request's body differs |
      | the request's body has {"messages": []}                 | the request's body differs |
      | the request's body has {"absent": null}                 | the request's body differs |
      | the request's body contains "Goodbye"                   | does not contain           |
      | the reply is ""                                         | want a reply               |
      | the tool returned "Rain."                               | which tool was called      |

  Scenario Outline: Case of a reply that fails with <reason>
    When the task is "Hello."
    And the service answers 200 with:
      """
      {"choices": [{"message": {"content": "Hi.", "tool_calls": [{"function": {"name": "f", "arguments": "{}"}}]}, "finish_reason": "stop"}]}
      """
    Then <step>

    Examples:
      | step                               | reason                       |
      | the reply is "Hi"                  | the reply differs            |
      | the reply contains "Bye"           | does not contain             |
      | the reply calls "g" with {}        | does not call                |
      | the reply calls "f" with {"a": 1}  | the tool call differs        |
      | the reply is truncated             | want a finish with truncated |
      | the usage is 1 tokens in and 0 out | the usage differs            |
      | it fails with ""                   | the provider finished with   |
      | the connection fails               | no request awaits a response |

  Scenario: Case of a sleep that fails with the sleep differs
    When the task is "Hello."
    And the connection fails
    Then it sleeps for 0 ms

  Scenario: Case with no task, which fails with no call has begun
    Then the reply is ""
