package sqlplan

import (
	"strings"

	"lancegate/internal/headroom"
	"lancegate/internal/sqlerr"
)

const (
	// maxTokens is about 200,000 rows of 20 columns in an INSERT.
	maxTokens = 8_000_000
	// At their peak the parser's trees take about so much for each token, and for each byte of a long constant.
	bytesPerToken, bytesPerByte = 400, 10
	// A text below countedBytes is too small to matter.
	countedBytes = 256 << 10
)

// reserveTrees refuses a text whose trees would not fit, since the parser's C code cannot be stopped. The caller always calls release.
func reserveTrees(text string) (release func(), _ error) {
	if len(text) < countedBytes {
		return func() {}, nil
	}
	tokens := countTokens(text)
	if tokens > maxTokens {
		return func() {}, sqlerr.New(sqlerr.ProgramLimitExceeded, "the text of a query can have at most %d words, numbers and signs", maxTokens).
			WithHint("Send the statements one by one, load rows with COPY, or pass a long list as an array.")
	}
	return headroom.Reserve(int64(tokens*bytesPerToken + len(text)*bytesPerByte))
}

// countTokens never counts fewer than PostgreSQL's scanner finds, which itself would take memory for each.
func countTokens(text string) (tokens int) {
	// afterEscapes is set if only blanks and comments have followed an E'' string, which the next one may continue.
	for afterEscapes := false; text != ""; {
		size, c := 1, text[0]
		switch {
		case strings.IndexByte(" \t\n\r\f\v", c) >= 0:
			text = text[1:]
			continue
		case strings.HasPrefix(text, "--") || strings.HasPrefix(text, "/*"):
			text, tokens = text[commentSize(text):], tokens+1
			continue
		case c == '\'' || c == '"':
			if size = 1 + sizeThrough(text[1:], text[:1]); afterEscapes && strings.Contains(text[:size], `\`) {
				return tokens + len(text)
			}
		case c|' ' == 'e' && strings.HasPrefix(text[1:], "'"):
			size = escapedSize(text)
		case c == '$':
			size = dollarSize(text)
		case isDigit(c):
			if size = spanOf(text, isDigit); strings.HasPrefix(text[size:], ".") && !strings.HasPrefix(text[size:], "..") {
				size += 1 + spanOf(text[size+1:], isDigit)
			}
		case isLetter(c):
			size = spanOf(text, func(c byte) bool { return isLetter(c) || isDigit(c) || c == '$' })
		}
		afterEscapes = c|' ' == 'e' && text[size-1] == '\'' || afterEscapes && c == '\''
		text, tokens = text[size:], tokens+1
	}
	return tokens
}

func isDigit(c byte) bool { return c-'0' <= 9 }

func isLetter(c byte) bool { return c|' '-'a' < 26 || c == '_' || c >= 0x80 }

func spanOf(text string, holds func(byte) bool) (size int) {
	for size < len(text) && holds(text[size]) {
		size++
	}
	return size
}

// sizeThrough takes all of a text that lacks the end.
func sizeThrough(text, end string) int {
	_, rest, _ := strings.Cut(text, end)
	return len(text) - len(rest)
}

func commentSize(text string) int {
	if text[0] == '-' {
		return spanOf(text, func(c byte) bool { return c != '\n' && c != '\r' })
	}
	at := 2
	for depth := 1; depth > 0 && at < len(text); at++ {
		if strings.HasPrefix(text[at:], "/*") {
			depth, at = depth+1, at+1
		} else if strings.HasPrefix(text[at:], "*/") {
			depth, at = depth-1, at+1
		}
	}
	return at
}

func escapedSize(text string) int {
	for at := 2; at < len(text); at++ {
		if text[at] == '\\' || strings.HasPrefix(text[at:], "''") {
			at++
		} else if text[at] == '\'' {
			return at + 1
		}
	}
	return len(text)
}

// dollarSize is 1 unless the text starts with a string in dollar quotes.
func dollarSize(text string) int {
	tag := 1 + spanOf(text[1:], func(c byte) bool { return isLetter(c) || isDigit(c) })
	if !strings.HasPrefix(text[tag:], "$") || isDigit(text[1]) {
		return 1
	}
	return tag + 1 + sizeThrough(text[tag+1:], text[:tag+1])
}
