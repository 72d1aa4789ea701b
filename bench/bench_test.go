package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

// TestMain lets the test binary stand in for a measured program.
func TestMain(m *testing.M) {
	switch os.Getenv("BENCH_TEST_CHILD") {
	case "":
		os.Exit(m.Run())
	case "large":
		block := make([]byte, 80<<20)
		for i := 0; i < len(block); i += 4096 {
			block[i] = 1
		}
		fmt.Println("touched", len(block))
	case "broken":
		fmt.Println("out of cheese")
		os.Exit(3)
	}
}

func child(t *testing.T, kind string) command {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	return command{label: kind, args: []string{self}, env: []string{"BENCH_TEST_CHILD=" + kind}, files: map[string]string{"x.json": "[7]"}}
}

func TestMeasure(t *testing.T) {
	b := &bench{ctx: t.Context(), temp: t.TempDir()}
	results, err := b.race(2, child(t, "small"), child(t, "large"))
	if err != nil {
		t.Fatal(err)
	}
	small, large := results[0], results[1]
	if !strings.Contains(large.output, "touched") || large.wall <= 0 || small.dir == large.dir {
		t.Errorf("results: %+v", results)
	}
	if runtime.GOOS != "windows" && (large.peakMB < small.peakMB+50 || large.peakMB > 1000 || large.cpu <= 0) {
		t.Errorf("80 MiB took %.0f MB, and nothing %.0f MB", large.peakMB, small.peakMB)
	}
	if got, err := readJSON[[]int](small, "x.json"); err != nil || got[0] != 7 {
		t.Errorf("read %v, %v", got, err)
	}
	if _, err := b.run(child(t, "broken")); err == nil || !strings.Contains(err.Error(), "out of cheese") {
		t.Errorf("a failure gave %v", err)
	}
}

func TestReport(t *testing.T) {
	data := t.TempDir()
	if err := os.WriteFile(filepath.Join(data, "here.fa"), nil, 0o666); err != nil {
		t.Fatal(err)
	}
	jobs := []job{
		{"broken", "", func(*bench) error { return errors.New("no luck") }},
		{"unbuilt", "", func(b *bench) error { _, err := b.build("absent", "purego"); return err }},
		{"dataless", "", func(b *bench) error { _, err := b.data("absent.fa"); return err }},
		{"whole", "", func(b *bench) error {
			if path, found := b.peer("ramus-absent-peer"); found {
				t.Errorf("found %s", path)
			}
			b.compare("set", result{label: "ramus", cpu: 2, wall: 1}, result{label: "peer", cpu: 5, wall: 300, peakMB: 12, note: "worse"})
			path, err := b.data("here.fa")
			if path != filepath.Join(data, "here.fa") {
				t.Errorf("the data set is at %q", path)
			}
			return err
		}},
	}
	for _, c := range []struct {
		names  []string
		status int
		want   []string
	}{
		{[]string{"whole", "dataless"}, 0, []string{"peer 5.00 300 12 2.50 300 worse", "ramus-absent-peer (not on the PATH)", "holds no absent.fa"}},
		{nil, 1, []string{"broken: no luck", "building absent-purego", "== whole"}},
		{[]string{"other"}, 2, []string{`no job "other"`}},
	} {
		var out strings.Builder
		status := run(t.Context(), jobs, append(c.names, "--data", data), &out, &out)
		text := strings.Join(strings.Fields(out.String()), " ")
		for _, want := range c.want {
			if status != c.status || !strings.Contains(text, want) {
				t.Errorf("%q: want status %d and %q, got %d:\n%s", c.names, c.status, want, status, &out)
			}
		}
	}
}
