package steps

// The parts that step forms share.
const (
	caller = `the (client|colleague|operator|admin|outsider|stranger|anonymous caller)`
	quoted = `"([^"]*)"`
	party  = `(the model|(?:tool|hook) "[^"]*")`
	kept   = `(?:only what was synced|everything|a random part|a torn write)`
	crash  = `is killed|loses power and keeps ` + kept
	ofTask = `(?: for ` + quoted + `)?`
	terms  = `( in thread "[^"]*"(?: if it is idle)?| with a budget of \d+ (?:model calls?|tool calls?|tokens))?`
	bound  = `agent ` + quoted + `(?: under policy ` + quoted + `)?`

	secret    = `secret ` + quoted + `(?: of ` + quoted + `)?`
	ifVersion = `(?: if its version is (\d+))?`

	aimFault = `the first (sync|write|directory sync) from now on meets (?:(a kill|a power cut that keeps ` + kept + `)|(one|lasting) (EIO|ENOSPC))`
	scan     = `no secret is left behind`

	// lead may come before any form. It captures nothing, so that it changes no handler: see [World.led].
	lead  = `(?:within the takeover time, )?(?:on copy \d, |on every copy, |across the copies, )?`
	later = ` once the next request is under way`
)

// A form is one kind of sentence.
type form struct {
	pattern string
	handler any
}

func (f form) sentence() string { return "^" + lead + f.pattern + "$" }

// forms returns the whole vocabulary, bound to the world.
func (w *World) forms() []form {
	return []form{
		// The upstream.
		{`the model answers task ` + quoted + ` with:`, w.scriptModel},
		{`(?:tool|hook) ` + quoted + ` answers with:`, w.scriptTool},
		{party + ` is holding call (\d+)`, w.holding},
		{`held calls are released(` + later + `)?`, w.release},
		{party + ` has received (at most )?(\d+) calls?` + ofTask + `(?: under (\d+) keys?)?`, w.received},
		{`the last call to ` + party + ofTask + ` (contains|lacks) ` + quoted, w.lastCallSays},
		{`the conversation for ` + quoted + ` is:`, w.conversationIs},
		{`the tools for ` + quoted + ` include ` + quoted + `(?: but not ` + quoted + `)?`, w.offered},
		{`the model has (the same|different) instructions for ` + quoted + ` and ` + quoted, w.compareInstructions},

		// The process.
		{`the server (` + crash + `|is stopped with SIGTERM|is started|is killed and started again|` + neverStarted + `)`, w.server},
		{`the server refuses to start, and says ` + quoted, w.refusesToStart},
		{`the set-up changes so that agent ` + quoted + ` (is gone|is as it was|is not sealable|has other instructions)`, w.changeSetup},
		{`the set-up changes so that tool ` + quoted + ` (is gone|needs a region)`, w.changeTool},
		{`the set-up changes so that retirement has a delay of (\w+) and expires after (\w+)`, w.changeRetirement},
		{`the set-up changes so that a call waits (\d+) s`, w.changeWait},
		{`the set-up changes so that ` + caller + ` is in the tenant ` + quoted, w.moveSubject},

		// Copies.
		{`cop(?:y|ies) (\d(?:(?:,| and) \d)*) (?:is|are) (started|killed|stopped with SIGTERM|frozen|thawed)(` + later + `)?`, w.changeCopies},
		{`copy (\d) serves again`, w.servesAgain},

		// The disk.
		{aimFault, w.arm},
		{`the work goes on until the fault strikes`, w.strike},
		{`the same holds for every later one`, w.sweepOn},
		{`the files? ` + quoted + ` (?:is|are) (backed up|put back|deleted|cut in half|written twice over|given a line of rubbish)`, w.changeFiles},

		// Requests.
		{caller + ` has started run ` + quoted + ` of task ` + quoted + ` on agent ` + quoted + terms, w.hasStarted},
		{caller + ` submits task ` + quoted + ` to agent ` + quoted + ` under key ` + quoted + terms + `(?: (\d+) times at once)?(?:, (.+))?`, w.submits},
		{caller + ` (cancels|has cancelled|pauses|has paused|resumes|has resumed) run ` + quoted, w.commands},
		{caller + ` (seals|has sealed) agent ` + quoted + `(?: because ` + quoted + `)?`, w.seals},
		{caller + ` (forks|has forked) agent ` + quoted + ` as ` + quoted + `(?: with thread ` + quoted + `)?`, w.forks},
		{caller + ` (answers|has answered) question ` + quoted + ` with ` + quoted, w.answers},
		{caller + ` (begins|has begun) thread ` + quoted + ` on agent ` + quoted, w.begins},
		{`run ` + quoted + ` is seen through, with each question answered and each unknown call resolved`, w.seeThrough},
		{caller + ` sends (GET|POST|DELETE) (/.*)`, w.sendsLine},
		{caller + ` sends:`, w.sendsText},
		{`(\d+) clients submit, cancel and seal at random while the server (` + crash + `), (\d+) times over`, w.crowdActs},

		// Replies.
		{`the reply is (\d+(?: or \d+)*)(?: ` + quoted + `)?`, w.replyIs},
		{`the reply has:`, w.replyHas},
		{`the reply (contains|lacks) ` + quoted, w.replySays},
		{`the repl(?:y|ies) (admits?|replays?|names?) run ` + quoted, w.repliesName},
		{`(all|\d+) of the replies (?:is|are) (\d+(?: or \d+)*)`, w.repliesAre},

		// State.
		{`run ` + quoted + ` (becomes|is still) (\w+(?: or \w+)*)(?: with output ` + quoted + `)?`, w.runBecomes},
		{`run ` + quoted + ` has:`, w.runHas},
		{`run ` + quoted + ` asks question ` + quoted, w.asks},
		{`run ` + quoted + ` has delegated run ` + quoted + ` to ` + quoted, w.hasDelegated},
		{`run ` + quoted + ` has counted every call`, w.countedEveryCall},
		{`run ` + quoted + ` has these findings:`, w.hasFindings},
		{`run ` + quoted + ` accounts for (\d+) (accepted|refused) findings?(?:, and lists at most (\d+))?`, w.accountsFor},
		{caller + ` sees (\d+) (?:(\w+) )?runs?`, w.seesRuns},
		{caller + ` sees agent ` + quoted + ` as (active|sealed)`, w.seesAgent},
		{`run ` + quoted + ` is deleted as soon as it may be`, w.deleteWhenFree},
		{`no answer has been taken back`, w.nothingTakenBack},
		{scan, w.noSecretIsLeft},
		{`the store holds ` + quoted + ` at most (\d+) times`, w.storedAtMost},

		// Events.
		{`the events of run ` + quoted + ` are read (as pages|as a stream)( from where the last read ended)?`, w.readEvents},
		{`the events read are the whole history of run ` + quoted, w.eventsAreWhole},
		{`the events of run ` + quoted + ` (show some text|spell its output)`, w.eventsSay},
		{`the events of run ` + quoted + ` show a result of tool ` + quoted, w.eventsShowResult},

		// The vault.
		{caller + ` (sets|has set) ` + secret + ` to ` + quoted + ifVersion, w.setsSecret},
		{caller + ` (deletes|has deleted) ` + secret + ifVersion, w.deletesSecret},
		{caller + ` (rotates|has rotated) the (tenant's|root) key under id ` + quoted, w.rotates},
		{caller + ` (shreds|has shredded) the vault of ` + quoted + `(?: because ` + quoted + `)?`, w.shreds},
		{`the reply is a (new|replayed) receipt`, w.replyIsReceipt},
		{`the tenant's first rotation, ` + quoted + `, has finished or begins afresh`, w.firstRotationIsWhole},
		{`the calls to ` + party + ofTask + ` had the credentials ` + quoted, w.credentialsAre},

		// MCP.
		{caller + ` calls (\w+) of ` + bound + ` with (\{.*\})(?: under key ` + quoted + `)?(?: and the header key ` + quoted + `)?` +
			`(?:, and (hangs up|the server is killed) when the model holds its call)?`, w.callsTool},
		{`the call returns run ` + quoted + `(?: as (\w+))?`, w.callReturns},
		{`the call is refused with ` + quoted, w.callIsRefused},
		{caller + ` recovers (?:nothing|` + quoted + `) from ` + bound, w.recovers},
		{caller + ` recovers ` + quoted + ` from agent ` + quoted + ` if it sees a run`, w.recoversIfAdmitted},
		{caller + ` is offered ` + quoted + ` by ` + bound, w.isOffered},
		{`agent ` + quoted + ` has policy ` + quoted, w.hasPolicy},
	}
}
