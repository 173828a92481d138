package secrets

import (
	"strings"
	"testing"
)

// An opening that has no hint would never be searched for.
func TestEveryKeyOpeningHasAHint(t *testing.T) {
	for opening := range strings.SplitSeq(keyOpenings, "|") {
		if prefixOf(opening, keyHints...) == "" {
			t.Errorf("no hint starts %q", opening)
		}
	}
}
