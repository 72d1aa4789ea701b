package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// errNoData skips a job instead of failing it.
var errNoData = errors.New("no data")

// A bench gives a job its data and programs, and measures them.
type bench struct {
	ctx     context.Context
	out     io.Writer
	dataDir string
	rounds  int               // from --rounds, or 0
	temp    string            // removed at the end
	built   map[string]string // paths, by example and tags
	skipped []string
}

func (b *bench) printf(format string, args ...any) {
	_, _ = fmt.Fprintf(b.out, format, args...)
}

// skip notes something that was not run, for the end of the report.
func (b *bench) skip(what string) {
	if !slices.Contains(b.skipped, what) {
		b.skipped = append(b.skipped, what)
	}
}

// data returns the absolute path of a data set, such as "pfam/train.sto.gz". A
// job that returns the error for a missing one is listed as skipped.
func (b *bench) data(name string) (string, error) {
	path := filepath.Join(b.dataDir, filepath.FromSlash(name))
	if _, err := os.Stat(path); err != nil || b.dataDir == "" {
		return "", fmt.Errorf("%w: --data holds no %s", errNoData, name)
	}
	return filepath.Abs(path)
}

// peer returns the path of the first of a program's names that is on the PATH.
// If none is, the program is listed as skipped.
func (b *bench) peer(names ...string) (path string, found bool) {
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path, true
		}
	}
	b.skip(strings.Join(names, " or ") + " (not on the PATH)")
	return "", false
}

// build compiles an example program with the given build tags, once, and
// returns its path.
func (b *bench) build(example string, tags ...string) (string, error) {
	key := strings.Join(append([]string{example}, tags...), "-")
	if path, ok := b.built[key]; ok {
		return path, nil
	}
	path := filepath.Join(b.temp, key+".exe") // Windows needs the suffix
	cmd := exec.CommandContext(b.ctx, "go", "build", "-tags", strings.Join(tags, ","), "-o", path,
		"github.com/ramus-phylo/ramus/examples/"+example)
	if text, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building %s: %w\n%s", key, err, text)
	}
	b.built[key] = path
	return path, nil
}

// scratch returns a new empty folder, for a job's own files.
func (b *bench) scratch() (string, error) {
	return os.MkdirTemp(b.temp, "run-")
}
