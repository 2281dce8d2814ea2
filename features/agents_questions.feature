@profile:agents
Feature: A run can wait for an answer, and can be paused

  Background:
    Given the model answers task "#paint" with:
      | turn | action | value                                  |
      | 1    | call   | ask_user {"question": "Which colour?"} |
      | 2    | say    | Painted.                               |
    And the model answers task "#slow" with:
      | turn | action | value  |
      | 1    | hold   |        |
      | 1    | call   | charge |
      | 2    | say    | Paid.  |

  @AGT-6
  Scenario: A run waits across kills, and its model gets the answer
    Given the client has started run "A" of task "#paint" on agent "manager"
    And run "A" asks question "Q"
    When the server is killed and started again
    And the server is killed and started again
    Then run "A" asks question "Q"
    And run "A" has:
      | field         | value         |
      | question.text | Which colour? |
      | question.run  | {run A}       |
      | error         |               |
    When the client has answered question "Q" with "Blue."
    Then run "A" becomes succeeded with output "Painted."
    And the conversation for "#paint" is:
      | role      | contains |
      | user      | #paint   |
      | assistant |          |
      | tool      | Blue.    |
    And the model has received 2 calls

  @AGT-6
  Scenario: A question and its answer survive power cuts
    Given the client has started run "A" of task "#paint" on agent "manager"
    And run "A" asks question "Q"
    When the server loses power and keeps only what was synced
    And the server is started
    Then run "A" asks question "Q"
    When the client has answered question "Q" with "Blue."
    And the server loses power and keeps only what was synced
    And the server is started
    Then run "A" becomes succeeded
    And the last call to the model contains "Blue."

  @AGT-7
  Scenario: An answer that is sent again is not taken for the next question's
    Given the model answers task "#decorate" with:
      | turn | action | value                                  |
      | 1    | call   | ask_user {"question": "Which colour?"} |
      | 2    | call   | ask_user {"question": "Which room?"}   |
    And the client has started run "A" of task "#decorate" on agent "manager"
    And run "A" asks question "colour"
    And the client has answered question "colour" with "Blue."
    And run "A" asks question "room"
    When the client answers question "colour" with "Blue."
    Then the reply is 200 or 409
    When the client answers question "colour" with "Red."
    Then the reply is 200 or 409
    And run "A" asks question "room"
    When the client has answered question "room" with "The hall."
    Then run "A" becomes succeeded
    And the conversation for "#decorate" is:
      | role      | contains  |
      | user      | #decorate |
      | assistant |           |
      | tool      | Blue.     |
      | assistant |           |
      | tool      | The hall. |
    And the last call to the model lacks "Red."

  @AGT-7
  Scenario: Resuming with no answer loses nothing
    Given the client has started run "A" of task "#paint" on agent "manager"
    And run "A" asks question "Q"
    When the client has resumed run "A"
    Then the model has received 1 call
    And run "A" asks question "Q"
    When the client has answered question "Q" with "Blue."
    Then run "A" becomes succeeded

  @AGT-8
  Scenario: Those who cannot reach a run cannot answer, pause or resume it
    Given the client has started run "A" of task "#paint" on agent "manager"
    And run "A" asks question "Q"
    When the colleague answers question "Q" with "Red."
    Then the reply is 404 "run_not_found"
    When the outsider answers question "Q" with "Red."
    Then the reply is 404 "run_not_found"
    When the colleague pauses run "A"
    Then the reply is 404 "run_not_found"
    When the outsider resumes run "A"
    Then the reply is 404 "run_not_found"
    And run "A" asks question "Q"

  @AGT-8
  Scenario Outline: An answer does not wake a run after <ending>
    Given the client has started run "A" of task "#paint" on agent "manager"
    And run "A" asks question "Q"
    And the operator has <ended>
    When the client answers question "Q" with "Blue."
    Then the reply is 409 or 410
    When the client resumes run "A"
    Then the reply is 409 or 410
    When the client pauses run "A"
    Then the reply is 409 or 410
    And the model has received 1 call
    And run "A" is still cancelled

    Examples:
      | ending   | ended                  |
      | a cancel | cancelled run "A"      |
      | a seal   | sealed agent "manager" |

  @AGT-9
  Scenario Outline: A paused run makes no call until it is resumed, though the server <crashes>
    Given the client has started run "A" of task "#slow" on agent "manager"
    And the model is holding call 1
    When the client has paused run "A"
    And the client has paused run "A"
    And held calls are released
    Then tool "charge" has received 0 calls
    When the server <crashes>
    And the server is started
    Then the model has received 1 call
    And run "A" is still paused
    When the client has resumed run "A"
    Then run "A" becomes succeeded with output "Paid."
    And tool "charge" has received 1 call

    Examples:
      | crashes                                    |
      | is killed                                  |
      | loses power and keeps only what was synced |

  @AGT-9
  Scenario: A pause keeps the result of a tool call that was in flight
    Given the model answers task "#order" with:
      | action | value  |
      | call   | charge |
    And tool "charge" answers with:
      | action | value      |
      | hold   |            |
      | say    | receipt 42 |
    And the client has started run "A" of task "#order" on agent "manager"
    And tool "charge" is holding call 1
    When the client has paused run "A"
    And held calls are released
    Then the model has received 1 call
    And run "A" is still paused
    When the client has resumed run "A"
    Then run "A" becomes succeeded
    And the last call to the model contains "receipt 42"
    And tool "charge" has received 1 call

  @AGT-9
  Scenario: A pause keeps a question
    Given the client has started run "A" of task "#paint" on agent "manager"
    And run "A" asks question "Q"
    When the client has paused run "A"
    Then run "A" is still paused
    When the client has resumed run "A"
    Then run "A" asks question "Q"

  @AGT-24
  Scenario: Secrets in a question and in its answer are masked
    Given the model answers task "#login" with:
      | action | value                                           |
      | call   | ask_user {"question": "Is {tool_key} the key?"} |
    And the client has started run "A" of task "#login" on agent "manager"
    And run "A" asks question "Q"
    And run "A" has:
      | field         | value                  |
      | question.text | Is [REDACTED] the key? |
    When the client has answered question "Q" with "No, {password} is."
    Then run "A" becomes succeeded
    And the last call to the model contains "No, [REDACTED] is."
    And no secret is left behind
