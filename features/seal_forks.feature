@profile:seal @claim:forks
Feature: A seal covers every fork
  A fork is an agent under a new name. It is no way around a seal.

  Background:
    Given the operator has forked agent "assistant" as "child"

  @SEAL-10
  Scenario: A fork runs, survives a kill, and belongs to one tenant
    When the server is killed and started again
    And the client has started run "A" of task "#greet" on agent "child"
    Then run "A" becomes succeeded with output "Done."
    When the outsider submits task "#greet" to agent "child" under key "A"
    Then the reply is 404 "agent_unknown"

  @SEAL-10
  Scenario: A fork needs an operator and a free name
    When the client forks agent "assistant" as "mine"
    Then the reply is 403 "forbidden"
    When the operator forks agent "assistant" as "clerk"
    Then the reply is 409 "name_taken"
    When the operator forks agent "assistant" as "child"
    Then the reply is 200

  @SEAL-11
  Scenario: A seal closes forks, and forks of forks, for good
    Given the operator has forked agent "child" as "grandchild"
    When the operator has sealed agent "assistant"
    And the client submits task "#greet" to agent "child" under key "A"
    Then the reply is 410 "agent_sealed"
    When the server is killed and started again
    And the client submits task "#greet" to agent "grandchild" under key "B"
    Then the reply is 410 "agent_sealed"
    And the client sees agent "grandchild" as sealed

  @SEAL-11
  Scenario: A seal cancels the runs of a fork
    Given the model answers task "#slow" with:
      | action |
      | hold   |
    And the client has started run "A" of task "#slow" on agent "child"
    And the model is holding call 1
    When the operator has sealed agent "assistant"
    And held calls are released
    Then run "A" becomes cancelled

  @SEAL-11
  Scenario Outline: After a seal, <what> cannot be forked
    Given the operator has sealed agent "assistant"
    When the operator forks agent "<agent>" as "heir"
    Then the reply is 410 "agent_sealed"
    When the client submits task "#greet" to agent "heir" under key "A"
    Then the reply is 404 "agent_unknown"

    Examples:
      | what      | agent     |
      | the agent | assistant |
      | its fork  | child     |

  @SEAL-11
  Scenario: Sealing a fork leaves its parent, and its name is not free again
    When the operator has sealed agent "child"
    Then the client sees agent "assistant" as active
    When the operator forks agent "assistant-2" as "child"
    Then the reply is 409 or 410
    And the client sees agent "child" as sealed
