// Package testenv tells tests where the optional data sets are and whether the
// long statistical checks were asked for.
package testenv

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
)

// Data returns the path of a real data set, such as "pfam/train.sto.gz", and
// skips the test if it is absent. The data folder is $RAMUS_DATA, or else
// shared/data beside the checkout.
func Data(tb testing.TB, name string) string {
	tb.Helper()
	dir := os.Getenv("RAMUS_DATA")
	if dir == "" {
		dir = filepath.Join(filepath.Dir(moduleRoot(tb)), "shared", "data")
	}
	path := filepath.Join(dir, filepath.FromSlash(name))
	if _, err := os.Stat(path); err != nil {
		tb.Skipf("data set %s is absent", name)
	}
	return path
}

// Long skips the test unless $RAMUS_LONG is set.
func Long(tb testing.TB) {
	tb.Helper()
	if os.Getenv("RAMUS_LONG") == "" {
		tb.Skip("a long test: set RAMUS_LONG=1 to run it")
	}
}

// JSON decodes a file of expected values.
func JSON[T any](tb testing.TB, path string) T {
	tb.Helper()
	var v T
	text, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(text, &v)
	}
	if err != nil {
		tb.Fatal(err)
	}
	return v
}

func moduleRoot(tb testing.TB) string {
	tb.Helper()
	dir, err := os.Getwd()
	if err != nil {
		tb.Fatal(err)
	}
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			break
		}
	}
	return dir
}
