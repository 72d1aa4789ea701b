package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/ramus-phylo/ramus/examples/cli"
	"github.com/ramus-phylo/ramus/geneflow"
	"github.com/spf13/pflag"
)

var geneTrees = cli.Program{
	Name: "genetrees",
	About: `Gene trees of the species (((A,B),C),O) with a pulse of gene flow.
Times and theta are in substitutions per site. The files are geneflow's input.`,
	Example: `simulate genetrees --loci 5000 --flow C-B=0.1
geneflow --taxa simulate-out/genetrees.tax simulate-out/genetrees.in`,
	Outputs: []string{"genetrees.in", "genetrees.tax", "truth.tsv"},
	Demo:    []string{"--loci", "1000"},
	Setup: func(flags *pflag.FlagSet) cli.Job {
		o := &geneTreeOptions{}
		flags.IntVar(&o.loci, "loci", 2000, "simulate `N` loci")
		flags.IntVar(&o.sites, "length", 1000, "mean number `L` of sites in a locus; lengths are uniform within half of it")
		flags.Float64Var(&o.Tau1, "tau1", 0.004, "`TIME` of the split of A from B")
		flags.Float64Var(&o.Tau2, "tau2", 0.006, "`TIME` of the split from C")
		flags.Float64Var(&o.Theta, "theta", 0.004, "`SIZE` 4Nμ of the ancestral populations")
		flags.Float64Var(&o.Shape, "rate-shape", 10, "`SHAPE` of the gamma distribution of the loci's rates")
		flags.StringSliceVar(&o.flows, "flow", nil, "let a share P of the loci flow, as `DONOR-RECIPIENT=P`; one or more of A-B, A-C, C-A, B-C, C-B")
		flags.Float64Var(&o.Time, "pulse-time", 0.5, "time of the flow, as a `FRACTION` of tau1")
		flags.Float64Var(&o.Size, "donor-size", 0.25, "theta of the donor, as a `FRACTION` of --theta")
		return o.run
	},
}

type geneTreeOptions struct {
	geneflow.Params
	loci, sites int
	flows       []string
}

func (o *geneTreeOptions) parseFlows() error {
	// The model does not tell the two directions between the sisters apart.
	targets := map[string]*float64{"A-B": &o.AB, "B-A": &o.AB, "A-C": &o.AtoC, "C-A": &o.CtoA, "B-C": &o.BtoC, "C-B": &o.CtoB}
	for _, flow := range o.flows {
		pair, number, _ := strings.Cut(flow, "=")
		target := targets[strings.ToUpper(strings.Replace(strings.TrimSpace(pair), ">", "", 1))]
		p, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
		if target == nil || err != nil {
			return cli.Usagef("--flow takes a donor, a recipient and a probability, such as C-B=0.1, not %q", flow)
		}
		*target += p
	}
	return nil
}

func (o *geneTreeOptions) run(ctx context.Context, r *cli.Run) error {
	if o.loci < 1 || o.sites < 1 || o.sites > geneflow.MaxCount/2 {
		return cli.Usagef("--loci must be at least 1, and --length from 1 to %d", geneflow.MaxCount/2)
	}
	if err := o.parseFlows(); err != nil {
		return err
	}
	trees, truths := r.Create("genetrees.in"), r.Table("truth.tsv", "locus", "topology", "flow", "rate")
	var done int
	var byILS, byFlow float64
	for rng := r.Rand(0); done < o.loci && ctx.Err() == nil; done++ {
		g, truth, err := geneflow.Simulate(rng, o.Params, o.sites-o.sites/2+rng.IntN(o.sites/2*2+1))
		if err != nil {
			return cli.Usagef("%w", err)
		}
		g.Name = fmt.Sprint("locus", done+1)
		_, _ = fmt.Fprintln(trees, g) // the run notices a failed write
		truths.Row(g.Name, truth.Topology.String(), cmp.Or(truth.Flow, "none"), truth.Rate)
		if truth.Topology != geneflow.AB && strings.Contains(truth.Flow, "C") {
			byFlow++
		} else if truth.Topology != geneflow.AB {
			byILS++
		}
		r.Progress(done+1, o.loci, "loci")
	}
	r.Write("genetrees.tax", func(w io.Writer) error { return geneflow.WriteTaxa(w, geneflow.SimulatedTaxa()) })
	byILS, byFlow = byILS/float64(done), byFlow/float64(done)
	r.Summary(cli.Results{"loci": done, "conflict_ils": byILS, "conflict_gf": byFlow})
	r.Printf("Of %d loci, %.1f%% conflict with the species tree through ILS and %.1f%% through gene flow.\n", done, 100*byILS, 100*byFlow)
	return ctx.Err()
}
