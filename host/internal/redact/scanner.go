package redact

// A finder looks for one kind of secret in a text that may still grow.
type finder interface {
	// scan goes on through s, which extends the text of the last call, and adds
	// to found. Unless s is final, it stops where more text could change the
	// outcome. It returns the offset before which it will mask nothing more.
	scan(s string, final bool, found []span) (_ []span, settled int)
	// cut adds what looks like a secret that the end of s has cut short.
	cut(s string, found []span) []span
	// shift moves all offsets back, after n bytes have left the start of the text.
	shift(n int)
}

// lookBehind is the most that a finder reads before the offset that it has settled.
const lookBehind = maxUser + len("://:")

// A scanner runs a set of finders over one text.
type scanner struct {
	finders []finder
	found   []span // in no order

	secrets   secretFinder
	keys      keyFinder
	passwords passwordFinder
	blocks    blockFinder
}

// reset readies the scanner for a new text, and keeps its working memory.
func (sc *scanner) reset(known *dictionary, shapes bool) {
	sc.finders, sc.found = sc.finders[:0], nil
	if known != nil {
		sc.secrets.reset(known)
		sc.finders = append(sc.finders, &sc.secrets)
	}
	if shapes {
		sc.keys, sc.passwords, sc.blocks = keyFinder{}, passwordFinder{}, blockFinder{}
		sc.finders = append(sc.finders, &sc.keys, &sc.passwords, &sc.blocks)
	}
}

// scan returns the offset up to which all finders have settled.
func (sc *scanner) scan(s string, final bool) int {
	settled := len(s)
	for _, f := range sc.finders {
		var upTo int
		sc.found, upTo = f.scan(s, final, sc.found)
		settled = min(settled, upTo)
	}
	return settled
}

func (sc *scanner) cut(s string) {
	for _, f := range sc.finders {
		sc.found = f.cut(s, sc.found)
	}
}

func (sc *scanner) shift(n int) {
	for _, f := range sc.finders {
		f.shift(n)
	}
	for i, sp := range sc.found {
		sc.found[i] = span{sp.start - n, sp.end - n}
	}
}
