@profile:cluster
Feature: Copies on one store are one server
  A step that names no copy speaks of the first that is serving. Where it matters
  which copy makes a call, copy 1 is alone until the call is held.

  Background:
    Given the model answers task "#charge" with:
      | action | value  |
      | call   | charge |
    And the model answers task "#slow" with:
      | turn | action | value           |
      | 1    | say    | {2 KiB of text} |
      | 1    | hold   |                 |
      | 1    | call   | charge          |
      | 2    | spell  | Paid.           |

  @CLU-1
  Scenario: Copies that start at once on empty storage agree on what it holds
    Given copies 1, 2 and 3 are started
    When on copy 1, the client has started run "A" of task "#greet" on agent "assistant"
    And on copy 2, the client has started run "B" of task "#greet" on agent "assistant"
    And on copy 3, the client has started run "C" of task "#greet" on agent "assistant"
    Then on every copy, the client sees 3 succeeded runs
    When across the copies, the client submits task "#greet" to agent "assistant" under key "B" 3 times at once
    Then the replies replay run "B"
    And the model has received 3 calls

  @CLU-1
  Scenario: A copy that joins leaves the calls of another alone
    Given tool "charge" answers with:
      | action |
      | hold   |
    And copy 1 is started
    And the client has started run "A" of task "#charge" on agent "clerk"
    And tool "charge" is holding call 1
    When copies 2 and 3 are started
    Then tool "charge" has received 1 call
    And on every copy, run "A" is still running
    When held calls are released
    Then on every copy, run "A" becomes succeeded
    And the model has received 2 calls

  @CLU-2
  Scenario: One key sent to all copies at once is one run and one effect
    Given copies 1, 2 and 3 are started
    When across the copies, the client submits task "#charge" to agent "clerk" under key "A" 24 times at once
    Then the replies admit run "A"
    And on every copy, run "A" becomes succeeded
    And on every copy, the client sees 1 run
    And tool "charge" has received 1 call
    And the model has received 2 calls

  @CLU-2
  Scenario: Of different requests that race for a key across copies, one wins
    Given copies 1, 2 and 3 are started
    When across the copies, the client submits task "#charge {n}" to agent "clerk" under key "A" 24 times at once
    Then 1 of the replies is 201
    And 23 of the replies are 422
    When across the copies, the client submits task "#greet" to agent "clerk" under key "A" 3 times at once
    Then all of the replies are 422
    And on every copy, the client sees 1 succeeded run
    And tool "charge" has received 1 call
    And no answer has been taken back

  @CLU-3
  Scenario: Any copy reads a run, and waits for its end
    Given copy 1 is started
    And the client has started run "A" of task "#slow" on agent "clerk"
    And the model is holding call 1
    And copies 2 and 3 are started
    And on every copy, run "A" is still running
    When on copy 3, the outsider sends GET /v1/runs/{run A}
    Then the reply is 404 "run_not_found"
    When held calls are released once the next request is under way
    And on copy 2, the client sends GET /v1/runs/{run A}?wait=60s
    Then the reply has:
      | field  | value     |
      | state  | succeeded |
      | output | Paid.     |
    And on every copy, run "A" is still succeeded with output "Paid."

  @claim:event-streams @CLU-4
  Scenario: A reader of events goes on at another copy while the run is under way
    Given copy 1 is started
    And the client has started run "A" of task "#slow" on agent "clerk"
    And the model is holding call 1
    And copies 2 and 3 are started
    And on every copy, the events of run "A" show some text
    And on copy 2, the events of run "A" are read as pages
    When held calls are released once the next request is under way
    And on copy 3, the events of run "A" are read as a stream from where the last read ended
    Then on every copy, the events read are the whole history of run "A"
    And on every copy, the events of run "A" spell its output

  @CLU-5
  Scenario: A cancel through one copy stops the work of another
    Given copy 1 is started
    And the client has started run "A" of task "#slow" on agent "clerk"
    And the model is holding call 1
    And copy 2 is started
    When on copy 2, the client has cancelled run "A"
    Then on every copy, run "A" is still cancelled
    When held calls are released
    Then tool "charge" has received 0 calls
    And no answer has been taken back

  @claim:agents @CLU-6
  Scenario: A run is paused through one copy and resumed through another
    Given copy 1 is started
    And the client has started run "A" of task "#slow" on agent "manager"
    And the model is holding call 1
    And copies 2 and 3 are started
    When on copy 2, the client has paused run "A"
    Then on every copy, run "A" is still paused
    When held calls are released
    Then tool "charge" has received 0 calls
    When on copy 3, the client has resumed run "A"
    Then on every copy, run "A" becomes succeeded with output "Paid."
    And tool "charge" has received 1 call

  @claim:agents @CLU-6
  Scenario Outline: A question is answered through another copy, and only once, when <what>
    Given the model answers task "#paint" with:
      | action | value                                  |
      | call   | ask_user {"question": "Which colour?"} |
    And copy 1 is started
    And the client has started run "A" of task "#paint" on agent "manager"
    And run "A" asks question "Q"
    And copies 2 and 3 are started
    And <then>
    When on copy 2, the client has answered question "Q" with "Blue."
    And on copy 3, the client answers question "Q" with "Red."
    Then the reply is 200 or 409
    And on every copy, run "A" becomes succeeded
    And the last call to the model contains "Blue."
    And the model has received 2 calls

    Examples:
      | what                          | then                                     |
      | every copy shows it           | on every copy, run "A" asks question "Q" |
      | the copy that asked is killed | copy 1 is killed                         |

  @claim:threads @CLU-14
  Scenario Outline: A thread keeps its order and its history across copies while <what>
    Given the model answers task "#first" with:
      | try | action | value |
      | 1   | hold   |       |
      |     | say    | One.  |
    And the model answers task "#second" with:
      | action | value |
      | say    | Two.  |
    And copy 1 is started
    And the client has begun thread "T" on agent "clerk"
    And the client has started run "A" of task "#first" on agent "clerk" in thread "T"
    And the model is holding call 1
    And copies 2 and 3 are started
    When on copy 2, the client has started run "B" of task "#second" on agent "clerk" in thread "T"
    And on copy 3, the client has started run "C" of task "#third" on agent "clerk" in thread "T"
    Then the model has received 1 call
    And on every copy, run "B" is still queued
    When <then>
    Then within the takeover time, run "A" becomes succeeded
    And on every copy, run "C" becomes succeeded
    And the conversation for "#third" is:
      | role      | contains |
      | user      | #first   |
      | assistant | One.     |
      | user      | #second  |
      | assistant | Two.     |
      | user      | #third   |

    Examples:
      | what          | then                    |
      | all live      | held calls are released |
      | one is killed | copy 1 is killed        |

  # Counting the calls first takes a run through each copy, so none comes to the race cold.
  @claim:threads @CLU-14
  Scenario: Runs that race for a thread across copies each get a place, or are refused
    Given copies 1, 2 and 3 are started
    And on copy 2, the client has begun thread "T" on agent "clerk"
    And the model has received 0 calls
    When across the copies, the client submits task "#slow" to agent "clerk" under key "{n}" in thread "T" if it is idle 12 times at once
    Then 1 of the replies is 201
    And 11 of the replies are 409
    When across the copies, the client submits task "#greet" to agent "clerk" under key "next-{n}" in thread "T" 12 times at once
    Then all of the replies are 201
    And the model is holding call 1
    And the model has received 1 call
    When the client sends GET /v1/threads/{thread T}
    Then the reply has:
      | field  | value |
      | runs   | 13    |
      | queued | 12    |

  @CLU-17
  Scenario: One order explains every answer of the copies to a crowd
    Given copies 1, 2 and 3 are started
    When across the copies, 4 clients submit, cancel and seal at random while the server is killed, 3 times over
    Then no answer has been taken back
