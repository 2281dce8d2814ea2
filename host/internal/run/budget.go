package run

import "math"

// Narrowed returns the lesser of each bound. A zero in other leaves b's as it is.
func (b Budget) Narrowed(other Budget) Budget {
	return Budget{lesser(b.ModelCalls, other.ModelCalls), lesser(b.ToolCalls, other.ToolCalls), lesser(b.Tokens, other.Tokens)}
}

func lesser[N int | int64](a, b N) N {
	if a == 0 || b == 0 {
		return max(a, b)
	}
	return min(a, b)
}

func (u Usage) plus(more Usage) Usage {
	return Usage{
		u.ModelCalls + more.ModelCalls, u.ToolCalls + more.ToolCalls,
		addTokens(u.InputTokens, more.InputTokens), addTokens(u.OutputTokens, more.OutputTokens),
	}
}

func (u Usage) tokens() int64 { return addTokens(u.InputTokens, u.OutputTokens) }

// addTokens stops at the top, since a service's count that wrapped round would refill the budget.
func addTokens(a, b int64) int64 { return a + min(b, math.MaxInt64-a) }

// unspent is what the run has neither used nor reserved for a child. Its
// Tokens mean nothing if the run's have no bound.
func (s *State) unspent() Budget {
	left := Budget{s.Budget.ModelCalls - s.ModelCalls, s.Budget.ToolCalls - s.ToolCalls, max(s.Budget.Tokens-s.tokens(), 0)}
	for _, c := range s.calls {
		left = Budget{left.ModelCalls - c.reserved.ModelCalls, left.ToolCalls - c.reserved.ToolCalls, left.Tokens - c.reserved.Tokens}
	}
	return left
}

// reserve returns one of n equal shares of what is unspent, within the child's
// own budget. It reports false if that would not pay for one model call.
func (s *State) reserve(n int, own Budget) (Budget, bool) {
	left := s.unspent()
	share := Budget{min(left.ModelCalls/n, own.ModelCalls), min(left.ToolCalls/n, own.ToolCalls), own.Tokens}
	if s.Budget.Tokens > 0 {
		if left.Tokens < int64(n) {
			return Budget{}, false
		}
		share.Tokens = lesser(left.Tokens/int64(n), own.Tokens)
	}
	return share, share.ModelCalls > 0
}

func (s *State) budgetSource(key string) string {
	if s.Parent != "" {
		return "that is its share of its parent's budget." + key + ", or its own agent's"
	}
	return "the agent's budget." + key + " sets that, or the request's"
}
