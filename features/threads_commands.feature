@profile:threads
Feature: Each command on a thread is safe to repeat

  Background:
    Given the model answers task "#slow" with:
      | action |
      | hold   |
    And the model answers task "#next" with:
      | action |
      | hold   |
    And the client has begun thread "T" on agent "assistant"
    And the client has started run "A" of task "#slow" on agent "assistant" in thread "T"
    And the client has started run "B" of task "#next" on agent "assistant" in thread "T"
    And the client has started run "C" of task "#last" on agent "assistant" in thread "T"
    And the model is holding call 1

  @THR-6
  Scenario: An interrupt ends one run, and its repeat spares the next
    When the client sends:
      """
      POST /v1/threads/{thread T}/interrupt

      {"run": "{run A}"}
      """
    Then the reply is 200
    And run "A" is still cancelled
    And the model is holding call 2
    When the client sends:
      """
      POST /v1/threads/{thread T}/interrupt

      {"run": "{run A}"}
      """
    Then the reply has:
      | field   | value   |
      | current | {run B} |
      | queued  | 1       |
    When held calls are released
    Then run "B" becomes succeeded
    And run "C" becomes succeeded

  @THR-6
  Scenario: An interrupt does not reach a run outside its thread
    Given the colleague has started run "D" of task "#slow" on agent "assistant"
    When the client sends:
      """
      POST /v1/threads/{thread T}/interrupt

      {"run": "{run D}"}
      """
    Then the reply is 404 "run_not_found"
    When held calls are released
    Then run "D" becomes succeeded
    And run "A" becomes succeeded

  @THR-6
  Scenario: Clearing the queue, twice, spares the current run
    When the client sends POST /v1/threads/{thread T}/clear-queue
    Then run "B" is still cancelled
    And run "C" is still cancelled
    When the client sends POST /v1/threads/{thread T}/clear-queue
    Then the reply has:
      | field   | value   |
      | current | {run A} |
      | queued  | 0       |
    When held calls are released
    Then run "A" becomes succeeded
    And the model has received 1 call

  @THR-6
  Scenario: A stop, twice, ends every run and starts none, and the thread can go on
    When the client sends POST /v1/threads/{thread T}/stop
    Then run "A" is still cancelled
    And run "C" is still cancelled
    When the client sends POST /v1/threads/{thread T}/stop
    Then the reply is 200
    And the client sees 3 cancelled runs
    And the model has received 1 call
    When the client has started run "D" of task "#greet" on agent "assistant" in thread "T"
    Then run "D" becomes succeeded
    And the last call to the model lacks "#next"

  @THR-7
  Scenario: A rename, twice, sets the title and nothing else
    When the client sends:
      """
      POST /v1/threads/{thread T}/rename

      {"title": "Spring order"}
      """
    And the client sends:
      """
      POST /v1/threads/{thread T}/rename

      {"title": "Spring order"}
      """
    Then the reply is 200
    When the server is killed and started again
    And the client sends GET /v1/threads/{thread T}
    Then the reply has:
      | field   | value        |
      | title   | Spring order |
      | current | {run A}      |
      | queued  | 2            |

  @THR-7
  Scenario: An archived thread finishes its runs, takes no more, and is listed apart
    When the client sends POST /v1/threads/{thread T}/archive
    And the client sends POST /v1/threads/{thread T}/archive
    Then the reply is 200
    When the server is killed and started again
    And the client submits task "#greet" to agent "assistant" under key "D" in thread "T"
    Then the reply is 409 "thread_archived"
    When the client sends GET /v1/threads
    Then the reply lacks "{thread T}"
    When the client sends GET /v1/threads?archived=true
    Then the reply contains "{thread T}"
    When held calls are released
    Then run "C" becomes succeeded
    When the client sends POST /v1/threads/{thread T}/unarchive
    And the client sends POST /v1/threads/{thread T}/unarchive
    And the client submits task "#greet" to agent "assistant" under key "D" in thread "T"
    Then the reply admits run "D"

  @THR-7
  Scenario: A deleted thread is stopped and gone, and its keys still replay
    When the client sends DELETE /v1/threads/{thread T}
    Then run "A" is still cancelled
    When the client sends DELETE /v1/threads/{thread T}
    Then the reply is 200
    When the server is killed and started again
    And the client sends GET /v1/threads/{thread T}
    Then the reply is 404 "thread_not_found"
    When the client sends GET /v1/threads
    Then the reply lacks "{thread T}"
    When the client submits task "#greet" to agent "assistant" under key "D" in thread "T"
    Then the reply is 404 "thread_not_found"
    When the client submits task "#next" to agent "assistant" under key "B" in thread "T"
    Then the reply replays run "B"
    And the client sees 3 cancelled runs
    And the model has received 1 call

  @THR-8
  Scenario Outline: A repeat finishes <command> after a cut in any sync, and no queued run starts
    Given the first sync from now on meets a power cut that keeps only what was synced
    When the client sends <request>
    And the work goes on until the fault strikes
    And the server is started
    And the client sends <request>
    Then the reply is 200
    When the server loses power and keeps only what was synced
    And the server is started
    Then the client sees 3 cancelled runs
    And the model has received 0 calls for "#next"
    And the model has received 0 calls for "#last"
    When the client sends GET /v1/threads/{thread T}
    Then the reply is <afterwards>
    And the same holds for every later one

    Examples:
      | command    | request                          | afterwards |
      | a stop     | POST /v1/threads/{thread T}/stop | 200        |
      | a deletion | DELETE /v1/threads/{thread T}    | 404        |

  @THR-8
  Scenario: A thread's title and archiving survive a power cut straight after their replies
    Given the client sends POST /v1/threads/{thread T}/archive
    And the client sends:
      """
      POST /v1/threads/{thread T}/rename

      {"title": "Spring order"}
      """
    When the server loses power and keeps only what was synced
    And the server is started
    And the client sends GET /v1/threads/{thread T}
    Then the reply has:
      | field    | value        |
      | title    | Spring order |
      | archived | true         |
