Feature: An adapter with the feature http
  Beside what a scenario says, every call is held to these rules. It never traps.
  Decode gives one known command or one reply, and every outcome gets a reply. The host
  can send each reply, and a body that is called JSON is JSON. A new instance answers
  as a warm one does.

  Scenario Outline: It bears <what>
    When the client sends <method> "<path>"
    Then any command gets a reply, whatever its outcome

    Examples:
      | what                     | method  | path                                |
      | a GET of its mount       | GET     |                                     |
      | a POST with no body      | POST    | /helper                             |
      | an unknown method        | BREW    | /                                   |
      | a request for a document | GET     | /helper/.well-known/agent-card.json |
      | empty segments           | POST    | //a//                               |
      | escapes in a path        | GET     | /%22%5C%00%FF%2F                    |
      | a malformed query        | GET     | /helper?a=%&=&%zz;a                 |

  Scenario Outline: It bears a body that is <what>
    When the client sends POST "/helper" with <body>
    Then any command gets a reply, whatever its outcome

    Examples:
      | what                 | body                                                     |
      | not JSON             | "<html>\u0000\"} 🦀"                                     |
      | cut short            | "{\"id\": [{\"a"                                         |
      | an array             | "[null, {}]"                                             |
      | an empty object      | "{}"                                                     |
      | a member twice       | "{\"id\": 1, \"id\": 2}"                                 |
      | an object of oddness | "{\"id\": {}, \"method\": [], \"type\": -1e300, \"\": 0}" |

  Scenario: It bears a malformed form
    Given the client's header "content-type" is "application/x-www-form-urlencoded"
    When the client sends POST "/helper" with "a=%&=&%FF=%zz&a"
    Then any command gets a reply, whatever its outcome

  Scenario: Unknown fields in decode and encode are ignored
    Given the host is newer, and adds fields to every request
    When the client sends POST "/helper" with "{}"
    Then it has returned no error
    And any command gets a reply, whatever its outcome
