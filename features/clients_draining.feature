@profile:clients
Feature: A binding drains when its policy changes or its agent goes

  Background:
    Given the model answers task "#slow" with:
      | action | value |
      | hold   |       |
      | say    | Late. |
    And agent "clerk" has policy "old"
    And the client calls run_agent of agent "clerk" under policy "old" with {"task": "#slow", "confirm_writes": true} under key "A"
    And the call returns run "A" as unfinished

  @CLT-12
  Scenario: A binding outlasts a start, and a change to another agent
    When the set-up changes so that agent "assistant" has other instructions
    And the server is killed and started again
    Then agent "clerk" has policy "old"
    And the client is offered "run_agent, resume_run, recover_runs" by agent "clerk" under policy "old"
    When the client calls run_agent of agent "clerk" under policy "old" with {"task": "#slow", "confirm_writes": true}
    Then the call returns run "B"
    And the client recovers "B, A" from agent "clerk" under policy "old"

  @CLT-12 @CLT-13
  Scenario Outline: The old binding drains and a new one serves, once <change>
    When the set-up changes so that <change>
    And the server <crashes>
    And the server is started
    Then agent "clerk" has policy "new"
    And the client is offered "resume_run, recover_runs" by agent "clerk" under policy "old"
    When the client calls run_agent of agent "clerk" under policy "old" with {"task": "#slow", "confirm_writes": true} under key "B"
    Then the call is refused with "binding_draining"
    When the client calls run_agent of agent "clerk" under policy "old" with {"task": "#slow", "confirm_writes": true} under key "A"
    Then the call returns run "A"
    When the client calls run_agent of agent "clerk" under policy "new" with {"task": "#slow again", "confirm_writes": true} under key "B"
    Then the call returns run "B"
    When the client calls run_agent of agent "clerk" with {"task": "#slow", "confirm_writes": true}
    Then the call returns run "C"
    And the client recovers "A" from agent "clerk" under policy "old"
    And the client recovers "C, B, A" from agent "clerk" under policy "new"
    And the colleague recovers nothing from agent "clerk" under policy "old"
    When held calls are released
    And run "A" becomes succeeded with output "Late."
    And the client calls resume_run of agent "clerk" under policy "old" with {"handle": "{run A}"}
    Then the call returns run "A" as succeeded
    And the client recovers nothing from agent "clerk" under policy "old"
    And the client sees 3 runs

    Examples:
      | change                               | crashes                                    |
      | agent "clerk" has other instructions | loses power and keeps only what was synced |
      | tool "search" needs a region         | is killed                                  |

  @CLT-14
  Scenario Outline: When its agent has gone, a binding <kind> drains
    When the set-up changes so that agent "clerk" is gone
    And the server is killed and started again
    Then the client is offered "resume_run, recover_runs" by <binding>
    And the client recovers "A" from <binding>
    When the client calls run_agent of <binding> with {"task": "#slow", "confirm_writes": true}
    Then the call is refused with "agent_unknown"
    When the client calls run_agent of <binding> with {"task": "#slow", "confirm_writes": true} under key "A"
    Then the call returns run "A"
    When held calls are released
    And run "A" becomes succeeded with output "Late."
    And the client calls resume_run of <binding> with {"handle": "{run A}"}
    Then the call returns run "A" as succeeded
    And the client recovers nothing from <binding>
    # The reply may have been lost on its way.
    When the client calls resume_run of <binding> with {"handle": "{run A}"}
    Then the call returns run "A" as succeeded

    Examples:
      | kind           | binding                          |
      | to a policy    | agent "clerk" under policy "old" |
      | with no policy | agent "clerk"                    |

  @CLT-15
  Scenario Outline: When its agent is sealed, a binding <kind> drains in that tenant alone
    When the operator has sealed agent "clerk"
    Then the client is offered "resume_run, recover_runs" by <binding>
    When the client calls run_agent of <binding> with {"task": "#slow", "confirm_writes": true}
    Then the call is refused with "agent_sealed"
    When the server is killed and started again
    Then the client recovers "A" from <binding>
    When the client calls run_agent of <binding> with {"task": "#slow", "confirm_writes": true} under key "A"
    Then the call returns run "A" as cancelled
    When the client calls resume_run of <binding> with {"handle": "{run A}"}
    Then the call returns run "A" as cancelled
    And the reply has:
      | field                        | value        |
      | structuredContent.error.code | agent_sealed |
    And the client recovers nothing from <binding>
    And the outsider is offered "run_agent, resume_run, recover_runs" by agent "clerk"
    When the outsider calls run_agent of agent "clerk" with {"task": "#slow", "confirm_writes": true}
    Then the call returns run "B" as unfinished

    Examples:
      | kind           | binding                          |
      | to a policy    | agent "clerk" under policy "old" |
      | with no policy | agent "clerk"                    |
