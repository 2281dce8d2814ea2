@profile:recovery @claim:event-streams
Feature: A reader of events misses nothing
  A run's events are numbered from 1. What a reader has seen stays true across a crash.

  Background:
    Given the model answers task "#essay" with:
      | action | value           |
      | say    | {2 KiB of text} |
      | hold   |                 |
      | say    | The end.        |

  @REC-18
  Scenario Outline: A reader goes on <how> from where a kill stopped it
    Given the client has started run "A" of task "#essay" on agent "assistant"
    And the events of run "A" show some text
    And the events of run "A" are read as pages
    When the server is killed and started again
    And held calls are released
    And run "A" becomes succeeded
    And the events of run "A" are read <how> from where the last read ended
    Then the events read are the whole history of run "A"

    Examples:
      | how         |
      | as pages    |
      | as a stream |

  @REC-18
  Scenario: A stream follows a run to its end
    Given the model answers task "#story" with:
      | turn | action | value             |
      | 1    | say    | Let me see.       |
      | 1    | call   | search            |
      | 2    | spell  | Once upon a time. |
    And the client has started run "A" of task "#story" on agent "clerk"
    When the events of run "A" are read as a stream
    Then the events read are the whole history of run "A"
    And the events of run "A" spell its output

  @REC-18
  Scenario: An offset past the end is refused
    Given the client has started run "A" of task "#greet" on agent "assistant"
    When the client sends GET /v1/runs/{run A}/events?after=100000
    Then the reply is 400 "invalid_request"

  @REC-18
  Scenario: Another tenant cannot read a run's events
    Given the client has started run "A" of task "#greet" on agent "assistant"
    When the outsider sends GET /v1/runs/{run A}/events?after=0
    Then the reply is 404 "run_not_found"

  @REC-19
  Scenario: Text from before a kill is voided when the model is called again
    Given the client has started run "A" of task "#essay" on agent "assistant"
    And the events of run "A" show some text
    When the server is killed and started again
    And held calls are released
    Then run "A" becomes succeeded with output "{2 KiB of text}The end."
    And the events of run "A" spell its output
