@profile:cluster @claim:vault
Feature: A change to the vault through one copy binds them all
  Copy 1 is alone until its call is held, so the call is its own.

  Background:
    Given the model answers task "#tell" with:
      | action | value        |
      | say    | Here:        |
      | hold   |              |
      | spell  | {tenant_key} |
    And copy 1 is started

  @CLU-15
  Scenario: A credential that is set, replaced and deleted through one copy is followed by another
    Given copy 2 is started
    When on copy 2, the operator has set secret "model_key" to "{tenant_key}"
    And on copy 1, the client has started run "A" of task "#greet" on agent "assistant"
    And run "A" becomes succeeded
    And on copy 1, the operator has set secret "model_key" to "{next_key}"
    And on copy 2, the client has started run "B" of task "#greet" on agent "assistant"
    And run "B" becomes succeeded
    And on copy 2, the operator has deleted secret "model_key"
    And on copy 1, the client has started run "C" of task "#greet" on agent "assistant"
    And run "C" becomes succeeded
    Then the calls to the model had the credentials "tenant_key, next_key, model_key"

  @CLU-15
  Scenario: A run pauses when another copy withdraws its credential, and goes on when a third sets one
    Given the model answers task "#mail" with:
      | action | value |
      | hold   |       |
      | call   | post  |
    And the operator has set secret "own_key" to "{tenant_key}"
    And the client has started run "A" of task "#mail" on agent "courier"
    And the model is holding call 1
    And copies 2 and 3 are started
    When on copy 2, the operator has deleted secret "own_key"
    And held calls are released
    Then on every copy, run "A" becomes paused
    And tool "post" has received 0 calls
    When on copy 3, the operator has set secret "own_key" to "{next_key}"
    Then run "A" becomes succeeded
    And the calls to tool "post" had the credentials "next_key"

  @CLU-16
  Scenario: A value that is set through one copy is masked by another, also in a call under way
    Given the client has started run "A" of task "#tell" on agent "assistant"
    And the model is holding call 1
    And copy 2 is started
    When on copy 2, the operator has set secret "note" to "{tenant_key}"
    And held calls are released
    Then on every copy, run "A" becomes succeeded with output "Here:[REDACTED]"
    When on copy 2, the operator has set secret "note" to "{next_key}"
    And on copy 1, the client has started run "B" of task "#greet {next_key} {tenant_key}" on agent "assistant"
    Then run "B" becomes succeeded
    And the last call to the model contains "#greet [REDACTED] [REDACTED]"

  @CLU-15 @CLU-16
  Scenario: A copy that was frozen while a value was set masks it and uses it
    Given the operator has set secret "model_key" to "{tenant_key}"
    And copy 2 is started
    And copy 1 is frozen
    When the operator has set secret "model_key" to "{next_key}"
    And copy 1 is thawed once the next request is under way
    And on copy 1, the client submits task "#greet {next_key}" to agent "assistant" under key "A"
    Then the reply is 201 or 503
    And copy 1 serves again
    When on copy 1, the client submits task "#greet {next_key}" to agent "assistant" under key "A"
    Then the reply names run "A"
    And run "A" becomes succeeded
    And the last call to the model contains "#greet [REDACTED]"
    And the calls to the model had the credentials "next_key"
