package cli_test

import (
	"context"
	"errors"
	"io"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
	"github.com/ramus-phylo/ramus/examples/cli"
	"github.com/ramus-phylo/ramus/examples/cli/clitest"
	"github.com/ramus-phylo/ramus/seq"
	"github.com/spf13/pflag"
)

// doing returns a program without flags or arguments of its own.
func doing(job cli.Job) cli.Program {
	return cli.Program{
		Name: "toy", Outputs: []string{"a.txt", "b.txt", "rows.tsv", "plot.svg", "parts/"},
		Setup: func(*pflag.FlagSet) cli.Job { return job },
	}
}

// lister reports the families of its inputs.
var lister = cli.Program{
	Name: "list", About: "List families.\nIn order.", Example: "list --level 2 x.fa", Inputs: "FILE|DIR...", Sequences: true,
	Demo:      []string{"--level", "9", "--mode", "slow", "demo"},
	DemoFiles: fstest.MapFS{"demo/one.fa": {Data: []byte(">a\nMKVLE\n")}},
	Setup: func(flags *pflag.FlagSet) cli.Job {
		level := flags.Int("level", 1, "")
		mode := cli.Choice(flags, "mode", "", "fast", "slow")
		return func(_ context.Context, r *cli.Run) error {
			families, err := r.ReadFamilies(r.Args...)
			if err != nil {
				return err
			}
			for _, f := range families {
				r.Printf("%s ", f.Name)
			}
			r.Printf("%d %s\n", *level, *mode)
			r.Summary(cli.Results{"families": len(families), "odd": []float64{math.NaN(), 1}})
			_, err = r.Alphabet(nil, families...)
			return err
		}
	},
}

func TestCommandLine(t *testing.T) {
	fasta := clitest.Input(t, "x.fa", ">a\nACGT\n")
	dir := filepath.Dir(fasta)
	write(t, filepath.Join(dir, "README"), "notes")
	for _, c := range []struct {
		args   []string
		status int
		want   string
	}{
		{[]string{"--level", "2", fasta, "--mode=SLOW", "-"}, 0, "x stdin 2 slow"},
		{[]string{dir}, 0, "no sequences in " + dir},
		{[]string{fasta}, 0, "look like dna"},
		{[]string{"--demo", "--level", "3"}, 0, "one 3 slow"},
		{[]string{"--help"}, 0, "list --level 2 x.fa"},
		{[]string{"--level", "2"}, 2, "no input"},
		{[]string{"--demo", fasta}, 2, "its own input"},
		{[]string{"--mode", "x", fasta}, 2, "fast, slow"},
		{[]string{"--height", fasta}, 2, "list --help"},
		{[]string{"--seed", "-1", fasta}, 2, "whole number"},
		{[]string{"--threads", "-1", fasta}, 2, "negative"},
		{[]string{"--alphabet", "klingon", fasta}, 2, "klingon"},
		{[]string{"--format", "phylip", fasta}, 1, "x.fa"},
		{[]string{"-", "-"}, 2, "only once"},
		{[]string{"absent.fa"}, 1, "absent.fa"},
	} {
		clitest.Pipe(t, lister, ">b\nAC\n", c.args...).Want(c.status, c.want)
	}
	var help strings.Builder
	if status := lister.Run(t.Context(), nil, nil, &help, io.Discard); status != 2 || !strings.Contains(help.String(), "--alphabet") {
		t.Errorf("no arguments gave status %d and %q", status, &help)
	}
}

func TestSubcommands(t *testing.T) {
	toy := doing(func(_ context.Context, r *cli.Run) error { r.Printf("toy ran"); return nil })
	p := cli.Program{Name: "both", Example: "both toy", Commands: []cli.Program{toy, lister}}
	clitest.Run(t, p, "--level", "4", "list", "--demo").Want(0, "one 4")
	clitest.Run(t, p, "--demo").Want(0, "one 9")
	clitest.Run(t, p, "toy", "--level", "4").Want(2, "both toy --help")
	clitest.Run(t, p, "other").Want(2, "toy, list")
	clitest.Run(t, p, "--help").Want(0, "List families.")
	clitest.Run(t, p, "list", "-h").Want(0, "--level")
	p.Default = "toy"
	clitest.Run(t, p, "--seed", "1").Want(0, "toy ran")
	clitest.Run(t, p, "lsit").Want(2, `"lsit"`)
}

func TestSummary(t *testing.T) {
	got := clitest.Run(t, lister, "--demo", "--seed", "9007199254740993", "--threads", "3").Want(0).Summary()
	want := map[string]any{
		"program": "list", "version": cli.Version(), "seed": "9007199254740993", "interrupted": false,
		"inputs": []any{"demo"}, "alphabet": "protein", "families": 1.0, "odd": []any{nil, 1.0},
		"settings": map[string]any{"level": 9.0, "mode": "slow", "alphabet": "", "format": "", "demo": true, "threads": 3.0},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	drawn := func() float64 { return clitest.Run(t, lister, "--demo").Want(0, "(seed ").Number("seed") }
	if a, b, c := drawn(), drawn(), drawn(); a == b && b == c {
		t.Errorf("the seed is always %v", a)
	}
}

func TestSingleInputs(t *testing.T) {
	p := doing(func(_ context.Context, r *cli.Run) error {
		_, familyErr := r.ReadFamily(r.Args[0])
		_, alignmentErr := r.ReadAlignment(r.Args[0])
		_, alphabetErr := r.Alphabet(seq.DNA)
		return errors.Join(familyErr, alignmentErr, alphabetErr)
	})
	p.Inputs, p.Sequences = "FILE", true
	const record = "# STOCKHOLM 1.0\na AC\n//\n"
	one := clitest.Input(t, "one.sto", record)
	clitest.Run(t, p, one).Want(0)
	clitest.Run(t, p, one, one).Want(2, "give one FILE")
	clitest.Run(t, p, one, "--alphabet", "protein").Want(2, "the model is for dna")
	clitest.Run(t, p, clitest.Input(t, "two.sto", record+record)).Want(1, "more than one family", "more than one alignment")
}

func TestInterruptWhileWaitingForInput(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	stdin, keyboard := io.Pipe()
	defer func() { _ = keyboard.Close() }()
	go func() {
		_, _ = io.WriteString(keyboard, ">a\n")
		cancel()
	}()
	out := filepath.Join(t.TempDir(), "out")
	if status := lister.Run(ctx, []string{"-", "--out", out}, stdin, io.Discard, io.Discard); status != 130 {
		t.Errorf("status %d", status)
	}
	if _, err := os.Stat(out); err == nil {
		t.Error("an empty output folder was left")
	}
}

func TestHelpListsEveryChoice(t *testing.T) {
	for usage, want := range map[string]string{
		"how to run":                  "--mode fast|slow   how to run (default fast)",
		"run in `MODE`":               "--mode MODE   run in MODE: fast, slow (default fast)",
		"run in `MODE`; slow is safe": "--mode MODE   run in MODE: fast, slow; slow is safe (default fast)",
	} {
		flags := pflag.NewFlagSet("", pflag.ContinueOnError)
		cli.Choice(flags, "mode", usage, "fast", "slow")
		if got := strings.TrimSpace(flags.FlagUsages()); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
