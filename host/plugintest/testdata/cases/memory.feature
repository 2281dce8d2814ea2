Feature: The steps for a ledger

  Scenario Outline: Case that fails with <reason>
    Given an empty ledger
    When this batch is committed:
      | puts | <column> |
      | a=1  | <cell>   |
    Then <step>

    Examples:
      | column  | cell     | step                                | reason             |
      | outcome | conflict | it holds "a=1"                      | want the outcome   |
      | put     | b=1      | it holds "a=1"                      | there is no column |
      | checks  | b@t9     | it holds "a=1"                      | none is named      |
      | deletes | %zz      | it holds "a=1"                      | invalid URL escape |
      | name    | t1       | it holds ""                         | the scan from      |
      | name    | t1       | getting "a" gives "a=2"             | get gave the wrong |
      | name    | t1       | scanning from "b" to "" gives "a=1" | the scan from "b"  |

  Scenario: Case with no ledger, which fails with must come first
    Then it holds all that was committed
