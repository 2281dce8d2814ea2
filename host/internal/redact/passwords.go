package redact

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	maxUser      = 256
	maxAuthority = 4096 // some registries take a long signed token as the password

	// separators are legal in a password, but also divide a URL from the text after it.
	separators = ",;&()"
)

var (
	// inAuthority leaves out brackets and braces, so a mask or a template is no password.
	inAuthority  = newClass(digits + lowerCase + upperCase + "-._~%!$&()*+,;=:@^")
	variableName = newClass(upperCase + digits + "_")
	endsSentence = newClass(".!*")
)

// A passwordFinder finds the password in scheme://user:password@host.
//
// A mask cuts an authority short. For a second pass to change nothing, what has
// no password must have none wherever it is cut.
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
		end := authorityEnd(s, start+f.read, start+maxAuthority, final)
		password, ok := afterUser(s[:end], start)
		possible := ok && !runsIntoText(s[start:password-1], s[password:end])
		open := !utf8.FullRuneInString(s[end:]) || len(s)-end < len(Mask) && strings.HasPrefix(Mask, s[end:])
		if !final && open && (possible || !ok && end-start <= maxUser) {
			f.read = end - start
			return found, password
		}
		if possible {
			if n := passwordLength(s[password:end], strings.HasPrefix(s[end:], Mask)); n > 0 {
				found = append(found, span{password, password + n})
			}
		}
		f.pos, f.read = start, 0
	}
}

// authorityEnd returns the first offset from i on that is past the authority or
// the limit. Unless s is final, it stops before an unfinished character.
func authorityEnd(s string, i, limit int, final bool) int {
	for {
		i = inAuthority.skip(s, i, limit)
		if i >= min(limit, len(s)) || s[i] < utf8.RuneSelf || !final && !utf8.FullRuneInString(s[i:]) {
			return i
		}
		r, size := utf8.DecodeRuneInString(s[i:])
		// Keyboards offer § and ¿, so passwords have them.
		if unicode.IsSpace(r) || r == '«' || r == '»' || r > unicode.MaxLatin1 && unicode.IsPunct(r) {
			return i
		}
		i += size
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

// runsIntoText reports whether user:rest is really a host and then other text,
// such as more fields of a CSV row. Once true, it stays so as rest grows.
func runsIntoText(user, rest string) bool {
	if strings.ContainsAny(user, ",&()") || strings.IndexFunc(user, needsNoSpace) > 0 {
		return true
	}
	// One semicolon may follow a Windows domain, as in smb://CORP;user:password@host.
	if domain, name, ok := strings.Cut(user, ";"); ok {
		if password, _, _ := strings.Cut(rest, "@"); isHost(domain) || strings.Contains(name, ";") || strings.Contains(password, ";") {
			return true
		}
	}
	n := portLength(rest)
	next, size := utf8.DecodeRuneInString(rest[endsSentence.skip(rest, n, n+4):])
	return user != "" && n > 0 && size > 0 && (strings.ContainsRune(separators+":", next) || needsNoSpace(next))
}

// needsNoSpace reports whether r may follow a URL directly: it is a symbol, or
// of a script such as Chinese or Thai.
func needsNoSpace(r rune) bool { return r >= 0x2000 || unicode.Is(unicode.Thai, r) }

// isHost reports whether s is more likely a host than a part of a name or password.
func isHost(s string) bool { return s == "localhost" || strings.ContainsAny(s, ".:") }

// portLength returns the length of the port, or the variable for one, that starts s.
func portLength(s string) int {
	if strings.HasPrefix(s, "$") {
		if n := variableName.skip(s, 1, 64); strings.HasSuffix(s[:n], "PORT") {
			return n
		}
	}
	if n := decimal.skip(s, 0, 6); 2 <= n && n <= 5 {
		return n
	}
	return 0
}

// passwordLength returns the length of the password that starts rest, or 0. The
// password runs to the last @, unless an earlier one has a host and a separator after it.
func passwordLength(rest string, beforeMask bool) int {
	at := strings.IndexByte(rest, '@')
	if at < 0 {
		return 0
	}
	for {
		host, _, more := strings.Cut(rest[at+1:], "@")
		k := strings.IndexFunc(host, func(r rune) bool { return strings.ContainsRune(separators, r) || needsNoSpace(r) })
		if !more || k > 0 && isHost(host[:k]) {
			break
		}
		at += 1 + len(host)
	}
	// An image is pinned as docker://name:tag@sha256:digest.
	const digest = "sha256:"
	password, host := rest[:at], rest[at+1:]
	if isPlaceholder(password) || isTag(password) && (strings.HasPrefix(host, digest) || beforeMask && strings.HasPrefix(digest, host)) {
		return 0
	}
	return at
}

// isTag reports whether s is "latest" or a version, such as 22, v1.2 or 3.12-slim.
func isTag(s string) bool {
	version := strings.TrimPrefix(s, "v")
	n := decimal.skip(version, 0, len(version))
	return s == "latest" || n > 0 && (n == len(version) || version[n] == '.' || version[n] == '-') && !strings.Contains(s, "@")
}

// isPlaceholder reports whether a password is one that code or a log has left out.
// Go's URL.Redacted writes xxxxx.
func isPlaceholder(password string) bool {
	if name, ok := strings.CutPrefix(password, "$"); ok && variableName.holdsAll(name) {
		return true
	}
	return password == "%s" || password == "%v" || password == "xxxxx" || strings.Trim(password, "*") == "" ||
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
