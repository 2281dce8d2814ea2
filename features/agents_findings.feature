@profile:agents
Feature: Findings pass a contract, and outlast crashes and changes
  "researcher" may report 3 findings and "buyer" 150, of the types "defect" and "note".

  Background:
    Given the model answers task "#lead" with:
      | action | value                                                                 |
      | call   | delegate {"agent": "researcher", "task": "#look", "subject": "valve"} |

  @AGT-19
  Scenario: Findings of the wrong type or subject, or past the count, are refused and the others kept
    Given the model answers task "#look" with:
      | turn | action | value                                                                                                             |
      | 1    | call   | report_findings {"findings": [{"type": "gossip", "summary": "Rumour."}, {"type": "defect", "summary": "Leaks."}]} |
      | 2    | call   | report_findings {"findings": [{"type": "defect", "subject": "pump", "summary": "Rattles."}]}                      |
      | 3    | call   | report_findings {"findings": [{"type": "note", "subject": "valve", "summary": "Brass."}]}                         |
      | 4    | call   | report_findings {"findings": [{"type": "note", "summary": "Old."}, {"type": "note", "summary": "One too many."}]} |
    And the client has started run "A" of task "#lead" on agent "manager"
    Then run "A" becomes succeeded
    And run "A" has delegated run "B" to "researcher"
    And run "B" has these findings:
      | type   | subject | summary |
      | defect | valve   | Leaks.  |
      | note   | valve   | Brass.  |
      | note   | valve   | Old.    |
    And run "A" has these findings:
      | type   | subject | summary |
      | defect | valve   | Leaks.  |
      | note   | valve   | Brass.  |
      | note   | valve   | Old.    |
    And run "A" accounts for 3 refused findings
    And the last call to the model for "#lead" contains "Leaks."
    And the last call to the model for "#lead" lacks "Rattles."

  @AGT-19
  Scenario: A list of findings that is cut says how many were left out
    Given the model answers task "#stock" with:
      | turn | action | value                                         |
      | 1    | call   | delegate {"agent": "buyer", "task": "#count"} |
      | 2    | call   | delegate {"agent": "buyer", "task": "#count"} |
    And the model answers task "#count" with:
      | turn | action | value                                                       |
      | 1    | call   | report_findings {"findings": {150 findings of type note}}   |
      | 2    | call   | report_findings {"findings": {120 findings of type gossip}} |
    And the client has started run "A" of task "#stock" on agent "manager"
    And run "A" becomes succeeded
    When the server is killed and started again
    Then run "A" accounts for 300 accepted findings
    And run "A" accounts for 240 refused findings, and lists at most 100

  @AGT-20
  Scenario: Findings merge across attempts, and one that is reported again is there once
    Given the model answers task "#look" with:
      | turn | try | action | value                                                                                                          |
      | 1    |     | call   | report_findings {"findings": [{"type": "defect", "summary": "Leaks."}, {"type": "note", "summary": "Old."}]}   |
      | 2    | 1   | hold   |                                                                                                                |
      | 2    | 2   | call   | report_findings {"findings": [{"type": "defect", "summary": "Leaks."}, {"type": "note", "summary": "Brass."}]} |
    And the client has started run "A" of task "#lead" on agent "manager"
    And the model is holding call 3
    And run "A" has delegated run "B" to "researcher"
    And run "B" has these findings:
      | type   | subject | summary |
      | defect | valve   | Leaks.  |
      | note   | valve   | Old.    |
    When the server is killed and started again
    Then run "A" becomes succeeded
    And run "A" has these findings:
      | type   | subject | summary |
      | defect | valve   | Leaks.  |
      | note   | valve   | Old.    |
      | note   | valve   | Brass.  |

  @AGT-20
  Scenario: The findings of a child that fails reach its parent
    Given the model answers task "#look" with:
      | turn | action | value                                                                   |
      | 1    | call   | report_findings {"findings": [{"type": "defect", "summary": "Leaks."}]} |
      | 2    | fail   | 400                                                                     |
    And the client has started run "A" of task "#lead" on agent "manager"
    Then run "A" becomes succeeded
    And run "A" has these findings:
      | type   | subject | summary |
      | defect | valve   | Leaks.  |
    And the last call to the model for "#lead" contains "Leaks."

  @AGT-21
  Scenario: When a tool has changed, the model plans again, and finished work is kept
    Given the model answers task "#buy" with:
      | turn | action | value                                                                 |
      | 1    | call   | charge                                                                |
      | 1    | call   | report_findings {"findings": [{"type": "note", "summary": "Cheap."}]} |
      | 2    | call   | search {"note": "the old plan"}                                       |
      | 3    | call   | search {"note": "the new plan", "region": "north"}                    |
    And tool "charge" answers with:
      | action | value      |
      | say    | receipt 42 |
    And tool "search" answers with:
      | try | action |
      | 1   | hold   |
    And the client has started run "A" of task "#buy" on agent "buyer"
    And tool "search" is holding call 1
    And the client has paused run "A"
    When the set-up changes so that tool "search" needs a region
    And the server is killed and started again
    And the client has resumed run "A"
    Then run "A" becomes succeeded
    And run "A" has:
      | field   | value       |
      | drift.# | 1           |
      | drift.0 | tool:search |
    And tool "search" has received 2 calls
    And the last call to tool "search" contains "the new plan"
    And tool "charge" has received 1 call
    And the last call to the model contains "receipt 42"
    And run "A" has these findings:
      | type | subject | summary |
      | note |         | Cheap.  |

  @AGT-21
  Scenario: A change keeps a child's open question, and its answer
    Given the model answers task "#look" with:
      | action | value                           |
      | call   | ask_user {"question": "Where?"} |
    And the client has started run "A" of task "#lead" on agent "manager"
    And run "A" asks question "Q"
    When the set-up changes so that tool "search" needs a region
    And the server is killed and started again
    Then run "A" asks question "Q"
    When the client has answered question "Q" with "In the cellar."
    Then run "A" becomes succeeded
    And the last call to the model for "#look" contains "In the cellar."
    And run "A" has delegated run "B" to "researcher"
    And run "B" has:
      | field   | value       |
      | drift.0 | tool:search |

  @AGT-21
  Scenario: A change does not hide a call that may have had its effect
    Given the model answers task "#buy" with:
      | action | value  |
      | call   | charge |
    And tool "charge" answers with:
      | action |
      | hold   |
    And the client has started run "A" of task "#buy" on agent "buyer"
    And tool "charge" is holding call 1
    When the set-up changes so that tool "charge" needs a region
    And the server is killed and started again
    Then run "A" becomes unknown
    And the model has received 1 call

  @AGT-21
  Scenario: A change to a tool that the run does not have is no drift
    Given the model answers task "#look" with:
      | action | value  |
      | call   | search |
    And tool "search" answers with:
      | try | action |
      | 1   | hold   |
    And the client has started run "A" of task "#look" on agent "researcher"
    And tool "search" is holding call 1
    When the set-up changes so that tool "charge" needs a region
    And the server is killed and started again
    Then run "A" becomes succeeded
    And run "A" has:
      | field   | value |
      | drift.0 |       |
    And tool "search" has received 2 calls

  @AGT-24
  Scenario: Secrets in a delegation and in findings, accepted or refused, are masked
    Given the model answers task "#spill" with:
      | action | value                                                                                     |
      | call   | delegate {"agent": "researcher", "task": "#look at {tool_key}", "subject": "{model_key}"} |
    And the model answers task "#look" with:
      | turn | action | value                                                                                      |
      | 1    | call   | report_findings {"findings": [{"type": "note", "summary": "It is {tool_key as base64}"}]}  |
      | 2    | call   | report_findings {"findings": [{"type": "{tool_key}", "summary": "Or {password as hex}."}]} |
      | 3    | say    | So it is {password}                                                                        |
    And the client has started run "A" of task "#spill" on agent "manager"
    Then run "A" becomes succeeded
    And run "A" has delegated run "B" to "researcher"
    And run "A" accounts for 1 accepted finding
    And run "A" accounts for 1 refused finding
    And no secret is left behind
