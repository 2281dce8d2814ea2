@profile:recovery
Feature: A crash repeats no effect that must not be repeated
  The tool "search" is repeatable, "ship" is keyed, and "charge" may be sent once.

  Background:
    Given the model answers task "#search" with:
      | turn | action | value  |
      | 1    | call   | search |
    And the model answers task "#ship" with:
      | turn | action | value |
      | 1    | call   | ship  |
    And the model answers task "#charge" with:
      | turn | action | value  |
      | 1    | call   | charge |

  @REC-9
  Scenario: A tool gets the model's arguments, and the model gets the tool's result
    Given the model answers task "#order" with:
      | turn | action | value                       |
      | 1    | say    | One moment.                 |
      | 1    | call   | charge {"note": "order 17"} |
      | 2    | say    | Paid.                       |
    And tool "charge" answers with:
      | action | value      |
      | say    | receipt 42 |
    And the client has started run "A" of task "#order" on agent "clerk"
    Then run "A" becomes succeeded with output "Paid."
    And the last call to tool "charge" contains "order 17"
    And the last call to the model contains "receipt 42"
    And tool "charge" has received 1 call

  @REC-9
  Scenario: Each call of one reply gets its own result
    Given the model answers task "#order" with:
      | turn | action | value  |
      | 1    | call   | search |
      | 1    | call   | charge |
    And tool "search" answers with:
      | action | value    |
      | say    | in stock |
    And tool "charge" answers with:
      | action | value      |
      | say    | receipt 42 |
    And the client has started run "A" of task "#order" on agent "clerk"
    Then run "A" becomes succeeded
    And the last call to the model contains "in stock"
    And the last call to the model contains "receipt 42"

  @REC-9
  Scenario: A call with the id and arguments of an earlier one is a new call
    Given the model answers task "#twice" with:
      | turn | action | value  |
      | 1    | call   | charge |
      | 2    | call   | charge |
    And the client has started run "A" of task "#twice" on agent "clerk"
    Then run "A" becomes succeeded
    And tool "charge" has received 2 calls

  @REC-9
  Scenario: A tool's refusal is a result for the model
    Given tool "charge" answers with:
      | action | value             |
      | fail   | 402 card declined |
    And the client has started run "A" of task "#charge" on agent "clerk"
    Then run "A" becomes succeeded
    And the last call to the model contains "card declined"
    And tool "charge" has received 1 call

  @REC-10
  Scenario: A call in a reply that a length limit cut short is not sent
    Given the model answers task "#order" with:
      | action   | value  |
      | call     | charge |
      | truncate |        |
    And the client has started run "A" of task "#order" on agent "clerk"
    Then run "A" becomes failed
    And tool "charge" has received 0 calls

  @REC-10
  Scenario: A call in a reply that a kill cut short is sent only from the next reply
    Given the model answers task "#order" with:
      | action | value  |
      | call   | charge |
      | hold   |        |
    And the client has started run "A" of task "#order" on agent "clerk"
    And the model is holding call 1
    And tool "charge" has received 0 calls
    When the server is killed and started again
    And held calls are released
    Then run "A" becomes succeeded
    And tool "charge" has received 1 call

  @REC-11
  Scenario Outline: The result of "<tool>" is kept across a kill
    Given the model answers task "#order" with:
      | turn | action | value  |
      | 1    | call   | <tool> |
      | 2    | hold   |        |
      | 2    | say    | Ready. |
    And tool "<tool>" answers with:
      | action | value      |
      | say    | receipt 42 |
    And the client has started run "A" of task "#order" on agent "clerk"
    And the model is holding call 2
    When the server is killed and started again
    And held calls are released
    Then run "A" becomes succeeded with output "Ready."
    And the last call to the model contains "receipt 42"
    And tool "<tool>" has received 1 call
    And the model has received 3 calls

    Examples:
      | tool   |
      | search |
      | charge |

  @REC-12
  Scenario: A repeatable call that was in flight is sent again
    Given tool "search" answers with:
      | try | action | value    |
      | 1   | hold   |          |
      | 2   | say    | in stock |
    And the client has started run "A" of task "#search" on agent "clerk"
    And tool "search" is holding call 1
    When the server is killed and started again
    Then run "A" becomes succeeded
    And the last call to the model contains "in stock"
    And tool "search" has received 2 calls
    And the model has received 2 calls

  @REC-13
  Scenario Outline: A once call that was in flight is never sent again when the server is <ended>
    Given tool "charge" answers with:
      | action |
      | hold   |
    And the client has started run "A" of task "#charge" on agent "clerk"
    And tool "charge" is holding call 1
    When the server is <ended>
    And held calls are released
    And the server is started
    Then run "A" becomes unknown
    When the server is killed and started again
    And the client submits task "#charge" to agent "clerk" under key "A"
    Then the reply replays run "A"
    And tool "charge" has received 1 call
    And the model has received 1 call
    And run "A" is still unknown

    Examples:
      | ended  |
      | killed |

    @REC-8
    Examples:
      | ended                |
      | stopped with SIGTERM |

  # The search comes first so that the charge may travel on a used connection,
  # where some HTTP libraries send a request again without being asked.
  @REC-13
  Scenario Outline: A once call is never sent again after <trouble>
    Given the model answers task "#order" with:
      | turn | action | value  |
      | 1    | call   | search |
      | 2    | call   | charge |
    And tool "charge" answers with:
      | action   | value   |
      | <action> | <value> |
      | break    |         |
    And the client has started run "A" of task "#order" on agent "clerk"
    Then run "A" becomes unknown
    And tool "charge" has received 1 call

    Examples:
      | trouble              | action | value |
      | a dropped connection | break  |       |
      | half a result        | say    | rece  |
      | status 503           | fail   | 503   |

  @REC-6
  Scenario: A tool's late result does not revive a cancelled run
    Given tool "charge" answers with:
      | action | value      |
      | hold   |            |
      | say    | receipt 42 |
    And the client has started run "A" of task "#charge" on agent "clerk"
    And tool "charge" is holding call 1
    And the client has cancelled run "A"
    When held calls are released
    Then the model has received 1 call
    And run "A" is still cancelled

  @REC-14 @claim:keyed-tools
  Scenario: A keyed call that was in flight is sent again under its key
    Given tool "ship" answers with:
      | try | action | value    |
      | 1   | hold   |          |
      | 2   | say    | parcel 7 |
    And the client has started run "A" of task "#ship" on agent "clerk"
    And tool "ship" is holding call 1
    When the server is killed and started again
    Then run "A" becomes succeeded
    And the last call to the model contains "parcel 7"
    And tool "ship" has received 2 calls under 1 key

  @REC-14 @claim:keyed-tools
  Scenario: Equal calls have different keys, within a run and between runs
    Given the model answers task "#parcels" with:
      | turn | action | value |
      | 1    | call   | ship  |
      | 1    | call   | ship  |
      | 2    | call   | ship  |
    And the client has started run "A" of task "#parcels" on agent "clerk"
    And the outsider has started run "B" of task "#parcels" on agent "clerk"
    Then run "A" becomes succeeded
    And run "B" becomes succeeded
    And tool "ship" has received 6 calls under 6 keys

  @REC-14 @REC-15 @claim:keyed-tools @claim:retries
  Scenario: A keyed call is tried again under its key after status 503
    Given tool "ship" answers with:
      | try | action | value |
      | 1   | fail   | 503   |
    And the client has started run "A" of task "#ship" on agent "clerk"
    Then run "A" becomes succeeded
    And tool "ship" has received 2 calls under 1 key

  @REC-14 @REC-15 @claim:keyed-tools @claim:retries
  Scenario: A keyed call that keeps failing is retried under its key, but not for ever
    Given tool "ship" answers with:
      | action | value |
      | fail   | 503   |
    And the client has started run "A" of task "#ship" on agent "clerk"
    Then run "A" becomes unknown
    And tool "ship" has received at most 10 calls under 1 key

  @REC-15 @claim:retries
  Scenario: A repeatable call is tried again after a dropped connection
    Given tool "search" answers with:
      | try | action |
      | 1   | break  |
    And the client has started run "A" of task "#search" on agent "clerk"
    Then run "A" becomes succeeded
    And tool "search" has received 2 calls

  @REC-16 @claim:resolve
  Scenario Outline: An operator settles an unknown call with the decision "<decision>"
    Given tool "charge" answers with:
      | try | action |
      | 1   | break  |
    And the client has started run "A" of task "#charge" on agent "clerk"
    And run "A" becomes unknown
    And run "A" has:
      | field                  | value  |
      | unknown_effects.0.tool | charge |
    When the operator sends:
      """
      POST /v1/runs/{run A}/resolve

      <body>
      """
    Then the reply is 200
    And run "A" becomes <state>
    And the last call to the model contains "<last seen>"
    And tool "charge" has received <calls>

    Examples:
      | decision | body                                           | state     | last seen  | calls   |
      | result   | {"decision": "result", "output": "receipt 42"} | succeeded | receipt 42 | 1 call  |
      | retry    | {"decision": "retry"}                          | succeeded | OK.        | 2 calls |
      | fail     | {"decision": "fail"}                           | failed    | #charge    | 1 call  |

  @REC-16 @claim:resolve
  Scenario: A client cannot settle an unknown call
    Given tool "charge" answers with:
      | action |
      | break  |
    And the client has started run "A" of task "#charge" on agent "clerk"
    And run "A" becomes unknown
    When the client sends:
      """
      POST /v1/runs/{run A}/resolve

      {"decision": "retry"}
      """
    Then the reply is 403 "forbidden"
    And tool "charge" has received 1 call
    And run "A" is still unknown

  @REC-17 @claim:argument-checks
  Scenario Outline: A call whose arguments <are wrong> is not sent
    Given the model answers task "#order" with:
      | turn | action | value              |
      | 1    | call   | charge <arguments> |
      | 2    | say    | Sorry.             |
    And the client has started run "A" of task "#order" on agent "clerk"
    Then run "A" becomes succeeded with output "Sorry."
    And tool "charge" has received 0 calls

    Examples:
      | are wrong        | arguments     |
      | break the schema | {"note": 17}  |
      | are not JSON     | {"note": "ord |
