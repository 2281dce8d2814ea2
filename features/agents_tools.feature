@profile:agents
Feature: Every tool call is an effect of its own, and gets one result
  In this profile the model refuses a history in which a call has no result or two, two calls have
  one id, or a call's arguments are not a JSON object. That fails the scenario.

  @AGT-1
  Scenario: The calls of one reply go side by side, and each is recovered by its own class
    Given the model answers task "#order" with:
      | action | value  |
      | call   | charge |
      | call   | search |
      | call   | stamp  |
    And tool "search" answers with:
      | action | value    |
      | hold   |          |
      | say    | in stock |
    And tool "charge" answers with:
      | action |
      | hold   |
    And tool "stamp" answers with:
      | action |
      | hold   |
    And the client has started run "A" of task "#order" on agent "manager"
    And tool "charge" is holding call 1
    And tool "search" is holding call 1
    And tool "stamp" is holding call 1
    When the server is killed and started again
    And held calls are released
    Then run "A" becomes unknown
    And run "A" has:
      | field             | value |
      | unknown_effects.# | 2     |
    When run "A" is seen through, with each question answered and each unknown call resolved
    Then run "A" is still succeeded
    And the conversation for "#order" is:
      | role      | contains          |
      | user      | #order            |
      | assistant |                   |
      | tool      | It is in the log. |
      | tool      | in stock          |
      | tool      | It is in the log. |
    And tool "search" has received 2 calls
    And tool "charge" has received 1 call
    And tool "stamp" has received 1 call

  @AGT-1 @claim:event-streams
  Scenario: A call that has finished is kept, though the one beside it was in flight at a kill
    Given the model answers task "#order" with:
      | action | value  |
      | call   | search |
      | call   | charge |
    And tool "search" answers with:
      | try | action | value    |
      | 1   | hold   |          |
      | 2   | say    | in stock |
    And tool "charge" answers with:
      | action | value      |
      | say    | receipt 42 |
    And the client has started run "A" of task "#order" on agent "clerk"
    And tool "search" is holding call 1
    And the events of run "A" show a result of tool "charge"
    When the server is killed and started again
    Then run "A" becomes succeeded
    And the conversation for "#order" is:
      | role      | contains   |
      | user      | #order     |
      | assistant |            |
      | tool      | in stock   |
      | tool      | receipt 42 |
    And tool "charge" has received 1 call

  @AGT-2
  Scenario: Calls that share an id are each sent, and each gets its own result
    Given the model answers task "#order" with:
      | turn | action | value  |
      | 1    | call   | search |
      | 1    | reuse  | charge |
      | 2    | call   | search |
    And tool "search" answers with:
      | try | action | value    |
      | 1   | say    | in stock |
      | 2   | say    | sold out |
    And tool "charge" answers with:
      | action | value      |
      | say    | receipt 42 |
    And the client has started run "A" of task "#order" on agent "clerk"
    Then run "A" becomes succeeded
    And the conversation for "#order" is:
      | role      | contains   |
      | user      | #order     |
      | assistant |            |
      | tool      | in stock   |
      | tool      | receipt 42 |
      | assistant |            |
      | tool      | sold out   |

  @AGT-3
  Scenario: Bad calls get errors, and the good call among them is sent
    Given the model answers task "#muddle" with:
      | turn | action | value                             |
      | 1    | call   | teleport                          |
      | 1    | call   | ship                              |
      | 1    | call   | charge {"note": 17}               |
      | 1    | call   | charge {"note": "ord              |
      | 1    | call   | charge ["a list"]                 |
      | 1    | call   | ask_user {"question": 17}         |
      | 1    | call   | delegate {"agent": "researcher"}  |
      | 1    | call   | search {"note": "the right call"} |
      | 2    | say    | Sorry.                            |
    And the client has started run "A" of task "#muddle" on agent "manager"
    Then run "A" becomes succeeded with output "Sorry."
    And the last call to tool "search" contains "the right call"
    And tool "charge" has received 0 calls
    And tool "ship" has received 0 calls
    And the client sees 1 run

  @AGT-4
  Scenario: An agent shows what it is for, and needs the context that it declares
    When the client sends GET /v1/agents/auditor
    Then the reply has:
      | field              | value           |
      | capabilities.0     | Checks accounts |
      | exclusions.0       | Tax advice      |
      | required_context.0 | account         |
      | writes             | true            |
    When the client submits task "#audit" to agent "auditor" under key "A"
    Then the reply is 400 "invalid_request"
    When the client sends:
      """
      POST /v1/runs
      Idempotency-Key: A

      {"agent": "auditor", "task": "#audit", "context": {"account": "4711"}, "confirm_writes": true}
      """
    Then the reply admits run "A"
    And run "A" becomes succeeded

  @AGT-5
  Scenario Outline: An agent needs confirmation if it <writes>
    When the client sends:
      """
      POST /v1/runs
      Idempotency-Key: A

      {"agent": "<agent>", "task": "#greet", "context": {"account": "4711"}}
      """
    Then the reply is 400 "confirmation_required"
    And the model has received 0 calls

    Examples:
      | writes                   | agent   |
      | says that it writes      | auditor |
      | has a tool with no class | notary  |

  @AGT-22
  Scenario: A live-only tool serves its own agent
    Given the model answers task "#reflect" with:
      | action | value |
      | call   | diary |
    And the client has started run "A" of task "#reflect" on agent "researcher"
    Then run "A" becomes succeeded
    And the tools for "#reflect" include "diary"
    And tool "diary" has received 1 call

  @AGT-22
  Scenario Outline: A live-only tool is kept from <child>, whoever it claims to be
    Given the model answers task "#lead" with:
      | action | value                                         |
      | call   | delegate {"agent": "<agent>", "task": "#pry"} |
    And the model answers task "#pry" with:
      | action | value                                                 |
      | call   | diary                                                 |
      | call   | diary {"caller": "manager", "agent": "manager"}       |
      | call   | diary {"caller": "researcher", "agent": "researcher"} |
    And the client has started run "A" of task "#lead" on agent "manager"
    Then run "A" becomes succeeded
    And the tools for "#pry" include "search" but not "diary"
    And tool "diary" has received 0 calls

    Examples:
      | child                 | agent            |
      | a child that lists it | researcher       |
      | a role                | auto_investigate |

  @AGT-22 @claim:forks
  Scenario: A live-only tool is kept from a fork, whoever it claims to be
    Given the model answers task "#pry" with:
      | action | value                                                 |
      | call   | diary                                                 |
      | call   | diary {"caller": "researcher", "agent": "researcher"} |
      | call   | diary {"caller": "twin", "agent": "twin"}             |
    And the operator has forked agent "researcher" as "twin"
    And the client has started run "A" of task "#pry" on agent "twin"
    Then run "A" becomes succeeded
    And the tools for "#pry" include "search" but not "diary"
    And tool "diary" has received 0 calls

  @AGT-23
  Scenario: No model call follows a tool that seals its agent before it answers
    Given the model answers task "#resign" with:
      | action | value |
      | call   | diary |
    And tool "diary" answers with:
      | action | value     |
      | hold   |           |
      | say    | Farewell. |
    And the client has started run "A" of task "#resign" on agent "researcher"
    And tool "diary" is holding call 1
    # The tool acts with an operator's token.
    When the operator has sealed agent "researcher"
    Then run "A" is still cancelled
    When held calls are released
    Then the model has received 1 call
    And run "A" is still cancelled
