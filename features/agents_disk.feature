@profile:agents
Feature: A tree of runs survives a power cut at any moment

  Background:
    Given the model answers task "#lead" with:
      | turn | action | value                                        |
      | 1    | hold   |                                              |
      | 1    | call   | delegate {"agent": "buyer", "task": "#buy"}  |
      | 1    | call   | delegate {"agent": "buyer", "task": "#file"} |
      | 2    | say    | All done.                                    |

  @AGT-25
  Scenario Outline: Two children, each with parallel calls and a question, finish alike after a cut in any sync that keeps <kept>
    Given the model answers task "#buy" with:
      | turn | action | value                                                                 |
      | 1    | call   | search                                                                |
      | 1    | call   | charge                                                                |
      | 1    | call   | report_findings {"findings": [{"type": "note", "summary": "Cheap."}]} |
      | 1    | call   | ask_user {"question": "How many?"}                                    |
      | 2    | say    | Bought.                                                               |
    And the model answers task "#file" with:
      | turn | action | value                                                                  |
      | 1    | call   | search                                                                 |
      | 1    | call   | stamp                                                                  |
      | 1    | call   | report_findings {"findings": [{"type": "defect", "summary": "Torn."}]} |
      | 1    | call   | ask_user {"question": "Which form?"}                                   |
      | 2    | say    | Filed.                                                                 |
    And the client has started run "A" of task "#lead" on agent "manager"
    And the model is holding call 1
    And the first sync from now on meets a power cut that keeps <kept>
    When held calls are released
    And run "A" is seen through, with each question answered and each unknown call resolved
    And the work goes on until the fault strikes
    And the server is started
    And run "A" is seen through, with each question answered and each unknown call resolved
    Then run "A" is still succeeded with output "All done."
    And the conversation for "#lead" is:
      | role      | contains |
      | user      | #lead    |
      | assistant |          |
      | tool      | Bought.  |
      | tool      | Filed.   |
    And the last call to the model for "#buy" contains "Re: How many?"
    And the last call to the model for "#file" contains "Re: Which form?"
    And run "A" has these findings:
      | type   | subject | summary |
      | note   |         | Cheap.  |
      | defect |         | Torn.   |
    And the client sees 3 runs
    And tool "charge" has received 1 call
    And tool "stamp" has received 1 call
    # With no cut there are 2 searches and 6 model calls. At most two of either are in flight at once.
    And tool "search" has received at most 4 calls
    And the model has received at most 8 calls
    And run "A" has counted every call
    And no answer has been taken back
    And the same holds for every later one

    Examples:
      | kept                 |
      | only what was synced |
      | everything           |

  @AGT-25
  Scenario Outline: No child outlives <ending> after a cut in any sync
    Given the model answers task "#buy" with:
      | action | value                              |
      | call   | ask_user {"question": "How many?"} |
    And the model answers task "#file" with:
      | action | value                                |
      | call   | ask_user {"question": "Which form?"} |
    And held calls are released
    And the client has started run "A" of task "#lead" on agent "manager"
    And run "A" becomes waiting
    And the first sync from now on meets a power cut that keeps only what was synced
    When the operator <ends>
    And the work goes on until the fault strikes
    And the server is started
    And the operator <ends>
    Then the reply is 200
    When the server loses power and keeps only what was synced
    And the server is started
    Then the client sees 3 cancelled runs
    And the same holds for every later one

    Examples:
      | ending   | ends                  |
      | a cancel | cancels run "A"       |
      | a seal   | seals agent "manager" |
