package interop

import (
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"
)

const screenRows, screenColumns = 50, 120

// escapeSequence matches a control sequence, with its parameters and final byte as
// groups, or a control string, or a short escape.
var escapeSequence = regexp.MustCompile(`^\x1b(?:\[([0-?]*)[ -/]*([@-~])|[\]P_][^\a\x1b]*(?:\a|\x1b\\)|[ -/]*[0-OQ-Z\\^` + "`" + `-~])`)

// A screen is as much of a terminal emulator as it takes to read what Grok draws.
type screen struct {
	keyboard io.Writer // takes the answers to a program's queries

	mu          sync.Mutex
	cells       [screenRows][screenColumns]rune
	row, column int
	pending     []byte // the start of a sequence or a character
}

func (s *screen) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	var text strings.Builder
	for _, row := range s.cells {
		if line := strings.TrimRight(strings.ReplaceAll(string(row[:]), "\x00", " "), " █"); line != "" {
			text.WriteString(line + "\n")
		}
	}
	return text.String()
}

func (s *screen) Write(data []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pending = append(s.pending, data...)
	for utf8.FullRune(s.pending) {
		r, size := utf8.DecodeRune(s.pending)
		if r != '\x1b' {
			s.put(r)
		} else if match := escapeSequence.FindSubmatch(s.pending); match != nil {
			s.control(string(match[1]), string(match[2]))
			size = len(match[0])
		} else {
			break
		}
		s.pending = s.pending[size:]
	}
	return len(data), nil
}

func (s *screen) put(r rune) {
	switch {
	case r == '\r':
		s.column = 0
	case r == '\n':
		s.row = min(s.row+1, screenRows-1)
	case r >= ' ' && s.column < screenColumns:
		s.cells[s.row][s.column] = r
		s.column++
	}
}

func (s *screen) control(parameters, final string) {
	position := func(text string, size int) int {
		n, _ := strconv.Atoi(text)
		return min(max(n, 1), size) - 1
	}
	switch {
	case final == "H":
		row, column, _ := strings.Cut(parameters, ";")
		s.row, s.column = position(row, screenRows), position(column, screenColumns)
	case final == "J" || parameters == "?1049":
		clear(s.cells[:])
	case final == "K":
		clear(s.cells[s.row][s.column:])
	case final == "c" && (parameters == "" || parameters == "0"):
		io.WriteString(s.keyboard, "\x1b[?62c")
	case final == "n" && parameters == "6":
		fmt.Fprintf(s.keyboard, "\x1b[%d;%dR", s.row+1, s.column+1)
	}
}
