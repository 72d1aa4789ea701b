// Geneflow tells gene flow from incomplete lineage sorting (ILS) in the gene
// trees of three species.
//
//	go run ./examples/geneflow --demo
//
// The demo's loci come from
//
//	simulate genetrees --loci 1000 --flow C-B=0.1 --seed 1
package main

import (
	"context"
	"embed"
	"io"

	"github.com/spf13/pflag"

	"github.com/ramus-phylo/ramus/examples/cli"
	"github.com/ramus-phylo/ramus/geneflow"
)

//go:embed demo.in.gz demo.tax
var demo embed.FS

var program = cli.Program{
	Name: "geneflow",
	About: `Tell gene flow from incomplete lineage sorting in a triplet of species.
Each line of TREES has a rooted Newick tree, its number of sites and a name,
separated by tabs. The taxon file for the species tree ((A,B),C) reads

    triplet: A, B, C
    outgroup: O1, O2`,
	Example: `geneflow --taxa apes.tax --intervals apes.in
geneflow --taxa apes.tax --model aphid --control apes.opt apes.in`,
	Inputs:  "TREES",
	Outputs: []string{"loci.tsv", "conflict.svg", "aphid.txt", "aphid.csv"},
	Demo:    []string{"--taxa", "demo.tax", "demo.in.gz"}, DemoFiles: demo,
	Setup: func(flags *pflag.FlagSet) cli.Job {
		var s settings
		flags.StringVar(&s.taxa, "taxa", "", "read the triplet and the outgroup from `FILE` (required)")
		flags.StringVar(&s.control, "control", "", "read filters and held parameters from aphid's control `FILE`")
		s.model = cli.Choice(flags, "model", "the likelihood; aphid's overstates gene flow", "integrated", "aphid")
		flags.BoolVar(&s.intervals, "intervals", false, "give every estimate a 95% interval")
		flags.IntVar(&s.maxIter, "max-iter", 1000, "stop each search after `N` iterations")
		return s.run
	},
}

func main() { program.Main() }

type settings struct {
	taxa, control string
	model         *string
	intervals     bool
	maxIter       int
}

func (s *settings) run(ctx context.Context, r *cli.Run) error {
	if s.taxa == "" {
		return cli.Usagef("--taxa FILE is required")
	} else if s.maxIter < 1 {
		return cli.Usagef("--max-iter must be at least 1")
	}
	control, err := s.readControl(r)
	if err != nil {
		return err
	}
	taxa, err := cli.Read(r, s.taxa, geneflow.ReadTaxa)
	if err != nil {
		return err
	}
	kept, err := cli.Read(r, r.Args[0], func(in io.Reader) (geneflow.Selection, error) {
		return geneflow.Select(geneflow.Scan(in), taxa, control.Filters)
	})
	if err != nil {
		return err
	}

	opt := control.Options
	opt.Intervals, opt.MaxIter, opt.Threads = opt.Intervals || s.intervals, s.maxIter, r.Threads
	opt.Progress = func(s geneflow.Step) { r.Progress(s.Iteration, 0, "%s, lnL %.2f", s.Stage, s.LogLikelihood) }
	res, err := geneflow.Fit(ctx, kept.Loci, opt)
	if cli.Failed(err) {
		return err
	}

	// Cut short before its LR, a run must not let the asymmetry test decide alone.
	tested := err == nil || res.Test.HasLR
	writeLoci(r, kept.Loci, &res)
	plotSources(r, taxa, &res)
	summarize(r, &kept, &res, tested)
	if res.Model == geneflow.Aphid {
		r.Write("aphid.txt", func(w io.Writer) error { return geneflow.WriteAphidLine(w, kept.Loci, &res) })
		r.Write("aphid.csv", func(w io.Writer) error { return geneflow.WriteAphidCSV(w, kept.Loci, &res) })
	}
	reportLoci(r, taxa, &kept, &res)
	reportFit(r, &res, tested)
	return err
}

func (s *settings) readControl(r *cli.Run) (geneflow.Control, error) {
	model := geneflow.Integrated
	if *s.model == "aphid" {
		model = geneflow.Aphid
	}
	if s.control == "" {
		return geneflow.DefaultControl(model), nil
	}
	control, err := cli.Read(r, s.control, func(in io.Reader) (geneflow.Control, error) { return geneflow.ReadControl(in, model) })
	for _, note := range control.Notes {
		r.Notef("%s", note)
	}
	return control, err
}
