package cli

import (
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// How often progress is shown. Lines start at this interval and thin out, so
// that the log of a day's run stays short.
const (
	barInterval     = 100 * time.Millisecond
	lineInterval    = 5 * time.Second
	maxLineInterval = 5 * time.Minute
)

// Progress says that done steps of total are done, and what the job is doing.
// A total of 0 is unknown. It is cheap enough to call at every step: a terminal
// gets a bar, and any other standard error an occasional line. The message
// after Ctrl-C repeats the last call.
func (r *Run) Progress(done, total int, format string, args ...any) {
	m := r.meter
	m.mu.Lock()
	defer m.mu.Unlock()
	m.done, m.total, m.format, m.args = done, total, format, args
	if now := time.Now(); now.After(m.due) {
		m.show(now)
	}
}

// A meter owns standard error. Failing to write there is no reason to stop.
type meter struct {
	mu         sync.Mutex
	w          io.Writer
	terminal   bool
	start, due time.Time
	bar        *progressbar.ProgressBar
	barTotal   int

	done, total int
	format      string
	args        []any
}

func newMeter(w io.Writer) *meter {
	m := &meter{w: w, start: time.Now()}
	if f, ok := w.(*os.File); ok && term.IsTerminal(int(f.Fd())) {
		m.terminal, m.due = true, m.start.Add(barInterval)
	} else {
		m.due = m.start.Add(lineInterval)
	}
	return m
}

func (m *meter) show(now time.Time) {
	if !m.terminal {
		elapsed := now.Sub(m.start)
		m.due = now.Add(min(max(lineInterval, elapsed/4), maxLineInterval))
		_, _ = fmt.Fprintf(m.w, "[%v] %s\n", elapsed.Round(time.Second), m.status())
		return
	}
	m.due = now.Add(barInterval)
	if m.bar == nil || m.barTotal != m.total {
		m.clear()
		limit := m.total
		if limit <= 0 {
			limit = -1 // a spinner
		}
		m.barTotal = m.total
		m.bar = progressbar.NewOptions(limit, progressbar.OptionSetWriter(m.w), progressbar.OptionShowCount(),
			progressbar.OptionSetWidth(20), progressbar.OptionSetPredictTime(false),
			progressbar.OptionSetSpinnerChangeInterval(0), progressbar.OptionClearOnFinish())
	}
	m.bar.Describe(fmt.Sprintf(m.format, m.args...))
	if m.total > 0 && m.done >= m.total {
		m.clear()
	} else {
		_ = m.bar.Set(m.done)
	}
}

func (m *meter) status() string {
	text := fmt.Sprintf(m.format, m.args...)
	if m.total > 0 {
		return fmt.Sprintf("%s (%d of %d)", text, m.done, m.total)
	} else if m.done > 0 {
		return fmt.Sprintf("%s (%d)", text, m.done)
	}
	return text
}

func (m *meter) clear() {
	if m.bar != nil {
		_ = m.bar.Clear()
		m.bar = nil
	}
}

func (m *meter) note(line string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.clear()
	_, _ = fmt.Fprintln(m.w, line)
}
