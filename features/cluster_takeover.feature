@profile:cluster
Feature: The runs of a lost copy go on elsewhere, and nothing is done twice
  Copy 1 is alone until its call is held, so the call is its own.

  Background:
    Given the model answers task "#search" with:
      | action | value  |
      | call   | search |
    And the model answers task "#ship" with:
      | action | value |
      | call   | ship  |
    And the model answers task "#charge" with:
      | action | value  |
      | call   | charge |
    And the model answers task "#essay" with:
      | try | action | value           |
      | 1   | say    | {2 KiB of text} |
      | 1   | hold   |                 |
      | 1   | call   | charge          |
      | 2   | say    | Fresh.          |
    And tool "search" answers with:
      | try | action |
      | 1   | hold   |
    And tool "ship" answers with:
      | try | action |
      | 1   | hold   |
    And tool "charge" answers with:
      | action |
      | hold   |
    And copy 1 is started

  Scenario Outline: When a copy is <ended>, each of its calls in flight follows its class
    Given the client has started run "A" of task "#search" on agent "clerk"
    And tool "search" is holding call 1
    And the client has started run "B" of task "#charge" on agent "clerk"
    And tool "charge" is holding call 1
    And the client has started run "C" of task "#essay" on agent "clerk"
    And the model is holding call 3
    And copies 2 and 3 are started
    When copy 1 is <ended>
    Then within the takeover time, the client sees 2 succeeded runs
    And on every copy, run "C" is still succeeded with output "Fresh."
    And on every copy, run "B" becomes unknown
    When held calls are released
    And copy 1 is started
    Then tool "charge" has received 1 call
    And tool "search" has received 2 calls
    And the model has received 5 calls
    And on every copy, run "B" is still unknown
    And no answer has been taken back

    @CLU-7
    Examples:
      | ended  |
      | killed |

    @CLU-11
    Examples:
      | ended                |
      | stopped with SIGTERM |

  @CLU-1 @CLU-7
  Scenario: A new copy goes on with the runs of one that it never met
    Given the client has started run "A" of task "#essay" on agent "clerk"
    And the model is holding call 1
    When copy 1 is killed
    And copy 2 is started
    Then within the takeover time, run "A" becomes succeeded with output "Fresh."
    When the client submits task "#essay" to agent "clerk" under key "A"
    Then the reply replays run "A"

  @CLU-5
  Scenario: A run is cancelled just after its copy is killed
    Given the client has started run "A" of task "#charge" on agent "clerk"
    And tool "charge" is holding call 1
    And copy 2 is started
    When copy 1 is killed
    And the client has cancelled run "A"
    And copy 1 is started
    Then on every copy, run "A" is still cancelled
    And tool "charge" has received 1 call

  @claim:event-streams @CLU-4
  Scenario: A stream follows its run through a takeover
    Given the client has started run "A" of task "#essay" on agent "clerk"
    And the events of run "A" show some text
    And the events of run "A" are read as pages
    And copies 2 and 3 are started
    When copy 1 is killed once the next request is under way
    And on copy 2, the events of run "A" are read as a stream from where the last read ended
    Then on every copy, the events read are the whole history of run "A"
    And on every copy, the events of run "A" spell its output

  @claim:keyed-tools @CLU-8
  Scenario: A keyed call keeps its key at another copy
    Given the client has started run "A" of task "#ship" on agent "clerk"
    And tool "ship" is holding call 1
    And copies 2 and 3 are started
    When copy 1 is killed
    Then within the takeover time, run "A" becomes succeeded
    And tool "ship" has received 2 calls under 1 key

  @claim:resolve @CLU-9
  Scenario: An unknown call is resolved through another copy
    Given tool "charge" answers with:
      | action |
      | break  |
    And the client has started run "A" of task "#charge" on agent "clerk"
    And run "A" becomes unknown
    And copy 2 is started
    When on copy 2, the operator sends:
      """
      POST /v1/runs/{run A}/resolve

      {"decision": "result", "output": "receipt 42"}
      """
    Then the reply is 200
    And on every copy, run "A" becomes succeeded
    And the last call to the model contains "receipt 42"
    And tool "charge" has received 1 call

  # The answer to its held call, and a request, are waiting for the copy when it wakes.
  @CLU-10
  Scenario Outline: A copy that was frozen in <call> wakes to change nothing
    Given the client has started run "A" of task "<task>" on agent "clerk"
    And <party> is holding call 1
    And copy 2 is started
    When copy 1 is frozen
    Then within the takeover time, run "A" becomes <state>
    When held calls are released
    And copy 1 is thawed once the next request is under way
    And on copy 1, the client sends GET /v1/runs/{run A}
    Then the reply is 200 or 503
    And copy 1 serves again
    And the model has received <model calls>
    And tool "charge" has received <charges>
    And on every copy, run "A" is still <state>
    And no answer has been taken back

    Examples:
      | call              | task    | party         | state                          | model calls | charges |
      | a model call      | #essay  | the model     | succeeded with output "Fresh." | 2 calls     | 0 calls |
      | a repeatable call | #search | tool "search" | succeeded                      | 2 calls     | 0 calls |
      | a once call       | #charge | tool "charge" | unknown                        | 1 call      | 1 call  |
