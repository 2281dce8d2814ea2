@profile:recovery
Feature: Work outlasts the disk's faults
  What a reply has shown, and what a call rests on, is durable by then.

  Background:
    Given the model answers task "#slow" with:
      | action | value    |
      | hold   |          |
      | say    | At last. |
    And the model answers task "#charge" with:
      | turn | action | value  |
      | 1    | call   | charge |
    And the model answers task "#ship" with:
      | turn | action | value |
      | 1    | call   | ship  |

  @REC-20
  Scenario: A cancel survives a power cut straight after its reply
    Given the client has started run "A" of task "#slow" on agent "assistant"
    And the model is holding call 1
    And the client has cancelled run "A"
    When the server loses power and keeps only what was synced
    And held calls are released
    And the server is started
    Then the model has received 1 call
    And run "A" is still cancelled

  @REC-20
  Scenario: A result survives a power cut straight after it is shown
    Given the client has started run "A" of task "#greet" on agent "assistant"
    And run "A" becomes succeeded
    When the server loses power and keeps only what was synced
    And the server is started
    Then no answer has been taken back
    And the model has received 1 call

  @REC-20
  Scenario Outline: A cancel is whole or absent after a cut in any sync that keeps <kept>
    Given the client has started run "A" of task "#slow" on agent "assistant"
    And the model is holding call 1
    And the first sync from now on meets a power cut that keeps <kept>
    When the client cancels run "A"
    And the work goes on until the fault strikes
    And held calls are released
    And the server is started
    Then run "A" becomes cancelled or succeeded
    And no answer has been taken back
    And the same holds for every later one

    Examples:
      | kept                 |
      | only what was synced |
      | everything           |
      | a random part        |
      | a torn write         |

  @REC-20
  Scenario: A second cancel is durable though a kill came between the first one's write and its sync
    Given the client has started run "A" of task "#slow" on agent "assistant"
    And the model is holding call 1
    And the first sync from now on meets a kill
    When the client cancels run "A"
    And the work goes on until the fault strikes
    And the server is started
    And the client has cancelled run "A"
    And the server loses power and keeps only what was synced
    And the server is started
    Then no answer has been taken back
    And the same holds for every later one

  # The model answers differently each time, so a result that was shown and then lost cannot come back.
  @REC-20
  Scenario Outline: A result is whole or absent after a cut in any sync that keeps <kept>
    Given the model answers task "#fickle" with:
      | try | action | value   |
      | 1   | hold   |         |
      | 1   | say    | First.  |
      | 2   | say    | Second. |
    And the client has started run "A" of task "#fickle" on agent "assistant"
    And the model is holding call 1
    And the first sync from now on meets a power cut that keeps <kept>
    When held calls are released
    And the work goes on until the fault strikes
    And the server is started
    Then run "A" becomes succeeded
    And no answer has been taken back
    And the same holds for every later one

    Examples:
      | kept                 |
      | only what was synced |
      | everything           |
      | a random part        |
      | a torn write         |

  @REC-21
  Scenario: A once call that was in flight at a power cut is never sent again
    Given tool "charge" answers with:
      | action |
      | hold   |
    And the client has started run "A" of task "#charge" on agent "clerk"
    And tool "charge" is holding call 1
    When the server loses power and keeps only what was synced
    And held calls are released
    And the server is started
    Then run "A" becomes unknown
    And tool "charge" has received 1 call

  @REC-21
  Scenario: A tool's result that the model has seen survives a power cut
    Given the model answers task "#order" with:
      | turn | action | value  |
      | 1    | call   | charge |
      | 2    | hold   |        |
      | 2    | say    | Paid.  |
    And the client has started run "A" of task "#order" on agent "clerk"
    And the model is holding call 2
    When the server loses power and keeps only what was synced
    And held calls are released
    And the server is started
    Then run "A" becomes succeeded with output "Paid."
    And tool "charge" has received 1 call

  @REC-21
  Scenario Outline: A once call goes out at most once after a cut in any sync that keeps <kept>
    Given the first sync from now on meets a power cut that keeps <kept>
    When the client submits task "#charge" to agent "clerk" under key "A"
    And the work goes on until the fault strikes
    And the server is started
    And the client submits task "#charge" to agent "clerk" under key "A"
    Then the reply names run "A"
    And run "A" becomes succeeded or unknown
    And tool "charge" has received at most 1 call
    And no answer has been taken back
    And the same holds for every later one

    Examples:
      | kept                 |
      | only what was synced |
      | everything           |
      | a random part        |
      | a torn write         |

  @REC-21 @claim:keyed-tools
  Scenario Outline: A keyed call keeps its key after a cut in any sync that keeps <kept>
    Given the first sync from now on meets a power cut that keeps <kept>
    When the client submits task "#ship" to agent "clerk" under key "A"
    And the work goes on until the fault strikes
    And the server is started
    And the client submits task "#ship" to agent "clerk" under key "A"
    Then the reply names run "A"
    And run "A" becomes succeeded
    And tool "ship" has received at most 2 calls under 1 key
    And no answer has been taken back
    And the same holds for every later one

    Examples:
      | kept                 |
      | only what was synced |
      | everything           |
      | a random part        |
      | a torn write         |

  @REC-22
  Scenario Outline: A once call goes out at most once when any <operation> meets <error>
    Given the first <operation> from now on meets <error>
    When the client submits task "#charge" to agent "clerk" under key "A"
    And the work goes on until the fault strikes
    And the server loses power and keeps only what was synced
    And the server is started
    And the client submits task "#charge" to agent "clerk" under key "A"
    Then the reply names run "A"
    And run "A" becomes succeeded or unknown or failed
    And tool "charge" has received at most 1 call
    And no answer has been taken back
    And the same holds for every later one

    Examples:
      | operation | error          |
      | sync      | one EIO        |
      | sync      | lasting ENOSPC |

  @REC-22
  Scenario Outline: No cancel is undone when any <operation> meets <error>
    Given the client has started run "A" of task "#slow" on agent "assistant"
    And the model is holding call 1
    And the first <operation> from now on meets <error>
    When the client cancels run "A"
    And the work goes on until the fault strikes
    And the client cancels run "A"
    And the server loses power and keeps only what was synced
    And the server is started
    Then no answer has been taken back
    And the same holds for every later one

    Examples:
      | operation | error      |
      | sync      | one EIO    |
      | write     | one ENOSPC |

  @REC-23
  Scenario Outline: Nothing is lost when any <operation> of a recovery meets <fault>
    Given the client has started run "A" of task "#slow" on agent "assistant"
    And the client has started run "B" of task "#slow" on agent "assistant"
    And the model is holding call 2
    And the client has cancelled run "B"
    And the server is killed
    And held calls are released
    And the first <operation> from now on meets <fault>
    When the server is started
    And the work goes on until the fault strikes
    And the server is started
    Then run "A" becomes succeeded with output "At last."
    And no answer has been taken back
    And the same holds for every later one

    Examples:
      | operation | fault                                       |
      | write     | a kill                                      |
      | sync      | a kill                                      |
      | sync      | a power cut that keeps only what was synced |
      | sync      | a power cut that keeps a random part        |

  @REC-23
  Scenario Outline: The server is of use after any sync of its very first start meets <fault>
    Given the server has never been started
    And the first sync from now on meets <fault>
    When the server is started
    And the client submits task "#slow" to agent "assistant" under key "A"
    And the work goes on until the fault strikes
    And the server is started
    And the client submits task "#slow" to agent "assistant" under key "A"
    Then the reply names run "A"
    When the server loses power and keeps only what was synced
    And the server is started
    Then no answer has been taken back
    And the same holds for every later one

    Examples:
      | fault                               |
      | a kill                              |
      | a power cut that keeps a torn write |
