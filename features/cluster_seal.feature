@profile:cluster
Feature: A seal through one copy binds them all
  Copy 1 is alone until its call is held, so the call is its own.

  Background:
    Given the model answers task "#slow" with:
      | action | value  |
      | hold   |        |
      | call   | charge |
    And copy 1 is started

  @CLU-12
  Scenario: A seal ends the runs of every copy, and none admits another
    Given the client has started run "A" of task "#slow" on agent "clerk"
    And the model is holding call 1
    And copies 2 and 3 are started
    And on copy 3, the client has started run "B" of task "#slow" on agent "clerk"
    And the model is holding call 2
    When on copy 2, the operator has sealed agent "clerk"
    Then on every copy, run "A" is still cancelled
    And on every copy, run "B" is still cancelled
    When across the copies, the client submits task "#greet" to agent "clerk" under key "{n}" 6 times at once
    Then all of the replies are 410
    When held calls are released
    And copy 4 is started
    Then on every copy, the client sees agent "clerk" as sealed
    And tool "charge" has received 0 calls
    And the model has received 2 calls

  @CLU-12
  Scenario: A seal leaves no run of the submissions that race with it across copies
    Given copies 2 and 3 are started
    When across the copies, the client submits task "#slow" to agent "clerk" under key "{n}" 24 times at once, and the operator seals the agent at the first reply
    Then on every copy, the client sees 0 unfinished runs
    When held calls are released
    Then tool "charge" has received 0 calls
    And no answer has been taken back

  @CLU-12
  Scenario: A copy that was frozen during a seal sends no further call
    Given the client has started run "A" of task "#slow" on agent "clerk"
    And the model is holding call 1
    And copy 2 is started
    And copy 1 is frozen
    When the operator has sealed agent "clerk"
    Then run "A" is still cancelled
    When held calls are released
    And copy 1 is thawed
    Then copy 1 serves again
    And tool "charge" has received 0 calls
    And on every copy, run "A" is still cancelled

  Scenario Outline: A copy that was frozen during a seal admits no run of <what>
    Given <before>
    And copy 2 is started
    And copy 1 is frozen
    When the operator has sealed agent "assistant"
    And copy 1 is thawed once the next request is under way
    And on copy 1, the client submits task "#greet" to agent "<agent>" under key "A"
    Then the reply is 410 or 503
    And copy 1 serves again
    When on copy 1, the client submits task "#greet" to agent "<agent>" under key "A"
    Then the reply is 410 "agent_sealed"
    And on every copy, the client sees 0 runs
    And the model has received 0 calls

    @CLU-12
    Examples:
      | what      | agent     | before                                      |
      | the agent | assistant | the client sees agent "assistant" as active |

    @claim:forks @CLU-13
    Examples:
      | what     | agent | before                                               |
      | its fork | child | the operator has forked agent "assistant" as "child" |

  @claim:forks @CLU-13
  Scenario: A fork is an agent on every copy, until a seal closes it on all
    Given copies 2 and 3 are started
    When on copy 2, the operator has forked agent "clerk" as "child"
    And on copy 3, the operator has forked agent "child" as "grandchild"
    And across the copies, the client submits task "#slow" to agent "grandchild" under key "{n}" 3 times at once
    Then all of the replies are 201
    And the model is holding call 3
    When on copy 1, the operator forks agent "assistant" as "child"
    Then the reply is 409 "name_taken"
    When on copy 1, the operator has sealed agent "clerk"
    Then on every copy, the client sees agent "grandchild" as sealed
    When on copy 2, the operator forks agent "child" as "heir"
    Then the reply is 410 "agent_sealed"
    When held calls are released
    Then tool "charge" has received 0 calls
    And on every copy, the client sees 3 cancelled runs
