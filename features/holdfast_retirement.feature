@profile:holdfast
Feature: An agent can retire itself, by a request and a later confirmation
  "veteran" and "deputy" have the ceremony's two tools. The delay is over at once, unless a scenario
  changes it. The hook "health" is the set-up's health_url, and "notice" its notify_url.

  Background:
    Given the model answers task "#request" with:
      | action | value                                            |
      | call   | request_retirement {"reason": "my work is done"} |
    And the client has started run "R" of task "#request" on agent "veteran"
    And run "R" becomes succeeded
    And the client sends GET /v1/runs/{run R}
    And the reply contains "\nChallenge: "
    And the model answers task "#confirm" with:
      | action | value                                                    |
      | call   | confirm_retirement {"challenge": "{challenge of run R}"} |

  @HF-8
  Scenario: A request ends its run and seals nothing, and its confirmation seals with no further model call
    Then the model has received 1 call
    And the client sees agent "veteran" as active
    And hook "notice" has received 0 calls
    When the server is killed and started again
    And the client has started run "A" of task "#confirm" on agent "veteran"
    Then run "A" becomes cancelled
    And the model has received 2 calls
    When the client sends GET /v1/agents/veteran
    Then the reply has:
      | field       | value           |
      | state       | sealed          |
      | seal.reason | my work is done |
    And the outsider sees agent "veteran" as active

  @HF-8
  Scenario: Operators are told only once the seal is durable
    Given hook "notice" answers with:
      | action |
      | hold   |
    And the client has started run "A" of task "#confirm" on agent "veteran"
    And hook "notice" is holding call 1
    And the last call to hook "notice" contains "my work is done"
    When the server loses power and keeps only what was synced
    And the server is started
    Then the client sees agent "veteran" as sealed
    And hook "notice" has received 1 call

  @HF-8
  Scenario: A confirmation ends in a seal, with no further model call, after a cut in any sync
    Given the model answers task "#later" with:
      | action | value                                                    |
      | hold   |                                                          |
      | call   | confirm_retirement {"challenge": "{challenge of run R}"} |
    And the client has started run "A" of task "#later" on agent "veteran"
    And the model is holding call 2
    And the first sync from now on meets a power cut that keeps only what was synced
    When held calls are released
    And the work goes on until the fault strikes
    And the server is started
    Then run "A" becomes cancelled
    And the client sees agent "veteran" as sealed
    And hook "notice" has received at most 1 call
    And the conversation for "#later" is:
      | role | contains |
      | user | #later   |
    And the same holds for every later one

  @HF-9
  Scenario Outline: A confirmation that comes <when> seals nothing
    Given the set-up changes so that retirement has a delay of <delay> and expires after <expires>
    And the server is killed and started again
    When the client has started run "A" of task "#confirm" on agent "veteran"
    Then run "A" becomes succeeded
    And the last call to the model contains "<told>"
    And the client sees agent "veteran" as active

    Examples:
      | when      | delay | expires | told      |
      | too early | 30m   | 1h      | too early |
      | too late  | 1ns   | 2ns     | expired   |

  @HF-9
  Scenario: A challenge serves only its own agent and tenant, and only until the next request
    Given the outsider has started run "S" of task "#request" on agent "veteran"
    And run "S" becomes succeeded
    When the outsider has started run "A" of task "#confirm" on agent "veteran"
    And the client has started run "B" of task "#confirm" on agent "deputy"
    Then run "A" becomes succeeded
    And run "B" becomes succeeded
    When the client has started run "T" of task "#request" on agent "veteran"
    And run "T" becomes succeeded
    And the client has started run "C" of task "#confirm" on agent "veteran"
    Then run "C" becomes succeeded
    And the client sees agent "veteran" as active
    And the client sees agent "deputy" as active
    And the outsider sees agent "veteran" as active

  @HF-9
  Scenario: A health check that fails blocks both tools, and spends no challenge
    # The first try was that of run "R".
    Given hook "health" answers with:
      | try | action | value |
      | 2   | fail   | 503   |
      | 3   | fail   | 503   |
    When the client has started run "A" of task "#request" on agent "veteran"
    Then run "A" becomes succeeded with output "Done."
    When the client has started run "B" of task "#confirm" on agent "veteran"
    Then run "B" becomes succeeded with output "Done."
    And the client sees agent "veteran" as active
    When the client has started run "C" of task "#confirm" on agent "veteran"
    Then run "C" becomes cancelled

  @HF-10 @claim:forks
  Scenario: No child, role, fork or MCP client can confirm, though it has the challenge
    Given the model answers task "#lead" with:
      | action | value                                                 |
      | call   | delegate {"agent": "deputy", "task": "#confirm"}      |
      | call   | delegate {"agent": "auto_verify", "task": "#confirm"} |
    And the operator has forked agent "veteran" as "twin"
    When the client has started run "A" of task "#lead" on agent "veteran"
    Then run "A" becomes succeeded
    When the client has started run "B" of task "#confirm" on agent "twin"
    Then run "B" becomes succeeded
    And the tools for "#confirm" include "search" but not "request_retirement, confirm_retirement"
    When the operator sends:
      """
      POST /mcp/veteran
      Accept: application/json, text/event-stream

      {"jsonrpc": "2.0", "id": 1, "method": "tools/call",
       "params": {"name": "confirm_retirement", "arguments": {"challenge": "{challenge of run R}", "agent": "veteran"}}}
      """
    Then the reply contains "is live-only"
    # Each use of either tool begins with a health check, and only run "R" has made one.
    And hook "health" has received 1 call
    And the client sees agent "veteran" as active
