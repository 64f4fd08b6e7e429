// Package template is the patterns of to_char, to_date, to_timestamp and to_number, with the
// English names and the punctuation of the C locale.
package template

import (
	"strings"
	"unicode/utf8"

	"lancegate/internal/sqlerr"
)

// maxLength bounds the memory that a template and its result take.
const maxLength = 1 << 20

func checkLength(template string) error {
	if len(template) > maxLength {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "a template cannot exceed %d bytes", maxLength)
	}
	return nil
}

// cutCharacter splits off the first character, if there is one.
func cutCharacter(text string) (character, rest string) {
	_, size := utf8.DecodeRuneInString(text)
	return text[:size], text[size:]
}

// cutLiteral splits off what a template has in place of a pattern: one character, or all in double quotes.
func cutLiteral(template string) (literal, rest string, isQuoted bool) {
	if template[0] != '"' {
		if strings.HasPrefix(template, `\"`) {
			template = template[1:]
		}
		literal, rest = cutCharacter(template)
		return literal, rest, false
	}
	var text strings.Builder
	for rest = template[1:]; rest != "" && rest[0] != '"'; rest = rest[1:] {
		if rest[0] == '\\' && len(rest) > 1 {
			rest = rest[1:]
		}
		text.WriteByte(rest[0])
	}
	return text.String(), strings.TrimPrefix(rest, `"`), true
}

func isDigit(c byte) bool { return c >= '0' && c <= '9' }

func isLetter(c byte) bool { return c|0x20 >= 'a' && c|0x20 <= 'z' }

func isSpace(c byte) bool { return c == ' ' || c >= '\t' && c <= '\r' }

func isPunctuation(c byte) bool { return c > ' ' && c < 0x7f && !isLetter(c) && !isDigit(c) }

// ordinal returns the suffix for a number that ends in some digits, in the letter case of the pattern TH.
func ordinal(digits []byte, pattern string) string {
	suffix, last := "th", len(digits)-1
	if n := digits[last] - '1'; n < 3 && (last == 0 || digits[last-1] != '1') {
		suffix = []string{"st", "nd", "rd"}[n]
	}
	return inCaseOf(pattern, suffix)
}

// inCaseOf returns a capitalised word in upper or lower case if the pattern is.
func inCaseOf(pattern, word string) string {
	switch pattern {
	case strings.ToUpper(pattern):
		return strings.ToUpper(word)
	case strings.ToLower(pattern):
		return strings.ToLower(word)
	}
	return word
}

var romanDigits = []struct {
	letters string
	worth   int64
}{{"M", 1000}, {"CM", 900}, {"D", 500}, {"CD", 400}, {"C", 100}, {"XC", 90}, {"L", 50}, {"XL", 40}, {"X", 10}, {"IX", 9}, {"V", 5}, {"IV", 4}, {"I", 1}}

const maxRoman = 3999

func roman(n int64) (numeral string) {
	for _, digit := range romanDigits {
		for ; n >= digit.worth; n -= digit.worth {
			numeral += digit.letters
		}
	}
	return numeral
}
