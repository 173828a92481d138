package ledger

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math"
	"os"
	"slices"
	"time"

	"codex-grok-mcp/ask/internal/model"
)

// A Summary adds up the calls of a period.
type Summary struct {
	Rows     []Row    `json:"rows"` // oldest first
	Total    Sum      `json:"total"`
	Warnings []string `json:"warnings,omitzero"`
}

// A Row adds up the calls of one kind to one model on one local day.
type Row struct {
	group
	Sum
}

type group struct {
	Day   string `json:"day"`
	Kind  string `json:"kind"`
	Model string `json:"model"`
}

// A Sum adds up tokens and cost, and counts the calls for which either is unknown.
type Sum struct {
	Calls  int `json:"calls"`
	Failed int `json:"failed_calls"`
	model.Usage
	CostUSD       *float64 `json:"cost_usd,omitzero"` // nil if no call reported one
	UnknownTokens int      `json:"calls_with_unknown_tokens"`
	UnknownCost   int      `json:"calls_with_unknown_cost"`
}

func (s *Sum) add(call Call) {
	s.Calls++
	if call.Failed {
		s.Failed++
	}
	if call.Usage == nil {
		s.UnknownTokens++
	} else {
		s.Usage.Add(*call.Usage)
	}
	if call.CostUSD == nil {
		s.UnknownCost++
		return
	}
	if s.CostUSD == nil {
		s.CostUSD = new(0.0)
	}
	// Rounding to the service's own unit keeps errors from building up.
	const ticksPerDollar = 1e10
	*s.CostUSD = math.Round((*s.CostUSD+*call.CostUSD)*ticksPerDollar) / ticksPerDollar
}

// Summarize adds up the calls that ended at since or later. Its memory grows with
// the number of rows, and not with the number of calls.
func Summarize(stateDir string, since time.Time) (Summary, error) {
	t := tally{since: since.Unix(), sums: map[group]*Sum{}}
	file, err := open(stateDir, os.O_RDONLY)
	if err == nil {
		defer file.Close()
		err = eachLine(file, t.add)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Summary{}, model.Fail(model.CodeStateUnwritable,
			"The ledger cannot be read. "+
				"Check that "+pathIn(stateDir)+" is a regular file of yours.")
	}
	return t.summary(), nil
}

// eachLine calls handle for each line that is not empty. A line over 64 KiB, which can
// only be damage, is passed in pieces.
func eachLine(r io.Reader, handle func(line []byte)) error {
	lines := bufio.NewReaderSize(r, 64<<10)
	for {
		line, _, err := lines.ReadLine()
		if err == io.EOF {
			return nil
		} else if err != nil {
			return err
		} else if len(line) > 0 {
			handle(line)
		}
	}
}

// A tally accumulates the ledger's lines into a Summary.
type tally struct {
	since          int64
	sums           map[group]*Sum
	total          Sum
	damaged, newer int // counts of the lines that were skipped
}

func (t *tally) add(line []byte) {
	var e entry
	switch err := json.Unmarshal(line, &e); {
	case e.Version > formatVersion:
		t.newer++
	case err != nil || e.Version != formatVersion:
		t.damaged++
	case e.Time >= t.since:
		day := time.Unix(e.Time, 0).Format(time.DateOnly)
		key := group{day, model.Word(e.Kind), model.Word(e.Model)}
		if t.sums[key] == nil {
			t.sums[key] = &Sum{}
		}
		t.sums[key].add(e.Call)
		t.total.add(e.Call)
	}
}

func (t *tally) summary() Summary {
	s := Summary{Rows: []Row{}, Total: t.total}
	for _, key := range slices.SortedFunc(maps.Keys(t.sums), compareGroups) {
		s.Rows = append(s.Rows, Row{key, *t.sums[key]})
	}
	if t.damaged > 0 {
		s.Warnings = append(s.Warnings,
			fmt.Sprintf("Damaged lines of the ledger are not counted: %d.", t.damaged))
	}
	if t.newer > 0 {
		s.Warnings = append(s.Warnings, fmt.Sprintf(
			"Calls that a newer version of this program recorded are not counted: %d. "+
				"Use that version.",
			t.newer))
	}
	return s
}

func compareGroups(a, b group) int {
	return slices.Compare([]string{a.Day, a.Kind, a.Model}, []string{b.Day, b.Kind, b.Model})
}
