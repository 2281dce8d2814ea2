@profile:vault
Feature: A vault outlasts rotations and power cuts, and a shred outlasts the vault

  Background:
    Given the model answers task "#mail" with:
      | action | value |
      | call   | post  |
    And the operator has set secret "model_key" to "{tenant_key}"
    And the client has set secret "own_key" to "{subject_key}"
    And the outsider has set secret "model_key" to "{outsider_key}"

  @VLT-1
  Scenario: A change survives a power cut straight after its reply
    Given the operator has set secret "own_key" to "{next_key}"
    And the client has deleted secret "own_key"
    When the server loses power and keeps only what was synced
    And the server is started
    And the client has started run "A" of task "#mail" on agent "courier"
    Then run "A" becomes succeeded
    And the calls to tool "post" had the credentials "next_key"

  @VLT-10
  Scenario: A rotation happens once for each id
    When the operator rotates the tenant's key under id "R"
    Then the reply is a new receipt
    When the operator rotates the tenant's key under id "S"
    Then the reply is a new receipt
    When the admin rotates the root key under id "R"
    Then the reply is a new receipt
    When the server is killed and started again
    And the admin rotates the root key under id "R"
    Then the reply is a replayed receipt
    When the operator rotates the tenant's key under id "R"
    Then the reply is a replayed receipt
    And the reply has:
      | field      | value |
      | id         | R     |
      | generation | 2     |
      | verified   | 2     |
    When the outsider rotates the tenant's key under id "R"
    Then the reply is a new receipt
    When the operator sends GET /v1/secrets
    Then the reply has:
      | field             | value |
      | generation        | 3     |
      | secrets.#.version | [1,1] |

  @VLT-11
  Scenario: A tenant's rotation resumes after a cut in any sync
    Given the client has started run "A" of task "#greet" on agent "assistant"
    And run "A" becomes succeeded
    And the first sync from now on meets a power cut that keeps a random part
    When the operator rotates the tenant's key under id "R"
    And the work goes on until the fault strikes
    And the server is started
    Then the tenant's first rotation, "R", has finished or begins afresh
    And the reply has:
      | field      | value |
      | generation | 2     |
      | verified   | 2     |
    When the server loses power and keeps only what was synced
    And the server is started
    And the client submits task "#greet" to agent "assistant" under key "A"
    Then the reply replays run "A"
    When the client has started run "B" of task "#mail" on agent "courier"
    Then run "B" becomes succeeded
    And the calls to the model had the credentials "tenant_key, tenant_key, tenant_key"
    And the calls to tool "post" had the credentials "subject_key"
    And the same holds for every later one

  @VLT-11
  Scenario Outline: The root key's rotation resumes after a cut in any sync that keeps <kept>
    Given the client has started run "A" of task "#greet" on agent "assistant"
    And run "A" becomes succeeded
    And the first sync from now on meets a power cut that keeps <kept>
    When the admin rotates the root key under id "R"
    And the work goes on until the fault strikes
    And the server is started
    And the admin has rotated the root key under id "R"
    Then the reply has:
      | field    | value |
      | verified | 2     |
    When the server loses power and keeps only what was synced
    And the server is started
    And the client submits task "#greet" to agent "assistant" under key "A"
    Then the reply replays run "A"
    When the client has started run "B" of task "#mail" on agent "courier"
    Then run "B" becomes succeeded
    When the outsider has started run "C" of task "#greet" on agent "assistant"
    Then run "C" becomes succeeded
    And the calls to the model had the credentials "tenant_key, tenant_key, tenant_key, outsider_key"
    And the calls to tool "post" had the credentials "subject_key"
    And the same holds for every later one

    Examples:
      | kept                 |
      | only what was synced |
      | everything           |

  @VLT-12
  Scenario: A shred survives a power cut straight after its reply, and spares other tenants
    Given the operator has shredded the vault of "acme" because "we are leaving"
    When the server loses power and keeps only what was synced
    And the server is started
    And the client sets secret "own_key" to "{next_key}"
    Then the reply is 410 "vault_shredded"
    When the operator rotates the tenant's key under id "R"
    Then the reply is 410 "vault_shredded"
    When the operator has shredded the vault of "acme" because "a second time"
    And the operator sends GET /v1/secrets
    Then the reply has:
      | field        | value          |
      | secrets.#    | 0              |
      | shred.reason | we are leaving |
    When the client has started run "A" of task "#mail" on agent "courier"
    Then run "A" becomes paused
    When the admin has rotated the root key under id "R"
    And the outsider has started run "B" of task "#greet" on agent "assistant"
    Then run "B" becomes succeeded
    And the calls to the model for "#greet" had the credentials "outsider_key"
    And tool "post" has received 0 calls

  @VLT-12
  Scenario: A shred that is repeated holds, after a cut in any sync of the first
    Given the first sync from now on meets a power cut that keeps a random part
    When the operator shreds the vault of "acme"
    And the work goes on until the fault strikes
    And the server is started
    And the operator has shredded the vault of "acme"
    And the client has started run "A" of task "#greet" on agent "assistant"
    Then run "A" becomes succeeded
    And the calls to the model had the credentials "model_key"
    And the same holds for every later one
