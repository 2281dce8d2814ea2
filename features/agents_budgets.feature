@profile:agents
Feature: A budget bounds a run and all its children
  The agent "miser" may make 4 model calls and 6 tool calls. Each of the model's replies costs 15 tokens.

  Background:
    Given the model answers task "#loop" with:
      | turn  | action | value  |
      | every | call   | search |

  @AGT-10
  Scenario Outline: A model that loops is stopped by <limit>
    Given the client has started run "A" of task "#loop" on agent "<agent>" with a budget of <budget>
    Then run "A" becomes failed
    And run "A" has:
      | field      | value            |
      | error.code | budget_exhausted |
    And <party> has received <calls> calls
    And run "A" has counted every call

    Examples:
      | limit                                | agent | budget         | party         | calls |
      | the model calls of its request       | clerk | 3 model calls  | the model     | 3     |
      | the tool calls of its request        | clerk | 2 tool calls   | tool "search" | 2     |
      | the tokens of its request            | clerk | 40 tokens      | the model     | 3     |
      | its agent's budget, if that is lower | miser | 50 model calls | the model     | 4     |

  @AGT-10
  Scenario: A model that keeps naming an unknown tool is stopped
    Given the model answers task "#stubborn" with:
      | turn  | action | value    |
      | every | call   | teleport |
    And the client has started run "A" of task "#stubborn" on agent "miser"
    Then run "A" becomes failed
    And the model has received at most 4 calls

  @AGT-11
  Scenario: A model call that a power cut interrupts has been spent
    Given the model answers task "#slow" with:
      | action |
      | hold   |
    And the client has started run "A" of task "#slow" on agent "assistant" with a budget of 2 model calls
    And the model is holding call 1
    When the server loses power and keeps only what was synced
    And the server is started
    And the model is holding call 2
    And the server loses power and keeps only what was synced
    And held calls are released
    And the server is started
    Then run "A" becomes failed
    And run "A" has:
      | field             | value            |
      | error.code        | budget_exhausted |
      | usage.model_calls | 2                |
    And the model has received 2 calls

  @AGT-11
  Scenario: Neither a kill nor a pause gives back what was spent
    Given tool "search" answers with:
      | try | action |
      | 2   | hold   |
      | 3   | hold   |
    And the client has started run "A" of task "#loop" on agent "clerk" with a budget of 4 tool calls
    And tool "search" is holding call 2
    When the server is killed and started again
    And tool "search" is holding call 3
    And the client has paused run "A"
    Then run "A" has:
      | field               | value |
      | usage.model_calls   | 2     |
      | usage.tool_calls    | 3     |
      | usage.input_tokens  | 20    |
      | usage.output_tokens | 10    |
    When held calls are released
    And the client has resumed run "A"
    Then run "A" becomes failed
    And tool "search" has received 4 calls

  @AGT-12
  Scenario Outline: Children that loop side by side stay within their parent's <unit>
    Given the model answers task "#lead" with:
      | action | value                                             |
      | call   | delegate {"agent": "buyer", "task": "#loop"}      |
      | call   | delegate {"agent": "researcher", "task": "#loop"} |
    And tool "search" answers with:
      | action |
      | hold   |
    And the client has started run "A" of task "#lead" on agent "manager" with a budget of 12 <unit>
    And tool "search" is holding call 2
    When the server is killed and started again
    And held calls are released
    Then run "A" becomes succeeded or failed
    And <party> has received at most 12 calls
    And run "A" has counted every call
    And the client sees 0 unfinished runs

    Examples:
      | unit        | party         |
      | model calls | the model     |
      | tool calls  | tool "search" |

  @AGT-12
  Scenario: What a child does not spend is its parent's again
    Given the model answers task "#lead" with:
      | turn  | action | value                                              |
      | 1     | call   | delegate {"agent": "researcher", "task": "#greet"} |
      | every | call   | search                                             |
    And the client has started run "A" of task "#lead" on agent "manager" with a budget of 12 model calls
    Then run "A" becomes failed
    And the model has received 1 call for "#greet"
    And the model has received 11 calls for "#lead"
