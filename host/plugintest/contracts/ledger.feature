Feature: Any ledger
  Beside what a scenario says, every commit is checked against a model of the store:
  a transaction conflicts if and only if a check fails, no version is used twice, and
  each key has the version of its last put. Keys and values are percent-encoded.

  Scenario: A new ledger is empty
    Given an empty ledger
    Then it holds ""
    And getting "a" gives ""

  Scenario: Keys are put, replaced and deleted
    Given an empty ledger
    When this batch is committed:
      | puts        | outcome   |
      | a=1 b=1 c=1 | committed |
    And this batch is committed:
      | puts | deletes     | outcome   |
      | a=2  | b never-put | committed |
    Then it holds "a=2 c=1"

  Scenario: Get gives the keys that exist, in the order asked
    Given an empty ledger
    When this batch is committed:
      | puts         |
      | a=1 b=2 cc=3 |
    Then getting "cc c a missing b" gives "cc=3 a=1 b=2"

  Scenario: Keys are in the order of their bytes
    Given an empty ledger
    When this batch is committed:
      | puts                                                                      |
      | %FF%FF=1 a=2 %C3%A9=3 9=4 a%00b=5 B=6 %FF=7 10=8 ab=9 %00=10 a%00=11 A=12 |
    Then it holds "%00=10 10=8 9=4 A=12 B=6 a=2 a%00=11 a%00b=5 ab=9 %C3%A9=3 %FF=7 %FF%FF=1"

  Scenario: Values may be binary or empty
    Given an empty ledger
    When this batch is committed:
      | puts                                                 |
      | binary=%00%FF%C3%28%0D%0A%00 empty= number=007 q=%27 |
    And this batch is committed:
      | checks       | puts    | outcome  |
      | empty@absent | empty=x | conflict |
    Then it holds "binary=%00%FF%C3%28%0D%0A%00 empty= number=007 q=%27"

  Scenario Outline: A transaction conflicts, and writes nothing, if it checks <what>
    Given an empty ledger
    When this batch is committed:
      | name   | puts                  | deletes |
      | first  | a=1 b=1 gone=1 kept=1 |         |
      | second | a=2 b=2               | gone    |
    And this batch is committed:
      | checks   | puts      | deletes | outcome  |
      | <checks> | a=3 new=3 | kept    | conflict |
    Then it holds "a=2 b=2 kept=1"

    Examples:
      | what                                      | checks                          |
      | an old version                            | a@first                         |
      | that a present key is absent              | a@absent                        |
      | a version of an absent key                | new@first                       |
      | the last version of a deleted key         | gone@first                      |
      | an old version of a key it does not write | b@first                         |
      | the absence of a key it does not write    | b@absent                        |
      | several keys and only the last fails      | a@second new@absent kept@second |

  Scenario: A transaction commits if all its checks hold
    Given an empty ledger
    When this batch is committed:
      | name   | puts           | deletes |
      | first  | a=1 b=1 gone=1 |         |
      | second |                | gone    |
    And this batch is committed:
      | checks                                 | puts      | outcome   |
      | a@first b@first new@absent gone@absent | a=2 new=2 | committed |
      | b@first                                |           | committed |
    Then it holds "a=2 b=1 new=2"

  Scenario: A transaction sees those before it in the batch
    Given an empty ledger
    When this batch is committed:
      | name  | puts          |
      | first | old=0 other=0 |
    And this batch is committed:
      | checks      | puts       | deletes  | outcome   |
      | a@absent    | a=1 gone=1 |          | committed |
      | a@absent    | a=2 b=2    |          | conflict  |
      | b@absent    | other=3    | old gone | committed |
      | old@first   | c=4        |          | conflict  |
      | other@first | c=5        |          | conflict  |
      | old@absent  | old=6      |          | committed |
    Then it holds "a=1 old=6 other=3"

  Scenario: A key that is deleted and put again has a new version
    Given an empty ledger
    When this batch is committed:
      | name  | puts |
      | first | a=1  |
    And this batch is committed:
      | deletes |
      | a       |
    And this batch is committed:
      | puts |
      | a=1  |
    And this batch is committed:
      | checks  | puts | outcome  |
      | a@first | a=2  | conflict |
    Then it holds "a=1"

  Scenario: A range is read in pages, both ways
    Given an empty ledger
    When this batch is committed:
      | puts                                  | deletes |
      | a=1 b=2 b%00=3 c=4 cc=0 d=5 e=6 %FF=7 |         |
      |                                       | cc      |
    Then scanning from "" to "" gives "a=1 b=2 b%00=3 c=4 d=5 e=6 %FF=7"
    And scanning from "b" to "e" gives "b=2 b%00=3 c=4 d=5"
    And scanning from "bb" to "dd" gives "c=4 d=5"
    And scanning from "d" to "" gives "d=5 e=6 %FF=7"
    And scanning from "" to "b%00" gives "a=1 b=2"
    And scanning from "c" to "c" gives ""
    And scanning from "e" to "b" gives ""
    And scanning from "%FF%00" to "" gives ""

  Scenario: Keys and values may be as long as it declares
    Given an empty ledger
    When keys and values as long as it allows are committed
    Then it holds all that was committed

  Scenario: A batch may be as large as it declares
    Given an empty ledger
    When a batch as large as it allows is committed, in the longest values
    Then it holds all that was committed
    When a batch as large as it allows is committed, in values of 1024 bytes
    Then it holds all that was committed

  Scenario: Random batches agree with the model
    Given an empty ledger
    When 60 random batches are committed

  Scenario: Callers at once lose no write, and see no half of one
    Given an empty ledger
    When 4 callers each add to a pair of keys 10 times, at once
    Then it holds all that was committed

  Scenario: Unknown fields in a commit or a read are ignored
    Given the host is newer, and adds fields to every request
    And an empty ledger
    When 5 random batches are committed

  Scenario: Opening an open ledger loses nothing
    Given an empty ledger
    When 5 random batches are committed
    And it is opened again
    Then it holds all that was committed
    And 5 random batches are committed

  Scenario: What was committed is there after a restart
    Given an empty ledger that is durable
    When this batch is committed:
      | checks   | puts                   | deletes | outcome   |
      |          | a=%00%FF empty= gone=1 |         | committed |
      | a@absent | never=1                |         | conflict  |
      |          |                        | gone    | committed |
    And the host restarts
    Then it holds "a=%00%FF empty="
    When 20 random batches are committed
    And the host restarts
    And the host restarts
    Then it holds all that was committed

  Scenario: The longest keys and values are there after a restart
    Given an empty ledger that is durable
    When keys and values as long as it allows are committed
    And a batch as large as it allows is committed, in the longest values
    And the host restarts
    Then it holds all that was committed

  Scenario: No version is used again after a restart
    Given an empty ledger that is durable
    When this batch is committed:
      | puts | deletes |
      | a=1  |         |
      |      | a       |
    And the host restarts
    And the host restarts
    And this batch is committed:
      | puts |
      | a=2  |
      | b=2  |
    Then it holds "a=2 b=2"
