package main

import (
	"context"
	"fmt"
	"io"
	"math"
	"math/rand/v2"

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
A sequence mutates at --rate, and a pair of lineages coalesces at rate 1/size.`,
	Example: `simulate coalescent --scenario growth
simulate coalescent --tips 512 --size 64
simulate coalescent --tips 200 --span 2 --rate 20 --sizes 8,4,1 --cutoff 2`,
	Outputs: []string{"sequences.fa", "root.fa", "tree.nwk", "sizes.tsv"},
	Demo:    []string{"--scenario", "growth"},
	Setup: func(flags *pflag.FlagSet) cli.Job {
		scenario := cli.Choice(flags, "scenario", "size and slope of 32 and 0, 128 and -1, or 1.5 and 1", "constant", "growth", "decline")
		tips := flags.Int("tips", 40, "sample `N` sequences")
		size := flags.Float64("size", 0, "population size `N` today, which is theta/2 (default: the scenario's)")
		slope := flags.Float64("slope", 0, "`CHANGE` of log size per unit of time into the past (default: the scenario's)")
		length := flags.Int("length", 100_000, "`L` sites in a sequence")
		var m datedModel
		flags.Float64Var(&m.span, "span", 0, "date the tips evenly over the `YEARS` up to 2020, in their names")
		flags.Float64Var(&m.rate, "rate", 1, "`R` mutations of a whole sequence in a year, or unit of time")
		flags.Float64SliceVar(&m.sizes, "sizes", nil, "a Skyline with these `SIZES` for its groups of intervals, the most recent first")
		flags.Lookup("sizes").DefValue = "" // or the help would show []
		flags.Float64Var(&m.cutoff, "cutoff", 0, "make --sizes a Skygrid, whose last cell begins at time `T`")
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
			case !(m.span >= 0 && m.span < 1e7) || flags.Changed("cutoff") && m.sizes == nil:
				return cli.Usagef("--span must be from 0 to 1e7, and --cutoff needs --sizes")
			}
			if m.span > 0 || m.rate != 1 || m.sizes != nil {
				return m.simulate(r, *tips, *length, coalescent.Epoch{Size: *size, Growth: -*slope})
			}
			rng := r.Rand(0)
			g, sizes, err := coalescent.Simulate(rng, *tips, coalescent.Exponential(*size, *slope))
			if err != nil {
				return fmt.Errorf("%w; try another --seed, or a lower --size or --slope", err)
			}
			return writeGenealogy(r, rng, g, sizes, *length)
		}
	},
}

// A datedModel holds the flags that go beyond the paper's scenarios.
type datedModel struct {
	span, rate, cutoff float64
	sizes              []float64
}

func (m datedModel) simulate(r *cli.Run, tips, length int, growth coalescent.Epoch) (err error) {
	var prior coalescent.Prior = &coalescent.History{Epochs: []coalescent.Epoch{growth}}
	if m.cutoff != 0 {
		prior, err = coalescent.NewSkygrid(len(m.sizes), m.cutoff)
	} else if m.sizes != nil {
		prior, err = coalescent.NewDatedSkyline(tips, len(m.sizes))
	}
	if err != nil {
		return err
	}
	ages := make([]float64, tips)
	for i := range ages {
		ages[i] = m.span * float64(i) / float64(tips-1)
	}
	rng, h := r.Rand(0), coalescent.NewHistory(prior, m.sizes, nil)
	g, err := h.Simulate(rng, ages, m.rate)
	if err != nil {
		return err
	}
	sizes := make([]float64, tips-1)
	for j, t := range g.Times {
		sizes[j] = h.Size(t, j)
	}
	return writeGenealogy(r, rng, g, sizes, length)
}

func writeGenealogy(r *cli.Run, rng *rand.Rand, g *coalescent.Genealogy, sizes []float64, length int) error {
	tips := g.NumTips()
	names := make([]string, tips)
	for i := range names {
		if names[i] = fmt.Sprint("s", i+1); g.Time(tips-1) > 0 {
			names[i] += fmt.Sprintf("|%.8f", 2020-g.Time(i))
		}
	}
	alignment, root, err := g.Sequences(rng, names, length)
	if err != nil {
		return fmt.Errorf("%w; raise --length", err)
	}
	r.Write("sequences.fa", func(w io.Writer) error { return seq.WriteFASTA(w, alignment.Rows) })
	r.Write("root.fa", func(w io.Writer) error { return seq.WriteFASTA(w, []seq.Sequence{{Name: "root", Letters: root}}) })
	r.Write("tree.nwk", func(w io.Writer) error { return tree.WriteNewick(w, g.Tree(names, 1)) })
	table := r.Table("sizes.tsv", "start", "end", "size")
	start := 0.0
	for j, end := range g.Times {
		table.Row(start, end, sizes[j])
		start = end
	}
	sites := len(g.Carriers())
	r.Summary(cli.Results{"sequences": tips, "sites": sites, "tmrca": g.Height()})
	r.Printf("%d sequences of %d sites, of which %d vary; TMRCA %.4g\n", tips, length, sites, g.Height())
	return nil
}
