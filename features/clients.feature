@profile:clients
Feature: An MCP client runs an agent, resumes the run, and recovers it

  Background:
    Given the model answers task "#slow" with:
      | action | value                |
      | hold   |                      |
      | say    | "Late",\n but whole. |

  @CLT-1
  Scenario: The binding, and not the model, says who calls which agent
    Then the client is offered "run_agent, resume_run, recover_runs" by agent "assistant"
    When the client calls run_agent of agent "assistant" with {"task": "#slow", "agent": "assistant-2"}
    Then the call is refused with "invalid_request"
    When the client calls run_agent of agent "assistant" with {"task": "#slow", "tenant": "globex"}
    Then the call is refused with "invalid_request"
    When the client calls run_agent of agent "assistant" with {"task": "#slow", "key": "k"}
    Then the call is refused with "invalid_request"
    When the stranger calls run_agent of agent "assistant" with {"task": "#slow"}
    Then the reply is 401
    When the anonymous caller calls recover_runs of agent "assistant" with {}
    Then the reply is 401
    And the model has received 0 calls
    And the operator sees 0 runs
    And the outsider sees 0 runs

  @CLT-2 @CLT-5
  Scenario: A call waits for the result, which is then collected
    Given the server has never been started
    And the set-up changes so that a call waits 60 s
    And the server is started
    And held calls are released
    And the model answers task "#bad" with:
      | action | value |
      | fail   | 400   |
    When the client calls run_agent of agent "assistant" with {"task": "#slow", "context": {"order": "A-17"}}
    Then the call returns run "A" as succeeded
    And the reply has:
      | field          | value                |
      | content.0.text | "Late",\n but whole. |
    And the last call to the model contains "A-17"
    When the client calls run_agent of agent "assistant" with {"task": "#bad"}
    Then the call returns run "B" as failed
    And the reply has:
      | field                        | value           |
      | structuredContent.error.code | upstream_failed |
    And the client recovers nothing from agent "assistant"

  @CLT-2 @CLT-4
  Scenario: A call that outlasts its wait returns a handle, and resuming starts nothing
    Given the server has never been started
    And the set-up changes so that a call waits 1 s
    And the server is started
    When the client calls run_agent of agent "assistant" with {"task": "#slow"}
    Then the call returns run "A" as unfinished
    When the client calls resume_run of agent "assistant" with {"handle": "{run A}"}
    Then the call returns run "A" as unfinished
    When held calls are released
    And run "A" becomes succeeded
    And the client calls resume_run of agent "assistant" with {"handle": "{run A}"}
    Then the call returns run "A" as succeeded
    When the server is killed and started again
    And the client calls resume_run of agent "assistant" with {"handle": "{run A}"}
    Then the call returns run "A" as succeeded
    And the reply has:
      | field          | value                |
      | content.0.text | "Late",\n but whole. |
    And the model has received 1 call

  @CLT-3
  Scenario: Each call is a new run, unless a program gives it a key
    When the client calls run_agent of agent "assistant" with {"task": "#slow"}
    Then the call returns run "A"
    When the client calls run_agent of agent "assistant" with {"task": "#slow"}
    Then the call returns run "B"
    When the client calls run_agent of agent "assistant" with {"task": "#slow"} under key "k" and the header key "h"
    Then the call returns run "K"
    When the client calls run_agent of agent "assistant" with {"task": "#slow"} and the header key "h"
    Then the call returns run "H"
    When the colleague calls run_agent of agent "assistant" with {"task": "#slow"} under key "k"
    Then the call returns run "C"
    When the server is killed and started again
    And the client calls run_agent of agent "assistant" with {"task": "#slow"} under key "k"
    Then the call returns run "K"
    When the client calls run_agent of agent "assistant" with {"task": "#slow"} and the header key "h"
    Then the call returns run "H"
    When the client calls run_agent of agent "assistant" with {"task": "#other"} under key "k"
    Then the call is refused with "key_conflict"
    And the client sees 4 runs

  @CLT-5
  Scenario: Only a result that a call has returned leaves the list
    Given the client calls run_agent of agent "assistant" with {"task": "#slow one"}
    And the call returns run "A" as unfinished
    And the client recovers "A" from agent "assistant"
    And the client calls run_agent of agent "assistant" with {"task": "#slow two"}
    And the call returns run "B" as unfinished
    And the client calls run_agent of agent "assistant" with {"task": "#slow three"}
    And the call returns run "C" as unfinished
    And the client has started run "D" of task "#slow four" on agent "assistant"
    When the client has cancelled run "C"
    And held calls are released
    And run "A" becomes succeeded
    And run "B" becomes succeeded
    Then the client recovers "C, B, A" from agent "assistant"
    And the reply has:
      | field                          | value                                   |
      | structuredContent.runs.#.task  | ["#slow three","#slow two","#slow one"] |
      | structuredContent.runs.#.state | ["cancelled","succeeded","succeeded"]   |
    When the client calls resume_run of agent "assistant" with {"handle": "{run B}"}
    Then the call returns run "B" as succeeded
    And the client recovers "C, A" from agent "assistant"
    When the client calls resume_run of agent "assistant" with {"handle": "{run C}"}
    Then the call returns run "C" as cancelled
    # Not even the only one is picked.
    And the client recovers "A" from agent "assistant"
    And the client recovers "A" from agent "assistant"

  @CLT-6
  Scenario: A client that hung up finds its run, and gets the result
    Given the server has never been started
    And the set-up changes so that a call waits 60 s
    And the server is started
    When the client calls run_agent of agent "assistant" with {"task": "#slow"}, and hangs up when the model holds its call
    Then the model has received 1 call
    And the client recovers "A" from agent "assistant"
    When held calls are released
    And run "A" becomes succeeded
    Then the model has received 1 call
    And the client recovers "A" from agent "assistant"
    When the client calls resume_run of agent "assistant" with {"handle": "{run A}"}
    Then the call returns run "A" as succeeded
    And the client recovers nothing from agent "assistant"

  @CLT-6 @CLT-4
  Scenario: A call that was cut off by a kill is found after the start
    Given the server has never been started
    And the set-up changes so that a call waits 60 s
    And the server is started
    When the client calls run_agent of agent "assistant" with {"task": "#slow"}, and the server is killed when the model holds its call
    And the server is started
    Then the client recovers "A" from agent "assistant"
    When held calls are released
    And the client calls resume_run of agent "assistant" with {"handle": "{run A}"}
    Then the call returns run "A" as succeeded
    And the client sees 1 run

  @CLT-7
  Scenario: A run is listed if it exists, after a cut in any sync of its admission
    Given the first sync from now on meets a power cut that keeps only what was synced
    When the client calls run_agent of agent "assistant" with {"task": "#slow"} under key "k"
    And the work goes on until the fault strikes
    And the server is started
    # Before the repeat, which could mend the list. A call with no key has no repeat.
    Then the client recovers "A" from agent "assistant" if it sees a run
    When the client calls run_agent of agent "assistant" with {"task": "#slow"} under key "k"
    Then the call returns run "A" as unfinished
    When the server loses power and keeps only what was synced
    And the server is started
    Then the client recovers "A" from agent "assistant"
    And the client sees 1 run
    And the same holds for every later one

  @CLT-7
  Scenario: A result is still listed after a cut in any sync of its run's end
    Given the client calls run_agent of agent "assistant" with {"task": "#slow"}
    And the call returns run "A" as unfinished
    And the model is holding call 1
    And the first sync from now on meets a power cut that keeps everything
    When held calls are released
    And the work goes on until the fault strikes
    And the server is started
    And run "A" becomes succeeded
    Then the client recovers "A" from agent "assistant"
    When the client calls resume_run of agent "assistant" with {"handle": "{run A}"}
    Then the call returns run "A" as succeeded
    And the same holds for every later one

  @CLT-8
  Scenario Outline: A handle is of no use to <whom>
    Given the model answers task "#paint" with:
      | action | value                                  |
      | hold   |                                        |
      | call   | ask_user {"question": "Which colour?"} |
    And the client calls run_agent of agent "interviewer" with {"task": "#paint"}
    And the call returns run "A"
    And held calls are released
    And run "A" asks question "Q"
    Then the <caller> recovers nothing from agent "<agent>"
    When the <caller> calls resume_run of agent "<agent>" with {"handle": "{run A}", "answer": "Red."}
    Then the call is refused with "run_not_found"
    And run "A" asks question "Q"
    When the client has cancelled run "A"
    And the <caller> calls resume_run of agent "<agent>" with {"handle": "{run A}"}
    Then the call is refused with "run_not_found"
    And the client recovers "A" from agent "interviewer"

    Examples:
      | whom                    | caller    | agent       |
      | another subject         | colleague | interviewer |
      | an operator             | operator  | interviewer |
      | another agent's binding | client    | assistant   |

  @CLT-8
  Scenario: A handle is of no use to a namesake in another tenant
    Given the client calls run_agent of agent "assistant" with {"task": "#slow"}
    And the call returns run "A"
    When the set-up changes so that the client is in the tenant "globex"
    And the server is killed and started again
    Then the client recovers nothing from agent "assistant"
    When the client calls resume_run of agent "assistant" with {"handle": "{run A}"}
    Then the call is refused with "run_not_found"

  @CLT-9
  Scenario: A question comes back with the handle, and takes one answer
    Given the server has never been started
    And the set-up changes so that a call waits 60 s
    And the server is started
    And the model answers task "#decorate" with:
      | turn | action | value                                  |
      | 1    | call   | ask_user {"question": "Which colour?"} |
      | 2    | call   | ask_user {"question": "Which room?"}   |
    When the client calls run_agent of agent "interviewer" with {"task": "#decorate"}
    Then the call returns run "A" as waiting
    And run "A" asks question "colour"
    When the server is killed and started again
    Then the client recovers "A" from agent "interviewer"
    When the client calls resume_run of agent "interviewer" with {"handle": "{run A}"}
    Then the call returns run "A" as waiting
    And the reply has:
      | field                           | value                   |
      | structuredContent.question.id   | {id of question colour} |
      | structuredContent.question.text | Which colour?           |
    When the client calls resume_run of agent "interviewer" with {"handle": "{run A}", "question": "{id of question colour}", "answer": "Blue."}
    Then the call returns run "A" as waiting
    And run "A" asks question "room"
    When the client calls resume_run of agent "interviewer" with {"handle": "{run A}", "question": "{id of question colour}", "answer": "Red."}
    Then run "A" asks question "room"
    When the client calls resume_run of agent "interviewer" with {"handle": "{run A}", "answer": "The hall."}
    Then the call returns run "A" as succeeded
    And the conversation for "#decorate" is:
      | role      | contains  |
      | user      | #decorate |
      | assistant |           |
      | tool      | Blue.     |
      | assistant |           |
      | tool      | The hall. |

  @CLT-10 @claim:write-confirmation
  Scenario: An agent that writes runs only if the call confirms it
    When the client calls run_agent of agent "clerk" with {"task": "#slow"}
    Then the call is refused with "confirmation_required"
    When the client calls run_agent of agent "clerk" with {"task": "#slow", "confirm_writes": true}
    Then the call returns run "A"
    And the client sees 1 run

  @CLT-11
  Scenario: Secrets in a call are masked, also in the list and in refusals
    Given the client calls run_agent of agent "assistant" with {"task": "#slow {tool_key}", "context": {"note": "{model_key}"}} under key "{client_token}"
    And the call returns run "A"
    When the client calls run_agent of agent "assistant" with {"task": "#slow", "{tool_key}": 1}
    And the client calls resume_run of agent "assistant" with {"handle": "{tool_key}"}
    Then the client recovers "A" from agent "assistant"
    And the reply has:
      | field                         | value            |
      | structuredContent.runs.0.task | #slow [REDACTED] |
    And no secret is left behind
