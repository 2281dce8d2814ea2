@profile:recovery
Feature: Work survives a crash
  A run that was admitted goes on by itself after a restart, and ends once.

  Background:
    Given the model answers task "#slow" with:
      | action | value |
      | say    | One,  |
      | hold   |       |
      | say    | two.  |
    And the model answers task "#doomed" with:
      | action | value |
      | fail   | 400   |

  @REC-1
  Scenario: The output is the model's text, byte for byte, before and after a kill
    Given the model answers task "#poem" with:
      | action | value                        |
      | say    | \n  Grüße, 世界 🦀\n         |
      | spell  | <a href="x">&amp;</a> \\ é\n |
    And the client has started run "A" of task "#poem" on agent "assistant"
    Then run "A" becomes succeeded
    And run "A" has:
      | field  | value                                            |
      | output | \n  Grüße, 世界 🦀\n<a href="x">&amp;</a> \\ é\n |
    When the server is killed and started again
    Then run "A" has:
      | field  | value                                            |
      | output | \n  Grüße, 世界 🦀\n<a href="x">&amp;</a> \\ é\n |

  @REC-2
  Scenario Outline: A run fails when the model always <does>
    Given the model answers task "#broken" with:
      | action   | value   |
      | <first>  | <value> |
      | <second> |         |
    And the client has started run "A" of task "#broken" on agent "assistant"
    Then run "A" becomes failed
    And run "A" has:
      | field      | value           |
      | error.code | upstream_failed |
    And the model has received at most 10 calls

    Examples:
      | does                            | first | value     | second |
      | is unavailable                  | fail  | 503       | end    |
      | drops the connection mid-answer | say   | Half an   | break  |
      | stops with no finish reason     | say   | Half an   | end    |
      | sends an error under status 200 | error | No power. | end    |

  @REC-3
  Scenario: A run goes on after a kill in the middle of the model's answer
    Given the client has started run "A" of task "#slow" on agent "assistant"
    And the model is holding call 1
    When the server is killed and started again
    Then the model is holding call 2
    When held calls are released
    Then run "A" becomes succeeded with output "One,two."
    And run "A" has:
      | field   | value |
      | attempt | 2     |
    And the model has received 2 calls

  @REC-3
  Scenario: A run goes on after a kill straight after its admission
    Given the client has started run "A" of task "#slow" on agent "assistant"
    When the server is killed
    And held calls are released
    And the server is started
    Then run "A" becomes succeeded with output "One,two."

  @REC-3
  Scenario: Every tenant's runs go on, with no request to wake them
    Given the client has started run "A" of task "#slow" on agent "assistant"
    And the colleague has started run "B" of task "#slow" on agent "assistant-2"
    And the outsider has started run "C" of task "#slow" on agent "assistant"
    And the model is holding call 3
    When the server is killed and started again
    Then the model is holding call 6
    When held calls are released
    Then the operator sees 2 succeeded runs
    And the outsider sees 1 succeeded run
    And the model has received 6 calls

  @REC-4
  Scenario: A run survives five kills at one step
    Given the client has started run "A" of task "#slow" on agent "assistant"
    And the model is holding call 1
    When the server is killed and started again
    And the model is holding call 2
    And the server is killed and started again
    And the model is holding call 3
    And the server is killed and started again
    And the model is holding call 4
    And the server is killed and started again
    And the model is holding call 5
    And the server is killed and started again
    And held calls are released
    Then run "A" becomes succeeded with output "One,two."
    And run "A" has:
      | field   | value |
      | attempt | 6     |

  @REC-5
  Scenario Outline: A run that has <state> stays so after a kill and a cancel
    Given the client has started run "A" of task "<task>" on agent "assistant"
    And run "A" becomes <state>
    When the server is killed and started again
    And the client cancels run "A"
    Then the reply is 200
    And the reply has:
      | field | value   |
      | state | <state> |
    And the model has received 1 call
    And run "A" is still <state>

    Examples:
      | state     | task    |
      | succeeded | #greet  |
      | failed    | #doomed |

  @REC-6
  Scenario: A late answer does not undo a cancel
    Given the client has started run "A" of task "#slow" on agent "assistant"
    And the model is holding call 1
    When the client cancels run "A"
    Then the reply is 200
    And the reply has:
      | field | value     |
      | state | cancelled |
    When held calls are released
    Then the model has received 1 call
    And run "A" is still cancelled

  @REC-6
  Scenario: A cancel survives a kill
    Given the client has started run "A" of task "#slow" on agent "assistant"
    And the model is holding call 1
    And the client has cancelled run "A"
    When the server is killed and started again
    And held calls are released
    Then the model has received 1 call
    And run "A" is still cancelled

  @REC-7
  Scenario: A client that hangs up cancels nothing
    When the client submits task "#slow" to agent "assistant" under key "A", and hangs up when the model holds its call
    Then the model has received 1 call
    When held calls are released
    And the client submits task "#slow" to agent "assistant" under key "A"
    Then the reply replays run "A"
    And run "A" becomes succeeded with output "One,two."
    And the model has received 1 call

  @REC-8
  Scenario: The server stops while the model is silent, and loses nothing
    Given the client has started run "A" of task "#slow" on agent "assistant"
    And the model is holding call 1
    When the server is stopped with SIGTERM
    And held calls are released
    And the server is started
    Then run "A" becomes succeeded with output "One,two."

  @REC-15 @claim:retries
  Scenario Outline: A model call is tried again after <trouble>
    Given the model answers task "#flaky" with:
      | try | action   | value   |
      | 1   | <action> | <value> |
      | 1   | break    |         |
      | 2   | say      | Whole.  |
    And the client has started run "A" of task "#flaky" on agent "assistant"
    Then run "A" becomes succeeded with output "Whole."
    And the model has received 2 calls

    Examples:
      | trouble             | action | value   |
      | status 429          | fail   | 429     |
      | status 503          | fail   | 503     |
      | a broken connection | say    | Half an |
