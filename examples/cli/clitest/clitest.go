// Package clitest runs an example program inside a test.
package clitest

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ramus-phylo/ramus/examples/cli"
)

// An Outcome is what a run left.
type Outcome struct {
	Status         int
	Stdout, Stderr string
	Dir            string // the output folder
	tb             testing.TB
}

// Run runs p with empty standard input. Unless args hold "--out" and a folder,
// the results go to a temporary one.
func Run(tb testing.TB, p cli.Program, args ...string) Outcome {
	tb.Helper()
	return Pipe(tb, p, "", args...)
}

// Pipe is like [Run], with text on standard input.
func Pipe(tb testing.TB, p cli.Program, stdin string, args ...string) Outcome {
	tb.Helper()
	if !slices.Contains(args, "--out") {
		args = append(slices.Clone(args), "--out", filepath.Join(tb.TempDir(), "out"))
	}
	var stdout, stderr strings.Builder
	status := p.Run(tb.Context(), args, strings.NewReader(stdin), &stdout, &stderr)
	return Outcome{status, stdout.String(), stderr.String(), args[slices.Index(args, "--out")+1], tb}
}

// Want ends the test unless the run had the given exit status, and each phrase
// is in its standard output or standard error.
func (o Outcome) Want(status int, phrases ...string) Outcome {
	o.tb.Helper()
	text := o.Stdout + o.Stderr
	if o.Status != status || slices.ContainsFunc(phrases, func(s string) bool { return !strings.Contains(text, s) }) {
		o.tb.Fatalf("want status %d and %q, got status %d and:\n%s", status, phrases, o.Status, text)
	}
	return o
}

// Path returns the path of a result file.
func (o Outcome) Path(name string) string {
	return filepath.Join(o.Dir, filepath.FromSlash(name))
}

// File returns the text of a result file.
func (o Outcome) File(name string) string {
	o.tb.Helper()
	text, err := os.ReadFile(o.Path(name))
	if err != nil {
		o.tb.Fatal(err)
	}
	return string(text)
}

// Summary returns the keys of summary.json.
func (o Outcome) Summary() map[string]any {
	o.tb.Helper()
	var summary map[string]any
	if err := json.Unmarshal([]byte(o.File("summary.json")), &summary); err != nil {
		o.tb.Fatal(err)
	}
	return summary
}

// Number returns a number at the top level of summary.json.
func (o Outcome) Number(key string) float64 {
	o.tb.Helper()
	x, ok := o.Summary()[key].(float64)
	if !ok {
		o.tb.Fatalf("summary.json has no number %q:\n%s", key, o.File("summary.json"))
	}
	return x
}

// Input writes a temporary file and returns its path.
func Input(tb testing.TB, name, text string) string {
	tb.Helper()
	path := filepath.Join(tb.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
		tb.Fatal(err)
	}
	return path
}
