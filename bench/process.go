package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// A command is one run of a program. It starts in a new folder, so its inputs
// need absolute paths and its outputs relative ones.
type command struct {
	label string            // its row in a table
	args  []string          // the program, then its arguments
	env   []string          // KEY=value, added to the environment
	files map[string]string // text to put in the folder first, by name
}

// A result is what a command cost, whole process, and what it left.
type result struct {
	label     string
	cpu, wall float64 // seconds; cpu is user plus system, waited-for children included
	peakMB    float64 // resident memory; 0 where the system does not say
	dir       string  // where it ran
	output    string  // standard output and standard error
	note      string  // set by the job, such as an accuracy, for the last column of a table
}

// run runs a command once.
func (b *bench) run(c command) (result, error) {
	dir, err := b.scratch()
	if err != nil {
		return result{}, err
	}
	for name, text := range c.files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o666); err != nil {
			return result{}, err
		}
	}
	cmd := exec.CommandContext(b.ctx, c.args[0], c.args[1:]...)
	cmd.Dir = dir
	cmd.Env = append(cmd.Environ(), c.env...)
	cmd.WaitDelay = time.Second
	resetPeak()
	start := time.Now()
	text, err := cmd.CombinedOutput()
	wall := time.Since(start)
	if err != nil {
		return result{}, fmt.Errorf("%s: %w\n%s", strings.Join(c.args, " "), err, text[max(0, len(text)-2000):])
	}
	state := cmd.ProcessState
	return result{
		label: c.label, dir: dir, output: string(text),
		cpu: (state.UserTime() + state.SystemTime()).Seconds(), wall: wall.Seconds(), peakMB: peakBytes(state) / 1e6,
	}, nil
}

// race runs the commands in turn for some rounds, so that a slow spell of the
// machine hits them alike. It returns the run of each with the median CPU time.
func (b *bench) race(rounds int, commands ...command) ([]result, error) {
	runs := make([][]result, len(commands))
	for range max(1, cmp.Or(b.rounds, rounds)) {
		for i, c := range commands {
			r, err := b.run(c)
			if err != nil {
				return nil, err
			}
			runs[i] = append(runs[i], r)
		}
	}
	medians := make([]result, len(commands))
	for i, rs := range runs {
		slices.SortFunc(rs, func(x, y result) int { return cmp.Compare(x.cpu, y.cpu) })
		medians[i] = rs[(len(rs)-1)/2]
	}
	return medians, nil
}

// readJSON decodes a file that a run wrote, such as "tkftrain-out/summary.json".
func readJSON[T any](r result, name string) (T, error) {
	var value T
	text, err := os.ReadFile(filepath.Join(r.dir, filepath.FromSlash(name)))
	if err == nil {
		err = json.Unmarshal(text, &value)
	}
	return value, err
}
