@profile:seal
Feature: A sealed agent never runs again
  A seal retires one agent in one tenant. Nothing undoes it, and it erases nothing.

  Background:
    Given the model answers task "#slow" with:
      | action | value     |
      | hold   |           |
      | say    | Too late. |

  @SEAL-1
  Scenario: A sealed agent admits no run
    Given the client sees agent "assistant" as active
    When the operator seals agent "assistant" because "retired"
    Then the reply is 200
    And the reply has:
      | field       | value     |
      | name        | assistant |
      | state       | sealed    |
      | seal.reason | retired   |
    And the client sees agent "assistant" as sealed
    When the client submits task "#greet" to agent "assistant" under key "A"
    Then the reply is 410 "agent_sealed"
    When the operator submits task "#greet" to agent "assistant" under key "B"
    Then the reply is 410 "agent_sealed"
    And the operator sees 0 runs
    And the model has received 0 calls

  @SEAL-2
  Scenario Outline: A seal does not touch <what>
    Given the <caller> has started run "A" of task "#slow" on agent "<agent>"
    And the model is holding call 1
    When the operator has sealed agent "assistant"
    And held calls are released
    Then run "A" becomes succeeded
    When the server is killed and started again
    Then the <caller> sees agent "<agent>" as active
    And the <caller> has started run "B" of task "#greet" on agent "<agent>"
    And run "B" becomes succeeded

    Examples:
      | what                             | caller   | agent       |
      | another agent                    | client   | assistant-2 |
      | the same agent in another tenant | outsider | assistant   |

  @SEAL-3
  Scenario Outline: A seal is refused when <why>
    When the <caller> seals agent "<agent>"
    Then the reply is <status> "<code>"
    And the client sees agent "assistant" as active
    And the client sees agent "permanent" as active

    Examples:
      | why                       | caller   | agent     | status | code          |
      | a client asks for it      | client   | assistant | 403    | forbidden     |
      | the agent is not sealable | operator | permanent | 409    | not_sealable  |
      | there is no such agent    | operator | missing   | 404    | agent_unknown |

  @SEAL-4
  Scenario: A second seal keeps the first record
    Given the operator has sealed agent "assistant" because "first"
    And the operator has sealed agent "assistant" because "second"
    When the server is killed and started again
    And the operator seals agent "assistant" because "third"
    Then the reply is 200
    And the reply has:
      | field       | value |
      | seal.reason | first |

  @SEAL-5
  Scenario: Seals survive a kill straight after their reply
    Given the operator has sealed agent "assistant"
    And the outsider has sealed agent "assistant-2"
    When the server is killed and started again
    And the client submits task "#greet" to agent "assistant" under key "A"
    Then the reply is 410 "agent_sealed"
    When the outsider submits task "#greet" to agent "assistant-2" under key "A"
    Then the reply is 410 "agent_sealed"

  @SEAL-5
  Scenario: A seal holds when the agent is no longer sealable
    Given the operator has sealed agent "assistant"
    When the set-up changes so that agent "assistant" is not sealable
    And the server is killed and started again
    And the client submits task "#greet" to agent "assistant" under key "A"
    Then the reply is 410 "agent_sealed"

  @SEAL-5
  Scenario: A seal holds when the agent leaves the set-up and returns
    Given the operator has sealed agent "assistant"
    When the set-up changes so that agent "assistant" is gone
    And the server is killed and started again
    And the set-up changes so that agent "assistant" is as it was
    And the server is killed and started again
    And the client submits task "#greet" to agent "assistant" under key "A"
    Then the reply is 410 "agent_sealed"

  @SEAL-6
  Scenario: A seal cancels every subject's runs and drops their late output
    Given the client has started run "A" of task "#slow" on agent "assistant"
    And the colleague has started run "B" of task "#slow" on agent "assistant"
    And the model is holding call 2
    When the operator has sealed agent "assistant"
    And held calls are released
    Then the model has received 2 calls
    And run "B" becomes cancelled
    And run "A" becomes cancelled
    And run "A" has:
      | field      | value        |
      | error.code | agent_sealed |
      | output     |              |

  @SEAL-6
  Scenario: A seal cancels a run whose outcome was unknown
    Given the model answers task "#order" with:
      | action | value  |
      | call   | charge |
    And tool "charge" answers with:
      | action |
      | break  |
    And the client has started run "A" of task "#order" on agent "clerk"
    And run "A" becomes unknown
    When the operator has sealed agent "clerk"
    Then the client sees 1 cancelled run

  @SEAL-6
  Scenario: No run slips past a seal that races with it
    When the client submits task "#slow" to agent "assistant" under key "key-{n}" 32 times at once, and the operator seals the agent at the first reply
    Then all of the replies are 201 or 410
    When held calls are released
    Then the client sees 0 unfinished runs
    And the client sees 0 succeeded runs

  @SEAL-7
  Scenario: A tool that the model asks for after the seal is not called
    Given the model answers task "#order" with:
      | action | value  |
      | hold   |        |
      | call   | charge |
    And the client has started run "A" of task "#order" on agent "clerk"
    And the model is holding call 1
    When the operator has sealed agent "clerk"
    And held calls are released
    Then run "A" becomes cancelled
    And tool "charge" has received 0 calls

  @SEAL-7
  Scenario: No model call follows a tool call that the seal overtook
    Given the model answers task "#order" with:
      | action | value  |
      | call   | charge |
    And tool "charge" answers with:
      | action | value      |
      | hold   |            |
      | say    | receipt 42 |
    And the client has started run "A" of task "#order" on agent "clerk"
    And tool "charge" is holding call 1
    When the operator has sealed agent "clerk"
    And held calls are released
    Then run "A" becomes cancelled
    And the model has received 1 call

  # Run B meets the same failure on an agent that is not sealed. When its retry
  # is over, a retry of run A would have been due as well.
  @SEAL-7 @claim:retries
  Scenario: A call that fails after the seal is not retried
    Given the model answers task "#flaky" with:
      | try | action | value |
      | 1   | hold   |       |
      | 1   | fail   | 503   |
    And the model answers task "#control" with:
      | try | action | value |
      | 1   | fail   | 503   |
    And the client has started run "A" of task "#flaky" on agent "assistant"
    And the model is holding call 1
    When the operator has sealed agent "assistant"
    And held calls are released
    And the client has started run "B" of task "#control" on agent "assistant-2"
    Then run "B" becomes succeeded
    And the model has received 1 call for "#flaky"

  @SEAL-7 @claim:resolve
  Scenario: An operator's decision cannot make a sealed agent send a call again
    Given the model answers task "#order" with:
      | action | value  |
      | call   | charge |
    And tool "charge" answers with:
      | action |
      | break  |
    And the client has started run "A" of task "#order" on agent "clerk"
    And run "A" becomes unknown
    And the operator has sealed agent "clerk"
    When the operator sends:
      """
      POST /v1/runs/{run A}/resolve

      {"decision": "retry"}
      """
    Then the reply is 409 or 410
    And tool "charge" has received 1 call
    And run "A" has:
      | field                  | value     |
      | state                  | cancelled |
      | unknown_effects.0.tool | charge    |

  @SEAL-8
  Scenario: Recovery does not call the model for a sealed agent
    Given the client has started run "A" of task "#slow" on agent "assistant"
    And the model is holding call 1
    And the operator has sealed agent "assistant"
    When the server is killed
    And held calls are released
    And the server is started
    Then run "A" becomes cancelled
    And the model has received 1 call

  @SEAL-8
  Scenario: Recovery does not repeat a sealed agent's tool call
    Given the model answers task "#order" with:
      | action | value  |
      | call   | search |
    And tool "search" answers with:
      | action |
      | hold   |
    And the client has started run "A" of task "#order" on agent "clerk"
    And tool "search" is holding call 1
    And the operator has sealed agent "clerk"
    When the server is killed
    And held calls are released
    And the server is started
    Then run "A" becomes cancelled
    And tool "search" has received 1 call

  @SEAL-6 @SEAL-8
  Scenario: A seal stops a run that recovery has already resumed
    Given the client has started run "A" of task "#slow" on agent "assistant"
    And the model is holding call 1
    And the server is killed and started again
    And the model is holding call 2
    When the operator has sealed agent "assistant"
    And held calls are released
    Then the model has received 2 calls
    And run "A" becomes cancelled

  @SEAL-9
  Scenario: A sealed agent's history can still be read and replayed
    Given the client has started run "A" of task "#greet" on agent "assistant"
    And run "A" becomes succeeded
    When the operator has sealed agent "assistant"
    And the client submits task "#greet" to agent "assistant" under key "A"
    Then the reply replays run "A"
    When the client submits task "#other" to agent "assistant" under key "A"
    Then the reply is 422 "key_conflict"
    And run "A" is still succeeded with output "Done."
    And the client sees 1 run
    And the model has received 1 call
