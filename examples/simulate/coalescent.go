package main

import (
	"context"
	"fmt"
	"io"
	"math"

	"github.com/ramus-phylo/ramus/coalescent"
	"github.com/ramus-phylo/ramus/examples/cli"
	"github.com/ramus-phylo/ramus/seq"
	"github.com/ramus-phylo/ramus/tree"
	"github.com/spf13/pflag"
)

// scenarios are the size today and the slope of log size back in time, as in
// Specht and Palacios (2025).
var scenarios = map[string][2]float64{"constant": {32, 0}, "growth": {128, -1}, "decline": {1.5, 1}}

var genealogy = cli.Program{
	Name: "coalescent",
	About: `Haploid sequences under the infinite-sites coalescent, with the true tree and sizes.
A sequence mutates at rate 1, and a pair of lineages coalesces at rate 1/size.`,
	Example: `simulate coalescent --scenario growth
simulate coalescent --tips 512 --size 64`,
	Outputs: []string{"sequences.fa", "root.fa", "tree.nwk", "sizes.tsv"},
	Demo:    []string{"--scenario", "growth"},
	Setup: func(flags *pflag.FlagSet) cli.Job {
		scenario := cli.Choice(flags, "scenario", "size and slope of 32 and 0, 128 and -1, or 1.5 and 1", "constant", "growth", "decline")
		tips := flags.Int("tips", 40, "sample `N` sequences")
		size := flags.Float64("size", 0, "population size `N` today, which is theta/2 (default: the scenario's)")
		slope := flags.Float64("slope", 0, "`CHANGE` of log size per unit of time into the past (default: the scenario's)")
		length := flags.Int("length", 100_000, "`L` sites in a sequence")
		return func(_ context.Context, r *cli.Run) error {
			if !flags.Changed("size") {
				*size = scenarios[*scenario][0]
			}
			if !flags.Changed("slope") {
				*slope = scenarios[*scenario][1]
			}
			switch {
			case *tips < 2 || *tips > coalescent.MaxTips:
				return cli.Usagef("--tips must be from 2 to %d", coalescent.MaxTips)
			case !(*size > 0 && math.Abs(*size**slope) <= math.MaxFloat64):
				return cli.Usagef("--size must be positive, and it and --slope finite")
			case *length < 1 || *length > min(1e7, 2e9 / *tips):
				return cli.Usagef("--length must be from 1 to %d for %d tips", min(1e7, 2e9 / *tips), *tips)
			}
			return simulateGenealogy(r, *tips, *length, coalescent.Exponential(*size, *slope))
		}
	},
}

func simulateGenealogy(r *cli.Run, tips, length int, size coalescent.Demography) error {
	rng := r.Rand(0)
	g, sizes, err := coalescent.Simulate(rng, tips, size)
	if err != nil {
		return fmt.Errorf("%w; try another --seed, or a lower --size or --slope", err)
	}
	names := make([]string, tips)
	for i := range names {
		names[i] = fmt.Sprint("s", i+1)
	}
	alignment, root, err := g.Sequences(rng, names, length)
	if err != nil {
		return fmt.Errorf("%w; raise --length", err)
	}
	r.Write("sequences.fa", func(w io.Writer) error { return seq.WriteFASTA(w, alignment.Rows) })
	r.Write("root.fa", func(w io.Writer) error { return seq.WriteFASTA(w, []seq.Sequence{{Name: "root", Letters: root}}) })
	r.Write("tree.nwk", func(w io.Writer) error { return tree.WriteNewick(w, g.Tree(names, 1)) })
	table := r.Table("sizes.tsv", "start", "end", "size")
	for j, size := range sizes {
		table.Row(g.Time(tips+j-1), g.Times[j], size)
	}
	sites := len(g.Carriers())
	r.Summary(cli.Results{"sequences": tips, "sites": sites, "tmrca": g.Height()})
	r.Printf("%d sequences of %d sites, of which %d vary; TMRCA %.4g\n", tips, length, sites, g.Height())
	return nil
}
