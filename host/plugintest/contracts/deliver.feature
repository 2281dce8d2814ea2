Feature: An adapter with the feature deliver
  It may decline with an error. Any request that it gives is one that the host can send,
  with no credential and no origin, and a body that is called JSON is JSON.

  Scenario: A delivery may hold any text
    When the host asks it to deliver:
      """
      {"reply_to": "{}", "key": "k", "run": {"id": "run_1", "state": "succeeded", "output": "\"}\\ \u0000\r\n\t <é> %s 🦀"}}
      """
    And the host asks it to deliver:
      """
      {"reply_to": "{}", "key": "k", "run": {"id": "run_1", "state": "failed", "error": {"code": "upstream_failed", "message": "\"}\\\n"}}}
      """

  Scenario: A reply_to that it did not write is borne
    When the host asks it to deliver {"reply_to": "\"} [REDACTED]", "key": "k", "run": {"id": "run_1", "state": "cancelled"}}
    And the host asks it to deliver {}
