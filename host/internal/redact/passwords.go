package redact

import "strings"

const (
	maxUser      = 256
	maxAuthority = 4096 // some registries take a long signed token as the password
)

var (
	// inAuthority leaves out brackets and braces, so a mask or a template is no password.
	inAuthority = func() *class {
		c := newClass(digits + lowerCase + upperCase + "-._~%!$&()*+,;=:@^")
		for b := 0x80; b < len(c); b++ {
			c[b] = true
		}
		return c
	}()
	variableName = newClass(upperCase + digits + "_")
)

// A passwordFinder finds the password in scheme://user:password@host.
type passwordFinder struct {
	pos  int // where to look for "://" next
	read int // how much of the authority after it has been read
}

func (f *passwordFinder) scan(s string, final bool, found []span) ([]span, int) {
	for {
		k := strings.Index(s[f.pos:], "://")
		if k < 0 {
			f.pos = max(f.pos, len(s)-len(":/"))
			return found, len(s)
		}
		f.pos += k
		start := f.pos + len("://")
		end := inAuthority.skip(s, start+f.read, start+maxAuthority)
		password, ok := afterUser(s[:end], start)
		if !final && end == len(s) && (ok || end-start <= maxUser) {
			f.read = end - start
			return found, password
		}
		if at := password + strings.LastIndexByte(s[password:end], '@'); at > password && !isPlaceholder(s[password:at]) {
			found = append(found, span{password, at})
		}
		f.pos, f.read = start, 0
	}
}

// afterUser returns the offset after the colon that ends the user name at
// start, or len(s) and false.
func afterUser(s string, start int) (int, bool) {
	if k := strings.IndexByte(s[start:min(len(s), start+maxUser+1)], ':'); k >= 0 {
		return start + k + 1, true
	}
	return len(s), false
}

// isPlaceholder reports whether a password is one that code or a log has left out.
func isPlaceholder(password string) bool {
	if name, ok := strings.CutPrefix(password, "$"); ok && variableName.holdsAll(name) {
		return true
	}
	return password == "%s" || password == "%v" || strings.Trim(password, "*") == "" ||
		strings.HasPrefix(password, "%(") || strings.HasPrefix(password, "$(")
}

func (f *passwordFinder) cut(s string, found []span) []span {
	if f.read == 0 {
		return found
	}
	password, _ := afterUser(s, f.pos+len("://"))
	// After an @ the password is whole. Digits alone are more likely a port.
	if rest := s[password:]; len(rest) >= substantial && !strings.Contains(rest, "@") && !decimal.holdsAll(rest) {
		return append(found, span{password, len(s)})
	}
	return found
}

func (f *passwordFinder) shift(n int) { f.pos -= n }
