@profile:retention
Feature: A deleted run is gone, and its key never runs again

  Background:
    Given the model answers task "#tell" with:
      | action | value          |
      | say    | Periwinkle 42. |
    And the model answers task "#slow" with:
      | action |
      | hold   |
    And the client has started run "A" of task "#tell" on agent "assistant"
    And run "A" becomes succeeded with output "Periwinkle 42."

  @RET-1
  Scenario: A deleted run can no longer be read, and its neighbour can
    Given the client has started run "B" of task "#greet" on agent "assistant"
    And run "B" becomes succeeded
    When the client sends DELETE /v1/runs/{run A}
    Then the reply is 200
    When the client sends GET /v1/runs/{run A}
    Then the reply is 410 "run_expired"
    When the client sends GET /v1/runs/{run A}/events
    Then the reply is 410 "run_expired"
    When the client sends POST /v1/runs/{run A}/cancel
    Then the reply is 410 "run_expired"
    When the client sends DELETE /v1/runs/{run A}
    Then the reply is 200
    And the reply lacks "Periwinkle"
    And the client sees 1 run
    And the operator sees 1 run
    And run "B" is still succeeded

  @RET-2
  Scenario: The key of a deleted run stays used, through a kill
    Given the client sends DELETE /v1/runs/{run A}
    And the reply is 200
    When the client submits task "#tell" to agent "assistant" under key "A"
    Then the reply is 410 "run_expired"
    When the server is killed and started again
    And the client submits task "#tell" to agent "assistant" under key "A"
    Then the reply is 410 "run_expired"
    When the client submits task "#greet" to agent "assistant" under key "A"
    Then the reply is 422 "key_conflict"
    And the reply has:
      | field  | value   |
      | run_id | {run A} |
    And the model has received 1 call

  @RET-3
  Scenario: Only those who can reach a run can delete it, or hear that it is gone
    When the colleague sends DELETE /v1/runs/{run A}
    Then the reply is 404 "run_not_found"
    When the outsider sends DELETE /v1/runs/{run A}
    Then the reply is 404 "run_not_found"
    And run "A" is still succeeded with output "Periwinkle 42."
    When the operator sends DELETE /v1/runs/{run A}
    Then the reply is 200
    When the client sends GET /v1/runs/{run A}
    Then the reply is 410 "run_expired"
    When the colleague sends DELETE /v1/runs/{run A}
    Then the reply is 404 "run_not_found"
    When the colleague sends GET /v1/runs/{run A}
    Then the reply is 404 "run_not_found"
    When the outsider sends GET /v1/runs/{run A}
    Then the reply is 404 "run_not_found"

  @RET-4
  Scenario: An unfinished run cannot be deleted
    Given the client has started run "B" of task "#slow" on agent "assistant"
    And the model is holding call 2
    When the client sends DELETE /v1/runs/{run B}
    Then the reply is 409 "wrong_state"
    When held calls are released
    Then run "B" becomes succeeded

  @RET-5
  Scenario: A late tool result does not bring a deleted run back
    Given the model answers task "#charge" with:
      | turn | action | value  |
      | 1    | call   | charge |
    And tool "charge" answers with:
      | action | value      |
      | hold   |            |
      | say    | receipt 42 |
    And the client has started run "B" of task "#charge" on agent "clerk"
    And tool "charge" is holding call 1
    And the client has cancelled run "B"
    When the client sends DELETE /v1/runs/{run B}
    Then the reply is 200 or 409
    When held calls are released
    # Counting takes the server through another run, which gives the result time to arrive.
    And tool "charge" has received 1 call
    And run "B" is deleted as soon as it may be
    And the server is stopped with SIGTERM
    And the server is started
    And the client sends GET /v1/runs/{run B}
    Then the reply is 410 "run_expired"
    And the client sees 1 run
    And tool "charge" has received 1 call

  @RET-6
  Scenario: After a cut in any sync of a deletion, the run is whole or gone
    Given the first sync from now on meets a power cut that keeps only what was synced
    When the client sends DELETE /v1/runs/{run A}
    And the work goes on until the fault strikes
    And the server is started
    And the client submits task "#tell" to agent "assistant" under key "A"
    Then the reply is 200 or 410
    And the model has received 1 call
    And the same holds for every later one

  @RET-6
  Scenario: A deletion survives a power cut straight after its reply
    Given the client sends DELETE /v1/runs/{run A}
    And the reply is 200
    When the server loses power and keeps only what was synced
    And the server is started
    And the client submits task "#tell" to agent "assistant" under key "A"
    Then the reply is 410 "run_expired"
