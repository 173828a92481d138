package secrets

import "strings"

// urlSpans returns the passwords in scheme://user:password@host, and in
// user:password@tcp(host), which Go's MySQL driver takes.
func urlSpans(line string) (spans []span) {
	if !strings.Contains(line, "@") {
		return nil
	}
	isURLByte := func(c byte) bool { return c > ' ' && !isQuote(c) }
	for start := 0; start < len(line); start++ {
		end := skip(line, start, isURLByte)
		at, isQuoted := start, isQuote(byteAt(line, start-1))
		for part := range strings.SplitSeq(line[start:end], "://") {
			if at > start || strings.Contains(part, "@tcp(") {
				if found, ok := userPassword(part); ok && (isQuoted || !hasOperator(part[:found.end])) {
					spans = append(spans, span{at + found.start, at + found.end})
				}
			}
			at += len(part) + len("://")
		}
		start = end
	}
	return spans
}

// hasOperator reports whether a shell would find a second command in unquoted text.
func hasOperator(text string) bool { return strings.ContainsAny(text, ";|&") }

// userPassword finds the password in what follows a URL's scheme. People leave
// "@" and "/" unescaped in both the user and the password.
func userPassword(url string) (_ span, ok bool) {
	user, rest, _ := strings.Cut(url, ":")
	end := strings.IndexByte(rest, '@')
	if end < 0 || strings.ContainsAny(user, "/?") {
		return span{}, false
	}
	host := rest[end:skip(rest, end, func(c byte) bool { return !isOneOf(c, "/?;|&,") })]
	end += strings.LastIndexByte(host, '@')
	password := rest[:end]
	afterPort := skip(password, 0, isDigit)
	isPort := afterPort > 0 && isOneOf(byteAt(password, afterPort), "/?,;")
	isImageTag := prefixOf(rest[end:], "@sha256:", "@sha512:") != ""
	if isPort || isImageTag || secretLength(password, certain) == 0 && !isWeakPassword(password) {
		return span{}, false
	}
	if at := codeStart(password); at >= 0 {
		end = at
	}
	return span{len(user) + 1, len(user) + 1 + end}, true
}

// isWeakPassword accepts a plain word or name. Elsewhere that might be a variable,
// but between "user:" and "@" it can only be the password.
func isWeakPassword(password string) bool {
	return len(password) >= 2 && all(password, isNameByte) && !isPlaceholder(password)
}
