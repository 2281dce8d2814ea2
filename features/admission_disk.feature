@profile:admission
Feature: An admission outlasts the disk's faults
  A kill leaves unsynced data readable. These scenarios take that data away.

  Background:
    Given the model answers task "#slow" with:
      | action | value    |
      | hold   |          |
      | say    | At last. |

  # The model holds its answer, so that no later write makes the admission durable by the way.
  @ADM-14
  Scenario Outline: The very first admission survives a power cut that keeps <kept>
    Given the client has started run "A" of task "#slow" on agent "assistant"
    When the server loses power and keeps <kept>
    And held calls are released
    And the server is started
    Then no answer has been taken back
    When the client submits task "#slow" to agent "assistant" under key "A"
    Then the reply replays run "A"
    And run "A" becomes succeeded with output "At last."

    Examples:
      | kept                 |
      | only what was synced |
      | a random part        |
      | a torn write         |

  @ADM-14
  Scenario: Admissions that race survive a power cut straight after their replies
    Given the client has started run "A" of task "#greet" on agent "assistant"
    And the server is killed and started again
    When the client submits task "#slow" to agent "assistant" under key "key-{n}" 16 times at once
    Then all of the replies are 201
    When the server loses power and keeps only what was synced
    And the server is started
    Then no answer has been taken back
    When the client submits task "#slow" to agent "assistant" under key "key-{n}" 16 times at once
    Then all of the replies are 200

  @ADM-14
  Scenario Outline: An admission is whole or absent after a cut in any sync that keeps <kept>
    Given the first sync from now on meets a power cut that keeps <kept>
    When the client submits task "#slow" to agent "assistant" under key "A"
    And the work goes on until the fault strikes
    And held calls are released
    And the server is started
    Then no answer has been taken back
    When the client submits task "#slow" to agent "assistant" under key "A"
    Then the reply names run "A"
    And run "A" becomes succeeded with output "At last."
    And no answer has been taken back
    And the same holds for every later one

    Examples:
      | kept                 |
      | only what was synced |
      | everything           |
      | a random part        |
      | a torn write         |

  # The task spans pages, so that later records do not write its lost ones again by the way.
  @ADM-15
  Scenario Outline: A replay is durable though the admission's sync met <fault>
    Given the first sync from now on meets <fault>
    When the client submits task "#slow {12 KiB of text}" to agent "assistant" under key "A"
    And the work goes on until the fault strikes
    And the server <restarts>
    And the client submits task "#slow {12 KiB of text}" to agent "assistant" under key "A"
    Then the reply names run "A"
    When the server loses power and keeps only what was synced
    And the server is started
    Then no answer has been taken back
    And the same holds for every later one

    Examples:
      | fault       | restarts                    |
      | a kill      | is started                  |
      | lasting EIO | is killed and started again |

  # Run B comes after the error. If its record follows one that was lost, it must still be found.
  @ADM-16
  Scenario Outline: No admission is lost or doubled when any <operation> meets <error>
    Given the first <operation> from now on meets <error>
    When the client submits task "<task>" to agent "assistant" under key "A"
    And the work goes on until the fault strikes
    And the client submits task "<task>" to agent "assistant" under key "A"
    And the client submits task "#slow" to agent "assistant" under key "B"
    And the server loses power and keeps only what was synced
    And held calls are released
    And the server is started
    Then no answer has been taken back
    When the client submits task "<task>" to agent "assistant" under key "A"
    Then the reply names run "A"
    And run "A" becomes succeeded or failed
    And no answer has been taken back
    And the same holds for every later one

    Examples:
      | operation | error          | task                   |
      | sync      | one EIO        | #slow {12 KiB of text} |
      | sync      | lasting EIO    | #slow {12 KiB of text} |
      | sync      | one ENOSPC     | #slow {12 KiB of text} |
      | write     | one EIO        | #slow                  |
      | write     | lasting ENOSPC | #slow                  |
