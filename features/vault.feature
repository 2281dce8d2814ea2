@profile:vault
Feature: Each tenant keeps its own credentials
  "tenant_key", "subject_key", "outsider_key", "next_key" and "vault_password" are values that the server
  is not told of at its start. The tool "post" uses the secret "own_key", which the set-up gives no value.

  @VLT-1 @VLT-2
  Scenario: Versions count up, change by compare-and-swap, and leave tombstones
    When the operator sets secret "own_key" to "{tenant_key}" if its version is 1
    Then the reply is 409 "version_conflict"
    When the operator has set secret "own_key" to "{tenant_key}" if its version is 0
    And the operator sets secret "own_key" to "{next_key}" if its version is 0
    Then the reply is 409 "version_conflict"
    When the operator has set secret "own_key" to "a value that ends in wxyz" if its version is 1
    Then the reply has:
      | field                | value   |
      | name                 | own_key |
      | version              | 2       |
      | fields.0.last4       | wxyz    |
      | tombstones.#.version | [1]     |
    And the reply lacks " wxyz"
    When the operator deletes secret "own_key" if its version is 1
    Then the reply is 409 "version_conflict"
    When the operator has deleted secret "own_key" if its version is 2
    And the operator has deleted secret "own_key"
    And the server is killed and started again
    And the operator sends GET /v1/secrets/own_key
    Then the reply has:
      | field                | value |
      | deleted              | true  |
      | tombstones.#.version | [1,2] |
    And the reply lacks "wxyz"
    When the operator has set secret "own_key" to "{next_key}" if its version is 0
    Then the reply has:
      | field   | value |
      | version | 3     |

  @VLT-3
  Scenario: A client reaches only its own secrets, and another tenant none
    Given the operator has set secret "shared" to "{tenant_key}"
    And the client has set secret "mine" to "{subject_key}"
    When the client sends GET /v1/secrets
    Then the reply has:
      | field             | value      |
      | secrets.#.name    | ["mine"]   |
      | secrets.#.subject | ["client"] |
    When the client sends GET /v1/secrets/shared
    Then the reply is 404 "secret_not_found"
    When the client deletes secret "shared"
    Then the reply is 404 "secret_not_found"
    When the colleague sends GET /v1/secrets/mine?subject=client
    Then the reply is 403 "forbidden"
    When the colleague sets secret "mine" of "client" to "{next_key}"
    Then the reply is 403 "forbidden"
    When the colleague deletes secret "mine" of "client"
    Then the reply is 403 "forbidden"
    When the outsider deletes secret "mine" of "client"
    Then the reply is 404 "secret_not_found"
    When the outsider sends GET /v1/secrets
    Then the reply has:
      | field     | value |
      | secrets.# | 0     |
    When the stranger sends GET /v1/secrets
    Then the reply is 401 "unauthenticated"
    When the client rotates the tenant's key under id "R"
    Then the reply is 403 "forbidden"
    When the operator rotates the root key under id "R"
    Then the reply is 403 "forbidden"
    When the client shreds the vault of "acme"
    Then the reply is 403 "forbidden"
    When the outsider shreds the vault of "acme"
    Then the reply is 400 "invalid_request"
    When the operator sends GET /v1/secrets
    Then the reply has:
      | field                      | value             |
      | secrets.#.name             | ["shared","mine"] |
      | secrets.#.version          | [1,1]             |
      | secrets.#(deleted==~true)# | []                |
      | generation                 | 1                 |

  @VLT-4
  Scenario: A call has its subject's credential, or else its tenant's, or else the set-up's
    Given the operator has set secret "model_key" to "{tenant_key}"
    And the client has set secret "model_key" to "{subject_key}"
    When the client has started run "A" of task "#greet" on agent "assistant"
    And run "A" becomes succeeded
    And the colleague has started run "B" of task "#greet" on agent "assistant"
    And run "B" becomes succeeded
    And the outsider has started run "C" of task "#greet" on agent "assistant"
    And run "C" becomes succeeded
    Then the calls to the model had the credentials "subject_key, tenant_key, model_key"

  @VLT-5
  Scenario: A credential that is replaced or withdrawn during a run is not used by its next call
    Given the model answers task "#mail" with:
      | turn | action | value  |
      | 1    | call   | search |
      | 2    | call   | search |
    # Not the model, since a new value lets the server begin that call again.
    And tool "search" answers with:
      | action | value  |
      | hold   |        |
      | say    | Found. |
    And the operator has set secret "model_key" to "{tenant_key}"
    And the client has set secret "tool_key" to "{subject_key}"
    And the client has started run "A" of task "#mail" on agent "courier"
    And tool "search" is holding call 1
    When the operator has set secret "model_key" to "{next_key}"
    And the client has deleted secret "tool_key"
    And held calls are released
    Then run "A" becomes succeeded
    And the calls to the model had the credentials "tenant_key, next_key, next_key"
    And the calls to tool "search" had the credentials "subject_key, tool_key"

  @VLT-5 @claim:retries
  Scenario: Nor is it used when a call is tried again
    Given the model answers task "#flaky" with:
      | try | action | value |
      | 1   | hold   |       |
      | 1   | fail   | 503   |
    And the operator has set secret "model_key" to "{tenant_key}"
    And the client has started run "A" of task "#flaky" on agent "assistant"
    And the model is holding call 1
    When the operator has deleted secret "model_key"
    And held calls are released
    Then run "A" becomes succeeded
    And the calls to the model had the credentials "tenant_key, model_key"

  @VLT-5 @VLT-6
  Scenario: A run that is left with no credential pauses, and goes on when it has one
    Given the model answers task "#mail" with:
      | action | value |
      | hold   |       |
      | call   | post  |
    And tool "post" answers with:
      | action | value |
      | hold   |       |
      | say    | Sent. |
    And the operator has set secret "own_key" to "{tenant_key}"
    And the client has started run "A" of task "#mail" on agent "courier"
    And the model is holding call 1
    When the operator has deleted secret "own_key"
    And held calls are released
    Then run "A" becomes paused
    When the outsider has set secret "own_key" to "{outsider_key}"
    And the server is killed and started again
    Then run "A" becomes paused
    And tool "post" has received 0 calls
    When the operator has set secret "own_key" to "{next_key}"
    # The run may stay paused for a moment, so wait for its call to arrive.
    Then tool "post" is holding call 1
    And run "A" becomes succeeded
    And the calls to tool "post" had the credentials "next_key"

  @VLT-7
  Scenario: A value is masked as soon as it is set, after it is replaced, and after a restart
    Given the model answers task "#tell" with:
      | action | value                                  |
      | spell  | {vault_password}                       |
      | say    | , or {vault_password as hex}, they say |
    And the client has set secret "note" to "{vault_password}"
    And the server is killed and started again
    When the colleague has started run "A" of task "#tell {vault_password}" on agent "assistant"
    Then run "A" becomes succeeded with output "[REDACTED], or [REDACTED], they say"
    When the client has set secret "note" to "{next_key}"
    And the colleague has started run "B" of task "#tell {next_key} {vault_password}" on agent "assistant"
    Then run "B" becomes succeeded with output "[REDACTED], or [REDACTED], they say"
    And no secret is left behind

  @VLT-7
  Scenario: One tenant's values are not looked for in another's text
    Given the model answers task "#tell" with:
      | action | value                     |
      | say    | It is some everyday words |
    And the outsider has set secret "note" to "some everyday words"
    When the client has started run "A" of task "#tell" on agent "assistant"
    Then run "A" becomes succeeded with output "It is some everyday words"

  @VLT-8
  Scenario: A new value is masked in the calls that are under way
    Given the model answers task "#tell" with:
      | action | value        |
      | say    | Here:        |
      | hold   |              |
      | spell  | {tenant_key} |
    And the model answers task "#pass" with:
      | action | value                         |
      | hold   |                               |
      | call   | ship {"note": "{tenant_key}"} |
    And the model answers task "#refuse" with:
      | action | value                    |
      | hold   |                          |
      | fail   | 400 not for {tenant_key} |
    And the model answers task "#find" with:
      | action | value  |
      | call   | search |
    And tool "search" answers with:
      | action | value                        |
      | say    | Found:                       |
      | hold   |                              |
      | say    | {tenant_key as base64} there |
    And the client has started run "A" of task "#tell" on agent "assistant"
    And the client has started run "B" of task "#pass" on agent "clerk"
    And the client has started run "C" of task "#refuse" on agent "assistant"
    And the model is holding call 1
    And the model is holding call 2
    And the model is holding call 3
    And the client has started run "D" of task "#find" on agent "clerk"
    And tool "search" is holding call 1
    When the operator has set secret "note" to "{tenant_key}"
    And held calls are released
    Then run "A" becomes succeeded with output "Here:[REDACTED]"
    And run "B" becomes succeeded
    And run "C" becomes failed
    And run "D" becomes succeeded
    And the last call to the model for "#find" contains "Found:[REDACTED]"
    And no secret is left behind

  @VLT-8 @claim:event-streams
  Scenario: A reply does not complete a value whose first half came before it was set
    Given the model answers task "#tell" with:
      | action | value                                     |
      | say    | {2 KiB of text}{first half of tenant_key} |
      | hold   |                                           |
      | say    | {second half of tenant_key}               |
    And the client has started run "A" of task "#tell" on agent "assistant"
    And the model is holding call 1
    And the events of run "A" show some text
    When the operator has set secret "note" to "{tenant_key}"
    And held calls are released
    Then run "A" becomes succeeded
    When the client sends GET /v1/runs/{run A}
    Then the reply lacks "{second half of tenant_key}"

  @VLT-9
  Scenario: No value is left behind by requests that are refused, or by an upstream that echoes it
    Given the model answers task "#echo" with:
      | turn | action | value                                |
      | 1    | call   | post                                 |
      | 2    | fail   | 401 the key {tenant_key} is not ours |
    And tool "post" answers with:
      | action | value                              |
      | fail   | 403 {subject_key as base64} is bad |
    And the operator has set secret "model_key" to "{tenant_key}"
    And the client has set secret "own_key" to "{subject_key}"
    And the client has started run "A" of task "#echo" on agent "courier"
    And run "A" becomes failed
    When the operator sets secret "model_key" to "{next_key}" if its version is 7
    Then the reply is 409 "version_conflict"
    When the colleague sets secret "own_key" of "client" to "{next_key}"
    Then the reply is 403 "forbidden"
    When the stranger sets secret "own_key" to "{next_key}"
    Then the reply is 401 "unauthenticated"
    When the operator sets secret "{next_key}" to "{next_key}"
    Then the reply is 400 "invalid_request"
    When the operator sets secret "note" of "{tenant_key}" to "{next_key}"
    Then the reply is 400 "invalid_request"
    When the operator sets secret "note" to "{next_key}{128 KiB of text}"
    Then the reply is 413 "too_large"
    When the operator sends:
      """
      PUT /v1/secrets/note

      {"{next_key}": "{next_key}"}
      """
    Then the reply is 400 "invalid_request"
    When the operator rotates the tenant's key under id "{tenant_key}"
    Then the reply is 400 "invalid_request"
    When the client submits task "#greet" to agent "{tenant_key}" under key "{subject_key}"
    Then the reply is 404 "agent_unknown"
    When the operator sends GET /v1/secrets/{tenant_key}
    Then the reply is 400 or 404
    When the operator sends GET /v1/secrets
    And the operator has rotated the tenant's key under id "R"
    And the operator has shredded the vault of "acme" because "{tenant_key} got out"
    Then no secret is left behind
