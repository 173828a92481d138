package interop

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"codex-grok-mcp/tests/internal/harness"
)

// BenchmarkLiveWait times a waiting call from the leader's first sign of the turn's
// end, as a tap sees it, to the caller having the result.
func BenchmarkLiveWait(b *testing.B) {
	s := newSupervisor(b, "")
	measureWaits(b, s, s.tap())
}

func measureWaits(b *testing.B, s *supervisor, tap *leaderTap) {
	var ended atomic.Pointer[time.Time]
	tap.intercept(func(frame string) string {
		isIdle := strings.Contains(frame, "queue/changed") && !strings.Contains(frame, "runningPromptId")
		if isIdle || strings.Contains(frame, "session_notification") && strings.Contains(frame, "turn_completed") {
			ended.CompareAndSwap(nil, new(time.Now()))
		}
		return frame
	})
	var sends, reads []float64
	for i := 0; b.Loop(); {
		for range 8 {
			i++
			id := fmt.Sprint("wait", i)
			_, release := s.hold(id)
			tool, arguments, times := "grok_send_to_session", letter("follow_up", id, "work", 60), &sends
			if i%2 == 0 {
				tool, arguments, times = "grok_sessions", harness.Object{"wait_seconds": 60}, &reads
			}
			waiting := s.start(tool, arguments)
			time.Sleep(300 * time.Millisecond) // for the call to be waiting
			ended.Store(nil)
			release()
			if r := <-waiting; !strings.Contains(r.text, "WORKING-"+id) || ended.Load() == nil {
				b.Fatalf("got %s", r.text)
			}
			*times = append(*times, s.server.LastArrival().Sub(*ended.Load()).Seconds()*1000)
		}
	}
	b.ReportMetric(0, "ns/op")
	for name, times := range map[string][]float64{"send": sends, "read": reads} {
		slices.Sort(times)
		b.ReportMetric(times[len(times)/2], name+"-median-ms")
		b.ReportMetric(times[len(times)-1], name+"-worst-ms")
	}
}

// BenchmarkLiveLongSession has a new server read every page of 1,000 real turns.
func BenchmarkLiveLongSession(b *testing.B) {
	const turns = 1000
	s := newSupervisor(b, "")
	for i := range turns {
		s.script(textStep(strings.Repeat("Some words of an answer. ", 12)))
		s.send(letter("follow_up", "", fmt.Sprint("turn ", i), 60), "answered")
	}
	b.Run("read", func(b *testing.B) {
		server, pages := s.Serve(harness.Options{}), 0
		for b.Loop() {
			messages := 0
			for cursor, more := "", true; more; more = cursor != "" {
				page := s.try(server, "grok_sessions", harness.Object{"cursor": cursor})
				cursor, messages, pages = page.NextCursor, messages+len(page.Messages), pages+1
			}
			if messages != 2*turns {
				b.Fatalf("read %d messages", messages)
			}
		}
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", server.Process().Pid))
		harness.Must(b, err)
		var kib float64
		_, peak, _ := strings.Cut(string(status), "VmHWM:")
		fmt.Sscan(peak, &kib)
		b.ReportMetric(kib/1024, "peak-MiB")
		b.ReportMetric(b.Elapsed().Seconds()*1000/float64(pages), "ms/page")
	})
	tap := s.tap()
	b.Run("wait", func(b *testing.B) { measureWaits(b, s, tap) })
}
