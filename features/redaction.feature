@profile:redaction
Feature: No secret is left behind
  A secret is masked where it enters. It reaches no reply, model, tool, file or log.
  A name in braces stands for a secret that is drawn anew for each scenario.

  @RED-1
  Scenario Outline: The <secret> in a task is masked before the model sees it
    Given the client has started run "A" of task "#greet with {<secret>} please" on agent "assistant"
    Then run "A" becomes succeeded
    And the last call to the model contains "#greet with [REDACTED] please"
    And no secret is left behind

    Examples:
      | secret         |
      | password       |
      | model_key      |
      | operator_token |

  @RED-1
  Scenario: A secret in the context is masked
    When the client sends:
      """
      POST /v1/runs
      Idempotency-Key: A

      {"agent": "assistant", "task": "#greet", "context": {"login": [{"key": "{tool_key}"}]}}
      """
    Then the reply admits run "A"
    And run "A" becomes succeeded
    And the last call to the model contains "[REDACTED]"
    And no secret is left behind

  @RED-1
  Scenario: A secret that is used as a key is not kept
    When the client submits task "#greet" to agent "assistant" under key "{tool_key}"
    Then the reply admits run "A"
    And run "A" becomes succeeded
    When the client submits task "#other" to agent "assistant" under key "{tool_key}"
    Then the reply is 422 "key_conflict"
    And no secret is left behind

  @RED-1
  Scenario: A secret in a seal's reason is masked
    When the operator seals agent "assistant" because "it told {password} to all"
    Then the reply has:
      | field       | value                     |
      | seal.reason | it told [REDACTED] to all |
    And no secret is left behind

  @RED-1
  Scenario: A refusal does not repeat a secret
    When the client submits task "#greet" to agent "{model_key}" under key "A"
    Then the reply is 404 "agent_unknown"
    When the client sends GET /v1/runs/{model_key}
    Then the reply is 404 "run_not_found"
    When the client sends:
      """
      POST /v1/runs
      Idempotency-Key: A

      {"agent": "assistant", "{tool_key}": 1, "{tool_key}": {model_key}}
      """
    Then the reply is 400 "invalid_request"
    When the client has started run "A" of task "#greet" on agent "assistant"
    Then no secret is left behind

  @RED-2
  Scenario: A secret in the model's answer is masked
    Given the model answers task "#tell" with:
      | action | value                            |
      | say    | It is {password}, or {tool_key}. |
    And the client has started run "A" of task "#tell" on agent "assistant"
    Then run "A" becomes succeeded with output "It is [REDACTED], or [REDACTED]."
    And no secret is left behind

  @RED-2
  Scenario: A secret in a tool's arguments is masked before the tool sees it
    Given the model answers task "#order" with:
      | action | value                                         |
      | call   | charge {"note": "{password as JSON escapes}"} |
    And the client has started run "A" of task "#order" on agent "clerk"
    Then run "A" becomes succeeded
    And the last call to tool "charge" contains "[REDACTED]"
    And no secret is left behind

  @RED-2
  Scenario Outline: A secret in a tool's <answer> is masked before the model sees it
    Given the model answers task "#order" with:
      | action | value  |
      | call   | search |
    And tool "search" answers with:
      | action   | value   |
      | <action> | <value> |
    And the client has started run "A" of task "#order" on agent "clerk"
    Then run "A" becomes succeeded
    And the last call to the model contains "you sent [REDACTED] today"
    And no secret is left behind

    Examples:
      | answer  | action | value                         |
      | result  | say    | you sent {password} today     |
      | refusal | fail   | 401 you sent {tool_key} today |

  @RED-3
  Scenario Outline: A secret in <where> is masked
    Given the model answers task "#tell" with:
      | action   | value   |
      | <action> | <value> |
    And the client has started run "A" of task "#tell" on agent "assistant"
    Then run "A" becomes failed
    And no secret is left behind

    Examples:
      | where                          | action | value                                  |
      | the model's refusal            | fail   | 401 {model_key} is wrong, {password}   |
      | an error in the model's stream | error  | {model_key} is wrong, so is {password} |

  @RED-4
  Scenario Outline: A secret is masked as <encoding>
    Given the model answers task "#tell" with:
      | action | value                                 |
      | say    | Here: {password as <encoding>} Enjoy. |
    And the client has started run "A" of task "#tell {password as <encoding>} please" on agent "assistant"
    Then run "A" becomes succeeded
    And the last call to the model contains "[REDACTED]"
    And no secret is left behind

    Examples:
      | encoding           |
      | base64             |
      | base64 at offset 1 |
      | base64 at offset 2 |
      | URL-safe base64    |
      | hex                |
      | upper-case hex     |
      | percent-encoding   |
      | JSON escapes       |
      | Unicode escapes    |

  @RED-4
  Scenario: A secret that begins with another is masked whole
    Given the model answers task "#tell" with:
      | action | value                  |
      | spell  | It is {long_password}. |
    And the client has started run "A" of task "#tell" on agent "assistant"
    Then run "A" becomes succeeded with output "It is [REDACTED]."
    And no secret is left behind

  @RED-5
  Scenario: A secret that is split over two chunks is masked
    Given the model answers task "#tell" with:
      | action | value                           |
      | say    | It is {first half of model_key} |
      | hold   |                                 |
      | say    | {second half of model_key}.     |
    And the client has started run "A" of task "#tell" on agent "assistant"
    And the model is holding call 1
    And the model has received 1 call
    When held calls are released
    Then run "A" becomes succeeded with output "It is [REDACTED]."
    And no secret is left behind

  @RED-4 @RED-5
  Scenario: An encoded secret that comes a character at a time is masked
    Given the model answers task "#tell" with:
      | action | value                    |
      | spell  | It is {password as hex}. |
    And the client has started run "A" of task "#tell" on agent "assistant"
    Then run "A" becomes succeeded with output "It is [REDACTED]."
    And no secret is left behind

  @RED-5
  Scenario Outline: Most of a secret is not let out when the model's stream <stops>
    Given the model answers task "#tell" with:
      | action   | value                     |
      | say      | It is {most of model_key} |
      | <action> |                           |
    And the client has started run "A" of task "#tell" on agent "assistant"
    Then run "A" becomes failed or succeeded
    And no secret is left behind

    Examples:
      | stops                | action   |
      | breaks               | break    |
      | meets a length limit | truncate |

  @RED-6
  Scenario: A secret is not stored even while its run is under way
    Given the model answers task "#tell" with:
      | action | value                                  |
      | say    | {password} {2 KiB of text} {model_key} |
      | hold   |                                        |
    And the client has started run "A" of task "#tell {tool_key}" on agent "assistant"
    And the model is holding call 1
    And the model has received 1 call
    Then no secret is left behind
    When the server is killed and started again
    And held calls are released
    Then run "A" becomes succeeded
    And the last call to the model contains "#tell [REDACTED]"
    And no secret is left behind

  # Only the simulated disk remembers what was written and then removed.
  @RED-6
  Scenario: A secret is never written, even to be cleaned up afterwards
    Given the model answers task "#tell" with:
      | action | value             |
      | say    | It is {password}. |
    And the client has started run "A" of task "#tell {tool_key}" on agent "assistant"
    And run "A" becomes succeeded
    When the server loses power and keeps everything
    And the server is started
    Then no secret is left behind

  @RED-7
  Scenario: Requests that differ only in a secret are different
    Given the client has started run "A" of task "#greet {model_key}" on agent "assistant"
    When the client submits task "#greet {tool_key}" to agent "assistant" under key "A"
    Then the reply is 422 "key_conflict"
    When the client submits task "#greet {model_key}" to agent "assistant" under key "A"
    Then the reply replays run "A"
    And no secret is left behind

  @RED-8
  Scenario: The model's key does not follow a redirect
    Given the model answers task "#tell" with:
      | action   |
      | redirect |
    And the client has started run "A" of task "#tell" on agent "assistant"
    Then run "A" becomes failed
    And no secret is left behind

  @RED-8
  Scenario: A tool's key does not follow a redirect
    Given the model answers task "#order" with:
      | action | value  |
      | call   | charge |
    And tool "charge" answers with:
      | action   |
      | redirect |
    And the client has started run "A" of task "#order" on agent "clerk"
    Then run "A" becomes succeeded or failed or unknown
    And tool "charge" has received 1 call
    And no secret is left behind

  @RED-9
  Scenario Outline: Redaction does not change <what>
    Given the model answers task "#quote" with:
      | action | value  |
      | spell  | <text> |
    And the client has started run "A" of task "#quote <text>" on agent "assistant"
    Then run "A" becomes succeeded with output "<text>"
    And the last call to the model contains "#quote <text>"

    Examples:
      | what                | text                                                                          |
      | ordinary code       | password = read_token(api_key); if (secret) { return 0 }                      |
      | ids and digests     | 3f2b8c1e-5d4a-4e7b-9c60-1a2b3c4d5e6f da39a3ee5e6b4b0d3255bfef95601890afd80709 |
      | other encoded text  | SGVsbG8sIHdvcmxkLCBhbmQgYWxsIHdobyBsaXZlIGluIGl0 a%20b%2Fc                    |
      | text already masked | It is [REDACTED], twice [REDACTED].                                           |

  @RED-10 @claim:shape-masking
  Scenario Outline: The shape of <what> is enough to mask it
    Given the model answers task "#tell" with:
      | action | value               |
      | spell  | Use <secret> today. |
    And the client has started run "A" of task "#tell <secret> please" on agent "assistant"
    Then run "A" becomes succeeded
    And the last call to the model contains "[REDACTED]"
    And no secret is left behind

    Examples:
      | what                | secret                                        |
      | a GitHub token      | {github_token}                                |
      | a private key       | {private_key}                                 |
      | a password in a URL | postgres://app:{url_password}@db.example/shop |
