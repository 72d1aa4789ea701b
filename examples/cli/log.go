package cli

import (
	"bytes"
	"errors"
	"os"
	"time"
)

// A log's lines reach the disk when this much time or text has gathered.
const (
	logInterval = time.Second
	logBuffer   = 256 << 10
)

// A Log is a result file that can be read while it grows. Only whole lines
// reach the disk.
type Log struct {
	run     *Run
	name    string
	size    int64 // of what is on the disk, or was at the resumed checkpoint
	pending []byte
	since   time.Time // of the last flush, or of the opening
}

// Log starts the growing result file name. In a resumed run it continues from
// where it stood at the checkpoint.
func (r *Run) Log(name string) *Log {
	r.mu.Lock()
	defer r.mu.Unlock()
	l := &Log{run: r, name: name, size: r.resumed.Logs[name], since: time.Now()}
	if !r.folder.mayWrite(name) {
		_ = r.fail(name, errUndeclared)
	}
	r.logs = append(r.logs, l)
	return l
}

// Empty reports whether the log still needs its header.
func (l *Log) Empty() bool { return l.size == 0 && len(l.pending) == 0 }

// Write adds text to the log. An error also fails the run.
func (l *Log) Write(p []byte) (int, error) {
	r := l.run
	r.mu.Lock()
	defer r.mu.Unlock()
	l.pending = append(l.pending, p...)
	due := len(l.pending) >= logBuffer || time.Since(l.since) >= logInterval
	if r.writeErr == nil && due && bytes.IndexByte(p, '\n') >= 0 {
		_ = r.fail(l.name, l.flush())
	}
	if r.writeErr != nil {
		return 0, r.writeErr
	}
	return len(p), nil
}

// flush writes the pending whole lines, all or none.
func (l *Log) flush() error { return l.store(false) }

func (l *Log) store(durable bool) error {
	f := l.run.folder
	if err := l.run.claim(); err != nil {
		return err
	}
	if err := f.own(l.name); err != nil {
		return err
	}
	file, err := os.OpenFile(f.path(l.name), os.O_WRONLY|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	n := bytes.LastIndexByte(l.pending, '\n') + 1
	if _, err = file.WriteAt(l.pending[:n], l.size); err == nil {
		l.size += int64(n)
		l.pending = l.pending[:copy(l.pending, l.pending[n:])]
	}
	// This drops a torn line, or the lines that followed a resumed checkpoint.
	err = errors.Join(err, file.Truncate(l.size))
	if err == nil && durable {
		err = file.Sync()
	}
	l.since = time.Now()
	return errors.Join(err, file.Close())
}
