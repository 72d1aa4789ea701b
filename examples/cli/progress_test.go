package cli

import (
	"strings"
	"testing"
	"time"
)

func TestProgress(t *testing.T) {
	for terminal, want := range map[bool]string{false: "] pairs: 7 (3 of 8)\nnote\n", true: "(3/8)"} {
		var out strings.Builder
		r := &Run{meter: &meter{w: &out, terminal: terminal, start: time.Now(), due: time.Now().Add(time.Hour)}}
		r.Progress(1, 8, "too soon")
		r.meter.due = time.Time{}
		r.Progress(3, 8, "pairs: %d", 7)
		r.Notef("note")
		if got := out.String(); !strings.Contains(got, want) || strings.Contains(got, "too soon") || strings.Contains(got, "\r") != terminal {
			t.Errorf("terminal %v: %q", terminal, got)
		}
	}
}
