// Cherries learns a rate matrix and indel rates from a database of alignments.
// Its commands count, merge and fit are [em.CountCherries],
// [em.MergeCherryCounts] and [em.FitCherries].
package main

import (
	"bytes"
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/pflag"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/em"
	"github.com/ramus-phylo/ramus/examples/cli"
	"github.com/ramus-phylo/ramus/seq"
)

//go:embed demo.sto.gz
var demo embed.FS

const countFile = "cherries.counts"

var program = cli.Program{
	Name:    "cherries",
	About:   "Learn a rate matrix and indel rates from a database of alignments.",
	Example: "cherries fit --test held-out/ alignments/\ncherries count --seed 1 --out a part-a/\ncherries count --seed 1 --out b part-b/\ncherries fit a b",
	Commands: []cli.Program{{
		Name: "fit", Inputs: "FILE|DIR|COUNTS...", Setup: setupFit, Sequences: true, Resumable: true,
		About:   "Fit a model to alignments, or to their counts.\nThe demo's families were simulated with WAG, lambda 0.0394, mu 0.04 and r 0.6.",
		Example: "cherries fit --test held-out/ alignments/\ncherries fit --method ancestors alignments/\ncherries fit --classes 10 --share-exchange --class-rates families.sto.gz",
		Outputs: []string{"model.json", "model.dat", "model.nex", "matrix.svg", countFile, "skipped.tsv"},
		Demo:    []string{"demo.sto.gz"}, DemoFiles: demo,
	}, {
		Name: "count", Inputs: "FILE|DIR...", Setup: setupCount, Sequences: true, Resumable: true,
		About:   "Count the cherries of some alignments.\nShards can be merged if they share a seed and the other settings.",
		Example: "cherries count --seed 1 --model round1/model.json --out shard7 part7/",
		Outputs: []string{countFile, "skipped.tsv"},
	}, {
		Name: "merge", Inputs: "COUNTS...", Setup: func(*pflag.FlagSet) cli.Job { return merge },
		About:   "Add up count files, or the folders that hold them.",
		Example: "cherries merge --out all shard*",
		Outputs: []string{countFile, "skipped.tsv"},
	}},
}

func main() { program.Main() }

// counting holds the flags that count and fit share.
type counting struct {
	em.CountOptions
	model, trees    string
	method, inserts *string
}

func (c *counting) declare(flags *pflag.FlagSet) {
	flags.StringVar(&c.model, "model", "", "estimate times with this matrix: a `NAME` such as WAG, FILE.dat or model.json (default: LG, or HKY85)")
	c.method = cli.Choice(flags, "method", "`HOW` to find cherries; ancestors is slowest and gives the best matrix", string(em.Neighbors), string(em.FastCherries), string(em.Ancestors))
	flags.IntVar(&c.Rates, "rates", 4, "give the sites `N` rate classes")
	flags.StringVar(&c.trees, "trees", "", "look in `DIR` for each family's tree, such as FAMILY.nwk (default: beside the alignment)")
	flags.BoolVar(&c.FitTimes, "fit-times", false, "take the pairs from a tree, but not their times")
	c.inserts = cli.Choice(flags, "inserts", "`WHAT` becomes of insert columns", "indels", "drop")
	flags.BoolVar(&c.SkipBad, "skip-bad", false, "report bad families and go on")
}

func (c *counting) options(r *cli.Run) (opt em.CountOptions, err error) {
	if opt = c.CountOptions; opt.Rates < 1 || opt.Rates > 64 {
		return opt, cli.Usagef("--rates must be from 1 to 64")
	}
	opt.Method, opt.DropInserts, opt.Seed, opt.Threads = em.CherryMethod(*c.method), *c.inserts == "drop", r.Seed, r.Threads
	opt.Progress = func(n int) { r.Progress(n, 0, "counting family %d", n) }
	opt.Checkpoint = func(counts *em.CherryCounts) error {
		var state bytes.Buffer
		if err := em.WriteCherryCounts(&state, counts); err != nil {
			return err
		}
		return r.Checkpoint(state.Bytes())
	}
	if opt.Alphabet, err = r.KnownAlphabet(""); err == nil && c.model != "" {
		opt.Model, err = readMatrix(r, c.model, opt.Alphabet)
	}
	if state := r.Resumed(); err == nil && state != nil {
		opt.Resume, err = em.ReadCherryCounts(bytes.NewReader(state))
	}
	return opt, err
}

func readMatrix(r *cli.Run, name string, a *seq.Alphabet) (*ctmc.Model, error) {
	if ctmc.IsModelFile(name) {
		return cli.Read(r, name, em.ReadMeanMatrix)
	}
	r.NoteInput(name)
	return ctmc.Named(name, a)
}

// list expands folders: to their alignments or, if they have none, their counts.
func list(r *cli.Run, trees string, paths ...string) (*em.FamilyFiles, error) {
	files := &em.FamilyFiles{TreeDir: trees, Read: r.ReadOptions, Open: r.Open}
	for _, path := range paths {
		inside, err := r.Files(path)
		if err != nil {
			if inside, _ = fs.Glob(os.DirFS(path), "*.counts"); inside == nil {
				return nil, err
			}
			for i, name := range inside {
				inside[i] = filepath.Join(path, name)
			}
		}
		files.Files = append(files.Files, inside...)
	}
	return files, files.Check()
}

func setupCount(flags *pflag.FlagSet) cli.Job {
	var c counting
	c.declare(flags)
	return func(ctx context.Context, r *cli.Run) error {
		opt, optErr := c.options(r)
		files, err := list(r, c.trees, r.Args...)
		if err := cmp.Or(optErr, err); err != nil {
			return err
		}
		counts, err := em.CountCherries(ctx, files.Families(), opt)
		if err == nil { // a part of a shard must not pass for the whole
			reportCounts(r, counts, opt.Alphabet == nil && opt.Model == nil)
		}
		return advise(err)
	}
}

func merge(_ context.Context, r *cli.Run) error {
	files, err := list(r, "", r.Args...)
	if err != nil {
		return err
	}
	counts, err := files.Counts()
	if err == nil {
		reportCounts(r, counts, false)
	}
	return err
}

func advise(err error) error {
	if errors.Is(err, em.ErrBadFamily) && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w (--skip-bad goes on without such families)", err)
	}
	return err
}

func reportCounts(r *cli.Run, c *em.CherryCounts, guessed bool) {
	r.NoteAlphabet(c.Alphabet, guessed)
	r.Write(countFile, func(w io.Writer) error { return em.WriteCherryCounts(w, c) })
	t, inserts := c.Totals(), map[bool]string{false: "counted as indels", true: "dropped"}[c.Settings.DropInserts]
	r.Summary(cli.Results{
		"families": len(c.Families), "pairs": t.Pairs, "families_with_trees": t.FromTrees, "unpaired_families": t.Unpaired,
		"repeated_families": t.Copies, "skipped_families": len(c.Skipped), "lone_pairs": t.Lone, "insert_columns": inserts,
	})
	r.Printf("%d pairs from %d families (%d with a tree, %d with no pair, %d repeats of another).\n", t.Pairs, len(c.Families), t.FromTrees, t.Unpaired, t.Copies)
	r.Printf("Any insert columns were %s.\n", inserts)
	if c.Settings.Rates > 1 && 4*t.Lone > t.Pairs {
		r.Printf("Warning: %d of the pairs are alone in their families, and hardly show how site rates vary.\n"+
			"Some variation is assumed. If there is none, the indel rates are too low: use --rates 1.\n", t.Lone)
	}
	if len(c.Skipped) > 0 {
		table := r.Table("skipped.tsv", "file", "family", "reason")
		for _, s := range c.Skipped {
			table.Row(s.Source, s.Name, s.Reason)
		}
		r.Printf("Bad families skipped: %d, listed in skipped.tsv. The first: %s\n", len(c.Skipped), c.Skipped[0].Reason)
	}
}
